"""Finding the proxy, signing, TLS, retries and cut answers; and lookups in one HFile."""

import math
import os

import pandas
import pytest

import keyhole
from support import faults
from support.access import READER, Authority, section
from support.origin import Origin
from support.samples import write_hfile

TRIP = "1dced545-862b-4ceb-8b43-d2a568f6616b"


@pytest.fixture
def guarded(serve, origin, tmp_path):
    """A proxy with clients and TLS, and its certificate's authority."""
    authority, clients = Authority(tmp_path / "tls"), tmp_path / "clients.ini"
    clients.write_text(section("reader", READER, allow="lake/trips"))
    proxy = serve(origin, "--clients", clients, *authority.flags, tls=authority.client_context())
    return proxy, authority.ca


def test_a_profile_gives_the_endpoint_the_keys_and_the_authority(guarded, tmp_path, monkeypatch):
    proxy, ca = guarded
    config = tmp_path / "config"
    config.write_text(section("profile lake", READER, endpoint_url=proxy.url, ca_bundle=ca))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    before = dict(os.environ)
    table = keyhole.Table("s3://lake/trips/", profile="lake")
    assert table.rows([TRIP])["uuid"].to_pylist() == [TRIP]
    assert table.scan("rider LIKE 'rider-_' AND rider != 'a+b &é'").read_all().num_rows == 6
    assert dict(os.environ) == before


def test_the_argument_wins_over_the_environment(guarded, monkeypatch):
    proxy, ca = guarded
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", READER.secret)
    with pytest.raises(keyhole.Error, match="CERTIFICATE_VERIFY_FAILED"):
        keyhole.Table("s3://lake/trips", proxy.url).files()
    monkeypatch.setenv("AWS_CA_BUNDLE", str(ca))
    for name in "AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3":
        monkeypatch.setenv(name, "http://127.0.0.1:1")
    assert keyhole.Table("s3://lake/trips", proxy.url).rows([TRIP]).num_rows == 1
    with pytest.raises(keyhole.Error) as refusal:
        keyhole.Table("s3://lake/other", proxy.url).scan()
    assert (refusal.value.status, refusal.value.code) == (403, "AccessDenied")


def test_a_wrong_endpoint_or_url_is_named(origin, proxy):
    for make, words in [
        (lambda: keyhole.Table("s3://lake/trips"), "say where keyhole is"),
        (lambda: keyhole.Table("lake/trips", proxy.url), "no s3://"),
        (lambda: keyhole.Table("s3://lake/t", "localhost:7430"), "Invalid endpoint"),
        (lambda: keyhole.Table("s3://lake/t", proxy.url, profile="none"), "none"),
        (lambda: keyhole.Table("s3://lake/trips", origin.location).files(), "is not keyhole"),
        (lambda: keyhole.Table("s3://lake/t", "http://127.0.0.1:1").files(), "refused"),
        (lambda: keyhole.Table("s3://lake/nothing", proxy.url).scan(), "no Hudi table"),
    ]:
        with pytest.raises(keyhole.Error, match=words):
            make()


def test_a_wrong_argument_is_named(serve, origin):
    table = keyhole.Table("s3://lake/trips", serve(origin).url)
    for call, words in [
        (lambda: table.rows(pandas.DataFrame({"uuid": [TRIP]})), "one column"),
        (lambda: table.rows(None), "keys are a list"),
        (lambda: table.rows([TRIP], [1]), "columns are a list"),
        (lambda: table.scan(["rider"]), "where is a string"),
        (lambda: table.scan(f"uuid IN ({', '.join([repr(TRIP)] * 1500)})"), "shorten the filter"),
    ]:
        with pytest.raises(keyhole.Error, match=words):
            call()
    assert table.rows([TRIP, pandas.Series([7]).max()]).num_rows == 1  # That is NumPy's integer.


def test_cost_adds_up_to_what_the_origin_served(serve, origin):
    table = keyhole.Table("s3://lake/trips", serve(origin).url)
    assert table.partitions().num_rows == 3
    assert table.locate([TRIP])["certain"].to_pylist() == [True]
    assert table.cost == keyhole.Cost(2, *origin.served)


def test_slow_down_is_retried_in_plans_and_in_reads(serve, origin):
    slow_down = faults.error(503, "SlowDown")
    origin.inject(slow_down, times=2, when=lambda call: "record_index/" in call.path)
    origin.inject(
        slow_down, times=2, when=lambda call: call.method == "GET" and ".parquet" in call.path
    )
    proxy = serve(origin, "--retries", 0, ledger=True)
    assert keyhole.Table("s3://lake/trips", proxy.url).rows([TRIP]).num_rows == 1
    refused = {line["op"] for line in proxy.ledger() if line["status"] == 503}
    assert refused > {"Table"}


def test_a_cut_answer_is_an_error():
    """The stand-in for the proxy ends after a whole line, where only HTTP can tell."""

    def cut_between_lines(exchange):
        head = "HTTP/1.1 200 OK\r\nx-keyhole-calls: 0\r\nTransfer-Encoding: chunked\r\n\r\n"
        line = '{"partition":"a"}\n'
        exchange.connection.sendall(f"{head}{len(line):x}\r\n{line}\r\n".encode())
        exchange.close()

    with Origin() as stand_in:
        stand_in.inject(cut_between_lines, times=math.inf)
        with pytest.raises(keyhole.Error, match="cut short"):
            keyhole.Table("s3://lake/t", stand_in.location).partitions()


def test_a_lost_log_is_an_error_and_not_stale_rows(serve, origin, lake):
    for log in (lake / "lake/mor_v8_trips").glob("city=*/.*.log.*"):
        origin.delete(f"lake/trips/{log.parent.name}/{log.name}")
    with pytest.raises(keyhole.Error, match="log"):
        keyhole.Table("s3://lake/trips", serve(origin).url).scan().read_all()


def test_a_lookup_in_one_hfile(serve, origin):
    records = [(b"a+\n", b"1"), (b"b1", b"2"), (b"b2", b"\xff"), (b"c", b"4")]
    origin.put("lake/an index+.hfile", write_hfile(records))
    file = keyhole.HFile("s3://lake/an index+.hfile", serve(origin).url)
    assert file.lookup(["a+\n", "absent"], ["b"]) == [("a+\n", "1"), ("b1", "2"), ("b2", b"\xff")]
    assert file.lookup() == []
