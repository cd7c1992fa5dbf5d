"""Fixtures for tests that run the real program. Each xdist worker has servers of its own.

def test_reads_an_object(serve, origin):
    origin.put("lake/a", b"abc")
    response = serve(origin, "--retries", 0).get("/lake/a").ok()
    assert response.cost.checked().spent == origin.served
"""

import contextlib
import functools

import pytest

pytest.register_assert_rewrite("support")

from support import needs, process, projections, tables  # noqa: E402
from support.origin import Origin  # noqa: E402
from support.proxy import Proxy  # noqa: E402
from support.stores import Folder, Minio  # noqa: E402

process.isolate_aws_clients()


@pytest.fixture(scope="session")
def keyhole():
    """Runs a command: keyhole("get", path, "--key", "k", status=0)."""
    return process.keyhole


@pytest.fixture
def serve():
    """Starts a `Proxy`: serve(origin, *flags). Each must exit cleanly when the test ends."""
    with contextlib.ExitStack() as proxies:
        yield lambda *args, **options: proxies.enter_context(Proxy(*args, **options))


@pytest.fixture
def origin():
    """A counting, scriptable S3 origin with its objects in memory."""
    with Origin() as origin:
        yield origin


@pytest.fixture
def folder(tmp_path):
    """An empty folder origin."""
    return Folder(tmp_path / "origin")


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def minio(minio_server):
    """A real MinIO without buckets."""
    yield minio_server
    minio_server.clear()


@pytest.fixture
def counted_minio(minio):
    """A counting, scriptable origin in front of MinIO."""
    with Origin(minio) as origin:
        yield origin


@pytest.fixture(params=["folder", "minio"])
def any_origin(request):
    """Runs the test on each kind of real origin."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def data():
    """The folder of real files."""
    return needs.data_folder()


@pytest.fixture(scope="session")
def real_table(tmp_path_factory):
    """real_table(name) is a `Table` in <folder origin>/lake/<name>, shared by tests: read only.

    For a copy to change, call `tables.unzip`.
    """
    bucket = tmp_path_factory.mktemp("tables") / "lake"
    return functools.cache(lambda name: tables.unzip(name, bucket / name))


@pytest.fixture
def site(folder, tmp_path):
    """Folders for a table and its projections."""
    return projections.folder_site(folder, tmp_path)


@pytest.fixture
def remote(counted_minio):
    """The same on a counted MinIO."""
    return projections.s3_site(counted_minio)


@pytest.fixture
def history(site):
    """A table at `site`, with some commits."""
    return projections.usual_history(site)
