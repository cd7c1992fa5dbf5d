"""Under more load than fits, large work takes turns and small requests are still served.

Limits are scaled down with the loads. `--queue-timeout` is far longer than a client's own timeout,
so a request that had to wait for a paused or stalled one would fail its test.
"""

import contextlib
import math
import select
import socket

import pytest

from support import faults
from support.client import concurrently, url
from support.metering import Admin
from support.process import NO_QUARANTINE, has_thread_sanitizer, memory, wait_until
from support.s3 import Pattern
from support.samples import DATA, INDEX, KIB, MIB, sample_keys, text_file, write_hfile

FILE = text_file()
KEY = FILE.inner_key(10)
LONG = INDEX.replace("x.hfile", "long.hfile")
SCAN = url(LONG, prefix="", format="raw")


@pytest.fixture
def admin():
    return Admin()


@pytest.fixture
def start(serve, admin):
    def start(origin, *flags, **options):
        origin.put(INDEX, FILE.data)
        origin.put(DATA, b"content")
        patience = ("--queue-timeout", "10m", "--client-timeout", "10m", "--origin-timeout", "10m")
        return serve(origin, *patience, *admin.flags, *flags, **options)

    return start


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def assert_small_requests_are_served(proxy):
    assert proxy.get(url(DATA), {"Range": "bytes=0-0"}).ok(206).body == b"c"
    assert proxy.get(url(DATA)).ok().body == b"content"
    assert proxy.get(url(INDEX, key=KEY, format="raw")).ok().records() == FILE.find([KEY])


def send_all(stack, proxy, targets):
    connections = [stack.enter_context(proxy.connect()) for _ in targets]
    for connection, target in zip(connections, targets, strict=True):
        connection.send("GET", target)
    return connections


def waiting(admin):
    return admin.total("queued_requests")


def test_slow_downloads_hold_little_memory(start, origin, stack):
    paths = [INDEX.replace("x.hfile", f"{n}.hfile") for n in range(16)]
    for path in paths:
        origin.put(path, Pattern(32 * MIB))
    proxy = start(origin, "--memory-limit", "64MiB", "--cache-size", 0)
    streams = [
        stack.enter_context(c.begin()) for c in send_all(stack, proxy, list(map(url, paths)))
    ]
    assert [stream.status for stream in streams] == [200] * 16
    assert_small_requests_are_served(proxy)
    assert streams[-1].read() == bytes(Pattern(32 * MIB))


@pytest.mark.parametrize("kind", [INDEX, DATA], ids=["cached", "uncached"])
def test_more_downloads_than_fit_wait_and_leave_room_for_small_requests(
    start, origin, admin, stack, kind
):
    body = bytes(Pattern(12 * MIB))
    paths = [kind.replace("/t/", f"/t{n}/") for n in range(28 if kind == DATA else 12)]
    for path in paths:
        origin.put(path, body)
    proxy = start(origin, "--memory-limit", "8MiB" if kind == DATA else "16MiB", "--cache-size", 0)
    connections = []
    for path in paths:
        connections += send_all(stack, proxy, [url(path)])
        poller = select.poll()
        poller.register(connections[-1].socket, select.POLLIN)
        wait_until(lambda poller=poller: poller.poll(0) or waiting(admin))
    wait_until(lambda: admin.metrics()['queued_requests{size="large"}'])
    assert_small_requests_are_served(proxy)
    for connection in connections[:-3]:
        connection.socket.close()
    assert all(concurrently(lambda c: c.receive().ok().body == body, connections[-3:]))


def test_paused_scans_leave_room_for_small_requests(start, folder, stack):
    records = [(b"%03d" % n, bytes(128 * KIB)) for n in range(256)]
    folder.put(LONG, write_hfile(records, 1))
    proxy = start(folder, "--memory-limit", "64MiB", "--cache-size", 0)
    scans = send_all(stack, proxy, 12 * [SCAN])
    for scan in scans:
        assert scan.socket.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 200"
    assert_small_requests_are_served(proxy)
    assert scans[0].receive().ok().records() == records


@pytest.fixture(scope="module")
def lake(keyhole, tmp_path_factory):
    """A folder origin whose table lake/big has 20,000 files and 15,000 keys, and those keys."""
    root = tmp_path_factory.mktemp("overload")
    sizes = ("--partitions", 200, "--files", 20_000, "--count", 15_000, "--no-stats")
    sizes += ("--codec", "lz4", "--block-size", "64KiB", "--groups", 2, "--sample-keys", 15_000)
    keyhole("sample", "--table", root / "origin/lake/big", *sizes)
    return root / "origin", sample_keys(root / "origin/lake/big")


@pytest.mark.concurrent
@pytest.mark.parametrize("verb", ["files", "locate"])
def test_large_queries_take_turns_and_arrive_whole(serve, lake, admin, verb):
    folder, keys = lake
    flags = ("--memory-limit", "20MiB", "--cache-size", "1MiB", "--queue-timeout", "10m")
    proxy = serve(folder, *flags, *admin.flags, env=NO_QUARANTINE)
    proxy.timeout = 300
    request = ("GET", "/lake/big?hudi=files")
    if verb == "locate":
        request = ("POST", "/lake/big?hudi=locate", None, keys)
    alone = proxy.request(*request).ok()
    assert alone.body.count(b"\n") == (len(keys.split()) if verb == "locate" else 20_000)
    responses = concurrently(lambda _: proxy.request(*request).ok(), range(12))
    assert all(response.body == alone.body for response in responses)
    assert verb == "locate" or all("x-keyhole-streamed" in r.headers for r in responses)
    assert admin.total("refused_requests_total") == 0
    if not has_thread_sanitizer():
        assert memory(proxy.pid, "VmHWM") < (1 + 20 + 64 + 64) * MIB  # The last is ASan's.


def stall_bucket(origin, stack, proxy, count):
    origin.inject(faults.stall, times=math.inf, when=lambda call: call.path.startswith("stuck/"))
    return send_all(stack, proxy, [f"/stuck/{n}.hfile?key=k" for n in range(count)])


@pytest.mark.concurrent
@pytest.mark.parametrize("slots", [512, 16], ids=["workers", "slots"])
def test_a_stalled_bucket_leaves_room_for_the_others(start, origin, admin, stack, slots):
    proxy = start(origin, "--origin-concurrency", slots)
    stall_bucket(origin, stack, proxy, 200)
    wait_until(lambda: waiting(admin) == 200 - 144 and origin.busy == min(144, slots * 7 // 8))
    assert_small_requests_are_served(proxy)


def test_a_request_that_waits_too_long_is_told_what_for(start, origin, admin, stack):
    proxy = start(origin, "--origin-concurrency", 2, "--queue-timeout", "100ms")
    stall_bucket(origin, stack, proxy, 150)
    wait_until(lambda: admin.total("refused_requests_total") == 6)
    proxy.get("/stuck/last.hfile?key=k").refused(503, "SlowDown", "waited 0.1 s for a worker")
    metrics = admin.metrics()
    assert metrics['refused_requests_total{cause="workers"}'] == metrics["queue_waits_total"] == 7
    assert metrics["queue_wait_seconds_total"] >= 0.7
