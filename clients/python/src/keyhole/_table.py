"""A Hudi table: keyhole plans, and the `hudi` package reads what the plan names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc

from keyhole._columns import choose_columns
from keyhole._connection import Answer, Parameters, Resource, key_texts
from keyhole._error import Error
from keyhole._filter import Filter, Mask
from keyhole._reader import Reader, Slice, storage_options

_SLICE_FIELDS = [
    ("partition", pa.string()),
    ("file_id", pa.string()),
    ("instant", pa.string()),
    ("base_file", pa.string()),
    ("base_size", pa.int64()),
    ("log_files", pa.list_(pa.string())),
    ("bootstrap_file", pa.string()),
]
_LOCATION_FIELDS = [("key", pa.string()), *_SLICE_FIELDS, ("certain", pa.bool_())]
_KEY_COLUMN = "_hoodie_record_key"
_ATTEMPTS = 5


def _instant(time: str) -> str:
    """As keyhole reads it: a time to the second takes in that second, and a date is its start."""
    if not isinstance(time, str) or not re.fullmatch(
        r"\d{8,17}|\d{4}-\d\d-\d\d([ T][\d:.]+)?", time
    ):
        raise Error(
            f"as_of={time!r} is no instant: write '20250131235959000' or '2025-01-31 23:59:59'"
        )
    digits = re.sub(r"\D", "", time)
    return digits.ljust(17, "9" if len(digits) == 14 else "0")


def _key_column(reader: Reader) -> str:
    if reader.properties.get("hoodie.populate.meta.fields", "true").lower() == "true":
        return _KEY_COLUMN
    name = reader.properties.get("hoodie.table.recordkey.fields", "")
    if name in reader.schema.names:
        kind = reader.schema.field(name).type
        if pa.types.is_string(kind) or pa.types.is_integer(kind):
            return name
    raise Error(f"the table does not store {_KEY_COLUMN}, and its key is no plain column: use scan")


class Table(Resource):
    """The table at an s3:// base path. Each call sees the commits that completed before it.

    `as_of` is an instant, or a time in the writer's zone. `buckets` is the table's
    hoodie.bucket.index.num.buckets, if it has a simple bucket index on its record key.
    `parallelism` is how many slices are read at a time, and so bounds memory.
    """

    def __init__(
        self,
        url: str,
        endpoint: str | None = None,
        *,
        profile: str | None = None,
        as_of: str | None = None,
        buckets: int | None = None,
        parallelism: int = 8,
    ) -> None:
        if parallelism < 1:
            raise Error(f"parallelism is at least 1, not {parallelism}")
        super().__init__(url, endpoint, profile=profile)
        self._as_of = as_of
        self._buckets = buckets
        self._parallelism = parallelism
        self._reader: tuple[str | None, Reader] | None = None  # With the instant that it reads at.

    def _files(self, where: str | None, as_of: str | None) -> Parameters:
        return {"hudi": "files", "where": where, "as-of": self._at(as_of)}

    def _locate(self, as_of: str | None) -> Parameters:
        return {
            "hudi": "locate",
            "candidates": "true",
            "buckets": self._buckets,
            "as-of": self._at(as_of),
        }

    def _at(self, as_of: str | None) -> str | None:
        time = self._as_of if as_of is None else as_of
        return None if time is None else _instant(time)

    def partitions(self, where: str | None = None) -> pa.Table:
        """The partitions that may hold a match."""
        lines = self._connection.ask(
            {"hudi": "partitions", "where": where, "as-of": self._at(None)}
        ).lines
        return pa.Table.from_pylist(lines, pa.schema([("partition", pa.string())]))

    def files(self, where: str | None = None, *, as_of: str | None = None) -> pa.Table:
        """The file slices that may hold a match."""
        lines = self._connection.ask(self._files(where, as_of)).lines
        return pa.Table.from_pylist(lines, pa.schema(_SLICE_FIELDS))

    def locate(self, keys: Iterable[str | int], *, as_of: str | None = None) -> pa.Table:
        """The slice of each key that exists or, where `certain` is false, each that may hold it."""
        lines = self._connection.ask(self._locate(as_of), {"keys": key_texts(keys)}).lines
        return pa.Table.from_pylist(lines, pa.schema(_LOCATION_FIELDS))

    def rows(
        self,
        keys: Iterable[str | int],
        columns: Sequence[str] | None = None,
        *,
        as_of: str | None = None,
    ) -> pa.Table:
        """The current row of each key that exists, in no particular order."""
        texts = key_texts(keys)
        reader, slices = self._plan(self._locate(as_of), {"keys": texts})
        name, wanted = _key_column(reader), pa.array(texts, pa.string())
        return self._stream(
            reader,
            slices,
            columns,
            {name},
            lambda batch: pc.is_in(batch[name].cast(pa.string()), wanted),
        ).read_all()

    def scan(
        self,
        where: str | None = None,
        columns: Sequence[str] | None = None,
        *,
        as_of: str | None = None,
    ) -> pa.RecordBatchReader:
        """Streams the rows that match, with logs merged, in no particular order."""
        reader, slices = self._plan(self._files(where, as_of))
        if where is None:
            return self._stream(reader, slices, columns, set(), None)
        parsed = Filter(where, reader.schema)
        return self._stream(reader, slices, columns, parsed.columns, parsed.mask)

    def _stream(
        self,
        reader: Reader,
        slices: list[Slice],
        columns: Sequence[str] | None,
        tested: set[str],
        mask: Mask | None,
    ) -> pa.RecordBatchReader:
        """`tested` are the columns that `mask` reads."""
        schema = choose_columns(reader.schema, columns)
        needed = pa.schema(
            field for field in reader.schema if field.name in {*schema.names, *tested}
        )
        reader.check(slices, needed.names)

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in reader.read(slices, needed, self._parallelism):
                kept = batch.filter(mask(batch)) if mask else batch
                if kept.num_rows > 0:
                    yield kept.select(schema.names)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _cached_reader(self, instant: str | None) -> Reader | None:
        if self._reader and self._reader[0] == instant:
            reader = self._reader[1]
            if reader.storage == storage_options(self._connection):  # Credentials expire.
                return reader
        return None

    def _plan(self, query: Parameters, body: object = None) -> tuple[Reader, list[Slice]]:
        """The slices that a query names, and a reader that knows the very same commits.

        keyhole and `hudi` each list the timeline, side by side. If a commit has come between them,
        the reader is made anew and the query is pinned to its commits.
        """
        instant = None if query["as-of"] is None else str(query["as-of"])
        reader = self._cached_reader(instant)
        with ThreadPoolExecutor(1) as pool:
            opening = None if reader else pool.submit(Reader, self._connection, instant)
            answer = self._connection.ask(query, body)
            reader = opening.result() if opening else reader
        for _ in range(_ATTEMPTS):
            if reader and reader.commits == _commits(answer):
                self._reader = instant, reader
                url = self._connection.url
                return reader, list(dict.fromkeys(Slice.of(line, url) for line in answer.lines))
            reader = Reader(self._connection, instant)
            if reader.commits != _commits(answer):
                answer = self._ask_pinned({**query, "commits": reader.commits}, body) or answer
        raise Error(
            f"keyhole and the hudi package keep finding different commits in {self._connection.url}"
        )

    def _ask_pinned(self, query: Parameters, body: object) -> Answer | None:
        try:
            return self._connection.ask(query, body)
        except Error as error:
            if error.code != "CommitsDiffer":
                raise
            return None


def _commits(answer: Answer) -> str:
    if "x-keyhole-commits" not in answer.headers:
        raise Error("this keyhole is too old to say which commits it answers from: upgrade it")
    return answer.headers["x-keyhole-commits"]
