"""Projections change what an answer costs, and never what it says."""

import json
import os
import random
import re
import resource
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import faults, tables
from support.client import url
from support.hfile import ZSTD, HFile
from support.history import FILE_IDS, INDEXES, PARTITIONS, History, file_id_of, metadata_schema
from support.hudi_files import group_of, optional, rollback_block
from support.process import binary, environment, keyhole, wait_until

TABLE = "lake/t"
BY_FILE = "partition,file_id"


@dataclass
class Site:
    """An origin, and a store of projections for its table."""

    origin: object
    store: object
    table: str = TABLE

    def command(self, *flags):
        places = "--origin", self.origin.location, "--projections", self.store
        return ["project", f"s3://{self.table}", *map(str, places + flags)]

    def project(self, *flags, status=0, env=None):
        return keyhole(*self.command(*flags), status=status, env=self.origin.env | (env or {}))

    def build(self, index="record_index", by=None, *flags):
        return self.project("--index", index, *(("--by", by) if by else ()), *flags).stderr

    def start_build(self, *flags, **options):
        command = [binary(), *self.command("--index", "record_index", *flags)]
        env = environment(self.origin.env)
        return subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True, **options)

    def listed(self):
        lines = map(json.loads, self.project("--list").stdout.splitlines())
        return {line["name"]: line for line in lines}

    def files(self, pattern="*"):
        return sorted(path for path in Path(self.store).rglob(pattern) if path.is_file())

    def ask(self, proxy, index="record_index", **query):
        return proxy.get(url(self.table, hudi="records", index=index, **(query or {"prefix": ""})))


@pytest.fixture
def site(folder, tmp_path):
    (tmp_path / "projections").mkdir()
    return Site(folder, tmp_path / "projections")


@pytest.fixture
def history(site):
    history = History(site.origin, TABLE, random.Random(1))
    history.compact("record_index", range(3))
    history.commit(history.keys[::2])
    return history


@pytest.fixture
def proxy(serve, site):
    return serve(site.origin, "--projections", site.store)


def outcome(response):
    headers = response.ok().headers
    return headers.get("x-keyhole-projection-reason") or headers["x-keyhole-projection"]


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(part) for name, part in value.items() if part is not None}


def check(site, proxy, history, index="record_index", keep=lambda value: True, **query):
    """Asserts that the answer is the history's, in key order, and returns the outcome."""
    response = site.ask(proxy, index, **query).ok()
    response.cost.checked()
    keys = query.get("key")
    expected = [
        {"key": key, "value": value | {"key": key}}
        for key, value in sorted(history.records(index).items())
        if keep(value) and (keys is None or key in keys)
    ]
    assert list(map(without_nulls, response.lines())) == expected
    return outcome(response)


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


def test_superseded_files_stay_for_a_while_and_drop_removes_all(site, proxy, history):
    site.build(by=BY_FILE)
    others = site.files()
    site.build()
    site.build("record_index", None, "--force")
    assert len(site.files()) == len(others) + 7
    site.build("record_index", None, "--retain", 0)
    assert len(site.files()) == len(others) + 4
    site.project("--index", "record_index", "--drop")
    assert site.files() == others
    assert check(site, proxy, history) == "none"
    assert list(site.listed()) == [f"record_index@{BY_FILE}"]
    assert "no projection" in site.project("--index", "record_index", "--drop", status=1).stderr


def test_refusals_write_nothing(site, history):
    before = sorted(site.origin.location.rglob("*"))
    for flags, words in (
        ((), "name an index"),
        (("--index", "nope"), "record_index"),
        (("--index", "record_index", "--by", "nope"), "file_id"),
        (("--index", "record_index", "--by", "file_id,file_id"), "twice"),
        (("--index", "files", "--projections", f"s3://{TABLE}/.hoodie/p"), "inside the table"),
        (("--index", "files", "--projections", site.origin.location / TABLE / "p"), "inside"),
    ):
        assert words in site.project(*flags, status=2).stderr
    assert (sorted(site.origin.location.rglob("*")), site.files()) == (before, [])


def test_a_full_disk_changes_nothing(site, proxy, history):
    site.build()
    published = site.files()
    history.commit(history.keys)
    largest = max(path.stat().st_size for path in site.files("*.hfile"))
    for limit in 100, largest - 300:
        build = site.start_build(
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        )
        assert "cannot write" in build.communicate()[1]
        assert (build.returncode, site.files()) == (1, published)
        assert check(site, proxy, history) == "stale"


def test_drafts_of_a_killed_build_are_cleared(site, history):
    site.build()
    published = site.files()
    for path in published:
        path.with_name(f"{path.name}.{2**22 + 1}.tmp").touch()  # Above every process id.
    site.build()
    assert site.files() == published


# With the store at an S3 origin, a build can be stopped at each of its calls.


@pytest.fixture
def remote(counted_minio):
    counted_minio.store.create_bucket("store")
    return Site(counted_minio, "s3://store/some/prefix")


def stored_keys(remote):
    listing = remote.origin.store.client.get("/store?list-type=2").ok().xml
    return [key.text for key in listing.iter("Key")]


