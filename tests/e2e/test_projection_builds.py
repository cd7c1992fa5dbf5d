"""`keyhole project` clears up after itself, and one that fails or is killed changes no answer."""

import math
import queue
import random
import resource
import signal

import pytest

from support import faults
from support.history import History
from support.process import keyhole, wait_until
from support.projections import (
    BY_FILE,
    TABLE,
    Site,
    check,
)


@pytest.fixture
def proxy(serve, site):
    return serve(site.origin, "--projections", site.store)


def test_superseded_files_stay_for_a_while_and_drop_removes_all(site, proxy, history):
    site.build(by=BY_FILE)
    others = site.files()
    site.build()
    site.build("record_index", None, "--force")
    assert len(site.files()) == len(others) + 7
    site.build("record_index", None, "--retain", 0)
    assert len(site.files()) == len(others) + 4
    site.project("--index", "record_index", "--drop")
    assert site.files() == others
    assert check(site, proxy, history) == "none"
    assert list(site.listed()) == [f"record_index@{BY_FILE}"]
    assert "no projection" in site.project("--index", "record_index", "--drop", status=1).stderr


def test_refusals_write_nothing(site, history):
    before = sorted(site.origin.location.rglob("*"))
    for flags, words in (
        ((), "name an index"),
        (("--index", "nope"), "record_index"),
        (("--index", "record_index", "--by", "nope"), "file_id"),
        (("--index", "record_index", "--by", "file_id,file_id"), "twice"),
        (("--index", "files", "--projections", f"s3://{TABLE}/.hoodie/p"), "inside the table"),
        (("--index", "files", "--projections", site.origin.location / TABLE / "p"), "inside"),
    ):
        assert words in site.project(*flags, status=2).stderr
    assert (sorted(site.origin.location.rglob("*")), site.files()) == (before, [])


def test_a_store_that_cannot_be_written_is_found_before_the_index_is_read(origin, tmp_path):
    History(origin, TABLE, random.Random(1), keys=12)
    (tmp_path / "file").touch()
    for store in "s3://absent/projections", tmp_path / "file", "/proc/projections":
        refusal = Site(origin, store).project("--index", "record_index", status=1)
        assert "cannot write" in refusal.stderr
    assert not any("/record_index/" in call.path for call in origin.calls)


def test_the_first_build_creates_the_store(site, history, tmp_path):
    site.store = tmp_path / "new/store"
    keyhole(*site.command("--index", "files", "--projections", "new/store/"), cwd=tmp_path)
    assert list(site.listed()) == ["files"]


def test_a_store_that_cannot_be_listed_says_why(origin):
    History(origin, TABLE, random.Random(1), keys=12)
    origin.inject(
        faults.error(403, "AccessDenied"),
        times=math.inf,
        when=lambda call: "/manifests/" in call.query.get("prefix", ""),
    )
    refusal = Site(origin, "s3://lake/store").project("--list", status=1).stderr
    assert "cannot list s3://lake/store" in refusal
    assert "AccessDenied" in refusal


def test_a_full_disk_changes_nothing(site, proxy, history):
    site.build()
    published = site.files()
    history.commit(history.keys)
    largest = max(path.stat().st_size for path in site.files("*.hfile"))
    for limit in 100, largest - 300:
        build = site.start_build(
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        )
        assert "cannot write" in build.communicate()[1]
        assert (build.returncode, site.files()) == (1, published)
        assert check(site, proxy, history) == "stale"


def test_drafts_of_a_killed_build_are_cleared(site, history):
    site.build()
    published = site.files()
    for path in published:
        path.with_name(f"{path.name}.{2**22 + 1}.tmp").touch()  # Above every process id.
    site.build()
    assert site.files() == published


def stored_keys(remote):
    listing = remote.origin.store.client.get("/store?list-type=2").ok().xml
    return [key.text for key in listing.iter("Key")]


def is_write(call):
    return call.method in ("PUT", "DELETE")


@pytest.mark.parametrize("writes", range(7))
def test_a_killed_build_changes_nothing_and_the_next_clears_up(writes, remote, serve):
    history = History(remote.origin, TABLE, random.Random(1), keys=12)
    proxy = serve(remote.origin, "--projections", remote.store)
    remote.build()
    history.commit(history.keys)

    started = queue.Queue()

    def kill(exchange):
        started.get().send_signal(signal.SIGKILL)
        exchange.close()

    remote.origin.inject(kill, when=is_write, at=writes)
    build = remote.start_build("--retain", 0)
    started.put(build)
    build.communicate()
    assert build.returncode == -signal.SIGKILL
    assert check(remote, proxy, history) == ("stale" if writes < 4 else "used")
    remote.build("record_index", None, "--retain", 0)
    assert check(remote, proxy, history) == "used"
    assert len(stored_keys(remote)) == 4


def test_a_build_spares_the_files_of_one_that_is_running(remote, serve):
    history = History(remote.origin, TABLE, random.Random(1), keys=12)
    proxy = serve(remote.origin, "--projections", remote.store)
    gate = faults.Gate(lambda exchange: exchange.send(exchange.reply()))
    remote.origin.inject(gate, when=is_write, at=2)
    slow = remote.start_build("--retain", 0)
    wait_until(lambda: gate.held, "the third file")
    history.commit(history.keys)
    remote.build("record_index", None, "--retain", 0)
    assert check(remote, proxy, history) == "used"
    gate.open()
    assert slow.wait() == 0, slow.stderr.read()
    slow.stderr.close()
    assert check(remote, proxy, history) == "stale"
    assert len(stored_keys(remote)) == 4
