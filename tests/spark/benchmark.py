"""Times queries and upserts on a large table behind a 30 ms origin: directly, through keyhole, and
with the jar of clients/java. Each way has a copy of the table, and keyhole starts each case with
an empty cache, except for the repeated query."""

import contextlib
import shutil
import statistics
import time
from dataclasses import dataclass
from datetime import datetime, timezone

from large_table import LargeTable, built, distant_origin
from session import (
    LASTING_JVM,
    argument_parser,
    bucket_settings,
    configure_hadoop,
    connector_jar,
    fresh_folder,
    start_spark,
    use_connector,
)

from support.process import free_port
from support.proxy import Proxy
from support.stores import ORIGIN_CREDENTIALS, Minio

METADATA = "/.hoodie/metadata/"
USD_PER_READ, USD_PER_LIST_OR_WRITE = 0.0004 / 1000, 0.005 / 1000


@dataclass(frozen=True)
class Way:
    title: str
    bucket: str
    proxied: bool = True
    connector: bool = False
    table_format: bool = False
    sole_writer: bool = False


WAYS = (
    Way("stock, direct", "direct", proxied=False),
    Way("stock, through keyhole", "proxied"),
    Way("connector", "connector", connector=True),
    Way(
        "connector, table format, `--sole-writer`",
        "everything",
        connector=True,
        table_format=True,
        sole_writer=True,
    ),
)


@dataclass(frozen=True)
class Case:
    title: str
    action: str
    keys: int
    warm: bool = False


CASES = {
    "point": Case("point query", "query", 1),
    "repeated": Case("point query, repeated", "query", 1, warm=True),
    "in100": Case("`IN` of 100", "query", 100),
    "upsert100": Case("upsert of 100", "upsert", 100),
    "upsert10000": Case("upsert of 10,000", "upsert", 10_000),
}


def parse_arguments():
    parser = argument_parser(__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: 1000000")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="of each query; default: 3")
    return parser.parse_args()


def usd(call):
    if call.method == "DELETE" or "delete" in call.query:
        return 0
    is_read = call.method in ("GET", "HEAD") and "list-type" not in call.query
    return USD_PER_READ if is_read else USD_PER_LIST_OR_WRITE


class Bench:
    """One way's table, and the address of its keyhole."""

    def __init__(self, way, spark, origin, folder, arguments):
        self.way, self.spark, self.origin = way, spark, origin
        self.address = f"127.0.0.1:{free_port()}"
        self.ledgers = arguments.work.resolve() / "latest"
        origin.store.put_tree(f"{way.bucket}/trips", folder)
        if way.table_format:
            name = ".hoodie/hoodie.properties"
            text = (
                (folder / name).read_text().replace("table.format=native", "table.format=keyhole")
            )
            assert "keyhole" in text
            origin.put(f"{way.bucket}/trips/{name}", text.encode())
        url = f"http://{self.address}" if way.proxied else origin.location
        configure_hadoop(spark, bucket_settings(way.bucket, url, ORIGIN_CREDENTIALS))
        self.table = LargeTable(spark, f"s3a://{way.bucket}/trips", arguments.records)

    def keyhole(self):
        if not self.way.proxied:
            return contextlib.nullcontext()
        flags = ["--listen", self.address, "--writes", "pass"]
        flags += ["--sole-writer", f"{self.way.bucket}/trips"] if self.way.sole_writer else []
        return Proxy(self.origin, *flags, ledger=True)

    def measure(self, name, seed):
        """Metadata bytes to the client, origin calls, origin bytes, dollars and seconds."""
        case = CASES[name]
        use_connector(self.spark, self.way.connector)
        with self.keyhole() as proxy:
            if case.warm:
                self.table.query(case.keys, seed)
            self.origin.settle()
            self.origin.reset()
            since = time.time()
            getattr(self.table, case.action)(case.keys, seed)
            seconds = time.time() - since
            metadata = self.metadata_from(proxy, since, name) if proxy else None
        self.origin.settle()
        calls = self.origin.calls
        if metadata is None:
            metadata = sum(call.sent for call in calls if METADATA in call.path)
        return metadata, *self.origin.served, sum(map(usd, calls)), seconds

    def metadata_from(self, proxy, since, name):
        start = datetime.fromtimestamp(since, timezone.utc).isoformat(timespec="milliseconds")
        records = [record for record in proxy.ledger() if record["time"][:23] >= start[:23]]
        shutil.copy(proxy.ledger_path, self.ledgers / f"{self.way.bucket}-{name}.jsonl")
        assert any(record["op"] == "Lookup" for record in records) == self.way.connector
        return sum(
            record["bytes_sent"]
            for record in records
            if record["op"] in ("Lookup", "Table")
            or (record["op"] == "GetObject" and METADATA in record["key"])
        )


def warm_up(spark, origin, folder, arguments):
    """Lets the JVM load and compile Hudi, on a table of its own and without the wait."""
    latency, origin.latency = origin.latency, 0
    bench = Bench(Way("", "warm-up", connector=True), spark, origin, folder, arguments)
    for connector in (False, True):
        use_connector(spark, connector)
        with bench.keyhole():
            for seed in range(2):
                bench.table.query(1, seed)
            if connector and any(CASES[name].action == "upsert" for name in arguments.cases):
                bench.table.upsert(100)
    origin.latency = latency


def main():
    arguments = parse_arguments()
    work = fresh_folder(arguments)
    with (
        Minio(work) as minio,
        distant_origin(minio) as origin,
        start_spark(work, hudi=arguments.hudi, jars=[connector_jar()], jvm=LASTING_JVM) as spark,
    ):
        folder = built(spark, arguments.hudi, arguments.records)
        warm_up(spark, origin, folder, arguments)
        ways = [way for way in WAYS if arguments.hudi >= "1.1" or not way.table_format]
        benches = [Bench(way, spark, origin, folder, arguments) for way in ways]
        print("| Case | Way | Metadata to the client | Origin calls | Origin bytes ", end="")
        print("| $ per 1,000 runs | Seconds |\n|---|---|---:|---:|---:|---:|---:|")
        for name in arguments.cases:
            case = CASES[name]
            # The ways take turns, so that a change in the machine's load falls on all alike.
            seeds = range(10, 10 + arguments.repeats) if case.action == "query" else [case.keys]
            rounds = [[bench.measure(name, seed) for bench in benches] for seed in seeds]
            for way, runs in zip(ways, zip(*rounds, strict=True), strict=True):
                medians = map(statistics.median_low, zip(*runs, strict=True))
                metadata, calls, size, dollars, seconds = medians
                print(
                    f"| {case.title} | {way.title} | {metadata:,} | {calls:,} | {size:,} "
                    f"| {1000 * dollars:.3f} | {seconds:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
