"""Runs the Hudi job with the jar of clients/java and without it, and compares the rows after each
step. The job's lookup endpoint is killed in one step, and comes back after it."""

import contextlib
import json
import subprocess
import sys
import threading
import time

from job import Job
from session import (
    CONNECTOR_SETTINGS,
    RELEASES,
    argument_parser,
    configure_hadoop,
    connector_jar,
    fresh_folder,
    start_spark,
    use_connector,
)

from support.process import free_port, wait_until
from support.proxy import Proxy
from support.signing import Credentials
from support.stores import Minio

SPARK = Credentials("spark", "spark-secret-for-tests")
SHORT_STEPS = ("insert", "index", "upsert", "delete", "query")
KILLED_IN = "delete"
INDEX_CLASS = {"hoodie.index.class": "keyhole.hudi.KeyholeIndex"}
# Hudi's defaults of 200 would be most of a small job's time.
FEW_TASKS = {
    "hoodie.file.listing.parallelism": "2",
    "hoodie.metadata.index.column.stats.parallelism": "2",
    "hoodie.metadata.index.partition.stats.parallelism": "2",
    "hoodie.metadata.repartition.default.partitions": "2",
}
PARTITIONED_INDEX = {
    "hoodie.index.type": "RECORD_LEVEL_INDEX",
    "hoodie.metadata.record.index.enable": "false",
    "hoodie.metadata.record.level.index.enable": "true",
    "hoodie.metadata.record.level.index.min.filegroup.count": "2",
    "hoodie.metadata.record.level.index.max.filegroup.count": "2",
}


def parse_arguments():
    parser = argument_parser(__doc__)
    parser.add_argument("--records", type=int, default=2000, help="default: 2000")
    parser.add_argument("--short", action="store_true", help="five steps, and only with the jar")
    parser.add_argument("--matrix", action="store_true", help="every release in turn")
    parser.add_argument(
        "--table-format", action="store_true", help="store hoodie.table.format=keyhole"
    )
    parser.add_argument(
        "--partitioned", action="store_true", help="use a partitioned record index; from Hudi 1.1"
    )
    return parser.parse_args()


class LookupEndpoint:
    """A keyhole that can be killed and started again at one address, with one ledger."""

    def __init__(self, minio, clients, ledger):
        self.ledger = ledger
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self._start = lambda: Proxy(
            minio, "--listen", address, "--clients", clients, "--ledger", ledger
        )
        self._proxy = self._start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._proxy.stop()

    def lookups(self):
        lines = self.ledger.read_text().split("\n")[:-1]
        return [r for r in map(json.loads, lines) if r["op"] in ("Lookup", "Table")]

    @contextlib.contextmanager
    def killed_at_next_lookup(self):
        def kill():
            wait_until(lambda: self.ledger.stat().st_size > size, "a lookup", timeout=600)
            self._proxy.process.kill()

        size = self.ledger.stat().st_size
        threading.Thread(target=kill, daemon=True).start()
        yield
        assert self._proxy.process.poll() is not None, "the step ended before the kill"
        self._proxy = self._start()


def run_with_jar(job, steps, endpoint):
    """Returns each step's digest of the rows. `Job.run` has checked it against plain SQL."""
    digests = {}
    for step in steps:
        began, before = time.monotonic(), len(endpoint.lookups())
        job.spark.sparkContext.addJobTag(step)
        job.write_options = INDEX_CLASS if step == "upsert" else {}
        with endpoint.killed_at_next_lookup() if step == KILLED_IN else contextlib.nullcontext():
            digests[step] = job.run(step)
        job.spark.sparkContext.clearJobTags()
        print(
            f"{step}: {digests[step][0]:,} rows; {len(endpoint.lookups()) - before} lookups"
            f"{' before the kill' if step == KILLED_IN else ''}; {time.monotonic() - began:.0f} s",
            flush=True,
        )
    return digests


