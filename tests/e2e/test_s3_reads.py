"""GetObject and HeadObject as S3 documents them, on a folder and on an S3 origin."""

import base64

import pytest

from support.client import url
from support.samples import DATA, INDEX, noise

BODY = noise(1000)
PAST, FUTURE = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"

# A Range header and the half-open range that it gets; None is the whole object with status 200.
RANGES = {
    "bytes=0-0": (0, 1),
    "bytes=10-19": (10, 20),
    "bytes=0-999": (0, 1000),
    "bytes=990-5000": (990, 1000),
    "bytes=999-": (999, 1000),
    "bytes=-10": (990, 1000),
    "bytes=-5000": (0, 1000),
    "bytes=5-2": None,
    "bytes=a-b": None,
    "pages=1-2": None,
}

both_paths = pytest.mark.parametrize("path", [INDEX, DATA], ids=["cached", "uncached"])


@pytest.fixture(params=["folder", "origin"])
def store(request):
    return request.getfixturevalue(request.param)


@both_paths
def test_every_form_of_range(serve, store, path):
    store.put(path, BODY)
    with serve(store).connect() as connection:
        for header, span in 2 * list(RANGES.items()):
            start, end = span or (0, 1000)
            response = connection.get(url(path), {"Range": header}).ok(206 if span else 200)
            assert response.body == BODY[start:end], header
            assert response.headers["content-range"] == (span and f"bytes {start}-{end - 1}/1000")
            assert response.cost.checked().selected == end - start
            head = connection.head(url(path), {"Range": header})
            assert head.headers["content-length"] == str(end - start), header
            assert head.cost.checked().selected == 0
        for header in "bytes=1000-", "bytes=1000-1001", "bytes=-0":
            response = connection.get(url(path), {"Range": header}).refused(416, "InvalidRange")
            assert response.headers["content-range"] == "bytes */1000"


@both_paths
def test_an_empty_object(serve, store, path):
    store.put(path, b"")
    proxy = serve(store)
    for _ in range(2):
        assert proxy.head(url(path)).ok().headers["content-length"] == "0"
        assert proxy.get(url(path)).ok().body == b""
        proxy.get(url(path), {"Range": "bytes=0-"}).refused(416, "InvalidRange")


@both_paths
def test_conditions(serve, store, path):
    store.put(path, BODY)
    proxy = serve(store)
    head = proxy.head(url(path)).ok().headers
    etag, modified = head["etag"], head["last-modified"]
    cases = [
        ({"If-Match": etag}, 200),
        ({"If-Match": f'"other", {etag}'}, 200),
        ({"If-Match": "*"}, 200),
        ({"If-Match": '"other"'}, 412),
        ({"If-None-Match": etag}, 304),
        ({"If-None-Match": "*"}, 304),
        ({"If-None-Match": '"other"'}, 200),
        ({"If-Modified-Since": modified}, 304),
        ({"If-Modified-Since": PAST}, 200),
        ({"If-Unmodified-Since": modified}, 200),
        ({"If-Unmodified-Since": PAST}, 412),
        ({"If-Match": etag, "If-Unmodified-Since": PAST}, 200),
        ({"If-None-Match": '"other"', "If-Modified-Since": FUTURE}, 200),
        ({"If-Match": '"other"', "If-None-Match": etag}, 412),
        ({"If-None-Match": etag, "Range": "bytes=5000-"}, 304),
    ]
    with proxy.connect() as connection:
        for headers, status in cases:
            assert connection.head(url(path), headers).status == status, headers
            response = connection.get(url(path), headers)
            assert response.status == status, headers
            if status != 412:
                assert response.body == (BODY if status == 200 else b"")
                assert response.headers["etag"] == etag
                assert response.cost.checked().selected == len(response.body)


