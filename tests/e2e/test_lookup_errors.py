"""Bad objects and bad parameters get the contract's errors, and the server carries on."""

import pytest

from support import faults
from support.client import url
from support.samples import INDEX, MIB, noise, text_file, write_hfile

FILE = text_file()
KEY = FILE.inner_key(10)
OTHER = "lake/t/.hoodie/metadata/record_index/other.hfile"


def flipped(offset):
    return FILE.data[:offset] + bytes([FILE.data[offset] ^ 1]) + FILE.data[offset + 1 :]


def with_trailer(fields):
    return write_hfile(FILE.records[:1000], trailer=fields)


BAD_OBJECTS = {
    "empty": (b"", "NotAnHFile", ""),
    "text": (b"key,value\n", "NotAnHFile", "HFile"),
    "noise": (noise(100_000), "NotAnHFile", "HFile"),
    "end cut off": (FILE.data[:-1000], "NotAnHFile", "HFile"),
    "start cut off": (FILE.data[100_000:], "CorruptObject", ""),
    "data block": (flipped(FILE.data_blocks[10].offset + 500), "CorruptObject", "checksum"),
    "root index": (flipped(FILE.root_offset + 100), "CorruptObject", "checksum"),
    "root offset": (with_trailer({2: 1 << 40}), "CorruptObject", ""),
    "encrypted": (with_trailer({13: b"wrapped key"}), "UnsupportedFormat", "encrypt"),
    "brotli": (with_trailer({12: 8}), "UnsupportedFormat", "brotli"),
}

BAD_QUERIES = {
    "key=k&gap=wide": "gap",
    "key=k&gap=-1": "gap",
    "key=k&gap=99999999999999999999999": "gap",
    "key=k&max-span=0": "max-span",
    "key=k&format=yaml": "format",
    "key64=***": "key64",
    "prefix64=A": "prefix64",
    "from=a&from=b": "from",
    "key=k&format=%3C%26%00%FF%0D%0A": "format",
}


def assert_carries_on(proxy):
    assert proxy.get(url(INDEX, key=KEY, format="raw")).ok().records() == FILE.find([KEY])


def test_a_bad_object_is_refused_with_the_cause(serve, any_origin):
    any_origin.put(INDEX, FILE.data)
    proxy = serve(any_origin)
    for name, (data, code, words) in BAD_OBJECTS.items():
        path = f"lake/t/.hoodie/metadata/record_index/{name}.hfile"
        any_origin.put(path, data)
        for answer_format in "jsonl", "blocks":
            proxy.get(url(path, key=KEY, format=answer_format)).refused(422, code, words)
        assert proxy.get(url(path)).ok().body == data
        assert_carries_on(proxy)
    proxy.get(url(OTHER, key=KEY)).refused(404, "NoSuchKey")
    proxy.get(url("absent/x.hfile", key=KEY)).refused(404, "NoSuchBucket")


def test_a_bad_parameter_is_refused_before_any_call(serve, origin):
    origin.put(INDEX, FILE.data)
    proxy = serve(origin)
    for query, words in BAD_QUERIES.items():
        proxy.get(f"/{INDEX}?{query}").refused(400, "InvalidArgument", words)
    for body in "{", "[]", '{"keys":"a"}', '{"keys":[1]}', '{"kyes":["a"]}':
        response = proxy.post(f"/{INDEX}?lookup", body, {"Content-Type": "application/json"})
        response.refused(400, "InvalidArgument")
    assert origin.calls == []
    assert_carries_on(proxy)


def test_the_origins_refusal_passes_through_without_a_retry(serve, origin):
    origin.inject(faults.error(403, "AccessDenied"))
    response = serve(origin).get(url(INDEX, key=KEY)).refused(403, "AccessDenied")
    assert response.cost.spent == origin.served == (1, response.cost.wasted)


@pytest.mark.parametrize("position", [0, 1])
def test_damage_in_transit_is_not_kept(serve, origin, position):
    origin.put(INDEX, FILE.data)
    proxy = serve(origin, "--tail-size", "16KiB")  # The middle of this tail is in the root index.
    origin.inject(faults.flip_bit, at=position)
    response = proxy.get(url(INDEX, key=KEY, format="raw"))
    if response.status == 200:
        assert response.records() == FILE.find([KEY])
    else:
        response.refused(422, "CorruptObject", "checksum")
    assert_carries_on(proxy)


def test_damage_found_after_the_headers_cuts_the_body_short(serve, folder):
    records = [(b"%03d" % n, b"v" * (MIB // 4)) for n in range(120)]
    data = bytearray(write_hfile(records, per_block=1))
    data[-MIB] ^= 1
    folder.put(OTHER, data)
    folder.put(INDEX, FILE.data)
    proxy = serve(folder)
    response = proxy.get(url(OTHER, prefix="", format="raw"))
    assert (response.status, response.complete) == (200, False)
    assert_carries_on(proxy)
