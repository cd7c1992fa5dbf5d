"""What keyhole 0.1.0 wrote, or read from its users, opens whole. The files are in released/."""

import json
from pathlib import Path

import pytest

from support.access import WRITER
from support.metering import audit, rows
from support.samples import DATA, noise
from support.signing import Credentials

FOLDER = Path(__file__).parent / "released"
WRITE = 0.005 / 1000


def counts_in(value, path=()):
    """Every field by its path, but for prose, dollars and findings, which may be corrected."""
    if isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            is_row = path and str(path[-1]).startswith("by_")
            yield from counts_in(inner, (*path, inner["name"] if is_row else name))
    elif not {"note", "findings", "usd", "usd_saved", "usd_per_month"} & set(path):
        yield path, value


def test_a_ledger_and_prices_give_the_audit_that_they_gave():
    then = json.loads((FOLDER / "audit.json").read_text())
    now = audit("ledger.jsonl", "--prices", "prices.ini", cwd=FOLDER)
    before, after = dict(counts_in(then)), dict(counts_in(now))
    assert len(before) > 300
    assert {path: after[path] for path in before} == before
    # The delete was charged then, and is free.
    assert now["total"]["usd"] == pytest.approx(then["total"]["usd"] - WRITE)
    assert rows(now, "operation")["DeleteObject"]["calls_unbilled"] == 1


def test_a_saved_run_is_still_a_baseline(keyhole, minio):
    minio.put(DATA, noise(5000))
    script = f"curl -sf -o /dev/null $AWS_ENDPOINT_URL/{DATA}"
    script += "; curl -sf -X DELETE $AWS_ENDPOINT_URL/lake/t/absent"
    flags = ("--origin", minio.location, "--writes", "pass", "--baseline", FOLDER / "measure.json")
    result = keyhole("measure", *flags, "--max-usd", "0%", "--", "sh", "-c", script, env=minio.env)
    assert result.stderr.count("same") == 5


def test_a_clients_file_gives_the_rights_that_it_gave(serve, minio):
    minio.put(DATA, b"abc")
    flags = ("--clients", FOLDER / "clients.ini", "--writes", "pass")
    spark = serve(minio, *flags, credentials=WRITER)
    spark.request("PUT", "/lake/t/new", body=b"x").ok()
    spark.request("PUT", "/lake/other/new", body=b"x").ok(403)
    reader = Credentials("dashboards", "dashboards-secret-for-tests")
    dashboards = serve(minio, *flags, credentials=reader)
    assert dashboards.get(f"/{DATA}").ok().body == b"abc"
    dashboards.get("/lake/t/new").ok(403)
