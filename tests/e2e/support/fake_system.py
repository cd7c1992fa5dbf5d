"""Loads fake_system.c, which says what it fakes, into keyhole."""

import functools
import subprocess
import tempfile
from pathlib import Path

from .needs import program

_FOLDER = tempfile.TemporaryDirectory(prefix="keyhole-preload-")  # Removed when Python exits.


@functools.cache
def fake_system_variables():
    library = Path(_FOLDER.name, "fake_system.so")
    source = Path(__file__).with_suffix(".c")
    command = [program("cc"), "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source]
    subprocess.run(command, check=True)
    return {"LD_PRELOAD": library, "ASAN_OPTIONS": "verify_asan_link_order=0"}
