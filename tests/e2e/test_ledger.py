"""The ledger and the metrics account for everything that the origin served."""

import json
import random
import resource
import signal
from datetime import datetime, timezone

import pytest

from support import faults
from support.client import concurrently, url
from support.metering import Admin, audit, spent
from support.process import wait_until
from support.samples import DATA, INDEX, MIB, noise, text_file

COUNTERS = ("transferred", "selected", "cached", "gap", "ahead", "index", "wasted")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_record_agrees_with_the_response_and_the_origin(serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    proxy = serve(origin, "--coalesce-gap", "64KiB", ledger=True)
    keys = [file.inner_key(number) for number in (3, 5, 100)]
    headers = {"x-keyhole-tag": "nightly", "user-agent": "reader/1.0"}
    before = datetime.now(timezone.utc).replace(microsecond=0)
    response = proxy.get(url(INDEX, key=keys), headers).ok()
    (record,) = proxy.ledger()

    expected = {"v": 1, "id": response.headers["x-amz-request-id"], "status": 200, "op": "Lookup"}
    expected |= {"tag": "nightly", "user_agent": "reader/1.0", "bytes_sent": len(response.body)}
    expected |= {"bucket": "lake", "key": INDEX.removeprefix("lake/"), "calls_get": 3}
    expected |= {f"bytes_{name}": getattr(response.cost, name) for name in COUNTERS}
    assert {name: record[name] for name in expected} == expected
    assert record["remote"] == "127.0.0.1"
    arrival = datetime.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert before <= arrival <= datetime.now(timezone.utc)
    assert spent(record) == origin.served

    blocks = [[file.data_blocks[n].offset, file.data_blocks[n].size] for n in (3, 5, 100)]
    data = [round_ for round_ in record["rounds"] if round_["why"] == "data"]
    assert [want for round_ in data for want in round_["wanted"]] == blocks
    reads = {f"bytes={at}-{at + size - 1}" for round_ in data for at, size in round_["read"]}
    assert reads == {call.range for call in origin.calls[1:]}


def test_record_keys_and_signatures_stay_out(serve, origin):
    origin.put(INDEX, text_file().data)
    proxy = serve(origin, ledger=True)
    proxy.get(url(INDEX, key="key-secret")).ok()
    proxy.get(f"/{INDEX}/@keyhole/key=key-secret").ok()
    proxy.post(f"/{INDEX}?lookup", "key-secret\n").ok()
    proxy.head(f"/{INDEX}", {"referer": "https://example.test/a?X-Amz-Signature=secret"}).ok()
    virtual = f"{INDEX}/@keyhole/key=key-secret&key=another-secret"
    s3a = f"https://audit.example.org/hadoop/1/op_open/1-2/?op=op_open&p1=s3a://{virtual}&ji=job_1"
    proxy.get(f"/{virtual}", {"referer": s3a}).ok()
    assert sorted(record["tag"] for record in proxy.ledger()) == ["", "", "", "", "job_1"]
    assert "secret" not in proxy.ledger_path.read_text()


def test_attribution_survives_the_proxy(serve, origin):
    origin.put(DATA, b"abc")
    proxy = serve(origin, ledger=True)
    referer = "https://audit.example.org/hadoop/1/op_open/1-2/?op=op_open&ji=job_17_0003&t0=1"
    headers = {"referer": referer, "user-agent": "Hadoop 3.4.1"}
    proxy.get(f"/{DATA}", headers).ok()
    proxy.get(f"/{DATA}", headers | {"x-keyhole-tag": "mine"}).ok()
    assert origin.calls[0].headers["referer"] == referer
    assert "Hadoop 3.4.1" in origin.calls[0].headers["user-agent"]
    records = {(record["tag"], record["referer"]) for record in proxy.ledger()}
    assert records == {("job_17_0003", referer), ("mine", referer)}


@pytest.mark.concurrent
def test_sums_equal_the_origins_under_evictions_retries_and_hang_ups(serve, origin):
    file, admin = text_file(), Admin()
    paths = [INDEX.replace("x.hfile", f"{n}.hfile") for n in range(4)]
    for path in paths:
        origin.put(path, file.data)
    origin.put(DATA, noise(100_000))
    # First, to outrank the other faults: a hang-up must find no byte on the wire.
    origin.inject(faults.stall, times=999, when=lambda call: "stalls" in call.path)
    luck = random.Random(1)
    for fault in faults.internal_error, faults.slow_down, faults.cut, faults.hang_up:
        origin.inject(fault, times=8, when=lambda _: luck.random() < 0.03)
    proxy = serve(origin, "--cache-size", "1MiB", "--retries", 8, *admin.flags, ledger=True)

    def hang_up(name):
        with proxy.connect() as connection:
            connection.send("GET", f"/{name}")
            wait_until(lambda: any(call.path == name for call in origin.calls), "the call")

    def client(seed):
        choose = random.Random(seed)
        for turn in range(10):
            path, start = choose.choice(paths), choose.randrange(len(file.data) - 9000)
            proxy.get(url(path, key=choose.sample(file.keys, 3), gap=choose.choice([0, MIB]))).ok()
            proxy.get(f"/{path}", {"range": f"bytes={start}-{start + 8999}"}).ok(206)
            if turn % 5 == 0:
                proxy.get(f"/{DATA}")
                proxy.head(f"/{DATA}").ok()
                proxy.get("/lake/missing").ok(404)
                proxy.get("/lake?list-type=2")
                hang_up(f"lake/stalls-{seed}-{turn}")

    concurrently(client, range(16))
    wait_until(lambda: admin.total("requests_total") == 16 * 30, "every bill to settle")
    origin.settle()
    metrics = admin.metrics()
    assert (admin.total("origin_calls_total"), metrics["transferred_bytes_total"]) == origin.served
    assert metrics["cache_evictions_total"] > 0
    assert metrics["origin_retries_total"] > 0
    assert proxy.ledger_total() == origin.served == spent(audit(proxy.ledger_path)["total"])
    assert sum(record["status"] == 499 for record in proxy.ledger()) == 32


def test_a_client_that_leaves_midway_is_charged_what_was_read(serve, origin):
    origin.put(DATA, noise(2 * MIB))
    origin.inject(faults.stall_midway)
    proxy = serve(origin, ledger=True)
    with proxy.connect() as connection:
        connection.send("GET", f"/{DATA}")
        with connection.begin() as stream:
            assert len(stream.read(1000)) == 1000
    origin.settle()
    (record,) = proxy.ledger()
    assert record["incomplete"]
    assert record["calls"] == 1
    assert 1000 <= record["bytes_transferred"] <= MIB


def test_sighup_starts_a_new_file(serve, origin, tmp_path):
    origin.put(DATA, b"abc")
    ledger, rotated = tmp_path / "ledger", tmp_path / "ledger.1"
    proxy = serve(origin, "--ledger", ledger)
    proxy.get(f"/{DATA}", {"x-keyhole-tag": "before"}).ok()
    wait_until(ledger.read_bytes, "the record")
    ledger.rename(rotated)
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(ledger.exists, "the new file")
    proxy.get(f"/{DATA}", {"x-keyhole-tag": "after"}).ok()
    proxy.stop()
    assert [[r["tag"] for r in lines_of(f)] for f in (rotated, ledger)] == [["before"], ["after"]]


def test_a_full_disk_fails_no_read_and_tears_no_line(serve, origin):
    origin.put(DATA, b"abc")
    admin = Admin()
    proxy = serve(origin, *admin.flags, ledger=True)

    def read(times, in_all):
        for _ in range(times):
            assert proxy.get(f"/{DATA}").ok().body == b"abc"
        counters = ("ledger_written_records_total", "ledger_dropped_records_total")
        wait_until(lambda: sum(map(admin.total, counters)) == in_all, "the writer")

    before = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (4000, before[1]))
    read(20, 20)
    dropped = admin.total("ledger_dropped_records_total")
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, before)
    read(3, 23)
    assert 0 < dropped < 20
    assert len(proxy.ledger()) == 23 - dropped
    assert f"{dropped:.0f} of 23 records were dropped" in proxy.stderr


def test_standard_output_can_be_the_ledger(serve, origin):
    proxy = serve(origin, "--ledger", "-")
    proxy.get("/lake/missing").ok(404)
    proxy.stop()
    assert spent(json.loads(proxy.stdout)) == origin.served


def test_a_ledger_that_cannot_be_opened_stops_the_start(keyhole, folder, tmp_path):
    flags = ("--origin", folder.location, "--listen", "127.0.0.1:0")
    result = keyhole("serve", *flags, "--ledger", tmp_path / "no/ledger", status=1)
    assert "no/ledger: No such file" in result.stderr
