"""Tables that were restored, converted, bootstrapped or given false statistics are read rightly."""

import json
import math
import random
import re
import shutil
import zipfile

import pytest

from support import hudi_tables as edit
from support.history import History, file_list, location
from support.hudi_files import hfile, log_file
from support.hudi_tables import ask, completed, expected_slices, slices
from support.needs import data_folder
from support.spark_tables import Comparison
from support.tables import Table

SPARK_WRITTEN = (
    "boot120_1",
    "bucket120_1pending",
    "cdc120_1",
    "cow102_4restored",
    "longstr120_1",
    "mor015_4restored",
    "mor015_5after",
    "prli120_2",
    "ren120_2written",
    "sec120_1",
    "sp120_2restored",
    "types120_1",
)
SAVEPOINT = "20261225172355838"  # Of mor015_5after.
FIRST_GROUP = "00000001-0000-0000-0000-000000000001-0"
LATER = "20270101000000000"


@pytest.fixture
def proxy(serve, folder):
    return serve(folder)


def unpack(archive, folder, name):
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder.location / "lake")
    return Table(name, folder.location / "lake" / name)


def spark_written(name, folder):
    """The table, and Spark's answers about it."""
    path = data_folder() / "spark-written" / name
    answers = json.loads(path.with_suffix(".json").read_text())
    if then := answers.get("slices_as_of_savepoint"):
        answers["slices_as_of"] = {SAVEPOINT: then}
    return unpack(path.with_suffix(".zip"), folder, name), answers


def case(name, folder, table="table"):
    return unpack(data_folder().parent / f"cases/tables/{name}.zip", folder, table)


def groups(proxy, table, **params):
    return set(slices(ask(proxy, table, "files", **params).ok().lines()))


def write_table(folder, files, commits, version=9):
    """A table without a metadata table, from its files and the bodies of its instants by name."""
    table = Table("made", folder.location / "lake/made")
    settings = f"version={version}", "type=MERGE_ON_READ", "partition.fields=p"
    schema = {"type": "record", "name": "row", "fields": [{"name": "p", "type": "string"}]}
    timeline = ".hoodie/timeline" if version > 6 else ".hoodie"
    content = {".hoodie/hoodie.properties": "\n".join(f"hoodie.table.{s}" for s in settings)}
    for name, body in commits.items():
        schema_field = {"extraMetadata": {"schema": json.dumps(schema)}}
        content[f"{timeline}/{name}"] = json.dumps(body | schema_field)
    for path, size in files.items():
        content[path] = "x" * size
        content[f"{path.rpartition('/')[0]}/.hoodie_partition_metadata"] = ""
    for path, text in content.items():
        folder.put(f"lake/made/{path}", text.encode())
    return table


def wrote(partition, *names):
    return {"partitionToWriteStats": {partition: [{"path": f"{partition}/{n}"} for n in names]}}


@pytest.mark.parametrize("name", SPARK_WRITTEN)
def test_agrees_with_spark(serve, folder, name):
    table, answers = spark_written(name, folder)
    proxy = serve(folder, "--timeline-ttl", "5m")
    with proxy.connect() as client:
        comparison = Comparison(client, f"lake/{name}", answers)
        assert comparison.disagreements() == []
    found = [line["partition"] for line in ask(proxy, table, "partitions").ok().lines()]
    assert found == sorted(answers["partitions"])
    if (table.folder / ".hoodie/metadata/column_stats").is_dir():
        assert comparison.dropped > comparison.droppable / 2


# Which files are live


def test_a_time_before_the_archive_ends_is_refused_and_never_empty(proxy, folder):
    table, _ = spark_written("mor015_5after", folder)
    for clean in edit.timeline(table).glob("*.clean*"):
        clean.unlink()
    refusal = ask(proxy, table, "files", as_of="20261225172230000")
    refusal.refused(400, "InvalidArgument", "before the active timeline")


def test_a_write_undone_after_a_savepoint_is_not_taken_for_archived(proxy, folder):
    files = {"a/kept_0_10.parquet": 1, "a/archived_0_20.parquet": 1, "a/undone_0_30.parquet": 1}
    instants = {"10_11.commit": {}, "10_12.savepoint": {}, "50_51.commit": {}}
    table = write_table(folder, files, instants | {"40_41.rollback": {"commitsRollback": ["30"]}})
    assert groups(proxy, table) == {("a", "kept"), ("a", "archived")}


