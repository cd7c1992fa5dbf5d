"""`where` never loses a file in which pyarrow finds a match, and drops files that it can."""

import datetime
import decimal
import json
import operator
import random
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from support import tables
from support.client import url
from support.hudi_tables import ask, completed, expected_slices, slices

COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def literal(value):
    if isinstance(value, datetime.datetime):
        return f"TIMESTAMP '{value.isoformat(sep=' ')}'"
    if isinstance(value, datetime.date):
        return f"DATE '{value}'"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


class Predicates:
    """Random filters over the values that the files hold, as SQL and for pyarrow."""

    def __init__(self, contents, seed):
        self.random = random.Random(seed)
        self.columns = {}
        for content in contents:
            for field in content.schema:
                if not pa.types.is_nested(field.type) and not pa.types.is_binary(field.type):
                    values = self.columns.setdefault((field.name, field.type), [])
                    values += content[field.name].drop_null().to_pylist()
        self.columns = {column: values for column, values in self.columns.items() if values}

    def constant(self, column):
        value = self.random.choice(self.columns[column])
        if self.random.random() < 0.2 and type(value) in (str, float, decimal.Decimal):
            value = value[:-1] if isinstance(value, str) else type(value)(int(value))
        return literal(value), pa.scalar(value, column[1])

    def test(self):
        column = self.random.choice(list(self.columns))
        name, field = column[0], pc.field(column[0])
        (a_text, a), (b_text, b) = self.constant(column), self.constant(column)
        match self.random.choice(["=", "=", "compare", "compare", "in", "between", "null", "like"]):
            case "in":
                return f"{name} IN ({a_text}, {b_text})", (field == a) | (field == b)
            case "between":
                return f"{name} between {a_text} and {b_text}", (field >= a) & (field <= b)
            case "null":
                return f"{name} IS NULL", field.is_null()
            case "like" if pa.types.is_string(column[1]):
                pattern = a.as_py()[: self.random.randint(0, 6)].replace("\\", "") + "%"
                return f"{name} LIKE {literal(pattern)}", pc.match_like(field, pattern)
            case "compare":
                symbol = self.random.choice(list(COMPARISONS))
                return f"{name} {symbol} {a_text}", COMPARISONS[symbol](field, a)
        return f"{name} = {a_text}", field == a

    def filter(self, depth=2):
        word = self.random.choice(["", "", "AND", "OR", "NOT"]) if depth else ""
        if not word:
            return self.test()
        texts, parts = zip(self.filter(depth - 1), self.filter(depth - 1), strict=True)
        if word == "NOT":
            return f"NOT ({texts[0]})", ~parts[0]
        joined = reduce(operator.and_ if word == "AND" else operator.or_, parts)
        return f"({texts[0]}) {word} ({texts[1]})", joined

    def each_equality(self):
        """These are the filters that indexes can answer."""
        for (name, kind), values in self.columns.items():
            for value in sorted(set(values)):
                yield f"{name} = {literal(value)}", pc.field(name) == pa.scalar(value, kind)


def read_base_files(table, found):
    return {
        group: pq.ParquetFile(table.folder / group[0] / base).read()
        for group, (_, base, _) in found.items()
    }


def count_dropped(proxy, table, contents, filters, **params):
    """Checks each filter, and returns how many slices were dropped of those without a match."""
    dropped = droppable = 0
    with proxy.connect() as connection:
        for text, expression in filters:
            kept = slices(ask(connection, table, "files", where=text, **params).ok().lines())
            matching = {group for group, rows in contents.items() if rows.filter(expression)}
            assert matching <= kept.keys() <= contents.keys(), text
            dropped += len(contents) - len(kept)
            droppable += len(contents) - len(matching)
    return dropped, droppable


@pytest.mark.parametrize("name", [name for name in tables.NAMES if "lance" not in name])
def test_never_loses_a_matching_file(serve, real_table, name):
    table = real_table(name)
    proxy = serve(table.folder.parents[1], "--timeline-ttl", "5m")
    contents = read_base_files(table, expected_slices(table))
    predicates = Predicates(contents.values(), seed=name)
    filters = [*(predicates.filter() for _ in range(120)), *predicates.each_equality()]
    dropped, droppable = count_dropped(proxy, table, contents, filters)
    if "column_stats" in table.expected["metadata"]:
        assert dropped > droppable / 4


@pytest.mark.parametrize("name", ["mor_v8_trips", "cow_v9_txns_complex_key"])
def test_never_loses_a_matching_file_of_the_past(serve, real_table, name):
    table = real_table(name)
    proxy = serve(table.folder.parents[1], "--timeline-ttl", "5m")
    for time in list(completed(table))[:-1:3]:
        past = slices(ask(proxy, table, "files", as_of=time).ok().lines())
        contents = read_base_files(table, past)
        predicates = Predicates(contents.values(), seed=time)
        filters = [predicates.filter() for _ in range(40)]
        assert count_dropped(proxy, table, contents, filters, as_of=time)[0] > 0


