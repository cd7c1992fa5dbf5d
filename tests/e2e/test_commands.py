"""keyhole get, inspect and sample, checked by a scanner and an Avro decoder of other make."""

import base64
import json
import os
import pty
import re
import subprocess
import uuid
from unittest.mock import ANY

import pytest

from support import hudi_files, process, tables
from support.hfile import HFile
from support.hudi_files import HFILE_BLOCK, log_blocks
from support.samples import record_index


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    file = record_index()
    file.path = tmp_path_factory.mktemp("sample") / "index.hfile"
    file.path.write_bytes(file.data)
    return file


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def keys_of(result):
    return [line["key"].encode() for line in lines_of(result)]


def facts_of(result):
    return {line[:14].strip(): line[14:] for line in result.stdout.splitlines()}


def expected_line(file, key, value):
    return {"key": key.decode(), "value": file.decode(value) | {"key": key.decode()}}


def test_sample_is_like_a_record_index(keyhole, tmp_path):
    path, keys = tmp_path / "new/folder/a.hfile", tmp_path / "keys.txt"
    keyhole("sample", path, "--count", "25,000", "--keys-out", keys)
    file = HFile(path.read_bytes())
    assert (file.count, file.codec, file.levels, len(file.data_blocks)) == (25000, 1, 1, 3)
    assert file.keys == sorted(file.keys) == keys.read_bytes().split()
    assert {uuid.UUID(key.decode()).version for key in file.keys} == {4}
    assert file.info["bloomFilterTypeCode"] == b"DYNAMIC_V0"
    value = file.decode(file.records[0][1])
    assert (value["key"], value["type"]) == ("", 5)
    assert value["recordIndexMetadata"]["partitionName"].startswith("date=2026-01-")


def test_sample_follows_its_seed(keyhole):
    first, again, other = (
        keyhole("sample", "-", "--count", 100, "--seed", seed, text=False).stdout
        for seed in (1, 1, 2)
    )
    assert first == again
    assert not set(HFile(first).keys) & set(HFile(other).keys)


@pytest.mark.parametrize("codec", ["gz", "none", "zstd", "snappy", "lz4", "bzip2"])
def test_every_codec_holds_the_same_records(keyhole, tmp_path, codec):
    path = tmp_path / "a.hfile"
    shape = ("--block-size", "8k", "--index-levels", 3, "--index-block-size", 100)
    keyhole("sample", path, "--count", 500, "--codec", codec, *shape)
    reference = record_index(count=500)
    expected = [expected_line(reference, *record) for record in reference.records]
    assert lines_of(keyhole("get", path, "--prefix", "")) == expected
    facts = facts_of(keyhole("inspect", path, "--verify"))
    assert (facts["codec"], facts["index levels"]) == (codec.upper(), "3")


def test_get_reports_what_the_origin_served(keyhole, origin, sample):
    origin.put("lake/index.hfile", sample.data)
    key = sample.inner_key(7)
    result = keyhole("get", "s3://lake/index.hfile", "--origin", origin.location, "--key", key)
    assert lines_of(result) == [expected_line(sample, *sample.find([key])[0])]
    size = 65536 + sample.data_blocks[7].size
    assert tuple(origin.served) == (2, size)
    assert f"found 1 of 1 key\n2 calls, {size:,} bytes transferred" in result.stderr


def test_get_combines_selectors(keyhole, sample):
    key = sample.keys[-1]
    flags = ("--prefix", "00", "--from", "80", "--to", "81", "--key64", base64.b64encode(key))
    expected = [k for k in sample.keys if k.startswith((b"00", b"80")) or k == key]
    assert keys_of(keyhole("get", sample.path, *flags)) == expected
    part = HFile(keyhole("get", sample.path, *flags, "--format", "hfile", text=False).stdout)
    assert (part.records, part.info["schema"]) == (sample.find(expected), sample.info["schema"])


