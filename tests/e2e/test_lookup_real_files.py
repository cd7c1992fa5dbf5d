"""Lookups in files that HBase and Hudi wrote, against a linear scan and published figures."""

import random

import pytest

from support import tables
from support.client import url
from support.hfile import HFile
from support.samples import INDEX

# From apache/hudi-rs pull request 694: the data-block bytes of three keys, and of a full scan.
PUBLISHED = {
    "large_keys_deep_index": (418, 211_524),
    "fake_first_key": (2_873, 110_363),
    "16KB_NONE_5000": (49_089, 295_734),
}


def real_file(data, ending):
    (path,) = data.glob(f"hfile/*{ending}.hfile")
    return HFile(path.read_bytes())


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("origin_kind", ["origin", "counted_minio"])
def test_costs_equal_the_published_figures_and_the_origins(request, serve, data, name, origin_kind):
    origin, file = request.getfixturevalue(origin_kind), real_file(data, name)
    origin.put(INDEX, file.data)
    proxy = serve(origin, "--cache-size", 0)
    keys = [file.keys[0], file.keys[len(file.keys) // 2], file.keys[-1]]
    lookups = [({"key": keys}, file.find(keys)), ({"prefix": ""}, file.records)]
    for (selector, expected), selected in zip(lookups, PUBLISHED[name], strict=True):
        origin.reset()
        response = proxy.get(url(INDEX, **selector, gap="off", format="raw")).ok()
        assert response.records() == expected
        assert response.cost.selected == selected
        assert response.cost.gap == 0
        assert response.cost.checked().spent == origin.served


def sample_of_keys(file):
    """Present keys, those at the edges of some blocks, and absent keys right beside them."""
    chooser = random.Random(1)
    keys = chooser.sample(file.keys, min(10, len(file.keys)))
    inner = chooser.sample(file.data_blocks, min(4, len(file.data_blocks)))
    for block in file.data_blocks[:1] + inner + file.data_blocks[-1:]:
        records = file.records_of(block)
        first, last = records[0][0], records[-1][0]
        keys += [first, last, first[:-1] or b"\0", last + b"\0"]
    return [*keys, b"\0", b"\xff\xff"]


def test_single_keys_find_what_a_scan_finds(serve, any_origin, data):
    paths = sorted(data.glob("hfile*/*.hfile"))
    assert len(paths) == 21
    proxy = serve(any_origin)
    for path in paths:
        file, name = HFile(path.read_bytes()), f"lake/t/.hoodie/metadata/files/{path.name}"
        any_origin.put(name, file.data)
        with proxy.connect() as connection:
            for key in sample_of_keys(file):
                response = connection.get(url(name, key=key, format="raw")).ok()
                assert response.records() == file.find([key]), (path.name, key)
                response.cost.checked()
            scan = connection.get(url(name, prefix="", format="raw")).ok()
            assert scan.records() == file.records, path.name


def test_index_levels_are_read_lazily_and_for_all_keys_together(serve, origin, data):
    file = real_file(data, "deep_index")
    assert file.levels == 3
    origin.put(INDEX, file.data)
    proxy = serve(origin, "--cache-size", 0, "--tail-size", "4KiB")
    one = proxy.get(url(INDEX, key=file.inner_key(100), gap="off")).ok().cost.checked()
    assert one.calls == 5  # The trailer, the root, two more levels, the data.
    keys = file.keys[::500]
    many = proxy.get(url(INDEX, key=keys, gap="1MiB", format="raw")).ok()
    assert many.records() == file.find(keys)
    assert many.cost.checked().calls <= 5


def test_every_hfile_of_every_table_decodes(serve, real_table):
    folders = [real_table(name).folder for name in tables.NAMES]
    root = folders[0].parents[1]
    paths = [path for folder in folders for path in folder.rglob("[!.]*.hfile")]
    assert len(paths) > 50
    with serve(root).connect() as connection:
        for path in paths:
            records = HFile(path.read_bytes()).records
            target = url(str(path.relative_to(root)), prefix="")
            assert connection.get(f"{target}&format=raw").ok().records() == records, path
            lines = connection.get(target).ok().lines()
            keys = [key.decode() for key, _ in records]
            assert [line["key"] for line in lines] == keys, path
            assert [line["value"]["key"] for line in lines] == keys, path
