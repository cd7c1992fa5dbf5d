"""A bucket in another region: the proxy signs again, remembers it, and tells the client nothing."""

import math

import pytest

from support import faults
from support.client import url
from support.origin import Origin
from support.samples import DATA, INDEX, text_file


def region_of(call):
    return call.headers["authorization"].split("/")[2]


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    ("status", "code"),
    [(301, "PermanentRedirect"), (307, "TemporaryRedirect"), (400, "AuthorizationHeaderMalformed")],
)
def test_a_redirect_is_followed_and_remembered_per_bucket(serve, origin, method, status, code):
    for path in DATA, "other/key":
        origin.put(path, b"content")
    origin.put(INDEX, text_file().data)
    origin.inject(
        faults.error(status, code, {"x-amz-bucket-region": "eu-west-1"}),
        times=math.inf,
        when=lambda call: call.path.startswith("lake") and region_of(call) != "eu-west-1",
    )
    proxy = serve(origin, "--retries", 0)
    first = proxy.request(method, url(DATA)).ok()
    assert first.cost.checked().spent == origin.served
    assert list(map(region_of, origin.calls)) == ["us-east-1", "eu-west-1"]

    origin.calls.clear()
    for target in url(INDEX, key="a"), "/lake?list-type=2", "/other/key":
        proxy.get(target).ok()
    assert list(map(region_of, origin.calls)) == ["eu-west-1", "eu-west-1", "us-east-1"]


def test_endless_redirects_end_in_an_error_and_location_is_neither_followed_nor_shown(
    serve, origin
):
    with Origin() as elsewhere:

        def redirect(exchange):
            region = "eu-west-1" if region_of(exchange.call) == "us-east-1" else "us-east-1"
            headers = {"x-amz-bucket-region": region, "location": elsewhere.location + url(DATA)}
            faults.error(307, "TemporaryRedirect", headers)(exchange)

        origin.inject(redirect, times=math.inf)
        response = serve(origin).get(url(DATA))
        assert elsewhere.calls == []
    assert response.status == 502
    assert "location" not in response.headers
    assert response.cost.calls == len(origin.calls) < 10
