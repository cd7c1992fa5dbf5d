"""Tables in mid-write, behind, ahead or damaged give the slices that are really there."""

import shutil

import pytest

from support import hudi_tables as edit
from support import tables
from support.hudi_files import HFILE_BLOCK, INSTANT_HEADER, log_block, rollback_block
from support.hudi_tables import ask, completed, expected_slices, slices

LATER = "20270101000000000"
WITH_A_KEY = [
    ("mor_v6_all_types", "uuid1"),
    ("mor_v8_trips", "334e26e9-8355-45cc-97c6-c31daf0df330"),
    ("mor_v9_txns", "TXN-001"),
    ("cow_v9_txns_unpartitioned", "TXN-001"),
]
each_version = pytest.mark.parametrize(("name", "key"), WITH_A_KEY)


@pytest.fixture
def proxy(serve, folder):
    return serve(folder)


def replay(table, as_of=LATER):
    """The slices by commit metadata alone: no index, listing or rule for choosing files."""
    found = {}
    for time, file in completed(table).items():
        if time > as_of:
            break
        content = edit.body(file)
        for partition, stats in content["partitionToWriteStats"].items():
            for stat in stats:
                group, name = (partition, stat["fileId"]), stat["path"].rpartition("/")[2]
                if not name.startswith("."):
                    found[group] = (time, name, [])
                elif name not in found[group][2]:
                    found[group][2].append(name)
        for partition, file_ids in (content.get("partitionToReplaceFileIds") or {}).items():
            for file_id in file_ids:
                found.pop((partition, file_id), None)
    return found


def check_slices(proxy, table, source, in_storage=None):
    """Compares the answer with the commits, and with that for a twin without a metadata table."""
    answer = ask(proxy, table, "files").ok()
    assert answer.headers["x-keyhole-source"] == source
    twin = tables.Table("twin", table.folder.with_name("twin"))
    shutil.copytree(table.folder, twin.folder, ignore=shutil.ignore_patterns("metadata"))
    edit.set_property(twin, "hoodie.table.metadata.partitions", "")
    listed = ask(proxy, twin, "files").ok()
    shutil.rmtree(twin.folder)
    assert listed.headers["x-keyhole-source"] == "listing"
    assert slices(answer.lines()) == replay(table)
    assert slices(listed.lines()) == (in_storage or replay(table))
    return slices(answer.lines())


def last_commit(table):
    return list(completed(table).items())[-1]


@each_version
def test_a_pending_commit_is_hidden_though_the_metadata_has_it(proxy, folder, name, key):
    table = edit.copy(name, folder)
    before = ask(proxy, table, "records", index="files", prefix="").ok().body
    time, file = last_commit(table)
    file.rename(folder.location / "commit")
    # A version 6 log is named after its slice, so a listing cannot tell that it is pending.
    check_slices(proxy, table, "metadata", expected_slices(table) if "v6" in name else None)
    assert ask(proxy, table, "records", index="files", prefix="").ok().body != before
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": []}
    ask(proxy, table, "locate", key=key).ok()

    (folder.location / "commit").rename(file)
    answer = ask(proxy, table, "files").ok()
    assert (slices(answer.lines()), answer.headers["x-keyhole-instant"]) == (
        expected_slices(table),
        time,
    )


def test_a_key_of_a_commit_that_is_pending_on_both_timelines_is_absent(proxy, folder):
    table = edit.copy("mor_v9_txns", folder)
    assert len(ask(proxy, table, "locate", key=["TXN-001", "TXN-018"]).ok().lines()) == 2
    time, file = last_commit(table)
    file.unlink()
    completed(table, metadata=True)[time].unlink()
    check_slices(proxy, table, "metadata")
    lines = ask(proxy, table, "locate", key=["TXN-001", "TXN-018"]).ok().lines()
    assert [line["key"] for line in lines] == ["TXN-001"]


@each_version
def test_a_missing_metadata_commit_is_repaired(proxy, folder, name, key):
    table = edit.copy(name, folder)
    time, _ = last_commit(table)
    edit.erase(table, time, metadata=True)
    assert check_slices(proxy, table, "metadata+timeline") == expected_slices(table)
    report = ask(proxy, table, "sync", validate="true").ok().json()
    assert report == {"unsynced": [time], "missing": [], "extra": []}

    ask(proxy, table, "locate", key=key).refused(409, "StaleIndex", time)
    ask(proxy, table, "records", index="record_index", key=key).refused(409, "StaleIndex")
    assert ask(proxy, table, "locate", key=key, stale="ok").ok().headers["x-keyhole-stale"]


