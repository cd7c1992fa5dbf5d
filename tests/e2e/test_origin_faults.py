"""Each fault at each call of a request gives the right answer or a clear error, in time.

Every position gets objects of its own under lake/PLACE, so all positions can run at once.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import pytest

from support import faults
from support.client import Requests, concurrently, url
from support.samples import KIB, MIB, noise, text_file
from support.stores import multipart_upload

FILE = text_file(40)
STALLS = ("stall", "stall-midway")  # Only these need a timeout, which a healthy call may hit too.
METADATA = ".hoodie/metadata/record_index/x.hfile"
LONG = 18 * MIB  # More than one read may span.
each_fault = pytest.mark.parametrize("fault", faults.TRANSIENT)


@dataclass
class Scenario:
    """`requests(place)` are sent together; `is_right(n, response)` judges the nth answer."""

    objects: dict
    requests: Callable
    is_right: Callable

    def run(self, proxy, origin, place):
        for name, data in self.objects.items():
            origin.put(f"lake/{place}/{name}", data)
        return concurrently(lambda request: proxy.get(*request), self.requests(place))


def lookup(copies=1):
    keys = [FILE.inner_key(number) for number in (3, 10, 20)]
    return Scenario(
        {METADATA: FILE.data},
        lambda place: copies * [(url(f"lake/{place}/{METADATA}", key=keys, gap=0, format="raw"),)],
        lambda _, response: response.records() == FILE.find(keys),
    )


def reads(name, data, spans):
    """A GET for each span, or of the whole object for None."""
    headers = [span and {"Range": f"bytes={span[0]}-{span[1] - 1}"} for span in spans]
    return Scenario(
        {name: data},
        lambda place: [(url(f"lake/{place}/{name}"), header) for header in headers],
        lambda n, response: response.body == data[slice(*spans[n] or [None])],
    )


SCENARIOS = {
    "lookup": lookup(),
    "shared-lookup": lookup(copies=4),
    "shared-ranges": reads(METADATA, noise(MIB), [(0, 9000), (0, 9000), (5000, 70 * KIB), None]),
    "windows": reads(METADATA, noise(LONG), [(KIB, LONG)]),
    "plain-range": reads("data.bin", noise(MIB), [(100, 100 * KIB)]),
}


def ledger_total(*proxies):
    return map(sum, zip(*(proxy.ledger_total() for proxy in set(proxies)), strict=True))


def is_clear_failure(response):
    if not response.complete:
        return response.status in (200, 206)
    is_expired = response.code == "ExpiredToken" or "credentials" in (response.message or "")
    return bool(response.code) and (response.status in (502, 503, 504) or is_expired)


def sweep(proxy, origin, scenario, fault, times, patient):
    """Runs the scenario once for each of its calls, with `times` faults from that call on.

    The run without faults, which counts the calls, goes through the proxy `patient`.
    Returns the answers that failed, having checked that none is wrong.
    """

    def attempt(place, proxy=proxy):
        failures = []
        for n, response in enumerate(scenario.run(proxy, origin, place)):
            if response.status < 300 and response.complete:
                assert scenario.is_right(n, response), (place, response)
                if "x-keyhole-streamed" not in response.headers:
                    response.cost.checked()
            else:
                assert is_clear_failure(response), (place, response)
                failures.append((place, response))
        return failures

    healthy = f"healthy-{times}"
    assert attempt(healthy, patient) == []
    places = [
        f"at-{n}-times-{times}" for n in range(sum(healthy in c.target for c in origin.calls))
    ]
    for position, place in enumerate(places):
        origin.inject(fault, position, times, lambda call, place=place: place in call.target)
    failures = sum(concurrently(attempt, places), [])
    assert any(call.faulted and f"-times-{times}" in call.target for call in origin.calls)
    return failures


def assert_survives(serve, origin, scenario, fault):
    """One fault is overcome, unless it is final; a lasting one at least ends the request."""

    def start(*flags):
        return serve(origin, "--threads", 2, *flags, ledger=True)

    if fault in STALLS:
        # Where all must succeed, the retries outlast a pause of some seconds in the mock itself.
        patient, hasty = (start("--origin-timeout", "500ms", "--retries", n) for n in (6, 2))
    else:
        patient = hasty = start("--retries", 2)
    failures = sweep(patient, origin, scenario, faults.TRANSIENT[fault], 1, patient)
    assert fault == "expired-token" or failures == []
    sweep(hasty, origin, scenario, faults.TRANSIENT[fault], math.inf, patient)
    origin.settle()
    calls, transferred = ledger_total(patient, hasty)
    origin.drain()
    assert calls == len(origin.calls)
    assert transferred <= origin.served[1]


@each_fault
@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.concurrent] * n.startswith("shared")) for n in SCENARIOS],
)
def test_reads(serve, origin, name, fault):
    assert_survives(serve, origin, SCENARIOS[name], fault)


@pytest.fixture(scope="module")
def table_query(real_table):
    table = real_table("mor_v9_rollback")
    paths = (path for path in table.folder.glob(".hoodie/**/*") if path.is_file())
    expected = {
        (file_id, piece["base_file"], *piece["log_files"])
        for file_id, piece in table.expected["latest_file_slices"][""].items()
    }

    def is_right(_, response):
        urls = (
            [line["file_id"], line["base_file"], *line["log_files"]] for line in response.lines()
        )
        return {tuple(text.rpartition("/")[2] for text in row) for row in urls} == expected

    objects = {str(path.relative_to(table.folder)): path.read_bytes() for path in paths}
    return Scenario(objects, lambda place: [(f"/lake/{place}?hudi=files",)], is_right)


@each_fault
def test_a_table_query(serve, origin, table_query, fault):
    assert_survives(serve, origin, table_query, fault)


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_a_long_read_never_mixes_versions(serve, origin, honours_if_match):
    old, new = noise(LONG, "old"), noise(LONG, "new")
    versions = {f'"{hashlib.md5(data).hexdigest()}"': data for data in (old, new)}
    proxy = serve(origin)
    for position in range(3):
        origin.reset()
        origin.inject(faults.overwrite(new, honours_if_match), at=position)
        scenario = replace(SCENARIOS["windows"], objects={METADATA: old})
        (response,) = scenario.run(proxy, origin, f"at-{position}")
        assert response.status == 206
        version = versions[response.headers["etag"]]
        assert version.startswith(response.body, KIB)
        assert response.complete == (len(response.body) == len(old) - KIB)


class InTurn(Requests):
    """Sends each request through the next of `clients`."""

    def __init__(self, clients):
        self._clients = iter(clients)

    def request(self, *args, **options):
        return next(self._clients).request(*args, **options)


@pytest.mark.parametrize(
    "fault", [f for f in faults.TRANSIENT if not f.endswith(("range", "length"))]
)
def test_a_forwarded_write(serve, counted_minio, minio, fault):
    minio.create_bucket("lake")
    body, flags = noise(MIB), ("--writes", "pass")
    patient = hasty = serve(counted_minio, *flags, ledger=True)
    if fault in STALLS:
        hasty = serve(counted_minio, *flags, "--origin-timeout", "3s", ledger=True)

    def attempt(position):
        target = f"/lake/at-{position}"
        fault_at = faults.TRANSIENT[fault], position
        counted_minio.inject(*fault_at, when=lambda call: call.target.startswith(target))
        # MinIO may take long over a step, and those before the fault have to succeed.
        client = InTurn(hasty if step == position else patient for step in range(3))
        for response in multipart_upload(client, target, [body]):
            if response.status != 200 or not response.complete:
                assert response.code or not response.complete, response
                stored = minio.client.get(target)
                assert stored.status == 404 or stored.body == body
                return
        assert minio.client.get(target).ok().body == body

    concurrently(attempt, range(3))
    counted_minio.settle()
    calls, _ = ledger_total(patient, hasty)
    counted_minio.drain()
    assert sum(call.faulted for call in counted_minio.calls) == 3
    assert calls == len(counted_minio.calls)
