"""Dollars as the stores bill them, from every kind of log and from the proxy itself."""

import gzip
import http.server
import json
import re
import threading

import pytest

from support import faults, needs
from support.metering import access_line, audit, ledger_line, rows
from support.process import wait_until
from support.samples import DATA, GIB, noise
from support.stores import Minio

SAMPLES = ("access.log", "cloudtrail.json", "athena.csv", "gcs-usage.csv", "minio-audit.jsonl")
READ, WRITE = 0.0004 / 1000, 0.005 / 1000


@pytest.fixture
def cases():
    folder = needs.data_folder().parent / "cases/audit"
    return folder if folder.is_dir() else needs.missing(f"no sample logs in {folder}")


def unpriced(report):
    return {entry["kind"]: entry["count"] for entry in report["unpriced"]}


@pytest.mark.parametrize("name", [*SAMPLES, "billing.log"])
def test_the_samples_give_their_worked_totals(cases, name):
    expected = json.loads((cases / "expected.json").read_text())[name]
    report = audit(cases / name, "--prices", expected["prices"])
    for field in "requests", "bytes_transferred", "usd":
        assert report["total"][field] == pytest.approx(expected[field], abs=1e-9, rel=0)
    assert report["warnings"] == []


def test_every_format_tells_the_same_story(cases):
    def story(name):
        report = audit("-", stdin=gzip.compress((cases / name).read_bytes()))
        calls = {
            by: {n: r["calls"] for n, r in rows(report, by).items()} for by in ("object", "day")
        }
        return calls, report["total"]["bytes_uploaded"], rows(report, "status")["503"]["usd"]

    assert [story(name) for name in SAMPLES] == [story("access.log")] * len(SAMPLES)
    assert story("access.log")[1:] == (5_242_880, 0)


def test_each_rule_has_its_own_rate(cases):
    expected = json.loads((cases / "expected.json").read_text())["billing.log"]
    # Each line names its request as its requester, so that it gets a row of its own.
    log = re.sub(r" \S+ (EXAMPLE\d+) ", r" \1 \1 ", (cases / "billing.log").read_text())
    report = audit("-", stdin=log)
    rates = {name: 1000 * row["usd"] for name, row in rows(report, "requester").items()}
    outsider = {"EXAMPLE000000134": 0.0004}  # The log cannot show that this one is free.
    assert rates == pytest.approx(expected["usd_per_1000_by_request_id"] | outsider, abs=1e-6)
    assert unpriced(report) == {"access-denied": 2, "select-scan": 1}


def test_quotes_inside_a_field_are_text(cases):
    report = audit(cases / "quotes.log")
    assert (report["total"]["bytes_transferred"], report["warnings"]) == (2130, [])
    assert rows(report, "agent").keys() == {"tool/1"}
    assert rows(report, "object").keys() == {"lake/plain", "lake/disk3.5%22"}


def test_what_has_no_price_is_listed(tmp_path):
    operations = "S3.NOVEL.OBJECT", "REST.POST.RESTORE", "S3.TRANSITION.OBJECT", "REST.PUT.OBJECT"
    log = "".join(map(access_line, operations))
    assert unpriced(audit("-", stdin=log)) == {"operation": 1, "restore": 1}
    assert unpriced(audit("-", "--prices", "r2", stdin=log))["fees"] == 1

    prices = tmp_path / "prices"
    prices.write_text("get_per_1000 = 1\nlist_per_1000 = 1\nper_gb = 0\n")
    report = audit("-", "--prices", prices, stdin=log)
    assert unpriced(report)["write-price"] == 2
    assert "no put_per_1000" in report["warnings"][0]
    assert audit("-", "--prices", prices, stdin=access_line())["warnings"] == []


def test_a_log_of_another_store_asks_for_its_prices(cases):
    assert "give --prices gcs" in audit(cases / "gcs-usage.csv")["warnings"][0]


def test_express_bills_uploads():
    log = access_line("REST.PUT.OBJECT", size=GIB)
    usd = audit("-", "--prices", "s3-express", stdin=log)["total"]["usd"]
    assert usd == pytest.approx(0.00113 / 1000 + 0.0032)


def event(account="1", arn="arn:aws:iam::1:user/u", **fields):
    return {
        "eventVersion": "1.10",
        "userIdentity": {"arn": arn, "accountId": account},
        "eventTime": "2025-03-01T00:00:00Z",
        "eventSource": "s3.amazonaws.com",
        "eventName": "GetObject",
        "requestParameters": {"bucketName": "lake", "key": "k"},
        "additionalEventData": {"bytesTransferredOut": 10},
        "resources": [{"accountId": "1", "type": "AWS::S3::Bucket"}],
    } | fields


def test_cloudtrail_shows_who_was_denied():
    events = [event(account, errorCode="AccessDenied") for account in ("1", "2", "anonymous")]
    report = audit("-", stdin=json.dumps({"Records": events}, indent=2))
    assert report["total"]["usd"] == pytest.approx(READ)
    assert unpriced(report) == {"access-denied-other-account": 1}


def test_a_cloudtrail_file_may_be_longer_than_any_line():
    events = [event(padding="x" * 9000)] * 2000
    assert audit("-", stdin=json.dumps({"Records": events}))["total"]["requests"] == 2000


def test_the_sessions_of_a_role_are_one_requester():
    role = "arn:aws:sts::123456789012:assumed-role/etl"
    log = access_line().replace("arn:aws:iam::123456789012:user/etl", f"{role}/i-0abc")
    log += json.dumps(event(arn=f"{role}/botocore-session-17"))
    assert rows(audit("-", stdin=log), "requester")[role]["requests"] == 2


