"""The CSV files under a prefix, as one table."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.csv

from keyhole._columns import choose_columns
from keyhole._connection import Resource
from keyhole._error import Error

_TYPES = {
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "string": pa.string(),
}


def _as_list(items: Iterable[str]) -> str:
    """A parameter that is a list is one row of CSV."""
    row = io.StringIO()
    csv.writer(row).writerow(items)
    return row.getvalue().removesuffix("\r\n")


def _whole_rows(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Cuts CSV at line ends outside quotes.

    Arrow's own streaming reader would read the answer ahead on another thread, which goes on after
    its caller has stopped and can hang the interpreter's exit.
    """
    rest = b""
    for part in parts:
        rest += part
        end, quotes = len(rest), rest.count(b'"')
        while (line_end := rest.rfind(b"\n", 0, end)) >= 0:
            quotes -= rest.count(b'"', line_end, end)
            end = line_end
            if quotes % 2 == 0:
                yield rest[: end + 1]
                rest = rest[end + 1 :]
                break
    if rest:
        raise Error("the dataset's answer ends in the middle of a row")


def _batches(parts: Iterable[bytes], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    typing = pyarrow.csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True
    )
    for number, rows in enumerate(_whole_rows(parts)):
        reading = pyarrow.csv.ReadOptions(
            column_names=schema.names,
            skip_rows_after_names=int(number == 0),
            block_size=len(rows) + 1,
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(rows), reading, parsing, typing)
        except pa.ArrowInvalid as error:
            raise Error(f"cannot read the dataset's rows: {error}") from error
        yield from table.to_batches()


class Dataset(Resource):
    """keyhole filters the rows itself, through a projection if one is fresh."""

    def scan(
        self,
        where: str | None = None,
        columns: Sequence[str] | None = None,
        *,
        types: Mapping[str, str] | None = None,
    ) -> pa.RecordBatchReader:
        """Streams the matching rows. `types` overrides inferred ones, as {"zip": "string"}."""
        overrides = _as_list(f"{name}:{kind}" for name, kind in types.items()) if types else None
        (described,) = self._connection.ask({"dataset": "schema", "types": overrides}).lines
        whole = pa.schema(
            (column["name"], _TYPES[column["type"]]) for column in described["columns"]
        )
        schema = choose_columns(whole, columns)
        response = self._connection.open(
            {
                "dataset": "rows",
                "where": where,
                "columns": None if columns is None else _as_list(schema.names),
                "types": overrides,
                "view": described["view"],  # The rows are of the files that gave the schema.
                "format": "csv",
                "guard": "off",
            }
        )
        return pa.RecordBatchReader.from_batches(
            schema, _batches(self._connection.parts(response), schema)
        )
