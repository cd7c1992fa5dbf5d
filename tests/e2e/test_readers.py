"""Real clients get through the proxy, with auth on, what they get from MinIO directly."""

import io
import json
import urllib.request

import obstore
import pyarrow
import pyarrow.parquet
import pytest

from support import readers
from support.access import READER, WRITER, boto, section
from support.samples import DATA, INDEX, MIB, noise, write_hfile
from support.stores import ORIGIN_CREDENTIALS

ODD_KEY = "t/city=São Paulo/a+b 100%.bin"
HASHED_KEY = "q+1/Zw==+A/="
ROWS = pyarrow.table({"id": range(50_000), "name": [f"name {n % 977}" for n in range(50_000)]})


@pytest.fixture
def proxied(serve, minio, tmp_path):
    """The endpoint and credentials that a reader is given."""
    return serve(
        minio, "--clients", READER.write_clients_file(tmp_path / "ini", "lake")
    ).url, READER


@pytest.fixture
def both_ways(minio, proxied):
    """Runs `read(endpoint, credentials)` directly, then cold and warm through the proxy."""

    def run(read):
        direct = read(minio.location, ORIGIN_CREDENTIALS)
        assert read(*proxied) == direct
        assert read(*proxied) == direct
        return direct

    return run


@pytest.fixture
def parquet(minio):
    for city in "a b", "c+d":
        file = io.BytesIO()
        pyarrow.parquet.write_table(ROWS, file, row_group_size=10_000)
        minio.put(f"lake/rows/city={city}/0.parquet", file.getvalue())


def test_boto3(minio, both_ways):
    objects = {INDEX[5:]: noise(9 * MIB), ODD_KEY: b"odd", DATA[5:]: noise(1000)}
    uploader = boto(minio.location, ORIGIN_CREDENTIALS)
    minio.create_bucket("lake")
    for key, body in objects.items():
        uploader.put_object(Bucket="lake", Key=key, Body=body)  # With a checksum, which it checks.

    def read(*access):
        s3, found = boto(*access), {}
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket="lake", MaxKeys=2):
            for key in (entry["Key"] for entry in page["Contents"]):
                named, download = {"Bucket": "lake", "Key": key}, io.BytesIO()
                s3.download_fileobj("lake", key, download)
                found[key] = download.getvalue()
                assert s3.get_object(**named)["Body"].read() == found[key]
                assert s3.get_object(**named, Range="bytes=1-2")["Body"].read() == found[key][1:3]
                with urllib.request.urlopen(s3.generate_presigned_url("get_object", named)) as body:
                    assert body.read() == found[key]
        with pytest.raises(s3.exceptions.NoSuchKey):
            s3.get_object(Bucket="lake", Key="absent")
        return found

    assert both_ways(read) == objects


def test_aws_cli(minio, proxied, tmp_path):
    objects = {INDEX: noise(20 * MIB), DATA: noise(9 * MIB), f"lake/{ODD_KEY}": b"odd"}
    for path, body in objects.items():
        minio.put(path, body)
    listing = ("s3", "ls", "--recursive", "s3://lake/")
    direct = readers.aws_cli(minio.location, ORIGIN_CREDENTIALS, *listing)
    assert len(direct.splitlines()) == 3
    assert readers.aws_cli(*proxied, *listing) == direct
    assert readers.aws_cli(*proxied, "s3", "cp", f"s3://{INDEX}", "-") == objects[INDEX]
    readers.aws_cli(*proxied, "s3", "sync", "s3://lake", tmp_path / "lake")
    assert {path: (tmp_path / path).read_bytes() for path in objects} == objects


def test_rclone_reads(minio, both_ways, proxied, tmp_path):
    objects = {INDEX: noise(3 * MIB), DATA: noise(MIB), f"lake/{ODD_KEY}": b"odd"}
    for path, body in objects.items():
        minio.put(path, body)
    listing = both_ways(
        lambda *access: readers.rclone(*access, "lsf", "-R", "--files-only", "keyhole:lake")
    )
    assert len(listing.splitlines()) == 3
    assert readers.rclone(*proxied, "cat", f"keyhole:{INDEX}") == objects[INDEX]
    readers.rclone(*proxied, "copy", "keyhole:lake", tmp_path / "lake")
    assert {path: (tmp_path / path).read_bytes() for path in objects} == objects


def test_rclone_uploads_although_it_first_creates_the_bucket(serve, minio, tmp_path):
    minio.create_bucket("lake")
    (tmp_path / "clients").write_text(section("w", WRITER, allow="lake", write="lake/t"))
    (tmp_path / "file").write_bytes(b"content")
    proxy = serve(minio, "--writes", "pass", "--clients", tmp_path / "clients", ledger=True)
    readers.rclone(proxy.url, WRITER, "copyto", tmp_path / "file", "keyhole:lake/t/file")
    assert minio.client.get("/lake/t/file").ok().body == b"content"
    assert "CreateBucket" in [record["op"] for record in proxy.ledger()]


def test_obstore(minio, both_ways):
    body = noise(3 * MIB)
    for path in INDEX, DATA:
        minio.put(path, body)

    def read(*access):
        store, found = readers.obstore_bucket(*access, "lake"), []
        for entry in obstore.list(store).collect():
            path = entry["path"]
            assert obstore.head(store, path)["e_tag"] == entry["e_tag"]
            found += obstore.get_ranges(store, path, starts=[5, 2 * MIB], ends=[10, 2 * MIB + 5])
            found.append(obstore.get(store, path, options={"range": {"suffix": 9}}).bytes())
            found.append(obstore.get(store, path).bytes())
        return list(map(bytes, found))

    assert both_ways(read) == 2 * [body[5:10], body[2 * MIB :][:5], body[-9:], body]


@pytest.mark.usefixtures("parquet")
def test_pyarrow(both_ways):
    def read(*access):
        filesystem = readers.pyarrow_filesystem(*access)
        rows = pyarrow.parquet.read_table("lake/rows", filesystem=filesystem, partitioning=None)
        return rows.sort_by("id")

    assert both_ways(read) == pyarrow.concat_tables([ROWS, ROWS]).sort_by("id")


@pytest.mark.usefixtures("parquet")
def test_duckdb(both_ways):
    query = """SELECT city, count(DISTINCT name), sum(id)::BIGINT FROM 's3://lake/rows/*/*.parquet'
        WHERE id >= 20000 GROUP BY city ORDER BY city"""
    rows = both_ways(lambda *access: readers.duckdb_rows(*access, query))
    assert rows == [(city, 977, sum(range(20_000, 50_000))) for city in ("a b", "c+d")]


def test_hudi(minio, both_ways, real_table):
    minio.put_tree("lake/trips", real_table("mor_v8_trips").folder)
    rows = both_ways(lambda *access: readers.hudi_rows(*access, "lake/trips"))
    assert len(rows) == 6  # Eight rows were inserted, three updated and two deleted.


def test_boto3_and_duckdb_read_a_virtual_object(minio, proxied):
    minio.put(INDEX, write_hfile([(b"a", b"no"), (HASHED_KEY.encode(), b"yes"), (b"z", b"no")]))
    path = f"{INDEX}/@keyhole/key={HASHED_KEY}"
    body = boto(*proxied).get_object(Bucket="lake", Key=path[5:])["Body"]
    assert json.load(body) == {"key": HASHED_KEY, "value": "yes"}
    query = f"SELECT key, value FROM read_ndjson('s3://{path}', hive_partitioning = false)"
    assert readers.duckdb_rows(*proxied, query) == [(HASHED_KEY, "yes")]
