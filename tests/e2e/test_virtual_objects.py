"""A lookup whose query sits in the object key, for clients that can only read objects."""

import pytest

from support.client import url
from support.samples import DATA, INDEX, text_file, write_hfile

FILE = text_file()
VIRTUAL = url(f"{INDEX}/@keyhole/prefix=key-001&key=key-009000")


@pytest.fixture
def proxy(serve, any_origin):
    any_origin.put(INDEX, FILE.data)
    return serve(any_origin, ledger=True)


def test_it_reads_like_any_object(proxy):
    body = proxy.get(url(INDEX, prefix="key-001", key="key-009000")).ok().body
    whole = proxy.get(VIRTUAL, {"Accept-Encoding": "zstd"}).ok()
    assert whole.body == body
    head = proxy.head(VIRTUAL).ok().headers
    assert head["content-length"] == str(len(body))
    assert head["last-modified"] == whole.headers["last-modified"] is not None
    etag = head["etag"]
    assert etag == whole.headers["etag"] != proxy.head(url(INDEX)).headers["etag"]

    part = proxy.get(VIRTUAL, {"Range": "bytes=10-99", "If-Match": etag}).ok(206)
    assert (part.body, part.headers["content-range"]) == (body[10:100], f"bytes 10-99/{len(body)}")
    assert proxy.get(VIRTUAL, {"Range": "bytes=-7"}).ok(206).body == body[-7:]
    proxy.get(VIRTUAL, {"Range": f"bytes={len(body)}-"}).refused(416, "InvalidRange")
    proxy.get(VIRTUAL, {"If-None-Match": etag}).ok(304)
    proxy.get(VIRTUAL, {"If-Match": '"other"'}).refused(412, "PreconditionFailed")
    assert {f"{entry['bucket']}/{entry['key']}" for entry in proxy.ledger()} == {INDEX}


def test_a_download_resumes_only_within_the_same_answer(proxy):
    whole = proxy.get(VIRTUAL).ok()
    rest = {"Range": "bytes=10-"}
    same = proxy.get(VIRTUAL, rest | {"If-Range": whole.headers["etag"]})
    assert same.ok(206).body == whole.body[10:]
    assert proxy.get(VIRTUAL, rest | {"If-Range": '"earlier"'}).ok(200).body == whole.body


def test_it_is_the_same_from_every_proxy_and_changes_with_its_source(serve, folder):
    folder.put(DATA, FILE.data)
    first, second = serve(folder), serve(folder)
    for answer_format in "jsonl", "raw", "blocks", "hfile":
        target = url(f"{DATA}/@keyhole/prefix=key-001&format={answer_format}")
        one, other = first.get(target).ok(), second.get(target).ok()
        assert (one.body, one.headers["etag"]) == (other.body, other.headers["etag"])
    folder.put(DATA, text_file(seed=1).data)
    assert first.head(target).ok().headers["etag"] != one.headers["etag"]


def test_the_path_is_decoded_once_and_split_at_the_last_marker(serve, folder):
    records = [(b"100%", b"percent"), (b"a b", b"space"), (b"a&b", b"and"), (b"a+b/c==", b"plus")]
    source = "lake/@keyhole/x.hfile"
    folder.put(source, write_hfile(records))
    proxy = serve(folder)
    queries = {"key=a+b/c==": b"plus", "key=a b": b"space", "key=a%26b": b"and"}
    for query, value in (queries | {"key=100%25": b"percent"}).items():
        response = proxy.get(url(f"{source}/@keyhole/format=raw&{query}")).ok()
        assert [found for _, found in response.records()] == [value], query


def test_no_match_is_an_empty_object_and_errors_are_a_lookups(proxy):
    assert proxy.head(url(f"{INDEX}/@keyhole/key=absent")).ok().headers["content-length"] == "0"
    proxy.get(url("lake/absent/@keyhole/key=k")).refused(404, "NoSuchKey")
    proxy.get(url(f"{INDEX}/@keyhole/key=k&format=yaml")).refused(400, "InvalidArgument", "format")
    proxy.get(url(f"{INDEX}/@keyhole/gap=0")).refused(400, "InvalidArgument")
