"""What projections save, and their failures in the middle of an answer, on a larger table."""

import pytest

from support import faults
from support.client import url
from support.hfile import ZSTD, HFile
from support.hudi_files import group_of
from support.process import keyhole
from support.projections import BY_FILE, TABLE, outcome


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    shape = "--count", 30000, "--groups", 2, "--logs", 3, "--partitions", 20, "--no-stats"
    keyhole("sample", "--table", root / TABLE, *shape)
    return root / TABLE


def sample_rows(table):
    return [line.split(",") for line in (table / "sample-keys.csv").read_text().split()[1:]]


def test_one_key_costs_one_small_read(large, remote, serve):
    remote.origin.put_tree(TABLE, large)
    remote.build()
    proxy = serve(remote.origin, "--projections", remote.store, "--timeline-ttl", "1h")
    rows = [row for row in sample_rows(large) if group_of(row[0], 2) == 0][::100]
    remote.origin.reset()
    for number, (key, _, file_id) in enumerate(rows):
        response = proxy.get(url(TABLE, hudi="locate", key=key))
        assert [line["file_id"] for line in response.lines()] == [file_id]
        assert outcome(response) == "used"
        if number == 0:
            assert sum(call.target.startswith("/store") for call in remote.origin.calls) <= 4
        else:
            assert response.cost.checked().calls <= 1
            assert response.cost.transferred <= 8192
    assert not any("/metadata/record_index/" in call.path for call in remote.origin.calls)

    remote.origin.inject(faults.error(403, "AccessDenied"), when=lambda c: "/data/" in c.path)
    response = proxy.get(url(TABLE, hudi="locate", key=sample_rows(large)[55][0]))
    assert (len(response.lines()), outcome(response)) == (1, "unreadable")


def test_an_order_sorted_on_disk_reads_little(large, site, serve):
    site.origin.put_tree(TABLE, large)
    site.build("record_index", BY_FILE, "--sort-memory", "64k")
    file = HFile(site.files("*.hfile")[0].read_bytes())
    assert (file.codec, file.levels, file.keys) == (ZSTD, 1, sorted(file.keys))
    _, partition, file_id = sample_rows(large)[0]
    where = f"partition = '{partition}' and file_id = '{file_id}'"
    found = site.ask(serve(site.origin, "--projections", site.store), where=where)
    scanned = site.ask(serve(site.origin), where=where)
    assert (found.body, outcome(found)) == (scanned.body, "used")
    assert found.lines()
    assert found.cost.selected < scanned.cost.selected / 20


def test_a_broad_filter_goes_in_key_order(large, site, serve):
    site.origin.put_tree(TABLE, large)
    site.build(by=BY_FILE)
    proxy = serve(
        site.origin, "--projections", site.store, "--memory-limit", "16m", "--cache-size", 0
    )
    where = "partition >= 'day' and key like '%00'"
    expected = site.ask(serve(site.origin), where=where).ok().body
    assert expected
    for outcome_then in "none", "used":
        response = site.ask(proxy, where=where)
        assert (response.body, outcome(response)) == (expected, outcome_then)
        site.build()


def test_damage_in_mid_answer_loses_no_record(large, remote, serve):
    remote.origin.put_tree(TABLE, large)
    remote.build()
    whole = remote.ask(serve(remote.origin)).ok().body
    proxy = serve(remote.origin, "--projections", remote.store)
    remote.origin.inject(
        faults.flip_bit,
        when=lambda call: "/data/" in call.path and call.range.startswith("bytes=0-"),
    )
    response = remote.ask(proxy)
    assert (response.body, outcome(response)) == (whole, "used")  # The headers were out.
    assert outcome(remote.ask(proxy, key="k")) == "damaged"
