"""What a lookup reads under each coalescing rule, and that its headers say so."""

import pytest

from support import faults
from support.client import Cost, concurrently, url
from support.process import wait_until
from support.samples import DATA, INDEX, KIB, text_file

FILE = text_file()
BLOCK = FILE.data_blocks[0].size
TAIL = 64 * KIB


def lookup(proxy, numbers, path=INDEX, **params):
    """Asks for one key from each of these blocks, checks the answer and returns the response."""
    keys = [FILE.inner_key(number) for number in numbers]
    response = proxy.get(url(path, key=keys, format="raw", **params)).ok()
    assert response.records() == FILE.find(keys)
    response.cost.checked()
    return response


def span(first, last):
    return f"bytes={first * BLOCK}-{(last + 1) * BLOCK - 1}"


@pytest.fixture
def origin(origin):
    origin.put(INDEX, FILE.data)
    origin.put(DATA, FILE.data)
    return origin


def test_a_cold_key_costs_the_tail_and_one_block_and_a_warm_key_nothing(serve, origin):
    proxy = serve(origin)
    cold = lookup(proxy, [10])
    assert cold.cost == Cost(calls=2, transferred=TAIL + BLOCK, selected=BLOCK, index=TAIL)
    assert cold.headers["x-keyhole-blocks"] == "1"
    assert cold.headers["x-keyhole-object-size"] == str(len(FILE.data))
    tail, block = origin.calls
    assert (tail.method, tail.range, block.range) == ("GET", f"bytes=-{TAIL}", span(10, 10))
    assert block.headers["if-match"] == origin.store.objects[INDEX].etag

    assert lookup(proxy, [10]).cost == Cost(selected=BLOCK, cached=BLOCK)
    assert lookup(proxy, [11]).cost == Cost(calls=1, transferred=BLOCK, selected=BLOCK)
    assert origin.served == (3, TAIL + 2 * BLOCK)


def test_a_block_inside_the_tail_is_not_read_again(serve, origin):
    cost = lookup(serve(origin), [199]).cost
    assert cost == Cost(calls=1, transferred=TAIL, selected=BLOCK, cached=BLOCK, index=TAIL)


def test_a_tail_that_misses_the_root_index_costs_one_more_call(serve, origin):
    cost = lookup(serve(origin, "--tail-size", "4KiB"), [10]).cost
    assert cost.spent == origin.served == (3, len(FILE.data) - FILE.root_offset + BLOCK)


def test_a_key_that_equals_a_separator_takes_the_preceding_block_too(serve, origin):
    response = serve(origin).get(url(INDEX, key=FILE.first_key(10), gap=0)).ok()
    assert response.cost.selected == 2 * BLOCK
    assert origin.calls[1].range == span(9, 10)


def test_a_key_outside_the_files_range_reads_no_data(serve, origin):
    response = serve(origin).get(url(INDEX, key=["a", "z"])).ok()
    assert (response.body, response.cost) == (b"", Cost(calls=1, transferred=TAIL, index=TAIL))


# Blocks 10, 11, 13 and 20 are wanted: holes of none, one and six blocks.
RULES = [
    ("off", "16MiB", [(10, 10), (11, 11), (13, 13), (20, 20)]),
    (0, "16MiB", [(10, 11), (13, 13), (20, 20)]),
    (BLOCK - 1, "16MiB", [(10, 11), (13, 13), (20, 20)]),
    (BLOCK, "16MiB", [(10, 13), (20, 20)]),
    (6 * BLOCK, "16MiB", [(10, 20)]),
    ("1m", 11 * BLOCK, [(10, 20)]),
    ("1m", 11 * BLOCK - 1, [(10, 13), (20, 20)]),
    ("1.5 MB", 1, [(10, 10), (11, 11), (13, 13), (20, 20)]),
]


@pytest.mark.parametrize("given_as", ["flags", "parameters"])
def test_the_threshold_and_the_span_decide_the_reads(serve, origin, given_as):
    shared = serve(origin, "--cache-size", 0)
    for gap, max_span, reads in RULES:
        origin.reset()
        if given_as == "flags":
            proxy = serve(origin, "--coalesce-gap", gap, "--coalesce-max-span", max_span)
            cost = lookup(proxy, [10, 11, 13, 20]).cost
        else:
            cost = lookup(shared, [10, 11, 13, 20], gap=gap, max_span=max_span).cost
        assert sorted(c.range for c in origin.calls[1:]) == sorted(span(*read) for read in reads)
        assert cost.spent == origin.served
        blocks_read = sum(last - first + 1 for first, last in reads)
        assert (cost.selected, cost.gap) == (4 * BLOCK, (blocks_read - 4) * BLOCK)


def test_held_blocks_are_dropped_before_planning(serve, origin):
    proxy = serve(origin)
    lookup(proxy, [10])
    origin.reset()
    assert lookup(proxy, [10, 12], gap="1MiB").cost.cached == BLOCK
    assert [call.range for call in origin.calls] == [span(12, 12)]


def test_a_folder_counts_its_reads_as_calls(serve, folder):
    folder.put(INDEX, FILE.data)
    assert lookup(serve(folder), [10, 12, 50], gap=BLOCK).cost.spent == (3, TAIL + 4 * BLOCK)


@pytest.mark.concurrent
@pytest.mark.parametrize(
    ("flags", "in_flight"),
    [((), 12), (("--read-concurrency", 3), 3), (("--origin-concurrency", 5), 5)],
)
def test_the_reads_of_a_plan_run_in_parallel_within_the_limits(serve, origin, flags, in_flight):
    proxy, gate = serve(origin, *flags), faults.Gate()
    origin.inject(gate, at=1, times=12)

    def release():
        wait_until(lambda: len(gate.held) >= in_flight, "parallel reads")
        proxy.get("/_keyhole/health").ok()
        held = len(gate.held)
        gate.open()
        return held

    work = [release, lambda: lookup(proxy, range(10, 130, 10), gap="off").cost]
    held, cost = concurrently(lambda function: function(), work)
    assert held == in_flight
    assert cost.spent == origin.served == (13, TAIL + 12 * BLOCK)


def test_a_file_outside_the_metadata_table_is_confirmed_in_each_request(serve, origin):
    proxy = serve(origin)
    lookup(proxy, [10], DATA)
    origin.reset()
    assert lookup(proxy, [10], DATA).cost.spent == origin.served
    assert len(origin.calls) == 1

    other = text_file(seed=1)
    origin.put(DATA, other.data)
    key = FILE.inner_key(10)
    assert proxy.get(url(DATA, key=key, format="raw")).ok().records() == other.find([key])
    origin.delete(DATA)
    proxy.get(url(DATA, key=key)).refused(404, "NoSuchKey")


def test_every_response_has_the_counters_and_an_id_of_its_own(serve, origin):
    proxy = serve(origin)
    requests = [
        ("GET", url(INDEX, key="k"), 200),
        ("GET", url(INDEX, key="k", gap="wide"), 400),
        ("GET", url("lake/absent", key="k"), 404),
        ("GET", url(DATA), 200),
        ("HEAD", url(DATA), 200),
        ("HEAD", url("lake/absent"), 404),
        ("GET", "/lake?list-type=2", 200),
        ("GET", "/", 200),
        ("DELETE", url(DATA), 405),
    ]
    responses = [proxy.request(method, target).ok(status) for method, target, status in requests]
    assert len({response.headers["x-amz-request-id"] for response in responses}) == len(requests)
    assert sum((response.cost for response in responses), Cost()).spent == origin.served
