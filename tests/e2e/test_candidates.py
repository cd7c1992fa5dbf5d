"""`locate` without a record index, and what keyhole says when keys find nothing."""

import json
import zipfile

import pyarrow.parquet as pq
import pytest

from support import tables
from support.client import url
from support.hudi_files import log_file, optional, record
from support.hudi_tables import ask, completed, copy, set_property
from support.needs import data_folder
from support.samples import INDEX, write_hfile

PARTITIONS = "hoodie.table.metadata.partitions"


def spark_written(name, folder):
    """The table, and Spark's (key, partition, file id) of each row."""
    base = folder.location / "lake" / name
    with zipfile.ZipFile(data_folder() / f"spark-written/{name}.zip") as archive:
        archive.extractall(folder.location / "lake")
    spark = json.loads((data_folder() / f"spark-written/{name}.json").read_text())
    return tables.Table(name, base), {tuple(row) for row in spark["keys"]}


def candidates(proxy, table, keys, **params):
    target = url(f"lake/{table.name}", hudi="locate", candidates="true", **params)
    lines = proxy.post(target, "\n".join(keys)).ok().lines()
    assert not any(line["certain"] for line in lines)
    found = {(line["key"], line["partition"], line["file_id"]) for line in lines}
    assert len(found) == len(lines)
    return found


@pytest.mark.parametrize("name", ["longstr120_1", "ren120_2written", "prli120_2", "mor015_5after"])
def test_key_ranges_drop_slices_and_keep_every_row(serve, folder, name):
    table, rows = spark_written(name, folder)
    set_property(table, PARTITIONS, "column_stats,files")
    proxy, keys = serve(folder), {key for key, _, _ in rows} | {"~after every key"}
    found = candidates(proxy, table, keys)
    assert rows <= found
    assert len(found) < len(keys) * len(ask(proxy, table, "files").ok().lines())


def test_buckets_leave_one_group_of_each_partition(serve, folder):
    table, rows = spark_written("bucket120_1pending", folder)
    proxy = serve(folder)
    found = candidates(proxy, table, {key for key, _, _ in rows}, buckets=2)
    assert rows <= found
    assert len({(key, partition) for key, partition, _ in found}) == len(found)
    too_few = ask(proxy, table, "locate", key="k", candidates="true", buckets=1)
    too_few.refused(400, "InvalidArgument", "not one of 1 buckets")
    ask(proxy, table, "locate", key="k", buckets=2).refused(400, "InvalidArgument", "candidates")


def add_bloom_index(proxy, table, change=lambda bits: bits):
    """Makes the index as Hudi does, from the filters that it wrote in the Parquet footers."""
    fields = {"type": "string", "timestamp": "string", "bloomFilter": "bytes"}
    payload = record("HoodieMetadataBloomFilter", **fields, isDeleted="boolean")
    schema = record("HoodieMetadataRecord", type="int", BloomFilterMetadata=optional(payload))
    stats = ask(proxy, table, "records", index="column_stats", where="columnName = 'uuid'")
    records = {}
    for line in stats.ok().lines():
        (path,) = table.folder.rglob(line["value"]["ColumnStatsMetadata"]["fileName"])
        footer = pq.read_metadata(path).metadata
        bloom = {
            "type": footer[b"hoodie_bloom_filter_type_code"].decode(),
            "timestamp": "",
            "bloomFilter": change(footer[b"org.apache.hudi.bloomfilter"]),
            "isDeleted": False,
        }
        records[line["key"][12:]] = {"type": 4, "BloomFilterMetadata": bloom}
    instant = max(completed(table, metadata=True))
    log = (
        table.folder / f".hoodie/metadata/bloom_filters/.bloom-filters-0000-0_{instant}.log.1_0-0-0"
    )
    log.parent.mkdir()
    log.write_bytes(log_file(instant, schema, records))
    set_property(table, PARTITIONS, "bloom_filters,files")


