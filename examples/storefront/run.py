"""Serve the storefront for a collection whose products have keys, labels, a colour and a price.

    python examples/storefront/run.py shop.hx

It stands for a shop's own web server: it gives out the page, and a fresh token for each visitor.
hxman's API listens on another port, so the page comes from another origin, as it would in a shop.
"""

import argparse
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import hxman

TOKEN_SECONDS = 3600


class ShopHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/config.json":
            return super().do_GET()
        config = json.dumps(self.server.config()).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(config)
        return None

    def log_message(self, *_):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("collection")
    parser.add_argument("--where", action="append", default=[], help="show only what passes this")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()

    shop = hxman.Collection(options.collection)
    new_token = partial(shop.token, where=options.where, expires_in=TOKEN_SECONDS)
    new_token()  # A mistake shows now, and not to the first visitor.
    handler = partial(ShopHandler, directory=Path(__file__).parent)
    pages = ThreadingHTTPServer(("127.0.0.1", options.port), handler)
    origin = f"http://127.0.0.1:{pages.server_port}"

    def open_the_shop(api):
        pages.config = lambda: {"server": api, "token": new_token()}
        threading.Thread(target=pages.serve_forever, daemon=True).start()
        print(f"The shop is at {origin}/ (Ctrl-C stops it)", flush=True)

    hxman.serve(options.collection, port=0, allow_origins=[origin], announce=open_the_shop)


if __name__ == "__main__":
    try:
        main()
    except hxman.HxmanError as error:
        raise SystemExit(f"Error: {error}") from None
