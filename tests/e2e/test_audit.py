"""`keyhole audit` on ledgers and access logs."""

import csv
import gzip
import io
import random
import re

import duckdb
import pytest
import zstandard

from support import faults
from support.client import url
from support.hfile import HFile
from support.metering import HOSTILE, access_line, audit, documented, ledger_line, rows, spent
from support.samples import DATA, GIB, INDEX, MIB, noise, text_file

HFILE = INDEX.removeprefix("lake/")
DEEP = "hfile/hudi_1_0_hbase_2_4_13_1KB_GZ_10000_large_keys_deep_index.hfile"

# Two hours of a reader that downloads an index, asks about one file, and lists in a burst.
LOG = "".join(
    [access_line(key="t/city=a b/1.parquet", sent=GIB, size=2 * GIB)]
    + [access_line(key=HFILE, second=7200, sent=MIB, size=MIB)] * 4
    + [access_line("REST.HEAD.OBJECT", HFILE, second=60, size=MIB)] * 30
    + [access_line("REST.GET.BUCKET", "t/.hoodie/", second=3600, sent=100)] * 200
    + [access_line("REST.PUT.OBJECT", "other/x", second=10, size=5)]
    + [access_line("REST.DELETE.OBJECT", "other/x", second=11)]
)
LOG_SPENT = (236, GIB + 4 * MIB + 20_000)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "access.log"
    path.write_text(LOG)
    return path


def test_an_access_log_is_priced_and_broken_down(log):
    report = audit(log, "--prices", "s3-internet")
    usd = (35 * 0.0004 + 201 * 0.005) / 1000 + LOG_SPENT[1] / GIB * 0.09
    assert (report["total"]["requests"], spent(report["total"])) == (237, LOG_SPENT)
    assert report["total"]["usd"] == pytest.approx(usd)
    assert report["usd_per_month"] == pytest.approx(usd * 12 * 30)
    assert report["total"]["amplification"] is None

    calls = {
        "area": {"data": 2, "metadata": 34, "timeline": 200},
        "table": {"lake/t": 235, "": 1},
        "index": {"lake/t/.hoodie/metadata/record_index": 34},
        "requester": {"arn:aws:iam::123456789012:user/etl": 236},
        "agent": {"Hadoop 3.4.1, aws-sdk-java/2.24.6": 236},
        "hour": {"2025-03-01T00:00Z": 32, "2025-03-01T01:00Z": 200, "2025-03-01T02:00Z": 4},
    }
    for dimension, expected in calls.items():
        assert {name: row["calls"] for name, row in rows(report, dimension).items()} == expected
    assert report["by_object"][0]["name"] == "lake/t/city=a b/1.parquet"
    assert {finding["kind"]: finding["usd"] for finding in report["findings"]} == pytest.approx(
        {
            "whole-file-downloads": 4 * 0.0004 / 1000 + 4 * MIB / GIB * 0.09,
            "repeated-heads": 29 * 0.0004 / 1000,
            "repeated-listings": 199 * (0.005 / 1000 + 100 / GIB * 0.09),
            "listing-storm": 200 * 0.005 / 1000,
        }
    )


def test_every_format_keeps_the_latest_hours(keyhole, log):
    assert rows(audit(log, "--top", 1), "hour").keys() == {"2025-03-01T02:00Z"}
    for flags in (), ("--csv",):
        report = keyhole("audit", log, "--top", 1, *flags).stdout
        assert re.findall(r"T\d\d:00Z", report.partition("hour")[2]) == ["T02:00Z"]


def test_ordinary_traffic_has_no_findings():
    lines = [access_line(key=f"t/{n}.parquet", sent=99 * MIB, size=99 * MIB) for n in range(50)]
    report = audit("-", stdin=access_line("REST.GET.BUCKET") + "".join(lines))
    assert report["findings"] == []
    assert "would save nothing" in report["verdict"]


def test_the_report_states_its_prices(keyhole, log):
    words = " ".join(keyhole("audit", log, "--prices", "s3-express").stdout.split())
    for phrase in "$0.00003 per 1,000 GET", "list prices", "Not priced: storage, KMS", "a month":
        assert phrase in words


def test_a_prices_file_as_saved_on_windows(keyhole, log, tmp_path):
    prices = tmp_path / "prices.ini"
    text = "; ours\r\n\r\nGET_per_1000 = $1\r\nlist_per_1000=2\r\nPer_GB = $0.09\r\n"
    prices.write_bytes(text.encode("utf-16"))
    usd = audit(log, "--prices", prices)["total"]["usd"]
    assert usd == pytest.approx(0.435 + LOG_SPENT[1] / GIB * 0.09)
    prices.write_text("get_per_1000 = 1\nper_gb = cheap\n")
    assert "line 2" in keyhole("audit", log, "--prices", prices, status=2).stderr


