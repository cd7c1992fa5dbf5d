"""Rows of real tables, against Spark's answers and the `hudi` package's whole reads."""

import json
import math
import os
import shutil
from pathlib import Path

import duckdb
import hudi
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import keyhole
from support import tables
from support.needs import data_folder

KEY, PARTITION = "_hoodie_record_key", "_hoodie_partition_path"
TRIP = "1dced545-862b-4ceb-8b43-d2a568f6616b"
SPARK_WRITTEN = (
    "bucket120_1pending", "cdc120_1", "cow102_4restored", "longstr120_1", "mor015_4restored",
    "mor015_5after", "prli120_2", "sec120_1", "sp120_2restored", "types120_1",
)  # fmt: skip
REFUSED = {
    "boot120_1": "bootstrapped",
    "ren120_2written": "renamed",
    "mor_v6_all_types": "col_map_struct_with_array",
}
# A plain INSERT has put each key in two file groups, and the record index names the newer.
DOUBLED = {"mor_v9_timestamp_partitions": "TXN-001", "mor_v9_rollback": "TXN-002"}


def spark_says(name):
    return json.loads((data_folder() / f"spark-written/{name}.json").read_text())


def as_texts(table):
    """Rows that compare in any order, with NaN equal to itself."""
    return sorted(map(repr, table.select(sorted(table.column_names)).to_pylist()))


def assert_reads_as(table, expected, name):
    assert as_texts(table.scan().read_all()) == as_texts(expected)
    keys = sorted(set(expected[KEY].to_pylist()) - {DOUBLED.get(name)})
    for chosen in keys, keys[1::7]:
        wanted = expected.filter(pc.is_in(expected[KEY], pa.array(chosen, pa.string())))
        assert as_texts(table.rows([*chosen, "absent"])) == as_texts(wanted)


@pytest.mark.parametrize("name", sorted(set(tables.NAMES) - {*REFUSED, "mor_v8_native_prerelease"}))
def test_rows_are_those_of_a_whole_read(real, lake, name):
    whole = pa.Table.from_batches(hudi.HudiTable(str(lake / "lake" / name)).read())
    assert_reads_as(real(name), whole, name)


@pytest.mark.parametrize("name", SPARK_WRITTEN)
def test_keys_and_matches_are_where_spark_finds_them(real, name):
    table, spark = real(name), spark_says(name)
    homes = {(key, partition): file_id for key, partition, file_id in spark["keys"]}

    def places(rows):
        return sorted(zip(rows[KEY].to_pylist(), rows[PARTITION].to_pylist(), strict=True))

    assert places(table.scan(columns=[KEY, PARTITION]).read_all()) == sorted(homes)
    assert places(table.rows({key for key, _ in homes})) == sorted(homes)
    for where, groups in list(spark["where"].items())[::3]:
        found = places(table.scan(where, [KEY, PARTITION]).read_all())
        assert {(place[1], homes[place]) for place in found} == set(map(tuple, groups)), where


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_what_hudi_would_misread_is_refused_by_name(real, name, cause):
    with pytest.raises(keyhole.Error, match=cause):
        real(name).scan().read_all()


def test_columns_that_were_not_renamed_can_still_be_read(real):
    rows = real("ren120_2written").scan(columns=["uuid", "extra"]).read_all()
    assert sorted(rows["uuid"].to_pylist()) == sorted(
        k for k, _, _ in spark_says("ren120_2written")["keys"]
    )
    assert 0 < rows["extra"].null_count < len(rows)


def test_a_custom_merge_mode_is_refused(serve, tmp_path):
    properties = (
        tables.unzip("mor_v8_trips", tmp_path / "lake/t").folder / ".hoodie/hoodie.properties"
    )
    text = properties.read_text().replace("EVENT_TIME_ORDERING", "CUSTOM")
    properties.write_text(text.replace("org.apache.hudi.common.model.Default", "com.example."))
    with pytest.raises(keyhole.Error, match="CUSTOM"):
        keyhole.Table("s3://lake/t", serve(tmp_path).url).scan().read_all()


