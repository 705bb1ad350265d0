"""A small HTTP server on loopback, which records what it is sent."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body)
        self.server.owner.requests.append(request)
        answer = self.server.owner.answer(request)
        with suppress(ConnectionError):
            if callable(answer):
                answer(self.wfile)
                return
            content = json.dumps(answer.body).encode()
            self.send_response(answer.status)
            for name, value in (answer.headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = respond

    def log_message(self, *arguments):
        pass


class Loopback:
    """Gives the `answers` in turn, then the `usual` one. An answer may be a function that writes raw bytes."""

    def __init__(self, tls=None):
        self.requests, self.answers, self.usual = [], [], Answer()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def answer(self, request):
        return self.answers.pop(0) if self.answers else self.usual

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
