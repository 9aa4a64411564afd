"""A small threaded HTTP server on loopback."""

import http.server
import json
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request, with methods to answer it."""

    server: "WebServer"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Transfer-Encoding"] == "chunked":  # Node's clients send a body this way.
            while size := int(self.rfile.readline(), 16):
                self.body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        self.server.answer(self)

    do_GET = do_PATCH = do_PUT = do_POST

    def begin(self, status: int, headers: Mapping[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send(self, status: int, body: object, headers: Mapping[str, object] | None = None) -> None:
        """Sends a whole response. Bytes and text go as they are, and anything else as JSON."""
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def send_chunk(self, data: bytes) -> None:
        """Sends a piece of a chunked body. An empty one ends it."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, format: str, *args: Any) -> None:
        pass


class WebServer(http.server.ThreadingHTTPServer):
    """Calls `answer(exchange)` on a thread for each request, until it is closed."""

    request_queue_size = 256

    def __init__(self, answer: Callable[[Exchange], object]) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up whenever it likes.
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()
