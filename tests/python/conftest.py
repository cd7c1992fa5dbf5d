"""Fixtures for the Python client's tests, which use the servers of tests/e2e/support."""

import contextlib
import zipfile

import pytest

pytest.register_assert_rewrite("support")

import keyhole  # noqa: E402
from support import needs, process, tables  # noqa: E402
from support.origin import Origin  # noqa: E402
from support.proxy import Proxy  # noqa: E402

process.isolate_aws_clients()


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    """A folder origin with every real table in its bucket `lake`. Read only."""
    root = tmp_path_factory.mktemp("origin")
    for name in tables.NAMES:
        tables.unzip(name, root / "lake" / name)
    for archive in needs.data_folder().glob("spark-written/*.zip"):
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(root / "lake")
    return root


@pytest.fixture(scope="session")
def proxy(lake):
    with Proxy(lake) as proxy:
        yield proxy


@pytest.fixture
def real(proxy):
    return lambda name, **options: keyhole.Table(f"s3://lake/{name}", proxy.url, **options)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as proxies:
        yield lambda *args, **options: proxies.enter_context(Proxy(*args, **options))


@pytest.fixture
def origin(lake):
    """A counting, scriptable origin that has s3://lake/trips."""
    with Origin() as origin:
        origin.put_tree("lake/trips", lake / "lake/mor_v8_trips")
        yield origin
