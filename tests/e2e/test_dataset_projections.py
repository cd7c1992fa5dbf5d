"""Projections of CSV datasets: the same rows as the files give, for less."""

import csv
import datetime
import gzip
import io
import math
import os
import random
from dataclasses import replace

import duckdb
import pytest

from support import faults
from support.datasets import DATASET, Dataset, ask, in_any_order, numbered, rows
from support.projections import outcome


@pytest.fixture
def dataset(site):
    return Dataset(site.origin, site.store)


@pytest.fixture
def counted(origin, tmp_path):
    return Dataset(origin, tmp_path / "projections")


def served(serve, dataset, *flags):
    return serve(dataset.origin, "--projections", dataset.store, *flags)


# The differential. DuckDB reads clean copies of the files with the types spelled out.

WORDS = [
    "a",
    "ab",
    "abc",
    "b",
    "é",
    "日本",
    "a,b",
    "x;y|z",
    'say "hi"',
    "two\nlines",
    "it's",
    " p ",
]
EPOCH = datetime.datetime(1969, 12, 30)
COLUMNS = {
    "n": ("BIGINT", lambda r: r.choice([r.randint(-3, 9), r.randint(-(2**63), 2**63 - 1)])),
    "x": ("DOUBLE", lambda r: r.choice([r.randint(-8, 8) / 4, r.uniform(-1e9, 1e9), -0.0])),
    "b": ("BOOLEAN", lambda r: r.random() < 0.5),
    "d": ("DATE", lambda r: (EPOCH + datetime.timedelta(r.randint(0, 5))).date()),
    "t": ("TIMESTAMP", lambda r: EPOCH + datetime.timedelta(r.randint(0, 3), r.randint(0, 6) / 4)),
    "s": ("VARCHAR", lambda r: r.choice(WORDS)),
}


def constant(rng, name):
    value = COLUMNS[name][1](rng)
    if name in "dt":
        return f"{COLUMNS[name][0]} '{value}'"
    if name == "x":
        return f"{value:.17e}"  # DuckDB would read a plain fraction as a decimal.
    return "'" + value.replace("'", "''") + "'" if name == "s" else str(value)


def random_test(rng, name, narrow=False):
    one, other = constant(rng, name), constant(rng, name)
    tests = [f"= {one}", f"IN ({one}, {other})"]
    if not narrow:
        tests += [f"{op} {one}" for op in ("<", "<=", ">", ">=", "<>")]
        tests += [f"BETWEEN {one} AND {other}", "IS NULL", "IS NOT NULL"]
        tests += ["LIKE 'a%'", "LIKE '%b'"] * 2 if name == "s" else []
    return f"{name} {rng.choice(tests)}"


def random_filter(rng, order):
    if rng.random() < 0.7:
        *equal, last = order[: rng.randint(1, len(order))]
        return " AND ".join([random_test(rng, n, True) for n in equal] + [random_test(rng, last)])
    first, second = (random_test(rng, rng.choice(list(COLUMNS))) for _ in range(2))
    return rng.choice([f"{first} OR {second}", f"NOT ({first}) AND {second}"])


