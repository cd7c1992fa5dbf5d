"""Each limit at its value and just above, where the refusal must name it."""

import pytest

from support.client import concurrently, url
from support.hfile import GZ
from support.process import NO_QUARANTINE, memory
from support.samples import DATA, INDEX, KIB, MIB, noise, text_file, write_hfile

FILE = text_file()
KEY = FILE.inner_key(10)
POST = f"/{INDEX}?lookup&format=raw"
CELL_OVERHEAD = 21  # Bytes of a stored cell besides its key and value.


def assert_names_limit(response, limit):
    response.refused(413, "LimitExceeded")
    assert limit in response.message.replace(".0 ", " ")


@pytest.fixture
def proxy(serve, folder):
    """Whatever a test asks of it, it stays within its limits of memory and goes on answering."""
    folder.put(INDEX, FILE.data)
    proxy = serve(folder, "--cache-size", "16MiB", env=NO_QUARANTINE)
    yield proxy
    assert proxy.post(POST, KEY).ok().records() == FILE.find([KEY])
    assert memory(proxy.pid, "VmHWM") < (16 + 512 + 64) * MIB


def test_keys_in_a_request(proxy):
    body = b"".join(b"key-%06d\n" % number for number in range(1_000_000))
    assert proxy.post(POST, body).ok().records() == FILE.records
    assert_names_limit(proxy.post(POST, body + b"more\n"), "1,000,000")


def test_size_of_a_post_body(proxy):
    body = (b"k" * (16 * KIB - 1) + b"\n") * (4 * KIB - 1) + KEY.ljust(16 * KIB, b"\n")
    assert len(body) == 64 * MIB
    assert proxy.post(POST, body).ok().records() == FILE.find([KEY])
    unsent = proxy.request("POST", POST, {"Content-Length": 64 * MIB + 1, "Expect": "100-continue"})
    assert_names_limit(proxy.post(POST, body + b"\n"), "64 MiB")
    assert_names_limit(unsent, "64 MiB")
    chunked = b"%x\r\n%b\r\n1\r\n\n\r\n0\r\n\r\n" % (len(body), body)
    response = proxy.post(POST, chunked, {"Transfer-Encoding": "chunked"})
    assert_names_limit(response, "64 MiB")


def test_size_of_a_key(proxy, folder):
    records = [(b"k" * 32767, b"value")]
    folder.put(DATA, write_hfile(records))
    target = f"/{DATA}?lookup&format=raw"
    assert proxy.post(target, b"k" * 32767).ok().records() == records
    assert_names_limit(proxy.post(target, b"k" * 32768), "32,767")


@pytest.mark.parametrize("filled", ["target", "header"])
def test_size_of_the_request_line_and_headers(proxy, filled):
    def request(padding):
        if filled == "target":
            return url(INDEX, key=[KEY, b"x" + padding], format="raw"), {}
        return url(INDEX, key=KEY, format="raw"), {"x-padding": "x" + padding.decode()}

    room = 32 * KIB - len(proxy.encode("GET", *request(b"")))
    assert proxy.get(*request(b"x" * room)).ok().records() == FILE.find([KEY])
    assert_names_limit(proxy.get(*request(b"x" * (room + 1))), "32 KiB")


def test_ranges_in_a_header(proxy):
    def get(count):
        specs = ",".join(f"{at}-{at}" for at in range(0, 1000 * count, 1000))
        return proxy.get(url(INDEX), {"Range": f"bytes={specs}"})

    parts = [(at, FILE.data[at : at + 1]) for at in range(0, 1_000_000, 1000)]
    assert get(1000).ok(206).parts() == parts
    assert_names_limit(get(1001), "1,000")


def test_size_of_a_decoded_block(proxy, folder):
    records = [(b"a", bytes(256 * MIB - 2 * (CELL_OVERHEAD + 1) - 5)), (b"b", b"value")]
    folder.put(DATA, write_hfile(records, codec=GZ))
    assert proxy.get(url(DATA, key="b", format="raw")).ok().records() == records[1:]
    folder.put(DATA, write_hfile(records[1:], codec=GZ, claimed_size=256 * MIB + 1))
    assert_names_limit(proxy.get(url(DATA, key="b")), "256 MiB")


