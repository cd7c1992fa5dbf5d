"""Listings and bucket requests, on a folder and on MinIO."""

from urllib.parse import unquote_plus

import pytest

from support.client import url

# In byte order "a-b" and "a.b" come before "a/…" and "a0" after it, unlike in a folder walk.
KEYS = ["a b", "a+b", "a-b", "a.b", "a/1", "a/2", "a/b/c", "a0", "k=v/<&>", "z/.hidden", "é/東京"]


@pytest.fixture
def proxy(serve, any_origin):
    for key in KEYS:
        any_origin.put(f"lake/{key}", key.encode())
    any_origin.put("other/key", b"")
    return serve(any_origin)


def names(page):
    found = page.findall("Contents/Key") + page.findall("CommonPrefixes/Prefix")
    return sorted(element.text for element in found)


def list_all(proxy, version, **params):
    """Follows the pages as an SDK does."""
    found, position = [], {}
    params |= {"list_type": 2} if version == 2 else {}
    for _ in range(20):
        page = proxy.get(url("lake", **params, **position)).ok().xml
        assert len(names(page)) <= params.get("max_keys", 1000)
        found += names(page)
        if page.findtext("IsTruncated") == "false":
            return found
        if version == 2:
            position = {"continuation_token": page.findtext("NextContinuationToken")}
        else:
            position = {"marker": page.findtext("NextMarker") or found[-1]}
    raise AssertionError("the listing does not end")


@pytest.mark.parametrize("version", [1, 2])
def test_prefixes_delimiters_and_pages(proxy, version):
    top = ["a b", "a+b", "a-b", "a.b", "a/", "a0", "k=v/", "z/", "é/"]
    cases = [
        ({}, KEYS),
        ({"delimiter": "/"}, top),
        ({"prefix": "a"}, KEYS[:8]),
        ({"prefix": "a/", "delimiter": "/"}, ["a/1", "a/2", "a/b/"]),
        ({"prefix": "a/b"}, ["a/b/c"]),
        ({"prefix": "a+"}, ["a+b"]),
        ({"prefix": "absent/"}, []),
        ({"prefix": "a0/"}, []),
    ]
    for params, expected in cases:
        for max_keys in 1000, 3, 1:
            assert list_all(proxy, version, **params, max_keys=max_keys) == expected, params


def test_start_after_and_url_encoding(proxy):
    assert list_all(proxy, 2, start_after="a/1") == KEYS[5:]
    page = proxy.get(url("lake", list_type=2, encoding_type="url")).ok().xml
    assert page.findtext("EncodingType") == "url"
    assert page.findtext("KeyCount") == str(len(KEYS))
    assert [unquote_plus(key.text) for key in page.iter("Key")] == KEYS
    assert "a%2Bb" in names(page)


def test_a_listing_agrees_with_head_and_get(proxy):
    for entry in proxy.get(url("lake", list_type=2)).ok().xml.iter("Contents"):
        target = url(f"lake/{entry.findtext('Key')}")
        for response in proxy.head(target).ok(), proxy.get(target).ok():
            assert response.headers["etag"] == entry.findtext("ETag")
            assert response.headers["content-length"] == entry.findtext("Size")


def test_bucket_requests(proxy):
    assert [name.text for name in proxy.get("/").ok().xml.iter("Name")] == ["lake", "other"]
    proxy.head("/lake").ok()
    proxy.head("/absent").ok(404)
    assert proxy.get("/lake?location").ok().xml.tag == "LocationConstraint"
    proxy.get("/absent?list-type=2").refused(404, "NoSuchBucket")
    proxy.get("/lake/a").refused(404, "NoSuchKey")
    proxy.get("/lake?list-type=2&max-keys=many").refused(400, "InvalidArgument")
