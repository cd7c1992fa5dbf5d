"""The audit's findings and predictions."""

import io
import json
import random
import subprocess
import sys
import uuid

import pyarrow
import pyarrow.parquet
import pytest

from support import readers
from support.access import READER
from support.metering import access_line, audit, ledger_line
from support.process import environment
from support.samples import MIB, noise

READ, WRITE = 0.0004 / 1000, 0.005 / 1000
PROPERTIES = "t/.hoodie/hoodie.properties"


def base_file(n):
    """A name as Hudi gives it, which can never mean other bytes."""
    return f"t/p/{uuid.UUID(int=n, version=4)}-0_1-2-3_20250301000000000.parquet"


def get(key, start, length, size=10 * MIB, **fields):
    ranges = [[start, length]]
    rounds = [{"why": "data", "size": size, "wanted": ranges, "missing": ranges, "read": ranges}]
    return ledger_line(key, size=length, status=206, object_size=size, rounds=rounds, **fields)


def call(op, key, kind, status=200, **fields):
    return ledger_line(key, size=0, op=op, status=status, **{f"calls_{kind}": 1}, **fields)


def head(key, status=200, **fields):
    return call("HeadObject", key, "head", status, **fields)


def listing(prefix, **fields):
    return call("ListObjectsV2", prefix, "list", calls_unbilled=0, **fields)


def put(key, size, **fields):
    return call("PutObject", key, "write", bytes_uploaded=size, **fields)


def findings(lines, *flags):
    return {each["kind"]: each for each in audit("-", *flags, stdin="".join(lines))["findings"]}


def predictions(*args, **options):
    return {each["name"]: each for each in audit(*args, **options)["predictions"]}


PATTERNS = {
    "absent-files": ([head(f"t/{n}", 404) for n in range(12)], 12 * READ),
    "billed-errors": ([head("t/secret", 403)] * 12, 12 * READ),
    "folder-probes": ([listing(f"t/{n}/", listing="max-keys=2") for n in range(12)], 12 * WRITE),
    "repeated-listings": ([listing("t/")] * 13, 12 * WRITE),
    "folder-walks": ([listing("t/", listing=f"marker={n}") for n in range(12)], 12 * WRITE),
    "repeated-heads": ([head("t/a")] * 13, 12 * READ),
    "head-before-get": ([head(f"t/{n}") + get(f"t/{n}", 0, 9) for n in range(12)], 12 * READ),
    "repeated-footers": ([get("t/a", 10 * MIB - 8, 8)] * 13, 12 * READ),
    "repeated-reads": ([get("t/a", 0, 99)] + [get("t/a", n, 9) for n in range(12)], 12 * READ),
    "split-reads": ([get("t/a", 9 * n, 9) for n in range(13)], 12 * READ),
    "small-files": ([get(f"t/{n}", 0, 9, size=9) for n in range(12)], 12 * READ),
    "small-writes": ([put(f"t/{n}", 9) for n in range(12)] + [put("t/a", MIB)], 12 * WRITE),
    "copies": ([call("CopyObject", f"t/{n}", "write") for n in range(12)], 12 * WRITE),
}


@pytest.mark.parametrize("kind", PATTERNS)
def test_each_pattern_has_its_finding_and_no_other(kind):
    lines, usd = PATTERNS[kind]
    found = findings(lines)
    assert {name: each["usd"] for name, each in found.items()} == {kind: pytest.approx(usd)}
    assert found[kind]["change"]
    assert 0 <= found[kind]["usd_saved"] <= found[kind]["usd_saved_at_best"] <= usd * 1.0001


def test_the_prices_rank_the_findings_and_do_not_choose_them(tmp_path):
    lines = [
        line.replace('"t/', f'"{kind}/') for kind, (each, _) in PATTERNS.items() for line in each
    ]
    free = tmp_path / "free"
    free.write_text("get_per_1000 = 0\nlist_per_1000 = 0\nper_gb = 0\n")
    for prices in "s3-standard", "gcs", "s3-internet", free:
        found = findings(lines, "--prices", prices)
        assert found.keys() == PATTERNS.keys()
        costs = [each["usd"] for each in found.values()]
        assert costs == sorted(costs, reverse=True)


def test_a_file_that_changes_is_never_advised_as_immutable():
    writer = [put("t/x", MIB)]
    found = findings(writer + [head(PROPERTIES), get(PROPERTIES, 0, 9, size=9)] * 20)
    for kind in "repeated-heads", "repeated-reads":
        assert found[kind]["change"] == "keyhole serve --writes pass --sole-writer lake/t"
        assert "only if every write" in found[kind]["advice"]

    expiry = [access_line("S3.EXPIRE.OBJECT")]
    found = findings(writer + expiry + [head(PROPERTIES)] * 20)
    assert "keyhole" not in found["repeated-heads"]["change"]

    # Where nothing is written, the writers must be elsewhere.
    found = findings([get("t/a.parquet", 0, 9)] * 20)
    assert "keyhole" not in found["repeated-reads"]["change"]


def test_a_disk_is_advised_only_where_bytes_cost_money():
    lines = [get("t/a.parquet", 0, MIB)] * 20
    assert "--cache-dir" in findings(lines, "--prices", "s3-nat")["repeated-reads"]["change"]
    assert "--cache-dir" not in findings(lines)["repeated-reads"]["change"]


def test_staleness_is_predicted_only_for_clients_that_never_write():
    lines = [listing("t/", client="dashboard")] * 10 + [listing("u/", client="etl")] * 10
    predicted = predictions("-", stdin="".join(lines) + put("u/a", 9, client="etl"))
    assert (predicted["default"]["calls"], predicted["max-staleness"]["calls"]) == (21, 12)


