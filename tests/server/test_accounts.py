"""With no token chosen, the server is for the account that runs it and for whoever has its link."""

import asyncio
import json
import logging
import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import uvicorn
from serving import served_with_link
from test_watch import until
from tiny import write_picture

import hxman
from hxman.server import peers
from hxman.server.app import create_app
from hxman.server.library import Library
from hxman.server.peers import OWNER, Endpoint

OTHER_UID = 54_321
pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="there is no curl on PATH")
needs_another_account = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0,
    reason="it runs curl under another account, which takes root",
)


@pytest.fixture(scope="module")
def root(tmp_path_factory, backbone):
    root = tmp_path_factory.mktemp("accounts")
    write_picture(root / "photos/0.png", 0)
    hxman.Collection(root / "c").add(root / "photos", backbone=backbone)
    return root


@pytest.fixture(scope="module")
def link(root):
    with served_with_link(root / "c", flags=["--writable", "--write-token=write"]) as link:
        yield link


@pytest.fixture
def address(link):
    return link.partition("?")[0]


def bearer(link):
    return f"Authorization: Bearer {link.partition('token=')[2]}"


def curl(url, *flags, uid=None):
    """The status and the body."""
    command = ["curl", "-q", "-sg", "--noproxy", "*", "-w", "%{http_code}", *flags, url]
    printed = subprocess.check_output(command, user=uid, cwd="/", timeout=60)
    return int(printed[-3:]), printed[:-3].decode(errors="replace")


def cookie_from(link, uid=None):
    status, answer = curl(link, "-i", uid=uid)
    assert status == 303
    assert "location: ./\r\n" in answer
    return answer.partition("set-cookie: ")[2].partition(";")[0]


@needs_another_account
def test_another_account_gets_nothing_from_any_route(root, address):
    paths = json.loads(curl(f"{address}api/openapi.json")[1])["paths"]
    routes = {(method.upper(), path) for path in paths for method in paths[path]}
    routes -= {("GET", "/api/health"), ("GET", "/api/ready"), ("POST", "/api/session")}
    assert ("POST", "/api/sources") in routes
    for method, path in routes:
        url = address + path[1:].format(id=1, key="a", month="undated", share="a")
        status, body = curl(url, "-X", method, uid=OTHER_UID)
        assert (status, "open the link" in body) == (401, True), (method, path)
    for page in "", "?token=", "?token=wrong", "index.html", "docs":
        status, body = curl(address + page, uid=OTHER_UID)
        assert (status, "open the link" in body) == (401, True), page
    until(lambda: curl(f"{address}api/ready", uid=OTHER_UID) == (200, '{"status":"ready"}'))


@needs_another_account
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_the_owner_needs_no_secret_and_another_account_needs_the_link(link, host):
    port = urlsplit(link).port
    url = f"http://{host}:{port}/api/items/1/original"
    name = "-H", f"Host: localhost:{port}"
    assert curl(url, *name)[0] == 200
    assert curl(url, *name, uid=OTHER_UID)[0] == 401
    assert curl(url, *name, "-H", bearer(link), uid=OTHER_UID)[0] == 200


@needs_another_account
def test_the_write_token_does_not_make_another_account_the_owner(address):
    header = "-H", "Authorization: Bearer write"
    assert curl(f"{address}api/items/1", *header, uid=OTHER_UID)[0] == 200
    assert curl(f"{address}api/items/1/original", *header, uid=OTHER_UID)[0] == 403


@needs_another_account
@pytest.mark.parametrize("token", [None, "write"])
def test_a_cookie_that_another_port_has_seen_is_of_no_use(link, address, token):
    token = token or link.partition("token=")[2]
    url = f"{address}api/info"
    owners = cookie_from(f"{address}?token={token}")
    assert token not in owners
    for flags in [
        ["-b", owners],
        ["-b", owners, "-H", "Via: 1.1 proxy"],
        ["-H", f"Authorization: Bearer {owners.partition('=')[2]}"],
    ]:
        assert curl(url, *flags, uid=OTHER_UID)[0] == 401
    own = cookie_from(f"{address}?token={token}", OTHER_UID)
    assert curl(url, "-b", own, uid=OTHER_UID)[0] == 200


@pytest.mark.parametrize(
    "mark",
    [
        ["-H", "X-Forwarded-For: 127.0.0.1"],
        ["-H", "X-Forwarded-Proto: https"],
        ["-H", "Forwarded: for=192.0.2.1"],
        ["-H", "X-Real-IP: 192.0.2.1"],
        ["-H", "Via: 1.1 proxy"],
        ["-H", "Host: localhost:1"],
        ["--http1.0"],
    ],
    ids=lambda mark: mark[-1],
)
def test_what_the_owners_proxy_passes_on_is_not_the_owners(link, address, mark):
    assert curl(f"{address}api/info", *mark)[0] == 401
    assert curl(f"{address}api/info", *mark, "-H", bearer(link))[0] == 200


