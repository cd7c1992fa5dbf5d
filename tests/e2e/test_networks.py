"""The way to the origin: name servers, several addresses, TLS, and what libcurl does on it."""

import contextlib
import math
import os
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import faults
from support.access import Authority
from support.client import concurrently, url
from support.fake_system import fake_system_variables
from support.needs import program
from support.origin import Origin
from support.process import NO_QUARANTINE, memory, wait_until
from support.samples import INDEX, MIB
from support.stores import ORIGIN_CREDENTIALS

FIRST, SECOND = "127.0.0.1", "127.0.0.2"
SYSTEM_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def curl_config(option):
    command = [os.environ.get("CURL_CONFIG") or program("curl-config"), option]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def fake_system():
    addresses = {"FAKE_ADDRESSES": f"{FIRST},{SECOND}"}
    return ORIGIN_CREDENTIALS.env | fake_system_variables() | addresses


@pytest.fixture
def twin(origin):
    """The same objects at the second address."""
    with Origin(origin.store, address=(SECOND, origin.port)) as twin:
        origin.put("lake/a", b"abc")
        yield twin


@pytest.fixture
def named(serve, origin, fake_system):
    """Starts a proxy whose origin has a name with both addresses."""
    location = f"http://origin.test:{origin.port}"
    return lambda *flags, **env: serve(location, "--threads", 1, *flags, env=fake_system | env)


