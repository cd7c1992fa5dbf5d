"""Three replicas with auth on, behind real HAProxy with the configuration that is shipped."""

import contextlib
import itertools
import random
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import duckdb
import pytest

from support.client import Client, url
from support.metering import audit, documented, spent
from support.needs import ROOT, program
from support.process import environment, free_port, is_listening, wait_until
from support.samples import text_file
from support.signing import Credentials

CONFIG = (ROOT / "docker/haproxy.cfg").read_text()
READER = Credentials("reader", "secret-of-the-reader")
FILE = text_file(blocks=40)
PATHS = [f"lake/t 1/.hoodie/metadata/record_index/group={n}.hfile" for n in range(24)]
KEYS = [FILE.inner_key(block) for block in (3, 20)]


def reads(path, key):
    """The ways to read a file: each is the arguments of a request whose answer holds `key`."""
    plain, query = url(path), f"key={key.decode()}"
    return [
        ("GET", url(path, key=key)),
        ("POST", f"{plain}?lookup", None, key),
        ("GET", f"{plain}/@keyhole/{query}"),
        ("GET", f"{plain}/%40keyhole/{quote(query)}"),
        ("GET", f"{plain.replace('%3D', '=')}?{query}"),
        ("GET", plain, {"Range": "bytes=0-199999"}),
    ]


def read_everything(client):
    for path, key in itertools.product(PATHS, KEYS):
        for request in reads(path, key):
            response = client.request(*request)
            assert response.status in (200, 206), response
            assert key in response.body


class Fleet(Client):
    """Replicas and their balancer, and a client of that. `ledgers` are those of every run."""

    def __init__(self, serve, origin, folder, config, check_interval):
        super().__init__(free_port(), READER)
        self._serve, self._origin, self._folder = serve, origin, folder
        self.ledgers = []
        self.replicas = [self.start_replica(free_port()) for _ in range(3)]
        settings = {f"REPLICA_{n}": f"127.0.0.1:{r.port}" for n, r in enumerate(self.replicas)}
        settings |= {"BALANCER_LISTEN": f"127.0.0.1:{self.port}", "CHECK_INTERVAL": check_interval}
        (folder / "haproxy.cfg").write_text(config)
        command = [program("haproxy"), "-db", "-n", "100", "-f", folder / "haproxy.cfg"]
        self._balancer = subprocess.Popen(command, env=environment(settings))

    def start_replica(self, port):
        clients = READER.write_clients_file(self._folder / "clients", "lake")
        self.ledgers.append(self._folder / f"ledger-{len(self.ledgers)}.jsonl")
        flags = ("--listen", f"127.0.0.1:{port}", "--clients", clients, "--threads", 1)
        flags += ("--ledger", self.ledgers[-1], "--drain-delay", "500ms", "--cache-ttl", "10m")
        return self._serve(self._origin, *flags, credentials=READER)

    def stop_replicas(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda replica: replica.stop(), self.replicas))

    def close(self):
        self._balancer.kill()
        self._balancer.wait()
        self.stop_replicas()


@pytest.fixture
def start_fleet(serve, origin, tmp_path):
    for path in PATHS:
        origin.put(path, FILE.data)
    with contextlib.ExitStack() as fleets:
        # The interval also limits a check's time to connect, and a late check moves objects.
        def start(config=CONFIG, check_interval="5s"):
            fleet = Fleet(serve, origin, tmp_path, config, check_interval)
            fleets.callback(fleet.close)
            wait_until(lambda: is_listening(fleet.port), "HAProxy to listen")
            return fleet

        yield start


def bytes_read_for(client, origin):
    origin.reset()
    read_everything(client)
    return origin.served[1]


def objects_in(ledger):
    return {row["name"] for row in audit(ledger)["by_object"]}


def test_three_replicas_read_no_more_than_one(start_fleet, serve, origin, record_property):
    fleet = start_fleet()
    ratio = bytes_read_for(fleet, origin) / bytes_read_for(serve(origin), origin)
    record_property("ratio", ratio)
    assert ratio <= 1.1

    fleet.stop_replicas()
    shares = list(map(objects_in, fleet.ledgers))
    assert all(shares)
    assert Counter(itertools.chain(*shares)) == Counter(PATHS)


def test_without_the_hash_they_read_far_more(start_fleet, serve, origin, record_property):
    fleet = start_fleet(CONFIG.replace("balance hash", "balance roundrobin #"))
    ratio = bytes_read_for(fleet, origin) / bytes_read_for(serve(origin), origin)
    record_property("ratio", ratio)
    assert ratio > 1.3


def test_signatures_and_long_requests_pass_the_balancer(start_fleet):
    fleet = start_fleet()
    Client(fleet.port).get(url(PATHS[0], key=KEYS[0])).refused(403, "AccessDenied")
    fleet.get("/other/key").refused(403, "AccessDenied")
    target = url(PATHS[0], key=[f"key-{n:06}" for n in range(2000)])
    assert len(target) > 30_000
    assert len(fleet.get(target).ok().lines()) == 2000


def keep_reading(fleet, seed, answered, done):
    """Half of the readers keep their connection, and the others take a new one each time."""
    chance = random.Random(seed)
    with fleet.connect() as connection:
        while not done.is_set():
            key = FILE.inner_key(chance.randrange(20))
            request = chance.choice(reads(chance.choice(PATHS), key))
            response = (connection if seed % 2 else fleet).request(*request)
            assert response.status in (200, 206), response
            assert response.complete
            assert key in response.body
            answered.append(response.status)
            if response.headers["connection"] == "close":
                connection.socket.close()
                connection.socket = fleet.connect().socket


@pytest.mark.concurrent
def test_a_rolling_restart_fails_no_request_and_loses_no_record(
    start_fleet, origin, monkeypatch, tmp_path, record_property
):
    fleet, answered, done = start_fleet(check_interval="100ms"), [], threading.Event()
    origin.latency = 0.005
    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(keep_reading, fleet, seed, answered, done) for seed in range(6)]

        def wait_until_in_use():
            ledger = fleet.ledgers[-1]
            wait_until(lambda: ledger.stat().st_size or any(r.done() for r in readers), "requests")

        try:
            wait_until_in_use()
            for number, replica in enumerate(fleet.replicas):
                replica.stop()
                fleet.replicas[number] = fleet.start_replica(replica.port)
                wait_until_in_use()
        finally:
            done.set()
        for reader in readers:
            reader.result()
    fleet.stop_replicas()
    record_property("requests", len(answered))

    total = audit(*fleet.ledgers)["total"]
    assert total["requests"] == len(answered)
    assert spent(total) == origin.served
    monkeypatch.chdir(tmp_path)
    by_duckdb = duckdb.sql(documented("deploying.md", "sql")).fetchall()
    assert by_duckdb == [("reader", len(answered), *origin.served)]
