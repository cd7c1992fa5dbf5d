"""Real S3 readers, with the settings that docs/readers.md gives for each. boto3 is in access.py."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import hudi
import obstore.store
import pyarrow
import pyarrow.fs

from .needs import ROOT, missing, program
from .process import environment


def aws_cli(endpoint, credentials, *args):
    command = [sys.executable, "-m", "awscli", "--endpoint-url", endpoint, *map(str, args)]
    return subprocess.check_output(command, env=environment(credentials.env), timeout=120)


def rclone(endpoint, credentials, *args):
    """Runs it with a remote named `keyhole`."""
    settings = {
        "TYPE": "s3",
        "PROVIDER": "Other",
        "ENDPOINT": endpoint,
        "ACCESS_KEY_ID": credentials.key_id,
        "SECRET_ACCESS_KEY": credentials.secret,
    }
    env = environment({f"RCLONE_CONFIG_KEYHOLE_{name}": v for name, v in settings.items()})
    command = [program("rclone"), "--quiet", "--retries", "1", *map(str, args)]
    return subprocess.check_output(command, env=env, timeout=120)


def obstore_bucket(endpoint, credentials, bucket):
    return obstore.store.S3Store(
        bucket,
        endpoint=endpoint,
        access_key_id=credentials.key_id,
        secret_access_key=credentials.secret,
        region=credentials.region,
        client_options={"allow_http": True},
    )


def pyarrow_filesystem(endpoint, credentials):
    return pyarrow.fs.S3FileSystem(
        endpoint_override=urlsplit(endpoint).netloc,
        scheme="http",
        access_key=credentials.key_id,
        secret_key=credentials.secret,
        region=credentials.region,
    )


def duckdb_program():
    duckdb = ROOT / "build/duckdb/bin/duckdb"
    if not duckdb.is_file():
        missing("DuckDB with httpfs is not in build/duckdb; scripts/test installs it with conda")
    return duckdb


def duckdb_rows(endpoint, credentials, sql, timeout=120):
    """The rows that `sql` gives, as tuples."""
    script = f"""
.mode trash
        SET autoinstall_known_extensions = false;
        LOAD httpfs;
        CREATE SECRET (
            TYPE s3, ENDPOINT '{urlsplit(endpoint).netloc}', URL_STYLE 'path', USE_SSL false,
            KEY_ID '{credentials.key_id}', SECRET '{credentials.secret}',
            REGION '{credentials.region}');
.mode jsonlines
        {sql};"""
    command = [
        duckdb_program(),
        "-bail",
        "-unsigned",
    ]  # Only DuckDB's makers can sign an extension.
    output = subprocess.check_output(
        command, input=script, env=environment(), text=True, timeout=timeout
    )
    return [tuple(json.loads(line).values()) for line in output.splitlines() if line]


def hudi_rows(endpoint, credentials, base_path):
    """The rows of a table's latest snapshot, in a fixed order."""
    options = {
        "aws_endpoint": endpoint,
        "aws_allow_http": "true",
        "aws_access_key_id": credentials.key_id,
        "aws_secret_access_key": credentials.secret,
        "aws_region": credentials.region,
    }
    table = hudi.HudiTableBuilder.from_base_uri(f"s3://{base_path}").with_options(options).build()
    return pyarrow.Table.from_batches(table.read()).sort_by("_hoodie_record_key").to_pylist()
