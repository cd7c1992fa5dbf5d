"""Who may read what: signatures, scopes, the clients file and TLS on both sides."""

import hashlib
import http.client
import signal
import subprocess
import time
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from support import needs
from support.access import READER, WRITER, Authority, boto, section
from support.client import Client, concurrently, url
from support.origin import Origin
from support.process import environment, wait_until
from support.stores import ORIGIN_CREDENTIALS

INDEX = "lake/t/.hoodie/metadata/record_index/a.hfile"
OTHER_INDEX = "lake/t2/.hoodie/metadata/record_index/a.hfile"


@pytest.fixture(scope="module")
def hfile(keyhole, tmp_path_factory):
    path = tmp_path_factory.mktemp("auth") / "a.hfile"
    keyhole("sample", path, "--count", 50)
    return path.read_bytes()


@pytest.fixture
def clients(tmp_path):
    path = tmp_path / "clients.ini"
    path.write_text(section("bi", READER, allow="lake/t") + section("admin", WRITER, allow="*"))
    return path


@pytest.fixture
def proxy(serve, origin, clients, hfile):
    for path in (INDEX, OTHER_INDEX, "lake/t/a b+c=é", "private/a"):
        origin.put(path, hfile)
    return serve(origin, "--clients", clients, credentials=READER, ledger=True)


def presigned(proxy, path, credentials=READER, seconds=60, **config):
    bucket, _, key = path.partition("/")
    client = boto(proxy.url, credentials, **config)
    link = client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}, seconds)
    return "{0.path}?{0.query}".format(urlsplit(link))


def signed(proxy, target, method="GET", body=b"", **headers):
    return READER.sign(method, target, {"host": f"127.0.0.1:{proxy.port}"} | headers, body)


