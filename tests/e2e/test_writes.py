"""`--writes pass`: what reaches the origin, and what must not."""

import base64
import hashlib
import io
import random
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from boto3.s3.transfer import TransferConfig
from botocore.exceptions import ClientError

from support import chunked, faults, needs
from support.access import READER, WRITER, Authority, boto, section
from support.client import Client, concurrently, url
from support.process import environment, wait_until
from support.s3 import Reply

MIB = 1 << 20
INDEX = "lake/t/.hoodie/metadata/files/a.hfile"
FORMS = [
    "hash",
    "UNSIGNED-PAYLOAD",
    chunked.SIGNED,
    chunked.SIGNED_TRAILER,
    chunked.UNSIGNED_TRAILER,
]


def content(size):
    return random.Random(size).randbytes(size)


@pytest.fixture
def start(serve, tmp_path):
    clients = tmp_path / "clients.ini"
    clients.write_text(
        section("writer", WRITER, allow="lake/t, lake/shared", write="lake/t")
        + section("reader", READER, allow="lake")
    )

    def start(origin, *flags, **options):
        origin.put("lake/shared/a", b"shared")
        origin.put("lake/t2/a", b"private")
        flags = ("--clients", clients, "--writes", "pass", *flags)
        return serve(origin, *flags, credentials=WRITER, **options)

    return start


def stored(minio, path):
    reply = minio.client.get(url(path))
    return None if reply.status == 404 else reply.ok().body


def keys(minio):
    return [key.text for key in minio.client.get("/lake?list-type=2").ok().xml.iter("Key")]


def delete_batch(proxy, objects):
    body = f"<Delete>{objects}</Delete>".encode()
    digest = base64.b64encode(hashlib.md5(body).digest()).decode()
    return proxy.post("/lake?delete", body, {"content-md5": digest})


def objects(*names):
    return "".join(f"<Object><Key>{name}</Key></Object>" for name in names)


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_boto3_uploads_copies_and_deletes(start, minio, tmp_path, tls):
    """Over HTTP boto3 signs each body's hash; over HTTPS it sends chunks and a trailer."""
    authority = Authority(tmp_path) if tls else None
    flags = authority.flags if tls else ()
    proxy = start(minio, *flags, tls=tls and authority.client_context(), ledger=True)
    s3 = boto(proxy.url, WRITER, verify=tls and str(authority.ca))
    key, big = "t/dt=1/a b+c%é?", content(11 * MIB)
    described = {
        "ContentType": "text/x-test",
        "ContentEncoding": "gzip",
        "CacheControl": "no-cache",
        "Metadata": {"owner": "a  b", "empty": ""},
    }
    for body in (b"", b"abc", content(MIB + 1)):
        etag = s3.put_object(Bucket="lake", Key=key, Body=body, **described)["ETag"]
        assert (stored(minio, f"lake/{key}"), etag) == (body, f'"{hashlib.md5(body).hexdigest()}"')
        head = s3.head_object(Bucket="lake", Key=key, ChecksumMode="ENABLED")
        assert {name: head[name] for name in described} == described
        assert head["ChecksumCRC32"] == chunked.crc32(body)

    parts = TransferConfig(multipart_threshold=5 * MIB, multipart_chunksize=5 * MIB)
    s3.upload_fileobj(io.BytesIO(big), "lake", "t/big", Config=parts)
    s3.copy({"Bucket": "lake", "Key": "t/big"}, "lake", "t/big copy", Config=parts)
    s3.copy_object(Bucket="lake", Key="t/copy", CopySource={"Bucket": "lake", "Key": key})
    assert stored(minio, "lake/t/big") == stored(minio, "lake/t/big copy") == big
    assert stored(minio, "lake/t/copy") == content(MIB + 1)

    tags = [{"Key": "a", "Value": "b"}]
    s3.put_object_tagging(Bucket="lake", Key="t/copy", Tagging={"TagSet": tags})
    assert s3.get_object_tagging(Bucket="lake", Key="t/copy")["TagSet"] == tags
    upload = {"Bucket": "lake", "Key": "t/abandoned"}
    upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
    s3.upload_part(**upload, PartNumber=1, Body=b"abc")
    assert [part["Size"] for part in s3.list_parts(**upload)["Parts"]] == [3]
    s3.abort_multipart_upload(**upload)

    s3.delete_object(Bucket="lake", Key="t/big")
    batch = [{"Key": name} for name in (key, "t/copy", "t/big copy")]
    assert len(s3.delete_objects(Bucket="lake", Delete={"Objects": batch})["Deleted"]) == 3
    assert keys(minio) == ["shared/a", "t2/a"]
    writes = [record for record in proxy.ledger() if record["calls_write"]]
    assert {(record["calls"], record["client"]) for record in writes} == {(1, "writer")}
    assert {"PutObject", "UploadPartCopy", "DeleteObjects"} < {record["op"] for record in writes}


