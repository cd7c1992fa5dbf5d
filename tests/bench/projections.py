"""What projections save on a large record index with Hudi's default layout."""

import csv
import random
import statistics
from collections import Counter

from rig import case, run_measured
from support.client import url
from support.hudi_files import group_of
from support.process import binary
from support.proxy import Proxy

TABLE = "lake/trips"
KEYS, GROUPS, LOGS, DATA_FILES = 10_000_000, 10, 20, 1000
SAMPLES = 200


def generate(bench):
    shape = "--count", KEYS, "--groups", GROUPS, "--logs", LOGS, "--files", DATA_FILES
    run_measured(binary(), "sample", "--table", bench.folder / TABLE, *shape, "--no-stats")
    with (bench.folder / TABLE / "sample-keys.csv").open() as file:
        return list(csv.DictReader(file))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def build(bench, store, *flags):
    table = bench.folder / TABLE
    used = run_measured(
        binary(), "project", table, "--index", "record_index", "--projections", store, *flags
    )
    source = size_of(table / ".hoodie/metadata/record_index")
    bench.note(
        f"Build {' '.join(flags) or 'in key order'}: {used.cpu:.1f} s of CPU, "
        f"{used.peak_memory >> 20} MiB of memory; "
        f"{size_of(store) >> 20} MiB from {source >> 20} MiB"
    )


def records(proxy, **query):
    return proxy.get(url(TABLE, hudi="records", index="record_index", **query)).ok()


def key_costs(bench, rows, *flags):
    """Each key is asked of a new proxy, which has seen only a key from the group's other end."""
    by_group = {group: [] for group in range(GROUPS)}
    for row in rows:
        by_group[group_of(row["key"], GROUPS)].append(row["key"])
    answers, costs = [], []
    for row in random.Random(1).sample(rows, SAMPLES):
        group = by_group[group_of(row["key"], GROUPS)]
        with Proxy(bench.folder, "--timeline-ttl", "1h", *flags) as proxy:
            records(proxy, key=group[0] if row["key"] > "8" else group[-1])
            response = records(proxy, key=row["key"])
        assert len(response.lines()) == 1
        answers.append(response.body)
        costs.append(response.cost.checked())
    return answers, costs


def one_key(bench, rows, store):
    expected, without = key_costs(bench, rows)
    answers, costs = key_costs(bench, rows, "--projections", store)
    assert answers == expected
    means = []
    for label, series in ("The index's own files", without), ("Projection", costs):
        calls, sizes = zip(*(cost.spent for cost in series), strict=True)
        means.append((label, statistics.fmean(calls), round(statistics.fmean(sizes)), max(sizes)))
    bench.table((f"One key, {SAMPLES} times", "Calls", "Bytes", "Most bytes"), means)
    bench.target("One call for every key", all(cost.calls == 1 for cost in costs))
    bench.target("At most 8 KiB", means[1][3] <= 8192)
    saving = means[0][2] / means[1][2]
    bench.target(f"{saving:.0f} times fewer bytes; at least 50", saving >= 50)


def cold_key(bench, row, store):
    """The ledger names the objects that were read. Listings are told apart by a proxy without."""
    entries = []
    for flags in (), ("--projections", store):
        with Proxy(bench.folder, *flags, ledger=True) as proxy:
            records(proxy, key=row["key"])
            entries += proxy.ledger()
    without, entry = entries
    reads = Counter()
    for read in entry["rounds"]:
        own = "/metadata/record_index/" in read["key"]
        reads["own" if own else read.get("bucket")] += len(read.get("read", ()))
    calls = reads["@projections"] + entry["calls_list"] - without["calls_list"]
    bench.note(
        f"Cold, in all: {entry['calls']} calls and {entry['bytes_transferred']:,} bytes, against "
        f"{without['calls']} and {without['bytes_transferred']:,}"
    )
    bench.target(f"Cold: {calls} calls to the projection; at most 4", 0 < calls <= 4)
    bench.target(f"Cold: {reads['own']} calls to the index's own files; none", reads["own"] == 0)


def one_file_group(bench, row, store):
    where = f"partition = '{row['partition']}' and file_id = '{row['file_id']}'"
    results = []
    for flags in (), ("--projections", store):
        with Proxy(bench.folder, *flags, ledger=True) as proxy:
            proxy.timeout = 300
            body = records(proxy, where=where).body
            results.append((body, proxy.ledger()[0]["bytes_transferred"]))
    (expected, scanned), (found, read) = results
    assert found == expected
    bench.target(
        f"All {len(found.splitlines()):,} keys of one data file group, cold: {read:,} bytes, "
        f"{read / scanned:.2%} of a scan's {scanned:,}; under 2%",
        read < 0.02 * scanned,
    )


@case
def record_index(bench):
    """Ten million record keys in 10 file groups with 20 logs each, and 1,000 data file groups."""
    rows = generate(bench)
    by_key, by_file = bench.folder / "by-key", bench.folder / "by-file"
    build(bench, by_key)
    build(bench, by_file, "--by", "partition,file_id")
    one_key(bench, rows, by_key)
    cold_key(bench, rows[len(rows) // 2], by_key)
    one_file_group(bench, rows[0], by_file)
