"""Bounded load from wrk, with every body checked."""

import os
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from support.needs import program

from .usage import cpu_of, pin


@dataclass(frozen=True)
class Probe:
    """A GET and the body that it must get."""

    target: str
    body: bytes
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Load:
    requests: int
    failed: int
    p99_ms: float
    cpu_us: float  # Of the server, for each request.


def load(server, probes, seconds, connections=32):
    """Sends the probes in turn, from the first core."""
    with tempfile.NamedTemporaryFile() as script_input:
        for probe in probes:
            for item in server.encode("GET", probe.target, probe.headers), probe.body:
                script_input.write(b"%d\n%b" % (len(item), item))
        script_input.flush()
        command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), program("wrk"), "-t1"]
        command += [f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
        command += ["-s", Path(__file__).with_suffix(".lua"), server.url, "--", script_input.name]
        cpu, output = cpu_of(server, lambda: subprocess.check_output(command))
    requests, failed, p99_us = map(int, output.splitlines()[-1].split())
    return Load(requests, failed, p99_us / 1000, 1e6 * cpu / requests)


def cpu_per_request(bench, server, probes):
    """Warms `server` and pins it to the last core; returns a measure in µs for `alternate`."""
    with server.connect() as connection:
        for probe in probes:
            assert connection.get(probe.target, probe.headers).body == probe.body, probe.target
    pin(server.pid, -1)

    def measure():
        result = load(server, probes, bench.seconds)
        assert result.failed == 0, result
        return result.cpu_us

    return measure
