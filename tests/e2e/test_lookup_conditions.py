"""A lookup names the version that it read, and can be pinned to one."""

from support.client import url
from support.samples import INDEX, write_hfile

LOOKUP = url(INDEX, key="k", format="raw")


def test_if_match_pins_a_lookup_to_the_etag_that_it_reports(serve, origin):
    origin.put(INDEX, write_hfile([(b"k", b"old")], 1))
    proxy = serve(origin)
    etag = proxy.get(LOOKUP).ok().headers["x-keyhole-etag"]
    assert etag == proxy.head(url(INDEX)).headers["etag"]
    assert proxy.get(LOOKUP, {"If-Match": etag}).ok().records() == [(b"k", b"old")]
    assert proxy.get(LOOKUP, {"If-Match": '"another"'}).status == 412


def test_an_etag_newer_than_the_cache_finds_the_new_version(serve, origin):
    origin.put(INDEX, write_hfile([(b"k", b"old")], 1))
    proxy = serve(origin)
    proxy.get(LOOKUP).ok()
    origin.put(INDEX, write_hfile([(b"k", b"new")], 1))
    etag = serve(origin).head(url(INDEX)).headers["etag"]
    assert proxy.get(LOOKUP, {"If-Match": etag}).ok().records() == [(b"k", b"new")]
