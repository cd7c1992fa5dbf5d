"""Several ranges in one header, which S3 itself would ignore."""

import pytest

from support.client import Cost, url
from support.samples import DATA, INDEX, MIB, noise

BODY = noise(MIB)

pytestmark = pytest.mark.parametrize("path", [INDEX, DATA], ids=["cached", "uncached"])


def get(proxy, path, specs):
    return proxy.get(url(path), {"Range": f"bytes={specs}"})


def slices(*spans):
    return [(start, BODY[start:end]) for start, end in spans]


def test_each_form_of_range_becomes_a_part(serve, any_origin, path):
    any_origin.put(path, BODY)
    proxy = serve(any_origin)
    for _ in range(2):
        response = get(proxy, path, f"0-9, 500000-500099,{MIB - 100}-{MIB - 91},-5").ok(206)
        spans = (0, 10), (500_000, 500_100), (MIB - 100, MIB - 90), (MIB - 5, MIB)
        assert response.parts() == slices(*spans)
        assert response.cost.checked().selected == 125
        assert response.headers["etag"] == proxy.head(url(path)).headers["etag"]
    assert get(proxy, path, f"0-0,{MIB - 3}-").ok(206).parts() == slices((0, 1), (MIB - 3, MIB))


def test_the_ranges_are_merged_by_the_threshold(serve, origin, path):
    origin.put(path, BODY)
    response = get(serve(origin, "--coalesce-gap", 100), path, "0-9,110-119,221-230").ok(206)
    assert response.parts() == slices((0, 10), (110, 120), (221, 231))
    assert {call.range for call in origin.calls} == {"bytes=0-119", "bytes=221-230"}
    assert response.cost == Cost(calls=2, transferred=130, selected=30, gap=100)


def test_overlapping_ranges_are_read_and_counted_once(serve, origin, path):
    origin.put(path, BODY)
    response = get(serve(origin, "--coalesce-gap", 0), path, "5000-5009,0-99,50-149").ok(206)
    covered = set()
    for start, content in response.parts():
        assert content == BODY[start : start + len(content)]
        covered |= set(range(start, start + len(content)))
    assert covered == {*range(150), *range(5000, 5010)}
    assert response.cost == Cost(calls=2, transferred=160, selected=160)


def test_ranges_past_the_end_are_left_out(serve, any_origin, path):
    any_origin.put(path, BODY)
    proxy = serve(any_origin, "--coalesce-gap", 0)
    get(proxy, path, f"{MIB}-{MIB + 5},{2 * MIB}-").refused(416, "InvalidRange")
    response = get(proxy, path, f"0-9,20-29,{2 * MIB}-{2 * MIB + 9}").ok(206)
    assert response.parts() == slices((0, 10), (20, 30))


def test_an_open_range_past_the_end_does_not_hide_those_after_it(serve, origin, path):
    origin.put(path, BODY)
    response = get(serve(origin), path, f"{2 * MIB}-,0-9,20-29").ok(206)
    assert response.parts() == slices((0, 10), (20, 30))
    assert response.cost.checked().spent == origin.served


def test_a_failed_condition_outranks_a_range_past_the_end(serve, origin, path):
    origin.put(path, BODY)
    beyond = {"Range": f"bytes={MIB}-{MIB + 9}"}
    for etag, status in ('"another"', 412), (origin.store.objects[path].etag, 416):
        assert serve(origin).get(url(path), beyond | {"If-Match": etag}).status == status


def test_ranges_that_overlap_across_windows_are_selected_once(serve, origin, path):
    origin.put(path, BODY)
    proxy = serve(origin, "--memory-limit", "4MiB", ledger=True)  # A window is a quarter of it.
    assert get(proxy, path, "0-,0-999").ok(206).parts() == slices((0, MIB), (0, 1000))
    (record,) = proxy.ledger()
    assert (record["bytes_selected"], record["bytes_cached"]) == (MIB, 0)
    assert record["bytes_wasted"] == origin.served[1] - MIB
