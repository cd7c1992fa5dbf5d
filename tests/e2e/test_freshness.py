"""When the origin is asked again: kinds, renewal by listings, fills, staleness and outages."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults
from support.client import url
from support.metering import Admin
from support.process import wait_until
from support.samples import INDEX, KIB, MIB, noise
from support.signing import Credentials

UUID = "80a083e8-7026-4e79-81be-64bd76c43a11"
COMMIT = "lake/t/.hoodie/timeline/20250102030405678_20250102030409999.commit"
NUMBERED = "lake/t/_delta_log/00000000000000000001.json"


def base_file(number=0, folder="lake/t/p"):
    return f"{folder}/{UUID}-{number}_1-2-3_20250102030405678.parquet"


def calls(proxy, path, status=200, headers=None):
    return proxy.get(url(path), headers).ok(status).cost.calls


def list_page(proxy, prefix, **params):
    return proxy.get(url("lake", list_type=2, prefix=prefix, **params)).ok()


def keys(response):
    return [key.text for key in response.xml.iter("Key")]


def put(proxy, path, body, headers=None):
    return proxy.request("PUT", url(path), headers, body)


@pytest.mark.parametrize(
    ("flags", "cached"),
    [
        ([], [INDEX, base_file(), COMMIT]),
        (["--cache-kinds", "metadata"], [INDEX]),
        (["--cache-kinds", "data, numbered"], [base_file(), NUMBERED]),
    ],
)
def test_kinds_say_what_is_cached(serve, origin, flags, cached):
    paths = [INDEX, base_file(), COMMIT, NUMBERED, "lake/t/x.parquet"]
    proxy = serve(origin, *flags)
    for path in paths:
        origin.put(path, b"abc")
        assert calls(proxy, path) == 1
    assert [path for path in paths if calls(proxy, path) == 0] == cached


def test_a_listing_drops_what_changed_or_went_within_its_range(serve, minio):
    paths = [base_file(number) for number in range(5)] + [base_file(folder="lake/t/p/deeper")]
    proxy = serve(minio)
    for path in paths:
        minio.put(path, b"old")
        calls(proxy, path)
    minio.put(paths[1], b"new")
    for number in (2, 4, 5):
        minio.delete(paths[number])

    assert len(keys(list_page(proxy, "t/p/", delimiter="/", max_keys=3))) == 3
    assert [calls(proxy, paths[number]) for number in (0, 3)] == [0, 0]
    assert proxy.get(url(paths[1])).ok().body == b"new"
    assert calls(proxy, paths[2], 404) == 1
    assert calls(proxy, paths[4]) == 0  # A full page says nothing of what follows it.
    list_page(proxy, "t/p/", delimiter="/")
    assert [calls(proxy, paths[number], 404) for number in (4, 5)] == [1, 1]


def test_a_listing_renews_what_it_names(serve, minio):
    proxy = serve(minio, "--cache-ttl", "2s")
    listed, unlisted = base_file(), base_file(folder="lake/t/q")
    for path in (listed, unlisted):
        minio.put(path, b"abc")
        calls(proxy, path)
    time.sleep(2.1)
    list_page(proxy, "t/p/")
    assert (calls(proxy, listed), calls(proxy, unlisted)) == (0, 1)


def test_renewal_ends_ten_ttls_after_the_last_read(serve, minio):
    admin = Admin()
    proxy = serve(minio, "--cache-ttl", "20ms", *admin.flags)
    minio.put(base_file(), b"abc")
    calls(proxy, base_file())
    time.sleep(0.25)
    list_page(proxy, "t/p/")
    assert admin.metrics()["cache_renewals_total"] == 0


@pytest.mark.parametrize("size", [0, 10, MIB + 1])
def test_a_put_fills_the_cache_with_what_a_read_would_bring(serve, minio, size):
    minio.create_bucket("lake")
    proxy, body = serve(minio, "--writes", "pass"), noise(size)
    headers = {"Content-Type": "a/b", "x-amz-meta-note": "c", "Cache-Control": "no-store"}
    put(proxy, base_file(), body, headers).ok()
    ours, theirs = proxy.get(url(base_file())).ok(), minio.client.get(url(base_file())).ok()
    assert (ours.body, ours.cost.checked().calls) == (body, 0)
    for name in (*headers, "ETag", "Content-Length"):
        assert ours.headers[name] == theirs.headers[name]
    exact = {"If-Unmodified-Since": theirs.headers["Last-Modified"]}
    assert calls(proxy, base_file(), headers=exact) > 0


def test_a_refused_or_unusual_put_fills_nothing(serve, minio):
    minio.put(base_file(), b"old")
    proxy = serve(minio, "--writes", "pass")
    put(proxy, base_file(), b"new", {"If-None-Match": "*"}).ok(412)
    assert proxy.get(url(base_file())).ok().body == b"old"
    for header in ({"x-amz-request-payer": "requester"}, {"x-amz-tagging": "a=b"}):
        put(proxy, base_file(), b"new", header).ok()
        assert calls(proxy, base_file()) == 1


def test_a_put_whose_reply_is_overtaken_fills_nothing(serve, counted_minio):
    is_stored, may_reply = threading.Event(), threading.Event()

    def reply_late(exchange):
        reply = exchange.reply()
        is_stored.set()
        exchange.wait(until=may_reply.is_set)
        exchange.send(reply)

    counted_minio.store.create_bucket("lake")
    counted_minio.inject(reply_late)
    proxy = serve(counted_minio, "--writes", "pass")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(put, proxy, base_file(), b"first")
        wait_until(is_stored.is_set, "the first PUT to be stored")
        proxy.request("DELETE", url(base_file())).ok(204)
        may_reply.set()
        first.result().ok()
    proxy.get(url(base_file())).ok(404)


def test_a_scan_of_data_files_leaves_the_indexes(serve, origin):
    proxy = serve(origin, "--cache-size", "2MiB")
    origin.put(INDEX, noise(500 * KIB))
    calls(proxy, INDEX)
    for number in range(50):
        origin.put(base_file(number), bytes(200 * KIB))
        proxy.head(url(base_file(number))).ok()
        assert [calls(proxy, base_file(number)) for _ in range(3)] == [1, 0, 0]
    assert calls(proxy, INDEX) == 0


def test_stale_answers_cost_nothing_and_say_their_age(serve, minio):
    minio.put("lake/t/small", b"old")
    minio.put("lake/t/large", bytes(MIB + 1))
    proxy = serve(minio, "--max-staleness", "1h")
    targets = ["/lake/t/small", "/lake/t/none", url("lake", list_type=2, prefix="t/")]
    first = [proxy.get(target) for target in targets]
    minio.put("lake/t/small", b"new")
    minio.put("lake/t/none", b"new")
    for target, live in zip(targets, first, strict=True):
        stale = proxy.get(target).ok(live.status)
        assert (live.cost.calls, live.headers["Age"]) == (1, None)
        assert (stale.cost.checked().calls, stale.headers["Age"].isdigit()) == (0, True)
        assert stale.status == 404 or stale.body == live.body
    assert [calls(proxy, "lake/t/large") for _ in range(2)] == [1, 1]
    assert calls(proxy, "lake/t/none", headers={"x-amz-request-payer": "requester"}) == 1


def test_stale_answers_expire(serve, minio):
    minio.put("lake/t/small", b"old")
    proxy = serve(minio, "--max-staleness", "100ms")
    calls(proxy, "lake/t/small"), calls(proxy, "lake/t/none", 404), list_page(proxy, "t/")
    minio.put("lake/t/small", b"new")
    minio.put("lake/t/none", b"new")
    time.sleep(0.15)
    assert [proxy.get(f"/lake/t/{name}").ok().body for name in ("small", "none")] == [b"new"] * 2
    assert keys(list_page(proxy, "t/")) == ["t/none", "t/small"]


def test_a_partly_cached_object_that_may_change_is_never_stale(serve, origin):
    origin.put("lake/t/x.parquet", b"old old")
    proxy = serve(origin, "--max-staleness", "1h")
    proxy.get("/lake/t/x.parquet", {"Range": "bytes=4-6"}).ok(206)
    origin.put("lake/t/x.parquet", b"new new")
    assert proxy.get("/lake/t/x.parquet", {"Range": "bytes=4-6"}).ok(206).body == b"new"


def test_a_client_that_may_write_there_gets_the_truth(serve, minio, tmp_path):
    def repeat_calls(proxy, table):
        list_page(proxy, f"{table}/"), calls(proxy, f"lake/{table}/none", 404)
        return list_page(proxy, f"{table}/").cost.calls + calls(proxy, f"lake/{table}/none", 404)

    minio.create_bucket("lake")
    flags = ("--max-staleness", "1h", "--writes", "pass")
    assert repeat_calls(serve(minio, *flags), "t") == 2

    job, clients = Credentials("job", "job-secret-for-tests"), tmp_path / "clients.ini"
    clients.write_text(
        f"[job]\naws_access_key_id = {job.key_id}\naws_secret_access_key = {job.secret}\n"
        "allow = lake\nwrite = lake/out/t\n"
    )
    proxy = serve(minio, *flags, "--clients", clients, credentials=job)
    assert [repeat_calls(proxy, table) for table in ("out/t", "out", "in")] == [2, 1, 0]


def test_a_commit_is_never_visible_without_its_files(serve, minio):
    minio.create_bucket("lake")
    proxy = serve(minio, "--max-staleness", "1h")
    for prefix in ("t/p/", "", "other/"):
        list_page(proxy, prefix)
    calls(proxy, base_file(), 404)
    minio.put(base_file(), b"rows")
    minio.put(COMMIT, b"commit")
    assert keys(list_page(proxy, "t/p/")) == []

    assert len(keys(list_page(proxy, "t/.hoodie/timeline/"))) == 1
    assert calls(proxy, base_file()) == 1
    assert [len(keys(list_page(proxy, prefix))) for prefix in ("t/p/", "")] == [1, 2]
    # The commit is no longer new to the second of those listings, which so drops nothing.
    for prefix in ("other/", "t/p/", "t/.hoodie/timeline/"):
        assert list_page(proxy, prefix).cost.calls == 0


def test_the_pages_of_a_listing_expire_together(serve, folder):
    for name in "abc":
        folder.put(f"lake/t/{name}", b"")
    proxy = serve(folder, "--max-staleness", "2s")
    token = list_page(proxy, "t/", max_keys=2).xml.findtext("NextContinuationToken")
    time.sleep(1)
    list_page(proxy, "t/", max_keys=2, continuation_token=token)
    folder.put("lake/t/d", b"")
    time.sleep(1.1)
    assert keys(list_page(proxy, "t/", max_keys=2, continuation_token=token)) == ["t/c", "t/d"]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (faults.error(500, "InternalError"), 200),
        (faults.reset, 200),
        (faults.stall, 200),
        (faults.error(403, "AccessDenied"), 403),
        (faults.error(404, "NoSuchKey"), 404),
    ],
)
def test_stale_if_error_covers_outages_only(serve, origin, fault, status):
    origin.put(base_file(), b"abc")
    flags = ("--cache-ttl", "1ms", "--retries", 0, "--origin-timeout", "1s")
    proxy = serve(origin, "--stale-if-error", "1h", *flags)
    calls(proxy, base_file())
    time.sleep(0.01)
    origin.inject(fault, times=math.inf)
    response = proxy.get(url(base_file())).ok(status)
    assert status != 200 or (response.body, response.headers["Age"].isdigit()) == (b"abc", True)


def test_stale_if_error_ends(serve, origin):
    origin.put(base_file(), b"abc")
    proxy = serve(origin, "--stale-if-error", "50ms", "--cache-ttl", "1ms", "--retries", 0)
    calls(proxy, base_file())
    time.sleep(0.1)
    origin.inject(faults.error(500, "InternalError"))
    proxy.get(url(base_file())).ok(502)
