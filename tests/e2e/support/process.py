"""Running keyhole and other programs apart from the caller's own AWS and keyhole settings."""

import atexit
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .needs import ROOT

# Resolved now, before any test changes the working directory.
_BINARY = Path(os.environ.get("KEYHOLE_BINARY", ROOT / "build/keyhole")).resolve()

_HOME = tempfile.TemporaryDirectory(prefix="keyhole-home-")  # Removed when Python exits.

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY|FATAL): \w+Sanitizer|runtime error: ")
INHERITED = ("PATH", "TMPDIR", "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS", "GCOV_PREFIX")

# For tests of memory: AddressSanitizer would otherwise hold on to freed memory.
NO_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=0:thread_local_quarantine_size_kb=0"}


def binary():
    """The program under test: $KEYHOLE_BINARY, or build/keyhole."""
    assert _BINARY.is_file(), f"{_BINARY} is not built; run scripts/test or set KEYHOLE_BINARY"
    return _BINARY


def environment(extra=None):
    """A bare environment plus `extra`, in which a value of None removes the variable."""
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    variables |= {"HOME": _HOME.name, "LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}
    variables |= extra or {}
    return {name: str(value) for name, value in variables.items() if value is not None}


def isolate_aws_clients():
    """Keeps the clients that run inside this process away from the caller's AWS account."""
    for name in list(os.environ):
        if name.startswith("AWS_"):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        no_proxy="*",
        NO_PROXY="*",
    )


def keyhole(*args, status=0, env=None, stdin=b"", text=True, timeout=60, cwd=None):
    """Runs a command to its end and checks its exit status (unless None) and the sanitizers.

    In the result, stderr is text, and so is stdout unless `text` is false.
    """
    result = subprocess.run(
        [binary(), *(arg if isinstance(arg, bytes) else str(arg) for arg in args)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env=environment(env),
        capture_output=True,
        timeout=timeout,
        cwd=cwd,
    )
    result.stderr = result.stderr.decode(errors="replace")
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    if text:
        result.stdout = result.stdout.decode()
    return result


def wait_until(condition, what="the condition", timeout=15):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.005)
    return value


def free_port():
    """A port that refuses connections until a program listens on it with SO_REUSEADDR.

    It stays bound until Python exits, so the kernel gives it to no other listener or connection.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def has_thread_sanitizer():
    """Its records are several times the program's own memory, and keep growing for minutes."""
    return b"__tsan_init" in binary().read_bytes()


def memory(pid, field="VmRSS"):
    """A figure of /proc/PID/status in bytes: VmRSS now, VmHWM at its peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"^{field}:\s+(\d+) kB", status, re.MULTILINE)[1]) * 1024


def is_asleep(pid):
    """Whether none of its threads is running or waiting for a core."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    return all("State:\tS" in (thread / "status").read_text() for thread in threads)


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))
