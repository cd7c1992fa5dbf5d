"""Requests that run at the same time share origin calls, and each call is charged once."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults
from support.client import Cost, concurrently, url
from support.process import wait_until
from support.samples import DATA, INDEX, KIB, MIB, noise, text_file


def together(proxy, requests):
    """Connects first, so that the (target, headers) pairs are all sent within a moment."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(proxy.connect()) for _ in requests]
        for connection, request in zip(connections, requests, strict=True):
            connection.send("GET", *request)
        return [connection.receive() for connection in connections]


# ThreadSanitizer takes minutes over the 5 GiB that the larger file makes.
@pytest.mark.parametrize("size", [8 * MIB, pytest.param(128 * KIB, marks=pytest.mark.concurrent)])
def test_many_readers_of_one_metadata_file_cost_two_calls(serve, origin, size):
    body = noise(size)
    origin.put(INDEX, body)
    origin.latency = 0.05
    proxy = serve(origin, "--threads", 4, "--cache-ttl", "10m", ledger=True)

    def reader(_):
        with proxy.connect() as connection:
            for _ in range(10):
                assert connection.head(url(INDEX)).ok().headers["content-length"] == str(len(body))
                assert connection.get(url(INDEX)).ok().body == body

    concurrently(reader, range(64))
    assert proxy.ledger_total() == origin.served == (2, len(body))


@pytest.mark.parametrize("path", [INDEX, DATA], ids=["cached", "uncached"])
@pytest.mark.concurrent
def test_neighbouring_ranges_within_the_window_cost_one_call(serve, origin, path):
    body = noise(MIB)
    origin.put(path, body)
    proxy = serve(origin, "--threads", 4, "--coalesce-window", "3s")
    starts = range(0, 32 * 8 * KIB, 8 * KIB)
    requests = [(url(path), {"Range": f"bytes={at}-{at + 4 * KIB - 1}"}) for at in starts]
    responses = together(proxy, requests)
    assert [r.ok(206).body for r in responses] == [body[at : at + 4 * KIB] for at in starts]
    total = sum((response.cost.checked() for response in responses), Cost())
    assert total.spent == origin.served == (1, 63 * 4 * KIB)


@pytest.mark.concurrent
def test_distant_ranges_and_ranges_past_the_end_do_not_spoil_a_window(serve, origin):
    body = noise(MIB)
    origin.put(DATA, body)
    proxy = serve(origin, "--coalesce-window", "300ms", "--coalesce-gap", "1KiB")
    specs = ["0-9", f"{MIB - 10}-{MIB + 10}", f"{MIB + 20}-{MIB + 30}"]
    first, last, beyond = together(proxy, [(url(DATA), {"Range": f"bytes={s}"}) for s in specs])
    assert (first.ok(206).body, last.ok(206).body) == (body[:10], body[-10:])
    beyond.refused(416, "InvalidRange")
    assert (first.cost + last.cost + beyond.cost).spent == origin.served
    assert origin.served[1] < KIB


@pytest.mark.concurrent
def test_identical_cold_lookups_share_their_calls(serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    origin.latency = 0.1
    key = file.inner_key(10)
    proxy = serve(origin, "--threads", 4)
    responses = together(proxy, 32 * [(url(INDEX, key=key, format="raw"),)])
    assert all(response.ok().records() == file.find([key]) for response in responses)
    assert sum((response.cost.checked() for response in responses), Cost()).spent == origin.served
    assert len(origin.calls) == 2


@pytest.mark.parametrize("headers", [{}, {"Range": "bytes=0-2"}], ids=["whole", "range"])
@pytest.mark.concurrent
def test_a_mutable_object_never_shares_a_call_sent_earlier(serve, origin, headers):
    origin.put(DATA, b"old")
    proxy, gate = serve(origin), faults.Gate()
    origin.inject(gate)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(proxy.get, url(DATA), headers)
        wait_until(lambda: gate.held)
        origin.put(DATA, b"new")
        try:
            assert proxy.get(url(DATA), headers).body == b"new"
        finally:
            gate.open()
        assert early.result().body == b"old"


@pytest.mark.concurrent
def test_a_shared_read_outlives_the_request_that_started_it(serve, origin):
    body = noise(100 * KIB)
    origin.put(INDEX, body)
    proxy, gate = serve(origin, "--threads", 4, ledger=True), faults.Gate()
    origin.inject(gate)
    with proxy.connect() as follower:
        with proxy.connect() as leader:
            leader.send("GET", url(INDEX))
            wait_until(lambda: gate.held)
            follower.send("GET", url(INDEX))
            proxy.get("/_keyhole/health").ok()
        proxy.get("/_keyhole/health").ok()
        gate.open()
        assert follower.receive().ok().body == body
    assert proxy.ledger_total()[0] == len(origin.calls)


@pytest.mark.parametrize("target", [url(INDEX), url(INDEX, key="k"), url(DATA)])
@pytest.mark.concurrent
def test_a_read_is_aborted_when_its_last_waiter_leaves(serve, origin, target):
    origin.inject(faults.stall, times=2)
    proxy = serve(origin, "--origin-timeout", "60s")
    with proxy.connect() as first, proxy.connect() as second:
        first.send("GET", target)
        second.send("GET", target)
        wait_until(lambda: origin.busy)
    origin.settle()


@pytest.mark.parametrize("name", ["user-agent", "referer"])
def test_a_header_that_could_spoil_a_shared_call_is_not_passed_on(serve, origin, name):
    origin.put(INDEX, b"content")
    proxy = serve(origin, "--cache-size", 0)
    for value, is_passed in ("reader/1.0 (x)", True), ("a\x01b", False), (9000 * "a", False):
        proxy.get(url(INDEX), {name: value}).ok()
        assert (origin.calls[-1].headers.get(name) == value) is is_passed
