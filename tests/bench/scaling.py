"""CPU and peak memory when the file, the keys or the objects grow tenfold."""

import random

from rig import case, cpu_of
from rig.lake import METADATA, fast_origin, hudi_default_file, raw
from support.process import memory
from support.proxy import Proxy
from support.samples import INDEX, KIB, MIB, noise


def compare(bench, origin, work_of, *flags):
    """`work_of(scale)` returns a function of a new proxy; the scales are 1 and 10."""

    def measure_of(work):
        def measure():
            with Proxy(origin, *flags) as proxy:
                return 1000 * cpu_of(proxy, lambda: work(proxy))[0], memory(
                    proxy.pid, "VmHWM"
                ) / MIB

        return measure

    results = bench.alternate({scale: measure_of(work_of(scale)) for scale in (10, 1)})
    (cpu, peak), (base_cpu, base_peak) = (zip(*s, strict=True) for s in results.values())
    bench.ratio("CPU", cpu, base_cpu, "ms", at_most=10)
    bench.ratio("peak memory", peak, base_peak, "MiB", at_most=10)


@case
def file_size(bench):
    """A full scan of 48 MiB, against one of 4.8 MiB."""
    files = {1: hudi_default_file(4.8 * MIB), 10: hudi_default_file()}
    origin = fast_origin(bench, {f"{METADATA}/{n}.hfile": f.data for n, f in files.items()})

    def work_of(scale):
        expected = raw(files[scale].records)

        def work(proxy):
            assert proxy.get(f"/{METADATA}/{scale}.hfile?prefix=&format=raw").body == expected

        return work

    compare(bench, origin, work_of)


@case
def key_count(bench):
    """500,000 keys, against 50,000."""
    file = hudi_default_file()
    origin = fast_origin(bench, {INDEX: file.data})

    def work_of(scale):
        records = random.Random(1).sample(file.records, 50_000 * scale)
        keys, expected = b"\n".join(key for key, _ in records), raw(sorted(records))

        def work(proxy):
            assert proxy.post(f"/{INDEX}?lookup&format=raw", keys).body == expected

        return work

    compare(bench, origin, work_of)


@case
def object_count(bench):
    """10,000 objects, each read cold and then warm, against 1,000."""
    objects = {f"{METADATA}/{n}.hfile": noise(KIB, n) for n in range(10_000)}

    def work_of(scale):
        def work(proxy):
            with proxy.connect() as connection:
                for path in 2 * list(objects)[: 1000 * scale]:
                    assert connection.get(f"/{path}").body == objects[path]

        return work

    compare(bench, fast_origin(bench, objects), work_of)
