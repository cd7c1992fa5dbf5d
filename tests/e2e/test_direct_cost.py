"""A plain reader that reads something once pays at most what it would pay the origin."""

import contextlib
import time

import pytest

from support import faults
from support.client import concurrently, url
from support.s3 import Pattern, Reply
from support.samples import DATA, INDEX, KIB, MIB, noise

SIZE = 21 * MIB
BODY = bytes(Pattern(SIZE))


@pytest.fixture
def origin(origin):
    origin.put(INDEX, BODY)
    return origin


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, slice(None)),
        ({"Range": "bytes=0-"}, slice(None)),
        ({"Range": f"bytes=5-{SIZE - 6}"}, slice(5, -5)),
        ({"Range": f"bytes={SIZE - MIB}-"}, slice(-MIB, None)),
        ({"Range": "bytes=-100"}, slice(-100, None)),
        ({"Range": f"bytes=-{SIZE - 1}"}, slice(1, None)),
        ({"If-None-Match": '"other"'}, slice(None)),
    ],
    ids=["whole", "open", "inner", "rest", "suffix", "long-suffix", "conditional"],
)
def test_a_get_is_one_call_for_its_own_bytes(serve, origin, headers, expected):
    proxy = serve(origin, "--prices", "s3-cross-region", ledger=True)
    assert proxy.get(url(INDEX), headers).body == BODY[expected]
    (line,) = proxy.ledger()
    assert origin.served == (1, len(BODY[expected])) == (line["calls"], line["bytes_transferred"])
    assert (line.get("bytes_cached", 0), line.get("bytes_wasted", 0)) == (0, 0)


def test_an_empty_file_is_one_call(serve, origin):
    origin.put(INDEX, b"")
    assert serve(origin).get(url(INDEX)).ok().body == b""
    assert origin.served == (1, 0)


def test_a_download_is_cached_and_shared(serve, origin):
    proxy, gate = serve(origin, "--threads", 4, ledger=True), faults.Gate()
    origin.inject(gate)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(proxy.connect()) for _ in range(8)]
        for connection in connections:
            connection.send("GET", url(INDEX))
        gate.open()
        assert all(concurrently(lambda c: c.receive().ok().body == BODY, connections))
    assert proxy.get(url(INDEX)).ok().body == BODY
    assert proxy.ledger_total() == origin.served == (1, SIZE)


def test_a_broken_stream_goes_on_from_where_it_was(serve, origin):
    origin.inject(faults.cut, times=3)
    assert serve(origin, "--retries", 1).get(url(INDEX)).ok().body == BODY
    assert len(origin.calls) == 4
    assert origin.served[1] <= SIZE + 3 * 512 * KIB
    assert all(call.headers["if-match"] for call in origin.calls[1:])


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_a_broken_stream_never_goes_on_with_another_version(serve, origin, honours_if_match):
    origin.inject(faults.cut)
    origin.inject(faults.overwrite(noise(SIZE), honours_if_match), at=1)
    response = serve(origin).get(url(INDEX))
    assert not response.complete
    assert BODY.startswith(response.body)


def test_where_bytes_cost_a_head_stays_a_head_and_is_cached(serve, origin):
    proxy = serve(origin, "--prices", "s3-cross-region")
    for _ in range(2):
        assert proxy.head(url(INDEX)).ok().headers["content-length"] == str(SIZE)
    assert [(call.method, call.sent) for call in origin.calls] == [("HEAD", 0)]


def test_an_expired_version_is_confirmed_by_the_call_for_the_bytes(serve, origin):
    proxy = serve(origin, "--cache-ttl", "1ms")
    proxy.head(url(INDEX)).ok()
    time.sleep(0.01)
    response = proxy.get(url(INDEX), {"Range": "bytes=0-9"}).ok(206)
    assert (response.body, response.cost.checked().spent) == (BODY[:10], (1, 10))


def test_an_archived_object_can_be_described(serve, origin):
    archived = faults.error(403, "InvalidObjectState")
    origin.inject(archived, times=2, when=lambda call: call.method == "GET")
    proxy = serve(origin)
    assert proxy.head(url(INDEX)).ok().headers["content-length"] == str(SIZE)
    proxy.get(url(INDEX)).refused(403, "InvalidObjectState")


def as_google_serves_gzip(exchange):
    """Unless gzip is accepted, the object comes unpacked, whole and without a length."""
    if "gzip" in exchange.call.headers.get("accept-encoding", ""):
        exchange.send(Reply(200, {"content-encoding": "gzip"}, b"packed"))
    else:
        exchange._handler.wfile.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
        exchange._handler.wfile.write(b"8\r\nunpacked\r\n0\r\n\r\n")


@pytest.mark.parametrize("path", [INDEX, DATA], ids=["cached", "uncached"])
def test_an_object_that_the_origin_unpacks_is_passed_on(serve, origin, path):
    origin.inject(as_google_serves_gzip, times=99)
    proxy = serve(origin)
    assert proxy.get(url(path), {"Range": "bytes=0-3"}).ok().body == b"unpacked"
    assert len(origin.calls) == 2
    packed = proxy.get(url(path), {"Accept-Encoding": "gzip"}).ok()
    assert (packed.body, packed.headers["content-encoding"]) == (b"packed", "gzip")
    lookup = proxy.get(url(path, key="k"))
    assert lookup.cost.calls == 1
    assert "Content-Encoding: gzip" in lookup.message
