"""The HTML report, as a real browser builds it."""

import html
import os
import re
import subprocess
from html.parser import HTMLParser

import pytest

from support import needs
from support.client import url
from support.metering import HOSTILE, Admin, access_line
from support.process import environment, wait_until
from support.samples import INDEX, text_file

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Page(HTMLParser):
    """`elements` are (tag, attributes) pairs, and `texts` the text nodes."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def find(self, tag, style=None):
        found = (attributes for name, attributes in self.elements if name == tag)
        return [each for each in found if style is None or style in each.get("class", "").split()]


@pytest.fixture
def browse(tmp_path):
    def browse(address):
        command = [needs.program("chromium"), *FLAGS, f"--user-data-dir={tmp_path / 'profile'}"]
        command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", address]
        options = {"capture_output": True, "text": True, "timeout": 90, "check": True}
        return Page(subprocess.run(command, env=environment({"HOME": tmp_path}), **options).stdout)

    return browse


def test_the_saved_and_the_live_report(keyhole, serve, origin, browse, tmp_path):
    file, admin, path = text_file(), Admin(), INDEX.replace("x.hfile", HOSTILE)
    origin.put(path, file.data)
    proxy = serve(origin, "--prices", "s3-internet", *admin.flags, ledger=True)
    headers = {"x-keyhole-tag": HOSTILE, "user-agent": HOSTILE}
    proxy.get(url(path, key=[file.inner_key(20), file.inner_key(100)]), headers).ok()
    wait_until(lambda: admin.total("requests_total"), "the bill to settle")
    live = browse(admin.url)
    proxy.stop()
    report = tmp_path / "report.html"
    keyhole("audit", proxy.ledger_path, "--prices", "s3-internet", "--html", report)

    for page in live, browse(report.as_uri()):
        assert [chart["id"] for chart in page.find("svg")] == ["thresholds", "traffic", "map"]
        assert page.texts.count(HOSTILE) == 2
        assert path in page.texts
        assert not page.find("script") + page.find("img")
        assert not any({"src", "href"} & attributes.keys() for _, attributes in page.elements)
        assert "Bytes are lost to gaps " in page.texts

        # The marks stand over their thresholds, and the dearer is higher.
        (current,), (best,) = page.find("text", "current"), page.find("text", "best")
        assert float(best["x"]) < float(current["x"])
        assert float(best["y"]) > float(current["y"])

        # The map's gap spans the blocks between the two that were selected.
        lane, gap = page.find("rect", "unread")[0], page.find("rect", "gap")[-1]
        start = (float(gap["x"]) - float(lane["x"])) / float(lane["width"])
        end = start + float(gap["width"]) / float(lane["width"])
        expected = [file.data_blocks[n].offset / len(file.data) for n in (21, 100)]
        assert [start, end] == pytest.approx(expected, abs=0.005)


def test_nothing_is_clipped_on_a_phone_or_a_desktop(keyhole, browse, tmp_path):
    key = "t/.hoodie/metadata/files/" + "x" * 150 + ".hfile"
    log = "".join(access_line(key=key, second=9 * n, sent=n, size=10**9) for n in range(99))
    log += access_line("REST.GET.BUCKET") * 20 + access_line("REST.POST.RESTORE")
    report = keyhole("audit", "-", "--prices", "s3-nat", "--html", "-", stdin=log).stdout
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(report)}"></iframe>' for width in (360, 1200)
    )
    script = """onload = () => document.body.textContent = [...document.querySelectorAll("iframe")]
        .map(({contentDocument: page}) => [...page.querySelectorAll("html, section, .scroll")])
        .map(all => all.length > 9 && all.every(each => each.scrollWidth <= each.clientWidth))"""
    (tmp_path / "frames.html").write_text(f"<body>{frames}<script>{script}</script>")
    assert browse((tmp_path / "frames.html").as_uri()).texts[0] == "true,true"


@pytest.mark.parametrize("log", ["", access_line(), access_line(sent=2**63)])
def test_scant_or_extreme_traffic_gives_a_sound_page(keyhole, log):
    page = keyhole("audit", "-", "--html", "-", stdin=log).stdout
    assert page.endswith("</html>\n")
    assert not re.search(r"\b(nan|inf)\b", page)