@both_paths
def test_an_override_applies_to_its_own_request_alone(serve, folder, path):
    folder.put(path, BODY)
    proxy = serve(folder)
    overridden = proxy.get(url(path, response_content_type="text/x-odd")).ok()
    assert overridden.headers.get_all("content-type") == ["text/x-odd"]
    assert proxy.get(url(path)).ok().headers["content-type"] != "text/x-odd"
    split = proxy.get(url(path, response_content_language="de\r\nx-injected: 1"))
    assert "x-injected" not in split.headers


def test_odd_keys_reach_the_origin_unchanged(serve, origin):
    keys = [
        "a b",
        "a+b",
        "100%",
        "%2F",
        "k=v",
        "a//b",
        "a/../b",
        "./a",
        "/a",
        "a/",
        "é東京",
        "a?#&",
    ]
    for key in keys:
        origin.put(f"lake/{key}", key.encode())
    proxy = serve(origin)
    for key in keys:
        assert proxy.get(url(f"lake/{key}")).ok().body == key.encode()
    assert [call.target for call in origin.calls] == [url(f"lake/{key}") for key in keys]
    assert proxy.get("/lake/k=v").ok().body == b"k=v"
    assert proxy.get(f"{proxy.url}/lake/k%3dv").ok().body == b"k=v"


def test_a_virtual_host_names_the_bucket(serve, store):
    store.put("lake/a/b", BODY)
    proxy = serve(store, "--domain", "s3.test")
    host = {"Host": f"lake.s3.test:{proxy.port}"}
    assert proxy.get("/a/b", host).ok().body == BODY
    assert proxy.get("/?list-type=2", host).ok().xml.findtext("Contents/Key") == "a/b"
    assert proxy.get("/lake/a/b", {"Host": f"s3.test:{proxy.port}"}).ok().body == BODY


def test_checksums_are_dropped_from_slices(serve, origin):
    origin.put(INDEX, BODY, {"x-amz-checksum-crc32": "AAAAAA=="})
    proxy, mode = serve(origin), {"x-amz-checksum-mode": "ENABLED"}
    proxy.get(url(INDEX), mode).ok()
    for header in "bytes=0-9", "bytes=0-9,500-509":
        response = proxy.get(url(INDEX), mode | {"Range": header}).ok(206)
        assert "x-amz-checksum-crc32" not in response.headers


CUSTOMER_KEY = {
    "x-amz-server-side-encryption-customer-algorithm": "AES256",
    "x-amz-server-side-encryption-customer-key": base64.b64encode(noise(32)).decode(),
    "x-amz-server-side-encryption-customer-key-md5": base64.b64encode(noise(16)).decode(),
}


@pytest.mark.parametrize("headers", [CUSTOMER_KEY, {"x-amz-request-payer": "requester"}])
def test_private_reads_are_passed_on_and_share_nothing(serve, origin, headers):
    origin.put(INDEX, BODY)
    proxy = serve(origin)
    for sent in headers, headers, {}, headers:
        origin.reset()
        assert proxy.get(url(INDEX), sent).ok().body == BODY
        (call,) = origin.calls
        assert {name: call.headers[name] for name in headers if name in call.headers} == sent


def test_writes_are_refused(serve, origin):
    proxy = serve(origin)
    for method, target in ("PUT", "/lake/a"), ("DELETE", "/lake/a"), ("POST", "/lake/a?uploads"):
        proxy.request(method, target, body=b"x").refused(405, "MethodNotAllowed", "--writes")
    assert origin.calls == []


def test_tags_are_not_counted_as_the_objects_bytes(serve, minio):
    minio.put(INDEX, BODY)
    response = serve(minio).get(f"/{INDEX}?tagging").ok()
    assert response.xml.tag == "Tagging"
    assert "x-keyhole-object-size" not in response.headers
    assert (response.cost.selected, response.cost.index) == (0, len(response.body))


def test_a_range_is_passed_on_from_an_origin_that_ignores_a_subresource(serve, origin):
    origin.put(DATA, BODY)
    response = serve(origin).get(f"/{DATA}?torrent", headers={"Range": "bytes=10-19"})
    assert (response.status, response.body) == (206, BODY[10:20])
    assert response.cost.calls == 1