@contextlib.contextmanager
def silent_listener(address):
    """A port whose queue is full, so that the kernel ignores whoever else connects."""
    with (
        socket.create_server(address, backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        yield listener.getsockname()[1]


def close_after_answering(exchange):
    reply = exchange.reply()
    reply.headers = reply.headers | {"connection": "close"}
    exchange.send(reply)
    exchange.close()


def test_new_connections_are_spread_over_the_addresses(named, origin, twin):
    for server in origin, twin:
        server.inject(close_after_answering, times=math.inf)
    proxy = named()
    for _ in range(40):  # All go to one address once in 2**39 runs.
        proxy.get("/lake/a").ok()
    assert origin.calls
    assert twin.calls


def test_a_retry_goes_to_another_address(named, origin, twin):
    twin.inject(faults.internal_error, times=math.inf)
    origin.inject(close_after_answering, times=math.inf)
    proxy = named("--retries", 1)
    while len(twin.calls) < 8:
        proxy.get("/lake/a").ok()


def test_a_retry_returns_to_the_only_address(named, origin):
    origin.put("lake/a", b"abc")
    origin.inject(faults.internal_error)
    assert named(FAKE_ADDRESSES=FIRST).get("/lake/a").ok().cost.calls == 2


def test_an_address_that_is_silent_costs_no_retry(named, origin):
    origin.put("lake/a", b"abc")
    proxy = named("--retries", 0, FAKE_ADDRESSES=f"{SECOND},{FIRST}")
    gate = faults.Gate()
    origin.inject(gate, times=math.inf)  # So that each request needs a connection of its own.
    with silent_listener((SECOND, origin.port)), ThreadPoolExecutor(16) as pool:
        answers = [pool.submit(proxy.get, "/lake/a") for _ in range(16)]
        wait_until(lambda: len(gate.held) == 16, "every call to arrive")
        gate.open()
        assert [answer.result().ok().cost.calls for answer in answers] == [1] * 16


def test_when_no_address_answers_it_says_that_it_cannot_connect(serve):
    with silent_listener((FIRST, 0)) as port:
        proxy = serve(f"http://{FIRST}:{port}", "--origin-timeout", "500ms", "--retries", 0)
        response = proxy.get("/lake/a").refused(504, "GatewayTimeout", "cannot connect")
    assert response.cost.calls == 0


@pytest.mark.parametrize("ended_by", ["timeout", "hang-up"])
def test_a_slow_lookup_holds_up_nobody_else(named, origin, tmp_path, ended_by):
    gate = tmp_path / "gate"
    flags = ("--origin-addressing", "virtual", "--retries", 0, "--origin-timeout", "1s")
    proxy = named(*flags, FAKE_ADDRESSES=FIRST, FAKE_LOOKUP_GATE=gate)
    try:
        with proxy.connect() as stuck:
            stuck.send("GET", "/slow/a")
            wait_until(gate.exists, "the lookup to start")
            if ended_by == "timeout":
                stuck.receive().refused(504, "GatewayTimeout", "DNS does not answer")
        for _ in range(20):
            proxy.get("/_keyhole/health").ok()
        assert gate.exists()
    finally:
        gate.unlink(missing_ok=True)
    proxy.stop()
    assert origin.calls == []


def test_a_paused_download_is_not_read_into_memory(serve, origin):
    """libcurl 8.5.0 would read on, and fail at 64 MiB."""
    origin.put("lake/big", bytes(96 * MIB))
    proxy = serve(origin, env=NO_QUARANTINE)
    proxy.head("/lake/big").ok()
    before = memory(proxy.pid, "VmHWM")
    with proxy.connect() as connection:
        connection.send("GET", "/lake/big")
        sent = []
        wait_until(lambda: len(origin.calls) == 2, "the call")

        def has_stood_still():
            sent.append(origin.calls[1].sent)
            return len(sent) > 60 and sent[-60] == sent[-1]

        wait_until(has_stood_still, "the origin to be paused")
        assert len(connection.receive().ok().body) == 96 * MIB
    assert memory(proxy.pid, "VmHWM") - before < 32 * MIB


def test_a_write_does_not_start_on_a_connection_that_the_origin_has_closed(serve, origin):
    origin.put("lake/a", b"abc")
    proxy = serve(origin, "--writes", "pass", "--threads", 1)
    for _ in range(3):
        proxy.get("/lake/a").ok()
        origin.drop_connections()
        wait_until(lambda: not origin.connections, "the origin to close its connections")
        assert proxy.request("PUT", "/lake/b", body=b"new").ok().cost.calls == 1


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def tls_origin(authority):
    context = authority.server_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2  # Its sessions serve more than once.
    with Origin(tls=context) as origin:
        origin.put(INDEX, b"abc")
        origin.put("lake/a", b"abc")
        yield origin


@pytest.fixture
def system_certs(authority, tmp_path):
    """A stand-in for /etc/ssl/certs that has the authority, in its bundle and under its hash."""
    if curl_config("--ca") != SYSTEM_BUNDLE:
        pytest.skip("this libcurl keeps the system's authorities elsewhere")
    folder = tmp_path / "certs"
    folder.mkdir()
    command = [program("openssl"), "x509", "-noout", "-subject_hash", "-in", authority.ca]
    name = subprocess.check_output(command, text=True).strip()
    for copy in f"{name}.0", Path(SYSTEM_BUNDLE).name:
        shutil.copy(authority.ca, folder / copy)
    return folder


@pytest.fixture
def other_bundle(tmp_path):
    """Not another CA: it would have our authority's name, and OpenSSL would look no further."""
    return Authority(tmp_path / "other").certificate


def test_the_systems_bundle_is_not_read_for_each_connection(
    serve, tls_origin, fake_system, system_certs
):
    proxy = serve(tls_origin, "--threads", 1, env=fake_system | {"FAKE_CERTS": system_certs})
    tls_origin.inject(close_after_answering, times=math.inf)
    proxy.get("/lake/a").ok()
    (system_certs / Path(SYSTEM_BUNDLE).name).unlink()
    proxy.get("/lake/a").ok()


@pytest.mark.parametrize("variable", ["KEYHOLE_ORIGIN_CA", "AWS_CA_BUNDLE"])
def test_given_authorities_replace_the_systems(
    serve, tls_origin, fake_system, system_certs, other_bundle, variable
):
    env = fake_system | {"FAKE_CERTS": system_certs, variable: other_bundle}
    serve(tls_origin, env=env).get("/lake/a").refused(502, "BadGateway", "not trusted")
    assert tls_origin.calls == []


def test_given_authorities_replace_the_systems_for_credentials_too(
    keyhole, origin, tls_origin, fake_system, system_certs, other_bundle
):
    env = fake_system | dict.fromkeys(ORIGIN_CREDENTIALS.env) | {"FAKE_CERTS": system_certs}
    env["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = f"{tls_origin.location}/lake/a"
    env["AWS_CA_BUNDLE"] = other_bundle
    result = keyhole(
        "get", "s3://lake/a", "--key", "k", "--origin", origin.location, env=env, status=1
    )
    assert "certificate" in result.stderr
    assert tls_origin.calls == []


def test_a_burst_of_connections_resumes_the_tls_session(serve, tls_origin, authority):
    proxy = serve(tls_origin, "--threads", 1, "--origin-ca", authority.ca)
    proxy.get(url(INDEX)).ok()
    resumed = []

    def wait_for_the_others(exchange):
        resumed.append(exchange.connection.session_reused)
        exchange.wait(until=lambda: len(resumed) == 8)
        exchange.send(exchange.reply())

    tls_origin.inject(wait_for_the_others, times=8)
    concurrently(lambda _: proxy.get("/lake/a").ok(), range(8))
    assert resumed.count(True) == 7  # One call takes the first connection again.
