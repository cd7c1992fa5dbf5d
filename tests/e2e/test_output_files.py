"""Where commands write: a bad place is found before the work, and a link survives."""

import pytest

FOR_HOURS = "--count", 10**10


@pytest.mark.parametrize(
    "args",
    [
        ("sample", "file/a.hfile", *FOR_HOURS),
        ("sample", "a.hfile", "--keys-out", "file/keys", *FOR_HOURS),
        ("sample", "s3://absent/a.hfile", *FOR_HOURS),
        ("audit", "no-such-log", "--html", "file/report.html"),
    ],
)
def test_a_bad_place_is_found_before_the_work(keyhole, origin, tmp_path, args):
    (tmp_path / "file").touch()
    (place,) = (arg for arg in args if "/" in str(arg))
    result = keyhole(*args, "--origin", origin.location, env=origin.env, status=1, cwd=tmp_path)
    assert f"cannot write {place}:" in result.stderr
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


def test_the_temporary_copy_goes_to_tmpdir(keyhole, tmp_path):
    absent = tmp_path / "absent"
    result = keyhole("sample", tmp_path / "a.hfile", env={"TMPDIR": absent}, status=1)
    assert f"temporary file in {absent}" in result.stderr


def test_a_link_is_written_through(keyhole, tmp_path):
    link, target = tmp_path / "link", tmp_path / "target"
    target.touch()
    link.symlink_to("target")
    keyhole("sample", link, "--count", 1)
    assert link.is_symlink()
    assert target.read_bytes() == keyhole("sample", "-", "--count", 1, text=False).stdout


def test_a_link_to_nothing_is_not_replaced(keyhole, tmp_path):
    link = tmp_path / "link"
    link.symlink_to("absent")
    result = keyhole("sample", link, "--count", 1, status=1)
    assert "the link leads to no file" in result.stderr
    assert link.is_symlink()
