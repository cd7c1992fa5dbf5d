"""serve --project: the server builds projections and keeps them fresh."""

import math
import os

from support import faults
from support.datasets import DATASET, Dataset, ask, numbered
from support.metering import Admin
from support.process import wait_until
from support.projections import TABLE, check, outcome

BY_ID = f"s3://{DATASET} --csv --by id --every 50ms"
LABEL = f'{{projection="s3://{DATASET} csv@id"}}'
STALE, FRESH = 3, 4


def keeping(serve, site, text=BY_ID, *flags, **options):
    admin = Admin()
    flags = "--projections", site.store, "--project", text, *admin.flags, *flags
    return serve(site.origin, *flags, **options), admin


def await_figure(admin, name, value):
    name = f"projection_{name}{LABEL}"
    wait_until(lambda: admin.metrics()[name] == value, f"{name} to be {value}", timeout=60)


def test_it_builds_when_missing_far_behind_or_disabled(serve, site):
    dataset = Dataset(site.origin, site.store)
    dataset.put("a.csv", numbered(0, 10))
    proxy, admin = keeping(serve, site, BY_ID + " --max-newer 2")
    await_figure(admin, "state", FRESH)
    assert outcome(ask(proxy)) == "used"
    assert 0 <= admin.metrics()[f"projection_age_seconds{LABEL}"] < 600

    dataset.put("b.csv", numbered(10, 10))
    await_figure(admin, "state", STALE)
    await_figure(admin, "builds_total", 1)
    dataset.put("c.csv", numbered(20, 10))
    await_figure(admin, "builds_total", 2)
    dataset.delete("b.csv")
    await_figure(admin, "builds_total", 3)
    response = ask(proxy)
    assert (outcome(response), len(response.lines())) == ("used", 20)


def test_it_keeps_an_index(serve, site, history):
    proxy, _ = keeping(serve, site, f"s3://{TABLE} --index record_index --every 50ms --max-newer 1")
    for _ in range(2):
        wait_until(lambda: check(site, proxy, history) == "used", "a build", timeout=60)
        history.commit(history.keys[::3])


def test_failures_are_counted_and_outlived(serve, site):
    dataset = Dataset(site.origin, site.store)
    dataset.put("a.csv", "id,x\n1\n")
    proxy, admin = keeping(serve, site)
    wait_until(lambda: admin.metrics()[f"projection_failures_total{LABEL}"], "a failure")
    assert "line 2 has 1 field" in proxy.stderr
    dataset.put("a.csv", "id,x\n1,2\n")
    await_figure(admin, "state", FRESH)


def is_put(suffix):
    return lambda call: call.method == "PUT" and call.path.endswith(suffix)


def test_replicas_neither_repeat_nor_delete_a_build_and_requests_do_not_wait(serve, remote):
    origin = remote.origin
    Dataset(origin, remote.store).put("a.csv", numbered(0, 10))
    gate = faults.Gate()
    origin.inject(gate, when=is_put(".hfile"))
    first, first_admin = keeping(serve, remote, BY_ID + " --retain 0")
    wait_until(lambda: any(map(is_put(".hfile"), origin.calls)), "the first build", timeout=60)
    response = ask(first)
    assert (outcome(response), len(response.lines())) == ("none", 10)
    assert first_admin.metrics()["memory_bytes"] > 2**20

    second, second_admin = keeping(serve, remote, BY_ID + " --retain 0")
    wait_until(lambda: sum(map(is_put("-lease"), origin.calls)) > 3, "it to give way", timeout=60)
    gate.open()
    await_figure(second_admin, "state", FRESH)
    await_figure(first_admin, "builds_total", 1)
    await_figure(second_admin, "builds_total", 0)
    assert outcome(ask(second)) == "used"
    assert sum(map(is_put(".hfile"), origin.calls)) == 1


def test_what_a_dead_server_left_goes_once_its_lease_has_run_out(serve, site):
    dataset = Dataset(site.origin, site.store)
    dataset.put("a.csv", numbered(0, 10))
    dataset.project("--by", "id")
    folder = dataset.files()[0].parent
    left = [folder / f"1-2-{2**40}-{ending}" for ending in ("0000.hfile", "lease")]
    for file in left:
        file.write_text("x")
    dataset.put("a.csv", numbered(0, 5))
    dataset.project("--by", "id", "--retain", 0)
    assert all(file.exists() for file in left)

    dataset.put("a.csv", numbered(0, 7))
    for file in left:
        os.utime(file, (1e9, 1e9))
    _, admin = keeping(serve, site)
    await_figure(admin, "builds_total", 1)
    assert not any(file.exists() for file in left)
    assert dataset.files("*-lease") == []


def test_its_calls_are_in_the_ledger(serve, remote):
    Dataset(remote.origin, remote.store).put("a.csv", numbered(0, 10))
    proxy, admin = keeping(serve, remote, f"s3://{DATASET} --csv --by id --every 1h", ledger=True)
    await_figure(admin, "state", FRESH)
    ask(proxy).ok()
    assert proxy.ledger_total() == remote.origin.served
    assert sorted(line["op"] for line in proxy.ledger()) == ["Background", "Dataset"]


def test_a_stalled_build_does_not_hold_up_the_exit(serve, remote):
    origin = remote.origin
    Dataset(origin, remote.store).put("a.csv", numbered(0, 10))
    origin.inject(faults.stall, times=math.inf, when=is_put(".hfile"))
    proxy, _ = keeping(serve, remote)
    wait_until(lambda: any(map(is_put(".hfile"), origin.calls)), "the upload", timeout=60)
    proxy.stop()
    assert "cannot keep" not in proxy.stderr


def test_misuse_stops_the_start(keyhole, site):
    command = "serve", "--origin", site.origin.location, "--listen", "127.0.0.1:0"
    assert "--projections" in keyhole(*command, "--project", BY_ID, status=2).stderr
    for texts, words in [
        (["--csv"], "name one table or dataset"),
        ([f"s3://{TABLE}"], "name an index"),
        ([BY_ID + " --list"], "--list"),
        ([BY_ID + " --every 0"], "--every"),
        ([BY_ID + " --header 'open"], "as a shell would"),
        ([BY_ID, BY_ID], "twice"),
    ]:
        flags = [word for text in texts for word in ("--project", text)]
        assert words in keyhole(*command, "--projections", site.store, *flags, status=2).stderr
