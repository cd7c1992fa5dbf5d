"""Connections take bounded descriptors and memory, and no CPU while they are silent."""

import contextlib
import functools
import math
import resource
import socket
import subprocess

import pytest

from support import faults
from support.access import Authority
from support.client import url
from support.metering import Admin
from support.process import is_asleep, wait_until
from support.samples import DATA, KIB, MIB


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def origin(origin):
    origin.put(DATA, b"content")
    return origin


def test_at_the_limit_of_descriptors_clients_wait_to_be_accepted(serve, origin, stack, monkeypatch):
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, (128, 128))
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", functools.partial(subprocess.Popen, preexec_fn=limit))
        proxy = serve(origin, "--threads", 2)
    gate = faults.Gate()
    origin.inject(gate, times=math.inf)
    connections = [stack.enter_context(proxy.connect()) for _ in range(200)]
    for connection in connections:
        connection.send("GET", url(DATA))
    wait_until(lambda: "descriptors" in proxy.stderr)
    gate.open()
    assert [connection.receive().ok().body for connection in connections] == 200 * [b"content"]
    assert proxy.stderr.count("descriptors") == 1


def test_the_oldest_idle_connections_are_closed(serve, origin, stack):
    admin = Admin()
    proxy = serve(origin, *admin.flags, "--memory-limit", "16MiB", "--threads", 1)
    connections = []
    for _ in range(600):
        connections.append(stack.enter_context(proxy.connect()))
        connections[-1].get("/_keyhole/health").ok()
    most = (16 + 16 // 8) * MIB // (40 * KIB) + 1
    wait_until(lambda: admin.metrics()["connections"] == most)
    assert connections[0].socket.recv(1) == b""
    connections[600 - most].get(url(DATA)).ok()


@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01\x02\x00\x01"], ids=["silent", "half-a-hello"])
def test_a_handshake_that_waits_for_its_client_takes_no_cpu(serve, origin, tmp_path, stack, sent):
    authority = Authority(tmp_path)
    proxy = serve(origin, *authority.flags, tls=authority.client_context())
    silent = stack.enter_context(socket.create_connection((proxy.host, proxy.port)))
    silent.sendall(sent)
    for _ in range(4):  # They reach the silent one's loop too.
        proxy.get(url(DATA)).ok()
    wait_until(lambda: is_asleep(proxy.pid), "the proxy to rest")
    if not sent:
        with proxy.tls.wrap_socket(silent, server_hostname=proxy.host) as late:
            late.sendall(proxy.encode("GET", url(DATA)))
            assert late.recv(12) == b"HTTP/1.1 200"
