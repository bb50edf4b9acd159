"""Other sites' pages, and requests that never finish arriving."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from fastapi.testclient import TestClient
from tiny import write_picture

import hxman
from hxman.server.app import create_app
from hxman.server.library import Library

HALF_AN_UPLOAD = (
    b"POST /api/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000\r\n"
    b"Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n"
    b'Content-Disposition: form-data; name="image"; filename="a.png"\r\n\r\n'
)


@pytest.fixture(scope="module")
def small(tmp_path_factory, backbone):
    folder = tmp_path_factory.mktemp("guarded")
    write_picture(folder / "photos/0.png", 0)
    hxman.Collection(folder / "c").add(folder / "photos", backbone=backbone)
    return folder / "c"


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:8000", 200),
        ("https://photos.invalid", 200),
        ("https://other.invalid", 403),
        ("https://photos.invalid.other.invalid", 403),
        ("http://localhost:3000", 403),
        ("null", 403),
    ],
)
def test_only_its_own_page_and_a_named_proxy_may_post(small, origin, status):
    app = create_app(Library([small]), ["photos.invalid"])
    client = TestClient(app, base_url="http://localhost:8000", headers={"Origin": origin})
    query = {"queries": [{"parts": [{"text": "red"}]}]}
    assert client.post("/api/searches", json=query).status_code == status


@contextmanager
def stalled(collection, **limits):
    """A server, and a connection on which it waits for the rest of an upload."""
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"from hxman import cli; from hxman.server import limits; vars(limits).update({limits});"
        "cli.main()"
    )
    command = [sys.executable, "-c", program, "serve", "--port=0", f"--collection={collection}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().split()[2].decode()
            with socket.create_connection(("127.0.0.1", urlsplit(url).port), 60) as connection:
                connection.sendall(HALF_AN_UPLOAD)
                httpx.get(f"{url}api/health", timeout=60)
                yield server, connection
        finally:
            server.kill()


@pytest.mark.parametrize("limit", ["SILENT_SECONDS", "SENDING_SECONDS"])
def test_a_stalled_upload_is_timed_out_and_closed(small, limit):
    with stalled(small, **{limit: 0.5}) as (_, connection):
        began = time.monotonic()
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert time.monotonic() - began < 20


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_stalled_upload_does_not_keep_the_server_from_ending(small, how):
    with stalled(small, SILENT_SECONDS=600) as (server, _):
        server.send_signal(how)
        assert b"Traceback" not in server.communicate(timeout=60)[1]