@pytest.mark.parametrize(("retained", "logs"), [("50", [".f_20.log.1_0"]), ("25", [])])
def test_an_archived_log_that_outlived_a_clean_follows_its_base(proxy, folder, retained, logs):
    files = {"a/.f_20.log.1_0": 1, "a/f_0_30.parquet": 1}
    instants = {"50_51.deltacommit": {}, "60_61.clean": {"earliestCommitToRetain": retained}}
    answer = ask(proxy, write_table(folder, files, instants), "files").ok()
    assert slices(answer.lines()) == {("a", "f"): ("30", "f_0_30.parquet", logs)}


def test_validation_reports_a_file_that_no_instant_accounts_for(proxy, folder):
    table = edit.copy("cow_v9_txns_unpartitioned", folder)
    time, file = list(completed(table).items())[1]
    paths = [stat["path"] for stat in edit.body(file)["partitionToWriteStats"][""]]
    edit.erase(table, time)
    extra = ask(proxy, table, "sync", validate="true").ok().json()["extra"]
    assert sorted(extra) == sorted(f"s3://lake/{table.name}/{path}" for path in paths)


def test_sync_names_whatever_makes_the_source_say_that_it_lags(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    time = max(completed(table))
    edit.index_files(table, "files", f".files-*_{time}.log.*")[0].unlink()
    removal = {"partitionMetadata": {"city=chennai": {"successDeleteFiles": ["a_0_1.parquet"]}}}
    edit.add_instant(table, LATER, "clean", removal)
    answer = ask(proxy, table, "sync").ok()
    assert answer.headers["x-keyhole-source"] == "metadata+timeline"
    assert answer.json() == {"unsynced": [time, LATER]}


@pytest.mark.parametrize(("undone", "is_stale"), [("20200101000000000", True), (LATER, False)])
def test_a_restore_outdates_a_record_index_built_from_what_it_undid(
    proxy, folder, undone, is_stale
):
    table, time = edit.copy("mor_v9_txns", folder), str(int(LATER) + 5)
    body = {"hoodieRestoreMetadata": {undone: [{"commitsRollback": [undone]}]}}
    edit.add_instant(table, time, "restore", body)
    assert ask(proxy, table, "locate", key="TXN-001").status == (409 if is_stale else 200)
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": [time] * is_stale}
    assert groups(proxy, table, where="txn_id = 'TXN-001'")


def restore_body(*undone):
    return {"hoodieRestoreMetadata": {time: [{"commitsRollback": [time]}] for time in undone}}


@pytest.mark.parametrize(
    ("time", "undone", "mirrored", "is_stale"),
    [
        ("20200101000000005", ["20200101000000000"], [], True),
        ("20200101000000005", ["20200101000000000"], ["20200101000000000"], False),
        ("20200101000000005", ["20200101000000000"], ["20200101000000001"], True),  # Its own.
        ("20200101000000005", [], [], False),
        (str(int(LATER) + 5), [LATER], [], False),  # The metadata table has older commits.
    ],
)
def test_a_restore_after_a_rebuild_is_noticed_when_the_rebuild_is_archived(
    proxy, folder, time, undone, mirrored, is_stale
):
    table, mirror = edit.copy("mor_v9_txns", folder), int(time) + 1
    timeline = table.folder / ".hoodie/metadata/.hoodie/timeline"
    for built in timeline.glob("00000000000000*"):
        built.unlink()
    edit.add_instant(table, time, "restore", restore_body(*undone))
    (timeline / f"{mirror}_{mirror}.restore").write_text(json.dumps(restore_body(*mirrored)))
    assert ask(proxy, table, "locate", key="TXN-001").status == (409 if is_stale else 200)
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": [time] * is_stale}
    assert groups(proxy, table, where="txn_id = 'TXN-001'")


def test_partition_statistics_from_before_a_restore_are_not_trusted(proxy, folder):
    table, where = edit.copy("mor_v8_trips", folder), "driver = 'driver-S'"
    assert len(ask(proxy, table, "partitions", where=where).ok().lines()) == 1
    edit.add_instant(table, LATER, "restore", restore_body("20200101000000000"))
    assert len(ask(proxy, table, "partitions", where=where).ok().lines()) == 3


@pytest.mark.parametrize(
    ("action", "is_compacted", "is_stale"),
    [("restore", False, True), ("rollback", True, True), ("rollback", False, False)],
)
def test_an_unfinished_undoing_may_leave_the_indexes_ahead(
    proxy, folder, action, is_compacted, is_stale
):
    history = History(folder, "lake/t", random.Random(1))
    table, undone = Table("t", folder.location / "lake/t"), history.commit()
    if is_compacted:
        history.compact("files", range(1))
    history._delete(undone.paths[-1])
    (edit.timeline(table) / f"{LATER}.{action}.inflight").touch()
    assert ask(proxy, table, "locate", key="key-0001").status == (409 if is_stale else 200)
    assert ask(proxy, table, "sync").ok().json() == {"unsynced": [LATER] * is_stale}
    source = ask(proxy, table, "files").ok().headers["x-keyhole-source"]
    assert source == ("listing" if is_stale else "metadata")


def test_a_compaction_and_a_clean_between_two_listings_are_no_damage(serve, origin):
    history = History(origin, "lake/t", random.Random(1))
    history.commit()

    def compact_and_clean(exchange):
        history.compact("record_index", range(3))
        for log in [name for name in history.written if "/.record-index" in name]:
            history._delete(log)
        exchange.send(exchange.reply())

    origin.inject(
        compact_and_clean, when=lambda call: call.query.get("prefix") == "t/.hoodie/timeline/"
    )
    answer = ask(serve(origin), Table("t", None), "records", index="record_index", prefix="").ok()
    assert {line["key"] for line in answer.lines()} == history.records("record_index").keys()


def test_the_file_that_the_commit_names_wins_over_a_retried_task(proxy, folder):
    listed = case("retried-task-file", folder, "listing")
    whole = f"{FIRST_GROUP}_0-1-1_20260101120000000.parquet"
    (listed.folder / "a" / whole.replace("0-1-1", "0-1-9")).write_bytes(bytes(9000))
    assert slices(ask(proxy, listed, "files").ok().lines())["a", FIRST_GROUP][1] == whole
    (line,) = ask(proxy, Table("index", None), "locate", key="1").ok().lines()
    assert line["file_id"] == FIRST_GROUP


def test_of_archived_attempts_the_largest_wins(proxy, folder):
    files = {"a/f_0-1-1_10.parquet": 900, "a/f_0-1-9_10.parquet": 4}
    table = write_table(folder, files, {"50_51.commit": {}})
    assert slices(ask(proxy, table, "files").ok().lines())["a", "f"][1] == "f_0-1-1_10.parquet"


def test_the_empty_log_of_a_retried_task_does_not_spoil_an_index(proxy, folder):
    table = edit.copy("mor_v9_txns", folder)
    log = edit.index_files(table, "record_index", ".record-*")[-1]
    log.with_name(log.name + "9").touch()
    lines = ask(proxy, table, "records", index="record_index", prefix="").ok().lines()
    assert {line["key"] for line in lines} == table.expected["metadata"]["record_index"][
        "records"
    ].keys()


def test_lists_and_validates_external_files(proxy, folder):
    table = case("external-files", folder)
    path = "s3://lake/table/p=a/part-00001.parquet"
    (line,) = ask(proxy, table, "files", where="p = 'a'").ok().lines()
    assert (line["file_id"], line["base_file"]) == ("part-00001.parquet", path)
    assert not any(ask(proxy, table, "sync", validate="true").ok().json().values())
    (table.folder / "p=a/part-00001.parquet").unlink()
    assert ask(proxy, table, "sync", validate="true").ok().json()["missing"] == [path]
    shutil.rmtree(table.folder / ".hoodie/metadata/files")
    edit.add_instant(table, LATER, "savepoint", {})
    ask(proxy, table, "files").refused(422, "CorruptObject", "external files")


def test_external_files_may_lie_in_subfolders_and_be_replaced(proxy, folder):
    table = case("external-files", folder)
    names = [f"a_b.parquet_{LATER}_fg%3Dbucket-{n}%2Fx_hudiext" for n in (0, 1)]
    edit.add_instant(table, LATER, "replacecommit", wrote("p=a", *names))
    replaced = {"partitionToReplaceFileIds": {"p=a": ["bucket-0/x/a_b.parquet"]}}
    edit.add_instant(table, str(int(LATER) + 5), "replacecommit", replaced)
    assert [line["base_file"] for line in ask(proxy, table, "files").ok().lines()] == [
        "s3://lake/table/p=a/bucket-1/x/a_b.parquet",
        "s3://lake/table/p=a/part-00001.parquet",
    ]


def test_gives_the_source_of_a_bootstrapped_file(serve, proxy, folder):
    table, _ = spark_written("boot120_1", folder)
    lines = ask(proxy, table, "files").ok().lines()
    (index,) = (table.folder / ".hoodie/.aux/.bootstrap/.fileids").glob("*.hfile")
    for line in lines:
        assert line["bootstrap_file"].startswith(
            f"file:/example/lab/t/bootsrc/{line['partition']}/"
        )
        assert line["bootstrap_file"].encode() in index.read_bytes()
    header, first, *_ = ask(proxy, table, "files", format="csv").ok().body.decode().splitlines()
    assert header.endswith(",bootstrap_file")
    assert first.endswith(lines[0]["bootstrap_file"])
    shutil.rmtree(table.folder / ".hoodie/.aux")
    ask(serve(folder), table, "files").refused(422, "CorruptObject", "bootstrap index")


@pytest.mark.parametrize("spelling", ["", "<ETag></ETag>", r"<ETag>\2</ETag>"])
def test_a_store_may_list_no_etags_or_bare_ones(serve, origin, folder, spelling):
    def respell(exchange):
        reply = exchange.reply()
        pattern = r'<ETag>("|&quot;)(.*?)\1</ETag>'
        text, count = re.subn(pattern, spelling, reply.body.decode())
        assert count or "<Contents>" not in text
        reply.body = text.encode()
        exchange.send(reply)

    table = edit.copy("mor_v9_txns", folder)
    origin.put_tree(f"lake/{table.name}", table.folder)
    origin.inject(respell, times=math.inf, when=lambda call: "prefix" in call.query)
    proxy = serve(origin)
    for _ in range(2):
        assert slices(ask(proxy, table, "files").ok().lines()) == expected_slices(table)
        located = ask(proxy, table, "locate", key="TXN-001").ok()
        assert len(located.lines()) == 1
    assert located.cost.calls == 2
    assert all(call.headers.get("if-match", '"').startswith('"') for call in origin.calls)


@pytest.mark.parametrize("pattern", [".record-*", "*.hfile"])
@pytest.mark.parametrize("name", ["mor_v6_all_types", "mor_v8_trips", "mor_v9_txns"])
def test_a_lost_file_of_the_record_index_is_refused_until_it_is_back(proxy, folder, name, pattern):
    table = edit.copy(name, folder)
    current = table.expected["metadata"]["record_index"]["file_slices"].values()
    names = {
        file for found in current for file in (found["base_file"], *found.get("log_files", ()))
    }
    lost = [
        file for file in edit.index_files(table, "record_index", pattern) if file.name in names
    ][-1]
    content = lost.read_bytes()
    lost.unlink()
    assert ask(proxy, table, "locate", key="any").status == 422
    lost.write_bytes(content)
    ask(proxy, table, "locate", key="any").ok()


def test_a_lost_log_of_a_version_6_files_index_sends_the_listing_to_storage(proxy, folder):
    table = edit.copy("mor_v6_all_types", folder)
    edit.index_files(table, "files", ".files-*")[-1].unlink()
    answer = ask(proxy, table, "files").ok()
    assert "has lost its file" in answer.headers["x-keyhole-fallback-reason"]
    assert slices(answer.lines()) == expected_slices(table)


def test_an_index_that_was_built_again_has_not_lost_the_old_files(proxy, folder):
    table = edit.copy("mor_v9_txns", folder)
    index = table.folder / ".hoodie/metadata/record_index"
    shutil.rmtree(index)
    index.mkdir()
    time, schema = "00000000000000009", History(folder, "lake/other", random.Random(1)).schema
    (index / f".record-index-0000-0_{time}.log.1_0-0-0").write_bytes(log_file(time, schema, {}))
    (index / f"record-index-0000-0_0-1-1_{time}.hfile").write_bytes(hfile(schema, {}))
    (edit.timeline(table, metadata=True) / f"{time}_{LATER}.deltacommit").write_text("{}")
    assert ask(proxy, table, "locate", key="TXN-001").ok().lines() == []


@pytest.mark.parametrize("version", [3, 4, 5])
def test_lists_tables_of_older_versions(proxy, folder, version):
    first, compaction = "20210101120000", "20210102120000"
    logs = [f".f_{first}.log.1_0-1-1", f".f_{compaction}.log.1_0-2-2"]
    files = {f"p=a/{name}": 1 for name in (f"f_0-0-0_{first}.parquet", *logs)}
    files |= {f"default/g_0-0-0_{first}.parquet": 1}
    instants = {f"{first}.deltacommit": {}, f"{compaction}.compaction.requested": {}}
    table = write_table(folder, files, instants, version)
    edit.set_property(table, "hoodie.table.metadata.partitions", "files")
    answer = ask(proxy, table, "files", where="p = 'a'").ok()
    assert slices(answer.lines()) == {("p=a", "f"): (first, f"f_0-0-0_{first}.parquet", logs)}
    assert "version 6" in answer.headers["x-keyhole-fallback-reason"]
    assert groups(proxy, table, where="p IS NULL") == {("default", "g")}


# Pruning


def test_statistics_under_a_name_that_was_used_again_prune_only_later_files(proxy, folder):
    table = case("renamed-column", folder)
    assert ("", FIRST_GROUP) in groups(proxy, table, where="place = 'oslo'")
    assert groups(proxy, table, where="place = '~'") == {("", FIRST_GROUP)}


def test_without_meta_fields_the_partition_path_is_not_the_folder(proxy, folder):
    table = case("no-meta-fields", folder)
    assert groups(proxy, table, where="_hoodie_partition_path IS NULL") == {("a", FIRST_GROUP)}


def test_a_partition_value_may_end_in_a_slash(proxy, folder):
    files = {f"{path}_0_10.parquet": 1 for path in ("a/f", "a/b/g", "c/h")}
    table = write_table(folder, files, {"10_11.commit": wrote("a/", "f_0_10.parquet")})
    assert groups(proxy, table) == {("a", "f"), ("a/b", "g"), ("c", "h")}
    for where in ("p = 'a/'", "p != 'a'", "p LIKE '%/'"):
        assert ("a", "f") in groups(proxy, table, where=where), where
    assert ("c", "h") not in groups(proxy, table, where="p = 'a/'")


@pytest.mark.parametrize("value", ["p=x/y/", "p=x//y"])
def test_names_that_hudi_cut_short_after_a_stray_slash_are_not_believed(proxy, folder, value):
    class Stray(History):
        def _changes(self, instant, keys, deletes):
            name = f"{FIRST_GROUP}_0-0-0_{instant}.parquet"
            for file in name, ".hoodie_partition_metadata":
                folder.put(f"lake/t/p=x/y/{file}", b"x")
            files = {"__all_partitions__": file_list(1, [value]), value: file_list(2, [name[1:]])}
            places = {"k": location(value, FIRST_GROUP, 0)}
            return {"files": files, "record_index": places, "column_stats": {}}

    instant = Stray(folder, "lake/t", random.Random(1)).commits[0].instant
    table = Table("t", folder.location / "lake/t")
    file = f"s3://lake/t/p=x/y/{FIRST_GROUP}_0-0-0_{instant}.parquet"
    for verb, params in ("files", {}), ("files", {"partition": "p=x/y"}), ("locate", {"key": "k"}):
        lines = ask(proxy, table, verb, **params).ok().lines()
        assert [line["base_file"] for line in lines] == [file], (verb, params)


def test_partition_statistics_of_version_8_wait_for_a_pending_compaction(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    where = {"where": "driver = 'driver-S'"}
    assert len(ask(proxy, table, "partitions", **where).ok().lines()) == 1
    (edit.timeline(table) / f"{LATER}.compaction.requested").touch()
    assert len(ask(proxy, table, "partitions", **where).ok().lines()) == 3


def test_statistics_do_not_bound_what_a_custom_payload_merges(proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    edit.set_property(table, "hoodie.compaction.payload.class", "com.example.Sum")
    with_logs = {group for group, (_, _, logs) in expected_slices(table).items() if logs}
    assert groups(proxy, table, where="fare > 1000000") == with_logs != set()


def test_stats_off_leaves_only_paths_and_exact_indexes(keyhole, proxy, folder):
    table = edit.copy("mor_v8_trips", folder)
    where = "fare > 1000000 AND city != 'chennai'"
    others = {group for group in expected_slices(table) if group[0] != "city=chennai"}
    assert groups(proxy, table, where=where) == set()
    assert groups(proxy, table, where=where, stats="off") == others
    found = keyhole("table", "partitions", table.folder, "--where", where, "--stats", "off")
    assert len(found.stdout.splitlines()) == 2
    ask(proxy, table, "files", stats="no").refused(400, "InvalidArgument", "off")
    ask(proxy, table, "sync", stats="off").refused(400, "InvalidArgument", "stats")