def test_advice_to_allow_staleness_warns_of_writers():
    verdict = audit("-", stdin=listing("t/") * 20)["verdict"]
    assert "--max-staleness" in verdict
    assert "jobs that write by another way" in verdict


def test_a_write_an_old_answer_or_a_small_cache_ends_the_hits():
    def calls(lines, *flags):
        return predictions("-", *flags, stdin="".join(lines))["default"]["calls"]

    a, b = (get(base_file(n), 0, MIB) for n in (1, 2))
    assert calls([a, b, a, b]) == 2
    assert calls([a, b, a, b], "--cache-size", "1MiB") == 4
    assert calls([a, call("CopyObject", base_file(1), "write"), a]) == 3
    late = get(base_file(1), 0, MIB, second=70)
    assert calls([a, late]) == 2
    assert calls([a, listing("t/p/", second=50), late]) == 2  # The listing renews the file.


def test_a_log_without_ranges_gives_labelled_bounds(keyhole):
    log = "".join(access_line(key=base_file(1), sent=n, size=MIB) for n in range(1, 11))
    default = predictions("-", stdin=log)["default"]
    assert (default["bounds"], default["calls"], default["at_best"]["calls"]) == (True, 10, 1)
    assert "1 to 10" in keyhole("audit", "-", stdin=log).stdout

    whole = access_line(key=base_file(1), sent=MIB, size=MIB) + log
    default = predictions("-", stdin=whole)["default"]
    assert (default["bounds"], default["calls"]) == (False, 1)


def test_a_file_shows_the_ranges_read_and_read_again():
    lines = [get("t/a", *each) for each in ((0, 100), (500, 100), (50, 500), (900, 5))]
    (file,) = audit("-", stdin="".join(lines))["files"]
    assert (file["reads"], file["bytes_read"], file["bytes_read_again"]) == (4, 705, 100)
    assert (file["read"], file["read_again"]) == ([[0, 600], [900, 5]], [[50, 50], [500, 50]])


def run_job(proxy):
    """Reads as S3A does, with a HEAD before each GET, and writes and lists now and then."""
    choose, files = random.Random(1), [base_file(n) for n in range(8)]
    for step in range(150):
        key = choose.choice([*files, PROPERTIES])
        proxy.head(f"/lake/{key}").ok()
        start = 0 if key == PROPERTIES else choose.choice((0, 100_000, 299_000))
        proxy.get(f"/lake/{key}", {"range": f"bytes={start}-{start + 499}"}).ok(206)
        if step % 10 == 0:
            proxy.get("/lake?list-type=2&delimiter=/&prefix=t/p/").ok()
            proxy.head(f"/lake/t/.hoodie/absent-{step % 20}").ok(404)
        if step % 50 == 0 and proxy.may_write:
            files.append(base_file(100 + step))
            proxy.request("PUT", f"/lake/{files[-1]}", body=noise(300_000)).ok()
    proxy.stop()


@pytest.mark.parametrize(
    ("name", "may_write"),
    [("default", True), ("disk", True), ("max-staleness", False), ("sole-writer", True)],
)
def test_predicted_calls_are_those_of_a_real_run(serve, minio, tmp_path, name, may_write):
    def run(*flags):
        minio.clear()
        minio.put(f"lake/{PROPERTIES}", noise(500))
        for n in range(8):
            minio.put(f"lake/{base_file(n)}", noise(300_000))
        proxy = serve(minio, *flags, *["--writes", "pass"] * may_write, ledger=True)
        proxy.may_write = may_write
        run_job(proxy)
        return proxy.ledger_path

    observed = run("--observe")
    predicted = predictions(observed)[name]
    flags = predicted["flags"].replace("/var/cache/keyhole", str(tmp_path / "cache")).split()
    real = audit(run(*flags))["total"]["calls"]
    assert real < audit(observed)["total"]["calls"] / 2
    assert predicted["calls"] == pytest.approx(real, rel=0.1, abs=3)


def query_with_duckdb(endpoint):
    for where in "id % 7 = 0", "id > 30000", "name = 'name 5'":
        sql = f"SELECT count(name) FROM 's3://lake/rows/*/*.parquet' WHERE {where}"
        readers.duckdb_rows(endpoint, READER, sql)


def query_with_polars(endpoint):
    options = {"aws_endpoint_url": endpoint, "aws_allow_http": "true"}
    script = f"""import polars as pl
for where in pl.col("id") % 7 == 0, pl.col("id") > 30000, pl.col("name") == "name 5":
    rows = pl.scan_parquet("s3://lake/rows/*/*.parquet", storage_options={json.dumps(options)})
    rows.filter(where).select(pl.col("name").count()).collect()"""
    env = environment(READER.env | {"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": endpoint})
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=120)


@pytest.mark.parametrize("query", [query_with_duckdb, query_with_polars])
def test_a_real_readers_bill_is_explained_and_predicted(serve, folder, query):
    table = pyarrow.table({"id": range(50_000), "name": [f"name {n % 977}" for n in range(50_000)]})
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, row_group_size=10_000)
    for n in range(12):
        folder.put(f"lake/rows/day={n % 3}/{n}.parquet", file.getvalue())

    def run(*flags):
        proxy = serve(folder, *flags, ledger=True)
        query(proxy.url)
        proxy.stop()
        return audit(proxy.ledger_path)

    report = run("--observe")
    assert 0.8 <= report["usd_explained"] / report["total"]["usd"] <= 1.0001
    (predicted,) = (each for each in report["predictions"] if each["name"] == "max-staleness")
    real = run(*predicted["flags"].split())["total"]["calls"]
    assert predicted["calls"] == pytest.approx(real, rel=0.1)
