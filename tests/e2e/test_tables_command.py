"""`keyhole table`, and the DuckDB example of the manual."""

import contextlib
import csv
import io
import json
import os
import pty
import re
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest

from support import hudi_tables as edit
from support.hudi_tables import completed, expected_slices, slices
from support.needs import ROOT
from support.process import binary, environment
from support.readers import duckdb_rows
from support.stores import ORIGIN_CREDENTIALS

KEY = "334e26e9-8355-45cc-97c6-c31daf0df330"


@pytest.fixture
def trips(real_table):
    return real_table("mor_v8_trips")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def on_a_terminal(*args):
    ours, theirs = pty.openpty()
    command = [binary(), *map(str, args)]
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.DEVNULL, env=environment()):
        os.close(theirs)
        shown = b""
        # A terminal passes output on in pieces, and tells of its end with EIO.
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(65536):
                shown += piece
    return shown.decode().splitlines()


def test_lists_a_folder_as_json_lines_with_its_cost(keyhole, trips):
    result = keyhole("table", "files", f"{trips.name}/", cwd=trips.folder.parent)
    assert slices(lines(result)) == expected_slices(trips)
    assert all(os.path.isfile(line["base_file"]) for line in lines(result))
    assert re.search(r"\d+ calls, [\d,]+ bytes", result.stderr)


def test_takes_a_url_and_each_parameter_as_a_flag(keyhole, trips):
    def ask(verb, *flags):
        origin = ["--origin", trips.folder.parents[1]]
        return lines(keyhole("table", verb, f"s3://lake/{trips.name}", *origin, *flags))

    first, *_, before_last, _ = completed(trips)
    (found,) = ask("files", "--where", "city = 'chennai'")
    assert found["base_file"].startswith(f"s3://lake/{trips.name}/city=chennai/")
    assert ask("files", "--partition", "city=chennai") == [found]
    assert {line["instant"] for line in ask("files", "--as-of", first)} == {first}
    assert [line["partition"] for line in ask("files", "--since", before_last)] == [
        "city=sao_paulo"
    ]
    assert [line["key"] for line in ask("locate", "--column", "rider", "--value", "rider-A")] == [
        KEY
    ]
    assert [
        line["key"] for line in ask("records", "--index", "record_index", "--prefix", "33")
    ] == [KEY]
    assert len(ask("partitions")) == 3


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"n,id\n1,{KEY}\n2,absent\n", "utf-8"),
        (f'n;ID\r\n1;"{KEY}"\r\n\r\n2;absent', "utf-8-sig"),
        (f"n\tid\r\n1\t{KEY}\r\n2\tabsent\r\n", "utf-16"),
    ],
)
def test_locates_the_keys_of_a_spreadsheet(keyhole, trips, tmp_path, text, encoding):
    (tmp_path / "keys.csv").write_bytes(text.encode(encoding))
    flags = ["--keys", tmp_path / "keys.csv", "--key-column", "id", "--missing", "--format", "csv"]
    rows = csv.DictReader(io.StringIO(keyhole("table", "locate", trips.folder, *flags).stdout))
    assert [(row["key"], row["partition"]) for row in rows] == [
        (KEY, "city=san_francisco"),
        ("absent", ""),
    ]


def test_an_empty_list_locates_nothing(keyhole, trips):
    assert keyhole("table", "locate", trips.folder, "--keys", "-", stdin="\n").stdout == ""


def test_aligns_columns_on_a_terminal(trips):
    heading, *rows = on_a_terminal("table", "files", trips.folder)
    assert heading.split() == [
        "partition",
        "file_id",
        "instant",
        "base_file",
        "base_size",
        "log_files",
    ]
    at = heading.index("file_id")
    assert [row[at:].split()[0] for row in rows] == [group[1] for group in expected_slices(trips)]
    assert json.loads(on_a_terminal("table", "partitions", trips.folder, "--format", "jsonl")[0])


def test_sync_fails_on_a_mismatch(keyhole, folder):
    table = edit.copy("mor_v8_trips", folder)
    keyhole("table", "sync", table.folder, "--validate")
    next(table.folder.glob("city=chennai/*.parquet")).unlink()
    keyhole("table", "sync", table.folder)
    assert lines(keyhole("table", "sync", table.folder, "--validate", status=1))[0]["missing"]

    time = list(completed(table))[-1]
    edit.erase(table, time, metadata=True)
    assert lines(keyhole("table", "sync", table.folder, status=1)) == [{"unsynced": [time]}]
    assert on_a_terminal("table", "sync", table.folder) == [f"unsynced  {time}"]
    assert "metadata+timeline" in keyhole("table", "files", table.folder).stderr
    assert "stale" in keyhole("table", "locate", table.folder, "--key", KEY, status=1).stderr
    assert lines(keyhole("table", "locate", table.folder, "--key", KEY, "--stale", "ok"))


def test_explains_wrong_usage(keyhole, trips, tmp_path):
    assert "partitions" in keyhole("table", status=2).stderr
    assert "partitions" in keyhole("table", "slices", trips.folder, status=2).stderr
    assert "fare" in keyhole("table", "files", trips.folder, "--where", "fair>1", status=2).stderr
    assert "no Hudi table" in keyhole("table", "files", tmp_path, status=1).stderr


def duckdb_example(serve, folder, where="fare > 40", columns="rider, fare"):
    example = re.search(r"```sql\n(.*?)```", (ROOT / "docs/tables.md").read_text(), re.DOTALL)[1]
    example = example.replace("fare > 40", where).replace("rider, fare", columns)
    return duckdb_rows(serve(folder).url, ORIGIN_CREDENTIALS, example)


def test_the_duckdb_example_reads_the_matching_rows_or_none(serve, folder, data, tmp_path):
    shutil.unpack_archive(data / "spark-written/cow102_4restored.zip", tmp_path)
    (folder.location / "lake").mkdir(parents=True, exist_ok=True)
    table = shutil.move(tmp_path / "cow102_4restored", folder.location / "lake/trips")
    spark = json.loads((data / "spark-written/cow102_4restored.json").read_text())
    files = [table / found["partition"] / found["base_file"] for found in spark["slices"]]
    fares = sorted(fare for file in files for fare in pq.read_table(file)["fare"].to_pylist())
    assert [fare for _, fare in duckdb_example(serve, folder)] == [f for f in fares if f > 40] != []
    assert duckdb_example(serve, folder, "fare > 1e30", "count(rider), max(fare) AS fare") == [
        (0, None)
    ]


def test_the_duckdb_example_stops_at_a_slice_with_logs(serve, folder, trips, capfd):
    folder.put_tree("lake/trips", trips.folder)
    with pytest.raises(subprocess.CalledProcessError):
        duckdb_example(serve, folder, "fare > 0")
    assert "needs a Hudi reader" in capfd.readouterr().err