def test_the_aws_cli_uploads_copies_and_deletes(start, minio, tmp_path):
    proxy, files = start(minio), {"small": b"abc", "big": content(17 * MIB)}
    (tmp_path / "up").mkdir()
    for name, body in files.items():
        (tmp_path / "up" / name).write_bytes(body)

    def aws(*arguments):
        command = [needs.program("aws"), "--endpoint-url", proxy.url, "s3", *arguments]
        subprocess.run(command, env=environment(WRITER.env), check=True, timeout=120)

    aws("sync", tmp_path / "up", "s3://lake/t/up")
    aws("mv", "--recursive", "s3://lake/t/up", "s3://lake/t/moved")
    assert {name: stored(minio, f"lake/t/moved/{name}") for name in files} == files
    aws("rm", "--recursive", "s3://lake/t/")
    assert keys(minio) == ["shared/a", "t2/a"]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_body_arrives_whole(start, minio, form):
    """The sizes lie around the proxy's buffer and the chunks that it sends."""
    plain = Client(start(minio).port)
    for size in (0, 1, 256 * 1024 - 1, 256 * 1024, 256 * 1024 + 1, MIB, 2 * MIB + 5):
        request = chunked.upload(plain.port, WRITER, "/lake/t/a", content(size), form)
        plain.request("PUT", "/lake/t/a", *request).ok()
        reply = minio.client.get("/lake/t/a", {"x-amz-checksum-mode": "ENABLED"}).ok()
        assert reply.body == content(size)
        assert not reply.headers["content-encoding"]
        if form.endswith("TRAILER") and size:
            assert reply.headers["x-amz-checksum-crc32"] == chunked.crc32(content(size))


@pytest.mark.parametrize("size", [1000, 3 * MIB])
def test_a_changed_or_unfinished_body_never_becomes_an_object(start, origin, size):
    """This origin checks no hash or signature, so only the proxy stands in the way."""
    proxy = start(origin, ledger=True)
    plain = Client(proxy.port)
    for form in FORMS:
        headers, body = chunked.upload(plain.port, WRITER, "/lake/t/a", content(size), form)
        with plain.connect() as connection:
            connection.socket.sendall(plain.encode("PUT", "/lake/t/a", headers, body)[:-1])
        if form == "UNSIGNED-PAYLOAD":
            continue
        changed = body.replace(content(size)[-16:], bytes(16))
        reply = plain.request("PUT", "/lake/t/a", headers, changed)
        assert reply.status == (400 if form == chunked.UNSIGNED_TRAILER else 403), reply
        if form != "hash":
            without_end = body[: body.rindex(b"\r\n0") + 2]
            plain.request("PUT", "/lake/t/a", headers, without_end).refused(400, "IncompleteBody")
    ledger = proxy.ledger()
    origin.drain()
    assert origin.calls == []
    assert any(record["calls"] for record in ledger) == (size > MIB)


def test_an_interrupted_upload_leaves_the_old_object(start, minio):
    proxy = start(minio, ledger=True)
    minio.put("lake/t/a", b"old")
    body = content(8 * MIB)
    for missing in (1, len(body)):
        with proxy.connect() as connection:
            connection.socket.sendall(proxy.encode("PUT", "/lake/t/a", body=body)[:-missing])
    proxy.get("/_keyhole/health").ok()
    assert {record["status"] for record in proxy.ledger()} == {499}
    assert stored(minio, "lake/t/a") == b"old"


