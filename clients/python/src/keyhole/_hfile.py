"""Lookups in one HFile."""

import base64
from collections.abc import Iterable
from typing import Any, NamedTuple

from keyhole._connection import Resource, key_texts


class Record(NamedTuple):
    """The value is decoded by the file's Avro schema. What is not UTF-8 comes as bytes."""

    key: str | bytes
    value: Any


def _field(line: dict[str, Any], name: str) -> Any:
    return line[name] if name in line else base64.b64decode(line[f"{name}_base64"])


class HFile(Resource):
    """An HFile, such as a base file of a metadata table."""

    def lookup(self, keys: Iterable[str | int] = (), prefixes: Iterable[str] = ()) -> list[Record]:
        """The records that have one of the keys or prefixes, in the file's order."""
        body = {"keys": key_texts(keys), "prefixes": key_texts(prefixes)}
        lines = self._connection.ask({"lookup": ""}, body).lines
        return [Record(_field(line, "key"), _field(line, "value")) for line in lines]
