"""CPU time and memory as the kernel accounts them, which other load disturbs little."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.needs import program
from support.process import environment


def _family(pid):
    yield pid
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            children = listing.read_text().split()
        except (FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            continue
        for child in children:
            yield from _family(int(child))


def cpu_seconds(pid):
    """User and system time so far of a process and its living descendants."""
    # These are the clock ids that clock_getcpuclockid() makes.
    return sum(time.clock_gettime(~member << 3 | 2) for member in _family(pid))


def cpu_of(server, work):
    """Calls `work()`, and returns the CPU seconds that `server` spent meanwhile and the result."""
    before = cpu_seconds(server.pid)
    result = work()
    return cpu_seconds(server.pid) - before, result


def pin(pid, core):
    """Keeps a process and its descendants on one of our cores: 0 is the first, -1 the last."""
    chosen = {sorted(os.sched_getaffinity(0))[core]}
    for member in _family(pid):
        for thread in os.listdir(f"/proc/{member}/task"):
            os.sched_setaffinity(int(thread), chosen)


@dataclass(frozen=True)
class Usage:
    cpu: float  # Seconds, like `wall`.
    wall: float
    peak_memory: int  # Bytes.
    stdout: bytes
    stderr: str


def run_measured(*command, env=None):
    """Runs a command, which must succeed."""
    # A child of Python would inherit its peak memory, so GNU time stands between them.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile() as stderr:
        timed = [program("time"), "-f", "%M", "-o", peak.name, *map(str, command)]
        began = time.monotonic()
        pipes = {"stdout": subprocess.PIPE, "stderr": stderr}
        with subprocess.Popen(timed, env=environment(env), **pipes) as child:
            stdout = child.stdout.read()
            _, status, used = os.wait4(child.pid, 0)
        wall = time.monotonic() - began
        stderr.seek(0)
        messages = stderr.read().decode(errors="replace")
        assert status == 0, messages
        return Usage(used.ru_utime + used.ru_stime, wall, 1024 * int(peak.read()), stdout, messages)
