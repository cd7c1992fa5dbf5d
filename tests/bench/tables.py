"""Table queries: what a cold one costs at scale, and planning time beside the `hudi` package."""

import contextlib
import functools
import json
import math
import os
import statistics
import threading
import time

from hudi import HudiTable

from rig import case, cpu_of
from support import tables
from support.client import url
from support.origin import Origin
from support.process import keyhole, memory
from support.proxy import Proxy

LATENCY = 0.030
PATIENCE = 0.7  # Seconds without a new call that end a round trip.
MIB = 1 << 20


def generate(bench, name, scale=1, logs=1, stats=False):
    """A table of 10,000 partitions, a million files and ten million keys, times `scale`."""
    folder = bench.folder / "lake" / name
    sizes = {"--partitions": 10_000, "--files": 1_000_000, "--count": 10_000_000}
    flags = [word for flag, size in sizes.items() for word in (flag, int(size * scale))]
    flags += ["--logs", logs, *([] if stats else ["--no-stats"])]
    keyhole("sample", "--table", folder, *flags, timeout=1800)
    return folder


def size_of(folder, pattern):
    return sum(file.stat().st_size for file in (folder / ".hoodie/metadata").glob(pattern))


def first_line(folder, *args):
    return json.loads(keyhole("table", args[0], folder, *args[1:]).stdout.partition("\n")[0])


@contextlib.contextmanager
def behind_a_slow_origin(folder):
    with Origin(latency=LATENCY) as origin:
        origin.put_tree("lake/t", folder)
        yield origin


def cold_round_trips(origin, target):
    """Holds every reply until the proxy has stopped asking, so a busy machine cannot add rounds."""
    arrivals, ends, lock = [], [], threading.Lock()

    def has_ended(wave):
        with lock:
            if len(ends) == wave and time.monotonic() - arrivals[-1] > PATIENCE:
                ends.append(len(arrivals))
            return len(ends) > wave

    def hold(exchange):
        arrivals.append(time.monotonic())
        wave, reply = len(ends), exchange.reply()
        exchange.wait(until=lambda: has_ended(wave))
        exchange.send(reply)

    origin.reset()
    origin.inject(hold, times=math.inf)
    with Proxy(origin) as proxy:
        proxy.get(target).ok()
    return len(ends)


def cold_request(origin, **params):
    """Asks a new proxy twice. Returns the lines, the first calls, and each request's figures."""
    target = url("lake/t", **params)
    round_trips = cold_round_trips(origin, target)
    calls, figures = [], []
    with Proxy(origin) as proxy:
        for _ in "cold", "warm":
            origin.reset()
            start = time.monotonic()
            response = proxy.get(target).ok()
            elapsed = 1000 * (time.monotonic() - start)
            assert response.cost.checked().spent == origin.served
            calls.append(origin.calls)
            figures.append((*origin.served, elapsed))
    return response.lines(), calls[0], (round_trips, *figures[0]), figures[1]


def locate_one_key(bench, label, folder, origin):
    key = first_line(folder, "records", "--index", "record_index", "--prefix", "8000")["key"]
    lines, _, cold, warm = cold_request(origin, hudi="locate", key=key)
    assert [line["key"] for line in lines] == [key]
    share = cold[2] / size_of(folder, "record_index/*")
    bench.target(f"{label}: {cold[0]} round trips, at most 10", cold[0] <= 10)
    return label, *cold, f"{share:.2%}", warm[0], warm[2]


def list_one_partition(bench, folder, origin):
    partition = first_line(folder, "partitions")["partition"]
    lines, calls, cold, _ = cold_request(origin, hudi="files", partition=partition)
    assert len(lines) == 100
    reads = [call.sent for call in calls if call.path.endswith(".hfile")]
    whole = size_of(folder, "files/*.hfile")
    bench.target(
        f"one partition: {len(reads)} reads of the base file, {sum(reads):,} of its {whole:,} "
        f"bytes, {whole / sum(reads):.0f}× fewer; at least 50×",
        whole >= 50 * sum(reads) and len(reads) == 2,
    )
    bench.note(f"with logs and listings: {cold[0]} round trips, {cold[2]:,} bytes")


