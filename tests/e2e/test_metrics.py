"""/metrics on the admin listener."""

import subprocess

import pytest

from support import needs
from support.client import Cost, url
from support.metering import HOSTILE, Admin
from support.process import environment, wait_until
from support.samples import GIB, INDEX, text_file


def settle(admin, requests):
    wait_until(lambda: admin.total("requests_total") == requests, "the bills to settle")


def promtool(page):
    command = [needs.program("promtool"), "check", "metrics"]
    return subprocess.run(command, input=page, env=environment(), capture_output=True)


def test_counters_equal_the_sums_of_the_headers_and_pass_promtool(serve, origin):
    file, admin = text_file(), Admin()
    origin.put(INDEX, file.data)
    proxy = serve(origin, "--prices", "s3-internet", *admin.flags)
    assert promtool(admin.get("/metrics").ok().body).returncode == 0

    lookup = url(INDEX, key=[file.inner_key(1), file.inner_key(9)])
    targets = (lookup, lookup, "/lake/missing", "/lake?list-type=2")
    cost = sum((proxy.get(target).cost for target in targets), Cost())
    settle(admin, 4)
    metrics = admin.metrics()
    for name in "transferred", "selected", "cached", "gap", "ahead", "index", "wasted":
        assert metrics[f"{name}_bytes_total"] == getattr(cost, name)
    assert metrics['origin_calls_total{kind="get"}'] == cost.calls - 1
    assert metrics['origin_calls_total{kind="list"}'] == 1
    assert metrics['requests_total{op="Lookup",status="2xx"}'] == 2
    assert metrics['requests_total{op="GetObject",status="4xx"}'] == 1
    assert metrics['request_duration_seconds_bucket{op="Lookup",le="+Inf"}'] == 2
    usd = ((cost.calls - 1) * 0.0004 + 0.005) / 1000 + cost.transferred / GIB * 0.09
    assert metrics["cost_usd_total"] == pytest.approx(usd)
    assert 0 < metrics["cache_bytes"] < metrics["cache_limit_bytes"]

    page = admin.get("/metrics").ok().body
    checked = promtool(page)
    assert checked.returncode == 0, checked.stderr
    assert promtool(page.replace(b"gap_bytes_total", b"gap_bytes")).returncode != 0


def test_requests_cannot_add_labels(serve, origin):
    admin = Admin()
    proxy = serve(origin, *admin.flags)
    proxy.get("/lake/missing")
    settle(admin, 1)
    before = admin.metrics().keys()
    for n in range(20):
        proxy.get(url(f"lake/{n}{HOSTILE}"), {"x-keyhole-tag": HOSTILE, "user-agent": str(n)})
    settle(admin, 21)
    assert admin.metrics().keys() == before


def test_table_queries_are_counted_by_source(serve, real_table):
    tables = real_table("mor_v8_trips"), real_table("mor_v9_no_metadata")
    admin = Admin()
    proxy = serve(tables[0].folder.parents[1], *admin.flags)
    for table in tables:
        proxy.get(url(f"lake/{table.name}", hudi="partitions")).ok()
    settle(admin, 2)
    metrics = admin.metrics()
    assert metrics['table_queries_total{source="metadata"}'] == 1
    assert metrics['table_queries_total{source="listing"}'] == 1
