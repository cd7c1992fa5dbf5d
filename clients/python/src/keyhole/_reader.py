"""Reads file slices with the `hudi` package, and refuses those that it would read wrongly."""

import contextlib
import hashlib
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import hudi
import pyarrow as pa

from keyhole._connection import USER_AGENT, Connection
from keyhole._error import Error
from keyhole._renames import renamed_columns

_BATCH_ROWS = 32 * 1024
_ENVIRONMENT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Slice:
    """Its files are named from the table's base path."""

    instant: str
    base_file: str  # Empty if it has only logs.
    log_files: tuple[str, ...]

    @classmethod
    def of(cls, line: dict[str, Any], url: str) -> "Slice":
        if line.get("bootstrap_file"):
            raise Error(
                f"{url} is bootstrapped: the data of {line['base_file']} is in "
                f"{line['bootstrap_file']}, and the hudi package cannot join the two"
            )
        base_file, *log_files = (
            name.removeprefix(f"{url}/") for name in (line["base_file"] or "", *line["log_files"])
        )
        return cls(line["instant"], base_file, tuple(log_files))


@contextlib.contextmanager
def _as_error(what: str) -> Iterator[None]:
    """A panic in Rust arrives as a PanicException, which is no Exception and cannot be imported."""
    try:
        yield
    except Error:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise Error(f"the hudi package cannot read {what}: {error}") from error


@contextlib.contextmanager
def _trusting(ca_bundle: str | None) -> Iterator[None]:
    """`hudi` has no option for a CA. It reads this variable whenever it makes an HTTP client."""
    if not ca_bundle:
        yield
        return
    with _ENVIRONMENT_LOCK:
        before = os.environ.get("SSL_CERT_FILE")
        os.environ["SSL_CERT_FILE"] = ca_bundle
        try:
            yield
        finally:
            if before is None:
                del os.environ["SSL_CERT_FILE"]
            else:
                os.environ["SSL_CERT_FILE"] = before


def storage_options(connection: Connection) -> dict[str, str]:
    """`hudi` adds every AWS_ variable that is not among these, so each spelling is given."""
    options = dict.fromkeys(
        ("aws_endpoint", "aws_endpoint_url", "aws_endpoint_url_s3"), connection.endpoint
    )
    options |= {
        "aws_region": connection.region,
        "aws_allow_http": "true",
        "aws_virtual_hosted_style_request": "false",
        "aws_user_agent": USER_AGENT,
    }
    credentials = connection.credentials()
    if not credentials:
        return options | {"aws_skip_signature": "true"}
    options |= {
        "aws_access_key_id": credentials.access_key,
        "aws_secret_access_key": credentials.secret_key,
    }
    if credentials.token or "AWS_SESSION_TOKEN" in os.environ:
        options["aws_session_token"] = credentials.token or ""
    return options


def _commit_times(timeline: hudi.HudiTimeline) -> list[str]:
    instants = (
        *timeline.get_completed_commits(),
        *timeline.get_completed_deltacommits(),
        *timeline.get_completed_replacecommits(),
    )
    return sorted(instant.timestamp for instant in instants)


class Reader:
    """A table as `hudi` found it at one moment, which `commits` names. Threads may share it."""

    def __init__(self, connection: Connection, as_of: str | None) -> None:
        self._url = connection.url
        self.storage = storage_options(connection)
        with ThreadPoolExecutor(1) as pool, _as_error(self._url):
            renamed = pool.submit(renamed_columns, connection)
            with _trusting(connection.ca_bundle):
                table = hudi.HudiTable(self._url, self.storage)
                times = _commit_times(table.get_timeline())
                options = hudi.HudiReadOptions()
                if as_of and times and as_of < times[-1]:
                    options = options.with_as_of_timestamp(as_of)
                self._reader = table.create_file_group_reader_with_options(options)
            self.properties = table.hudi_options()
            # As keyhole names them in x-keyhole-commits.
            self.commits = hashlib.sha256("".join(f"{t}\n" for t in times).encode()).hexdigest()
            self.schema = pa.schema(
                pa.field(field.name, field.type) for field in table.get_schema_with_meta_fields()
            )
            self._renamed = renamed.result()

    def check(self, slices: Sequence[Slice], columns: Iterable[str]) -> None:
        oldest = min((found.instant for found in slices), default=None)
        for name in columns:
            if oldest and oldest < self._renamed.get(name, ""):
                raise Error(
                    f"the column {name} of {self._url} was renamed or made anew at "
                    f"{self._renamed[name]}, and the hudi package would misread it in older files: "
                    "leave it out of columns, or rewrite those files"
                )

    def _read(self, found: Slice, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        options = hudi.HudiReadOptions(projection=schema.names).with_batch_size(_BATCH_ROWS)
        with _as_error(f"{self._url}/{found.base_file or found.log_files[0]}"):
            for batch in self._reader.read_file_slice_from_paths_stream(
                found.base_file, list(found.log_files), options
            ):
                yield batch.select(schema.names).cast(schema)

    def read(
        self, slices: Iterable[Slice], schema: pa.Schema, width: int
    ) -> Iterator[pa.RecordBatch]:
        """Reads `width` slices side by side, each at most one batch ahead of the caller."""
        waiting = (self._read(found, schema) for found in slices)
        running: deque[tuple[Iterator[pa.RecordBatch], Future[pa.RecordBatch | None]]] = deque()
        with ThreadPoolExecutor(width, "keyhole") as pool:
            while True:
                for stream in islice(waiting, width - len(running)):
                    running.append((stream, pool.submit(next, stream, None)))
                if not running:
                    return
                stream, future = running.popleft()
                if (batch := future.result()) is not None:
                    running.append((stream, pool.submit(next, stream, None)))
                    yield batch