@pytest.mark.parametrize(
    ("text", "encoding", "column"),
    [
        ("{0}\n{1}\n", "utf-8", None),
        ("\r\n{1}\r\n\r\n{0}", "utf-8-sig", None),
        ("{0}\r\n{1}\r\n", "utf-16", None),
        ('note,id\n"a, ""b""\nc",{0}\n,\n,"{1}"\n', "utf-8", "id"),
        ("Orders, May\r\n\r\nTotal; ID \r\n1,5; {0}\r\n2,5;{1} \r\n", "utf-8-sig", "id"),
        ("n\tid\r\n1\t{0}\r\n2\t{1}\r\n", "utf-16", "id"),
        ('sep=|\nid|n\n="{0}"|1\n{1}|2\n', "utf-8", "id"),
        ("1,5;{0}\n2;{1}\n", "utf-8", "2"),
    ],
)
def test_get_reads_keys_as_people_save_them(keyhole, sample, text, encoding, column):
    keys = [sample.keys[5], sample.keys[9000]]
    saved = text.format(*(key.decode() for key in keys)).encode(encoding)
    flags = ("--key-column", column) if column else ()
    result = keyhole("get", sample.path, "--keys", "-", *flags, stdin=saved)
    assert keys_of(result) == keys
    assert result.stderr.startswith("found 2 of 2 keys\n")


def test_get_shows_the_first_key_when_it_finds_none(keyhole, sample):
    result = keyhole("get", sample.path, "--keys", "-", stdin="id,\x1b[2Jtotal\nb,1\n")
    assert result.stdout == ""
    assert "found 0 of 2 keys" in result.stderr
    assert re.search(r"first key was read as .id,\\x1b\[2Jtotal.*--key-column", result.stderr)
    assert "found 0 of 0 keys" in keyhole("get", sample.path, "--keys", "-").stderr


@pytest.mark.parametrize(
    ("flags", "stdin", "words"),
    [
        ((), "", "say what to get"),
        (("--key", "a", "--format", "xml"), "", "xml"),
        (("--key-column", "id"), "", "needs --keys"),
        (("--keys", "-", "--key-column", "id"), "a,b\n", "no column is called"),
        (("--keys", "-", "--key-column", "id"), "id,id\n", "give its number"),
        (("--keys", "-", "--key-column", "3"), "a,b\n", "column 3"),
        (("--keys", "-", "--key-column", "id"), 'id\na\n"b\n', "line 3"),
        (("--keys", "-"), "a".encode("utf-16-le"), "byte order mark"),
    ],
)
def test_get_explains_wrong_usage(keyhole, sample, flags, stdin, words):
    assert words in keyhole("get", sample.path, *flags, stdin=stdin, status=2).stderr


def test_a_failed_sample_keeps_the_old_file(keyhole, tmp_path):
    path = tmp_path / "a.hfile"
    path.write_text("precious")
    for flags in ("--codec", "lzo"), ("--block-size", 0), ("--index-levels", 9):
        keyhole("sample", path, *flags, status=2)
    keyhole("sample", path, "--keys-out", tmp_path, status=1)
    assert [(p, p.read_text()) for p in tmp_path.iterdir()] == [(path, "precious")]


def test_inspect_agrees_with_a_scan(keyhole, sample):
    facts = facts_of(keyhole("inspect", sample.path))
    stored = sum(block.size for block in sample.data_blocks)
    assert facts["data blocks"] == f"{len(sample.data_blocks)}, with {stored} bytes as stored"
    assert facts["records"] == str(sample.count)
    assert facts["first key"].encode() == sample.keys[0]
    assert facts["last key"].encode() == sample.keys[-1]
    assert facts["schema"].encode() == sample.info["schema"]


@pytest.mark.parametrize("magic", [b"DATABLK*", b"METABLKc"])
def test_only_verify_sees_a_damaged_block(keyhole, sample, tmp_path, magic):
    block = [block for block in sample.blocks if block.magic == magic][-1]
    damaged = bytearray(sample.data)
    damaged[block.offset + 50] ^= 1
    path = tmp_path / "damaged.hfile"
    path.write_bytes(damaged)
    keyhole("inspect", path)
    message = keyhole("inspect", path, "--verify", status=1).stderr
    assert f"block at byte {block.offset}: its checksum does not match" in message


def hfiles_in(path):
    """A base file itself, or the content of each HFile block of a log file."""
    data = path.read_bytes()
    if path.suffix == ".hfile":
        yield data
    elif data.startswith(b"#HUDI#"):
        yield from (content for kind, content in log_blocks(data) if kind == HFILE_BLOCK)


def as_json(value):
    """What fastavro decoded, in keyhole's JSON form. Logical types match anything."""
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if value is None or isinstance(value, (str, int, float)) else ANY


