"""An HTTP client that sends targets verbatim and reads keyhole's answers and counters."""

import http.client
import json
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, fields
from urllib.parse import quote, urlencode
from xml.etree import ElementTree


def url(path, **params):
    """An encoded target: url("lake/a b", key=["x", "y"], max_span="1MiB")."""
    named = {name.rstrip("_").replace("_", "-"): value for name, value in params.items()}
    query = urlencode(named, doseq=True, quote_via=quote)
    return "/" + quote(path) + (f"?{query}" if query else "")


def concurrently(function, items):
    """Calls `function` on every item at once, a thread each, and returns the results in order."""
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


@dataclass(frozen=True)
class Cost:
    """`x-keyhole-calls` and the `x-keyhole-bytes-*` counters. Costs add up."""

    calls: int = 0
    transferred: int = 0
    selected: int = 0
    cached: int = 0
    gap: int = 0
    ahead: int = 0
    index: int = 0
    wasted: int = 0

    @classmethod
    def of(cls, headers):
        sizes = (int(headers[f"x-keyhole-bytes-{field.name}"]) for field in fields(cls)[1:])
        return cls(int(headers["x-keyhole-calls"]), *sizes)

    @property
    def spent(self):
        """Calls and bytes, to compare with `Origin.served`."""
        return self.calls, self.transferred

    def checked(self):
        """Asserts the identity that holds for every answer delivered whole."""
        overhead = self.gap + self.ahead + self.index + self.wasted
        assert self.transferred == self.selected - self.cached + overhead, self
        return self

    def __add__(self, other):
        return Cost(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(repr=False)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    complete: bool = True  # False if the connection closed short of the body's end.

    def __repr__(self):
        return f"<{self.status}, {len(self.body)} bytes: {self.body[:400]} {dict(self.headers)}>"

    def ok(self, status=200):
        """Asserts a whole answer with this status."""
        assert (self.status, self.complete) == (status, True), self
        return self

    def refused(self, status, code, words=""):
        """Asserts an S3 error whose message holds `words`, in any letter case."""
        assert (self.status, self.code) == (status, code), self
        assert words.lower() in self.message.lower(), self.message
        return self

    @property
    def cost(self):
        return Cost.of(self.headers)

    @property
    def xml(self):
        """The body as an element tree without namespaces."""
        return ElementTree.fromstring(re.sub(rb' xmlns="[^"]*"', b"", self.body))

    @property
    def code(self):
        return self.xml.findtext("Code") if b"<Error>" in self.body[:100] else None

    @property
    def message(self):
        return self.xml.findtext("Message")

    def json(self):
        return json.loads(self.body)

    def lines(self):
        """The objects of a JSON Lines body."""
        return [json.loads(line) for line in self.body.splitlines()]

    def records(self):
        """The (key, value) pairs of a `format=raw` body."""
        records, at = [], 0
        while at < len(self.body):
            key_size, value_size = struct.unpack_from(">II", self.body, at)
            key_end = at + 8 + key_size
            key = self.body[at + 8 : key_end]
            at = key_end + value_size
            records.append((key, self.body[key_end:at]))
        assert at == len(self.body), "the last record is cut short"
        return records

    def parts(self):
        """The (offset, bytes) pairs of a `multipart/byteranges` body."""
        assert self.headers.get_content_type() == "multipart/byteranges", self
        delimiter = b"\r\n--" + self.headers.get_boundary().encode()
        _, *sections, end = (b"\r\n" + self.body).split(delimiter)
        assert end.strip() == b"--", end
        parts = []
        for section in sections:
            head, _, content = section.partition(b"\r\n\r\n")
            span = re.search(rb"content-range: bytes (\d+)-(\d+)/\d+", head, re.IGNORECASE)
            assert int(span[2]) - int(span[1]) + 1 == len(content), head
            parts.append((int(span[1]), content))
        return parts


class Requests:
    """The usual methods, in terms of `request`."""

    def get(self, target, headers=None):
        return self.request("GET", target, headers)

    def head(self, target, headers=None):
        return self.request("HEAD", target, headers)

    def post(self, target, body, headers=None):
        return self.request("POST", target, headers, body)


class Connection(Requests):
    """One kept-alive connection. `socket` is there for tests that misbehave."""

    def __init__(self, client):
        self.client = client
        self.socket = socket.create_connection((client.host, client.port), client.timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if client.tls:
            self.socket = client.tls.wrap_socket(self.socket, server_hostname=client.host)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, method, target, headers=None, body=None):
        self.socket.sendall(self.client.encode(method, target, headers, body))

    def begin(self, method="GET"):
        """Reads the headers, and returns an `http.client.HTTPResponse` to read and close."""
        stream = http.client.HTTPResponse(self.socket, method=method)
        stream.begin()
        return stream

    def receive(self, method="GET"):
        chunks = []
        with self.begin(method) as stream:
            try:
                while chunk := stream.read1(1 << 20):
                    chunks.append(chunk)
                complete = not stream.length
            except (http.client.IncompleteRead, ConnectionResetError):
                complete = False
        return Response(stream.status, stream.headers, b"".join(chunks), complete)

    def request(self, method, target, headers=None, body=None):
        self.send(method, target, headers, body)
        return self.receive(method)


class Client(Requests):
    """Each request takes a new connection, so threads may share a client.

    It signs if it has `credentials`, and speaks TLS if `tls` is an `ssl.SSLContext`.
    """

    def __init__(self, port, credentials=None, tls=None, host="127.0.0.1", timeout=30):
        self.host, self.port, self.timeout = host, port, timeout
        self.credentials, self.tls = credentials, tls

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"

    def encode(self, method, target, headers=None, body=None):
        """The bytes of a request."""
        body = body.encode() if isinstance(body, str) else body
        given = {name.lower(): value for name, value in (headers or {}).items()}
        headers = {"host": f"{self.host}:{self.port}"} | given
        if self.credentials:
            headers = self.credentials.sign(method, target, headers, body or b"")
        if body is not None and "transfer-encoding" not in headers:
            headers.setdefault("content-length", len(body))
        lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        return "\r\n".join(lines).encode(errors="surrogateescape") + (body or b"")

    def connect(self):
        return Connection(self)

    def request(self, method, target, headers=None, body=None):
        with self.connect() as connection:
            return connection.request(method, target, headers, body)
