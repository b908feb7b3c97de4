"""The web server of the drawing page.

============== ====================================================================
GET /          the page; its script and style sheet lie beside it
GET /state     the progress of training, as JSON
POST /train    start training, unless it has started
POST /predict  read a digit; the body is a square picture, one byte for each pixel
============== ====================================================================

Listening on loopback keeps other machines out, but any web site open in the user's browser can
still send requests here. Checking Origin refuses those, and checking Host refuses a site that
points its own name at 127.0.0.1 (DNS rebinding).
"""

import contextlib
import json
import math
import re
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import numpy as np

from nanograd.app.reader import DigitReader, NotTrainedError

PAGE = Path(__file__).parent / "page"
FILES = {
    "/": ("index.html", "text/html"),
    "/draw.css": ("draw.css", "text/css"),
    "/draw.js": ("draw.js", "text/javascript"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
# Any port will do, since an SSH tunnel may change it.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
MAX_BODY_BYTES = 512 * 512


class Refusal(Exception):
    """A request that gets an error status and a sentence saying why."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Server(socketserver.ThreadingTCPServer):
    """Serves ``reader`` on a port of 127.0.0.1; port 0 asks the system for a free one."""

    daemon_threads = True
    request_queue_size = 32
    # Lets a restart take the same port at once. On Windows it would share a port in use.
    allow_reuse_address = sys.platform != "win32"

    def __init__(self, reader: DigitReader, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.reader = reader
        self.url = f"http://127.0.0.1:{self.server_address[1]}/"


class Handler(BaseHTTPRequestHandler):
    """Answers one request."""

    server: Server
    timeout = 10  # seconds that a silent client may hold a thread

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a reload drops requests halfway
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: the page asks for the state several times a second."""

    def do_GET(self) -> None:
        try:
            self._check_sender()
            self._route(self.path.partition("?")[0], self._read_body())
        except Refusal as refusal:
            self._send_json({"error": str(refusal)}, refusal.status)

    do_POST = do_GET

    def _check_sender(self) -> None:
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if not LOOPBACK_HOST.fullmatch(host):
            raise Refusal(HTTPStatus.FORBIDDEN, f"Open this page as {self.server.url}")
        # A browser names the origin of every POST. A program on this machine need not.
        if origin not in (None, f"http://{host}"):
            raise Refusal(HTTPStatus.FORBIDDEN, "Requests from other sites are not accepted.")

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch(r"[0-9]{1,18}", length) or "Transfer-Encoding" in self.headers:
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "Give the body's size as Content-Length.")
        if int(length) > MAX_BODY_BYTES:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"The request has {length} bytes, and the limit is {MAX_BODY_BYTES}.",
            )
        body = self.rfile.read(int(length))
        if len(body) < int(length):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"Only {len(body)} of {length} bytes arrived.")
        return body

    def _route(self, path: str, body: bytes) -> None:
        reader = self.server.reader
        match self.command, path:
            case "GET", "/state":
                self._send_json(reader.state())
            case "GET", _ if path in FILES:
                name, content_type = FILES[path]
                self._send((PAGE / name).read_bytes(), content_type)
            case "POST", "/train":
                reader.start_training()
                self._send_json(reader.state())
            case "POST", "/predict":
                self._send_json(self._predict(body))
            case _:
                raise Refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _predict(self, body: bytes) -> dict[str, Any]:
        side = math.isqrt(len(body))
        if side == 0 or side * side != len(body):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"{len(body)} bytes are not a square picture.")
        try:
            return self.server.reader.read(np.frombuffer(body, np.uint8).reshape(side, side))
        except NotTrainedError as error:
            raise Refusal(HTTPStatus.CONFLICT, str(error)) from None
        except ValueError as error:
            raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None

    def _send_json(self, value: dict[str, Any], status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(value).encode(), "application/json", status)

    def _send(self, body: bytes, content_type: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)