def test_every_hfile_in_the_real_tables_opens_and_decodes(serve, folder, real_table):
    """Through one proxy, since there are too many files to start a command for each."""
    paths = [path for name in tables.NAMES for path in real_table(name).folder.rglob("*")]
    contents = {data for path in paths if path.is_file() for data in hfiles_in(path)}
    assert len(contents) > 100
    for number, data in enumerate(contents):
        folder.put(f"lake/{number}.hfile", data)
    proxy = serve(folder)
    for number, file in enumerate(map(HFile, contents)):
        body = proxy.get(f"/lake/{number}.hfile?prefix=").ok().body
        expected = [as_json(expected_line(file, *record)) for record in file.records]
        assert [json.loads(line) for line in body.splitlines()] == expected


@pytest.mark.parametrize("name", ["mor_v6_all_types", "mor_v8_native_prerelease", "mor_v9_txns"])
def test_hudis_own_bloom_filters_pass_their_keys(keyhole, real_table, name):
    paths = real_table(name).folder.rglob("*.hfile")
    path = max(paths, key=lambda path: HFile(path.read_bytes()).count)
    count = HFile(path.read_bytes()).count
    facts = facts_of(keyhole("inspect", path, "--verify"))
    assert count > 0
    assert facts["bloom filter"] == "DYNAMIC_V0"
    assert facts["verified"] == f"every block, and {count} records"


def values_of(label, result):
    return [line[14:] for line in result.stdout.splitlines() if line[:14].strip() == label]


@pytest.mark.parametrize("name", ["mor_v6_all_types", "mor_v9_txns"])
def test_verify_reads_every_hfile_in_a_real_log(keyhole, real_table, name):
    logs = real_table(name).folder.glob(".hoodie/metadata/*/.*.log.*[0-9]")
    path = max(logs, key=lambda path: path.stat().st_size)
    counts = [HFile(data).count for data in hfiles_in(path)]
    assert sum(counts) > 0
    verified = values_of("verified", keyhole("inspect", path, "--verify"))
    assert verified == [f"every block, and {count} records" for count in counts]


def test_inspect_lists_the_blocks_of_a_log_and_verify_refuses_a_torn_one(keyhole, tmp_path):
    schema, instant = hudi_files.record("Row", n="int"), "20250101000000000"
    sound = hudi_files.log_file(instant, schema, {"a": {"n": 1}, "b": None})
    sound += hudi_files.rollback_block(instant)
    path = tmp_path / "log"
    path.write_bytes(sound)
    result = keyhole("inspect", path, "--verify")
    kinds = ["1 of 3: an HFile", "2 of 3: deletes", "3 of 3: a rollback"]
    assert values_of("log block", result) == kinds
    assert values_of("cancels", result) == [instant]
    (inner,) = hfiles_in(path)
    assert values_of("window", result) == [f"offset={sound.index(inner)}&length={len(inner)}"]

    path.write_bytes(sound + sound[:100])
    assert values_of("log block", keyhole("inspect", path))[-1].startswith("4 of 4: torn")
    assert "log block 4: it is cut short" in keyhole("inspect", path, "--verify", status=1).stderr


@pytest.mark.parametrize("command", [("get", "--key", "a"), ("inspect",)])
def test_a_missing_object_is_named(keyhole, tmp_path, command):
    (tmp_path / "lake").mkdir()
    result = keyhole(*command, "s3://lake/typo.hfile", "--origin", tmp_path, status=1)
    assert "cannot open s3://lake/typo.hfile: " in result.stderr


def first_shown_on_a_terminal(*args):
    ours, theirs = pty.openpty()
    command = [process.binary(), *args]
    environment = process.environment({"TERM": "xterm"})
    with subprocess.Popen(command, stderr=theirs, env=environment) as child:
        os.close(theirs)
        shown = os.read(ours, 200)
        child.kill()
    os.close(ours)
    return shown


def test_a_terminal_gets_a_progress_bar():
    shown = first_shown_on_a_terminal("sample", os.devnull, "--count", "1000000000")
    assert b"of 1,000,000,000 records" in shown


def test_the_progress_of_an_audit_covers_a_whole_folder(tmp_path):
    for name in "a", "b":
        with (tmp_path / name).open("w") as sparse:
            sparse.write("# a comment\n")
            sparse.truncate(32 * 2**30)
    assert re.search(rb"of 64(\.0+)? GiB", first_shown_on_a_terminal("audit", tmp_path))
