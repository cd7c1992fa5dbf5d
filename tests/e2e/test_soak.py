"""Mixed traffic, faults and overwrites at once. $SOAK_SECONDS makes it longer."""

import collections
import math
import os
import random
import threading
import time

import pytest

from support import faults
from support.client import concurrently, url
from support.process import NO_QUARANTINE, descriptors, has_thread_sanitizer, memory, wait_until
from support.samples import DATA, INDEX, MIB, text_file

SECONDS = float(os.environ.get("SOAK_SECONDS", 8))
CLIENTS = 8
LEAST_ANSWERS = 25  # For each client and phase, however slow the machine is.
VERSIONS = [text_file(60, seed) for seed in range(4)]
SIZE = len(VERSIONS[0].data)
PATHS = [DATA] + [INDEX.replace("x.hfile", f"{number}.hfile") for number in range(8)]


# Each kind of request returns its response and a test of it against one version of the file.
def lookup(proxy, path, chooser):
    keys = chooser.sample(VERSIONS[0].keys, chooser.choice([1, 5, 50]))
    gap = chooser.choice(["off", "0", "64KiB", "cost", "auto"])
    response = proxy.post(url(path, lookup="", format="raw", gap=gap), b"\n".join(keys))
    return response, lambda file: response.records() == file.find(keys)


def virtual_object(proxy, path, chooser):
    key = chooser.choice(VERSIONS[0].keys)
    response = proxy.get(url(f"{path}/@keyhole/format=raw&key={key.decode()}"))
    return response, lambda file: response.records() == file.find([key])


def whole_object(proxy, path, _):
    response = proxy.get(url(path))
    return response, lambda file: response.body == file.data


def one_range(proxy, path, chooser):
    first, last = sorted(chooser.sample(range(SIZE), 2))
    response = proxy.get(url(path), {"Range": f"bytes={first}-{last}"})
    return response, lambda file: response.body == file.data[first : last + 1]


def two_ranges(proxy, path, chooser):
    starts = chooser.randrange(SIZE // 4), chooser.randrange(SIZE // 2, SIZE - 100)
    response = proxy.get(url(path), {"Range": "bytes=" + ",".join(f"{a}-{a + 99}" for a in starts)})
    return response, lambda file: response.parts() == [(a, file.data[a : a + 100]) for a in starts]


def head(proxy, path, _):
    response = proxy.head(url(path))
    return response, lambda _: response.headers["content-length"] == str(SIZE)


class Soak:
    def __init__(self, proxy, origin):
        self.proxy, self.origin = proxy, origin
        self.writing = threading.Lock()
        self.written = dict.fromkeys(PATHS, 0)  # Overwrites so far.
        self.outcomes = collections.Counter()

    def overwrite(self, path):
        with self.writing:
            self.origin.put(path, VERSIONS[(self.written[path] + 1) % len(VERSIONS)].data)
            self.written[path] += 1

    def hang_up(self, path, chooser):
        with self.proxy.connect() as connection:
            connection.send("GET", url(path, **chooser.choice([{}, {"prefix": ""}])))
            time.sleep(chooser.random() / 100)

    def check_one(self, path, chooser):
        """A metadata file may be served from the cache, any other only as it is at present."""
        oldest = self.written[path] if path == DATA else 0
        kinds = lookup, lookup, virtual_object, whole_object, one_range, two_ranges, head
        kind = chooser.choice(kinds)
        response, matches = kind(self.proxy, path, chooser)
        with self.writing:
            allowed = {number % len(VERSIONS) for number in range(oldest, self.written[path] + 1)}
        if response.status < 300 and response.complete:
            assert any(matches(VERSIONS[n]) for n in allowed), (kind.__name__, path, response)
            return "right"
        assert response.status in (502, 503, 504) or not response.complete, response
        return "failed"

    def run(self, seed, seconds):
        chooser, deadline, outcomes = random.Random(seed), time.monotonic() + seconds, []
        while time.monotonic() < deadline or len(outcomes) < LEAST_ANSWERS:
            path, dice = chooser.choice(PATHS), chooser.random()
            if dice < 0.02:
                self.overwrite(path)
            elif dice < 0.07:
                self.hang_up(path, chooser)
            else:
                outcomes.append(self.check_one(path, chooser))
        return outcomes

    def phase(self, name):
        """Runs for half the time, and returns the proxy's memory and descriptors at rest."""
        for outcomes in concurrently(lambda n: self.run(f"{name}{n}", SECONDS / 2), range(CLIENTS)):
            self.outcomes.update(outcomes)
        self.origin.settle()
        return memory(self.proxy.pid), self.descriptors()

    def descriptors(self):
        """Without the connections that are kept to the origin."""
        return descriptors(self.proxy.pid) - len(self.origin.connections)


@pytest.mark.concurrent
def test_no_answer_is_wrong_nothing_grows_and_the_ledger_adds_up(serve, origin):
    for path in PATHS:
        origin.put(path, VERSIONS[0].data)
    chooser = random.Random(1)
    kinds = [fault for name, fault in faults.TRANSIENT.items() if name != "expired-token"]
    origin.inject(
        lambda exchange: chooser.choice(kinds)(exchange),
        times=math.inf,
        when=lambda _: chooser.random() < 0.03,
    )
    flags = ("--threads", 3, "--cache-size", "2MiB", "--cache-ttl", "300ms", "--hedge")
    flags += ("--coalesce-window", "1ms", "--origin-timeout", "500ms")
    soak = Soak(serve(origin, *flags, ledger=True, env=NO_QUARANTINE), origin)

    early_memory, early_descriptors = soak.phase("first")
    late_memory, late_descriptors = soak.phase("second")
    print(soak.outcomes, early_memory, late_memory, early_descriptors, late_descriptors)
    assert soak.outcomes["right"] > max(100, 20 * soak.outcomes["failed"])
    if not has_thread_sanitizer():
        assert late_memory < 1.25 * early_memory + 16 * MIB
    wait_until(lambda: soak.descriptors() <= early_descriptors + 2 * CLIENTS, "closing")
    calls, transferred = soak.proxy.ledger_total()
    origin.drain()
    assert calls == len(origin.calls)
    assert 0.5 * origin.served[1] < transferred <= origin.served[1]
