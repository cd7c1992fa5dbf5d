"""Large objects go at the client's pace, in little memory."""

import time
from pathlib import Path

import pytest

from support.client import url
from support.process import NO_QUARANTINE, memory, wait_until
from support.s3 import Pattern
from support.samples import DATA, GIB, INDEX, MIB

# The most that the kernel may hold on two loopback connections.
SOCKET_BUFFERS = 2 * sum(
    int(Path(f"/proc/sys/net/ipv4/tcp_{side}mem").read_text().split()[-1]) for side in "rw"
)
# With the buffers of the proxy, and those of the origin and the client, which are smaller.
ON_THE_WAY = SOCKET_BUFFERS + 4 * MIB


def read_and_check(stream, size, start=0):
    for at in range(start, start + size, MIB):
        assert stream.read(MIB) == bytes(Pattern(MIB, at)), f"at byte {at}"


def wait_for_standstill(origin):
    def is_still():
        before = origin.served
        time.sleep(0.2)
        return origin.served == before

    wait_until(is_still, "the transfer to pause")


def test_a_gibibyte_streams_to_a_slow_client_in_two_mebibytes(serve, origin):
    origin.put("lake/warm-up", Pattern(4 * MIB))
    origin.put(DATA, Pattern(GIB))
    proxy = serve(origin, "--threads", 1, env=NO_QUARANTINE, ledger=True)
    proxy.get("/lake/warm-up").ok()
    baseline, growth = memory(proxy.pid), 0
    with proxy.connect() as connection:
        connection.send("GET", url(DATA))
        with connection.begin() as stream:
            assert stream.headers["x-keyhole-streamed"] == "true"
            for quarter in range(0, GIB, GIB // 4):
                wait_for_standstill(origin)
                assert origin.calls[-1].sent <= quarter + ON_THE_WAY
                growth = max(growth, memory(proxy.pid) - baseline)
                read_and_check(stream, GIB // 4, quarter)
            assert stream.read() == b""
    assert growth < 2 * MIB
    assert proxy.ledger()[-1]["bytes_transferred"] == GIB


def test_streams_reuse_one_connection_to_the_origin(serve, origin):
    proxy, used = serve(origin, "--threads", 1), set()
    for size in range(MIB // 3, 4 * MIB, MIB // 3):
        origin.put(DATA, Pattern(size))
        assert proxy.get(url(DATA)).ok().body == bytes(Pattern(size))
        used |= origin.connections
    assert len(used) == 1


@pytest.mark.concurrent
@pytest.mark.parametrize("path", [INDEX, DATA], ids=["cached", "uncached"])
@pytest.mark.parametrize("headers", [{}, {"Range": "bytes=0-"}], ids=["whole", "to-the-end"])
def test_a_client_that_hangs_up_stops_the_transfer(serve, origin, path, headers):
    origin.put(path, Pattern(GIB))
    with serve(origin).connect() as connection:
        connection.send("GET", url(path), headers)
        with connection.begin() as stream:
            read_and_check(stream, 2 * MIB)
            wait_for_standstill(origin)
    origin.settle()
    assert origin.served[1] <= 2 * MIB + 16 * MIB + ON_THE_WAY


@pytest.mark.parametrize("cache_size", ["256MiB", 0])
def test_the_rest_of_a_large_metadata_file_is_one_call_at_the_clients_pace(
    serve, origin, cache_size
):
    size = 96 * MIB
    origin.put(INDEX, Pattern(size))
    proxy = serve(origin, "--cache-size", cache_size)
    proxy.head(url(INDEX)).ok()
    origin.reset()
    with proxy.connect() as connection:
        connection.send("GET", url(INDEX), {"Range": f"bytes={MIB}-{size - 1}"})
        with connection.begin() as stream:
            wait_for_standstill(origin)
            assert origin.served[1] <= ON_THE_WAY
            read_and_check(stream, size - MIB, MIB)
    assert origin.served == (1, size - MIB)


def test_a_large_file_of_a_folder_streams_too(serve, folder):
    folder.put(DATA, bytes(Pattern(64 * MIB)))
    proxy = serve(folder, "--memory-limit", "32MiB", env=NO_QUARANTINE)
    baseline = memory(proxy.pid)
    with proxy.connect() as connection:
        connection.send("GET", url(DATA))
        with connection.begin() as stream:
            read_and_check(stream, 64 * MIB)
    assert memory(proxy.pid, "VmHWM") - baseline < 24 * MIB
