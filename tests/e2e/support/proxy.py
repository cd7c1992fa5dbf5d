"""A running `keyhole serve`."""

import json
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from .client import Client
from .process import SANITIZER_REPORT, binary, environment, wait_until

LISTENING = re.compile(r"listening on https?://\S+:(\d+)\D")


class Proxy(Client):
    """A proxy on a free port, and a client of it.

    `origin` is an `Origin`, `Minio` or `Folder`, a path or URL, or None if `flags` or `env` name
    one. `ledger=True` keeps a ledger for `ledger()`. `credentials` and `tls` are the client's.
    """

    def __init__(
        self, origin, *flags, env=None, ledger=False, credentials=None, tls=None, program=None
    ):
        self._folder = tempfile.TemporaryDirectory(prefix="keyhole-")
        self._stderr = Path(self._folder.name, "stderr")
        self._stdout = Path(self._folder.name, "stdout")
        self.ledger_path = Path(self._folder.name, "ledger.jsonl")
        env = getattr(origin, "env", {}) | (env or {})
        flags = [str(flag) for flag in flags]
        if origin is not None:
            flags += ["--origin", str(getattr(origin, "location", origin))]
        if ledger:
            flags += ["--ledger", str(self.ledger_path)]
        if "--listen" not in flags and "KEYHOLE_LISTEN" not in env:
            flags += ["--listen", "127.0.0.1:0"]
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                [program or binary(), "serve", *flags],
                env=environment(env),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            )
        self.pid = self.process.pid
        try:
            port = wait_until(self._port, "the proxy to listen")
        except BaseException:
            self.process.kill()
            raise
        super().__init__(port, credentials, tls)

    def _port(self):
        assert self.process.poll() is None, f"exit {self.process.returncode}: {self.stderr}"
        match = LISTENING.search(self.stderr)
        return match and int(match[1])

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    def stop(self):
        """Sends SIGTERM, and asserts exit status 0 and no sanitizer report. May be repeated."""
        self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        stderr = self.stderr
        assert self.process.returncode == 0, f"exit {self.process.returncode}: {stderr}"
        assert not SANITIZER_REPORT.search(stderr), stderr

    def ledger(self):
        """Stops the proxy, which completes its ledger, and returns the records."""
        self.stop()
        return [json.loads(line) for line in self.ledger_path.read_bytes().splitlines()]

    def ledger_total(self):
        """The ledger's calls and bytes, to compare with `Origin.served`."""
        records = self.ledger()
        return sum(r["calls"] for r in records), sum(r["bytes_transferred"] for r in records)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._folder:
            self.stop()
