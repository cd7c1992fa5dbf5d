"""The package as users install it, and the manual's examples."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.needs import ROOT, program
from support.samples import write_hfile

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pip(*arguments):
    """The dependencies and the build backend are those of the tests, so nothing is downloaded."""
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"
    run(sys.executable, "-m", "pip", *arguments, *flags)


def as_wheel(source, folder):
    pip("wheel", source / "clients/python", "--wheel-dir", folder)
    (wheel,) = folder.glob("*.whl")
    return wheel


def as_git_url(source, _):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for arguments in ("init",), ("add", "."), (*identity, "commit", "-m", "Add the client"):
        run(program("git"), *arguments, cwd=source)
    return f"git+{source.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_installed_copy_runs_the_manuals_examples(packaged, serve, origin, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "clients/python", source / "clients/python")
    pip("install", packaged(source, tmp_path / "dist"), "--target", site)
    shutil.rmtree(source)
    assert (site / "keyhole/py.typed").exists()

    origin.put("lake/uploads/a.csv", b"x,y,note\n5,11,wanted\n5,9,too low\n")
    origin.put("lake/index.hfile", write_hfile([(b"001", b"by prefix"), (b"b", b"other")]))
    script = "\n".join([*EXAMPLES, "print(keyhole.__file__)"])
    script = script.replace("http://127.0.0.1:7430", serve(origin).url)
    env = os.environ | {"PYTHONPATH": str(site)}
    printed = run(sys.executable, "-c", script, cwd=tmp_path, env=env)
    for expected in "'rider': 'rider-E', 'fare': 93.5", "wanted", "001 by prefix", str(site):
        assert expected in printed
    assert "too low" not in printed
