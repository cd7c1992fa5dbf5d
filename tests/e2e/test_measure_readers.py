"""Real readers under `keyhole measure`, with no edit that points them at it.

Each would go to AWS if it ignored the environment, so each first checks where it is pointed, or has
a loopback address to go to instead.
"""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from pyiceberg.catalog import load_catalog

from support import needs, readers
from support.process import binary, environment, free_port
from support.stores import ORIGIN_CREDENTIALS

ROWS = pyarrow.table({"id": range(1000)})
S3FS = Path(sys.prefix) / "s3fs"

SCRIPTS = {
    "boto3": """import boto3
body = boto3.client("s3").get_object(Bucket="lake", Key="rows.parquet")["Body"].read()
print(count(body))""",
    "obstore": """import obstore.store
print(count(obstore.store.S3Store("lake").get("rows.parquet").bytes()))""",
    "polars": """import polars
print(len(polars.read_parquet("s3://lake/rows.parquet")))""",
    "s3fs": f"""import sys; sys.path.insert(0, "{S3FS}")
import s3fs
print(count(s3fs.S3FileSystem().cat("lake/rows.parquet")))""",
    "pyarrow": """import pyarrow.fs
probe, _ = pyarrow.fs.FileSystem.from_uri("s3://lake?region=us-east-1")
assert "127.0.0.1" in probe.__reduce__()[1][0]["endpoint_override"]
print(len(pyarrow.parquet.read_table("s3://lake/rows.parquet")))""",
}
PRELUDE = """import io, pyarrow.parquet
def count(body): return pyarrow.parquet.ParquetFile(io.BytesIO(body)).metadata.num_rows
"""


@pytest.fixture
def measured(keyhole, counted_minio, minio, tmp_path):
    """Runs a command, checks that all its requests were counted, and returns what it printed."""
    file = io.BytesIO()
    pyarrow.parquet.write_table(ROWS, file)
    minio.put("lake/rows.parquet", file.getvalue())

    def run(*command, env=None):
        nowhere = {"https_proxy": f"http://127.0.0.1:{free_port()}", "AWS_REGION": "us-east-1"}
        flags = ("--origin", counted_minio.location, "--save", tmp_path / "run.json")
        env = counted_minio.env | nowhere | (env or {})
        result = keyhole("measure", *flags, "--", *command, env=env, timeout=120)
        calls = json.loads((tmp_path / "run.json").read_text())["total"]["calls"]
        assert calls == len(counted_minio.calls) > 0
        assert "WARNING" not in result.stderr
        return result.stdout.strip()

    return run


@pytest.mark.parametrize("reader", SCRIPTS)
def test_python_readers(measured, reader):
    if reader == "s3fs" and not S3FS.is_dir():
        needs.missing(f"s3fs is not in {S3FS}; scripts/test installs it")
    assert measured(sys.executable, "-c", PRELUDE + SCRIPTS[reader]) == "1000"


def test_the_aws_cli(measured):
    assert "rows.parquet" in measured(sys.executable, "-m", "awscli", "s3", "ls", "s3://lake/")


def test_rclone(measured, tmp_path):
    config = tmp_path / "rclone.conf"
    remote = "[aws]\ntype = s3\nprovider = Other\nenv_auth = true\n"
    config.write_text(f"{remote}endpoint = http://127.0.0.1:{free_port()}\n")
    assert (
        measured(needs.program("rclone"), "--config", config, "lsf", "aws:lake") == "rows.parquet"
    )


def test_duckdb(measured):
    sql = """SET autoinstall_known_extensions = false; LOAD httpfs;
        SELECT error('not pointed') WHERE current_setting('s3_endpoint') NOT LIKE 'localhost:%';
        SELECT sum(id) FROM 's3://lake/rows.parquet';"""
    flags = ("-bail", "-unsigned", "-noheader", "-list", "-c")
    assert measured(readers.duckdb_program(), *flags, sql) == str(sum(range(1000)))


def test_hudi(measured, minio, real_table):
    minio.put_tree("lake/trips", real_table("mor_v8_trips").folder)
    script = """import hudi
print(sum(map(len, hudi.HudiTableBuilder.from_base_uri("s3://lake/trips").build().read())))"""
    assert measured(sys.executable, "-c", script) == "6"


@pytest.mark.parametrize("name", ["default", "prod"])
def test_pyiceberg(measured, minio, tmp_path, name):
    uri = f"sqlite:///{tmp_path}/catalog"
    direct = {
        "s3.endpoint": minio.location,
        "s3.region": "us-east-1",
        "s3.access-key-id": ORIGIN_CREDENTIALS.key_id,
        "s3.secret-access-key": ORIGIN_CREDENTIALS.secret,
    }
    catalog = load_catalog(name, uri=uri, warehouse="s3://lake/ice", **direct)
    catalog.create_namespace("db")
    catalog.create_table("db.rows", ROWS.schema).append(ROWS)
    script = f"""from pyiceberg.catalog import load_catalog
catalog = load_catalog("{name}", uri="{uri}")
assert "127.0.0.1" in catalog.properties["s3.endpoint"] and catalog.properties["s3.region"]
print(len(catalog.load_table("db.rows").scan().to_arrow()))"""
    env = {"PYICEBERG_CATALOG__PROD__TYPE": "sql"}
    assert measured(sys.executable, "-c", script, env=env) == "1000"


def test_a_reader_that_goes_around_the_proxy_is_noticed(origin):
    origin.put("lake/k", b"abc")
    script = f"""import os, sys, pyarrow.fs
through = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])
around = pyarrow.fs.S3FileSystem(endpoint_override="{origin.location}")
for each in through, around:
    each.get_file_info("lake/k")
sys.stdin.read()"""
    command = [binary(), "measure", "--origin", origin.location, "--"]
    command += ["timeout", "60", sys.executable, "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(origin.env), **pipes) as process:
        warning = process.stderr.readline()
        process.stdin.close()
        rest = process.stderr.read()
    assert f"127.0.0.1 port {origin.location.rpartition(':')[2]}" in warning
    assert 'S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"])' in rest
    assert process.returncode == os.EX_OK