def test_since_is_inclusive_and_until_is_not(log):
    period = ("--since", "2025-03-01T02:00+01:00", "--until", "2025-03-01T02:00Z")
    assert audit(log, *period)["total"]["requests"] == 200
    assert audit(log, "--since", "1h")["total"]["requests"] == 0


FORMS = {
    "2025/03/a.gz": gzip.compress(LOG[:999].encode()) + gzip.compress(LOG[999:].encode()),
    "2025/b": zstandard.compress(LOG.encode()),
    "c.txt": f"# exported\n\n{LOG}".replace("\n", "\r\n").encode("utf-8-sig"),
    "d.txt": LOG.encode("utf-16"),
    "e": LOG.encode() * 60,
    "empty": b"",
}
FORMS_SPENT = (64 * LOG_SPENT[0], 64 * LOG_SPENT[1])


def test_a_folder_of_logs_in_every_form(folder):
    for name, content in (FORMS | {".hidden/x": b"junk\n"}).items():
        folder.put(f"logs/{name}", content)
    report = audit(folder.location)
    assert (spent(report["total"]), report["warnings"]) == (FORMS_SPENT, [])
    assert spent(audit("-", stdin=FORMS["2025/b"])["total"]) == LOG_SPENT


def test_logs_under_an_s3_prefix(keyhole, minio):
    for name, content in FORMS.items():
        minio.put(f"logs/lake/{name}", content)
    for n in range(70):
        minio.put(f"logs/lake-{n}", access_line(sent=n).encode())

    def total(source):
        return spent(audit(source, "--origin", minio.location, env=minio.env)["total"])

    assert total("s3://logs/lake/") == FORMS_SPENT
    assert total("s3://logs/lake-") == (70, sum(range(70)))
    assert total("s3://logs/lake-6") == (1, 6)
    result = keyhole("audit", "s3://logs/no", "--origin", minio.location, env=minio.env, status=1)
    assert "no object" in result.stderr


def test_bad_lines_and_a_torn_end_are_skipped_with_warnings(keyhole, tmp_path):
    good = ledger_line()
    (tmp_path / "ledger").write_text(f"{good}oops\n{good}{{}}\n{good}{good[:-9]}")
    result = keyhole("audit", "ledger", cwd=tmp_path)
    assert result.stdout.startswith("3 requests")
    assert "2 bad lines. The first: ledger, line 2:" in result.stderr
    assert "torn last line of 1 source. The first: ledger, line 6:" in result.stderr


@pytest.mark.parametrize(
    ("args", "stdin", "status", "words"),
    [
        ((), "", 2, "name a ledger"),
        (("missing",), "", 1, "cannot open missing"),
        (("-",), "name,size\n", 1, "standard input, line 1"),
        (("-",), '{"v":2}\n', 1, "newer keyhole"),
        (("-",), b"\x1f\x8b\x08\0\0\0\0\0\0\0" + b"\xff" * 20, 1, "gzip data is damaged"),
        (("-", "--since", "01/02/2025"), "", 2, "is not a time"),
        (("-", "--since", "1h", "--until", "2h"), "", 2, "earlier"),
        (("-", "--prices", "s4"), "", 2, "s3-standard"),
        (("-", "--replay-gap", "wide"), "", 2, "is not a gap"),
        (("-", "--json", "--html", "-"), "", 2, "give --html a file"),
        (("-", "--html", "."), "", 1, "cannot write .: Is a directory"),
    ],
)
def test_mistakes_are_named(keyhole, tmp_path, args, stdin, status, words):
    assert words in keyhole("audit", *args, stdin=stdin, status=status, cwd=tmp_path).stderr


def test_a_report_never_overwrites_a_log(keyhole, log):
    assert "another name" in keyhole("audit", "--html", log, "-", status=2).stderr
    assert log.read_text() == LOG


def test_a_report_replaces_the_old_one_in_one_step(keyhole, log, tmp_path):
    page = tmp_path / "new" / "report.html"
    keyhole("audit", log, "--html", page)
    before = page.read_text()
    with page.open() as being_read:
        keyhole("audit", log, "--html", page, "--prices", "r2")
        assert being_read.read() == before != page.read_text()
    assert list(page.parent.iterdir()) == [page]


def test_names_stay_text(keyhole):
    name = f"{HOSTILE}\x1b[2J\r\n,x"
    line = ledger_line(name, tag=name, user_agent=name, client=name, op=name)
    assert rows(audit("-", stdin=line), "tag").keys() == {name}

    terminal = keyhole("audit", "-", stdin=line).stdout
    assert "\\x1b[2J\\x0d\\x0a" in terminal
    assert not {"\x1b", "\r"} & set(terminal)

    table = list(csv.DictReader(io.StringIO(keyhole("audit", "--csv", "-", stdin=line).stdout)))
    names = {row["dimension"]: row["name"] for row in table}
    assert (names["tag"], names["object"]) == (f"'{name}", f"lake/{name}")
    assert not any(cell.startswith("=") for row in table for cell in row.values())
    assert {row["bytes_transferred"] for row in table} == {"1000"}


