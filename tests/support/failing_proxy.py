"""A proxy on loopback before an S3 server, which fails the requests that it is told to."""

import contextlib
import http.client
import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

_CODES = {
    403: "AccessDenied",
    409: "ConditionalRequestConflict",
    500: "InternalError",
    503: "SlowDown",
}


class Request(NamedTuple):
    method: str  #: Or "LIST", whose `key` is its prefix.
    key: str


class Fault(NamedTuple):
    """An HTTP status, or "reset" for a broken connection, or "cut" for half of an answer."""

    kind: int | str
    after: bool = False  #: Whether the request takes effect first.


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.rule = lambda request: None
        self.requests = []
        self.n_faults = 0

    @contextlib.contextmanager
    def failing(self, rule):
        """Ask `rule(request)` for each request's Fault, or None. It is in `requests` by then."""
        self.rule, self.requests, self.n_faults = rule, [], 0
        try:
            yield
        finally:
            self.rule = lambda request: None


@contextlib.contextmanager
def failing_proxy(upstream):
    with Proxy(upstream) as proxy:
        thread = threading.Thread(target=proxy.serve_forever, args=[0.02])
        thread.start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if "list-type" in query:
            request = Request("LIST", query.get("prefix", [""])[0])
        else:
            request = Request(self.command, unquote(url.path).removeprefix("/").partition("/")[2])
        with self.server.lock:
            self.server.requests.append(request)
            fault = self.server.rule(request)
            self.server.n_faults += fault is not None
        if fault is None:
            self.answer(*self.forward(body))
        elif fault.kind == "cut":
            status, headers, data = self.forward(body)
            if data:
                self.answer(status, headers, data[: len(data) // 2])
            self.reset()
        else:
            if fault.after:
                self.forward(body)
            self.fail(fault.kind)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, body):
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            response = connection.getresponse()
            return response.status, response.getheaders(), response.read()

    def fail(self, kind):
        if kind == "reset":
            self.reset()
        elif kind == 200:  # A server that says yes, and may have done nothing.
            self.answer(200, [("ETag", '"0"'), ("Content-Length", 0)], b"")
        else:
            data = f"<Error><Code>{_CODES[kind]}</Code><Message>No.</Message></Error>".encode()
            self.answer(kind, [("Content-Length", len(data))], data)

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
