"""The real tables give the answers that come with them, and those of the `hudi` package."""

import base64
import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hudi import HudiTable

from support import tables
from support.client import concurrently, url
from support.hudi_tables import ask, base_hfiles, completed, expected_slices, slices

TRIPS_KEY = "334e26e9-8355-45cc-97c6-c31daf0df330"


@pytest.fixture
def lake(serve, real_table):
    """A proxy over all real tables."""
    return serve([real_table(name) for name in tables.NAMES][0].folder.parents[1])


def comparable(value):
    """A record of ours or an expected one, without what only one of the two forms has."""
    if not isinstance(value, dict):
        return value
    if value.keys() == {"hex"}:
        return base64.b64encode(bytes.fromhex(value["hex"])).decode()
    ignored = ("wrapper", "file_group", "decoded", "key", "_hoodie_file_name")
    return {k: comparable(v) for k, v in value.items() if v is not None and k not in ignored}


def check_table(proxy, table):
    expected = table.expected
    listed = ask(proxy, table, "partitions").ok()
    assert listed.lines() == [{"partition": partition} for partition in expected["partitions"]]
    assert listed.headers["x-keyhole-source"] == ("metadata" if expected["metadata"] else "listing")

    files = ask(proxy, table, "files").ok()
    files.cost.checked()
    assert slices(files.lines()) == expected_slices(table)
    for line in files.lines():
        path = line["base_file"].removeprefix(f"s3://lake/{table.name}/")
        assert (table.folder / path).stat().st_size == line["base_size"]

    for index, content in expected["metadata"].items():
        lines = ask(proxy, table, "records", index=index, prefix="").ok().lines()
        assert [line["key"] for line in lines] == sorted(content["records"], key=str.encode)
        for line in lines:
            assert line["value"]["key"] == line["key"]
            assert comparable(line["value"]) == comparable(content["records"][line["key"]])
        keys = json.dumps({"keys": list(content["records"])})
        target = url(f"lake/{table.name}", hudi="records", index=index)
        assert proxy.post(target, keys, {"content-type": "application/json"}).ok().lines() == lines

    report = ask(proxy, table, "sync", validate="true").ok()
    assert report.json() == {"unsynced": [], "missing": [], "extra": []}


@pytest.mark.parametrize("name", tables.NAMES)
def test_gives_the_expected_answers_from_a_folder(serve, real_table, name):
    table = real_table(name)
    check_table(serve(table.folder.parents[1]), table)


def test_gives_the_expected_answers_from_minio(serve, minio, real_table):
    proxy = serve(minio)
    minio.create_bucket("lake")

    def upload(file):
        minio.put(str(file.relative_to(table.folder.parents[1])), file.read_bytes())

    for table in map(real_table, tables.NAMES):
        files = [f for f in table.folder.rglob("*") if f.is_file() and f.suffix != ".crc"]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(upload, files))
        check_table(proxy, table)


def slices_of_the_package(found):
    return {
        (s.partition_path, s.file_id): (s.creation_instant_time, s.base_file_name, s.log_file_names)
        for s in found
    }


def test_slices_equal_those_of_the_hudi_package(lake, real_table):
    compared = []
    for table in map(real_table, tables.NAMES):
        try:
            theirs = HudiTable(str(table.folder)).get_file_slices()
        except Exception:  # It refuses what it cannot read with errors of many types.
            continue
        assert slices(ask(lake, table, "files").ok().lines()) == slices_of_the_package(theirs)
        compared.append(table.name)
    assert len(compared) >= 11, compared


def test_locates_every_key_of_every_record_index(lake, real_table):
    for table in map(real_table, tables.NAMES):
        if not (index := table.expected["metadata"].get("record_index")):
            continue
        live = expected_slices(table)
        places = {key: tuple(r["decoded"].values()) for key, r in index["records"].items()}
        target = url(f"lake/{table.name}", hudi="locate")
        answer = lake.post(target, "\r\n".join([*places, "absent"])).ok()
        found = {line["key"]: slices([line]) for line in answer.lines()}
        assert found == {key: {at: live[at]} for key, at in places.items() if at in live}
        assert answer.headers["x-keyhole-keys-found"] == str(len(found))


def test_locates_by_every_value_of_every_secondary_index(lake, real_table):
    for table in map(real_table, ("mor_v8_trips", "mor_v9_txns", "cow_v9_txns_complex_key")):
        definitions = json.loads((table.folder / ".hoodie/.index_defs/index.json").read_text())
        for name, definition in definitions["indexDefinitions"].items():
            if definition["indexType"] != "secondary_index":
                continue
            keys_of = {}
            for record in table.expected["metadata"][name]["records"].values():
                value, key = record["decoded"].values()
                keys_of.setdefault("\0" if value is None else value, []).append(key)
            for value, keys in keys_of.items():
                column = definition["sourceFields"][0]
                lines = ask(lake, table, "locate", column=column, value=value).ok().lines()
                assert [line["key"] for line in lines] == sorted(keys), (name, value)


def test_takes_a_date_for_a_secondary_index(lake, real_table):
    answer = ask(lake, real_table("mor_v9_txns"), "locate", column="txn_date", value="2024-01-15")
    assert "TXN-001" in [line["key"] for line in answer.ok().lines()]


