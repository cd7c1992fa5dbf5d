"""The README's `sh` blocks run as written, and print what it shows after them."""

import re
import subprocess

import pytest

from support.needs import ROOT, program
from support.process import SANITIZER_REPORT, binary, environment, free_port

README = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
BUILDS_OR_INSTALLS = re.compile(r"^(git|cd|cmake|sudo|scripts/\w+|export PATH)\b.*", re.MULTILINE)
USES_KEYHOLE = re.compile(r"^(keyhole|curl) ", re.MULTILINE)

# Whatever a block leaves in the background is stopped, and must exit cleanly.
PROLOGUE = """set -euo pipefail
stop() { for job in $(jobs -p); do kill "$job" && wait "$job" || exit; done; }
trap stop EXIT
"""


def examples():
    """Each block to run, with the output that the next block shows, if it is one."""
    for (language, text), (after, shown) in zip(BLOCKS, [*BLOCKS[1:], ("", "")], strict=True):
        if language == "sh" and USES_KEYHOLE.search(text):
            yield BUILDS_OR_INSTALLS.sub("", text), "" if after in ("sh", "console") else shown


def check_shown(shown, printed):
    for line in shown.splitlines():
        if count := re.match(r"(x-keyhole-[a-z-]+: )(\d+)\b", line):
            real = re.search(rf"^{count[1]}(\d+)", printed, re.MULTILINE)
            assert real, line
            # Compressed sizes vary a little with the library's version and the processor.
            assert int(real[1]) == pytest.approx(int(count[2]), rel=0.05), line
        elif line.startswith(("HTTP/", "x-keyhole-", "{")):
            assert re.search(".*".join(map(re.escape, re.split(r"…|\.\.\.", line))), printed), line


def test_the_commands_print_what_is_shown(tmp_path, origin):
    program("curl")
    port, runs = str(free_port()), list(examples())
    assert any("keyhole serve" in text for text, _ in runs)
    steps = (f"{{\n{text}\n}} >output-{n}\n" for n, (text, _) in enumerate(runs))
    env = environment({"KEYHOLE_LISTEN": f"127.0.0.1:{port}", "AWS_ENDPOINT_URL": origin.location})
    env["PATH"] = f"{binary().parent}:{env['PATH']}"
    result = subprocess.run(
        ["timeout", "300", "bash", "-c", PROLOGUE + "".join(steps).replace("7430", port)],
        cwd=tmp_path,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr

    outputs = [(tmp_path / f"output-{n}").read_text() for n in range(len(runs))]
    assert "x-keyhole-keys-found: 1\n" in "".join(outputs)
    for (_, shown), printed in zip(runs, outputs, strict=True):
        assert "<Error>" not in printed
        check_shown(shown, printed)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
