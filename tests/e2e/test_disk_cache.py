"""--cache-dir: what was read once is there after a restart, and is never wrong."""

import math
import os
import random
import shutil
import stat
import tempfile

import pytest

from support import faults
from support.access import READER
from support.client import concurrently, url
from support.fake_system import fake_system_variables
from support.metering import Admin
from support.origin import Origin
from support.process import wait_until
from support.proxy import Proxy
from support.samples import DATA, INDEX, KIB, MIB, noise, text_file

BODY = noise(2 * MIB + 12345)
KMS = {"x-amz-server-side-encryption": "aws:kms"}


class DiskProxy(Proxy):
    def __init__(self, origin, folder, *flags, **options):
        self.admin = Admin()
        super().__init__(origin, "--cache-dir", folder, *self.admin.flags, *flags, **options)

    def metric(self, name):
        return self.admin.metrics()[f"disk_{name}"]

    def flush(self):
        wait_until(lambda: self.metric("backlog_bytes") == 0, "the disk to be written")


@pytest.fixture
def disk(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def start(origin, disk):
    """Stops the last proxy and starts another on the same folder."""
    running = []

    def start(*flags, source=origin, **options):
        for proxy in running:
            proxy.stop()
        running.append(DiskProxy(source, disk, "--cache-ttl", "1h", *flags, **options))
        origin.calls.clear()
        return running[-1]

    yield start
    for proxy in running:
        proxy.__exit__()


def chunks(disk):
    return sorted(disk.glob("??/*.*"), key=lambda file: int(file.suffix[1:]))


def descriptions(disk):
    return [file for file in disk.glob("??/*") if not file.suffix]


def space(disk):
    return sum(file.stat().st_blocks * 512 for file in disk.rglob("*"))


def from_disk(response):
    assert response.cost.checked().cached >= int(response.headers["x-keyhole-bytes-disk"])
    return int(response.headers["x-keyhole-bytes-disk"])


def read(proxy, path, first, size):
    return proxy.get(url(path), {"Range": f"bytes={first}-{first + size - 1}"}).ok(206)


def test_an_object_is_there_after_a_restart_and_then_in_memory(start, origin):
    origin.put(INDEX, BODY, {"content-type": "text/x", "x-amz-meta-a": "b"})
    first = start().get(url(INDEX)).ok()
    proxy = start(ledger=True)
    second = proxy.get(url(INDEX)).ok()
    assert (second.body, from_disk(first), from_disk(second)) == (BODY, 0, len(BODY))
    for name in "etag", "last-modified", "content-type", "x-amz-meta-a":
        assert second.headers[name] == first.headers[name]
    assert from_disk(proxy.get(url(INDEX)).ok()) == 0
    assert [record["bytes_disk"] for record in proxy.ledger()] == [len(BODY), 0]
    assert start().head(url(INDEX)).ok().headers["content-length"] == str(len(BODY))
    assert origin.calls == []


@pytest.mark.parametrize("path", [INDEX, DATA])
def test_a_long_download_is_kept_whole_with_little_memory(start, origin, path):
    body = noise(24 * MIB + 1)
    origin.put(path, body)
    flags = ("--cache-size", 0, "--memory-limit", "32MiB")
    assert start(*flags).get(url(path)).ok().body == body
    proxy = start(*flags, ledger=True)
    assert proxy.get(url(path)).ok().body == body
    (record,) = proxy.ledger()
    assert (record["bytes_disk"], record["bytes_transferred"]) == (len(body), 0)


def test_random_ranges_are_each_fetched_only_once(start, origin):
    origin.put(INDEX, BODY)
    dice = random.Random(1)
    sizes = [dice.choice([1, 100, 16 * KIB, 70 * KIB]) for _ in range(60)]
    ranges = [(dice.randrange(len(BODY) - size), size) for size in sizes] + [(MIB - 5, 10)]
    for is_warm in False, True:
        proxy = start("--cache-size", 0)
        for first, size in ranges:
            response = read(proxy, INDEX, first, size)
            assert response.body == BODY[first : first + size]
            assert not is_warm or (from_disk(response), response.cost.calls) == (size, 0)

    held = {at for first, size in ranges for at in range(first, first + size)}
    rest = read(start("--coalesce-gap", "off"), INDEX, 0, len(BODY))
    assert (rest.body, from_disk(rest)) == (BODY, len(held))
    assert rest.cost.spent == origin.served
    assert rest.cost.transferred == len(BODY) - len(held)


def test_keys_that_were_looked_up_apart_need_no_call_together(start, origin):
    file, keys = text_file(), [b"key-000001", b"key-000700"]
    origin.put(INDEX, file.data)
    proxy = start()
    for key in keys:
        proxy.get(url(INDEX, key=key)).ok()
    response = start().get(url(INDEX, key=keys, format="raw")).ok()
    assert response.records() == file.find(keys)
    assert from_disk(response) == response.cost.selected > 0
    assert origin.calls == []


@pytest.mark.parametrize(("path", "ttl"), [(DATA, "1h"), (INDEX, 0)])
def test_what_may_have_changed_is_confirmed_in_each_request(start, origin, path, ttl):
    origin.put(path, BODY)
    start().get(url(path)).ok()
    proxy = start("--cache-ttl", ttl, "--cache-size", 0)
    for _ in range(2):
        response = proxy.get(url(path)).ok()
        assert (response.body, from_disk(response)) == (BODY, len(BODY))
    assert [call.status for call in origin.calls] == [304, 304]

    origin.put(path, noise(len(BODY), 1))
    assert proxy.get(url(path)).ok().body == noise(len(BODY), 1)
    origin.inject(faults.error(403, "AccessDenied"))
    proxy.get(url(path)).refused(403, "AccessDenied")
    origin.delete(path)
    proxy.get(url(path)).refused(404, "NoSuchKey")


def test_a_lookup_in_an_object_that_changed_gives_the_new_records(start, origin):
    target = url(DATA, key="key-000001", format="raw")
    for seed in 0, 1:
        origin.put(DATA, text_file(seed=seed).data)
        for is_warm in False, True:
            response = start().get(target).ok()
            assert response.records() == text_file(seed=seed).find([b"key-000001"])
            assert (from_disk(response) > 0) == is_warm


@pytest.mark.parametrize(("path", "headers"), [(INDEX, {"Range": "bytes=0-9999999"}), (DATA, {})])
def test_part_of_an_old_version_is_not_mixed_with_the_new(start, origin, path, headers):
    origin.put(path, BODY)
    read(start(), path, 0, MIB)
    origin.put(path, noise(len(BODY), 1))
    assert start().get(url(path), headers).body == noise(len(BODY), 1)


def test_a_write_through_the_proxy_is_seen_at_once_and_after_a_restart(start, minio):
    minio.put(INDEX, b"0")
    flags = ("--writes", "pass", "--cache-size", 0)
    proxy = start(*flags, source=minio)
    for n in range(1, 15):
        assert proxy.get(url(INDEX)).ok().body == b"%d" % (n - 1)
        proxy.request("PUT", url(INDEX), body=b"%d" % n).ok()
    proxy.get(url(INDEX)).ok()
    proxy.request("DELETE", url(INDEX)).ok(204)
    start(source=minio).get(url(INDEX)).refused(404, "NoSuchKey")


def test_the_time_of_a_put_is_still_an_estimate_after_a_restart(start, minio):
    minio.create_bucket("lake")
    flags = ("--writes", "pass")
    start(*flags, source=minio).request("PUT", url(INDEX), body=b"rows").ok()
    proxy = start(*flags, source=minio)
    assert from_disk(proxy.get(url(INDEX)).ok()) == 4
    exact = {"If-Unmodified-Since": minio.client.head(url(INDEX)).ok().headers["Last-Modified"]}
    assert proxy.get(url(INDEX), exact).ok().cost.calls > 0


def test_bytes_that_arrived_damaged_do_not_stay(start, origin):
    origin.put(INDEX, text_file().data)
    proxy = start()
    proxy.get(url(INDEX, key="key-000001")).ok()
    origin.inject(faults.flip_bit)
    proxy.get(url(INDEX, key="key-000700"))
    assert any(call.faulted for call in origin.calls)
    records = start().get(url(INDEX, key="key-000700", format="raw")).ok().records()
    assert records == text_file().find([b"key-000700"])


def test_after_kill_9_the_bytes_are_there_and_are_confirmed_once(start, origin, disk):
    origin.put(INDEX, BODY)
    victim = DiskProxy(origin, disk, "--cache-ttl", "1h")
    try:
        victim.get(url(INDEX)).ok()
        victim.flush()
    finally:
        victim.process.kill()
        victim.process.wait()
    response = start("--cache-size", 0).get(url(INDEX)).ok()
    assert (response.body, from_disk(response)) == (BODY, len(BODY))
    assert [call.status for call in origin.calls] == [304]
    assert start().get(url(INDEX)).ok().cost.calls == 0


def flip(file, at):
    content = bytearray(file.read_bytes())
    content[at] ^= 1
    file.write_bytes(content)


def swap(first, second):
    with tempfile.TemporaryDirectory(dir=first.parent) as folder:
        first.rename(f"{folder}/held")
        second.rename(first)
        os.rename(f"{folder}/held", second)


DAMAGE = {
    "a bit of data": lambda disk: flip(chunks(disk)[1], 500_000),
    "a bit of a checksum": lambda disk: flip(chunks(disk)[1], -1),
    "a bit of an offset": lambda disk: flip(chunks(disk)[1], MIB + 2),
    "a torn list": lambda disk: os.truncate(chunks(disk)[0], MIB + 100),
    "a torn chunk": lambda disk: os.truncate(chunks(disk)[0], 1000),
    "a deleted chunk": lambda disk: chunks(disk)[2].unlink(),
    "swapped chunks": lambda disk: swap(*chunks(disk)[:2]),
    "a bit of the description": lambda disk: flip(descriptions(disk)[0], 20),
    "an empty description": lambda disk: os.truncate(descriptions(disk)[0], 0),
    "deleted subfolders": lambda disk: [shutil.rmtree(sub) for sub in disk.glob("??")],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_miss_and_is_mended(start, origin, disk, damage):
    origin.put(INDEX, BODY)
    proxy = start("--cache-size", 0)
    read(proxy, INDEX, 0, len(BODY))
    proxy.flush()
    DAMAGE[damage](disk)
    calls = []
    for _ in range(4):
        response = read(proxy, INDEX, 0, len(BODY))
        assert response.body == BODY
        calls.append(response.cost.calls)
        proxy.flush()
    assert calls[0] > 0
    assert calls[-1] == 0


def test_the_size_is_kept_and_the_oldest_goes_first(start, origin, disk):
    paths = [INDEX.replace("x.hfile", f"{n}.hfile") for n in range(24)]
    for n, path in enumerate(paths):
        origin.put(path, noise(MIB, n))
    proxy = start("--cache-dir-size", "12MiB", "--cache-size", 0)
    for path in paths:
        proxy.get(url(path)).ok()
        proxy.flush()
        assert space(disk) <= 12 * MIB
    assert space(disk) > 9 * MIB
    assert [proxy.get(url(path)).ok().cost.calls for path in paths[-6:] + paths[:1]] == [0] * 6 + [
        1
    ]

    (disk / "notes.txt").write_text("mine")
    proxy = start("--cache-dir-size", "4MiB")
    wait_until(lambda: proxy.metric("evictions_total") and proxy.metric("bytes") <= 4 * MIB)
    proxy.stop()
    assert space(disk) <= 4 * MIB + 16 * KIB
    assert (disk / "notes.txt").read_text() == "mine"


@pytest.mark.concurrent
def test_readers_get_the_right_bytes_while_files_are_evicted(start, origin):
    paths = [f"{INDEX[:-7]}{n}.hfile" if n % 2 else f"{DATA}{n}" for n in range(8)]
    bodies = {path: noise(MIB + 999, path) for path in paths}
    for path, body in bodies.items():
        origin.put(path, body)
    proxy = start("--cache-dir-size", "4MiB", "--cache-size", "1MiB")

    def read_at_random(seed):
        dice = random.Random(seed)
        for _ in range(25):
            path, first = dice.choice(paths), dice.randrange(600 * KIB)
            assert read(proxy, path, first, 400 * KIB).body == bodies[path][first:][: 400 * KIB]

    concurrently(read_at_random, range(6))
    assert proxy.metric("evictions_total") > 0
    assert proxy.metric("read_bytes_total") > 0
    assert proxy.metric("damaged_chunks_total") == 0


def test_a_full_disk_leaves_the_cache_in_memory_and_is_used_again_later(start, origin, tmp_path):
    origin.put(INDEX, BODY)
    origin.put(DATA, BODY)
    full = tmp_path / "full"
    proxy = start(env=fake_system_variables() | {"FAKE_FULL_DISK": full})
    full.touch()
    assert [proxy.get(url(INDEX)).ok().body for _ in range(2)] == [BODY, BODY]
    assert len(origin.calls) == 1
    proxy.flush()
    assert proxy.metric("errors_total") > 0
    assert proxy.stderr.count("No space left on device") == 1

    full.unlink()
    proxy.get(url(DATA)).ok()
    assert from_disk(start().get(url(DATA)).ok()) == len(BODY)


def test_a_disk_that_hangs_holds_up_no_loop_and_is_passed_over(start, origin, tmp_path):
    file = text_file()
    origin.put(INDEX, file.data)
    start().get(url(INDEX)).ok()
    stalled = tmp_path / "stalled"
    proxy = start("--threads", 1, env=fake_system_variables() | {"FAKE_STALLED_DISK": stalled})
    stalled.touch()
    try:
        with proxy.connect() as leaving:
            leaving.send("GET", url(INDEX))
        targets = url(INDEX), url(INDEX, key="key-000001", format="raw")
        whole, lookup = concurrently(proxy.get, targets)
        assert whole.ok().body == file.data
        assert lookup.ok().records() == file.find([b"key-000001"])
        assert "does not respond" in proxy.stderr
    finally:
        stalled.unlink()


@pytest.fixture
def refusal(keyhole, origin, disk):
    def run(status):
        flags = ("--origin", origin.location, "--listen", "127.0.0.1:0", "--cache-dir", disk)
        return keyhole("serve", *flags, status=status, timeout=20).stderr

    return run


def test_a_second_process_is_refused(start, refusal):
    start()
    assert "another keyhole uses" in refusal(1)


def test_a_file_in_place_of_the_folder_is_refused(disk, refusal):
    disk.touch()
    assert "check --cache-dir" in refusal(2)


def test_a_newer_format_is_refused_and_left_alone(disk, refusal):
    disk.mkdir()
    (disk / "format").write_text("keyhole-cache 2 whatever comes\n")
    assert "newer keyhole" in refusal(2)
    assert [file.read_text() for file in disk.iterdir()] == ["keyhole-cache 2 whatever comes\n"]


@pytest.mark.parametrize("marker", [b"", b"\xff\x00garbage", b"keyhole-cache 1 short\n"])
def test_an_unreadable_format_starts_afresh(start, origin, disk, marker):
    origin.put(INDEX, b"abc")
    start().get(url(INDEX)).ok()
    (disk / "format").write_bytes(marker)
    proxy = start()
    assert "starts afresh" in proxy.stderr
    assert proxy.get(url(INDEX)).ok().cost.calls == 1
    assert start().get(url(INDEX)).ok().cost.calls == 0


def test_files_are_private_and_scopes_bind_hits(start, origin, disk, tmp_path):
    origin.put(INDEX, b"abc")
    start().get(url(INDEX)).ok()
    clients = READER.write_clients_file(tmp_path / "clients", "lake/other")
    start("--clients", clients, credentials=READER).get(url(INDEX)).refused(403, "AccessDenied")
    assert len(chunks(disk)) == 1
    assert {stat.S_IMODE(file.stat().st_mode) for file in [disk, *disk.rglob("*")]} == {
        0o600,
        0o700,
    }


def test_another_origin_does_not_get_the_first_ones_objects(start, origin):
    origin.put(INDEX, b"first")
    start().get(url(INDEX)).ok()
    with Origin() as other:
        other.put(INDEX, b"other")
        assert start(source=other).get(url(INDEX)).ok().body == b"other"


@pytest.mark.parametrize(
    "header",
    [
        "x-amz-server-side-encryption-customer-algorithm",
        "x-amz-request-payer",
        "x-amz-expected-bucket-owner",
    ],
)
def test_private_reads_neither_fill_the_disk_nor_use_it(start, origin, disk, header):
    origin.put(INDEX, text_file().data)
    requests = [
        (url(INDEX), {header: "x"}),
        (url(INDEX), {header: "x", "Range": "bytes=0-1,5-6"}),
        (url(INDEX, key="key-000001"), {header: "x"}),
    ]
    proxy = start()
    assert [proxy.get(*request).status for request in requests] == [200, 206, 200]
    proxy.flush()
    assert list(disk.glob("??/*")) == []
    proxy.get(url(INDEX)).ok()
    proxy = start()
    assert [from_disk(proxy.get(*request)) for request in requests] == [0, 0, 0]


def test_kms_objects_are_kept_only_with_the_flag(start, origin, disk):
    origin.put(INDEX, b"secret", KMS)
    start().get(url(INDEX)).ok()
    proxy = start("--cache-dir-kms")
    assert chunks(disk) == []
    proxy.get(url(INDEX)).ok()
    assert from_disk(start("--cache-dir-kms").get(url(INDEX)).ok()) == 6
    proxy = start()
    assert from_disk(proxy.get(url(INDEX)).ok()) == 0
    proxy.flush()
    assert chunks(disk) == []


def test_an_object_without_a_strong_etag_is_not_kept(start, origin, disk):
    def weaken(exchange):
        reply = exchange.reply()
        reply.headers = reply.headers | {"etag": 'W/"x"'}
        exchange.send(reply)

    origin.put(INDEX, b"abc")
    origin.inject(weaken, times=math.inf)
    proxy = start()
    proxy.get(url(INDEX)).ok()
    proxy.flush()
    assert list(disk.glob("??/*")) == []
