"""`auto` and `cost` against fixed thresholds and obstore, behind slow origins."""

import os
import random
import time
from functools import partial

import obstore

from rig import case
from rig.paced_origin import PacedOrigin
from support.proxy import Proxy
from support.readers import obstore_bucket
from support.samples import GIB, INDEX, MIB, text_file
from support.stores import ORIGIN_CREDENTIALS

THRESHOLDS = ("off", "0", "16KiB", "64KiB", "256KiB", "1MiB", "4MiB")
KEY_COUNTS = (1, 10, 100, 1000)


def small_block_file():
    """About 48 MiB in blocks of 8 KiB, so that even 1,000 keys leave holes."""
    return text_file(6000)


def slow_origin(bench, file, milliseconds):
    return bench.enter(PacedOrigin(file.data, milliseconds / 1000, 50 * MIB))


def blocks_for(file, count):
    """The (offset, size) of the data blocks that hold `count` random keys."""
    chosen = random.Random(count).choices(file.data_blocks, k=count)
    return sorted({(block.offset, block.size) for block in chosen})


def timed(origin, file, blocks, read):
    """Milliseconds for `read(blocks)`, and what the origin served."""
    origin.take_served()
    began = time.perf_counter()
    parts = read(blocks)
    took = 1000 * (time.perf_counter() - began)
    assert [bytes(part) for part in parts()] == [file.data[at : at + size] for at, size in blocks]
    return took, origin.take_served()


def through(proxy, blocks):
    """Asks for the blocks as ranges, so that only data is read. Parsing is left for later."""
    ranges = ",".join(f"{at}-{at + size - 1}" for at, size in blocks)
    response = proxy.get(f"/{INDEX}", {"range": f"bytes={ranges}"}).ok(206)
    return lambda: [part for _, part in response.parts()] if len(blocks) > 1 else [response.body]


def direct(store, blocks):
    starts, lengths = zip(*blocks, strict=True)
    parts = obstore.get_ranges(store, INDEX.partition("/")[2], starts=starts, lengths=lengths)
    return lambda: parts


def start(bench, origin, file, gap, *flags):
    """An uncached proxy that has open connections and has seen the origin's speed."""
    proxy = bench.enter(Proxy(origin, "--cache-size", 0, "--coalesce-gap", gap, *flags))
    for _ in range(2):
        through(proxy, [(at, 256 * 1024) for at in range(0, len(file.data) - MIB, 5 * MIB)])
    return proxy


def race(bench, origin, file, blocks, readers):
    """Each reader's best round, since other load only adds: its time and what it was served."""
    measures = {name: partial(timed, origin, file, blocks, read) for name, read in readers.items()}
    for warm_up in measures.values():
        warm_up()
    return {name: min(series) for name, series in bench.alternate(measures).items()}


@case
def auto_against_thresholds(bench):
    """Best milliseconds to read the blocks of N keys from an origin with 50 MiB/s a connection."""
    file, rows, verdicts = small_block_file(), [], []
    for latency in 1, 30, 100:
        origin = slow_origin(bench, file, latency)
        proxies = {gap: start(bench, origin, file, gap) for gap in ("auto", *THRESHOLDS)}
        readers = {gap: partial(through, proxy) for gap, proxy in proxies.items()}
        for count in KEY_COUNTS[1:]:
            results = race(bench, origin, file, blocks_for(file, count), readers)
            ours, *fixed = (took for took, _ in results.values())
            rows.append([latency, count, ours, *fixed])
            verdicts.append((f"{latency} ms, {count} keys", ours / min(fixed)))
    bench.table(("latency", "keys", "auto", *THRESHOLDS), rows)
    if (load := os.getloadavg()[0]) > len(os.sched_getaffinity(0)):
        bench.note(f"The load average is {load:.0f}: wall times need an idle machine")
    for label, ratio in verdicts:
        bench.target(f"{label}: {ratio:.2f}× the best threshold; at most 1.1×", ratio <= 1.1)


def dollars(served, per_gb):
    return served[0] * 0.0004 / 1000 + served[1] / GIB * per_gb


@case
def against_obstore(bench):
    """The blocks of N keys from a 30 ms, 50 MiB/s origin, with no span limit."""
    file, rows, verdicts = small_block_file(), [], []
    origin = slow_origin(bench, file, 30)
    per_gb = {"s3-standard": 0, "s3-cross-region": 0.02}
    unlimited = ("--coalesce-max-span", "1TiB")
    proxies = {p: start(bench, origin, file, "cost", "--prices", p, *unlimited) for p in per_gb}
    proxies["auto"] = start(bench, origin, file, "auto", *unlimited)
    readers = {name: partial(through, proxy) for name, proxy in proxies.items()}
    store = obstore_bucket(origin.location, ORIGIN_CREDENTIALS, INDEX.partition("/")[0])
    readers["obstore"] = partial(direct, store)

    for count in KEY_COUNTS:
        results = race(bench, origin, file, blocks_for(file, count), readers)
        for name, (took, served) in results.items():
            rows.append([count, f"cost, {name}" if name in per_gb else name, took, *served])
        their_time, theirs = results["obstore"]
        for name, price in per_gb.items():
            ratio = dollars(results[name][1], price) / dollars(theirs, price)
            verdicts.append((f"{count} keys, `cost` at {name}: {ratio:.2f}× the price", ratio <= 1))
        ours = results["auto"][0]
        label = f"{count} keys, `auto`: {ours / their_time:.2f}× the time; at most 10% + 2 ms more"
        verdicts.append((label, ours <= 1.1 * their_time + 2))
    bench.table(("keys", "reader", "ms", "calls", "bytes"), rows)
    for label, met in verdicts:
        bench.target(label, met)
