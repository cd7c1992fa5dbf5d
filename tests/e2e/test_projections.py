"""Projections change what an answer costs, and never what it says."""

import os
import random
import re
from pathlib import Path

import pytest

from support import tables
from support.client import url
from support.history import FILE_IDS, INDEXES, PARTITIONS, History, file_id_of, metadata_schema
from support.hudi_files import group_of, optional, rollback_block
from support.process import keyhole, wait_until
from support.projections import BY_FILE, TABLE, check, outcome


@pytest.fixture
def proxy(serve, site):
    return serve(site.origin, "--projections", site.store)


def key_in(history, group):
    return next(key for key in history.records("record_index") if group_of(key, 3) == group)


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def located(test):
    def keep(value):
        info = value["recordIndexMetadata"]
        return test(info["partitionName"], file_id_of(info), info["instantTime"])

    return keep


def with_stats(test):
    return lambda value: test(value["ColumnStatsMetadata"])


@pytest.mark.parametrize("name", tables.NAMES)
def test_real_tables_answer_the_same(name, real_table, serve, tmp_path):
    table = real_table(name)
    indexes = table.expected.get("metadata") or {}
    origin = table.folder.parents[1]
    if not indexes:
        flags = "--index", "files", "--projections", tmp_path
        assert "no index" in keyhole("project", table.folder, *flags, status=2).stderr
        return
    plain, projected = serve(origin), serve(origin, "--projections", tmp_path)

    def compare(expected_outcome="used", **query):
        with_it, without = (each.get(url(f"lake/{name}", **query)) for each in (projected, plain))
        assert (with_it.ok().body, outcome(with_it)) == (without.ok().body, expected_outcome)
        return with_it.lines()

    def build(index, *flags):
        keyhole("project", table.folder, "--index", index, "--projections", tmp_path, *flags)

    if "column_stats" in indexes:
        build("column_stats", "--by", "columnName,minValue")
        column = next(iter(indexes["column_stats"]["records"].values()))["ColumnStatsMetadata"]
        for bound in "", " and minValue >= 20", " and minValue < 'b'":
            where = f"columnName = '{column['columnName']}'{bound}"
            assert compare(hudi="records", index="column_stats", where=where) or bound
    for index, content in indexes.items():
        build(index)
        lines = compare(hudi="records", index=index, prefix="")
        assert {line["key"] for line in lines} == set(content["records"])
    if table.expected["partitions"]:
        assert compare(hudi="files")
    if keys := list(indexes.get("record_index", {}).get("records", ())):
        assert compare(hudi="locate", key=keys)


def random_step(site, history, random):
    steps = [history.commit, history.commit, history.begin]
    if history.pending:
        steps += 2 * [lambda: history.finish(random.choice(history.pending))]
    else:
        index = random.choice(list(INDEXES))
        groups = [group for group in range(INDEXES[index][1]) if random.random() < 0.6]
        steps.append(lambda: history.compact(index, groups))
    if history.undoable:
        action = random.choice(("rollback", "restore"))
        steps.append(lambda: history.roll_back(random.choice(history.undoable), action))
    random.choice(steps)()


ORDERS = (
    *((index, None) for index in INDEXES),
    ("record_index", BY_FILE),
    ("column_stats", "columnName,fileName"),
    ("column_stats", "valueCount"),
)


def random_questions(history, random):
    partition = random.choice(PARTITIONS)
    file_id, count = random.choice(FILE_IDS[partition]), random.randrange(1, 12)
    yield from ({"index": index} for index in INDEXES)
    yield {"key": random.sample(history.keys, 3)}
    yield {
        "where": f"partition = {quoted(partition)} and file_id >= '{file_id}' and instantTime > 0",
        "keep": located(lambda p, f, time: p == partition and f >= file_id and time > 0),
    }
    yield {
        "index": "column_stats",
        "where": "columnName = 'far' and fileName between 'f2' and 'f6' and minValue < 20",
        "keep": with_stats(
            lambda s: (
                s["columnName"] == "far"
                and "f2" <= s["fileName"] <= "f6"
                and s["minValue"]["value"] < 20
            )
        ),
    }
    yield {
        "index": "column_stats",
        "where": f"valueCount >= {count}",
        "keep": with_stats(lambda s: s["valueCount"] >= count),
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("KEYHOLE_HISTORIES", 6))))
def test_random_histories_answer_the_same(seed, site, proxy):
    chance, outcomes = random.Random(seed), set()
    history = History(site.origin, TABLE, chance, keys=30)
    for step in range(20):
        random_step(site, history, chance)
        for index, by in ORDERS:
            if step == 0 or chance.random() < 0.15:
                site.build(index, by)
        for question in random_questions(history, chance):
            outcomes.add(check(site, proxy, history, **question))
    assert {"used", "stale"} <= outcomes <= {"used", "stale", "rollback", "compacted", "reordered"}


