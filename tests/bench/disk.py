"""The disk cache."""

import os
import time

from rig.bench import case
from rig.lake import METADATA, best_peer, fast_origin, nginx_caches, one_loop
from rig.load import Probe, cpu_per_request
from support.client import url
from support.metering import Admin
from support.process import memory, wait_until
from support.samples import KIB, MIB, noise


@case
def hits(bench):
    """Disk hits against nginx's proxy_cache.

    keyhole has no cache in memory here, and both read files that the kernel has cached.
    """
    sizes = {"64 KiB": 64 * KIB, "4 MiB": 4 * MIB}
    objects = {
        label: {f"{METADATA}/{size}-{n}.hfile": noise(size, n) for n in range(8)}
        for label, size in sizes.items()
    }
    origin = fast_origin(bench, objects["64 KiB"] | objects["4 MiB"])
    proxy = one_loop(bench, origin, "--cache-size", 0, "--cache-dir", bench.folder / "cache")
    for label, files in objects.items():
        probes = [Probe(url(path), body) for path, body in files.items()]
        measures = {"keyhole": cpu_per_request(bench, proxy, probes)}
        for probe in probes:
            wait_until(lambda probe=probe: proxy.get(probe.target).cost.calls == 0, "a disk hit")
        results = bench.alternate(measures | nginx_caches(bench, origin, probes))
        best, _ = best_peer(results)
        for peer in "nginx", "nginx with sendfile":
            at_most = 1.2 if peer == best else None
            bench.ratio(
                f"{label}, CPU against {peer}", results["keyhole"], results[peer], "µs", at_most
            )


@case
def million_chunks(bench):
    """Starting on a folder with a million chunk files."""
    origin = fast_origin(bench, {f"{METADATA}/a.hfile": noise(64 * KIB)})
    folder, target = bench.folder / "cache", url(f"{METADATA}/a.hfile")

    def start():
        admin, began = Admin(), time.monotonic()
        proxy = one_loop(bench, origin, "--cache-dir", folder, *admin.flags)
        calls = proxy.get(target).ok().cost.calls
        return proxy, admin, calls, time.monotonic() - began

    proxy, _, _, when_empty = start()
    proxy.stop()
    # They are names of a few files, which costs no space but as much counting.
    for subfolder in range(256):
        place = folder / f"{subfolder:02x}"
        place.mkdir(exist_ok=True)
        (place / "model").write_bytes(b"x")
        for number in range(3907):
            os.link(place / "model", place / f"{subfolder:032x}.{number}")
    each = (place / "model").stat().st_blocks * 512

    began = time.monotonic()
    proxy, admin, calls, when_full = start()
    bench.target("the first request is a disk hit", calls == 0)
    bench.note(f"from start to first answer: {when_full:.3f} s, and {when_empty:.3f} s when empty")
    wait_until(lambda: admin.metrics()["disk_bytes"] >= 256 * 3907 * each, "the count", 300)
    seconds, peak = time.monotonic() - began, memory(proxy.pid, "VmHWM") / MIB
    bench.note(f"counted in {seconds:.1f} s, in the background, with {peak:.0f} MiB of memory")