def is_write(call):
    return call.method in ("PUT", "DELETE")


@pytest.mark.parametrize("writes", range(7))
def test_a_killed_build_changes_nothing_and_the_next_clears_up(writes, remote, serve):
    history = History(remote.origin, TABLE, random.Random(1), keys=12)
    proxy = serve(remote.origin, "--projections", remote.store)
    remote.build()
    history.commit(history.keys)

    def kill(exchange):
        build.send_signal(signal.SIGKILL)
        exchange.close()

    remote.origin.inject(kill, when=is_write, at=writes)
    build = remote.start_build("--retain", 0)
    build.communicate()
    assert build.returncode == -signal.SIGKILL
    assert check(remote, proxy, history) == ("stale" if writes < 4 else "used")
    remote.build("record_index", None, "--retain", 0)
    assert check(remote, proxy, history) == "used"
    assert len(stored_keys(remote)) == 4


def test_a_build_spares_the_files_of_one_that_is_running(remote, serve):
    history = History(remote.origin, TABLE, random.Random(1), keys=12)
    proxy = serve(remote.origin, "--projections", remote.store)
    gate = faults.Gate(lambda exchange: exchange.send(exchange.reply()))
    remote.origin.inject(gate, when=is_write, at=2)
    slow = remote.start_build("--retain", 0)
    wait_until(lambda: gate.held, "the third file")
    history.commit(history.keys)
    remote.build("record_index", None, "--retain", 0)
    assert check(remote, proxy, history) == "used"
    gate.open()
    assert slow.wait() == 0, slow.stderr.read()
    slow.stderr.close()
    assert check(remote, proxy, history) == "stale"
    assert len(stored_keys(remote)) == 4


# Costs, and failures in the middle of an answer, need a larger table.


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    shape = "--count", 30000, "--groups", 2, "--logs", 3, "--partitions", 20, "--no-stats"
    keyhole("sample", "--table", root / TABLE, *shape)
    return root / TABLE


def sample_rows(table):
    return [line.split(",") for line in (table / "sample-keys.csv").read_text().split()[1:]]


def test_one_key_costs_one_small_read(large, remote, serve):
    remote.origin.put_tree(TABLE, large)
    remote.build()
    proxy = serve(remote.origin, "--projections", remote.store, "--timeline-ttl", "1h")
    rows = [row for row in sample_rows(large) if group_of(row[0], 2) == 0][::100]
    remote.origin.reset()
    for number, (key, _, file_id) in enumerate(rows):
        response = proxy.get(url(TABLE, hudi="locate", key=key))
        assert [line["file_id"] for line in response.lines()] == [file_id]
        assert outcome(response) == "used"
        if number == 0:
            assert sum(call.target.startswith("/store") for call in remote.origin.calls) <= 4
        else:
            assert response.cost.checked().calls <= 1
            assert response.cost.transferred <= 8192
    assert not any("/metadata/record_index/" in call.path for call in remote.origin.calls)

    remote.origin.inject(faults.error(403, "AccessDenied"), when=lambda c: "/data/" in c.path)
    response = proxy.get(url(TABLE, hudi="locate", key=sample_rows(large)[55][0]))
    assert (len(response.lines()), outcome(response)) == (1, "unreadable")


def test_an_order_sorted_on_disk_reads_little(large, site, serve):
    site.origin.put_tree(TABLE, large)
    site.build("record_index", BY_FILE, "--sort-memory", "64k")
    file = HFile(site.files("*.hfile")[0].read_bytes())
    assert (file.codec, file.levels, file.keys) == (ZSTD, 1, sorted(file.keys))
    _, partition, file_id = sample_rows(large)[0]
    where = f"partition = '{partition}' and file_id = '{file_id}'"
    found = site.ask(serve(site.origin, "--projections", site.store), where=where)
    scanned = site.ask(serve(site.origin), where=where)
    assert (found.body, outcome(found)) == (scanned.body, "used")
    assert found.lines()
    assert found.cost.selected < scanned.cost.selected / 20


def test_a_broad_filter_goes_in_key_order(large, site, serve):
    site.origin.put_tree(TABLE, large)
    site.build(by=BY_FILE)
    proxy = serve(
        site.origin, "--projections", site.store, "--memory-limit", "16m", "--cache-size", 0
    )
    where = "partition >= 'day' and key like '%00'"
    expected = site.ask(serve(site.origin), where=where).ok().body
    assert expected
    for outcome_then in "none", "used":
        response = site.ask(proxy, where=where)
        assert (response.body, outcome(response)) == (expected, outcome_then)
        site.build()


def test_damage_in_mid_answer_loses_no_record(large, remote, serve):
    remote.origin.put_tree(TABLE, large)
    remote.build()
    whole = remote.ask(serve(remote.origin)).ok().body
    proxy = serve(remote.origin, "--projections", remote.store)
    remote.origin.inject(
        faults.flip_bit,
        when=lambda call: "/data/" in call.path and call.range.startswith("bytes=0-"),
    )
    response = remote.ask(proxy)
    assert (response.body, outcome(response)) == (whole, "used")  # The headers were out.
    assert outcome(remote.ask(proxy, key="k")) == "damaged"