def test_gives_absent_keys_and_csv_on_request(lake, real_table):
    trips = real_table("mor_v8_trips")
    keys = {"key": [TRIPS_KEY, "=cmd()"], "missing": "true"}
    present, absent = ask(lake, trips, "locate", **keys).ok().lines()
    assert (absent["key"], absent["file_id"], absent["log_files"]) == ("=cmd()", None, [])
    text = ask(lake, trips, "locate", format="csv", **keys).ok().body.decode()
    rows = list(csv.DictReader(io.StringIO(text)))
    assert rows[0] == present | {"base_size": str(present["base_size"]), "log_files": ""}
    assert (rows[1]["key"], rows[1]["file_id"]) == ("'=cmd()", "")


def test_filters_records_by_their_fields(lake, real_table):
    trips = real_table("mor_v8_trips")
    indexes = trips.expected["metadata"]

    def keys(index, where):
        lines = ask(lake, trips, "records", index=index, where=where).ok().lines()
        return {line["key"] for line in lines}

    def expected(index, test):
        found = {key for key, record in indexes[index]["records"].items() if test(record)}
        assert found
        return found

    assert keys("record_index", "partition = 'city=sao_paulo'") == expected(
        "record_index", lambda r: r["decoded"]["partition"] == "city=sao_paulo"
    )
    assert keys("record_index", f"key IN ('{TRIPS_KEY}', 'absent')") == {TRIPS_KEY}
    assert keys("record_index", "key LIKE '334e%'") == {TRIPS_KEY}
    assert keys("column_stats", "columnName = 'fare' AND maxValue > 40") == expected(
        "column_stats",
        lambda r: (
            r["ColumnStatsMetadata"]["columnName"] == "fare" and (r["decoded"]["max"] or 0) > 40
        ),
    )


@pytest.mark.parametrize(
    ("verb", "params", "words"),
    [
        ("slices", {}, "partitions, files, locate"),
        ("files", {"where": "fair > 1"}, "ts, uuid, rider, driver, fare, city"),
        ("files", {"where": ["fare > 1", "fare < 9"]}, "give it once"),
        ("files", {"partition": "../other"}, "inside the table"),
        ("files", {"as_of": "yesterday"}, "no instant"),
        ("files", {"key": "k"}, "does not take key"),
        ("locate", {}, "record keys"),
        ("locate", {"column": "fare", "value": "1"}, "these have one: rider"),
        ("locate", {"key": "k", "as_of": "20251220210108078"}, "only files can look back"),
        ("records", {"prefix": ""}, "needs an index"),
        ("records", {"index": "bloom_filters", "prefix": ""}, "column_stats, files"),
        ("records", {"index": "files"}, "needs key"),
        ("records", {"index": "files", "prefix": "", "format": "csv"}, "jsonl"),
        ("records", {"index": "record_index", "where": "fare = 1"}, "partition, file_id"),
    ],
)
def test_says_what_is_wrong_with_a_question(serve, real_table, verb, params, words):
    trips = real_table("mor_v8_trips")
    answer = ask(serve(trips.folder.parents[1]), trips, verb, **params)
    answer.refused(400, "InvalidArgument", words)


def test_says_that_a_folder_is_no_table(lake):
    answer = lake.get("/lake/mor_v8_trips/city=chennai?hudi=files")
    assert answer.status == 404
    assert "base path" in answer.message


def test_a_virtual_object_holds_the_same_answer(lake, real_table):
    direct = ask(lake, real_table("mor_v8_trips"), "files", where="fare > 40").ok()
    virtual = lake.get("/lake/mor_v8_trips/@keyhole/" + quote("hudi=files&where=fare > 40")).ok()
    assert virtual.body == direct.body != b""


def test_a_warm_request_costs_only_the_timeline_listings(serve, origin, real_table):
    txns = real_table("mor_v9_txns")
    origin.put_tree(f"lake/{txns.name}", txns.folder)
    proxy, patient = serve(origin), serve(origin, "--timeline-ttl", "5m")
    for verb, params in [("locate", {"key": "TXN-001"}), ("files", {"where": "amount > 1000"})]:
        origin.reset()
        first = ask(proxy, txns, verb, **params).ok()
        assert first.cost.checked().spent == origin.served
        origin.reset()
        assert ask(proxy, txns, verb, **params).ok().body == first.body
        assert [call.query["prefix"] for call in origin.calls] == [
            f"{txns.name}/.hoodie/metadata/.hoodie/timeline/",
            f"{txns.name}/.hoodie/timeline/",
        ]
        ask(patient, txns, verb, **params).ok()
        again = ask(patient, txns, verb, **params).ok()
        assert (again.body, again.cost.calls) == (first.body, 0)


@pytest.mark.concurrent
def test_requests_share_a_snapshot(lake, real_table):
    txns = real_table("mor_v9_txns")
    latest = list(completed(txns))[-1]
    for answer in concurrently(lambda _: ask(lake, txns, "files").ok(), range(16)):
        assert slices(answer.lines()) == expected_slices(txns)
        assert answer.headers["x-keyhole-instant"] == latest


@pytest.mark.parametrize("name", ["mor_v6_all_types", "mor_v8_trips", "mor_v9_txns"])
def test_decodes_avro_as_fastavro_does(serve, real_table, name):
    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    table = real_table(name)
    proxy = serve(table.folder.parents[1])
    for file, hfile in base_hfiles(table):
        lines = proxy.get(url(str(file.relative_to(table.folder.parents[1])), prefix="")).ok()
        assert [line["value"] for line in lines.lines()] == [
            plain(hfile.decode(value)) | {"key": key.decode()} for key, value in hfile.records
        ]