def test_only_the_slices_of_the_plan_are_read(serve, origin):
    table = keyhole.Table("s3://lake/trips", serve(origin, "--cache-size", 0).url)

    def data_files_read():
        read = {call.path.rpartition("/")[2] for call in origin.calls if "/city" in call.path}
        origin.reset()
        return read

    def files_of(slices):
        names = (name for s in slices.to_pylist() for name in (s["base_file"], *s["log_files"]))
        return {name.rpartition("/")[2] for name in names}

    assert table.rows([TRIP])["uuid"].to_pylist() == [TRIP]
    assert data_files_read() == files_of(table.locate([TRIP]))
    assert set(table.scan("city = 'chennai'").read_all()["city"].to_pylist()) == {"chennai"}
    assert data_files_read() == files_of(table.files("city = 'chennai'")) < files_of(table.files())
    assert table.rows(["absent"]).num_rows == 0
    assert data_files_read() == set()


def test_slices_are_read_side_by_side(serve, origin):
    """The origin answers for no partition until all three have been asked for."""
    asked, alone = set(), []

    def wait_for_the_others(exchange):
        asked.add(exchange.call.path.split("/")[2])
        exchange.wait(20, until=lambda: len(asked) == 3 or alone)
        alone.extend([exchange.call.path] * (len(asked) < 3))
        exchange.send(exchange.reply())

    origin.inject(wait_for_the_others, times=math.inf, when=lambda call: "/city" in call.path)
    assert keyhole.Table("s3://lake/trips", serve(origin).url).scan().read_all().num_rows == 6
    assert alone == []


def test_a_scan_reads_no_further_than_its_caller(serve, origin):
    scan = keyhole.Table("s3://lake/trips", serve(origin).url, parallelism=1).scan()
    scan.read_next_batch()
    scan.close()
    assert len({call.path for call in origin.calls if call.path.endswith(".parquet")}) == 1


def test_as_of_takes_times_as_keyhole_does(real):
    table = real("mor_v8_trips")
    first = min(table.files(as_of="2025-12-20 21:01:08")["instant"].to_pylist())
    then = as_texts(table.scan(as_of=first).read_all())
    assert as_texts(table.scan(as_of="2025-12-20T21:01:08").read_all()) == then
    for later in "2999-01-01", "9" * 17:
        assert (
            as_texts(table.scan(as_of=later).read_all())
            == as_texts(table.scan().read_all())
            != then
        )
    assert table.scan(as_of="2001-01-01").read_all().num_rows == 0


@pytest.mark.parametrize("name", ["mor_v8_trips", "mor_v9_txns", "cow_v9_txns_unpartitioned"])
def test_as_of_gives_the_rows_of_that_time(real, lake, name):
    whole = hudi.HudiTable(str(lake / "lake" / name))
    timeline = whole.get_timeline()
    commits = timeline.get_completed_deltacommits() + timeline.get_completed_commits()
    seen = set()
    for instant in sorted(commit.timestamp for commit in commits)[-4:]:
        then = pa.Table.from_batches(
            whole.read(hudi.HudiReadOptions().with_as_of_timestamp(instant))
        )
        assert_reads_as(real(name, as_of=instant), then, name)
        assert as_texts(real(name).scan(as_of=instant).read_all()) == as_texts(then)
        seen.add(tuple(as_texts(then)))
    assert len(seen) > 1


def test_a_table_object_follows_new_commits(serve, tmp_path, real):
    folder = tables.unzip("mor_v8_trips", tmp_path / "lake/t").folder
    latest = max(folder.glob(".hoodie/timeline/*_*commit"))
    shutil.move(latest, tmp_path / "aside")
    table = keyhole.Table("s3://lake/t", serve(tmp_path).url)
    before = as_texts(table.scan().read_all())
    shutil.move(tmp_path / "aside", latest)
    assert (
        before
        != as_texts(table.scan().read_all())
        == as_texts(real("mor_v8_trips").scan().read_all())
    )