def as_csv(names, records, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([names, *([r[n] for n in names] for r in records)])
    return out.getvalue()


def write_random_file(rng, dataset, clean, name):
    records = [
        {n: None if i and rng.random() < 0.15 else make(rng) for n, (_, make) in COLUMNS.items()}
        for i in range(rng.choice([1, 30, 400]))
    ]
    records = [record for record in records if any(v is not None for v in record.values())]
    (clean / name).write_text(as_csv(list(COLUMNS), records), newline="")
    is_oldest = name == "00"
    text = rng.choice(["", "Export\n", "Export, all\n\n"]) + as_csv(
        list(COLUMNS) if is_oldest else rng.sample(list(COLUMNS), len(COLUMNS)),
        records,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    dataset.put(name, gzip.compress(content) if rng.random() < 0.3 else content)
    if is_oldest:
        os.utime(dataset.origin.location / DATASET / name, (1e9, 1e9))


def as_answered(value):
    if isinstance(value, datetime.datetime):
        return value.isoformat() + "Z"
    return value.isoformat() if isinstance(value, datetime.date) else value


def duckdb_rows(database, columns, where):
    found = database.execute(f"SELECT {columns} FROM t WHERE {where}").fetchall()
    return in_any_order(tuple(map(as_answered, row)) for row in found)


def check_buckets(rng, proxies, database, on, buckets):
    where = rng.choice(["n IS NULL OR n IS NOT NULL", random_filter(rng, on)])
    query = {"on": ",".join(on), "buckets": buckets, "where": where}
    every_row = []
    for bucket in range(buckets):
        answers = [ask(proxy, bucket=bucket, **query).ok().lines() for proxy in proxies]
        for answer in answers:
            keys = [[(row[n] is not None, sortable(n, row[n])) for n in on] for row in answer]
            assert keys == sorted(keys), query
        assert in_any_order(answers[0]) == in_any_order(answers[1]), query
        every_row += rows(proxies[0], bucket=bucket, sorted="false", **query)
    assert in_any_order(every_row) == duckdb_rows(database, "*", where), query


def sortable(name, value):
    return value.rstrip("Z") if name == "t" and value else value


SEEDS = range(int(os.environ.get("KEYHOLE_TEST_SEEDS", 3)))


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_are_duckdbs_through_appends_and_changes(serve, dataset, tmp_path, seed):
    rng = random.Random(seed)
    clean = tmp_path / "clean"
    clean.mkdir()
    by, on, buckets = rng.sample(list(COLUMNS), 3), rng.sample(list(COLUMNS), 2), rng.randint(1, 3)
    proxies = served(serve, dataset), serve(dataset.origin)
    database = duckdb.connect(config={"threads": 1})
    types = {name: kind for name, (kind, _) in COLUMNS.items()}
    names = iter(f"{n:02}" for n in range(100))

    def append():
        write_random_file(rng, dataset, clean, next(names))

    def build():
        dataset.project("--by", ",".join(by), "--sort-memory", "16KiB")
        dataset.project("--join-on", ",".join(on), "--buckets", buckets)

    def change():
        write_random_file(rng, dataset, clean, rng.choice(["00", "01"]))

    def delete():
        dataset.delete("02")
        (clean / "02").unlink()

    append()
    for step, state in [
        (append, "none"),
        (build, "used"),
        (append, "stale"),
        (append, "stale"),
        (build, "used"),
        (change, "changed"),
        (build, "used"),
        (delete, "deleted"),
        (build, "used"),
        (append, "stale"),
    ]:
        step()
        database.execute(
            "CREATE OR REPLACE TABLE t AS FROM read_csv(?, columns = ?, header = true, "
            "auto_detect = false, quote = '\"', escape = '\"')",
            [f"{clean}/*", types],
        )
        assert outcome(ask(proxies[0], columns="")) == state
        for _ in range(6):
            columns = ",".join(rng.sample(list(COLUMNS), rng.randint(1, len(COLUMNS))))
            where = random_filter(rng, rng.choice([by, by, on]))
            expected = duckdb_rows(database, columns, where)
            for proxy in proxies:
                assert rows(proxy, columns=columns, where=where) == expected, where
        check_buckets(rng, proxies, database, rng.choice([on, on, by[:1]]), buckets)


def test_a_timestamp_finer_than_a_microsecond_bounds_rightly(serve, dataset):
    dataset.put("a", "t\n1969-12-31 23:59:59.000001\n1969-12-31 23:59:59.000002\n")
    dataset.project("--by", "t")
    proxy = served(serve, dataset)
    for op, digit in ("<", "1"), (">", "2"):
        where = f"t {op} '1969-12-31 23:59:59.0000015'"
        assert rows(proxy, where=where) == [(f"1969-12-31T23:59:59.00000{digit}Z",)]


# Costs


def source_reads(origin):
    return sorted(call.path.rpartition("/")[2] for call in origin.calls if ".csv" in call.path)


def test_a_filter_reads_a_block_and_a_rebuild_only_new_files(serve, counted):
    for n in range(10):
        counted.put(f"{n:02}.csv", numbered(2000 * n, 2000))
    counted.project("--by", "id")
    proxy = served(serve, counted)
    counted.origin.reset()
    response = ask(proxy, where="id = 12345", columns="kind")
    assert (outcome(response), response.lines()) == ("used", [{"kind": 12345 % 7}])
    assert response.cost.checked().selected < 12 * 1024
    assert len(rows(proxy, where="kind = 3")) == len(range(3, 20_000, 7))
    assert source_reads(counted.origin) == []

    for n in range(10, 26):
        counted.put(f"{n:02}.csv", numbered(2000 * n, 10))
        counted.origin.reset()
        counted.project("--by", "id")
        assert source_reads(counted.origin) == [f"{n:02}.csv"]
    listed = counted.listed()["csv@id"]
    assert (listed["state"], listed["records"], listed["files"]) == ("fresh", 20_160, 26)
    assert listed["groups"] <= 1 + math.log2(16)
    assert len(rows(proxy, where="id >= 19990")) == 10 + 160


def test_a_bucket_reads_its_own_part_and_the_schema_names_it(serve, dataset):
    dataset.put("a.csv", numbered(0, 20_000))
    dataset.project("--join-on", "id,kind", "--buckets", 8)
    dataset.put("b.csv", numbered(20_000, 10))
    proxy = served(serve, dataset)
    schema = ask(proxy, "schema").ok().json()
    assert schema["projections"] == [{"on": ["id", "kind"], "buckets": 8, "state": "stale"}]
    response = ask(proxy, on="id,kind", buckets=8, bucket=3, types="id:bigint,kind:bigint")
    assert outcome(response) == "stale"
    assert response.cost.selected < dataset.files()[0].stat().st_size / 6


# Freshness and faults


def test_a_changed_header_disables_it(serve, dataset):
    dataset.put("a.csv", "id,x\n1,2\n")
    dataset.project("--by", "id")
    dataset.put("a.csv", "id,y\n1,2\n")
    response = ask(served(serve, dataset))
    assert (outcome(response), response.lines()) == ("schema", [{"id": 1, "y": 2}])
    assert dataset.listed()["csv@id"]["reason"] == "schema"
    dataset.project("--by", "id")
    assert dataset.listed()["csv@id"]["state"] == "fresh"


def test_it_serves_only_the_types_that_it_was_built_with(serve, dataset):
    dataset.put("a.csv", "id,zip\n1,10115\n")
    dataset.put("b.csv", "id,zip\n2,01067\n")
    assert 'line 2, column "zip"' in dataset.project("--by", "id", status=2).stderr
    dataset.project("--by", "id", "--types", "zip:string")
    proxy = served(serve, dataset)
    response = ask(proxy, types="zip:string", where="id = 2")
    assert (outcome(response), response.lines()) == ("used", [{"id": 2, "zip": "01067"}])
    assert outcome(ask(proxy, columns="id")) == "used"
    ask(proxy).refused(422, "MalformedCSV", "01067")


def test_a_view_outlasts_a_rebuild(serve, dataset):
    dataset.put("a.csv", numbered(0, 5))
    dataset.project("--by", "id")
    proxy = served(serve, dataset)
    view = ask(proxy, "schema").ok().json()["view"]
    dataset.put("b.csv", numbered(5, 5))
    dataset.project("--by", "id")
    response = ask(proxy, view=view, columns="id")
    assert (outcome(response), response.lines()) == ("used", [{"id": n} for n in range(5)])


@pytest.mark.parametrize("query", [{}, {"on": "kind", "buckets": 1, "bucket": 0}])
def test_damage_in_the_middle_loses_and_repeats_no_row(serve, origin, query):
    origin.put("store/other", b"")
    dataset = Dataset(origin, "s3://store/projections")
    dataset.put("a.csv", numbered(0, 20_000))
    dataset.project("--join-on", "kind", "--buckets", 1)
    dataset.put("b.csv", numbered(20_000, 50))
    objects = origin.store.objects
    ((path, stored),) = (item for item in objects.items() if item[0].endswith(".hfile"))
    at = len(stored.data) * 9 // 10
    objects[path] = replace(stored, data=stored.data[:at] + b"damage" + stored.data[at + 6 :])
    response = ask(served(serve, dataset, "--memory-limit", "4MiB"), columns="id", **query)
    ids = [row["id"] for row in response.ok().lines()]
    assert (outcome(response), sorted(ids)) == ("damaged", list(range(20_050)))
    if query:
        assert [n % 7 for n in ids] == sorted(n % 7 for n in ids)
    else:
        assert ids[:3] == [0, 7, 14], "the first rows came from the projection"

    dataset.put("c.csv", numbered(20_050, 10_000))
    dataset.project("--join-on", "kind", "--buckets", 1)
    response = ask(served(serve, dataset), columns="")
    assert (outcome(response), len(response.lines())) == ("used", 30_050)


def test_a_store_that_fails_costs_only_the_scan(serve, remote):
    dataset = Dataset(remote.origin, remote.store)
    dataset.put("a.csv", numbered(0, 10))
    dataset.project()
    proxy = served(serve, dataset, "--retries", 0)
    remote.origin.inject(faults.error(500, "InternalError"), when=lambda c: ".hfile" in c.path)
    assert [(outcome(r), len(r.lines())) for r in (ask(proxy), ask(proxy))] == [
        ("unreadable", 10),
        ("used", 10),
    ]


def test_misuse_is_refused(dataset):
    dataset.put("a.csv", numbered(0, 1))
    for flags, words in [
        (("--by", "name"), "no column"),
        (("--by", "ID"), "as the files do"),
        (("--join-on", "id"), "goes with --buckets"),
        (("--join-on", "id", "--buckets", 2, "--by", "id"), "not both"),
        (("--index", "files"), "do not go together"),
    ]:
        assert words in dataset.project(*flags, status=2).stderr
    dataset.project("--by", "id")
    dataset.project("--by", "id", "--drop")
    assert dataset.files() == []