def amz_date(offset):
    return {"x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() + offset))}


def test_boto3_reads_with_headers_and_with_a_presigned_url(proxy, origin, hfile):
    for region in ("us-east-1", "auto"):
        client = boto(proxy.url, replace(READER, region=region))
        assert client.get_object(Bucket="lake", Key="t/a b+c=é")["Body"].read() == hfile
    assert Client(proxy.port).get(presigned(proxy, "lake/t/a b+c=é")).ok().body == hfile
    for call in origin.calls:
        assert f"Credential={ORIGIN_CREDENTIALS.key_id}/" in call.headers["authorization"]
        assert "X-Amz" not in call.target
    assert {record["client"] for record in proxy.ledger()} == {"bi"}


def test_curl_signs_a_lookup(proxy):
    """Older versions sign the query unsorted, and do not say what they hashed."""
    command = [needs.program("curl"), "-sS", "--fail-with-body", "--aws-sigv4", "aws:amz:auto:s3"]
    command += ["--user", f"{READER.key_id}:{READER.secret}", f"{proxy.url}/{INDEX}?prefix=&gap=0"]
    result = subprocess.run(command, env=environment(), capture_output=True, timeout=30)
    assert (result.returncode, result.stdout.count(b"\n")) == (0, 50), result


@pytest.mark.parametrize("cached", [False, True], ids=["cold", "cached"])
def test_bad_requests_get_403_and_reach_no_origin(proxy, origin, cached):
    target, plain = url(INDEX), Client(proxy.port)
    if cached:
        admin = Client(proxy.port, WRITER)
        for path in (url(INDEX), url(OTHER_INDEX), url(OTHER_INDEX, prefix="")):
            admin.get(path).ok()
            assert admin.get(path).ok().cost.calls == 0
    origin.reset()

    plain.get(target).refused(403, "AccessDenied", "not signed")
    assert plain.head(target).status == 403
    Client(proxy.port, ORIGIN_CREDENTIALS).get(target).refused(403, "InvalidAccessKeyId")
    wrong = replace(READER, secret=WRITER.secret)
    Client(proxy.port, wrong).get(target).refused(403, "SignatureDoesNotMatch")
    plain.get(presigned(proxy, INDEX, wrong)).refused(403, "SignatureDoesNotMatch")

    for offset in (-1000, 1000):
        proxy.get(target, amz_date(offset)).refused(403, "RequestTimeTooSkewed")
    brief = presigned(proxy, INDEX, seconds=0)
    time.sleep(1.01 - time.time() % 1)
    plain.get(brief).refused(403, "AccessDenied", "expired")
    plain.get(brief.replace("Expires=0", "Expires=60")).refused(403, "SignatureDoesNotMatch")

    headers = signed(proxy, target, range="bytes=0-9")
    plain.get(target, headers | {"range": "bytes=0-"}).refused(403, "SignatureDoesNotMatch")
    plain.get(target + "?prefix=", headers).refused(403, "SignatureDoesNotMatch")
    plain.get(url(OTHER_INDEX), headers).refused(403, "SignatureDoesNotMatch")
    unsigned = {"x-amz-request-payer": "requester"}
    plain.get(target, headers | unsigned).refused(403, "AccessDenied", "x-amz-request-payer")

    for outside in (
        url(OTHER_INDEX),
        url(OTHER_INDEX, prefix=""),
        url(f"{OTHER_INDEX}/@keyhole/prefix="),
        url(OTHER_INDEX.replace("t2", "t/../t2")),
        url(OTHER_INDEX).replace("t2", "t/%2E%2E/t2"),
        url("lake/t2", hudi="files"),
        url("lake", hudi="files"),
        url("lake", list_type=2),
        url("lake", list_type=2, prefix="t"),
        url("lake", prefix="t/../"),
        url("lake", prefix=["t/", "t2/"]),
        url("lake", prefix=["t2/", "t/"]),
        url("private/a"),
        "/private?location",
        "/lake?list-type=2&location",
    ):
        proxy.get(outside).refused(403, "AccessDenied")
    proxy.post(f"{url(OTHER_INDEX)}?lookup", "key").refused(403, "AccessDenied", "clients file")
    plain.get(presigned(proxy, OTHER_INDEX)).refused(403, "AccessDenied")
    assert proxy.head(url(OTHER_INDEX)).status == proxy.head("/private").status == 403
    assert origin.calls == []


def test_what_is_in_scope_is_served_and_nothing_else_is_listed(proxy):
    assert len(proxy.get(url(f"{INDEX}/@keyhole/prefix=")).ok().lines()) == 50
    assert len(proxy.get(url("lake", list_type=2, prefix="t/")).ok().xml.findall("Contents")) == 2
    proxy.head("/lake").ok()
    assert [name.text for name in proxy.get("/").ok().xml.iter("Name")] == ["lake"]
    assert len(list(Client(proxy.port, WRITER).get("/").ok().xml.iter("Name"))) == 2
    Client(proxy.port).get("/_keyhole/health").ok()


def test_a_posted_body_must_be_the_signed_one(proxy):
    target = f"{url(INDEX)}?lookup"
    key = proxy.get(url(INDEX, prefix="")).lines()[0]["key"]
    assert len(proxy.post(target, key).ok().lines()) == 1
    other = {"x-amz-content-sha256": hashlib.sha256(b"other").hexdigest()}
    proxy.post(target, key, other).refused(403, "XAmzContentSHA256Mismatch")


def test_a_post_is_refused_before_its_body_is_sent(proxy):
    with Client(proxy.port).connect() as connection:
        headers = {"content-length": 60_000_000, "expect": "100-continue"}
        connection.send("POST", f"{url(INDEX)}?lookup", headers)
        connection.receive().refused(403, "AccessDenied")


def test_version_2_signatures_are_told_what_to_change(proxy):
    link = presigned(proxy, INDEX, signature_version="s3")
    Client(proxy.port).get(link).refused(403, "AccessDenied", "signature_version='s3v4'")


def test_no_secret_reaches_a_log(proxy):
    link = presigned(proxy, INDEX)
    customer_key = {"x-amz-server-side-encryption-customer-key": "c2VjcmV0LWN1c3RvbWVyLWtleQ"}
    replies = [
        Client(proxy.port).get(link),
        Client(proxy.port).get(link + "&X-Amz-Security-Token=session-token"),
        Client(proxy.port).get("/_keyhole/health", {"referer": proxy.url + link}),
        Client(proxy.port, replace(READER, key_id=WRITER.secret)).get(url(INDEX)),
        proxy.get(url(INDEX), customer_key | {"referer": proxy.url + link}),
    ]
    written = f"{proxy.ledger()}{proxy.stderr}{proxy.stdout}{replies}"
    secrets = [READER.secret, WRITER.secret, ORIGIN_CREDENTIALS.secret, "session-token", link[-64:]]
    assert [s for s in (*secrets, *customer_key.values()) if s in written] == []


@pytest.mark.concurrent
def test_sighup_reloads_the_clients_file_under_load(proxy, clients):
    admin = Client(proxy.port, WRITER)

    def work(number):
        for _ in range(20):
            if number == 0:
                proxy.process.send_signal(signal.SIGHUP)
            admin.get(url(INDEX, prefix="")).ok()

    concurrently(work, range(4))
    with proxy.connect() as kept_alive:
        kept_alive.request("GET", url(INDEX)).ok()
        clients.write_text(section("bi", READER, allow="lake/t2"))
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: kept_alive.request("GET", url(INDEX)).status == 403, "the reload")
    wait_until(lambda: admin.get(url(INDEX)).code == "InvalidAccessKeyId", "the revocation")

    clients.write_text(f"[bi]\n{READER.secret}\n")
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: f"{clients} line 2" in proxy.stderr, "the complaint")
    proxy.get(url(OTHER_INDEX)).ok()
    assert "reader-secret" not in proxy.stderr