def test_a_plan_older_than_the_reader_is_made_again(serve, tmp_path, real):
    """The proxy's snapshot lags by its TTL, and `hudi` lists the timeline itself."""
    folder = tables.unzip("mor_v8_trips", tmp_path / "lake/t").folder
    latest = max(folder.glob(".hoodie/timeline/*_*commit"))
    shutil.move(latest, tmp_path / "aside")
    endpoint = serve(tmp_path, "--timeline-ttl", "1h").url
    keyhole.Table("s3://lake/t", endpoint).files()
    shutil.move(tmp_path / "aside", latest)
    rows = keyhole.Table("s3://lake/t", endpoint).scan().read_all()
    assert as_texts(rows) == as_texts(real("mor_v8_trips").scan().read_all())


def test_an_empty_result_has_the_schema(real):
    table = real("mor_v8_trips")
    schema = table.scan().schema
    assert table.rows([]).schema == table.scan("fare > 1e9").read_all().schema == schema
    assert table.rows(["absent"], ["FARE", "uuid"]).schema.names == ["fare", "uuid"]
    assert table.files("fare > 1e9").schema == table.files().schema
    assert table.locate([]).num_rows == 0


def test_duckdb_polars_and_pandas_take_the_results_and_give_keys(real):
    table = real("mor_v8_trips")
    whole = table.scan().read_all().to_pandas()
    fares = sorted(whole.fare[whole.fare > 30])
    matches = table.scan("fare > 30", ["fare"])  # noqa: F841 (DuckDB finds it by name.)
    assert [fare for (fare,) in duckdb.sql("FROM matches ORDER BY fare").fetchall()] == fares != []
    assert pl.DataFrame(table.scan("fare > 30"))["fare"].sort().to_list() == fares
    for keys in pd.Series([TRIP]), pl.Series([TRIP]), pa.array([TRIP]), iter([TRIP, TRIP]):
        assert pl.from_arrow(table.rows(keys))["uuid"].to_list() == [TRIP]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda table: table.rows(TRIP), "keys are a list"),
        (lambda table: table.rows([None]), "a string or an integer"),
        (lambda table: table.rows([TRIP], ["fair"]), "no column 'fair'.*fare"),
        (lambda table: table.scan(columns="fare"), "columns are a list"),
        (lambda table: table.scan("fare >"), "expected a constant"),
        (lambda table: table.scan("fare = 'high'"), "cannot be compared with fare"),
        (lambda table: table.scan(as_of="yesterday"), "no instant"),
    ],
)
def test_mistakes_are_named(real, call, words):
    with pytest.raises(keyhole.Error, match=words):
        call(real("mor_v8_trips"))


if "KEYHOLE_SPARK_ROWS" in os.environ:  # From tests/spark/run python_tables.
    KEPT = Path(os.environ["KEYHOLE_SPARK_ROWS"])

    @pytest.mark.parametrize("name", sorted(path.name for path in KEPT.glob("rows/*")))
    def test_values_are_sparks(serve, name):
        table = keyhole.Table(f"s3://lake/{name}", serve(KEPT).url)
        expected = pq.read_table(next(KEPT.glob(f"rows/{name}/*.parquet")))
        if name == "types120_1":  # Spark takes the city from the folder "50%+x=y", and misreads it.
            cities = pc.replace_substring_regex(expected["city"], "^y$", "50%+x=y")
            expected = expected.drop_columns("city").append_column("city", cities)
        if cause := REFUSED.get(name):
            with pytest.raises(keyhole.Error, match=cause):
                table.scan().read_all()
        else:
            assert_reads_as(table, expected, name)
