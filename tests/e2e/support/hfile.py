"""An HFile scanner that shares nothing with keyhole: it walks the blocks and uses no index."""

import bz2
import io
import json
import struct
import zlib
from dataclasses import dataclass
from functools import cached_property

import fastavro
import zstandard

GZ, NONE, BZIP2, ZSTD = 1, 2, 5, 6


def _varint(stream):
    value = shift = 0
    while (byte := stream.read(1)[0]) & 0x80:
        value |= (byte & 0x7F) << shift
        shift += 7
    return value | byte << shift


def _vlong(stream):
    (first,) = struct.unpack("b", stream.read(1))
    return first if first >= -112 else int.from_bytes(stream.read(-112 - first), "big")


def _fields(message):
    """The (number, value) pairs of a protobuf message."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        tag, value = _varint(stream), _varint(stream)
        yield tag >> 3, stream.read(value) if tag & 7 == 2 else value


def _delimited(data):
    stream = io.BytesIO(data)
    return stream.read(_varint(stream))


def _decompress(codec, payload):
    if codec == GZ:
        return zlib.decompress(payload, wbits=31)
    if codec == BZIP2:
        return bz2.decompress(payload)
    if codec == ZSTD:
        return zstandard.ZstdDecompressor().decompressobj().decompress(payload)
    assert codec == NONE, f"the scanner lacks codec {codec}"
    return payload


@dataclass(frozen=True)
class Block:
    magic: bytes
    offset: int
    size: int  # As stored, with header and checksums.
    payload: bytes  # Still compressed.


class HFile:
    """`records` are (key, value) pairs in file order; `data_blocks` says where they lie."""

    def __init__(self, data):
        self.data = data
        minor, major = data[-4], data[-1]
        self.trailer_offset = len(data) - (4096 if major == 3 else 212)
        trailer = data[self.trailer_offset :]
        assert trailer.startswith(b'TRABLK"$')
        if major == 2 and minor < 2:
            layout = {2: (">q", 16), 7: (">q", 48), 8: (">i", 60), 12: (">i", 56)}
            fields = {n: struct.unpack_from(f, trailer, at)[0] for n, (f, at) in layout.items()}
        else:
            fields = dict(_fields(_delimited(trailer[8:])))
        self.root_offset, self.count, self.levels = fields[2], fields[7], fields[8]
        self.codec = fields.get(12, NONE)
        self._is_native = major == 3 and 4 not in fields
        self.blocks = list(self._walk(24 if (major, minor) == (2, 0) else 33))
        self.data_blocks = [block for block in self.blocks if block.magic == b"DATABLK*"]

    def _walk(self, header_size):
        offset = 0
        while offset < self.trailer_offset:
            magic, on_disk = struct.unpack_from(">8si", self.data, offset)
            size = end = header_size + on_disk
            if header_size == 33:
                (end,) = struct.unpack_from(">i", self.data, offset + 29)
            yield Block(magic, offset, size, self.data[offset + header_size : offset + end])
            offset += size

    @cached_property
    def info(self):
        """The file info block, from name to bytes."""
        (block,) = (block for block in self.blocks if block.magic == b"FILEINF2")
        payload = _decompress(self.codec, block.payload)
        if payload.startswith(b"PBUF"):
            entries = (dict(_fields(entry)) for _, entry in _fields(_delimited(payload[4:])))
            return {entry[1].decode(): entry[2] for entry in entries}
        stream, info = io.BytesIO(payload), {}
        for _ in range(int.from_bytes(stream.read(4), "big")):
            name = stream.read(_vlong(stream) + 1)[:-1]
            info[name.decode()] = stream.read(_vlong(stream))
        return info

    def records_of(self, block):
        has_mvcc = self._is_native or self.info.get("KEY_VALUE_VERSION") == b"\0\0\0\1"
        stream, records = io.BytesIO(_decompress(self.codec, block.payload)), []
        while sizes := stream.read(8):
            key, value = map(stream.read, struct.unpack(">ii", sizes))
            records.append((key[2 : 2 + int.from_bytes(key[:2], "big")], value))
            if has_mvcc:
                _vlong(stream)
        return records

    @cached_property
    def records(self):
        records = [record for block in self.data_blocks for record in self.records_of(block)]
        assert len(records) == self.count
        return records

    @cached_property
    def keys(self):
        """The distinct keys, in order."""
        return list(dict.fromkeys(key for key, _ in self.records))

    def first_key(self, block_number):
        return self.records_of(self.data_blocks[block_number])[0][0]

    def inner_key(self, block_number):
        """A key from the middle of a data block, which selects that block alone."""
        records = self.records_of(self.data_blocks[block_number])
        return records[len(records) // 2][0]

    def find(self, keys):
        wanted = set(keys)
        return [record for record in self.records if record[0] in wanted]

    @cached_property
    def schema(self):
        return fastavro.parse_schema(json.loads(self.info["schema"]))

    def decode(self, value):
        """An Avro value, as fastavro reads it."""
        return fastavro.schemaless_reader(io.BytesIO(value), self.schema)