@pytest.mark.parametrize(
    ("name", "where", "partitions", "step"),
    [
        ("mor_v8_trips", "city = 'chennai'", ["city=chennai"], "partitions-pruned-by-value"),
        ("mor_v8_trips", "CITY like 'sao%'", ["city=sao_paulo"], "partitions-pruned-by-value"),
        ("mor_v8_trips", "driver = 'driver-S'", ["city=chennai"], "partitions-pruned-by-stats"),
        (
            "mor_v8_trips",
            "uuid = '334e26e9-8355-45cc-97c6-c31daf0df330'",
            ["city=san_francisco"],
            "partitions-pruned-by-index",
        ),
        ("cow_v6_overwrite", "byteField > 9 AND byteField < 25", [], "partitions-pruned-by-value"),
        ("mor_v9_no_metadata", "region = 'apac'", ["region=apac"], "partitions-pruned-by-value"),
        ("cow_v9_txns_unpartitioned", "txn_id = 'TXN-001'", [""], "slices-pruned-by-record-index"),
        ("cow_v9_txns_unpartitioned", "txn_id < 'TXN-002'", [""], "slices-pruned-by-column-stats"),
        (
            "cow_v9_txns_unpartitioned",
            "txn_date = '2024-01-15'",
            [""],
            "slices-pruned-by-secondary-index",
        ),
        (
            "cow_v9_txns_complex_key",
            "txn_id = 'TXN-001' AND account_id = 'ACC-A'",
            ["region=us"],
            "slices-pruned-by-record-index",
        ),
        (
            "mor_v8_native_prerelease",
            "partition_field_country = 'MY'",
            ["partition_field_country=MY/partition_field_date=2025-05-13"],
            "partitions-pruned-by-value",
        ),
    ],
)
def test_each_step_prunes(serve, real_table, name, where, partitions, step):
    table = real_table(name)
    answer = ask(serve(table.folder.parents[1]), table, "files", where=where).ok()
    assert [line["partition"] for line in answer.lines()] == partitions
    assert int(answer.headers[f"x-keyhole-{step}"]) > 0


def test_keeps_lance_files_whose_partition_statistics_cover_only_logs(serve, real_table):
    table = real_table("mor_v9_lance")
    answer = ask(serve(table.folder.parents[1]), table, "files", where="_hoodie_commit_time < '1'")
    assert slices(answer.ok().lines()) == expected_slices(table)


def test_filters_partitions(serve, real_table):
    proxy = serve(real_table("mor_v8_trips").folder.parents[1])
    where = "city != 'san_francisco' AND driver = 'driver-S'"
    answer = proxy.get(url("lake/mor_v8_trips", hudi="partitions", where=where, format="csv"))
    assert answer.ok().body == b"partition\ncity=chennai\n"


def test_prunes_a_table_of_many_batches_as_its_statistics_say(keyhole, tmp_path):
    def lines(*args):
        return [json.loads(line) for line in keyhole("table", *args).stdout.splitlines()]

    table, sizes = tmp_path / "t", ["--partitions", 2500, "--files", 2500, "--count", 2500]
    keyhole("sample", "--table", table, *sizes, "--logs", 0)
    records = lines("records", table, "--index", "column_stats", "--prefix", "")
    stats = [line["value"]["ColumnStatsMetadata"] for line in records]
    matching = [
        s["fileName"] for s in stats if s["columnName"] == "fare" and s["maxValue"]["value"] > 15
    ]
    kept = lines("files", table, "--where", "fare > 15")
    assert 2048 < len(matching) < 2500
    assert sorted(line["base_file"].rpartition("/")[2] for line in kept) == sorted(matching)


def test_a_range_of_keys_in_a_filter_seeks(keyhole, serve, folder):
    path = folder.location / "lake" / "t"
    keyhole(
        "sample",
        "--table",
        path,
        "--partitions",
        2,
        "--files",
        4,
        "--count",
        40000,
        "--groups",
        1,
        "--block-size",
        "16KiB",
    )
    proxy, table = serve(folder, "--cache-size", "0"), tables.Table("t", path)
    listed = ask(proxy, table, "records", index="record_index", prefix="80").ok().lines()
    keys = sorted(line["key"] for line in listed)
    where = f"key > '{keys[1]}' AND key <= '{keys[4]}'"
    ranged = ask(proxy, table, "records", index="record_index", where=where).ok()
    assert sorted(line["key"] for line in ranged.lines()) == keys[2:5]
    whole = sum(file.stat().st_size for file in path.glob(".hoodie/metadata/record_index/*"))
    assert int(ranged.headers["x-keyhole-bytes-transferred"]) < whole / 2
