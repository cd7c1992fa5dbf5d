"""Clients that stall, babble or hang up hold nothing past the timeout and delay nobody."""

import contextlib
import os
import select
import time

import pytest

from support.client import url
from support.process import descriptors, is_asleep, wait_until
from support.s3 import Pattern
from support.samples import DATA, GIB, INDEX, KIB, noise, text_file, write_hfile

FILE = text_file()
KEY = FILE.inner_key(10)
LONG = INDEX.replace("x.hfile", "long.hfile")
SCAN = url(LONG, prefix="", format="raw")


@pytest.fixture
def origin(origin):
    origin.put(INDEX, FILE.data)
    origin.put(DATA, Pattern(GIB))
    origin.put(LONG, write_hfile([(b"%03d" % n, bytes(128 * KIB)) for n in range(256)], 1))
    return origin


def assert_answers(proxy):
    assert proxy.get(url(INDEX, key=KEY, format="raw")).ok().records() == FILE.find([KEY])


def is_closed(connection, seconds):
    """Whether the proxy closes its end within this time."""
    poller = select.poll()
    poller.register(connection.socket, select.POLLRDHUP)
    return bool(poller.poll(1000 * seconds))


def test_an_unfinished_request_is_dropped_after_the_timeout(serve, origin):
    proxy = serve(origin, "--client-timeout", "1s")
    post = proxy.encode("POST", f"/{INDEX}?lookup", body=b"a\n" * 100)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(proxy.connect()) for _ in range(4)]
        for connection, sent in zip(
            connections, (0, 10, post.index(b"\r\n") + 9, -50), strict=True
        ):
            connection.socket.sendall(post[:sent])
        assert_answers(proxy)
        assert [is_closed(connection, 10) for connection in connections] == [True] * 4


def test_dripping_headers_does_not_extend_the_timeout(serve, origin):
    with serve(origin, "--client-timeout", "1s").connect() as connection:
        connection.socket.sendall(b"GET /lake/key HTTP/1.1\r\nx-slow: ")
        deadline = time.monotonic() + 8
        with contextlib.suppress(ConnectionError):
            while not is_closed(connection, 0.2):
                assert time.monotonic() < deadline, "the connection is still open"
                connection.socket.sendall(b"x")


@pytest.mark.parametrize("target", [url(DATA), url(LONG), SCAN], ids=["plain", "cached", "scan"])
def test_a_client_that_never_reads_is_dropped_with_its_transfer(serve, origin, target):
    proxy = serve(origin, "--client-timeout", "1s", ledger=True)
    with proxy.connect() as connection:
        connection.send("GET", target)
        wait_until(proxy.ledger_path.read_bytes, "the request to end")
        origin.settle()
        assert not connection.receive().complete


def test_clients_that_never_read_hold_no_thread(serve, origin):
    proxy = serve(origin, "--threads", 1, "--memory-limit", "4GiB", "--client-timeout", "5m")

    def is_at_rest():
        return all(c.done for c in origin.calls if c.path == LONG) and is_asleep(proxy.pid)

    with contextlib.ExitStack() as stack:
        for target in 8 * [url(DATA), SCAN, SCAN, SCAN]:
            connection = stack.enter_context(proxy.connect())
            connection.send("GET", target)
            assert connection.socket.recv(12) == b"HTTP/1.1 200"
            wait_until(is_at_rest, "the answer to pause")  # One that is under way needs a thread.
        assert len(os.listdir(f"/proc/{proxy.pid}/task")) < 16
        assert_answers(proxy)


@pytest.mark.concurrent
def test_hanging_up_at_any_point_leaves_nothing_behind(serve, origin):
    # With so little memory, a few requests that kept theirs would block the last one.
    flags = ("--cache-size", 0, "--memory-limit", "32MiB")
    proxy = serve(origin, *flags, ledger=True)
    assert_answers(proxy)
    baseline = descriptors(proxy.pid) - len(origin.connections)
    post = proxy.encode("POST", f"/{INDEX}?lookup", body=KEY + b"\n")
    for length in range(0, len(post), 3):
        with proxy.connect() as connection:
            connection.socket.sendall(post[:length])
    for target in url(DATA), url(LONG), SCAN, url(INDEX, key=KEY), "/lake":
        for wait in 0, 0.001, 0.003, 0.01, 0.03:
            with proxy.connect() as connection:
                connection.send("GET", target)
                time.sleep(wait)
    origin.settle()
    wait_until(lambda: descriptors(proxy.pid) - len(origin.connections) <= baseline, "closing")
    assert_answers(proxy)
    calls, _ = proxy.ledger_total()
    origin.drain()
    assert calls == len(origin.calls)


def test_malformed_requests_are_refused(serve, origin):
    proxy = serve(origin, "--client-timeout", "1s")
    host = b"Host: 127.0.0.1\r\n"
    requests = [noise(2000) + b"\r\n\r\n", b"GET\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n"]
    requests += [b"BREW /lake/a HTTP/1.1\r\n%b\r\n" % host, b"GET lake HTTP/1.1\r\n%b\r\n" % host]
    post = b"POST /%b?lookup HTTP/1.1\r\n%b" % (INDEX.encode(), host)
    requests += [post + b"Content-Length: -1\r\n\r\n", post + b"Content-Length: 1e99\r\n\r\n"]
    requests += [post + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"]
    for request in requests:
        with proxy.connect() as connection, contextlib.suppress(ConnectionResetError):
            connection.socket.sendall(request)
            assert connection.socket.recv(10)[9:] in (b"", b"4", b"5"), request
    assert origin.calls == []
    assert_answers(proxy)