@needs_another_account
def test_a_server_with_a_proxys_name_wants_its_own_link_from_everyone(root, link):
    with served_with_link(root / "c", flags=["--allow-host=photos.invalid"]) as own:
        url = f"{own.partition('?')[0]}api/info"
        assert curl(url)[0] == 401
        assert curl(url, "-H", bearer(link))[0] == 401
        assert curl(url, "-H", bearer(own))[0] == 200
        cookie = cookie_from(own)
        assert curl(url, "-b", cookie)[0] == 200
        assert curl(url, "-b", cookie, uid=OTHER_UID)[0] == 401


def test_the_owner_may_follow_a_link_from_before_a_restart(address):
    answer = httpx.get(f"{address}?token=old&q=red", follow_redirects=True, trust_env=False)
    assert (answer.status_code, answer.url) == (200, f"{address}?q=red")


@contextmanager
def connection(listening_at, connecting_to):
    """Yields the client's socket, and the two ends as the server sees them."""
    family = socket.AF_INET6 if ":" in listening_at else socket.AF_INET
    try:
        listener = socket.create_server((listening_at, 0), family=family)
        client = socket.create_connection((connecting_to, listener.getsockname()[1]))
    except OSError:
        pytest.skip("there is no IPv6")
    with listener, client, listener.accept()[0] as accepted:
        ends = accepted.getpeername(), accepted.getsockname()
        yield client, *(Endpoint.of(*end[:2]) for end in ends)


@pytest.mark.parametrize("lookup", [peers.account_of, peers.account_by_own_processes])
@pytest.mark.parametrize(
    "hosts", [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1"), ("::1", "::1")]
)
def test_only_that_very_connection_counts_and_only_while_it_is_open(lookup, hosts):
    with connection(*hosts) as (client_socket, client, server):
        assert lookup(client, server) == OWNER
        assert lookup(client, server._replace(port=1)) is None
        assert lookup(Endpoint.of("127.0.0.2", client.port), server) is None
        client_socket.close()
        assert lookup(client, server) is None


@needs_another_account
def test_the_lookup_of_other_systems_passes_over_other_accounts_processes():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        command = ["curl", "-q", "-s", "--noproxy", "*", url]
        with subprocess.Popen(command, user=OTHER_UID, cwd="/"), listener.accept()[0] as accepted:
            ends = Endpoint.of(*accepted.getpeername()), Endpoint.of(*accepted.getsockname())
            assert peers.account_by_socket_table(*ends) == f"uid {OTHER_UID}"
            assert peers.account_by_own_processes(*ends) is None


@contextmanager
def embedded(app):
    """Under a plain Uvicorn, with its access log. Yields the address."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@needs_another_account
def test_an_embedded_app_is_closed_too_and_logs_no_token(root, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "uvicorn.access")
    monkeypatch.setattr(logging.getLogger("uvicorn.access"), "handlers", [caplog.handler])
    app = create_app(Library([root / "c"]))
    with embedded(app) as address:
        url = f"{address}api/info"
        assert curl(url)[0] == 200
        assert curl(url, uid=OTHER_UID)[0] == 401
        assert curl(url, "-H", "X-Forwarded-For: testclient:50000", uid=OTHER_UID)[0] == 401

        monkeypatch.setattr(peers, "_SOCKET_TABLES", (str(root / "none"),))
        assert curl(url)[0] == 401
        assert curl(url, "-b", cookie_from(f"{address}?token={app.state.token}"))[0] == 200
    assert '"GET / HTTP/1.1" 303' in caplog.text
    assert app.state.token not in caplog.text


def test_a_client_inside_the_process_is_the_owner(root):
    async def status(**options):
        transport = httpx.ASGITransport(create_app(Library([root / "c"])), **options)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return (await client.get("/api/info")).status_code

    assert asyncio.run(status()) == 200
    assert asyncio.run(status(client=("192.0.2.1", 5000))) == 401
    assert asyncio.run(status(client=None)) == 401


@pytest.mark.skipif(sys.platform == "win32", reason="its browser is a shell script")
def test_the_browser_is_given_a_private_file_and_not_the_token(root, tmp_path):
    browser = tmp_path / "browser"
    noted = tmp_path / "arguments"
    browser.write_text(f'#!/bin/sh\necho "$@" > {noted}.new && mv {noted}.new {noted}\n')
    browser.chmod(0o700)
    environment = os.environ | {"BROWSER": str(browser)}
    with served_with_link(root / "c", flags=["--open"], env=environment) as link:
        until(noted.exists)
        assert link.partition("token=")[2] not in noted.read_text()
        file = Path(noted.read_text().strip().removeprefix("file://"))
        assert link in file.read_text()
        assert [stat.S_IMODE(one.stat().st_mode) for one in (file, file.parent)] == [0o600, 0o700]
    assert not file.exists()
