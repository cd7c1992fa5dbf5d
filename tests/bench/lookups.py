"""Key lookups and scans of a 48 MiB record index with Hudi's defaults."""

import random
import statistics
import subprocess
import time
import zlib
from pathlib import Path

from rig import case, cpu_of, percentile
from rig.lake import (
    METADATA,
    best_peer,
    fast_origin,
    hudi_default_file,
    nginx_caches,
    one_loop,
    raw,
)
from rig.load import Probe, cpu_per_request
from support import faults
from support.client import concurrently, url
from support.needs import program
from support.origin import Origin
from support.proxy import Proxy
from support.samples import INDEX, KIB, MIB, noise, record_index


@case
def cold_key(bench):
    """One key from a file that the proxy has not seen."""
    file = hudi_default_file()
    origin = bench.enter(Origin())
    origin.put(INDEX, file.data)
    proxy = bench.enter(Proxy(origin))
    key, value = file.records_of(file.data_blocks[len(file.data_blocks) // 2])[100]
    rows = []
    for label in "cold", "warm":
        origin.reset()
        response = proxy.get(url(INDEX, key=key, format="raw")).ok()
        assert response.records() == [(key, value)]
        assert response.cost.checked().spent == origin.served
        rows.append((label, *origin.served, f"{origin.served[1] / len(file.data):.2%}"))
    bench.note(f"{len(file.data):,} bytes, {file.count:,} records, {len(file.data_blocks)} blocks")
    bench.table(("key", "calls", "bytes", "of the file"), rows)
    bench.target("a cold key costs 2 calls", rows[0][1] == 2)
    bench.target("a warm key costs no call", rows[1][1] == 0)


@case
def warm_key(bench):
    """CPU for a warm key, against nginx's for a cached 1 KiB object."""
    file = hudi_default_file()
    small = Probe(f"/{METADATA}/small.hfile", noise(KIB))
    origin = fast_origin(bench, {INDEX: file.data, small.target[1:]: small.body})
    proxy = one_loop(bench, origin)
    chooser = random.Random(1)
    blocks = chooser.sample(file.data_blocks, 20)
    records = [record for block in blocks for record in chooser.sample(file.records_of(block), 50)]
    chooser.shuffle(records)

    as_raw = [Probe(url(INDEX, key=k, format="raw"), raw([(k, v)])) for k, v in records]
    as_json = []
    for key, value in records:
        response = proxy.get(url(INDEX, key=key)).ok()
        expected = {"key": key.decode(), "value": file.decode(value) | {"key": key.decode()}}
        assert response.lines() == [expected]
        as_json.append(Probe(url(INDEX, key=key), response.body))
    ours = {"keyhole, jsonl": as_json, "keyhole, raw": as_raw}
    measures = {name: cpu_per_request(bench, proxy, probes) for name, probes in ours.items()}
    results = bench.alternate(measures | nginx_caches(bench, origin, [small]))
    peer, theirs = best_peer(results)
    for name in ours:
        bench.ratio(f"{name} against {peer}", results[name], theirs, "µs", at_most=1.0)


def bare_inflate(bench, file):
    """A measure, in ms, of ISA-L alone on the file's data blocks."""
    inflate = bench.folder / "inflate"
    source = Path(__file__).with_name("inflate.c")
    subprocess.run([program("cc"), "-O2", "-o", inflate, source, "-lisal"], check=True)
    members = [block.payload for block in file.data_blocks]
    expected = sum(len(zlib.decompress(member, wbits=31)) for member in members)

    def measure():
        seconds, produced = subprocess.check_output([inflate], input=b"".join(members)).split()
        assert int(produced) == expected
        return 1000 * float(seconds)

    return measure


@case
def scan(bench):
    """CPU for a cold full scan and for 100,000 keys, against bare ISA-L."""
    file = hudi_default_file()
    origin = fast_origin(bench, {INDEX: file.data})
    chosen = sorted(random.Random(1).sample(file.records, 100_000))

    def measure_of(method, target, body, expected):
        def measure():
            with Proxy(origin) as proxy:
                cpu, response = cpu_of(proxy, lambda: proxy.request(method, target, body=body))
            assert response.ok().body == expected
            return 1000 * cpu

        return measure

    keys = b"\n".join(key for key, _ in chosen)
    ours = {
        "full scan": measure_of("GET", f"/{INDEX}?prefix=&format=raw", None, raw(file.records)),
        "100,000 keys": measure_of("POST", f"/{INDEX}?lookup&format=raw", keys, raw(chosen)),
    }
    results = bench.alternate(ours | {"ISA-L": bare_inflate(bench, file)})
    for name in ours:
        bench.ratio(
            name, results[name], results["ISA-L"], "ms", at_most=1.4 if name == "full scan" else 1.6
        )


def timed_lookups(origin, file, *flags):
    """Milliseconds of each of 400 cold ten-block lookups, and the origin's calls for them."""
    middles = [file.records_of(block)[1] for block in file.data_blocks[:-20]]

    def reader(seed, count=100):
        chooser, times = random.Random(seed), []
        for _ in range(count):
            records = sorted(chooser.sample(middles, 10))
            began = time.monotonic()
            target = url(INDEX, key=[key for key, _ in records], gap="off", format="raw")
            response = proxy.get(target)
            times.append(1000 * (time.monotonic() - began))
            assert response.ok().records() == records
        return times

    delays = random.Random(1)
    origin.inject(faults.delay(0.5), times=float("inf"), when=lambda _: delays.random() < 0.01)
    with Proxy(origin, "--cache-size", 0, *flags) as proxy:
        reader("warm-up", 20)
        before = len(origin.calls)
        times = [ms for series in concurrently(reader, range(4)) for ms in series]
    calls = len(origin.calls) - before
    origin.reset()
    return statistics.median(times), percentile(times, 99), calls


@case
def hedging(bench):
    """Ten-block lookups behind a 30 ms, 50 MiB/s origin that delays 1% of replies by 500 ms."""
    file = record_index(200_000, "64KiB")
    origin = bench.enter(Origin(latency=0.03, bandwidth=50 * MIB))
    origin.put(INDEX, file.data)
    plain = timed_lookups(origin, file)
    median, p99, calls = hedged = timed_lookups(origin, file, "--hedge")
    bench.table(("", "median ms", "p99 ms", "calls"), [("plain", *plain), ("--hedge", *hedged)])
    bench.target(f"p99 is {p99 / median:.2f}× the median; at most 3×", p99 <= 3 * median)
    extra = calls / plain[2] - 1
    bench.target(f"{extra:.1%} more calls; at most 5%", extra <= 0.05)