def test_what_an_unsynced_commit_wrote_is_not_pruned(proxy, folder):
    table = edit.copy("mor_v9_txns", folder)
    where = {"where": "txn_id = 'TXN-018'"}
    (holder,) = slices(ask(proxy, table, "files", **where).ok().lines())
    edit.erase(table, last_commit(table)[0], metadata=True)
    assert holder in slices(ask(proxy, table, "files", **where).ok().lines())


def test_an_unsynced_replace_commit_brings_its_files_and_hides_the_old(proxy, folder):
    table = edit.copy("mor_v9_overwrite", folder)
    for time in list(completed(table))[1:]:
        edit.erase(table, time, metadata=True)
    assert check_slices(proxy, table, "metadata+timeline") == expected_slices(table)


def clean(table, partition, names, **more):
    for name in names:
        (table.folder / partition / name).unlink()
    removal = {"partitionPath": partition, "successDeleteFiles": names} | more
    edit.add_instant(table, LATER, "clean", {"partitionMetadata": {partition: removal}})


def test_an_unsynced_clean_drops_files_and_partitions(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    clean(
        table, "city=chennai", [*table.expected["files"]["city=chennai"]], isPartitionDeleted=True
    )
    shutil.rmtree(table.folder / "city=chennai")
    answer = ask(proxy, table, "partitions").ok()
    assert [line["partition"] for line in answer.lines()] == table.expected["partitions"][1:]
    assert answer.headers["x-keyhole-source"] == "metadata+timeline"
    assert ask(proxy, table, "sync", validate="true").ok().json()["missing"] == []


@pytest.mark.parametrize("action", ["rollback", "restore"])
def test_an_unsynced_rollback_drops_files_and_makes_indexes_stale(proxy, folder, action):
    table = edit.copy("mor_v9_txns", folder)
    time, file = last_commit(table)
    removals = {}
    for partition, stats in edit.body(file)["partitionToWriteStats"].items():
        removals[partition] = {"successDeleteFiles": [f"/old/{stat['path']}" for stat in stats]}
        for stat in stats:
            (table.folder / stat["path"]).unlink()
    edit.erase(table, time)
    content = {"commitsRollback": [time], "partitionMetadata": removals}
    if action == "restore":
        content = {"hoodieRestoreMetadata": {time: [content]}}
    edit.add_instant(table, LATER, action, content)
    check_slices(proxy, table, "metadata+timeline")
    ask(proxy, table, "locate", key="TXN-001").refused(409, "StaleIndex", LATER)
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": [LATER]}


def test_the_rollback_of_a_write_that_never_reached_the_metadata_is_no_lag(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    where = {"where": "driver = 'driver-S'"}
    before = ask(proxy, table, "partitions", **where).ok().body
    failed = "20260101000000000"
    removals = {"city=sao_paulo": {"successDeleteFiles": [f"new-0_0-1-1_{failed}.parquet"]}}
    content = {"commitsRollback": [failed], "partitionMetadata": removals}
    edit.add_instant(table, LATER, "rollback", content)
    check_slices(proxy, table, "metadata")
    assert ask(proxy, table, "partitions", **where).ok().body == before
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": []}


@pytest.mark.parametrize("name", ["mor_v8_trips", "mor_v9_txns", "cow_v9_txns_unpartitioned"])
def test_a_lost_log_of_the_files_index_is_repaired(proxy, folder, name):
    table = edit.copy(name, folder)
    time, _ = last_commit(table)
    (log,) = edit.index_files(table, "files", f".files-*_{time}.log.*")
    log.unlink()
    assert check_slices(proxy, table, "metadata+timeline") == expected_slices(table)
    ask(proxy, table, "records", index="files", prefix="").refused(409, "StaleIndex", time)


@pytest.mark.parametrize(
    ("name", "index", "pattern"),
    [
        ("mor_v6_all_types", "files", ".files-*"),
        ("mor_v9_txns", "files", ".files-*"),
        ("mor_v9_txns", "record_index", ".record-*"),
        ("mor_v9_txns", "column_stats", "*.hfile"),
    ],
)
def test_validation_names_a_lost_file_of_an_index(proxy, folder, name, index, pattern):
    table = edit.copy(name, folder)
    lost = edit.index_files(table, index, pattern)[-1]
    lost.unlink()
    assert ask(proxy, table, "sync", validate="true").ok().json()["missing"] == [
        f"s3://lake/{name}/.hoodie/metadata/{index}/{lost.name}"
    ]


@pytest.mark.parametrize("metadata", [False, True], ids=["data", "metadata"])
def test_a_pending_compaction_leaves_the_older_slice(proxy, folder, metadata):
    table = edit.copy("mor_v8_trips", folder)
    records = ask(proxy, table, "records", index="record_index", prefix="").ok().lines()
    (compaction,) = edit.timeline(table, metadata).glob("[0-9]*.commit")
    compaction.unlink()
    found = check_slices(proxy, table, "metadata")
    assert (found == expected_slices(table)) == metadata
    after = ask(proxy, table, "records", index="record_index", prefix="").ok().lines()
    assert [line["value"]["recordIndexMetadata"] for line in after] == [
        line["value"]["recordIndexMetadata"] for line in records
    ]


@pytest.mark.parametrize("table_has_it", [False, True])
def test_a_rollback_block_cancels_its_instant(proxy, folder, table_has_it):
    table = edit.copy("mor_v6_all_types", folder)
    before = ask(proxy, table, "records", index="files", prefix="").ok().body
    time, file = last_commit(table)
    with edit.index_files(table, "files", ".files-*")[-1].open("ab") as log:
        log.write(rollback_block(time, LATER))
    if not table_has_it:
        for stats in edit.body(file)["partitionToWriteStats"].values():
            for stat in stats:
                (table.folder / stat["path"]).unlink()
        edit.erase(table, time)
    edit.add_instant(table, LATER, "savepoint", {})  # A writer always changes a timeline.
    check_slices(proxy, table, "listing" if table_has_it else "metadata")
    assert ask(proxy, table, "records", index="files", prefix="").ok().body != before


def cut_short(file, keep):
    file.write_bytes(file.read_bytes()[:keep])


@pytest.mark.parametrize("keep", [0, 40, -1000, -1])
@pytest.mark.parametrize("name", ["mor_v6_all_types", "mor_v9_txns"])
def test_a_torn_log_of_a_commit_sends_the_listing_to_storage(proxy, folder, name, keep):
    table = edit.copy(name, folder)
    cut_short(edit.index_files(table, "files", ".files-*")[-1], keep)
    assert check_slices(proxy, table, "listing") == expected_slices(table)
    assert "torn" in ask(proxy, table, "files").headers["x-keyhole-fallback-reason"]
    ask(proxy, table, "sync", validate="true").refused(422, "CorruptObject", "torn")


def test_a_torn_block_of_a_failed_write_is_passed_over(proxy, folder):
    table = edit.copy("mor_v6_all_types", folder)
    log = edit.index_files(table, "files", ".files-*")[-1]
    log.write_bytes(
        log_block(HFILE_BLOCK, {INSTANT_HEADER: LATER}, bytes(5000))[:3000] + log.read_bytes()
    )
    assert check_slices(proxy, table, "metadata") == expected_slices(table)


@each_version
def test_a_truncated_base_file_sends_the_listing_to_storage(proxy, folder, name, key):
    table = edit.copy(name, folder)
    cut_short(edit.index_files(table, "files", "*.hfile")[-1], -100)
    assert check_slices(proxy, table, "listing") == expected_slices(table)
    for line in ask(proxy, table, "locate", key=key).ok().lines():
        assert slices([line]).items() <= expected_slices(table).items()


@pytest.mark.parametrize("damage", ["torn log", "truncated base", "lost group"])
def test_a_damaged_index_is_refused_and_prunes_nothing(proxy, folder, damage):
    table = edit.copy("mor_v9_txns", folder)
    for index in ("record_index", "column_stats", "partition_stats"):
        pattern = {"torn log": ".*.log.*", "truncated base": "*.hfile", "lost group": "*-0000-0_*"}
        for file in edit.index_files(table, index, pattern[damage]):
            file.unlink() if damage == "lost group" else cut_short(file, -9)
    assert ask(proxy, table, "locate", key="TXN-001").status == 422
    answer = ask(proxy, table, "files", where="txn_id = 'TXN-001'").ok()
    assert slices(answer.lines()) == expected_slices(table)


def test_a_table_that_lost_its_metadata_table_is_listed(proxy, folder):
    table = edit.copy("mor_v9_txns", folder)
    shutil.rmtree(table.folder / ".hoodie/metadata")
    assert check_slices(proxy, table, "listing") == expected_slices(table)
    ask(proxy, table, "locate", key="TXN-001").refused(409, "StaleIndex")


def test_a_table_that_is_made_again_is_read_again(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    ask(proxy, table, "files").ok()
    shutil.rmtree(table.folder)
    assert ask(proxy, table, "files").status == 404
    other = tables.unzip("mor_v6_all_types", table.folder)
    assert slices(ask(proxy, table, "files").ok().lines()) == expected_slices(other)


def test_a_cached_snapshot_gives_way_when_its_files_go(serve, folder):
    proxy = serve(folder, "--timeline-ttl", "5m")
    table = edit.copy("mor_v8_trips", folder)
    ask(proxy, table, "sync").ok()
    edit.index_files(table, "files", "*.hfile")[-1].unlink()
    assert slices(ask(proxy, table, "files").ok().lines()) == expected_slices(table)


def test_a_table_that_was_never_written_has_no_partitions(proxy, folder):
    table = edit.copy("mor_v9_rollback", folder)
    shutil.rmtree(edit.timeline(table))
    assert ask(proxy, table, "partitions").ok().body == ask(proxy, table, "files").ok().body == b""


def test_reads_the_backup_of_the_properties(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    properties = table.folder / ".hoodie/hoodie.properties"
    properties.rename(properties.with_suffix(".properties.backup"))
    assert slices(ask(proxy, table, "files").ok().lines()) == expected_slices(table)


def test_refuses_other_versions_and_paths_out_of_the_table(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    edit.set_property(table, "hoodie.timeline.path", "../../other")
    ask(proxy, table, "files").refused(422, "CorruptObject", "out of the table")
    edit.set_property(table, "hoodie.table.version", 10)
    ask(proxy, table, "files").refused(422, "UnsupportedFormat", 'version "10"')


def test_validation_compares_the_listing_with_storage(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    lost, shrunk = sorted((table.folder / "city=chennai").glob("*.parquet"))
    stray = lost.rename(lost.with_name("stray" + lost.name))
    lost.with_name(f"pending-0_0-1-1_{LATER}.parquet").touch()
    cut_short(shrunk, 10)
    base = "s3://lake/mor_v8_trips/city=chennai"
    assert ask(proxy, table, "sync", validate="true").ok().json() == {
        "unsynced": [],
        "missing": [f"{base}/{lost.name}"],
        "extra": [f"{base}/{stray.name}"],
        "resized": [f"{base}/{shrunk.name}"],
    }


@pytest.mark.parametrize("name", [name for name in tables.NAMES if name != "mor_v6_all_types"])
def test_as_of_and_since_follow_the_commits(serve, real_table, name):
    table = real_table(name)
    proxy = serve(table.folder.parents[1])
    assert ask(proxy, table, "files", as_of="2020-01-01").ok().body == b""
    now = replay(table)
    for time in completed(table):
        then = replay(table, time)
        assert slices(ask(proxy, table, "files", as_of=time).ok().lines()) == then
        changed = {group: found for group, found in now.items() if then.get(group) != found}
        assert slices(ask(proxy, table, "files", since=time).ok().lines()) == changed


def test_a_time_that_is_no_date_or_is_given_twice_is_refused(serve, real_table):
    table = real_table("mor_v8_trips")
    proxy = serve(table.folder.parents[1])
    for time in ("2025-31-12", "2025-01-45 10:00:00", "1735689600", "1735689600000000"):
        ask(proxy, table, "files", since=time).refused(400, "InvalidArgument", "no instant")
    twice = ask(proxy, table, "files", as_of=["2020-01-01", "2030-01-01"])
    twice.refused(400, "InvalidArgument", "once")
    for time in ("0", "00000000000000001", "2020-12-31"):
        assert slices(ask(proxy, table, "files", since=time).ok().lines()) == expected_slices(table)


def test_since_sees_appends_to_a_version_6_log(serve, real_table):
    table = real_table("mor_v6_all_types")
    proxy = serve(table.folder.parents[1])
    now = replay(table)
    for time in completed(table):
        changed = {group for group in now if replay(table, time).get(group) != now[group]}
        assert slices(ask(proxy, table, "files", since=time).ok().lines()).keys() == changed


def test_as_of_is_refused_once_its_files_are_cleaned(proxy, folder):
    table = edit.copy("cow_v9_txns_complex_key", folder)
    first, second = list(completed(table))[:2]
    for (partition, file_id), found in replay(table, first).items():
        if replay(table, second)[partition, file_id] != found:
            clean(table, partition, [found[1]])
    ask(proxy, table, "files", as_of=first).refused(400, "InvalidArgument", "cleaned")
    assert slices(ask(proxy, table, "files", as_of=second).ok().lines()) == replay(table, second)
