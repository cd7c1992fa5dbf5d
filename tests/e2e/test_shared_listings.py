"""Table queries share their listings, within --origin-concurrency, and retry bad pages."""

import collections
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults
from support.client import Cost, concurrently
from support.process import wait_until
from support.s3 import Reply, error_reply

FILES = "/lake/t?hudi=files"


def is_listing(call):
    return "list-type" in call.query


@pytest.fixture
def origin(origin, real_table):
    origin.put_tree("lake/t", real_table("mor_v8_trips").folder)
    return origin


@pytest.mark.concurrent
def test_queries_that_run_together_share_listings(serve, origin):
    proxy = serve(origin)
    alone = proxy.get(FILES).ok()
    origin.reset()
    origin.inject(faults.delay(0.3), times=math.inf, when=is_listing)
    responses = concurrently(lambda _: proxy.get(FILES).ok(), range(32))
    assert all(response.body == alone.body for response in responses)
    assert sum((response.cost.checked() for response in responses), Cost()).spent == origin.served
    times_listed = collections.Counter(c.query["prefix"] for c in origin.calls if is_listing(c))
    assert max(times_listed.values()) <= 16


@pytest.mark.concurrent
def test_a_listing_that_was_sent_earlier_is_neither_shared_nor_waited_for(serve, origin):
    proxy, gate = serve(origin), faults.Gate()
    expected = proxy.get(FILES).ok()
    origin.inject(gate, when=is_listing)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(proxy.get, FILES)
        wait_until(lambda: gate.held)
        try:
            assert proxy.get(FILES).ok().body == expected.body
        finally:
            gate.open()
        early.result().ok()


@pytest.mark.concurrent
def test_listings_count_against_the_origins_concurrency(serve, origin, real_table):
    for n in range(8):
        origin.put_tree(f"lake/t{n}", real_table("mor_v8_trips").folder)
    slots, overflowed = threading.BoundedSemaphore(2), []

    def count(exchange):
        has_slot = slots.acquire(blocking=False)
        overflowed.append(not has_slot)
        exchange.wait(0.02)
        if has_slot:
            slots.release()
        exchange.send(exchange.reply())

    origin.inject(count, times=math.inf, when=is_listing)
    proxy = serve(origin, "--origin-concurrency", 2)
    concurrently(lambda n: proxy.get(f"/lake/t{n}?hudi=files").ok(), range(8))
    assert overflowed
    assert not any(overflowed)


def error_in_a_200(exchange):
    exchange.send(Reply(200, {}, error_reply(500, "InternalError").body))


def half_a_document(exchange):
    body = exchange.reply().body
    exchange.send(Reply(200, {}, body[: len(body) // 2]))


@pytest.mark.parametrize(
    ("fault", "words"), [(error_in_a_200, "InternalError"), (half_a_document, "no ListObjectsV2")]
)
def test_a_bad_page_is_retried(serve, origin, fault, words):
    proxy = serve(origin, "--retries", 1)
    origin.inject(fault, when=is_listing)
    assert proxy.get(FILES).ok().cost.checked().spent == origin.served
    origin.inject(fault, times=math.inf, when=is_listing)
    proxy.get(FILES).refused(502, "BadGateway", words)
