"""Columns by name, as keyhole finds them: exactly, or else in any letter case."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from keyhole._error import Error


def find_field(fields: Iterable[pa.Field], name: str) -> pa.Field:
    fields = list(fields)
    for field in fields:
        if field.name == name:
            return field
    for field in fields:
        if field.name.lower() == name.lower():
            return field
    known = ", ".join(field.name for field in fields if not field.name.startswith("_hoodie_"))
    raise Error(f"there is no column {name!r}; the columns are: {known}")


def choose_columns(schema: pa.Schema, columns: Sequence[str] | None) -> pa.Schema:
    if columns is None:
        return schema
    names = list(columns) if isinstance(columns, Iterable) and not isinstance(columns, str) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise Error(f"columns are a list of one name or more, not {columns!r}")
    return pa.schema(find_field(schema, name) for name in names)
