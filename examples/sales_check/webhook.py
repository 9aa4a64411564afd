"""Stands in for a chat's webhook, and prints what is posted to it: `python -m examples.sales_check.webhook`."""

import contextlib
import json
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        print(f"Alert: {json.loads(self.rfile.read(int(self.headers['Content-Length'])))['text']!r}", flush=True)
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 7300), Webhook) as server, contextlib.suppress(KeyboardInterrupt):
        print("Waiting for alerts at http://127.0.0.1:7300/alerts.")
        server.serve_forever()
