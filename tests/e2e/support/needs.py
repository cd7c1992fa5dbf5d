"""Optional prerequisites: their absence skips a test, or fails it when $CI is set."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI skips nothing: {reason}", pytrace=False)
    pytest.skip(reason)


def program(name):
    """The path of a program, which may also be in sbin or where scripts/test puts tools."""
    local = (ROOT / "build" / part for part in ("minio/bin", "tools/usr/bin", "tools/usr/sbin"))
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *map(str, local)]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(f"{name} is not installed")


def data_folder():
    """The folder of real HFiles and tables."""
    folder = Path(os.environ.get("KEYHOLE_TEST_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        missing(f"no real files in {folder}; set KEYHOLE_TEST_DATA")
    return folder.resolve()
