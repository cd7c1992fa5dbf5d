"""What an engine needs of lookups: log blocks, merged records as an HFile, and an exact pin."""

import hashlib
import json
import random

import pytest

from support.client import url
from support.hfile import NONE, HFile
from support.history import History, metadata_schema
from support.hudi_tables import timeline
from support.samples import noise, text_file

LOG = "lake/t/.hoodie/metadata/files/.files-0000-0_20250101000000000.log.1_0-0-0"
BEFORE, AFTER = noise(70_001), noise(333, seed=1)


@pytest.fixture
def block(origin):
    """An HFile in the middle of a log, and the parameters that name it."""
    file = text_file()
    origin.put(LOG, BEFORE + file.data + AFTER)
    return file, {"offset": len(BEFORE), "length": len(file.data)}


def test_a_key_is_sought_inside_a_window_whose_index_is_then_cached(serve, origin, block):
    file, window = block
    proxy = serve(origin, "--tail-size", "16KiB")
    for number, calls in ((3, 2), (40, 1)):
        key = file.inner_key(number)
        response = proxy.get(url(LOG, key=key, format="raw", **window)).ok()
        assert response.records() == file.find([key])
        assert response.cost.checked().calls == calls
        assert response.cost.selected == file.data_blocks[number].size


def test_plans_and_blocks_count_from_the_start_of_the_object(serve, origin, block):
    file, window = block
    proxy, chosen = serve(origin), file.data_blocks[7]
    plan = proxy.get(url(LOG, key=file.inner_key(7), format="plan", **window)).ok().json()
    assert plan["blocks"] == [[len(BEFORE) + chosen.offset, chosen.size]]
    parts = proxy.get(url(LOG, key=file.inner_key(7), format="blocks", **window)).ok()
    assert f"bytes {len(BEFORE) + chosen.offset}-".encode() in parts.body


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_window_outside_the_object_is_416(serve, origin, block, is_cached):
    file, window = block
    size = len(BEFORE + file.data + AFTER)
    proxy = serve(origin)
    if is_cached:
        proxy.get(url(LOG, key="k", **window)).ok()
    most = 2**63 - 1
    for offset, length in ((10**9, 5), (size, 1), (0, size + 1), (size - 9, 10**7), (most, most)):
        proxy.get(url(LOG, key="k", offset=offset, length=length)).refused(416, "InvalidRange")


def test_a_malformed_window_is_refused_without_a_call(serve, origin, block):
    proxy = serve(origin)
    for query in ("offset=1", "length=1", "offset=-1&length=9", "offset=0&length=0",
                  "offset=0&length=1KiB", "offset=0&offset=1&length=9"):  # fmt: skip
        proxy.get(f"{url(LOG, key='k')}&{query}").refused(400, "InvalidArgument")
    assert origin.served == (0, 0)
    proxy.get(url(LOG, key="k", offset=0, length=9)).refused(422, "NotAnHFile")


def test_the_command_takes_a_window(keyhole, tmp_path):
    file, path = text_file(), tmp_path / "log"
    path.write_bytes(BEFORE + file.data + AFTER)
    key = file.inner_key(5).decode()
    done = keyhole("get", path, "--key", key, "--offset", len(BEFORE), "--length", len(file.data))
    assert json.loads(done.stdout)["key"] == key


@pytest.mark.parametrize("codec", ["none", "gz"])
def test_an_hfile_answer_names_no_class_for_hbase_to_load(serve, origin, block, codec):
    file, window = block
    response = serve(origin).get(url(LOG, prefix="", format="hfile", codec=codec, **window)).ok()
    answer = HFile(response.body)
    assert answer.records == file.records
    assert (answer.codec == NONE) == (codec == "none")
    assert b"hbase" not in answer.data[answer.trailer_offset :]


RECORDS = "/lake/t?hudi=records&index=record_index"


@pytest.fixture
def table(origin):
    return History(origin, "lake/t", random.Random(1))


def locations(response):
    file = HFile(response.ok().body)
    return [
        (key.decode(), file.decode(value)["recordIndexMetadata"]) for key, value in file.records
    ]


def expected_locations(table, keys, **more):
    records = table.records("record_index")
    return [(k, more | records[k]["recordIndexMetadata"]) for k in sorted(keys) if k in records]


