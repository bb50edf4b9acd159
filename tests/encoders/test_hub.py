"""Who gets the user's token, and how long a download waits. The hub is a server on loopback."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from hxman import HxmanError
from hxman.encoders import hub, sentences

TOKEN = "hf_made_up_for_this_test"
COMMIT = "c" * 40
CONTENT = b'{"model_type": "siglip"}'


class Hub(BaseHTTPRequestHandler):
    """Each model has one file. A model whose name holds "private" needs the token."""

    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        self.wfile.write(self._answer())

    def log_message(self, *_):
        pass

    def _answer(self):
        self.server.requests.append(f"{self.path}\n{self.headers}")
        status, body = 200, self._body()
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
        if "private" in self.path and self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, body, headers = 401, b"", {"X-Error-Code": "RepoNotFound"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def _body(self):
        if "/resolve/" in self.path:
            return CONTENT
        if "/tree/" in self.path:
            file = {"type": "file", "path": "config.json", "size": len(CONTENT), "oid": COMMIT}
            return json.dumps([file]).encode()
        model = {"id": "someone/model", "sha": COMMIT, "siblings": [{"rfilename": "config.json"}]}
        return json.dumps(model).encode()


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def download(server, home, name, *, token_in="file", as_the_hub=False):
    """In a new process, because the library reads its variables when it is imported."""
    address = f"http://127.0.0.1:{server.server_port}"
    variables = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    variables |= {"HF_HOME": str(home), "HF_ENDPOINT": address, "no_proxy": "127.0.0.1"}
    if token_in == "file":
        (home / "token").write_text(TOKEN)
    else:
        variables["HF_TOKEN"] = TOKEN
    lines = ["from hxman.encoders import hub"]
    if as_the_hub:
        lines.append(f"hub.HUB_ADDRESS = {address!r}")
    lines.append(f"folder = hub.fetched({name!r}, 'main', ['config.json'], is_optional=True)")
    lines.append("print(folder / 'config.json')")
    command = [sys.executable, "-c", "\n".join(lines)]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("token_in", ["file", "variable"])
def test_a_mirror_serves_a_public_model_and_gets_no_token(server, tmp_path, token_in):
    result = download(server, tmp_path, "someone/public", token_in=token_in)
    assert result.returncode == 0, result.stderr
    assert any("/resolve/" in request for request in server.requests)
    assert [request for request in server.requests if TOKEN in request] == []


def test_a_mirror_that_asks_for_a_token_gets_none_and_the_error_says_why(server, tmp_path):
    result = download(server, tmp_path, "someone/private")
    assert "for a private or gated model unset HF_ENDPOINT" in result.stderr
    assert [request for request in server.requests if TOKEN in request] == []


def test_the_hub_itself_serves_a_private_model_to_a_user_who_is_logged_in(server, tmp_path):
    result = download(server, tmp_path, "someone/private", as_the_hub=True)
    assert result.returncode == 0, result.stderr
    with open(result.stdout.strip(), "rb") as file:
        assert file.read() == CONTENT


@pytest.mark.parametrize(
    ("endpoint", "may_send_token"),
    [
        ("https://huggingface.co", True),
        ("https://HuggingFace.co/", True),
        ("http://huggingface.co", False),
        ("https://huggingface.co.mirror.example", False),
        ("https://mirror.example/huggingface.co", False),
    ],
)
def test_only_the_hubs_own_address_counts_as_the_hub(monkeypatch, endpoint, may_send_token):
    tokens = []

    def record(name, *, token, **_):
        tokens.append(token)
        return name

    monkeypatch.setattr(huggingface_hub, "snapshot_download", record)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", endpoint)
    hub.downloaded("someone/model", None, ["config.json"])
    assert tokens == [None if may_send_token else False]


@pytest.mark.parametrize("is_listening", [False, True])
def test_a_hub_that_refuses_or_stays_silent_is_not_tried_again(monkeypatch, tmp_path, is_listening):
    monkeypatch.setattr(hub, "downloaded", lambda *_: pytest.fail("The client would retry."))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 0.4)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if is_listening:
            mute.listen()
        address = f"http://127.0.0.1:{mute.getsockname()[1]}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        with pytest.raises(HxmanError, match="Cannot download"):
            sentences.SentenceModel.fetched(sentences.ENGLISH)
