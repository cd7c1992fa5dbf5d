"""Plain reads, cached and passed through, beside nginx and Varnish."""

import random

from rig import case, cpu_of
from rig.lake import (
    METADATA,
    best_peer,
    fast_origin,
    hudi_default_file,
    nginx_caches,
    one_loop,
    raw,
)
from rig.load import Probe, cpu_per_request, load
from rig.peers import Floor, Nginx, Varnish
from rig.usage import pin
from support.access import Authority
from support.client import url
from support.process import free_port, memory
from support.proxy import Proxy
from support.s3 import Pattern
from support.samples import DATA, GIB, INDEX, KIB, MIB, noise
from support.signing import Credentials

SMALL = f"{METADATA}/small.hfile"
LARGE = f"{METADATA}/large.hfile"
OBJECTS = {SMALL: noise(KIB), LARGE: noise(8 * MIB), DATA: noise(64 * KIB)}


def whole(path):
    return Probe(f"/{path}", OBJECTS[path])


def ranges(path, size=64 * KIB):
    """Sixteen ranges at odd offsets."""
    data = OBJECTS[path]
    return [
        Probe(f"/{path}", data[at : at + size], {"Range": f"bytes={at}-{at + size - 1}"})
        for at in random.Random(1).sample(range(len(data) - size), 16)
    ]


def compare_caches(bench, probes, at_most, floor_object=None):
    origin = fast_origin(bench, OBJECTS)
    servers = {"keyhole": one_loop(bench, origin), "Varnish": bench.enter(Varnish(origin))}
    if floor_object:
        servers["floor"] = bench.enter(Floor(bench.folder / "origin" / floor_object))
    measures = {name: cpu_per_request(bench, server, probes) for name, server in servers.items()}
    results = bench.alternate(measures | nginx_caches(bench, origin, probes))
    floor = results.pop("floor", None)
    ours, (best, _) = results["keyhole"], best_peer(results)
    for name, theirs in list(results.items())[1:]:
        bench.ratio(f"against {name}", ours, theirs, "µs", at_most if name == best else None)
    if floor:
        bench.ratio(f"the floor against {best}", floor, results[best], "µs")


@case
def cached_object(bench):
    """CPU for a cached 1 KiB object."""
    compare_caches(bench, [whole(SMALL)], at_most=0.8, floor_object=SMALL)


@case
def cached_range(bench):
    """CPU for a 64 KiB range of a cached object."""
    compare_caches(bench, ranges(LARGE), at_most=1.0)


def relays(bench, origin, buffer="256k"):
    trust = ("--origin-ca", origin.authority.ca) if origin.authority else ()
    return {
        "keyhole": one_loop(bench, origin, *trust),
        "nginx": bench.enter(Nginx.relay(origin, buffer)),
        "floor": bench.enter(Floor.relay(origin)),
    }


def report_relays(bench, results, unit, at_most):
    bench.ratio("against nginx", results["keyhole"], results["nginx"], unit, at_most)
    bench.ratio("the floor against nginx", results["floor"], results["nginx"], unit)


def compare_relays(bench, origin, at_most):
    pin(origin.pid, 0)
    servers = relays(bench, origin).items()
    results = bench.alternate({n: cpu_per_request(bench, s, [whole(DATA)]) for n, s in servers})
    report_relays(bench, results, "µs", at_most)


@case
def passed_through(bench):
    """CPU for a 64 KiB object that is passed through."""
    compare_relays(bench, fast_origin(bench, OBJECTS), at_most=1.4)


@case
def passed_through_tls(bench):
    """The same from an origin that speaks TLS."""
    origin = fast_origin(bench, OBJECTS, Authority(bench.folder / "authority"))
    compare_relays(bench, origin, at_most=1.3)


@case
def streamed(bench):
    """CPU for a 1 GiB object that is streamed."""
    origin = fast_origin(bench, {DATA: b""})
    piece = bytes(Pattern(16 * len(Pattern.UNIT)))
    pieces = GIB // len(piece) + 1
    with (bench.folder / "origin" / DATA).open("wb") as file:
        file.writelines([piece] * pieces)

    def download(server):
        with server.connect() as connection:
            connection.send("GET", f"/{DATA}")
            with connection.begin() as stream:
                assert stream.length == pieces * len(piece)
                assert all(stream.read(len(piece)) == piece for _ in range(pieces))

    def measure_of(server):
        pin(server.pid, -1)
        return lambda: 1000 * cpu_of(server, lambda: download(server))[0]

    pin(origin.pid, 0)
    # A larger buffer saves nginx a quarter of its CPU, and is still less than keyhole holds.
    servers = relays(bench, origin, buffer="1m")
    results = bench.alternate({name: measure_of(server) for name, server in servers.items()})
    report_relays(bench, results, "ms", at_most=1.15)


@case
def all_features(bench):
    """CPU with auth, the ledger and metrics on, against the same with them off."""
    file = hudi_default_file()
    origin = fast_origin(bench, OBJECTS | {INDEX: file.data})
    reader = Credentials("reader", "reader-secret")
    flags = ("--clients", reader.write_clients_file(bench.folder / "clients", allow="lake"))
    flags += ("--admin-listen", f"127.0.0.1:{free_port()}")
    servers = {
        "on": one_loop(bench, origin, *flags, ledger=True, credentials=reader),
        "off": one_loop(bench, origin),
    }
    record = file.records_of(file.data_blocks[0])[1]
    loads = {
        "cached 1 KiB": [whole(SMALL)],
        "warm key": [Probe(url(INDEX, key=record[0], format="raw"), raw([record]))],
        "64 KiB passed through": [whole(DATA)],
    }
    for label, probes in loads.items():
        measures = {name: cpu_per_request(bench, s, probes) for name, s in servers.items()}
        results = bench.alternate(measures)
        bench.ratio(label, results["on"], results["off"], "µs", at_most=1.25)


@case
def many_connections(bench):
    """1,000 connections that mix cached reads, uncached reads and lookups."""
    file = hudi_default_file()
    origin = fast_origin(bench, OBJECTS | {INDEX: file.data})
    records = (file.records_of(block)[1] for block in file.data_blocks)
    probes = [Probe(url(INDEX, key=k, format="raw"), raw([(k, v)])) for k, v in records]
    probes += ([whole(SMALL), whole(DATA)] * 8 + ranges(LARGE)) * 4
    random.Random(1).shuffle(probes)
    rows = []
    # The smaller cache holds a fraction of the decoded blocks, so it evicts all the time.
    for cache, limit in (256, 512), (32, 64):
        flags = ("--cache-size", f"{cache}MiB", "--memory-limit", f"{limit}MiB")
        with Proxy(origin, *flags) as proxy:
            result = load(proxy, probes, 5 * bench.seconds, connections=1000)
            peak = memory(proxy.pid, "VmHWM") // MIB
        rows.append((cache, limit, result.requests, result.failed, result.p99_ms, peak))
    bench.table(("cache MiB", "limit MiB", "requests", "errors", "p99 ms", "peak MiB"), rows)
    bench.target("at least five answers a connection", all(row[2] >= 5000 for row in rows))
    bench.target("no errors", not any(row[3] for row in rows))
    within = all(peak <= cache + limit + 64 for cache, limit, *_, peak in rows)
    bench.target("memory within cache + limit + 64 MiB", within)