def test_minio_counts_only_incoming_requests_and_shows_no_signature(keyhole, cases):
    entry = json.loads((cases / "minio-audit.jsonl").read_text().splitlines()[0])
    entry["requestHeader"]["Authorization"] = "AWS4-HMAC-SHA256 Signature=5ec2e7"
    log = "\n".join(json.dumps(entry | {"trigger": kind}) for kind in ("incoming", "ilm:expiry"))
    assert audit("-", stdin=log)["total"]["requests"] == 1
    for flags in (), ("--json",), ("--html", "-"):
        assert "5ec2e7" not in keyhole("audit", "-", *flags, stdin=log).stdout


@pytest.fixture
def webhook():
    """A loopback server whose `entries` are the JSON lines that were posted to it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.entries += self.rfile.read(int(self.headers["content-length"])).splitlines()
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.entries = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_real_minios_log_agrees_with_the_ledger(serve, webhook, tmp_path):
    settings = {
        "MINIO_AUDIT_WEBHOOK_ENABLE": "on",
        "MINIO_AUDIT_WEBHOOK_ENDPOINT": f"http://127.0.0.1:{webhook.server_port}",
    }
    with Minio(tmp_path, settings) as minio:
        minio.create_bucket("lake")
        proxy = serve(minio, "--observe", "--writes", "pass", ledger=True)
        proxy.request("PUT", f"/{DATA}", body=noise(1000)).ok()
        for _ in range(2):
            proxy.get(f"/{DATA}", {"range": "bytes=100-199"}).ok(206)
        proxy.head(f"/{DATA}").ok()
        proxy.get("/lake/absent").ok(404)
        proxy.get("/lake?list-type=2&prefix=t/").ok()
        proxy.stop()

        def own_entries():
            return [entry for entry in webhook.entries if b'"keyhole/' in entry]

        wait_until(lambda: len(own_entries()) == 6, "MinIO's log")
        assert (
            audit("-", stdin=b"\n".join(e for e in webhook.entries if e != b"{}"))["lines"]["bad"]
            == 0
        )
        theirs = audit("-", stdin=b"\n".join(own_entries()))
    ours = audit(proxy.ledger_path)
    for field in "usd", "calls_get", "calls_head", "calls_list", "calls_write", "bytes_transferred":
        assert theirs["total"][field] == ours["total"][field]
    assert theirs["files"][0]["read_again"] == ours["files"][0]["read_again"] == [[100, 100]]


@pytest.mark.parametrize(
    ("method", "uri", "usd", "name"),
    [
        ("GET", "/storage/v1/b/lake/o?prefix=t%2F", WRITE, "lake/t/"),
        ("GET", "/storage/v1/b/lake/o/t%2Fa?alt=media", READ, "lake/t/a"),
        ("GET", "/storage/v1/b/lake", READ, "lake"),
        ("GET", "/lake?lifecycle", READ, "lake"),
        ("PATCH", "/storage/v1/b/lake/o/a", WRITE, "lake/a"),
        ("POST", "/upload/storage/v1/b/lake/o?name=a", WRITE, "lake"),
        ("DELETE", "/storage/v1/b/lake/o/a", 0, "lake/a"),
    ],
)
def test_google_requests_go_by_method_and_url(method, uri, usd, name):
    log = "time_micros,cs_method,cs_uri,sc_status,cs_bucket\n"
    log += f"1741597200000000,{method},{uri},200,lake"
    report = audit("-", "--prices", "gcs", stdin=log)
    assert (report["total"]["usd"], report["by_object"][0]["name"]) == (pytest.approx(usd), name)


@pytest.mark.parametrize("content", ['{"name":"x"}\n', "name,size\n1,2\n"])
def test_an_unknown_file_is_told_the_formats(keyhole, content):
    message = keyhole("audit", "-", stdin=content, status=1).stderr
    assert all(name in message for name in ("ledger", "Athena", "CloudTrail", "Google", "MinIO"))


@pytest.mark.parametrize(("prices", "unbilled", "reads"), [("s3-standard", 2, 2), ("gcs", 3, 1)])
def test_the_ledger_knows_which_calls_were_free(serve, minio, prices, unbilled, reads):
    minio.put(DATA, noise(1000))
    proxy = serve(minio, "--writes", "pass", "--prices", prices, ledger=True)
    proxy.get(f"/{DATA}").ok()
    proxy.get("/lake/absent").ok(404)
    proxy.get(f"/{DATA}", {"range": "bytes=5000-"}).ok(416)
    proxy.request("PUT", "/lake/new", body=b"12345").ok()
    proxy.request("DELETE", "/lake/new").ok(204)
    proxy.stop()
    assert sum(line["calls_unbilled"] for line in proxy.ledger()) == unbilled
    total = audit(proxy.ledger_path, "--prices", prices)["total"]
    assert (total["calls"], total["calls_unbilled"], total["bytes_uploaded"]) == (5, unbilled, 5)
    assert total["usd"] == pytest.approx(reads * READ + WRITE)


def test_a_retried_failure_is_a_call_and_costs_nothing(serve, origin):
    origin.put(DATA, b"abc")
    origin.inject(faults.error(503, "SlowDown"))
    proxy = serve(origin, ledger=True)
    proxy.get(f"/{DATA}").ok()
    proxy.stop()
    total = audit(proxy.ledger_path)["total"]
    assert (total["calls"], total["calls_unbilled"], total["usd"]) == (2, 1, pytest.approx(READ))


def test_background_work_is_paid_for_and_is_no_request():
    total = audit("-", stdin=ledger_line() + ledger_line(op="Background"))["total"]
    assert (total["requests"], total["calls"], total["usd"]) == (1, 2, pytest.approx(2 * READ))