def test_writes_out_of_scope_reach_no_origin(start, origin):
    proxy = start(origin)
    for target in ("/lake/t2/a", "/lake/shared/a", "/lake/t/../t2/a", "/other/t/a"):
        proxy.request("PUT", target, body=b"x").refused(403, "AccessDenied")
        proxy.request("DELETE", target).refused(403, "AccessDenied")
        proxy.post(f"{target}?uploads", b"").refused(403, "AccessDenied")
    for client in (Client(proxy.port, READER), Client(proxy.port)):
        client.request("PUT", "/lake/t/a", body=b"x").refused(403, "AccessDenied")
        delete_batch(client, objects("t/a")).refused(403, "AccessDenied")

    for source in ("lake/t2/a", "/lake/t%2F..%2Ft2/a", "lake%2Ft2%2Fa?versionId=1"):
        for target in ("/lake/t/a", "/lake/t/a?uploadId=1&partNumber=1"):
            reply = proxy.request("PUT", target, {"x-amz-copy-source": source}, b"")
            reply.refused(403, "AccessDenied")
    proxy.request("PUT", "/lake/t/a?X-Amz-Copy-Source=lake/t2/a").refused(403, "AccessDenied")
    for header in ("x-amz-acl", "x-amz-grant-read", "x-amz-meta-snowball-auto-extract"):
        proxy.request("PUT", "/lake/t/a", {header: "public-read"}).refused(403, "AccessDenied")

    delete_batch(proxy, objects("t/a", "t2/a")).refused(403, "AccessDenied", "t2/a")
    delete_batch(proxy, objects("t/&#46;./t2/a")).refused(403, "AccessDenied")
    hidden = '<Object><s:Key xmlns:s="s">t2/a</s:Key></Object>'
    for bad in (hidden, objects("t2/<a/>t/a"), "<Object>", objects(*["t/a"] * 1001)):
        delete_batch(proxy, bad).refused(400, "MalformedXML")

    for method, target in (
        ("PUT", "/lake?policy"),
        ("DELETE", "/lake"),
        ("POST", "/lake"),
        ("PUT", "/lake/t/a?acl"),
        ("POST", "/lake/t/a?delete"),
        ("PATCH", "/lake/t/a"),
    ):
        proxy.request(method, target, body=b"").refused(405, "MethodNotAllowed")
    for target in ("/lake/t/a/@keyhole/key=a", "/lake/t/a?x-amz-meta-a=b%0D%0Ax-amz-acl:c"):
        proxy.request("PUT", target, body=b"x").refused(400, "InvalidArgument")
    proxy.request("PUT", "/lake/t/a", {"x-amz-copy-source": "lake"}).refused(400, "InvalidArgument")
    twice = ("/lake/t/a?x-amz-copy-source=lake/t/b", {"x-amz-copy-source": "lake/t/c"})
    proxy.request("PUT", *twice).refused(400, "InvalidArgument")
    assert origin.calls == []


def test_writes_are_refused_by_default_and_by_a_folder(serve, origin, folder):
    folder.put("lake/a", b"old")
    reply = serve(origin).request("PUT", "/lake/a", body=b"new")
    reply.refused(405, "MethodNotAllowed", "--writes pass")
    reply = serve(folder, "--writes", "pass").request("PUT", "/lake/a", body=b"new")
    reply.refused(405, "MethodNotAllowed", "read-only")
    assert (origin.calls, (folder.location / "lake/a").read_bytes()) == ([], b"old")


def test_a_read_after_a_write_sees_it(start, minio):
    proxy, target = start(minio), url(INDEX)
    s3, place = boto(proxy.url, WRITER), {"Bucket": "lake", "Key": INDEX.removeprefix("lake/")}

    def cache_old():
        proxy.request("PUT", target, body=b"old").ok()
        assert proxy.get(target).ok().body == b"old"
        assert proxy.get(target).ok().cost.calls == 0

    for write, due in (
        (lambda: s3.put_object(**place, Body=b"new"), b"new"),
        (lambda: s3.copy_object(**place, CopySource="lake/shared/a"), b"shared"),
        (
            lambda: s3.upload_fileobj(io.BytesIO(b"parts"), **place, Config=TransferConfig(1)),
            b"parts",
        ),
        (lambda: s3.delete_object(**place), None),
        (lambda: delete_batch(proxy, objects("t/x", place["Key"])).ok(), None),
    ):
        cache_old()
        write()
        reply = proxy.get(target)
        assert (None if reply.status == 404 else reply.body) == due


@pytest.mark.concurrent
def test_a_read_that_overlaps_a_write_does_not_bring_the_old_bytes_back(start, origin):
    proxy, gate = start(origin, "--threads", 2), faults.Gate()
    origin.put(INDEX, b"old")
    origin.inject(gate)
    with proxy.connect() as slow:
        slow.send("GET", url(INDEX))
        wait_until(lambda: gate.held, "the read")
        proxy.request("PUT", url(INDEX), body=b"new").ok()
        gate.open()
        assert slow.receive().ok().body == b"old"
    assert proxy.get(url(INDEX)).ok().body == b"new"


def test_a_write_whose_client_left_still_clears_the_cache(start, origin):
    proxy, gate = start(origin), faults.Gate(faults.delay(0))
    origin.put(INDEX, b"old")
    origin.inject(gate)
    with proxy.connect() as impatient:
        impatient.send("PUT", url(INDEX), body=b"new")
        wait_until(lambda: gate.held, "the write")
    assert proxy.get(url(INDEX)).ok().body == b"old"
    gate.open()
    wait_until(lambda: proxy.get(url(INDEX)).body == b"new", "the new bytes")


