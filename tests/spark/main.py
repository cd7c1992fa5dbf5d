"""Runs one Hudi job three ways: directly on MinIO, through an observing keyhole and through an
optimising one. After each step it compares their rows, and keyhole's view of the table with
Spark's. It ends with each step's origin calls and bytes."""

import contextlib
import json
import re
import sys
import time
from collections import Counter
from datetime import datetime

from agreement import Comparison, read_our_hfile
from job import Job
from session import LASTING_JVM, argument_parser, fresh_folder, start_spark

from support.proxy import Proxy
from support.signing import Credentials
from support.stores import ORIGIN_CREDENTIALS, Minio

SPARK = Credentials("spark", "spark-secret-for-tests")
PROXIED = {"observed": ["--observe"], "optimised": []}
KINDS = ("metadata files", "data files", "other reads", "listings", "writes")


def parse_arguments():
    parser = argument_parser(__doc__, hudi=False)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: 1000000")
    arguments = parser.parse_args()
    if arguments.records < 2000:
        parser.error("the job's queries need at least 2000 records")
    return arguments


def start_proxy(minio, bucket, work):
    clients = work / f"{bucket}.ini"
    clients.write_text(
        f"[spark]\naws_access_key_id = {SPARK.key_id}\naws_secret_access_key = {SPARK.secret}\n"
        f"allow = {bucket}/trips\nwrite = {bucket}/trips\n"
    )
    return Proxy(minio, "--clients", clients, "--writes", "pass", *PROXIED[bucket], ledger=True)


def run_steps(jobs, comparison):
    """Returns when each step began, and the disagreements with Spark."""
    began, disagreements = {}, []
    for step in Job.STEPS:
        began[step] = time.time()
        digests = {job.bucket: job.run(step) for job in jobs}
        assert len(set(digests.values())) == 1, f"the rows differ after {step}: {digests}"
        found = comparison.disagreements()
        disagreements += [f"after {step}: {problem}" for problem in found]
        print(
            f"{step}: {digests['direct'][0]:,} rows each way; {len(found)} disagreements; "
            f"{comparison.hfile_count} HFiles verified; {time.time() - began[step]:.0f} s",
            *found,
            sep="\n  ",
            flush=True,
        )
    return began, disagreements


def kind_of(record):
    if record["op"].startswith("List"):
        return "listings"
    if record["op"] not in ("GetObject", "HeadObject"):
        return "writes"
    if not re.search(r"\.(hfile|parquet|log\.[\d_-]+)$", record["key"]):
        return "other reads"
    return "metadata files" if "/.hoodie/metadata/" in record["key"] else "data files"


def costs(ledger, began):
    """Calls and bytes: by step, by kind of request and in all."""
    totals = Counter()
    for record in ledger:
        at = datetime.fromisoformat(record["time"].replace("Z", "+00:00")).timestamp()
        step = [step for step, start in began.items() if start <= at + 0.001][-1]
        for row in (step, kind_of(record), "total"):
            totals[row, "calls"] += record["calls"]
            totals[row, "bytes"] += record["bytes_transferred"]
    return totals


def print_costs(ledgers, began):
    totals = {bucket: costs(ledger, began) for bucket, ledger in ledgers.items()}
    columns = [(unit, bucket) for unit in ("calls", "bytes") for bucket in ledgers]
    print(
        "\n| Step or kind |",
        " | ".join(f"{unit.title()}, {bucket}" for unit, bucket in columns),
        "|",
    )
    print("|---|" + "---:|" * len(columns))
    for row in (*began, *KINDS, "total"):
        figures = (f"{totals[bucket][row, unit]:,}" for unit, bucket in columns)
        print(f"| {row.replace('_', ' ')} |", " | ".join(figures), "|")


def main():
    arguments = parse_arguments()
    work = fresh_folder(arguments)
    with contextlib.ExitStack() as stack:
        minio = stack.enter_context(Minio(work))
        proxies = {name: stack.enter_context(start_proxy(minio, name, work)) for name in PROXIED}
        endpoints = {"direct": (minio.location, ORIGIN_CREDENTIALS)}
        endpoints |= {bucket: (proxy.url, SPARK) for bucket, proxy in proxies.items()}
        for bucket in endpoints:
            minio.create_bucket(bucket)
        spark = stack.enter_context(start_spark(work, endpoints, jvm=LASTING_JVM))
        jobs = [Job(spark, bucket, arguments.records) for bucket in endpoints]

        # The comparison has a proxy of its own, which keeps it out of the job's ledgers.
        comparison = Comparison(jobs[0], stack.enter_context(Proxy(minio)), minio)
        began, disagreements = run_steps(jobs, comparison)
        disagreements += read_our_hfile(spark, work)
        ledgers = {bucket: proxy.ledger() for bucket, proxy in proxies.items()}

    for bucket, ledger in ledgers.items():
        (work / f"{bucket}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in ledger))
    print_costs(ledgers, began)
    print(f"\nThe ledgers are in {work}.", *disagreements, sep="\n")
    return 1 if disagreements else 0


if __name__ == "__main__":
    sys.exit(main())
