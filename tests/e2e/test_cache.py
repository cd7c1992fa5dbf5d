"""What the cache saves readers that send no keys, and what it must never hide."""

import random
import time
from dataclasses import replace

import pytest

from support import java_reader
from support.client import Cost, url
from support.samples import DATA, INDEX, KIB, MIB, noise, text_file, write_hfile

BODY = noise(2 * MIB)


def read(proxy, start, end, path=INDEX, data=BODY):
    response = proxy.get(url(path), {"Range": f"bytes={start}-{end - 1}"}).ok(206)
    assert response.body == data[start:end]
    return response.cost.checked()


def test_only_the_holes_are_fetched(serve, origin):
    origin.put(INDEX, BODY)
    proxy = serve(origin, "--coalesce-gap", 0)
    read(proxy, 1000, 2000)
    read(proxy, 3000, 4000)
    assert read(proxy, 1500, 1600) == Cost(selected=100, cached=100)
    origin.reset()
    assert read(proxy, 500, 3500) == Cost(calls=2, transferred=1500, selected=3000, cached=1500)
    assert {call.range for call in origin.calls} == {"bytes=500-999", "bytes=2000-2999"}
    assert read(proxy, 500, 4000).calls == 0


@pytest.mark.parametrize("cache_size", ["256MiB", "1MiB"])
def test_random_ranges_are_right_whatever_is_held(serve, origin, cache_size):
    origin.put(INDEX, BODY)
    proxy = serve(origin, "--coalesce-gap", "4KiB", "--cache-size", cache_size)
    chooser, total = random.Random(1), Cost()
    for _ in range(300):
        start = chooser.randrange(len(BODY))
        size = chooser.choice([1, 100, 5000, 100_000])
        total += read(proxy, start, min(start + size, len(BODY)))
    assert total.spent == origin.served
    assert total.cached > 0