@case
def cold_queries(bench):
    """One key and one partition from a table that the proxy has not seen, 30 ms away."""
    rows = []
    for label, scale, logs in (
        ("1 log", 1, 1),
        ("20 logs and statistics", 1, 20),
        ("a tenth, 1 log", 0.1, 1),
    ):
        folder = generate(bench, f"t{len(rows)}", scale, logs, stats=logs > 1)
        with behind_a_slow_origin(folder) as origin:
            rows.append(locate_one_key(bench, label, folder, origin))
            if scale == 1:
                share = float(rows[-1][5].rstrip("%"))
                bench.target(f"{label}: {share}% of the record index, under 1%", share < 1)
                list_one_partition(bench, folder, origin)
    header = ("round trips", "calls", "bytes", "ms", "of the index", "warm calls", "warm ms")
    bench.table(("locate", *header), rows)
    ratio = rows[0][3] / rows[2][3]
    bench.target(f"ten times the table takes {ratio:.2f}× the bytes, at most 1.5×", ratio <= 1.5)


def compare_locate(bench, keys, baseline):
    digests = set()

    def measure(program):
        with Proxy(bench.folder, program=program) as proxy:
            cpu, response = cpu_of(proxy, lambda: proxy.post(url("lake/t", hudi="locate"), keys))
        digests.add(hash(response.ok().body))
        return cpu

    results = bench.alternate({"ours": lambda: measure(None), "theirs": lambda: measure(baseline)})
    assert len(digests) == 1
    bench.ratio("locate against the baseline", results["ours"], results["theirs"], "s", at_most=0.5)


@case
def large_answers(bench):
    """Whole listings, pruning and a million keys, each through a new proxy on a folder.

    If $KEYHOLE_BASELINE names a build of 0.1.0, `locate` is also compared with that.
    """
    folder = generate(bench, "t", logs=20, stats=True)
    some = keyhole(
        "table", "records", folder, "--index", "record_index", "--to", "199", timeout=600
    )
    keys = "\n".join(json.loads(line)["key"] for line in some.stdout.splitlines()[:1_000_000])
    rows = []
    for label, params, body in [
        ("every slice", {"hudi": "files"}, None),
        ("where fare > 99", {"hudi": "files", "where": "fare > 99"}, None),
        ("where id = key", {"hudi": "files", "where": f"id = '{keys[:36]}'"}, None),
        ("locate", {"hudi": "locate"}, keys),
    ]:
        with Proxy(bench.folder) as proxy:
            proxy.timeout = 600
            request = ("POST" if body else "GET", url("lake/t", **params), None, body)
            cpu, response = cpu_of(proxy, functools.partial(proxy.request, *request))
            peak = memory(proxy.pid, "VmHWM") // MIB
        rows.append((label, response.ok().body.count(b"\n"), cpu, peak))
    bench.table(("query", "lines", "CPU s", "peak MiB"), rows)
    if "KEYHOLE_BASELINE" in os.environ:
        compare_locate(bench, keys, os.environ["KEYHOLE_BASELINE"])


def milliseconds(function):
    start = time.perf_counter()
    function()
    return 1000 * (time.perf_counter() - start)


@case
def planning(bench):
    """Milliseconds to list the slices of each real table on a local disk, median of 9."""
    uncached = bench.enter(Proxy(bench.folder, "--cache-size", 0))
    cached = bench.enter(Proxy(bench.folder))
    rows = []
    for name in tables.NAMES:
        folder = tables.unzip(name, bench.folder / "lake" / name).folder
        target = url(f"lake/{name}", hudi="files")
        ways = [
            lambda folder=folder: HudiTable(str(folder)).get_file_slices(),
            lambda target=target: uncached.get(target).ok(),
            lambda target=target: cached.get(target).ok(),
        ]
        row = [name]
        for way in ways:
            try:
                row.append(statistics.median(milliseconds(way) for _ in range(9)))
            except Exception:  # The package refuses some tables, with errors of many types.
                if way is not ways[0]:
                    raise
                row.append("cannot read it")
        rows.append(row)
    bench.table(("table", "hudi package", "keyhole, no cache", "keyhole, warm"), rows)