def test_bloom_filters_leave_only_the_holders(serve, folder):
    table, rows = spark_written("longstr120_1", folder)
    add_bloom_index(serve(folder), table)
    proxy = serve(folder)
    assert candidates(proxy, table, {key for key, _, _ in rows} | {"absent"}) == rows
    csv = ask(proxy, table, "locate", key="absent", candidates="true", missing="true", format="csv")
    heading, line = csv.ok().body.decode().splitlines()
    assert heading.endswith(",certain")
    assert (line.rstrip("true").rstrip(","), line[-5:]) == ("absent", ",true")


def test_a_damaged_filter_rules_out_nothing(serve, folder):
    table, rows = spark_written("longstr120_1", folder)
    add_bloom_index(serve(folder), table, lambda bits: bits[:1000])
    assert len(candidates(serve(folder), table, ["absent"])) == len({row[1:] for row in rows})


def test_without_the_parameter_the_error_names_it(serve, folder):
    table = copy("mor_v9_no_metadata", folder)
    proxy = serve(folder)
    ask(proxy, table, "locate", key="k").refused(400, "InvalidArgument", "candidates=true")
    assert len(candidates(proxy, table, ["k"])) == len(ask(proxy, table, "files").ok().lines())


def test_a_record_index_is_certain_but_not_of_the_past(serve, folder):
    table = copy("mor_v8_trips", folder)
    proxy, key = serve(folder), min(table.expected["metadata"]["record_index"]["records"])
    (exact,) = ask(proxy, table, "locate", key=key).ok().lines()
    now = ask(proxy, table, "locate", key=key, candidates="true").ok().lines()
    assert now == [exact | {"certain": True}]
    then = candidates(proxy, table, [key], as_of=min(completed(table)))
    assert (key, exact["partition"], exact["file_id"]) in then


@pytest.mark.parametrize(
    ("body", "shown", "cause"),
    [
        ('{"keys": ["k"]}', "keys", "Content-Type: application/json"),
        ('[\n  "k"\n]', "[", "Content-Type: application/json"),
        ("id,name\r\nk,x\r\n", "id,name", "CSV"),
        ('"k"\n', "k", "CSV"),
        ("key=k&key=j", "key=k&key=j", "form"),
        ("z \nk \n", "z ", "spaces"),
        ("k" * 200, "kkk", "--data-binary"),
        ("z\ny", '"z"', ""),
    ],
)
def test_a_body_that_finds_nothing_gets_a_hint(serve, folder, body, shown, cause):
    folder.put(INDEX, write_hfile([(b"k", b"v")], 1))
    copy("mor_v8_trips", folder)
    proxy = serve(folder)
    for target in f"/{INDEX}?lookup", "/lake/mor_v8_trips?hudi=locate":
        first, _, rest = proxy.post(target, body).ok().headers["x-keyhole-hint"].partition("; ")
        assert shown in first
        assert cause in rest if cause else not rest
    assert "x-keyhole-hint" not in proxy.post(f"/{INDEX}?lookup", f"{body}\nk").ok().headers


def test_a_complex_key_has_its_form_shown(serve, folder, keyhole):
    table, form = copy("cow_v9_txns_complex_key", folder), "txn_id:1,account_id:2"
    proxy = serve(folder)
    assert form in ask(proxy, table, "locate", key="TXN-001").ok().headers["x-keyhole-hint"]
    assert form in keyhole("table", "locate", table.folder, "--key", "TXN-001").stderr
    key = min(table.expected["metadata"]["record_index"]["records"])
    assert "x-keyhole-hint" not in ask(proxy, table, "locate", key=key).ok().headers


def test_the_command_says_whether_a_projection_was_used(keyhole, tmp_path):
    table = tables.unzip("mor_v8_trips", tmp_path / "t").folder
    store = ("--projections", tmp_path / "store")
    (tmp_path / "store").mkdir()
    query = ("table", "records", table, "--index", "record_index", "--prefix", "")
    assert "projection" not in keyhole(*query).stderr
    assert "projection: none" in keyhole(*query, *store).stderr
    keyhole("project", table, "--index", "record_index", *store)
    assert "projection: used" in keyhole(*query, *store).stderr
