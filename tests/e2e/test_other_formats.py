"""Real Iceberg and Delta tables, read through the cache while they are appended to."""

import deltalake
import polars
import pyarrow
import pyiceberg.manifest
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import StaticTable

from support.readers import duckdb_rows
from support.stores import ORIGIN_CREDENTIALS as CREDENTIALS

ROWS_A_COMMIT = 500

pytestmark = pytest.mark.filterwarnings("ignore:Iceberg scan planning", "ignore:The pyarrow engine")


def batch(number):
    ids = range(number * ROWS_A_COMMIT, (number + 1) * ROWS_A_COMMIT)
    return pyarrow.table({"id": list(ids), "note": [f"note {n}" for n in ids]})


def duckdb_ids(endpoint, files):
    """The build of DuckDB that has httpfs reads no table format, so it is given the files."""
    return [
        row[0]
        for row in duckdb_rows(endpoint, CREDENTIALS, f"SELECT id FROM read_parquet({files})")
    ]


class Iceberg:
    def __init__(self, minio, folder):
        catalog = SqlCatalog(
            "lake",
            uri=f"sqlite:///{folder}/catalog.db",
            warehouse="s3://lake/iceberg",
            **self.options(minio.location),
        )
        catalog.create_namespace("db")
        self.table = catalog.create_table("db.t", batch(0).schema)

    @staticmethod
    def options(endpoint):
        return {
            "s3.endpoint": endpoint,
            "s3.region": CREDENTIALS.region,
            "s3.access-key-id": CREDENTIALS.key_id,
            "s3.secret-access-key": CREDENTIALS.secret,
        }

    def append(self, rows):
        self.table.append(rows)

    def ids(self, reader, endpoint):
        # PyIceberg remembers manifests in the process, which a new job would not.
        pyiceberg.manifest._manifest_cache.clear()
        table = StaticTable.from_metadata(self.table.metadata_location, self.options(endpoint))
        if reader == "duckdb":
            return duckdb_ids(endpoint, [task.file.file_path for task in table.scan().plan_files()])
        if reader == "polars":
            scan = polars.scan_iceberg(table, storage_options=self.options(endpoint))
            return scan.collect()["id"].to_list()
        return table.scan().to_arrow()["id"].to_pylist()


class Delta:
    PATH = "s3://lake/delta"

    def __init__(self, minio, _):
        self.location = minio.location

    @staticmethod
    def options(endpoint):
        return {
            "aws_endpoint_url": endpoint,
            "aws_allow_http": "true",
            "aws_region": CREDENTIALS.region,
            "aws_access_key_id": CREDENTIALS.key_id,
            "aws_secret_access_key": CREDENTIALS.secret,
        }

    def append(self, rows):
        options = self.options(self.location)
        deltalake.write_deltalake(self.PATH, rows, mode="append", storage_options=options)

    def ids(self, reader, endpoint):
        options = self.options(endpoint)
        if reader == "polars":
            return polars.read_delta(self.PATH, storage_options=options)["id"].to_list()
        table = deltalake.DeltaTable(self.PATH, storage_options=options)
        if reader == "duckdb":
            return duckdb_ids(endpoint, table.file_uris())
        return table.to_pyarrow_table()["id"].to_pylist()


@pytest.mark.parametrize("reader", ["pyarrow", "polars", "duckdb"])
@pytest.mark.parametrize(
    ("table_format", "flags", "share_again"),
    # Delta's log is numbered, so by default it is read each time.
    [(Iceberg, [], 0), (Delta, [], 0.75), (Delta, ["--cache-kinds", "data,numbered"], 0.2)],
)
def test_the_same_rows_for_fewer_calls(
    serve, counted_minio, minio, tmp_path, table_format, flags, share_again, reader
):
    minio.create_bucket("lake")
    table = table_format(minio, tmp_path)

    def calls_to_read(endpoint, commits):
        counted_minio.reset()
        assert sorted(table.ids(reader, endpoint)) == list(range(commits * ROWS_A_COMMIT))
        return len(counted_minio.calls)

    for number in range(4):
        table.append(batch(number))
    direct = calls_to_read(counted_minio.location, 4)
    proxy = serve(counted_minio, "--cache-ttl", "1h", *flags)
    first, second = calls_to_read(proxy.url, 4), calls_to_read(proxy.url, 4)
    table.append(batch(4))
    appended = calls_to_read(proxy.url, 5)
    print(f"{table_format.__name__} {flags}, {reader}: {direct=} {first=} {second=} {appended=}")
    assert first <= direct
    assert second <= direct * share_again
    assert appended < direct
