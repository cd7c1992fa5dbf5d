"""Retries, hedges and the pinning of one version, and what they are charged as."""

import itertools
import math
import time

import pytest

from support import faults
from support.client import concurrently, url
from support.process import free_port
from support.samples import DATA, INDEX, text_file

FILE, NEWER = text_file(), text_file(seed=1)
KEYS = [FILE.inner_key(number) for number in (10, 50, 90)]
LOOKUP = url(INDEX, key=KEYS, gap="off", format="raw")


@pytest.fixture
def origin(origin):
    origin.put(INDEX, FILE.data)
    origin.put(DATA, b"content")
    return origin


@pytest.mark.parametrize("target", [LOOKUP, url(DATA), "/lake"], ids=["lookup", "get", "list"])
def test_a_call_is_retried_as_often_as_the_flag_says(serve, origin, target):
    proxy = serve(origin, "--retries", 2)
    origin.inject(faults.internal_error, times=3)
    failed = proxy.get(target)
    assert (failed.status, failed.cost.calls) == (502, 3)
    assert "500" in failed.message
    assert failed.cost.spent == origin.served

    origin.reset()
    origin.inject(faults.internal_error, times=2)
    cost = proxy.get(target).ok().cost.checked()
    assert cost.spent == origin.served
    assert cost.wasted == sum(call.sent for call in origin.calls[:2]) > 0


def test_retries_back_off(serve, origin):
    times = []

    def note_and_refuse(exchange):
        times.append(time.monotonic())
        faults.internal_error(exchange)

    origin.inject(note_and_refuse, times=4)
    serve(origin, "--retries", 4).get(url(DATA)).ok()
    assert times[-1] - times[0] > 0.02


def test_an_origin_that_throttles_everything_gets_a_hundred_retries(serve, origin):
    origin.inject(faults.slow_down, times=math.inf)
    proxy = serve(origin)
    for response in concurrently(lambda n: proxy.get(f"/lake/{n}"), range(120)):
        response.refused(503, "SlowDown")
    assert len(origin.calls) == 120 + 100
    assert proxy.get(LOOKUP).refused(503, "SlowDown").cost.calls == 1

    origin.reset()
    for _ in range(5):
        proxy.get(url(DATA)).ok()
    origin.inject(faults.internal_error)
    assert proxy.get(url(DATA)).ok().cost.calls == 2


@pytest.mark.parametrize("hint", [{"retry-after": 1}, {"x-amz-retry-after": 1000}])
def test_the_origins_hint_of_a_delay_is_waited_out(serve, origin, hint):
    origin.inject(faults.error(500, "InternalError", hint))
    proxy, began = serve(origin), time.monotonic()
    assert proxy.get(url(DATA)).ok().cost.calls == 2
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("target", [LOOKUP, url(DATA)], ids=["lookup", "get"])
def test_a_long_delay_is_left_to_the_client(serve, origin, target):
    origin.inject(faults.error(429, "TooManyRequests", {"retry-after": 30}))
    response = serve(origin).get(target).refused(503, "SlowDown")
    assert (response.headers["retry-after"], response.cost.calls) == ("30", 1)


def test_a_404_of_a_cached_kind_keeps_its_delete_marker(serve, origin):
    origin.inject(faults.error(404, "NoSuchKey", {"x-amz-delete-marker": "true"}))
    response = serve(origin).get(url(INDEX)).refused(404, "NoSuchKey")
    assert response.headers["x-amz-delete-marker"] == "true"


def test_an_origin_that_is_silent_or_gone_gets_504_or_502(serve, origin):
    origin.inject(faults.stall, times=math.inf)
    assert serve(origin, "--origin-timeout", "200ms", "--retries", 1).get(LOOKUP).status == 504
    gone = serve(f"http://127.0.0.1:{free_port()}", "--retries", 1, env=origin.env).get(LOOKUP)
    assert gone.status == 502
    assert "connect" in gone.message.lower()


def test_what_libcurl_sends_again_by_itself_is_counted(serve, origin):
    with serve(origin, "--threads", 1).connect() as connection:
        connection.get(url(DATA)).ok()
        origin.reset()
        origin.inject(faults.hang_up)  # On a connection that is being reused.
        assert connection.get(url(DATA)).ok().cost.spent == origin.served == (2, 7)


@pytest.mark.concurrent
def test_a_hedge_overtakes_a_stalled_call(serve, origin):
    proxy = serve(origin, "--hedge", "--cache-size", 0, "--origin-timeout", "60s", ledger=True)
    for _ in range(30):
        proxy.get(LOOKUP).ok()
    origin.inject(faults.stall, at=2)
    assert proxy.get(LOOKUP).ok().records() == FILE.find(KEYS)
    origin.settle()
    calls, _ = proxy.ledger_total()
    origin.drain()
    assert calls == len(origin.calls)


@pytest.mark.parametrize("honours_if_match", [True, False])
@pytest.mark.parametrize("position", range(4))
def test_a_lookup_starts_again_when_the_object_changes(serve, origin, position, honours_if_match):
    origin.inject(faults.overwrite(NEWER.data, honours_if_match), at=position)
    response = serve(origin, "--read-concurrency", 1).get(LOOKUP).ok()
    assert response.records() == NEWER.find(KEYS)
    assert response.cost.checked().calls == len(origin.calls)
    assert (response.cost.wasted > 0) == (position > 0)


def test_an_object_that_keeps_changing_is_tried_three_times(serve, origin):
    versions = (text_file(20, seed).data for seed in itertools.count(1))

    def change(exchange):
        faults.overwrite(next(versions))(exchange)

    origin.inject(change, times=math.inf)
    response = serve(origin).get(url(INDEX, key=FILE.inner_key(1)))
    assert response.status in (409, 502, 503)
    assert "chang" in response.message
    assert len(origin.calls) == 6


@pytest.mark.parametrize("position", range(4))
def test_an_object_deleted_under_a_lookup_is_missing(serve, origin, position):
    origin.inject(faults.delete, at=position)
    serve(origin, "--read-concurrency", 1).get(LOOKUP).refused(404, "NoSuchKey")
