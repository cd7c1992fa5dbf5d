"""What the cache saves an unmodified Hudi on Spark, behind an origin that is 30 ms away.

`shares` runs a point query twice and an upsert of 100 keys on the large table. `job` runs every
step of the whole job, each of which checks its rows. Both print calls, dollars and wall time.
An audit of the job's observed ledger predicts the calls of its other setups.
"""

import contextlib
import json
import time

from job import Job
from large_table import LargeTable, built, distant_origin
from session import argument_parser, bucket_settings, configure_hadoop, fresh_folder, start_spark

from support.process import free_port
from support.proxy import Proxy
from support.stores import ORIGIN_CREDENTIALS, Minio

# Each has a bucket of its own name, because S3A and Hudi keep caches by path.
SETUPS = {
    "direct": None,
    "observed": ["--writes", "pass", "--observe"],
    "default": ["--writes", "pass"],
    "stale": ["--max-staleness", "60s"],
    "sole": ["--writes", "pass", "--sole-writer", "sole/trips"],
}


def dollars(call):
    """At the prices of S3 Standard."""
    if call.method == "DELETE" or "delete" in call.query:
        return 0
    is_read = call.method in ("GET", "HEAD") and "/" in call.path.rstrip("/")
    return (0.0004 if is_read else 0.005) / 1000


class Bench:
    def __init__(self, spark, origin, work):
        self.spark, self.origin, self.work = spark, origin, work
        self.ports = {setup: free_port() for setup in SETUPS}
        self.direct = {}

    @contextlib.contextmanager
    def endpoint(self, setup, name):
        """Points the bucket at the origin or at a cold proxy, whose ledger it saves."""
        self.origin.reset()
        address = f"127.0.0.1:{self.ports[setup]}"
        url = f"http://{address}" if SETUPS[setup] else self.origin.location
        configure_hadoop(self.spark, bucket_settings(setup, url, ORIGIN_CREDENTIALS))
        if not SETUPS[setup]:
            yield
            return
        with Proxy(self.origin, "--listen", address, *SETUPS[setup], ledger=True) as proxy:
            yield
            lines = (json.dumps(record) + "\n" for record in proxy.ledger())
            (self.work / f"{name}-{setup}.jsonl").write_text("".join(lines))
            assert " is off" not in proxy.stderr, proxy.stderr

    def measure(self, name, setup, action):
        """Prints a row of the table. It includes the calls that the proxy made when it started."""
        began = time.monotonic()
        action()
        seconds, calls = time.monotonic() - began, len(self.origin.calls)
        bill = sum(map(dollars, self.origin.calls))
        self.origin.reset()
        if setup == "direct":
            self.direct[name] = calls, bill
        shares = " | "
        if name in self.direct:
            shares = f"{calls / self.direct[name][0]:.1%} | {bill / self.direct[name][1]:.1%}"
        print(f"| {name} | {setup} | {calls} | {bill:.5f} | {shares} | {seconds:.1f} |", flush=True)


def run_shares(bench, minio, arguments):
    source = built(bench.spark, arguments.hudi)
    for setup in (setup for setup in arguments.setups if setup != "observed"):
        minio.put_tree(f"{setup}/trips", source)
        table = LargeTable(bench.spark, f"s3a://{setup}/trips")
        if setup != "sole":
            with bench.endpoint(setup, "query"):
                bench.measure("point query, cold", setup, table.query)
                bench.measure("again", setup, table.query)
        if setup != "stale":
            with bench.endpoint(setup, "upsert"):
                bench.measure("upsert of 100", setup, table.upsert)


def run_job(bench, minio, arguments):
    digests = set()
    for setup in (setup for setup in arguments.setups if setup != "stale"):
        minio.create_bucket(setup)
        job = Job(bench.spark, setup, arguments.records, arguments.hudi)
        with bench.endpoint(setup, "job"):
            bench.measure("job", setup, lambda job=job: digests.add(tuple(map(job.run, Job.STEPS))))
    assert len(digests) == 1, "the rows differ"


def main():
    cases = {"shares": run_shares, "job": run_job}
    parser = argument_parser(__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--records", type=int, default=4000, help="of the job; default: 4000")
    arguments = parser.parse_args()
    work = fresh_folder(arguments)
    with (
        Minio(work) as minio,
        distant_origin(minio) as origin,
        start_spark(work, hudi=arguments.hudi) as spark,
    ):
        print("| Case | Setup | Calls | Dollars | Of direct calls | Of direct dollars | Seconds |")
        print("|---|---|---:|---:|---:|---:|---:|")
        cases[arguments.case](Bench(spark, origin, work), minio, arguments)
    print(f"\nThe ledgers are in {work}.")


if __name__ == "__main__":
    main()