def test_a_block_that_inflates_beyond_its_claim_is_stopped_there(proxy, folder):
    folder.put(DATA, write_hfile([(b"a", bytes(128 * MIB))], codec=GZ, claimed_size=KIB))
    before = memory(proxy.pid, "VmHWM")
    proxy.get(url(DATA, key="a")).refused(422, "CorruptObject")
    assert memory(proxy.pid, "VmHWM") - before < 32 * MIB


def test_index_levels(proxy, folder):
    folder.put(DATA, write_hfile(FILE.records, levels=8))
    assert proxy.get(url(DATA, key=KEY, format="raw")).ok().records() == FILE.find([KEY])
    folder.put(DATA, write_hfile(FILE.records, levels=9))
    assert_names_limit(proxy.get(url(DATA, key=KEY)), "8")


def test_size_of_a_virtual_object(proxy, folder):
    records = [(b"%02d" % n, bytes(MIB - 10)) for n in range(64)]
    target = url(f"{DATA}/@keyhole/prefix=&format=raw")
    folder.put(DATA, write_hfile(records, per_block=1))
    assert proxy.head(target).ok().headers["content-length"] == str(64 * MIB)
    folder.put(DATA, write_hfile([*records[:-1], (b"63", bytes(MIB - 9))], per_block=1))
    assert_names_limit(proxy.get(target), "64 MiB")


def test_nesting_of_an_avro_schema(proxy, folder):
    def lookup(depth):
        schema = "int"
        for _ in range(depth):
            schema = {"type": "array", "items": schema}
        folder.put(DATA, write_hfile([(b"k", b"\0")], schema=schema))
        return proxy.get(url(DATA, key="k"))

    assert lookup(64).ok().lines() == [{"key": "k", "value": []}]
    assert_names_limit(lookup(65), "64")


def test_nesting_of_avro_data(proxy, folder):
    children = {"name": "next", "type": ["null", "Link"]}
    schema = {"type": "record", "name": "Link", "fields": [children]}
    # A union and a record each count as a level at most, so these lie on either side of 64.
    records = [(b"%d" % links, b"\2" * (links - 1) + b"\0") for links in (100_000, 31, 65)]
    folder.put(DATA, write_hfile(records, schema=schema))
    assert proxy.get(url(DATA, key=31)).ok().body.count(b"next") == 31
    for links in 65, 100_000:
        assert_names_limit(proxy.get(url(DATA, key=links)), "64")


def test_nesting_of_where(serve, real_table):
    table = real_table("mor_v8_trips")
    proxy = serve(table.folder.parents[1])

    def partitions(depth):
        where = "(" * depth + "city = 'chennai'" + ")" * depth
        return proxy.get(url(f"lake/{table.name}", hudi="partitions", where=where))

    assert partitions(64).ok().lines() == [{"partition": "city=chennai"}]
    assert_names_limit(partitions(65), "64")


def test_a_request_that_can_never_fit_in_memory_is_told_so(serve, folder):
    folder.put(INDEX, FILE.data)
    folder.put(DATA, write_hfile([(b"a", bytes(32 * MIB))], codec=GZ))
    proxy = serve(folder, "--memory-limit", "16MiB")
    proxy.get(url(DATA, key="a")).refused(503, "SlowDown", "memory")
    assert proxy.post(POST, KEY).ok().records() == FILE.find([KEY])


@pytest.mark.concurrent
def test_past_the_memory_limit_requests_wait_or_are_slowed_down(serve, origin):
    records = [(b"%02d" % n, noise(MIB, n)) for n in range(24)]
    origin.put(INDEX, write_hfile(records, per_block=1))
    origin.latency = 0.05
    proxy = serve(origin, "--memory-limit", "16MiB", "--cache-size", 0)
    responses = concurrently(lambda r: proxy.get(url(INDEX, key=r[0], format="raw")), records)
    for record, response in zip(records, responses, strict=True):
        assert response.code == "SlowDown" or response.ok().records() == [record]
    assert any(response.status == 200 for response in responses)
    assert proxy.post(POST, b"05").ok().records() == [records[5]]
