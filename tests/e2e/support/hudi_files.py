"""Writers of Hudi's file formats that share nothing with keyhole, and a reader of log files."""

import io
import json
import struct

import fastavro

COMMAND_BLOCK, DELETE_BLOCK, HFILE_BLOCK = 0, 1, 4
INSTANT_HEADER, TARGET_HEADER, SCHEMA_HEADER, COMMAND_HEADER = range(4)


def record(name, **fields):
    """An Avro record type. Fields that may be null default to it."""
    described = [
        {"name": field, "type": kind} | ({"default": None} if isinstance(kind, list) else {})
        for field, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": described}


def optional(kind):
    return ["null", kind]


DELETES = {
    "type": "array",
    "items": record(
        "Delete",
        recordKey=optional("string"),
        partitionPath=optional("string"),
        orderingVal=["null", "boolean", "int"],
    ),
}


def datum(schema, value):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, value)
    return stream.getvalue()


def container(schema, value):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, [value])
    return stream.getvalue()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _delimited(data):
    return _varint(len(data)) + data


def _message(*fields):
    """Protobuf, from (number, integer or bytes) pairs."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _delimited(value)
        for number, value in fields
    )


def _block(magic, payload):
    checksums = bytes(4 * -(-(33 + len(payload)) // 16384))
    sizes = len(payload) + len(checksums), len(payload), -1, 0, 16384, 33 + len(payload)
    return magic + struct.pack(">iiqBii", *sizes) + payload + checksums


def _row(key):
    return struct.pack(">H", len(key)) + key


def hfile(schema, records, per_block=16):
    """An uncompressed HFile as Hudi 1.1 writes it, from a dict of text keys to Avro values."""
    parsed = fastavro.parse_schema(schema)
    cells = sorted((key.encode(), datum(parsed, value)) for key, value in records.items())
    suffix = b"\x00\x7f" + b"\xff" * 7 + b"\x04"
    data = root = b""
    starts = range(0, len(cells), per_block)
    last_block = 0
    for start in starts:
        payload = b"".join(
            struct.pack(">ii", len(key) + 12, len(value)) + _row(key) + suffix + value + b"\0"
            for key, value in cells[start : start + per_block]
        )
        block, last_block = _block(b"DATABLK*", payload), len(data)
        root += struct.pack(">qi", len(data), len(block)) + _delimited(_row(cells[start][0]))
        data += block
    indexes = _block(b"IDXROOT2", root) + _block(b"IDXROOT2", b"")
    info = {
        b"schema": json.dumps(schema).encode(),
        b"KEY_VALUE_VERSION": b"\0\0\0\1",
        b"hfile.LASTKEY": _row(cells[-1][0]) if cells else b"",
    }
    entries = _message(*((1, _message((1, name), (2, value))) for name, value in info.items()))
    fields = {1: len(data + indexes), 2: len(data), 5: len(starts), 6: 0, 7: len(cells), 8: 1}
    fields |= {9: 0 if cells else 2**64 - 1, 10: last_block, 12: 2}
    trailer = (b'TRABLK"$' + _delimited(_message(*fields.items()))).ljust(4092, b"\0") + b"\0\0\0\3"
    return data + indexes + _block(b"FILEINF2", b"PBUF" + _delimited(entries)) + trailer


def log_block(kind, headers, content):
    body = struct.pack(">iii", 1, kind, len(headers))
    for number, text in headers.items():
        body += struct.pack(">ii", number, len(text)) + text.encode()
    body += struct.pack(">q", len(content)) + content + bytes(4)
    return b"#HUDI#" + struct.pack(">q", len(body) + 8) + body + struct.pack(">q", len(body) + 14)


def log_file(instant, schema, changes):
    """A log from a dict of keys to Avro values, in which None deletes the key."""
    written = {key: value for key, value in changes.items() if value is not None}
    deleted = [{"recordKey": key, "orderingVal": 0} for key in changes if key not in written]
    log = b""
    if written:
        headers = {INSTANT_HEADER: instant, SCHEMA_HEADER: json.dumps(schema)}
        log += log_block(HFILE_BLOCK, headers, hfile(schema, written))
    if deleted or not written:
        payload = datum(DELETES, deleted)
        content = struct.pack(">ii", 3, len(payload)) + payload
        log += log_block(DELETE_BLOCK, {INSTANT_HEADER: instant}, content)
    return log


def rollback_block(target, instant="9" * 17):
    headers = {INSTANT_HEADER: instant, TARGET_HEADER: target, COMMAND_HEADER: "0"}
    return log_block(COMMAND_BLOCK, headers, b"")


def log_blocks(log):
    """The (type, content) pairs of a sound log file."""
    stream = io.BytesIO(log)
    while magic := stream.read(6):
        length, version, kind, headers = struct.unpack(">qiii", stream.read(20))
        assert (magic, version) == (b"#HUDI#", 1)
        for _ in range(headers):
            stream.read(struct.unpack(">ii", stream.read(8))[1])
        yield kind, stream.read(*struct.unpack(">q", stream.read(8)))
        assert struct.unpack(">iq", stream.read(12)) == (0, length + 6)


def deleted_keys(content):
    assert struct.unpack_from(">ii", content) == (3, len(content) - 8)
    entries = fastavro.schemaless_reader(io.BytesIO(content[8:]), DELETES)
    return [entry["recordKey"] for entry in entries]


def group_of(key, groups):
    """Java's String.hashCode(), as Hudi maps a key to a file group."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", key.encode("utf-16-be")):
        code = (31 * code + unit) % 2**32
    return min(code, 2**32 - code) % groups