def test_a_bad_clients_file_stops_the_start(keyhole, folder, clients):
    clients.write_text(section("bi", READER))
    arguments = ("serve", "--origin", folder.location, "--listen", "127.0.0.1:0", "--clients")
    for path, words in ((clients, "needs allow"), (clients.with_name("absent"), "cannot open")):
        result = keyhole(*arguments, path, status=None, timeout=20)
        assert result.returncode in (1, 2)
        assert words in result.stderr


def test_without_clients_a_foreign_host_is_refused(serve, origin):
    """Otherwise a web page could reach the proxy by pointing its own name at 127.0.0.1."""
    origin.put("lake/a", b"abc")
    proxy = serve(origin)
    proxy.get("/lake/a", {"host": f"localhost:{proxy.port}"}).ok()
    for host in ("pages.example", "127.0.0.1.pages.example", "localhost.pages.example"):
        proxy.get("/lake/a", {"host": host}).refused(403, "AccessDenied", "--allow-anonymous")
    serve(origin, "--allow-anonymous").get("/lake/a", {"host": "pages.example"}).ok()


def test_the_listener_speaks_tls(serve, origin, clients, tmp_path):
    authority, content = Authority(tmp_path), bytes(range(256)) * 8192
    origin.put("lake/t/a", content)
    proxy = serve(origin, "--clients", clients, *authority.flags, tls=authority.client_context())
    client = boto(proxy.url, READER, verify=str(authority.ca))
    assert client.get_object(Bucket="lake", Key="t/a")["Body"].read() == content
    proxy.get("/lake/t/a").refused(403, "AccessDenied")
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        Client(proxy.port).get("/lake/t/a")


def test_the_origins_certificate_is_verified(serve, tmp_path):
    ours, misnamed = Authority(tmp_path / "a"), Authority(tmp_path / "b", "DNS:other.example")
    with Origin(tls=ours.server_context()) as origin:
        origin.put("lake/a", b"abc")
        for flags in ((), ("--origin-ca", misnamed.ca)):
            reply = serve(origin, "--retries", 0, *flags).get("/lake/a")
            assert (reply.status, "certificate" in reply.message) == (502, True), reply
        assert origin.calls == []
        serve(origin, "--origin-ca", ours.ca).get("/lake/a").ok()
        serve(origin, env={"AWS_CA_BUNDLE": ours.ca}).get("/lake/a").ok()
    with Origin(tls=misnamed.server_context()) as origin:
        assert (
            serve(origin, "--retries", 0, "--origin-ca", misnamed.ca).get("/lake/a").status == 502
        )
        assert origin.calls == []
