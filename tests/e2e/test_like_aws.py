"""Corners in which AWS, or HTTP, does something that a loopback MinIO does not show."""

import math

import pytest

from support import faults
from support.access import section
from support.client import url
from support.s3 import Reply, xml_reply
from support.samples import INDEX, KIB
from support.signing import Credentials


def signed_with(part):
    return lambda call: part in call.headers["authorization"]


@pytest.mark.parametrize("target", ["/lake/a", "/lake"])
def test_a_head_signed_for_the_wrong_region_learns_it_from_a_get(serve, origin, target):
    origin.put("lake/a", b"abc")
    wrong = xml_reply(
        400, "Error", [("Code", "AuthorizationHeaderMalformed"), ("Region", "eu-west-1")]
    )
    origin.inject(
        lambda exchange: exchange.send(wrong), times=math.inf, when=signed_with("us-east-1")
    )
    proxy = serve(origin, "--retries", 0)
    assert proxy.head(target).ok().cost.checked().spent == origin.served
    assert [call.method for call in origin.calls] == ["HEAD", "GET", "HEAD"]
    assert proxy.head(target).ok().cost.calls == 1


def test_a_head_with_an_expired_token_brings_a_renewal(serve, origin, tmp_path):
    origin.put("lake/a", b"abc")
    file = tmp_path / "credentials"
    file.write_text(section("default", Credentials("id-old", "secret"), aws_session_token="a"))
    proxy = serve(origin.location, env={"AWS_SHARED_CREDENTIALS_FILE": file})
    file.write_text(section("default", Credentials("id-new", "secret"), aws_session_token="b"))
    origin.inject(faults.expired_token, times=math.inf, when=signed_with("id-old"))
    assert proxy.head("/lake/a").ok().cost.checked().spent == origin.served


def test_a_head_that_is_itself_wrong_is_probed_only_now_and_then(serve, origin):
    origin.put("lake/a", b"abc")
    origin.inject(faults.error(400, "Bad"), times=math.inf, when=lambda call: call.method == "HEAD")
    proxy = serve(origin)
    assert [proxy.head("/lake/a").ok(400).cost.calls for _ in range(3)] == [3, 1, 1]
    assert origin.calls[1].range == "bytes=0-0"


@pytest.mark.parametrize(
    ("is_denied", "words"),
    [
        (lambda call: call.path.endswith("index.json"), "t/.hoodie/.index_defs/index.json"),
        (lambda call: "prefix" in call.query, 'listing "t/.hoodie/'),
    ],
)
def test_a_403_in_a_table_query_names_the_key_and_the_right(serve, origin, is_denied, words):
    origin.put("lake/t/.hoodie/hoodie.properties", b"hoodie.table.name=t\nhoodie.table.version=8\n")
    origin.inject(faults.error(403, "AccessDenied"), times=math.inf, when=is_denied)
    response = serve(origin).get("/lake/t?hudi=partitions").refused(403, "AccessDenied", words)
    assert "s3:ListBucket" in response.message


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_relayed_error_has_one_request_id(serve, origin, method):
    reply = xml_reply(
        403, "Error", [("Code", "AccessDenied"), ("RequestId", "FAR"), ("HostId", "h")]
    )
    reply.headers |= {"x-amz-request-id": "FAR"}
    origin.inject(lambda exchange: exchange.send(reply))
    body = b"x" if method == "PUT" else None
    response = serve(origin, "--writes", "pass").request(method, "/lake/a", body=body).ok(403)
    assert response.xml.findtext("RequestId") == response.headers["x-amz-request-id"] != "FAR"
    assert response.xml.findtext("HostId") == "h"
    assert response.headers["x-keyhole-origin-request-id"] == "FAR"


def test_creating_a_bucket_that_exists_is_answered_as_the_origin_would(serve, counted_minio, minio):
    minio.create_bucket("lake")
    direct = minio.client.request("PUT", "/lake", body=b"")
    proxy = serve(counted_minio, "--writes", "pass")
    proxy.request("PUT", "/lake", body=b"").refused(direct.status, direct.code)
    proxy.request("PUT", "/absent", body=b"").refused(405, "MethodNotAllowed", "at the origin")
    assert [call.method for call in counted_minio.calls] == ["HEAD", "HEAD"]


def test_a_profile_of_aws_login_is_not_taken_for_one_without_credentials(keyhole, origin, tmp_path):
    config = tmp_path / "config"
    config.write_text("[default]\nlogin_session = arn:aws:iam::123456789012:user/reader\n")
    flags = ("--origin", origin.location, "--listen", "127.0.0.1:0")
    said = keyhole("serve", *flags, env={"AWS_CONFIG_FILE": config}, status=1, timeout=20).stderr
    assert "aws login" in said
    assert "credential_process = aws configure export-credentials --profile default" in said


@pytest.mark.parametrize("slash", ["/", "%2F"])
def test_the_arn_of_an_access_point_is_refused_with_advice(serve, origin, slash):
    arn = f"arn%3Aaws%3As3%3Aus-east-1%3A123456789012%3Aaccesspoint{slash}trips"
    serve(origin).get(f"/{arn}/key").refused(400, "InvalidBucketName", "alias")
    assert origin.calls == []


@pytest.mark.parametrize("sent", ['W/"x"', '"x"'])
def test_a_weak_etag_matches_if_none_match_but_not_if_match(serve, origin, sent):
    reply = Reply(200, {"etag": 'W/"x"'}, b"abc")
    origin.inject(lambda exchange: exchange.send(reply), times=9)
    proxy = serve(origin)
    assert proxy.get(url(INDEX)).ok().headers["etag"] == 'W/"x"'
    proxy.get(url(INDEX), {"If-None-Match": sent}).ok(304)
    proxy.get(url(INDEX), {"If-None-Match": 'W/"y"'}).ok(200)
    proxy.get(url(INDEX), {"If-Match": '"x"'}).refused(412, "PreconditionFailed")


def test_a_head_far_over_the_limit_is_refused_by_status_alone(serve, folder):
    folder.put(INDEX, b"abc")
    proxy = serve(folder)
    assert proxy.get(url(INDEX, key="k" * 60 * KIB)).status == 414
    assert proxy.get(url(INDEX), {"x-padding": "x" * 60 * KIB}).status == 431
    proxy.get(url(INDEX)).ok()


@pytest.mark.parametrize("path", [INDEX, "lake/plain"])
def test_a_response_whose_headers_cannot_fit_is_an_error_and_not_a_hang_up(serve, folder, path):
    folder.put(path, bytes(600 * KIB))
    proxy = serve(folder)
    statuses = []
    for size in range(16 * KIB, 21 * KIB, 128):
        response = proxy.get(url(path, response_content_disposition="x" * size))
        statuses.append(response.status)
        if response.status == 200:
            assert len(response.ok().headers["content-disposition"]) == size
        else:
            response.refused(413, "LimitExceeded", "34 KiB")
    assert statuses == sorted(statuses)
    assert (statuses[0], statuses[-1]) == (200, 413)
