"""An S3 origin on loopback that counts its calls and misbehaves on request."""

import contextlib
import math
import select
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote

from .client import Client
from .process import wait_until
from .s3 import MemoryStore, Reply
from .stores import Store

HOP_HEADERS = ("connection", "expect", "transfer-encoding")


@dataclass
class Call:
    """One request that the origin received. `headers` has lower-case names."""

    method: str
    target: str
    headers: dict
    body: bytes = field(repr=False)
    status: int | None = None
    sent: int = 0  # Body bytes of the reply.
    done: bool = False
    faulted: bool = False

    @property
    def path(self):
        """The decoded "bucket/key"."""
        return unquote(self.target.partition("?")[0][1:])

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def range(self):
        return self.headers.get("range")


@dataclass
class _Rule:
    fault: Callable
    when: Callable
    skip: int
    times: float

    def claims(self, call):
        if not self.when(call):
            return False
        self.skip -= 1
        return -self.times <= self.skip < 0


class Exchange:
    """A call being answered: what a fault works with."""

    def __init__(self, origin, call, handler):
        self.origin, self.call, self._handler = origin, call, handler

    @property
    def connection(self):
        return self._handler.connection

    def reply(self):
        """What a healthy origin would answer now."""
        if isinstance(self.origin.store, MemoryStore):
            return self.origin.store.answer(self.call)
        call = self.call
        headers = {name: v for name, v in call.headers.items() if name not in HOP_HEADERS}
        relay = Client(self.origin.store.client.port)
        response = relay.request(call.method, call.target, headers, call.body or None)
        headers = {k.lower(): v for k, v in response.headers.items()}
        kept = {name: v for name, v in headers.items() if name not in HOP_HEADERS}
        return Reply(response.status, kept, response.body)

    def send(self, reply, stop_at=None, chunk=65536, pause=0):
        """Sends the headers and the body up to `stop_at`, pausing before each chunk."""
        self.call.status = reply.status
        length = {} if reply.status in (204, 304) else {"content-length": len(reply.body)}
        lines = [f"HTTP/1.1 {reply.status} Status"]
        lines += [f"{name}: {value}" for name, value in (length | reply.headers).items()]
        self._handler.wfile.write("\r\n".join([*lines, "", ""]).encode("latin-1"))
        body = b"" if self.call.method == "HEAD" else reply.body[:stop_at]
        began = time.monotonic()
        for start in range(0, len(body), chunk):
            piece = bytes(body[start : start + chunk])
            due = began + (start + len(piece)) / self.origin.bandwidth
            if (delay := max(pause, due - time.monotonic())) > 0:
                time.sleep(delay)
            self.call.sent += len(piece)  # First, so that whoever has the bytes sees them counted.
            self._handler.wfile.write(piece)

    def wait(self, seconds=math.inf, until=lambda: False):
        """Stays silent for a time or until a condition holds. A caller's hang-up ends the call."""
        deadline = time.monotonic() + seconds
        poller = select.poll()
        poller.register(self._handler.connection, select.POLLRDHUP)
        while (left := deadline - time.monotonic()) > 0 and not until():
            if poller.poll(1000 * min(left, 0.01)):
                raise ConnectionAbortedError

    def close(self, reset=False):
        self._handler.close_connection = True
        if reset:
            connection = self._handler.connection
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _body(self):
        if self.headers["transfer-encoding"] != "chunked":
            size = int(self.headers["content-length"] or 0)
            if len(body := self.rfile.read(size)) < size:
                raise ConnectionAbortedError
            return body
        chunks = []
        while size := int(self.rfile.readline() or b"-1", 16):
            if size < 0:
                raise ConnectionAbortedError
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, self.requestline.split()[1], headers, self._body())
        self.server.origin.serve(Exchange(self.server.origin, call, self))

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def process_request(self, request, address):
        self.origin.connections.add(request)  # In the order of arrival, which drain() relies on.
        super().process_request(request, address)

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            try:
                super().finish_request(request, address)
            finally:
                self.origin.connections.discard(request)


class Origin(Store):
    """Serves objects from memory, or stands in front of the `Minio` given as `store`.

    `calls` lists what it was asked. `latency` (seconds) and `bandwidth` (bytes a second, for each
    call) may be set at any time. `tls` is a server's `ssl.SSLContext`. It checks no signature.
    `address` is another loopback host and port to listen on.
    """

    def __init__(self, store=None, latency=0, bandwidth=math.inf, tls=None, address=None):
        self.store = store or MemoryStore()
        self.latency, self.bandwidth = latency, bandwidth
        self.calls = []
        self.connections = set()
        self._rules = []
        self._lock = threading.Lock()
        self._server = _Server(address or ("127.0.0.1", 0), _Handler)
        self._server.origin = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        self.location = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.drop_connections()

    def put(self, path, data, headers=None):
        self.store.put(path, data, headers)

    def delete(self, path):
        self.store.delete(path)

    @property
    def served(self):
        """Calls received and body bytes sent, to compare with `Cost.spent`."""
        return len(self.calls), sum(call.sent for call in self.calls)

    @property
    def busy(self):
        """How many calls are being answered."""
        return sum(not call.done for call in self.calls)

    def settle(self):
        """Waits for the calls that it has read. More may be on their way: see `drain`."""
        wait_until(lambda: not self.busy, "the origin's calls to end")

    def drain(self):
        """Once its callers have exited, waits until `calls` holds all that they sent. Not for TLS.

        A call that was cancelled, overtaken or timed out may still be unread, or not yet accepted.
        """
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as last:
            last.shutdown(socket.SHUT_WR)
            last.recv(1)  # It is closed after every earlier connection has been accepted.
        wait_until(lambda: not self.connections, "the origin's connections to end")

    def reset(self):
        """Forgets the calls and the faults so far."""
        with self._lock:
            self.calls, self._rules = [], []

    def inject(self, fault, at=0, times=1, when=lambda call: True):
        """Lets `fault` answer `times` calls (math.inf: all), from number `at` of those to come.

        Only calls that satisfy `when` count. Where several faults apply, the first injected
        answers. See faults.py for what a fault is.
        """
        with self._lock:
            self._rules.append(_Rule(fault, when, at, times))

    def drop_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def serve(self, exchange):
        call = exchange.call
        with self._lock:
            self.calls.append(call)
            faults = [rule.fault for rule in self._rules if rule.claims(call)]
        call.faulted = bool(faults)
        try:
            if self.latency:
                time.sleep(self.latency)
            if faults:
                faults[0](exchange)
            else:
                exchange.send(exchange.reply())
        finally:
            call.done = True
