"""Signed requests to a keyhole proxy, and what they cost."""

import contextlib
import json
import numbers
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

import botocore.auth
import botocore.awsrequest
import botocore.exceptions
import botocore.session
import urllib3

from keyhole._error import Error

Parameters = Mapping[str, str | int | list[str] | None]

USER_AGENT = "keyhole-python"
_PART_SIZE = 1 << 20
_TIMEOUT = urllib3.Timeout(connect=10, read=300)
# Every request only reads, so a POST can be repeated too. The waits add up to about 25 seconds.
_RETRIES = urllib3.Retry(
    total=None,
    connect=2,
    read=2,
    other=0,
    redirect=False,
    status=7,
    status_forcelist=[503],
    allowed_methods=None,
    backoff_factor=0.2,
    backoff_jitter=0.2,
    raise_on_status=False,
)
# Each new session would otherwise parse botocore's description of S3 again.
_LOADER = botocore.session.Session().get_component("data_loader")


@dataclass(frozen=True)
class Cost:
    """What queries have cost so far. `calls` and `bytes` are the proxy's, at the origin."""

    requests: int = 0
    calls: int = 0
    bytes: int = 0


@dataclass(frozen=True)
class Answer:
    headers: Mapping[str, str]
    lines: list[dict[str, Any]]


def key_texts(keys: Iterable[str | int]) -> list[str]:
    """A list, an Arrow array or a column of pandas or polars, as the strings that Hudi stores."""
    if isinstance(keys, str | bytes):
        raise Error(f"keys are a list: write [{keys!r}]")
    if hasattr(keys, "columns"):  # Iterating over a data frame gives its columns or their names.
        raise Error("keys are one column, not a whole table: write frame['NAME']")
    if not isinstance(keys, Iterable):
        raise Error(f"keys are a list, not {keys!r}")
    for method in ("to_pylist", "tolist"):
        if hasattr(keys, method):
            keys = getattr(keys, method)()
    keys = list(keys)
    for key in keys:
        if not isinstance(key, str | numbers.Integral) or isinstance(key, bool):
            raise Error(f"a key is a string or an integer, not {key!r}")
    return [str(key) for key in keys]


@contextlib.contextmanager
def _as_error(what: str) -> Iterator[None]:
    try:
        yield
    except (
        botocore.exceptions.BotoCoreError,
        botocore.exceptions.ClientError,
        urllib3.exceptions.HTTPError,
        ValueError,
    ) as error:
        raise Error(f"{what}: {getattr(error, 'reason', error)}") from error


def _foreign_answer(endpoint: str, status: int) -> Error:
    """keyhole's HTTP library refuses a very long request by itself, without keyhole's headers."""
    if status in (HTTPStatus.REQUEST_URI_TOO_LONG, HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE):
        return Error(
            "the request is over keyhole's limit of 32 KiB: shorten the filter, or give a list of "
            "keys to rows()",
            status,
        )
    return Error(f"{endpoint} is not keyhole: its answer has none of keyhole's headers", status)


def _refusal(response: urllib3.BaseHTTPResponse) -> Error:
    code = message = None
    with contextlib.suppress(ElementTree.ParseError):
        body = ElementTree.fromstring(response.data)
        code, message = body.findtext("Code"), body.findtext("Message")
    return Error(
        f"{response.status} {code or response.reason}: {message or ''}", response.status, code
    )


