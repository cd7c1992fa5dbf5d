"""A wrong setting gets one sentence with the remedy: at the start, or else in the first request."""

import math
import socket

import pytest

from support import faults
from support.access import Authority
from support.origin import Origin
from support.process import free_port
from support.stores import ORIGIN_CREDENTIALS

KEYS = ORIGIN_CREDENTIALS.env
READS = ("/lake/a", "/lake/a?key=b", "/lake?list-type=2", "/lake/t?hudi=partitions")


@pytest.fixture
def refusal(keyhole):
    """Runs a server that must not start, and returns the one line that it says."""

    def run(*flags, status=2, env=None):
        env = {"KEYHOLE_LISTEN": "127.0.0.1:0"} | (env or {})
        (line,) = keyhole("serve", *flags, status=status, env=env, timeout=20).stderr.splitlines()
        return line

    return run


@pytest.fixture
def explains(serve):
    """Starts a server, whose every read must fail with `words`, which it must also log."""

    def check(origin, status, code, *words, env=None):
        proxy = serve(origin, "--retries", 0, env=env)
        for target in READS:
            response = proxy.get(target)
            for word in words:
                response.refused(status, code, word)
            assert "\n" not in response.message
        logged = proxy.stderr.splitlines()[1:]
        assert any(all(word in line for word in words) for line in logged), logged
        assert ORIGIN_CREDENTIALS.secret not in proxy.stderr

    return check


def test_one_line_names_the_address_the_origin_and_the_credentials(serve, origin):
    proxy = serve(origin, "--region", "eu-west-1")
    proxy.stop()
    (line,) = proxy.stderr.splitlines()
    for fact in proxy.url, origin.location, "eu-west-1", "credentials from the environment":
        assert fact in line
    assert origin.calls == []


def test_it_says_when_it_found_no_credentials(serve, origin):
    assert "no AWS credentials" in serve(origin.location).stderr


@pytest.mark.parametrize("flag", ["--listen", "--admin-listen"])
def test_a_busy_port(refusal, folder, flag):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        line = refusal("--origin", folder.location, flag, address, status=1)
    assert address in line
    assert f"choose another with {flag}" in line


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["KEYHOLE_ORIGIN", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"])
def test_an_origin_that_is_keyhole_itself(refusal, host, variable):
    port = free_port()
    line = refusal("--listen", f"127.0.0.1:{port}", env={variable: f"http://{host}:{port}/"})
    assert "this keyhole itself" in line
    assert "--origin" in line


@pytest.mark.parametrize(
    ("location", "remedy"),
    [("127.0.0.1:9000", "starts with http://"), ("s3://lake", "without a bucket")],
)
def test_an_origin_that_is_no_endpoint(refusal, location, remedy):
    line = refusal("--origin", location)
    assert location in line
    assert remedy in line


def test_an_endpoint_where_nothing_listens(explains):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        explains(f"http://{address}", 502, "BadGateway", address, "check --origin", env=KEYS)


def test_https_to_an_endpoint_that_speaks_http(explains, minio):
    explains(minio.location.replace("http", "https"), 502, "BadGateway", "use http://", env=KEYS)


def test_a_certificate_that_is_not_trusted_and_its_remedy(explains, serve, tmp_path):
    authority = Authority(tmp_path)
    with Origin(tls=authority.server_context()) as origin:
        origin.put("lake/a", b"content")
        explains(origin, 502, "BadGateway", "certificate", "--origin-ca")
        assert origin.calls == []
        serve(origin, "--origin-ca", authority.ca).get("/lake/a").ok()


def test_certificate_files_that_are_missing_or_wrong(refusal, origin, tmp_path):
    https, absent = origin.location.replace("http", "https"), tmp_path / "absent.pem"
    assert "check --origin-ca" in refusal("--origin", https, "--origin-ca", absent)
    ours, other = Authority(tmp_path / "ours"), Authority(tmp_path / "other")
    flags = ("--origin", origin.location, "--tls-cert", ours.certificate)
    assert "--tls-key" in refusal(*flags)
    assert "one certificate and its" in refusal(*flags, "--tls-key", other.key)


def test_a_region_that_the_origin_does_not_correct(explains, origin):
    origin.inject(faults.error(301, "PermanentRedirect"), times=math.inf)
    explains(origin, 502, "BadGateway", "--region")


def test_credentials_that_are_incomplete(refusal, origin):
    flags = ("--origin", origin.location)
    assert "AWS_SECRET_ACCESS_KEY" in refusal(*flags, env={"AWS_ACCESS_KEY_ID": "only-the-id"})
    line = refusal(*flags, "--profile", "prod")
    assert '"prod"' in line
    assert "check its name" in line


def test_a_region_that_the_origin_refuses(explains, origin):
    origin.inject(faults.error(400, "AuthorizationHeaderMalformed"), times=math.inf)
    explains(origin, 400, "AuthorizationHeaderMalformed", "--region")


@pytest.mark.parametrize(
    ("variable", "code"),
    [
        ("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"),
        ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch"),
    ],
)
def test_credentials_that_the_origin_refuses(explains, minio, variable, code):
    minio.put("lake/a", b"content")
    explains(minio, 403, code, "keyhole's", "--profile", env={variable: "mistyped"})


def test_no_credentials_for_a_private_bucket(explains, minio):
    minio.put("lake/a", b"content")
    explains(minio.location, 403, "AccessDenied", "--profile")
