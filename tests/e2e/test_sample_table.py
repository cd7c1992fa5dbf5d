"""`keyhole sample --table`, read back by Hudi's own reader and by the independent scanner."""

import base64
import csv
import hashlib
import shutil

import fastavro
import pytest
from hudi import HudiTable

from support.hfile import HFile
from support.history import file_id_of
from support.hudi_files import HFILE_BLOCK, deleted_keys, group_of, log_blocks

SHAPE = "--partitions", 7, "--files", "1,100", "--count", 3000, "--groups", 3, "--logs", 4


@pytest.fixture(scope="module")
def table(keyhole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "lake/trips"
    keyhole("sample", "--table", folder, *SHAPE, "--block-size", "16k", "--sample-keys", 3000)
    return folder


def decoded(data, part):
    file = HFile(data)
    assert file.keys == sorted(key for key, _ in file.records)
    return {key.decode(): file.decode(value)[part] for key, value in file.records}


def read_index(table, index, part):
    """The newest record of every key, which must be in the group that it hashes to."""
    folder, records = table / ".hoodie/metadata" / index, {}
    bases = sorted(folder.glob("*.hfile"))
    for number, base in enumerate(bases):
        group = decoded(base.read_bytes(), part)
        for log in sorted(folder.glob(f".{base.name.partition('_')[0]}_*")):
            for kind, content in log_blocks(log.read_bytes()):
                is_data = kind == HFILE_BLOCK
                group |= decoded(content, part) if is_data else dict.fromkeys(deleted_keys(content))
        assert {group_of(key, len(bases)) for key in group} == {number}
        records |= group
    return {key: value for key, value in records.items() if value}


def committed_paths(table):
    for commit in sorted((table / ".hoodie/timeline").glob("*.commit")):
        with commit.open("rb") as file:
            for stats in next(fastavro.reader(file))["partitionToWriteStats"].values():
                yield from ((stat["fileId"], stat["path"]) for stat in stats)


def test_hudi_finds_the_committed_files_in_the_metadata_table(table):
    slices = HudiTable(str(table)).get_file_slices()
    assert len(slices) == 1100
    found = {each.file_id: each.base_file_relative_path() for each in slices}
    assert found == dict(committed_paths(table))


def test_sample_keys_are_where_the_record_index_says(table):
    assert len(list(table.glob(".hoodie/metadata/record_index/.*.log.*"))) == 3 * 4
    records = read_index(table, "record_index", "recordIndexMetadata")
    with (table / "sample-keys.csv").open() as file:
        listed = {row["key"]: (row["partition"], row["file_id"]) for row in csv.DictReader(file)}
    assert listed == {key: (at["partitionName"], file_id_of(at)) for key, at in records.items()}
    assert 2900 < len(listed) < 3000
    paths = dict(committed_paths(table))
    assert all(paths[file_id].startswith(f"{partition}/") for partition, file_id in listed.values())


def test_every_file_has_stats_within_those_of_its_partition(table):
    totals = read_index(table, "partition_stats", "ColumnStatsMetadata")
    stats = read_index(table, "column_stats", "ColumnStatsMetadata")
    for key, file in stats.items():
        total = totals[key[:24]]
        assert (
            key[24:] == base64.b64encode(hashlib.md5(file["fileName"].encode()).digest()).decode()
        )
        assert key.startswith("k6A0EIIbKbU=") == (file["columnName"] == "fare")
        bounds = total["minValue"], file["minValue"], file["maxValue"], total["maxValue"]
        values = [bound["value"] for bound in bounds]
        assert values == sorted(values)
    paths = [f"{totals[key[:24]]['fileName']}/{file['fileName']}" for key, file in stats.items()]
    assert sorted(paths) == sorted(2 * [path for _, path in committed_paths(table)])


def test_the_seed_decides_every_byte(keyhole, tmp_path):
    def generate(seed):
        shutil.rmtree(tmp_path)
        keyhole("sample", "--table", tmp_path, "--partitions", 2, "--count", 99, "--seed", seed)
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    assert generate(5) == generate(5) != generate(6)


def test_refusals(keyhole, table, tmp_path):
    assert "is not empty" in keyhole("sample", "--table", table, status=1).stderr
    for flag, value in ("--files", 99), ("--count", 0), ("--groups", 999), ("--changes", 10**6):
        refusal = keyhole("sample", "--table", tmp_path / "t", flag, value, status=2)
        assert f"{flag} must be from" in refusal.stderr
    assert "folder" in keyhole("sample", "--table", "s3://lake/t", status=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
