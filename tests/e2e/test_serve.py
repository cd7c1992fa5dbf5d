"""Starting, configuring and stopping the server."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import faults
from support.client import url
from support.process import free_port, is_listening, wait_until
from support.s3 import Pattern
from support.samples import DATA, GIB, INDEX, text_file

FILE = text_file()
LOOKUP = url(INDEX, key=FILE.inner_key(10))

BAD_FLAGS = [
    ("--coalesce-gap", "wide"),
    ("--coalesce-max-span", "0"),
    ("--coalesce-window", "5 parsecs"),
    ("--tail-size", "4095"),
    ("--cache-size", "-1"),
    ("--read-concurrency", "0"),
    ("--retries", "many"),
    ("--writes", "maybe"),
    ("--listen", "127.0.0.1:70000"),
    ("--no-such-flag", "1"),
]


def test_help_lists_every_flag_of_the_contract(keyhole):
    flags = """origin listen coalesce-gap coalesce-max-span coalesce-window read-concurrency
        origin-concurrency retries hedge origin-latency tail-size cache-size cache-pattern cache-ttl
        memory-limit observe clients allow-anonymous writes ledger prices admin-listen timeline-ttl
        projections threads"""
    words = keyhole("serve", "--help").stdout.replace(",", " ").split()
    assert [flag for flag in flags.split() if f"--{flag}" not in words] == []


def test_a_bad_flag_or_variable_is_a_usage_error_that_names_it(keyhole, folder):
    command, port = ("serve", "--origin", folder.location), {"KEYHOLE_LISTEN": "127.0.0.1:0"}
    for flag, value in BAD_FLAGS:
        assert flag in keyhole(*command, flag, value, env=port, status=2, timeout=10).stderr
    failed = keyhole(*command, env=port | {"KEYHOLE_CACHE_TTL": "soon"}, status=2, timeout=10)
    assert "KEYHOLE_CACHE_TTL" in failed.stderr


def test_a_missing_folder_is_named(keyhole, tmp_path):
    absent = tmp_path / "absent"
    failed = keyhole(
        "serve", "--origin", absent, "--listen", "127.0.0.1:0", status=None, timeout=10
    )
    assert failed.returncode in (1, 2)
    assert str(absent) in failed.stderr


def test_variables_stand_for_flags_and_the_flag_wins(serve, origin):
    origin.put(INDEX, FILE.data)
    env = origin.env | {"KEYHOLE_ORIGIN": origin.location, "KEYHOLE_TAIL_SIZE": "32k"}
    assert serve(None, env=env).get(LOOKUP).ok().cost.index == 32 * 1024
    assert serve(None, "--tail-size", "20 kB", env=env).get(LOOKUP).ok().cost.index == 20_000
    for value, calls in ("true", 2), ("1", 2), ("false", 1):
        proxy = serve(None, env=env | {"KEYHOLE_OBSERVE": value})
        assert sum(proxy.head(url(INDEX)).ok().cost.calls for _ in range(2)) == calls, value


def test_health_needs_no_origin(serve, origin):
    serve(origin).get("/_keyhole/health").ok()
    assert origin.calls == []


def test_a_port_in_use_is_refused(serve, keyhole, folder):
    address = f"127.0.0.1:{serve(folder).port}"
    failed = keyhole(
        "serve", "--origin", folder.location, "--listen", address, status=1, timeout=10
    )
    assert address in failed.stderr


def test_a_port_can_be_used_again_at_once(serve, folder):
    address = f"127.0.0.1:{free_port()}"
    for _ in range(2):
        proxy = serve(folder, "--listen", address)
        with proxy.connect() as connection:
            connection.get("/_keyhole/health").ok()
            proxy.stop()


def test_pipelined_requests_are_answered_in_order(serve, origin):
    for number in range(3):
        origin.put(f"lake/{number}", b"<body %d>" % number)
    proxy = serve(origin)
    requests = [proxy.encode("GET", f"/lake/{number}") for number in (0, 1)]
    requests.append(proxy.encode("GET", "/lake/2", {"Connection": "close"}))
    with proxy.connect() as connection:
        connection.socket.sendall(b"".join(requests))
        received = b"".join(iter(lambda: connection.socket.recv(65536), b""))
    assert received.index(b"<body 0>") < received.index(b"<body 1>") < received.index(b"<body 2>")


@pytest.mark.concurrent
@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_finishes_running_requests_and_the_ledger(serve, origin, stop_signal):
    origin.put(INDEX, FILE.data)
    origin.put(DATA, b"plain")
    proxy, gate = serve(origin, "--listen", f"127.0.0.1:{free_port()}", ledger=True), faults.Gate()
    origin.inject(gate, times=2)
    with ThreadPoolExecutor() as pool, proxy.connect():
        lookup, plain = pool.submit(proxy.get, LOOKUP), pool.submit(proxy.get, url(DATA))
        wait_until(lambda: len(gate.held) == 2)
        proxy.process.send_signal(stop_signal)
        wait_until(lambda: not is_listening(proxy.port), "the listener to close")
        gate.open()
        assert len(lookup.result().ok().lines()) == 1
        assert plain.result().ok().body == b"plain"
        proxy.process.wait(10)
    assert sum(entry["calls"] for entry in proxy.ledger()) == len(origin.calls) == 3


@pytest.mark.concurrent
def test_shutdown_is_not_held_up_by_a_stuck_client_or_origin(serve, origin):
    origin.put(DATA, Pattern(GIB))
    origin.inject(faults.stall, times=float("inf"), when=lambda call: call.path == INDEX)
    proxy = serve(origin, "--client-timeout", "2s", "--origin-timeout", "1s")
    with proxy.connect() as reader, proxy.connect() as seeker, proxy.connect() as sender:
        reader.send("GET", url(DATA))
        seeker.send("GET", LOOKUP)
        sender.socket.sendall(b"GET /lake/ha")
        reader.socket.recv(1, socket.MSG_PEEK)
        wait_until(lambda: len(origin.calls) >= 2)
        proxy.stop()
