"""A folder origin serves regular files under its root and nothing else."""

import os
import time

import pytest

from support.client import url
from support.process import wait_until
from support.samples import DATA, text_file

SECRET = b"outside the root"


@pytest.fixture
def outside(folder):
    """A folder beside the root, whose name starts like the root's."""
    folder.put("lake/inside", b"inside")
    outside = folder.location.with_name(folder.location.name + "-outside")
    outside.mkdir()
    (outside / "private").write_bytes(SECRET)
    (outside / "private.hfile").write_bytes(text_file(2).data)
    return outside


def assert_refused(proxy, targets):
    for target in targets:
        for suffix in "", ".hfile?prefix=", ".hfile/@keyhole/prefix=":
            for method in "GET", "HEAD":
                response = proxy.request(method, target + suffix)
                assert response.status in (400, 403, 404), (method, target + suffix)
                assert SECRET not in response.body
    assert proxy.get("/lake/inside").ok().body == b"inside"


def test_dots_do_not_leave_the_root(serve, folder, outside):
    name = outside.name
    targets = [f"/lake/../../{name}/private", f"/../{name}/private", f"/%2e%2e/{name}/private"]
    targets += [f"/lake/%2e%2e%2f%2E%2E%2F{name}/private", f"/..%2F{name}/private"]
    targets += [f"/lake/{outside}/private", f"/{outside}/private", "/lake/inside%00"]
    proxy = serve(folder)
    assert_refused(proxy, targets)
    for target in url("lake", prefix=f"../../{name}/"), url("lake", prefix=f"{outside}/"), "/..":
        assert b"private" not in proxy.get(target).body, target


def test_links_do_not_leave_the_root(serve, folder, outside):
    lake = folder.location / "lake"
    (lake / "file").symlink_to(outside / "private")
    (lake / "file.hfile").symlink_to(outside / "private.hfile")
    (lake / "absolute").symlink_to(outside)
    (lake / "relative").symlink_to(f"../../{outside.name}")
    (lake / "loop").symlink_to("loop")
    (folder.location / "bucket").symlink_to(outside)
    proxy = serve(folder)
    paths = ["lake/file", "lake/absolute/private", "lake/relative/private", "bucket/private"]
    assert_refused(proxy, [f"/{path}" for path in [*paths, "lake/loop"]])
    assert [key.text for key in proxy.get("/lake?list-type=2").ok().xml.iter("Key")] == ["inside"]
    for target in url("lake", prefix="absolute/"), "/bucket?list-type=2":
        assert b"private" not in proxy.get(target).body, target


def test_only_regular_files_are_objects(serve, folder):
    folder.put("lake/folder/file", b"x")
    os.mkfifo(folder.location / "lake/pipe")
    proxy = serve(folder)
    for key in "pipe", "folder", "folder/file/more", "n" * 300:
        proxy.get(f"/lake/{key}").refused(404, "NoSuchKey")
    assert [key.text for key in proxy.get("/lake").ok().xml.iter("Key")] == ["folder/file"]


def test_a_file_rewritten_in_place_gets_a_new_etag(serve, folder):
    folder.put(DATA, b"old")
    proxy = serve(folder)
    etag = proxy.head(url(DATA)).ok().headers["etag"]
    file = folder.location / DATA
    before = file.stat().st_ctime_ns
    # A file system's clock ticks coarsely.
    wait_until(lambda: file.write_bytes(b"new") and file.stat().st_ctime_ns != before, "a tick")
    proxy.get(url(DATA), {"If-Match": etag}).refused(412, "PreconditionFailed")


def test_origin_latency_delays_each_read(serve, folder):
    folder.put(DATA, text_file().data)
    proxy = serve(folder, "--origin-latency", "100ms")
    began = time.monotonic()
    assert proxy.get(url(DATA, key=text_file().inner_key(1))).ok().cost.calls == 2
    assert time.monotonic() - began >= 0.2


def test_a_download_resumes_only_within_the_same_version(serve, folder):
    folder.put("lake/a", b"old content")
    proxy = serve(folder)
    resume = {"Range": "bytes=4-", "If-Range": proxy.head("/lake/a").ok().headers["etag"]}
    assert proxy.get("/lake/a", resume).ok(206).body == b"content"
    folder.put("lake/a", b"newer content")
    assert proxy.get("/lake/a", resume).ok(200).body == b"newer content"