def test_plain_reads_and_lookups_share_what_is_held(serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    proxy = serve(origin)
    assert proxy.get(url(INDEX)).ok().body == file.data
    response = proxy.get(url(INDEX, key=file.inner_key(10), format="raw")).ok()
    assert response.records() == file.find([file.inner_key(10)])
    assert response.cost.checked().calls == 0


def test_hudis_opening_sequence_costs_one_call(serve, counted_minio):
    file = text_file()
    counted_minio.put(INDEX, file.data)
    responses = java_reader.seek(serve(counted_minio), url(INDEX), file)
    assert len(responses) == 3
    assert [(call.method, call.range) for call in counted_minio.calls] == [("GET", "bytes=-65536")]
    assert responses[0].cost == Cost(calls=1, transferred=64 * KIB, ahead=64 * KIB)


def test_conditions_are_answered_from_the_cache_unless_if_match_fails(serve, origin):
    origin.put(INDEX, b"old")
    proxy = serve(origin)
    etag = proxy.get(url(INDEX)).ok().headers["etag"]
    assert proxy.head(url(INDEX)).ok().cost == Cost()
    assert proxy.get(url(INDEX), {"If-None-Match": etag}).ok(304).cost == Cost()
    assert proxy.get(url(INDEX), {"If-Match": etag}).ok().cost.calls == 0
    origin.put(INDEX, b"newer")
    assert (
        proxy.get(url(INDEX), {"If-Match": origin.store.objects[INDEX].etag}).ok().body == b"newer"
    )
    assert proxy.get(url(INDEX)).ok().body == b"newer"


def test_only_metadata_files_and_the_patterns_are_cached(serve, origin):
    metadata = "lake/t/.hoodie/metadata"
    cached = [INDEX, f"{metadata}/files/.files-0000-0_20240101.log.1_0-1-2", "lake/a.x", "lake/b.y"]
    uncached = [DATA, "lake/t/x.hfile", "other/a.x", "lake/t/.hoodie/hoodie.properties"]
    uncached += [f"{metadata}/.hoodie/hoodie.properties", f"{metadata}/.hoodie/1.deltacommit"]
    uncached += [f"{metadata}/files/.hoodie_partition_metadata"]
    proxy = serve(origin, "--cache-pattern", "lake/*.x", "--cache-pattern", "lake/?.y")
    for path in cached + uncached:
        origin.put(path, b"content")
        calls = [proxy.get(url(path)).ok().cost.calls for _ in range(2)]
        assert calls == [1, 0 if path in cached else 1], path


def test_changes_are_visible_at_once(serve, any_origin):
    timeline = "t/.hoodie/timeline/"
    any_origin.put(f"lake/{timeline}1.commit", b"{}")
    proxy = serve(any_origin)
    for number in range(2, 5):
        any_origin.put(f"lake/{timeline}{number}.commit", b"{}")
        listing = proxy.get(url("lake", list_type=2, prefix=timeline)).ok().xml
        assert len(listing.findall("Contents")) == number

        any_origin.put(DATA, noise(100, number))
        assert proxy.get(url(DATA)).ok().body == noise(100, number)
        read(proxy, 10, 20, DATA, noise(100, number))

    proxy.head(url(INDEX)).ok(404)
    proxy.get(url(INDEX)).refused(404, "NoSuchKey")
    any_origin.put(INDEX, b"here now")
    assert proxy.get(url(INDEX)).ok().body == b"here now"


def test_after_the_ttl_the_origin_is_asked_again(serve, origin):
    origin.put(INDEX, b"old")
    proxy = serve(origin, "--cache-ttl", "100ms")
    proxy.get(url(INDEX)).ok()
    time.sleep(0.15)
    unchanged = proxy.get(url(INDEX)).ok()
    assert (unchanged.body, unchanged.cost.checked().calls) == (b"old", 1)
    origin.put(INDEX, b"newer")
    time.sleep(0.15)
    assert proxy.get(url(INDEX)).ok().body == b"newer"
    origin.delete(INDEX)
    time.sleep(0.15)
    proxy.get(url(INDEX)).refused(404, "NoSuchKey")


def test_new_headers_under_the_same_etag_are_noticed(serve, origin):
    origin.put(INDEX, b"same", {"x-amz-meta-owner": "old"})
    proxy = serve(origin, "--cache-ttl", 0)
    assert proxy.get(url(INDEX)).ok().headers["x-amz-meta-owner"] == "old"
    stored = origin.store.objects[INDEX]
    origin.store.objects[INDEX] = replace(
        stored, modified=stored.modified + 1, headers={"x-amz-meta-owner": "new"}
    )
    response = proxy.get(url(INDEX)).ok()
    assert (response.body, response.headers["x-amz-meta-owner"]) == (b"same", "new")


def test_held_parts_are_never_joined_to_a_newer_version(serve, origin):
    origin.put(INDEX, BODY)
    proxy = serve(origin)
    read(proxy, 0, 1000)
    newer = noise(len(BODY), "newer")
    origin.put(INDEX, newer)
    read(proxy, 500, 1500, data=newer)
    read(proxy, 0, 1000, data=newer)


def test_a_cache_of_size_zero_keeps_nothing(serve, origin):
    origin.put(INDEX, BODY)
    proxy = serve(origin, "--cache-size", 0)
    assert [read(proxy, 0, 100).spent for _ in range(2)] == [(1, 100)] * 2


def test_a_long_scan_does_not_flush_a_hot_index(serve, origin):
    hot, long = text_file(), INDEX.replace("x.hfile", "long.hfile")
    origin.put(INDEX, hot.data)
    origin.put(long, write_hfile([(b"%03d" % n, BODY[: 128 * KIB]) for n in range(256)], 1))
    proxy = serve(origin, "--cache-size", "8MiB")
    lookup = url(INDEX, key=hot.inner_key(10))
    for _ in range(3):
        proxy.get(lookup).ok()
    for scan in url(long), url(long, prefix="", format="raw"):
        origin.reset()
        proxy.get(scan).ok()
        assert origin.served[1] >= 24 * MIB, "the cache holds more than its size"
        assert proxy.get(lookup).ok().cost.calls == 0


def test_observe_passes_plain_requests_one_to_one(serve, origin):
    origin.put(INDEX, BODY)
    proxy = serve(origin, "--observe")
    requests = 2 * [("HEAD", None), ("GET", None), ("GET", "bytes=5-9"), ("GET", "bytes=-9")]
    for method, header in requests:
        proxy.request(method, url(INDEX), header and {"Range": header})
    assert [(call.method, call.range) for call in origin.calls] == requests
