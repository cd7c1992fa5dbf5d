"""What unmodified readers cost the origin, directly and through the proxy."""

import random

from rig import case
from rig.lake import hudi_default_file
from support import java_reader, tables
from support.client import Client
from support.origin import Origin
from support.proxy import Proxy
from support.readers import hudi_rows
from support.samples import INDEX
from support.stores import ORIGIN_CREDENTIALS

HEADER = ("reader", "times", "direct calls", "direct bytes", "proxied calls", "proxied bytes")


def compare(origin, label, times, read):
    """A row for `read(client, n)`, run `times` times on the origin and then on a new proxy."""
    row, results = [label, times], []
    with Proxy(origin) as proxy:
        for client in Client(origin.port), proxy:
            origin.reset()
            results.append([read(client, n) for n in range(times)])
            row += origin.served
    assert results[0] == results[1]
    return row


@case
def hudi_python(bench):
    """The hudi package reading real tables."""
    origin = bench.enter(Origin())
    rows = []
    for name in "mor_v8_trips", "mor_v9_txns":
        origin.put_tree(f"lake/{name}", tables.unzip(name, bench.folder / name).folder)

        def read(client, _, name=name):
            return hudi_rows(client.url, ORIGIN_CREDENTIALS, f"lake/{name}")

        rows += [compare(origin, name, times, read) for times in (1, 10)]
    bench.table(HEADER, rows)


@case
def hudi_java(bench):
    """A replay of the Java reader's requests for a 48 MiB record index."""
    file = hudi_default_file()
    origin = bench.enter(Origin())
    origin.put(INDEX, file.data)

    def download(client, _):
        java_reader.download(client, f"/{INDEX}", file)

    def seek(client, seed):
        numbers = random.Random(seed).sample(range(len(file.data_blocks)), 3)
        java_reader.seek(client, f"/{INDEX}", file, numbers)

    modes = {"whole file (Hudi 1.1)": download, "three keys by seeking (Hudi 1.0)": seek}
    rows = [compare(origin, name, n, read) for name, read in modes.items() for n in (1, 20)]
    bench.table(HEADER, rows)