@pytest.mark.parametrize("size", [3, 6 * MIB])
def test_conditional_writes(start, minio, size):
    s3 = boto(start(minio).url, WRITER)
    place = {"Bucket": "lake", "Key": "t/lock"}
    etag = s3.put_object(**place, Body=b"first", IfNoneMatch="*")["ETag"]
    for condition in ({"IfNoneMatch": "*"}, {"IfMatch": '"0123"'}):
        with pytest.raises(ClientError, match="PreconditionFailed"):
            s3.put_object(**place, Body=content(size), **condition)
    assert stored(minio, "lake/t/lock") == b"first"
    s3.put_object(**place, Body=content(size), IfMatch=etag)
    assert stored(minio, "lake/t/lock") == content(size)


def test_expect_100_continue(start, origin):
    proxy, expect = start(origin), {"expect": "100-continue"}
    with proxy.connect() as connection:
        connection.socket.sendall(proxy.encode("PUT", "/lake/t/a", expect, b"abc")[:-3])
        assert connection.socket.recv(100).startswith(b"HTTP/1.1 100")
        connection.socket.sendall(b"abc")
        connection.receive().ok()
        connection.socket.sendall(proxy.encode("PUT", "/lake/t2/a", expect, b"abc")[:-3])
        assert connection.socket.recv(100).startswith(b"HTTP/1.1 403")
    assert [call.body for call in origin.calls] == [b"abc"]


def test_a_presigned_put_and_a_body_of_unknown_length(start, minio):
    proxy = start(minio)
    place = {"Bucket": "lake", "Key": "t/a"}
    link = urlsplit(boto(proxy.url, WRITER).generate_presigned_url("put_object", place))

    def put(body):
        framed = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        headers = {"transfer-encoding": "chunked"}
        return Client(proxy.port).request("PUT", f"{link.path}?{link.query}", headers, framed)

    put(content(MIB)).ok()
    put(content(9 * MIB)).refused(411, "MissingContentLength")
    assert stored(minio, "lake/t/a") == content(MIB)


def test_a_write_is_sent_once_and_answered_by_the_origin(start, origin):
    patient = start(origin, "--threads", 1)
    hasty = start(origin, "--threads", 1, "--origin-timeout", "1s")
    failed_copy = Reply(200, body=b"<Error><Code>InternalError</Code></Error>")
    for fault, status, code in (
        (faults.internal_error, 500, "InternalError"),
        (faults.slow_down, 503, "SlowDown"),
        (faults.expired_token, 400, "ExpiredToken"),
        (lambda exchange: exchange.send(failed_copy), 200, "InternalError"),
        (faults.hang_up, 502, "BadGateway"),
        (faults.reset, 502, "BadGateway"),
        (faults.stall, 504, "GatewayTimeout"),
    ):
        proxy = hasty if fault is faults.stall else patient
        for method, body in (("PUT", b"abc"), ("DELETE", None)):
            proxy.get("/lake/shared/a").ok()  # libcurl would send again on a reused connection.
            origin.reset()
            origin.inject(fault)
            reply = proxy.request(method, "/lake/t/a", body=body)
            assert (reply.status, reply.code) == (status, code)
            wait_until(lambda: origin.calls, "the origin to read the write")
            assert reply.cost.checked().spent == origin.served
            assert len(origin.calls) == 1


def test_neither_a_slow_client_nor_a_long_copy_is_an_origin_timeout(start, origin):
    proxy = start(origin, "--origin-timeout", "3s")
    request = proxy.encode("PUT", "/lake/t/a", body=content(MIB))
    origin.inject(lambda exchange: exchange.send(Reply(200, body=b" " * 35), chunk=1, pause=0.1))
    with proxy.connect() as connection:
        connection.socket.sendall(request[:-1000])
        time.sleep(3.3)
        connection.socket.sendall(request[-1000:])
        assert connection.receive().ok().body == b" " * 35
    assert origin.calls[0].body == content(MIB)


@pytest.mark.concurrent
def test_uploads_far_larger_than_the_memory_limit_stream(start, minio):
    proxy, body = start(minio, "--memory-limit", "2MiB", "--threads", 2), content(6 * MIB)
    concurrently(lambda n: proxy.request("PUT", f"/lake/t/{n}", body=body).ok(), range(10))
    assert all(stored(minio, f"lake/t/{n}") == body for n in range(10))


def test_an_anonymous_origin_is_told_that_the_body_is_in_chunks(start, origin):
    plain = Client(start(origin, "--origin-anonymous").port)
    request = chunked.upload(plain.port, WRITER, "/lake/t/a", content(MIB), chunked.SIGNED_TRAILER)
    plain.request("PUT", "/lake/t/a", *request).ok()
    assert origin.calls[0].headers["x-amz-content-sha256"] == chunked.UNSIGNED_TRAILER
