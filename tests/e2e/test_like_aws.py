"""Corners in which AWS, or HTTP, does something that a loopback MinIO does not show."""

import pytest

from support.client import url
from support.s3 import Reply
from support.samples import INDEX, KIB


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
