"""More load than fits, with default flags: what gets done, and what small requests feel of it."""

import contextlib
import multiprocessing
import os
import time

from rig import case, percentile
from support.client import Client, concurrently, url
from support.process import keyhole, memory
from support.proxy import Proxy
from support.samples import DATA, INDEX, KIB, MIB, noise, sample_keys, write_hfile
from support.stores import Folder

MULTIPLES = (1, 4, 16)
BOUND = (256 + 512 + 64) * MIB  # The cache, the memory limit and the rest.


def probe(port, stop, results):
    """Times a 1-byte GET of an uncached object a hundred times a second."""
    times = []
    with Client(port, timeout=120).connect() as connection:
        while not stop.wait(0.01):
            began = time.perf_counter()
            connection.get(url(DATA), {"Range": "bytes=0-0"}).ok(206)
            times.append(1000 * (time.perf_counter() - began))
    results.send(times)


def with_small_p99(proxy, work):
    """The result of `work()`, and the p99 in ms of small requests from another process."""
    stop, (receiver, sender) = multiprocessing.Event(), multiprocessing.Pipe(duplex=False)
    prober = multiprocessing.Process(target=probe, args=(proxy.port, stop, sender))
    prober.start()
    sender.close()
    try:
        result = work()
    finally:
        stop.set()
    p99 = percentile(receiver.recv(), 99)
    prober.join()
    return result, p99


def length_of_answer(proxy, request, rate=None):
    """Reads a 200 to its end, at most at `rate` bytes a second. A refusal has no length."""
    buffer, length = bytearray(256 * KIB), 0
    with proxy.connect() as connection:
        connection.send(*request)
        with connection.begin() as stream:
            began = time.monotonic()
            while count := stream.readinto(buffer):
                length += count
                if rate:
                    time.sleep(max(0, began + length / rate - time.monotonic()))
            return length if stream.status == 200 else None


@contextlib.contextmanager
def proxy_on(folder):
    folder.put(DATA, b"content")
    with Proxy(folder) as proxy:
        proxy.timeout = 600
        yield proxy


def sweep(bench, folder, request):
    """The capacity is one large query for each core. Each client asks until the round is over."""
    capacity, rows = len(os.sched_getaffinity(0)), []
    with proxy_on(folder) as proxy:
        expected = length_of_answer(proxy, request)
        _, idle_p99 = with_small_p99(proxy, lambda: time.sleep(3 * bench.seconds))
        for clients in (1, *(multiple * capacity for multiple in MULTIPLES)):
            began = time.monotonic()

            def ask(_, until=began + 3 * bench.seconds):
                lengths = []
                while not lengths or time.monotonic() < until:
                    lengths.append(length_of_answer(proxy, request))
                return lengths

            answers, p99 = with_small_p99(proxy, lambda n=clients: concurrently(ask, range(n)))
            lengths = sum(answers, [])
            goodput = lengths.count(expected) / (time.monotonic() - began)
            failed = len(lengths) - lengths.count(expected)
            rows.append((clients, f"{clients / capacity:g}×", goodput, failed, p99))
        peak = memory(proxy.pid, "VmHWM")
    bench.table(("Clients", "Of capacity", "Answers a second", "Failed", "Small p99, ms"), rows)
    _, _, goodput, _, p99 = rows[-1]
    share = goodput / max(row[2] for row in rows)
    bench.target(f"goodput at 16× is {share:.0%} of the peak; at least 80%", share >= 0.8)
    bench.target(
        f"the small p99 is {p99 / idle_p99:.1f}× its idle {idle_p99:.2f} ms; at most 10×",
        p99 <= 10 * idle_p99,
    )
    bench.target("no request failed", not any(row[3] for row in rows))
    bench.target(f"peak memory is {peak // MIB} MiB; at most {BOUND // MIB}", peak <= BOUND)


def table(bench, *sizes):
    folder = Folder(bench.folder / "origin")
    path = bench.folder / "origin/lake/big"
    keyhole("sample", "--table", path, "--no-stats", *sizes, timeout=600)
    return folder, sample_keys(path)


@case
def locates(bench):
    """`locate` of a million keys, from up to 16 clients a core."""
    folder, keys = table(
        bench,
        "--partitions",
        100,
        "--files",
        1000,
        "--count",
        1_000_000,
        "--sample-keys",
        1_000_000,
    )
    sweep(bench, folder, ("POST", "/lake/big?hudi=locate", None, keys))


@case
def file_lists(bench):
    """`files` of a table of 300,000 files, from up to 16 clients a core."""
    folder, _ = table(bench, "--partitions", 3000, "--files", 300_000, "--count", 1000)
    sweep(bench, folder, ("GET", "/lake/big?hudi=files"))


@case
def slow_clients(bench):
    """64 downloads of 64 MiB at 2 MB/s, beside 12 paused scans and 10,000 idle connections."""
    folder = Folder(bench.folder / "origin")
    block = noise(MIB)
    folder.put(INDEX, write_hfile([(b"%02d" % n, block) for n in range(64)], per_block=1))
    source = bench.folder / "origin" / INDEX
    for n in range(64):
        os.link(source, source.with_name(f"{n}.hfile"))
    requests = [("GET", url(INDEX.replace("x.hfile", f"{n}.hfile"))) for n in range(64)]
    proxy = bench.enter(proxy_on(folder))
    _, idle_p99 = with_small_p99(proxy, lambda: time.sleep(3 * bench.seconds))
    for _ in range(10_000):
        bench.enter(proxy.connect()).get("/_keyhole/health").ok()
    bench.note(f"with the idle connections alone: {memory(proxy.pid) // MIB} MiB")
    for _ in range(12):
        scan = bench.enter(proxy.connect())
        scan.send("GET", url(INDEX, prefix="", format="raw"))
        assert scan.socket.recv(12) == b"HTTP/1.1 200"
    lengths, p99 = with_small_p99(
        proxy, lambda: concurrently(lambda r: length_of_answer(proxy, r, 2e6), requests)
    )
    whole, peak = lengths.count(source.stat().st_size), memory(proxy.pid, "VmHWM")
    bench.target(f"{whole} of 64 downloads are whole", whole == 64)
    bench.note(f"small p99: {p99:.2f} ms, and {idle_p99:.2f} ms when idle")
    bench.target(f"peak memory is {peak // MIB} MiB; at most {BOUND // MIB}", peak <= BOUND)
