"""Objects to test with: noise, HFiles written here, and HFiles from `keyhole sample`."""

import functools
import gzip
import hashlib
import itertools
import json
import struct
import tempfile
import zlib
from pathlib import Path

from .hfile import NONE, HFile
from .process import keyhole

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# An object that keyhole counts as immutable, and one that it does not.
INDEX = "lake/t/.hoodie/metadata/record_index/x.hfile"
DATA = "lake/t/part/data.bin"

COMPARATOR = b"org.apache.hadoop.hbase.KeyValue$KVComparator"


def noise(size, seed=0):
    return hashlib.shake_128(str(seed).encode()).digest(size)


def _varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _message(fields):
    """A protobuf message from (number, value) pairs."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in fields
    )


def _delimited(fields):
    message = _message(fields)
    return _varint(len(message)) + message


def _vlong(value):
    digits = value.to_bytes(8, "big").lstrip(b"\0")
    return bytes([value]) if value < 0x80 else struct.pack("b", -112 - len(digits)) + digits


def _cell_key(row):
    return struct.pack(">H", len(row)) + row + b"\0\x7f" + b"\xff" * 7 + b"\4"


def _cells(records):
    """The payload of a data block."""
    return b"".join(
        struct.pack(">ii", len(key) + 12, len(value)) + _cell_key(key) + value + b"\0"
        for key, value in records
    )


def _block(magic, payload, codec, claimed_size=None):
    stored = payload if codec == NONE else gzip.compress(payload, 1, mtime=0)
    end = 33 + len(stored)
    pieces = range(0, end, 16384)
    sizes = len(stored) + 4 * len(pieces), claimed_size or len(payload)
    block = struct.pack(">8siiqBii", magic, *sizes, -1, 1, 16384, end) + stored
    return block + b"".join(struct.pack(">I", zlib.crc32(block[at : at + 16384])) for at in pieces)


def _index_payload(entries):
    packed = [struct.pack(">qi", offset, size) + key for offset, size, key in entries]
    starts = itertools.accumulate(map(len, packed), initial=0)
    return struct.pack(f">{len(packed) + 2}i", len(packed), *starts) + b"".join(packed)


def write_hfile(
    records, per_block=64, codec=NONE, levels=1, schema=None, trailer=None, claimed_size=None
):
    """An HFile in HBase's style, with one index block at each level.

    To make a bad one, `trailer` overrides fields by their number, and `claimed_size` is what each
    data block says that it inflates to.
    """
    body = bytearray()

    def append(block, key=None):
        body.extend(block)
        return len(body) - len(block), len(block), key

    groups = (records[start : start + per_block] for start in range(0, len(records), per_block))
    entries = [
        append(_block(b"DATABLK*", _cells(group), codec, claimed_size), _cell_key(group[0][0]))
        for group in groups
    ]
    fields = {4: len(body), 6: 0, 7: len(records), 8: levels, 9: 0, 10: entries[-1][0], 12: codec}
    mid_key = b""
    for magic in ([b"IDXLEAF2"] + levels * [b"IDXINTE2"])[: levels - 1]:
        entries = [append(_block(magic, _index_payload(entries), codec), entries[0][2])]
        mid_key = mid_key or struct.pack(">qii", *entries[0][:2], 0)
    root = b"".join(struct.pack(">qi", at, n) + _vlong(len(key)) + key for at, n, key in entries)
    fields |= {2: len(body), 3: len(root), 5: len(entries), 11: COMPARATOR}
    append(_block(b"IDXROOT2", root + mid_key, codec) + _block(b"IDXROOT2", b"", codec))

    info = {b"KEY_VALUE_VERSION": b"\0\0\0\1", b"hfile.LASTKEY": _cell_key(records[-1][0])}
    info |= {b"schema": json.dumps(schema).encode()} if schema else {}
    pairs = [(1, _message([(1, name), (2, value)])) for name, value in info.items()]
    fields[1] = len(body)
    append(_block(b"FILEINF2", b"PBUF" + _delimited(pairs), codec))
    ending = b'TRABLK"$' + _delimited(sorted((fields | (trailer or {})).items()))
    return bytes(body) + ending.ljust(4092, b"\0") + b"\3\0\0\3"


@functools.cache
def text_file(blocks=200, seed=0):
    """Uncompressed blocks of one size, about 8 KiB. Files of any seed differ only in values."""
    records = [(b"key-%06d" % n, noise(48, (seed, n)).hex().encode()) for n in range(64 * blocks)]
    return HFile(write_hfile(records))


@functools.cache
def record_index(count=20000, block_size="16KiB", codec="gz", seed=1):
    """UUID keys and Avro values, as `keyhole sample` writes them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.hfile")
        options = ("--count", count, "--block-size", block_size, "--codec", codec, "--seed", seed)
        keyhole("sample", path, *options, timeout=600)
        return HFile(path.read_bytes())


def sample_keys(table):
    """The keys that `keyhole sample --table` listed, as the body of a POST."""
    rows = (table / "sample-keys.csv").read_bytes().splitlines()[1:]
    return b"\n".join(row.partition(b",")[0] for row in rows)