def test_merged_records_come_as_one_hfile_in_key_order(serve, origin, table):
    table.compact("record_index", [0, 1])
    for _ in range(5):
        table.commit()
    proxy, keys = serve(origin), table.keys[::-2]
    body, kind = (
        json.dumps({"keys": [*keys, "absent"]}).encode(),
        {"Content-Type": "application/json"},
    )
    found = locations(proxy.post(f"{RECORDS}&format=hfile", body, kind))
    assert 0 < len(found) < len(keys)
    assert [key for key, _ in found] == [key for key, _ in expected_locations(table, keys)]
    for (_, ours), (_, theirs) in zip(found, expected_locations(table, keys), strict=True):
        assert theirs.items() <= ours.items()

    empty = HFile(proxy.post(f"{RECORDS}&format=hfile", b"absent").ok().body)
    assert empty.records == []
    assert empty.schema["name"].endswith("HoodieMetadataRecord")


def test_records_of_older_schemas_are_given_in_the_newest(serve, origin, table):
    table.schema = metadata_schema(added=["null", "long"])
    table.commit(table.keys[20:30], deletes=0)
    found = locations(serve(origin).get(f"{RECORDS}&prefix=&format=hfile"))
    expected = expected_locations(table, table.keys, added=None)
    for (_, ours), (_, theirs) in zip(found, expected, strict=True):
        assert theirs.items() <= ours.items()


@pytest.mark.parametrize("name", ["mor_v8_trips", "mor_v9_txns", "mor_v6_all_types"])
def test_a_real_index_has_the_same_records_in_both_forms(serve, real_table, name):
    table = real_table(name)
    proxy = serve(table.folder.parent.parent)
    for index, expected in table.expected["metadata"].items():
        response = proxy.get(
            url(f"lake/{name}", hudi="records", index=index, prefix="", format="hfile")
        )
        file = HFile(response.ok().body)
        assert [key.decode() for key, _ in file.records] == sorted(expected["records"])
        types = [file.decode(value)["type"] for _, value in file.records]
        assert types == [expected["records"][key]["type"] for key in sorted(expected["records"])]
    commits = [f for f in timeline(table).iterdir() if f.suffix.endswith("commit")]
    assert response.headers["x-keyhole-commits"] == digest(f.name[:17] for f in commits)


def digest(instants):
    return hashlib.sha256("".join(f"{time}\n" for time in sorted(instants)).encode()).hexdigest()


def seen_by_a_job(table):
    return digest(commit.instant for commit in table.commits if commit.completed)


def test_a_pin_tells_apart_commits_that_finish_out_of_order(serve, origin, table):
    slow = table.begin(table.keys[:5], deletes=1)
    table.commit(table.keys[5:9], deletes=0)
    proxy, target = serve(origin, "--timeline-ttl", "1h"), f"{RECORDS}&prefix=&commits="
    before = seen_by_a_job(table)
    assert len(proxy.get(target + before).ok().lines()) == 60

    table.finish(slow)
    response = proxy.get(target + seen_by_a_job(table)).ok()
    assert len(response.lines()) == 55
    assert response.headers["x-keyhole-commits"] == seen_by_a_job(table)
    proxy.get(target + before).refused(412, "CommitsDiffer")
    proxy.get(target + "20250101").refused(400, "InvalidArgument", "SHA-256")


def test_a_pin_that_matches_the_cache_costs_no_listing(serve, origin, table):
    proxy, target = serve(origin), f"{RECORDS}&key=key-0001"
    assert proxy.get(target).ok().cost.calls > 2
    assert proxy.get(f"{target}&commits={seen_by_a_job(table)}").ok().cost.calls == 0
    assert proxy.get(target).ok().cost.calls == 2


def test_an_as_of_that_the_cache_may_not_cover_lists_again(serve, origin, table):
    proxy, target = serve(origin, "--timeline-ttl", "1h"), f"{RECORDS}&prefix=&as-of="
    proxy.get(target + table.commits[0].instant).ok()
    slow = table.begin(table.keys[:5], deletes=1)
    latest = table.commit(table.keys[5:7], deletes=1).instant
    assert len(proxy.get(target + latest).ok().lines()) == 58
    table.finish(slow)
    assert len(proxy.get(target + latest).ok().lines()) == 53
    assert proxy.get(target + latest).ok().cost.calls == 0
