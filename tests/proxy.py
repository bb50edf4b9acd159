"""A go-between on loopback, which can spoil what a real node answers."""

import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cluster


class Request(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        outcome = self.server.meddle(self)
        if outcome is None:
            return  # The connection just drops.
        status, content = outcome
        body = content.encode() if isinstance(content, str) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header(
            "Content-Type", "text/html" if isinstance(content, str) else "application/json"
        )
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = answer  # noqa: N815

    def passed_on(self):
        with closing(HTTPConnection("127.0.0.1", cluster.FIRST_PORT)) as node:
            node.request(self.command, self.path, self.body, {"Content-Type": "application/json"})
            reply = node.getresponse()
            return reply.status, json.loads(reply.read() or "{}")

    def log_message(self, *_):
        pass


@contextmanager
def proxy(meddle=Request.passed_on, tls=None):
    """Yields its host and port. `meddle` is given each request, and returns a status and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.meddle = meddle
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