def test_more_objects_than_rows_keep_exact_totals():
    lines = [ledger_line(f"t/{n}", size=10**6 if n == 5 else 1) for n in range(20_000)]
    report = audit("-", stdin="".join(lines))
    assert sum(row["calls"] for row in report["by_object"]) == 20_000
    assert len(report["by_object"]) < 20_000
    assert report["by_object"][0]["name"] == "lake/t/5"


def run_lookups(serve, origin, keys, *flags):
    """Runs one fixed workload, and returns its ledger and what the origin served."""
    origin.reset()
    proxy = serve(origin, "--prices", "s3-internet", *flags, ledger=True)
    choose = random.Random(1)
    for count in (1, 2, 3, 5, 10, 30) * 2:
        proxy.post(f"/{INDEX}?lookup", b"\n".join(choose.sample(keys, count))).ok()
    proxy.get(f"/{INDEX}", {"range": "bytes=0-99,5000-5099,90000-90099"}).ok(206)
    proxy.stop()
    return proxy.ledger_path, origin.served


@pytest.mark.parametrize("index", ["flat", "deep"])
def test_the_replay_predicts_real_runs_at_other_thresholds(serve, origin, data, index):
    file = text_file() if index == "flat" else HFile((data / DEEP).read_bytes())
    origin.put(INDEX, file.data)
    flags = ("--cache-size", 0, "--coalesce-max-span", "200KiB", "--tail-size", "4KiB")
    gaps = ("off", "0", "20000", "1MiB", "cost")
    runs = {g: run_lookups(serve, origin, file.keys, *flags, "--coalesce-gap", g) for g in gaps}
    served = {gap: run[1] for gap, run in runs.items()}
    assert len(set(served.values())) >= 4
    for gap, (ledger, _) in runs.items():
        replay = audit(ledger, "--prices", "s3-internet", "--replay-gap", 20000)["replay"]
        assert {row["gap"]: spent(row) for row in replay["gaps"] if row["gap"] in gaps} == served
        assert [row["gap"] for row in replay["gaps"] if row["current"]] == [gap]


def test_the_replay_estimates_other_caches(serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    keys = [file.inner_key(number) for number in range(0, 160, 4)]
    ledgers, served = {}, {}
    for size in 0, 64 * MIB:
        flags = ("--cache-size", size, "--coalesce-gap", "off")
        ledgers[size], served[size] = run_lookups(serve, origin, keys, *flags)
    for ledger in ledgers.values():
        replay = audit(ledger)["replay"]
        predicted = {row["cache_size"]: spent(row) for row in replay["caches"]}
        for size, real in served.items():
            assert predicted[size] == pytest.approx(real, rel=0.2)
        assert replay["working_set"] == pytest.approx(served[64 * MIB][1], rel=0.05)


def test_a_seek_can_cost_more_than_a_download(keyhole, serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    proxy = serve(origin, ledger=True)
    proxy.get(url(INDEX, key=[file.inner_key(0), file.inner_key(150)])).ok()
    proxy.stop()
    assert len(origin.calls) == 3

    def words(prices):
        return " ".join(keyhole("audit", proxy.ledger_path, "--prices", prices).stdout.split())

    assert "seeking saves -$0.000000800" in words("s3-standard")
    assert "Use --coalesce-gap 4MiB to save $0.000000400 (33%)" in words("s3-standard")
    assert "seeking saves $" in words("s3-internet")


def test_table_queries_are_charged_to_their_indexes(serve, real_table):
    table = real_table("mor_v8_trips")
    proxy = serve(table.folder.parents[1], ledger=True)
    proxy.get(url(f"lake/{table.name}", hudi="files")).ok()
    total = proxy.ledger_total()
    report = audit(proxy.ledger_path)
    assert {name: spent(row) for name, row in rows(report, "table").items()} == {
        f"lake/{table.name}": total
    }
    assert rows(report, "index")[f"lake/{table.name}/.hoodie/metadata/files"]["calls"] > 0


def test_the_documented_duckdb_query_gives_the_same_totals(serve, origin, monkeypatch):
    origin.put(INDEX, text_file().data)
    origin.put(DATA, noise(50_000))
    proxy = serve(origin, ledger=True)
    for target in url(INDEX, key="key-000100"), f"/{DATA}", "/lake?list-type=2", "/lake/missing":
        proxy.get(target)
        proxy.head(target)
    origin.inject(faults.error(503, "SlowDown"))
    proxy.get("/lake?list-type=2").ok()
    proxy.stop()
    monkeypatch.chdir(proxy.ledger_path.parent)
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    result = connection.sql(documented("auditing.md", "sql"))
    theirs = dict(zip(result.columns, map(float, result.fetchall()[0]), strict=True))
    ours = audit("ledger.jsonl", "--prices", "s3-cross-region")["total"]
    assert theirs == pytest.approx({name: ours[name] for name in theirs})
    assert spent(theirs) == origin.served
