"""An origin that is slow only on purpose.

The scriptable origin spends so long on each call that a benchmark of many calls would time Python.
This one serves ranges of one object, under any name, from one event loop in a process of its own.
"""

import asyncio
import json
import multiprocessing
import re
import socket

from support.client import Client
from support.stores import Store

RANGE = re.compile(rb"\nrange: bytes=(\d+)-(\d+)", re.IGNORECASE)
CHUNK = 128 * 1024
HEAD = (
    b'HTTP/1.1 206 Partial Content\r\netag: "1"\r\nlast-modified: Sat, 01 Mar 2025 00:00:00 GMT\r\n'
    b"content-range: bytes %d-%d/%d\r\ncontent-length: %d\r\n\r\n"
)


class _Connection(asyncio.Protocol):
    def __init__(self, origin):
        self.origin, self.loop, self.request = origin, asyncio.get_running_loop(), b""

    def connection_made(self, transport):
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.transport = transport

    def data_received(self, data):
        self.request += data
        if not self.request.endswith(b"\r\n\r\n"):
            return
        span, self.request = RANGE.search(self.request), b""
        if span:
            first_byte = self.loop.time() + self.origin.latency
            self.loop.call_at(first_byte, self.begin, int(span[1]), int(span[2]), first_byte)
        else:
            counts, self.origin.counts = json.dumps(self.origin.counts).encode(), [0, 0]
            head = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % len(counts)
            self.transport.write(head + counts)

    def begin(self, first, last, due):
        body = self.origin.data[first : last + 1]
        self.origin.counts[0] += 1
        self.origin.counts[1] += len(body)
        self.transport.write(
            HEAD % (first, first + len(body) - 1, len(self.origin.data), len(body))
        )
        self.send(b"", body, due)

    def send(self, chunk, rest, due):
        self.transport.write(chunk)
        if rest:
            due += len(rest[:CHUNK]) / self.origin.bandwidth
            self.loop.call_at(due, self.send, rest[:CHUNK], rest[CHUNK:], due)


class PacedOrigin(Store):
    """`latency` is in seconds, and `bandwidth` in bytes a second for each connection."""

    def __init__(self, data, latency, bandwidth):
        self.data, self.latency, self.bandwidth = memoryview(data), latency, bandwidth
        self.counts = [0, 0]
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._client = Client(self._listener.getsockname()[1])
        self._process = multiprocessing.get_context("fork").Process(target=self._run)
        self.location = self._client.url

    def _run(self):
        loop = asyncio.new_event_loop()
        server = loop.create_server(lambda: _Connection(self), sock=self._listener, backlog=1024)
        loop.run_until_complete(server)
        loop.run_forever()

    def take_served(self):
        """The calls and bytes since this was last asked."""
        return tuple(self._client.get("/").ok().json())

    def __enter__(self):
        self._process.start()
        self._listener.close()
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