def check_ledgers(job, arguments, lookups, plain):
    def where(record):
        return record["key"].removeprefix("trips/.hoodie/metadata/").partition("/")[0]

    answered = [record for record in lookups if record["status"] == 200]
    assert len(answered) == len(lookups), [r for r in lookups if r["status"] != 200][:3]
    files = [record for record in answered if record["op"] == "Lookup"]
    tables = {record["tag"] for record in answered if record["op"] == "Table"}
    indexes = {where(record) for record in files}
    print(f"Lookups in {sorted(indexes)}; table lookups in the steps {sorted(tables)}")

    assert indexes >= {"files", "column_stats"}
    assert "record_index" in indexes or arguments.table_format
    assert ("secondary_index_by_rider" in indexes) == job.indexed
    assert any(".log." in record["key"] for record in files)
    assert any(record["key"].endswith(".hfile") for record in files)
    assert any(record["tag"] == "query" for record in files), "no lookup after the restart"
    assert ("upsert" in tables) == (arguments.hudi >= "1.1")
    assert ("query" in tables) == arguments.table_format
    assert "upsert" in {record["tag"] for record in plain}, "S3A's requests have no tag"

    # Whole files may be read to write new ones, but never to answer a query.
    reads = [r for r in plain if r["tag"] == "query" and r["op"] == "GetObject"]
    assert not [record["key"] for record in reads if record["key"].endswith(".hfile")]


def check_table_is_hudis_own(minio, work, table_format):
    properties = minio.client.get("/lake/trips/.hoodie/hoodie.properties").ok().body.decode()
    ours = [line for line in properties.splitlines() if "keyhole" in line]
    assert ours == (["hoodie.table.format=keyhole"] if table_format else []), ours
    for file in (work / "data/lake").rglob("*"):
        assert file.is_dir() or b"keyhole.hudi" not in file.read_bytes(), file


def run_release(arguments):
    work = fresh_folder(arguments)
    clients = work / "clients.ini"
    clients.write_text(
        f"[spark]\naws_access_key_id = {SPARK.key_id}\naws_secret_access_key = {SPARK.secret}\n"
        "allow = lake/trips\nwrite = lake/trips\n"
    )
    steps = SHORT_STEPS if arguments.short else Job.STEPS
    properties = FEW_TASKS | ({"hoodie.table.format": "keyhole"} if arguments.table_format else {})
    if arguments.partitioned:
        properties |= PARTITIONED_INDEX
        steps = ("insert", "upsert", "delete", "upsert_again")
    with contextlib.ExitStack() as stack:
        minio = stack.enter_context(Minio(work))
        minio.create_bucket("lake")
        flags = ("--clients", clients, "--writes", "pass", "--ledger", work / "plain.jsonl")
        proxy = stack.enter_context(Proxy(minio, *flags))
        endpoint = stack.enter_context(LookupEndpoint(minio, clients, work / "lookups.jsonl"))
        endpoints, jars = {"lake": (proxy.url, SPARK)}, [connector_jar()]
        spark = stack.enter_context(
            start_spark(work, endpoints, arguments.hudi, jars, CONNECTOR_SETTINGS | FEW_TASKS)
        )
        configure_hadoop(
            spark, {"fs.s3a.keyhole.endpoint": endpoint.url, "fs.s3a.keyhole.retry.interval": "0s"}
        )
        job = Job(spark, "lake", arguments.records, arguments.hudi, properties)
        digests = run_with_jar(job, steps, endpoint)
        proxy.stop()
        plain = [json.loads(line) for line in (work / "plain.jsonl").read_text().splitlines()]
        if arguments.partitioned:
            assert any(r["op"] == "Table" and r["status"] == 200 for r in endpoint.lookups())
        else:
            check_ledgers(job, arguments, endpoint.lookups(), plain)
        check_table_is_hudis_own(minio, work, arguments.table_format)

        if not (arguments.short or arguments.partitioned):
            use_connector(spark, False)
            stock = Job(spark, "stock", arguments.records, arguments.hudi, folder=work)
            for step in steps:
                assert stock.run(step) == digests[step], f"the rows differ after {step}"
            print("Without the jar, every step gives the same rows.", flush=True)


def run_matrix(arguments):
    """A process can hold one Hudi, so each run is a process of its own."""
    runs = [["--hudi", release] for release in RELEASES]
    runs[-1].append("--table-format")
    runs += [["--hudi", release, "--partitioned"] for release in RELEASES[2:]]
    for flags in runs:
        print(f"\n== {' '.join(flags)}", flush=True)
        common = ["--work", arguments.work, "--records", str(arguments.records)]
        subprocess.run([sys.executable, __file__, *common, *flags], check=True)


if __name__ == "__main__":
    given = parse_arguments()
    (run_matrix if given.matrix else run_release)(given)
