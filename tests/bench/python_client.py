"""The Python client beside the `hudi` package alone."""

import hashlib
import random
import subprocess
import sys
import time
import uuid

import hudi
import pyarrow as pa

from rig import case
from support import needs
from support.origin import Origin
from support.proxy import Proxy
from support.stores import ORIGIN_CREDENTIALS

sys.path.append(str(needs.ROOT / "clients/python/src"))
import keyhole

TABLE = needs.ROOT / "build/spark/tables/many-groups"
URL = "s3://lake/trips"


def read_by_hudi(origin, key):
    options = {
        "aws_endpoint": origin.location,
        "aws_allow_http": "true",
        "aws_access_key_id": ORIGIN_CREDENTIALS.key_id,
        "aws_secret_access_key": ORIGIN_CREDENTIALS.secret,
    }
    filtered = hudi.HudiReadOptions(filters=[("uuid", "=", key)])
    return pa.Table.from_batches(hudi.HudiTable(URL, options).read(filtered))


@case
def one_row(bench):
    """One row by key, of a million in 100 merge-on-read groups, behind a 30 ms origin."""
    if not TABLE.exists():
        needs.missing("make the table with tests/spark/run python_tables large")
    origin, chooser = bench.enter(Origin(latency=0.030)), random.Random(1)
    origin.put_tree("lake/trips", TABLE)

    def measure(read):
        """Seconds, bytes and calls at the origin, for a key that no earlier read has asked for."""
        key = str(uuid.UUID(hashlib.md5(str(chooser.randrange(10**6)).encode()).hexdigest()))
        origin.reset()
        start = time.perf_counter()
        assert read(key)["uuid"].to_pylist() == [key]
        return time.perf_counter() - start, *reversed(origin.served)

    def all_new():
        with Proxy(origin) as proxy:
            return measure(lambda key: keyhole.Table(URL, proxy.url).rows([key]))

    kept = keyhole.Table(URL, bench.enter(Proxy(origin)).url)
    slices = kept.files()
    with_logs = sum(map(bool, slices["log_files"].to_pylist()))
    bench.note(f"{len(slices)} file groups, {with_logs} with logs")
    measure(lambda key: kept.rows([key]))
    results = bench.alternate(
        {
            "hudi": lambda: measure(lambda key: read_by_hudi(origin, key)),
            "a new Table and a new proxy": all_new,
            "another key on the same": lambda: measure(lambda key: kept.rows([key])),
        }
    )
    theirs = list(zip(*results.pop("hudi"), strict=True))
    for label, rounds in results.items():
        ours = zip(*rounds, strict=True)
        targets = {"s": 0.1, "bytes": 0.05, "calls": None}
        for (unit, at_most), mine, peers in zip(targets.items(), ours, theirs, strict=True):
            bench.ratio(label, mine, peers, unit, at_most)


PEAK = """
import re, sys, hudi, keyhole
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
before = peak()
rows = sum(len(batch) for batch in {})
print(rows, peak() - before)
"""


@case
def scan_memory(bench):
    """Memory that a scan of all the million rows adds to its process."""
    if not TABLE.exists():
        needs.missing("make the table with tests/spark/run python_tables large")
    proxy = bench.enter(Proxy(TABLE.parents[1]))
    table = f"keyhole.Table('s3://tables/{TABLE.name}', '{proxy.url}'"
    reads = {
        "scan": f"{table}).scan()",
        "scan, parallelism 1": f"{table}, parallelism=1).scan()",
        "hudi's read": f"hudi.HudiTable('{TABLE}').read()",
    }
    rows = []
    for label, read in reads.items():
        command = [sys.executable, "-c", PEAK.format(read)]
        printed = subprocess.check_output(command, cwd=needs.ROOT / "clients/python/src")
        rows.append((label, *map(int, printed.split())))
    bench.table(("read", "rows", "peak MiB"), rows)
