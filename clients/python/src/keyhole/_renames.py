"""Finds the columns whose names have changed their meaning, under Hudi's schema on read.

Spark matches such a table's columns by id. The `hudi` package matches them by name, and in older
files would give nulls, or the values of another column.
"""

import json
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from keyhole._connection import Connection
from keyhole._error import Error

_S3 = "{http://s3.amazonaws.com/doc/2006-03-01/}"


def _paths(kind: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
    """Each field's path and id, at any depth."""
    if not isinstance(kind, dict):
        return
    for field in kind.get("fields", ()):
        yield (*path, field["name"]), field["id"]
        yield from _paths(field["type"], (*path, field["name"]))
    for part in ("element", "key", "value"):
        yield from _paths(kind.get(part), (*path, part))


def _history(connection: Connection) -> list[dict[str, Any]]:
    """Every version of the schema. The newest file has them all, and Hudi keeps few files."""
    prefix = f"{connection.key}/.hoodie/.schema/".lstrip("/")
    listing = ElementTree.fromstring(connection.read({"list-type": 2, "prefix": prefix}, ""))
    keys = [key.text or "" for key in listing.iter(f"{_S3}Key")]
    completed = [key for key in keys if key.endswith(".schemacommit")]
    if listing.findtext(f"{_S3}IsTruncated") == "true":
        raise Error(f"{connection.url} has too many files in .hoodie/.schema")
    return list(json.loads(connection.read({}, max(completed)))["schemas"]) if completed else []


def renamed_columns(connection: Connection) -> dict[str, str]:
    """For each such top-level column, the instant from which files are written with its name."""
    try:
        versions = sorted(_history(connection), key=lambda version: int(version["version_id"]))
        fields = [dict(_paths(version)) for version in versions]
    except (ElementTree.ParseError, ValueError, KeyError, TypeError) as error:
        raise Error(
            f"cannot read the history of the schema of {connection.url}: {error!r}"
        ) from error
    since = {}
    for old, successor in zip(fields, versions[1:], strict=False):
        old_ids = set(old.values())
        for path, field_id in fields[-1].items():
            if old.get(path) != field_id and (path in old or field_id in old_ids):
                since[path[0]] = str(successor["version_id"])
    return since