class Connection:
    """One object or prefix behind a proxy. Threads may share it."""

    def __init__(self, url: str, endpoint: str | None, profile: str | None) -> None:
        scheme, _, path = url.partition("://")
        self.bucket, _, self.key = path.rstrip("/").partition("/")
        if scheme not in ("s3", "s3a") or not self.bucket:
            raise Error(f"{url!r} is no s3://BUCKET/PATH")
        self.url = f"s3://{path.rstrip('/')}"
        with _as_error("cannot find the endpoint and credentials"):
            session = botocore.session.Session(profile=profile)
            session.register_component("data_loader", _LOADER)
            self._credentials = session.get_credentials()
            resolved = session.create_client("s3", endpoint_url=endpoint).meta
        self.endpoint: str = resolved.endpoint_url.rstrip("/")
        if not endpoint and ".amazonaws." in (urlsplit(self.endpoint).hostname or ""):
            raise Error("say where keyhole is: give endpoint=, or set AWS_ENDPOINT_URL_S3")
        self.region: str = session.get_config_variable("region") or "us-east-1"
        self.ca_bundle: str | None = session.get_config_variable("ca_bundle")
        self.ca_bundle = self.ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE")
        self._pool = urllib3.PoolManager(
            maxsize=8, timeout=_TIMEOUT, retries=_RETRIES, ca_certs=self.ca_bundle
        )
        self._lock = threading.Lock()
        self.cost = Cost()

    def credentials(self) -> Any:
        """The key, secret and token that hold now, or None if there are none."""
        with _as_error("cannot refresh the credentials"):
            return self._credentials and self._credentials.get_frozen_credentials()

    def _count(self, headers: Mapping[str, str]) -> None:
        with self._lock:
            self.cost = Cost(
                self.cost.requests + 1,
                self.cost.calls + int(headers.get("x-keyhole-calls", 0)),
                self.cost.bytes + int(headers.get("x-keyhole-bytes-transferred", 0)),
            )

    def open(
        self, parameters: Parameters, body: object = None, key: str | None = None
    ) -> urllib3.BaseHTTPResponse:
        """A GET, or a POST of `body` as JSON. Read the answer with `parts`."""
        if not isinstance(where := parameters.get("where"), str | None):
            raise Error(f"where is a string such as 'fare > 40', not {where!r}")
        given = {name: value for name, value in parameters.items() if value is not None}
        path = quote(f"{self.bucket}/{self.key if key is None else key}")
        with _as_error(f"cannot ask {self.endpoint}"):
            request = botocore.awsrequest.AWSRequest(
                "GET" if body is None else "POST",
                f"{self.endpoint}/{path}?{urlencode(given, doseq=True, quote_via=quote)}",
                {"Content-Type": "application/json", "User-Agent": USER_AGENT},
                None if body is None else json.dumps(body, ensure_ascii=False).encode(),
            )
            if credentials := self.credentials():
                botocore.auth.S3SigV4Auth(credentials, "s3", self.region).add_auth(request)
            response = self._pool.request(
                request.method,
                request.url,
                body=request.data or None,
                headers=dict(request.headers),
                preload_content=False,
                redirect=False,
            )
            if "x-keyhole-calls" not in response.headers:
                response.close()
                raise _foreign_answer(self.endpoint, response.status)
            self._count(response.headers)
            if response.status != 200:
                raise _refusal(response)
        return response

    def parts(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        try:
            with _as_error(f"the answer about {self.url} was cut short"):
                yield from response.stream(_PART_SIZE)
        finally:
            response.close()  # After a whole body, its connection is back in the pool already.

    def read(self, parameters: Parameters, key: str) -> bytes:
        """A plain S3 read of another key of the bucket."""
        return b"".join(self.parts(self.open(parameters, key=key)))

    def ask(self, parameters: Parameters, body: object = None) -> Answer:
        """A query whose answer is JSON Lines."""
        response = self.open(parameters, body)
        lines = b"".join(self.parts(response)).splitlines()
        with _as_error(f"the answer about {self.url} is not JSON Lines"):
            return Answer(response.headers, [json.loads(line) for line in lines])


class Resource:
    """What is at an s3:// URL. The endpoint and credentials are found as AWS tools find them."""

    def __init__(
        self, url: str, endpoint: str | None = None, *, profile: str | None = None
    ) -> None:
        self._connection = Connection(url, endpoint, profile)

    def __repr__(self) -> str:
        connection = self._connection
        return f"keyhole.{type(self).__name__}({connection.url!r}, {connection.endpoint!r})"

    @property
    def cost(self) -> Cost:
        """The sum over its own requests. The `hudi` package's reads are in the ledger alone."""
        return self._connection.cost
