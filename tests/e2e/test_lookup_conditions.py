"""A lookup names the version that it read, and can be pinned to one."""

from support.client import url
from support.samples import INDEX, noise, write_hfile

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


def test_a_stale_etag_costs_one_conditional_call_and_drops_nothing(serve, origin):
    origin.put(INDEX, write_hfile([(b"k", b"v")], 1))
    proxy = serve(origin)
    proxy.get(LOOKUP).ok()
    for _ in range(2):
        refused = proxy.get(LOOKUP, {"If-Match": '"stale"'}).refused(412, "PreconditionFailed")
        assert refused.cost.spent == (1, 0)
    assert proxy.get(LOOKUP).ok().cost.calls == 0


LOG = INDEX.rpartition("/")[0] + "/.record-index-0000-0_20250101000000000.log.1_0-0-0"


def test_a_lookup_leaves_a_file_of_another_kind_in_the_cache(serve, origin):
    origin.put(LOG, noise(9000))
    proxy = serve(origin)
    proxy.get(url(LOG)).ok()
    proxy.get(url(LOG, key="k")).refused(422, "NotAnHFile")
    proxy.get(url(LOG, key="k", offset=10, length=8000)).refused(422, "NotAnHFile")
    assert proxy.get(url(LOG)).ok().cost.calls == 0


def test_a_window_past_the_cached_end_finds_a_log_that_has_grown(serve, origin):
    first, second = write_hfile([(b"k", b"old")], 1), write_hfile([(b"k", b"new")], 1)
    origin.put(LOG, first)
    proxy = serve(origin)
    proxy.get(url(LOG, key="k", offset=0, length=len(first))).ok()
    origin.put(LOG, first + second)
    later = url(LOG, key="k", format="raw", offset=len(first), length=len(second))
    assert proxy.get(later).ok().records() == [(b"k", b"new")]
