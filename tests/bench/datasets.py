"""A projection of a CSV dataset, beside DuckDB on the same files."""

import json
import statistics
import time

import duckdb

from rig import case, run_measured
from support.origin import Origin
from support.process import binary
from support.readers import duckdb_rows
from support.stores import ORIGIN_CREDENTIALS

FILES, ROWS_A_FILE = 2000, 5500
SORT_MEMORY = 64 << 20
LATENCY = 0.03
DUCKDB_THREADS = 32  # It waits for one file a thread, so its default of one a core would be unfair.
CUSTOMER = 123456

ROWS = """
    SELECT i AS id, (hash(i, 1) % 2000000)::BIGINT AS customer,
        DATE '2024-01-01' + (hash(i, 2) % 366)::INTEGER AS day,
        (hash(i, 3) % 100000) / 100 AS amount,
        ['pune', 'chennai', 'san_francisco', 'sao_paulo'][1 + (hash(i, 4) % 4)::INTEGER] AS city,
        'order of ' || md5(i::VARCHAR) || ', paid' AS note
    FROM range({}, {}) AS numbers(i)"""
READ_CSV = """read_csv('s3://lake/all/*.csv', auto_detect = false, header = true, quote = '"',
    columns = {id: BIGINT, customer: BIGINT, day: DATE, amount: DOUBLE, city: TEXT, note: TEXT})"""


def generate(bench, origin):
    database, scratch, size = duckdb.connect(), bench.folder / "part.csv", 0
    for n in range(FILES):
        rows = ROWS.format(n * ROWS_A_FILE, (n + 1) * ROWS_A_FILE)
        database.execute(f"COPY ({rows}) TO '{scratch}'")
        content = scratch.read_bytes()
        size += len(content)
        for dataset in ["all", "tenth"] if n < FILES // 10 else ["all"]:
            origin.put(f"lake/{dataset}/part-{n:05}.csv", content)
    origin.put("store/_made", b"")
    bench.note(f"{size:,} bytes in {FILES:,} files, behind {LATENCY * 1000:.0f} ms")


def keyhole(origin, *words):
    places = "--origin", origin.location, "--projections", "s3://store/projections"
    return run_measured(binary(), *words, *places, env=origin.env)


def build(bench, origin, dataset):
    flags = "--csv", "--by", "customer", "--sort-memory", SORT_MEMORY
    used = keyhole(origin, "project", f"s3://lake/{dataset}", *flags)
    bench.note(f"Build of {dataset}, in {used.cpu:.1f} s of CPU: {used.stderr.strip()}")
    bench.target(
        f"It peaks at {used.peak_memory >> 20} MiB with {SORT_MEMORY >> 20} MiB to sort in; "
        "at most 48 MiB more, for the program and one round of reading",
        used.peak_memory <= SORT_MEMORY + (48 << 20),
    )


def at_origin(origin, read):
    """The result, then seconds, calls and bytes. Each read is a new process, with cold caches."""
    origin.settle()
    origin.reset()
    began = time.monotonic()
    result = read()
    seconds = time.monotonic() - began
    origin.settle()
    return result, seconds, *origin.served


def both(bench, origin, flags, sql):
    """What at_origin() gives for keyhole and for DuckDB, with the medians of the figures."""

    def ours():
        return keyhole(origin, "dataset", "rows", "s3://lake/all", *flags).stdout.splitlines()

    def theirs():
        script = f"SET threads = {DUCKDB_THREADS}; {sql}"
        return duckdb_rows(origin.location, ORIGIN_CREDENTIALS, script, timeout=900)

    def medians(runs):
        results, *figures = zip(*runs, strict=True)
        return results[0], *map(statistics.median_low, figures)

    runs = bench.alternate(
        {"keyhole": lambda: at_origin(origin, ours), "DuckDB": lambda: at_origin(origin, theirs)}
    )
    return medians(runs["keyhole"]), medians(runs["DuckDB"])


@case
def uploads(bench):
    """1 GB of CSV in 2,000 files behind a slow origin, which holds the projection too."""
    origin = bench.enter(Origin(latency=LATENCY))
    generate(bench, origin)
    build(bench, origin, "tenth")
    build(bench, origin, "all")

    where = f"customer = {CUSTOMER}"
    (lines, *point), (rows, *their_point) = both(
        bench, origin, ("--where", where), f"SELECT * FROM {READ_CSV} WHERE {where}"
    )
    assert sorted(tuple(json.loads(line).values()) for line in lines) == sorted(rows) != []
    (lines, *full), (rows, *their_full) = both(
        bench,
        origin,
        ("--columns", "customer", "--format", "csv"),
        f"SELECT count(*), sum(customer)::BIGINT FROM {READ_CSV}",
    )
    assert [(len(lines) - 1, sum(map(int, lines[1:])))] == rows

    bench.table(
        ("Cold", "Seconds", "Calls", "Bytes"),
        [
            ("Point filter, keyhole", *point),
            ("Point filter, DuckDB", *their_point),
            ("Full read, keyhole", *full),
            ("Full read, DuckDB", *their_full),
        ],
    )
    for text, ratio, least in [
        ("A point filter moves {:,.0f} times fewer bytes", their_point[2] / point[2], 1000),
        ("It is {:.2f} times faster", their_point[0] / point[0], 20),
        ("A full read makes {:.0f} times fewer calls", their_full[1] / full[1], 20),
    ]:
        bench.target(f"{text.format(ratio)}; at least {least:,}", ratio >= least)
