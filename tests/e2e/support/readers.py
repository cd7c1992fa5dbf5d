"""Real S3 readers, with the settings that docs/readers.md gives for each."""

import importlib.resources
import subprocess
import sys
from urllib.parse import urlsplit

import boto3
import botocore.config
import duckdb
import hudi
import obstore.store
import pyarrow
import pyarrow.fs

from .process import environment


def boto3_client(endpoint, credentials):
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=credentials.key_id,
        aws_secret_access_key=credentials.secret,
        region_name=credentials.region,
        config=botocore.config.Config(signature_version="s3v4"),
    )


def aws_cli(endpoint, credentials, *args):
    command = [sys.executable, "-m", "awscli", "--endpoint-url", endpoint, *map(str, args)]
    return subprocess.check_output(command, env=environment(credentials.env), timeout=120)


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


def duckdb_connection(endpoint, credentials):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    extensions = importlib.resources.files("duckdb_extension_httpfs") / "extensions"
    connection.load_extension(f"{extensions}/v{duckdb.__version__}/httpfs.duckdb_extension")
    connection.execute(f"""
        CREATE SECRET (
            TYPE s3, ENDPOINT '{urlsplit(endpoint).netloc}', URL_STYLE 'path', USE_SSL false,
            KEY_ID '{credentials.key_id}', SECRET '{credentials.secret}',
            REGION '{credentials.region}')""")
    return connection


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