def test_newer_logs_go_on_top_until_the_next_build(site, proxy, history):
    assert check(site, proxy, history) == "none"
    assert "rebuilt 3 of 3" in site.build()
    assert check(site, proxy, history) == "used"
    assert "rebuilt 0 of 3" in site.build()

    gone = key_in(history, 1)
    history.commit([gone], deletes=1)
    assert check(site, proxy, history, key=[gone]) == "stale"
    assert check(site, proxy, history, key=[key_in(history, 0)]) == "used"
    state = site.listed()["record_index"]
    assert (state["state"], state["groups_stale"]) == ("stale", 1)
    assert state["size"] == sum(path.stat().st_size for path in site.files("*.hfile"))

    assert "rebuilt 1 of 3" in site.build()
    assert check(site, proxy, history) == "used"
    assert site.listed()["record_index"]["records"] == len(history.records("record_index"))


def test_commands_use_it_too(site, history):
    site.build()
    ask = (
        "table",
        "records",
        site.origin.location / TABLE,
        "--index",
        "record_index",
        "--prefix",
        "",
    )
    plain, projected = keyhole(*ask), keyhole(*ask, "--projections", site.store)
    assert projected.stdout == plain.stdout != ""
    calls = [int(re.search(r"(\d+) calls", each.stderr)[1]) for each in (projected, plain)]
    assert calls[0] < calls[1]


def test_a_commit_that_finishes_late_goes_in_its_place(site, proxy, history):
    late = history.begin(history.keys)
    history.commit(history.keys[:40])
    for index in INDEXES:
        site.build(index)
        assert check(site, proxy, history, index) == "used"
    history.finish(late)
    outcomes = [check(site, proxy, history, index) for index in INDEXES]
    assert outcomes == ["stale", "stale", "reordered"]


def test_a_compaction_disables_only_its_groups(site, proxy, history):
    site.build()
    history.compact("record_index", [2])
    outcomes = [check(site, proxy, history, key=[key_in(history, group)]) for group in range(3)]
    assert outcomes == ["used", "used", "compacted"]
    assert "rebuilt 1 of 3" in site.build()


def undo(action):
    return lambda history: history.roll_back(history.commits[-1], action)


def cancel_by_block(history):
    cancelled = history.commits.pop()
    for path in history.commit(history.keys, deletes=0).paths:
        if ".log." in path:
            file = history.store.location / TABLE / ".hoodie" / path
            file.write_bytes(file.read_bytes() + rollback_block(cancelled.instant))


def change_schema(history):
    history.schema = metadata_schema(position=optional("long"))
    history.commit(history.keys[:20], deletes=0)


def recreate(history):
    history.drop()
    history.__init__(history.store, TABLE, random.Random(2), start=500)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (undo("rollback"), "rollback"),
        (undo("restore"), "rollback"),
        (cancel_by_block, "rollback"),
        (change_schema, "schema"),
        (recreate, "recreated"),
    ],
)
def test_a_changed_past_disables_it(change, reason, site, serve, history):
    proxy = serve(site.origin, "--projections", site.store)
    site.build()
    assert check(site, proxy, history) == "used"
    change(history)
    assert check(site, proxy, history) == reason
    assert site.ask(proxy).headers["x-keyhole-projection"] == "disabled"
    assert site.listed()["record_index"]["reason"] == reason
    wait_until(lambda: reason in proxy.stderr, "the reason in the log")
    if change is not cancel_by_block:
        site.build()
        assert outcome(site.ask(proxy)) == "used"
        assert site.ask(proxy).body == site.ask(serve(site.origin)).body


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[100] ^= 1
    path.write_bytes(data)
    os.utime(path, (0, 0))  # Another ETag, even within one tick of the file system's clock.


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.hfile", flip_bit),
        ("*.hfile", Path.unlink),
        ("*.json", flip_bit),
        ("*.json", lambda path: path.write_bytes(b"")),
    ],
)
def test_damage_disables_it_and_a_build_repairs_it(pattern, damage, site, proxy, history):
    site.build()
    damage(site.files(pattern)[0])
    assert check(site, proxy, history) == check(site, proxy, history) == "damaged"
    assert site.listed()["record_index"]["reason"] == "damaged"
    site.build("record_index", None, "--retain", 0)
    assert check(site, proxy, history) == "used"
    assert len(site.files()) == 4


def test_a_later_version_is_left_alone(site, proxy, history):
    site.build()
    site.files("*.json")[0].write_text('{"version": 2}')
    assert check(site, proxy, history) == "version"
    assert "version 2" in site.project("--index", "record_index", status=1).stderr
    assert len(site.files()) == 4


def test_only_a_filter_on_leading_fields_uses_an_order(site, proxy, history):
    site.build(by=BY_FILE)
    history.commit()
    file_id = FILE_IDS["p=b"][0]
    for where, test, expected in (
        ("partition like 'p=a%'", lambda p, *_: p.startswith("p=a"), "stale"),
        ("partition in ('p=a', 'p=é')", lambda p, *_: p in ("p=a", "p=é"), "stale"),
        (f"file_id = '{file_id}' and partition = 'p=b'", lambda _, f, __: f == file_id, "stale"),
        (f"file_id = '{file_id}'", lambda _, f, __: f == file_id, "none"),
        ("partition = 'p=b' or instantTime = 1", lambda p, _, t: p == "p=b" or t == 1, "none"),
    ):
        assert check(site, proxy, history, where=where, keep=located(test)) == expected
    assert check(site, proxy, history) == "none"
