"""Filters on rows, against DuckDB."""

import random
from datetime import date, datetime, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from keyhole._filter import Filter

NAN = float("nan")
MOMENTS = [datetime(2024, 1, 15, hour, tzinfo=timezone.utc) for hour in (0, 9)]
# Each column's values, and the constants to try on it.
COLUMNS = {
    "n": (pa.array([-3, 0, 7, 2**31 - 1]), ["7", "-3", "6.5", "-3.5", "1e1", "'7'", "3000000000"]),
    "big": (pa.array([2**53, 2**53 + 1, -(2**63)]), ["9007199254740993", "-9223372036854775809"]),
    "d": (pa.array([-0.0, 17.85, NAN, float("inf")]), ["0", "17.85", "-1e300"]),
    "price": (
        pa.array([Decimal("-1.25"), Decimal("9.99")]),
        ["9.99", "9.995", "-1.25", "100", "-100"],
    ),
    "s": (pa.array(["", "it's", "a%b", "a\\b", "é\n", "AND"]), ["''", "'it''s'", "'b'", "'AND'"]),
    "day": (
        pa.array([date(1969, 12, 31), date(2024, 1, 15)]),
        ["DATE '2024-01-15'", "'1969-12-31'"],
    ),
    "seen": (
        pa.array(MOMENTS),
        ["TIMESTAMP '2024-01-15 09:00:00'", "DATE '2024-01-15'", "'2024-01-15T10:30:00+01:30'"],
    ),
    "flag": (pa.array([True, False]), ["TRUE", "false"]),
    "nest.x": (pa.array([1, 2]), ["1", "2"]),
}
PATTERNS = ["'a%'", "'_'", "'%'", "'__'", "'a\\b'", "'a!%b' ESCAPE '!'", "'a.b'", "'%''s'"]


def random_rows(chooser, count=300):
    columns = {
        name: pa.array(chooser.choices([*values.to_pylist(), None], k=count), values.type)
        for name, (values, _) in COLUMNS.items()
    }
    absent = pa.array(chooser.choices([True, False, False], k=count))
    columns["nest"] = pa.StructArray.from_arrays([columns.pop("nest.x")], ["x"], mask=absent)
    return pa.record_batch(columns | {"row": range(count)})


def random_filter(chooser, depth=3):
    if depth > 0 and chooser.random() < 0.5:
        a, b, c = (random_filter(chooser, depth - 1) for _ in range(3))
        return chooser.choice([f"NOT ({a})", f"({a}) and ({b})", f"{a} OR NOT {b} AND {c}"])
    name = chooser.choice(list(COLUMNS))
    a, b = chooser.choices([*COLUMNS[name][1], "NULL"], k=2)
    operator = chooser.choice(["=", "==", "!=", "<>", "<", "<=", ">", ">="])
    maybe_not = chooser.choice(["", "NOT"])
    return chooser.choice(
        [
            f"{name} {operator} {a}",
            f"{a} {operator} {name.upper()}",
            f"{name} {maybe_not} IN ({a}, {b})",
            f"{name} {maybe_not} BETWEEN {a} AND {b}",
            f"{name} IS {maybe_not} NULL",
            f'"s" {maybe_not} LIKE {chooser.choice(PATTERNS)}',
            f"{maybe_not} flag",
        ]
    )


def passing(where, batch):
    return batch.filter(Filter(where, batch.schema).mask(batch))["row"].to_pylist()


def test_random_filters_pass_the_rows_that_duckdb_passes():
    chooser, database = random.Random(1), duckdb.connect()
    batch = random_rows(chooser)
    database.execute("SET TimeZone = 'UTC'")
    database.from_arrow(pa.table(batch)).create("t")
    sizes = set()
    for _ in range(600):
        where = random_filter(chooser)
        theirs = database.execute(f"SELECT row FROM t WHERE {where} ORDER BY row").fetchall()
        assert passing(where, batch) == [row for (row,) in theirs], where
        sizes.add(len(theirs))
    assert len(sizes) > 50


@pytest.mark.parametrize(
    ("where", "rows"),
    [("f = 16.1", []), ("f > 16.1", [0]), ("f = 0.5", [1]), ("`day` = '2024-01-15 09:00:00'", [0])],
)
def test_where_engines_differ_it_does_as_spark(where, rows):
    batch = pa.record_batch(
        {"f": pa.array([16.1, 0.5], pa.float32()), "day": [date(2024, 1, 15), None], "row": [0, 1]}
    )
    assert passing(where, batch) == rows
