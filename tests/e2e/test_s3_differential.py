"""The same requests, sent to MinIO directly and through the proxy, get the same answers."""

import base64
import itertools
import zlib
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from support.client import url
from support.samples import KIB, MIB, noise
from support.stores import multipart_upload

PAST, FUTURE = "Sat, 01 Jan 2000 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"
CACHED, UNCACHED = "lake/t/.hoodie/metadata/files", "lake/t/part"
SIZES = {"empty": 0, "one": 1, "small": 1000, "medium": 300 * KIB}
ODD_NAMES = ["a b", "a+b", "100%", "%2F", "k=v", "a..b", "é東京", "a&b?c#d", "(a);'b',~*"]
RANGES = ["0-0", "0-", "1-", "10-19", "990-1100", "999-", "1000-", "70000-200000", "307199-"]
RANGES += ["307200-", "-1", "-100", "-100000", "-9999999", "-0", "5-2", "x-y", "-"]
PER_RESPONSE = ("date", "server", "vary", "connection", "x-amz-request-id", "x-amz-id-2")
NOT_S3 = ("x-keyhole-", "x-ratelimit-", "x-minio-", "x-xss-", "x-content-type-", "strict-")


def meaning(response):
    """What must be equal. An error's text and the layout of XML are free to differ."""
    if response.status >= 400:
        return response.status, response.code
    headers = {
        name.lower(): value
        for name, value in response.headers.items()
        if name.lower() not in PER_RESPONSE and not name.lower().startswith(NOT_S3)
    }
    if response.status == 304:
        return 304, headers["etag"]
    if headers.get("content-type") == "application/xml":
        return response.status, response.body and ElementTree.tostring(response.xml)
    return response.status, response.complete, headers, len(response.body), hash(response.body)


def object_requests(minio, folder):
    for name, size in SIZES.items():
        path = f"{folder}/{name}.hfile"
        minio.put(path, noise(size, name))
        yield from ((url(path), {"Range": f"bytes={spec}"}) for spec in RANGES)
        yield url(path), {}
    for name in ODD_NAMES:
        minio.put(f"{folder}/{name}.hfile", name.encode())
        yield url(f"{folder}/{name}.hfile"), {}
    yield url(f"{folder}/absent.hfile"), {}
    yield url(f"{folder}/absent.hfile"), {"Range": "bytes=0-9"}


def conditional_requests(minio, folder):
    target = url(f"{folder}/conditional.hfile")
    etag = minio.put(f"{folder}/conditional.hfile", noise(1000)).headers["etag"]
    modified = minio.client.head(target).headers["last-modified"]
    conditions = [{name: tag} for name in ("If-Match", "If-None-Match") for tag in (etag, '"x"')]
    conditions += [
        {name: date}
        for name in ("If-Modified-Since", "If-Unmodified-Since")
        for date in (PAST, modified, FUTURE)
    ]
    conditions += [{"If-Match": etag, "If-None-Match": etag}, {"If-Modified-Since": "nonsense"}]
    for condition, ranged in itertools.product(conditions, ({}, {"Range": "bytes=5-9"})):
        yield target, condition | ranged


def described_requests(minio, folder):
    path, body = f"{folder}/described.hfile", zlib.compress(noise(2000), wbits=31)
    stored = {"Content-Type": "text/x-odd", "Content-Encoding": "gzip", "Cache-Control": "no-store"}
    stored |= {"Content-Disposition": "inline", "Content-Language": "de", "x-amz-meta-by": "a b"}
    stored["x-amz-checksum-crc32"] = base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()
    minio.put(path, body, stored)
    for mode in {}, {"x-amz-checksum-mode": "ENABLED"}, {}:
        if folder == UNCACHED or not mode:  # A body assembled from the cache has no checksum.
            yield url(path), mode
        yield url(path), mode | {"Range": "bytes=0-9"}
    for name in "content-type", "content-language", "content-disposition", "cache-control":
        yield f"{url(path)}?{urlencode({f'response-{name}': 'a/b;c'})}", {}
    yield url(path, **{"x-id": "GetObject"}), {}


def multipart_requests(minio, folder):
    target = url(f"{folder}/parts.hfile")
    for response in multipart_upload(minio.client, target, [noise(5 * MIB), noise(1000)]):
        response.ok()
    yield target, {}
    yield from ((f"{target}?partNumber={number}", {}) for number in (1, 2, 3))
    yield f"{target}?partNumber=1", {"Range": "bytes=0-9"}


def versioned_requests(minio, folder):
    path = f"{folder.replace('lake', 'versioned')}/x.hfile"
    minio.create_bucket("versioned")
    enable = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
    minio.client.request("PUT", "/versioned?versioning", body=enable).ok()
    versions = [minio.put(path, noise(100, n)).headers["x-amz-version-id"] for n in range(2)]
    for headers in {}, {"Range": "bytes=1-5"}:
        yield url(path), headers
        yield from ((url(path, versionId=version), headers) for version in versions)
    yield url(path, versionId="00000000-0000-4000-8000-000000000000"), {}


def listing_requests():
    for version, prefix, options in itertools.product(
        ({}, {"list_type": 2}),
        ("", "t/", "t/part/a", "t/part/a+", "t/part/é", "absent/"),
        ({}, {"delimiter": "/"}, {"max_keys": 2}, {"encoding_type": "url"}),
    ):
        yield url("lake", **version, prefix=prefix, **options)
    yield url("lake", list_type=2, start_after="t/part/a b", fetch_owner="true")
    yield url("lake", marker="t/part/a b")
    yield from ("/", "/lake/", "/lake?location", "/absent?list-type=2", "/absent/key")
    yield "/lake?list-type=2&max-keys=-1"


def all_requests(minio):
    kinds = object_requests, conditional_requests, described_requests
    kinds += multipart_requests, versioned_requests
    reads = [
        read for folder in (CACHED, UNCACHED) for kind in kinds for read in kind(minio, folder)
    ]
    requests = [(method, *read) for read in reads for method in ("GET", "HEAD")]
    requests += [("GET", target, {}) for target in listing_requests()]
    return requests + [("HEAD", target, {}) for target in ("/lake", "/absent")]


@pytest.mark.parametrize("flags", [(), ("--cache-size", 0), ("--observe",)], ids=str)
def test_the_proxy_answers_as_minio_does_cold_and_warm(serve, minio, flags):
    requests = all_requests(minio)
    assert len(requests) > 500
    expected = [meaning(minio.client.request(*request)) for request in requests]
    proxy = serve(minio, *flags)
    differences = [
        f"{state} {request}\n  direct  {direct}\n  proxied {proxied}"
        for state in (("cold",) if flags else ("cold", "warm"))
        for request, direct in zip(requests, expected, strict=True)
        if (proxied := meaning(proxy.request(*request))) != direct
    ]
    assert not differences, "\n".join(differences)
