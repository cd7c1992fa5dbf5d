"""`keyhole measure` around real clients."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from support import faults
from support.hfile import HFile
from support.metering import documented, rows, spent
from support.process import binary, environment
from support.samples import DATA, INDEX, noise

DEEP = "hfile/hudi_1_0_hbase_2_4_13_1KB_GZ_10000_large_keys_deep_index.hfile"
TIMELINE = "lake/t/.hoodie/hoodie.properties"


def fetch(*paths, then="true"):
    """A command that downloads each path through the proxy."""
    script = f'for p; do curl -sf -o /dev/null "$AWS_ENDPOINT_URL/$p"; done; {then}'
    return ("--", "sh", "-c", script, "sh", *paths)


@pytest.fixture
def measure(keyhole, origin, tmp_path):
    """Runs in tmp_path against `origin`, which holds an index, a timeline file and data."""
    for path, size in (INDEX, 5000), (TIMELINE, 300), (DATA, 70_000):
        origin.put(path, noise(size))

    def run(*args, status=0):
        flags = ("--origin", origin.location, "--save", "run.json")
        result = keyhole("measure", *flags, *args, env=origin.env, status=status, cwd=tmp_path)
        saved = tmp_path / "run.json"
        result.saved = saved.exists() and json.loads(saved.read_text())
        return result

    return run


def test_the_documented_obstore_seek_transfers_far_more_than_it_returns(measure, origin, data):
    file = HFile((data / DEEP).read_bytes())
    origin.put("lake/index.hfile", file.data)
    script = documented("measuring.md", "python")
    keys = {file.keys[0], file.keys[len(file.keys) // 2], file.keys[-1]}
    blocks = [block for block in file.data_blocks if keys & dict(file.records_of(block)).keys()]
    assert str([block.offset for block in blocks]) in script

    result = measure("--", sys.executable, "-c", script)
    assert result.stdout == "418 bytes\n"
    assert spent(result.saved["total"]) == origin.served == (1, 239_049)
    assert documented("measuring.md", "text") in result.stderr


def test_a_cache_flag_without_optimize_gets_a_warning(measure):
    stale = ("--max-staleness", "60s")
    assert "without --optimize" in measure(*stale, *fetch(DATA)).stderr
    assert "without --optimize" not in measure("--optimize", *stale, *fetch(DATA)).stderr


def test_observing_goes_one_to_one_and_splits_by_area(measure, origin):
    result = measure(*fetch(INDEX, INDEX, TIMELINE, DATA))
    total = result.saved["total"]
    assert (total["requests"], total["bytes_sent"]) == spent(total) == origin.served == (4, 80_300)
    assert total["usd"] == pytest.approx(4 * 0.0004 / 1000)
    areas = {name: spent(row) for name, row in rows(result.saved, "area").items()}
    assert areas == {"metadata": (2, 10_000), "timeline": (1, 300), "data": (1, 70_000)}
    assert re.search(r"2 +10,000 +2 +10,000 +\S+ +metadata", result.stderr)


def test_optimizing_shows_the_saving(measure, origin):
    result = measure("--optimize", *fetch(*[INDEX] * 4))
    total = result.saved["total"]
    assert (total["requests"], total["bytes_sent"]) == (4, 20_000)
    assert spent(total) == origin.served == (1, 5000)
    assert re.search(r"(-75.0% +){3}change through keyhole", result.stderr)


def test_a_lookup_is_compared_with_a_download(measure, origin, data):
    file = (data / DEEP).read_bytes()
    origin.put(INDEX, file)
    result = measure("--optimize", *fetch(f"{INDEX}?key=absent", DATA))
    size = f"{len(file) + 70_000:,}"
    assert re.search(rf"2 +{size} +2 +{size} +\S+ +the same requests, direct", result.stderr)


def test_a_folder_needs_no_account_and_can_be_slow(keyhole, folder, tmp_path):
    folder.put(DATA, b"abc")
    script = (
        "import boto3; s3 = boto3.client('s3');"
        "print(s3.get_object(Bucket='lake', Key='t/part/data.bin')['Body'].read())"
    )
    flags = ("--origin", folder.location, "--origin-latency", "200ms", "--ledger", tmp_path / "l")
    assert keyhole("measure", *flags, "--", sys.executable, "-c", script).stdout == "b'abc'\n"
    assert json.loads((tmp_path / "l").read_text())["ms"] >= 200


def test_the_command_gets_the_endpoint_and_keeps_the_rest(keyhole, origin):
    env = origin.env | {"AWS_ENDPOINT_URL": origin.location, "no_proxy": "a.test", "MINE": "1"}
    pairs = [line.split("=", 1) for line in keyhole("measure", "--", "env", env=env).stdout.split()]
    seen = dict(pairs)
    assert len(seen) == len(pairs)
    assert seen["AWS_ENDPOINT_URL"] == seen["AWS_ENDPOINT_URL_S3"] != origin.location
    assert seen["DUCKDB_S3_ENDPOINT"] == f"localhost:{seen['AWS_ENDPOINT_URL'].rpartition(':')[2]}"
    assert (seen["AWS_ALLOW_HTTP"], seen["DUCKDB_S3_USE_SSL"]) == ("true", "false")
    assert (seen["no_proxy"], seen["MINE"]) == ("127.0.0.1,a.test", "1")
    assert seen["AWS_ACCESS_KEY_ID"] == origin.env["AWS_ACCESS_KEY_ID"]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (("--max-calls", 2, "--max-bytes", 5300, *fetch(INDEX, TIMELINE)), 0, "total"),
        (("--max-calls", 1, *fetch(INDEX, TIMELINE)), 3, "2 exceeds --max-calls 1"),
        (("--max-bytes", 5299, *fetch(INDEX, TIMELINE)), 3, "5,300 exceeds --max-bytes"),
        (("--max-usd", "$0.0000008", *fetch(INDEX, TIMELINE)), 0, "total"),
        (("--max-usd", "0.0000007", *fetch(INDEX, TIMELINE)), 3, "exceeds --max-usd $0.0000007"),
        (("--max-calls", "+5%", *fetch(INDEX)), 2, "needs --baseline"),
        (("--max-calls", "some%", *fetch(INDEX)), 2, "not a percentage"),
        (fetch(INDEX, then="exit 7"), 7, "total"),
        (fetch(INDEX, then="kill -9 $$"), 137, "total"),
        (fetch(), 0, "WARNING"),
        (("--max-calls", 5, *fetch()), 1, "nothing was measured"),
        (("--", "no-such-program"), 127, "cannot run no-such-program"),
        ((), 2, "give the command"),
    ],
)
def test_exit_statuses(measure, args, status, words):
    assert words in measure(*args, status=status).stderr


def test_a_baseline_is_compared_in_its_own_mode_only(measure, origin, tmp_path):
    measure(*fetch(INDEX, INDEX))
    baseline = tmp_path / "baseline.json"
    baseline.write_bytes((tmp_path / "run.json").read_text().encode("utf-16"))
    result = measure("--baseline", baseline, *fetch(INDEX, INDEX, INDEX))
    assert re.search(r"(\+50.0% +){5}change from the baseline", result.stderr)

    origin.reset()
    refused = measure("--optimize", "--baseline", baseline, *fetch(INDEX), status=2)
    assert "other mode" in refused.stderr
    baseline.write_text("{}")
    assert "not a file from" in measure("--baseline", baseline, *fetch(INDEX), status=2).stderr
    assert origin.calls == []


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (("--save", "ledger/run.json"), 1, "Not a directory"),
        (("--save", "/proc/run.json"), 1, "cannot write /proc/run.json"),
        (("--save", "new/"), 1, "Is a directory"),
        (("--save", "n" * 255), 1, "too long"),
        (("--save", "s3://absent/run.json"), 1, "cannot write s3://absent/run.json"),
        (("--save", "ledger"), 2, "another name"),
        (("--html", "."), 1, "Is a directory"),
        (("--html", "run.json"), 2, "a file each"),
        (("--ledger", "run.json"), 2, "a file each"),
        (("--baseline", "."), 1, "Is a directory"),
        (("--save", "new/folder/run.json", "--baseline", "missing.json"), 1, "cannot open"),
    ],
)
def test_a_bad_file_is_found_before_the_command_runs(measure, tmp_path, flags, status, words):
    measure("--ledger", "ledger", *fetch(INDEX))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert words in measure(*flags, "--", "touch", "ran", status=status).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_old_result_stays_until_the_command_has_ended(measure):
    old = measure(*fetch(INDEX)).saved
    result = measure("--baseline", "run.json", *fetch(INDEX, INDEX, then="cat run.json"))
    assert json.loads(result.stdout) == old
    assert result.saved["total"]["requests"] == 2


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (fetch(INDEX, then="exit 7"), 7),
        (("--baseline", "./run.json", "--max-calls", "+5%", *fetch(*[INDEX] * 3)), 3),
        (("--baseline", "run.json", *fetch()), 0),
    ],
)
def test_a_run_that_went_wrong_does_not_become_the_baseline(measure, args, status):
    old = measure(*fetch(INDEX, INDEX)).saved
    result = measure(*args, status=status)
    assert result.saved == old
    assert "run.json was not written" in result.stderr


@pytest.mark.parametrize("flag", ["--max-calls", "--max-bytes", "--max-usd"])
def test_a_budget_may_be_relative_to_the_baseline(measure, tmp_path, flag):
    measure("--save", "main.json", *fetch(*[INDEX] * 4))
    flags = ("--baseline", "main.json", "--markdown", "pr.md")
    measure(*flags, flag, "+25%", *fetch(*[INDEX] * 5))
    measure(*flags, flag, "+24%", *fetch(*[INDEX] * 5), status=3)
    page = (tmp_path / "pr.md").read_text()
    assert f"exceeds {flag} +24%" in page
    assert "| total | 5 | 25,000 | 5 | 25,000 | \\$0.00000200 |" in page
    assert "| change from the baseline |" + " +25.0% |" * 5 in page


def test_deletes_are_free_and_uploads_and_time_are_shown(keyhole, minio):
    minio.create_bucket("lake")
    script = 'k=$AWS_ENDPOINT_URL/lake/k; curl -sf -X PUT -d 12345 "$k"; curl -sf -X DELETE "$k"'
    flags = ("--origin", minio.location, "--writes", "pass", "--optimize", "--save", "-")
    result = keyhole("measure", *flags, "--", "sh", "-c", f"{script}; sleep 0.2", env=minio.env)
    saved = json.loads(result.stdout)
    assert saved["total"]["usd"] == pytest.approx(0.005 / 1000)
    assert (saved["total"]["calls"], saved["total"]["bytes_uploaded"]) == (2, 5)
    assert saved["elapsed_seconds"] >= 0.2
    assert re.search(r"Elapsed: .* Uploaded: 5 bytes", result.stderr)
    assert re.search(r"(same +){5}change through keyhole", result.stderr)


def test_a_trace_shows_what_ran_together_and_what_waited(keyhole, folder, tmp_path):
    folder.put(TIMELINE, noise(300))
    folder.put(DATA, noise(70_000))
    get, data = "curl -sf --parallel --parallel-immediate", f"$AWS_ENDPOINT_URL/{DATA}"
    script = f"({get} $AWS_ENDPOINT_URL/{TIMELINE}; {get} {data} {data}) >/dev/null"
    flags = ("--origin", folder.location, "--origin-latency", "1s", "--trace", "trace.json")
    keyhole("measure", *flags, "--", "sh", "-c", script, cwd=tmp_path)
    first, *others = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (first["name"], first["ph"], first["ts"]) == ("GetObject hoodie.properties", "X", 0)
    assert [event["args"]["bytes_sent"] for event in others] == [70_000, 70_000]
    assert others[0]["tid"] != others[1]["tid"]
    assert others[1]["ts"] < others[0]["ts"] + others[0]["dur"]


def test_a_file_that_fails_late_does_not_cost_the_other(measure, tmp_path):
    flags = "--save", "blocked/run.json", "--html", "page.html"
    result = measure(*flags, *fetch(INDEX, then="touch blocked"), status=1)
    assert "cannot write blocked/run.json" in result.stderr
    assert "</html>" in (tmp_path / "page.html").read_text()


def test_a_result_goes_to_a_pipe_or_to_a_bucket_that_may_not_be_listed(measure, origin, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    origin.inject(faults.error(403, "AccessDenied"), when=lambda call: "prefix" in call.query)
    reader = fetch(INDEX, then="timeout 30 cat pipe &")
    result = measure("--save", "pipe", "--html", "s3://lake/page.html", *reader)
    assert json.loads(result.stdout)["total"]["requests"] == 1
    assert origin.calls[0].faulted
    assert (origin.calls[-1].method, origin.calls[-1].path) == ("PUT", "lake/page.html")


def test_sigterm_reaches_the_command_and_the_report_still_comes(folder):
    folder.put(DATA, b"abc")
    command = [binary(), "measure", "--origin", folder.location]
    command += fetch(DATA, then="echo ready; exec sleep 30")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert re.search(r"1 +3 +1 +3 +\S+ +total", process.communicate(timeout=20)[1])
    assert process.returncode == 128 + signal.SIGTERM
