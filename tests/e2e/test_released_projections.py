"""Projections that keyhole 0.1.0 built still serve. The archive holds them and their table."""

import zipfile
from pathlib import Path

from support.projections import BY_FILE, Site, outcome

ARCHIVE = Path(__file__).parent / "released/projections.zip"


def test_they_serve_and_need_no_rebuild(serve, origin):
    with zipfile.ZipFile(ARCHIVE) as archive:
        for name in archive.namelist():
            origin.put(name, archive.read(name))
    site = Site(origin, "s3://store/p")
    projected, plain = serve(origin, "--projections", site.store), serve(origin)
    for query in {"prefix": ""}, {"where": "partition > ''"}:
        expected = site.ask(plain, **query).ok().lines()
        origin.reset()
        response = site.ask(projected, **query)
        assert (outcome(response), response.lines()) == ("used", expected)
        assert len(expected) > 5
    assert any("@partition" in call.path and ".hfile" in call.path for call in origin.calls)
    assert "rebuilt 0 of 3" in site.build()
    assert "rebuilt 0 of 3" in site.build("record_index", BY_FILE)
