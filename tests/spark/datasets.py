"""Reads CSV datasets with spark.read.format("keyhole") and with Spark's own CSV reader. It compares
their rows, counts the shuffles in each plan, and prints the time of both."""

import csv
import random
import re
import time
from datetime import date, datetime, timedelta

from pyspark.errors import AnalysisException
from session import argument_parser, connector_jar, fresh_folder, start_spark

from support.process import keyhole
from support.proxy import Proxy
from support.stores import ORIGIN_CREDENTIALS, Folder

SCHEMA = "x BIGINT, y STRING, fare DOUBLE, day DATE, at TIMESTAMP, paid BOOLEAN, note STRING"
FILES = 10
NOTES = ("it's", "50%", "a_b", "a,b", 'say "hi"', "back\\slash", "é", "\U0001f600", "\uffee", "")
FARES = ("NaN", "Inf", "-Inf", "-0.0", "0.0", "0.1", "1e10", "")
SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "4",
}

# The flags of each dataset's projections.
DATASETS = {
    "trips": ["--join-on x,y --buckets 4", "--by x,y"],
    "fares": ["--join-on x,y --buckets 4"],
    "plain": [],
    "swapped": ["--join-on y,x --buckets 4"],
    "three": ["--join-on x,y --buckets 3"],
    "typed": ["--join-on day,at,paid,fare,note --buckets 4"],
}
FILTERS = (
    "x = 5 AND y = 'y1'",
    "x IN (1, 2, 3) OR y IS NULL",
    "NOT x IN (1, 2) AND NOT (y = 'y1' OR paid)",
    "fare > 50",
    "fare <= 0.1",
    "fare != 0 AND fare != 1e10",
    "day >= DATE '1970-01-01' AND at < TIMESTAMP '2024-01-15 10:30:00.000500'",
    r"note LIKE '50\\%%' OR note LIKE '%\\_b' OR note = 'it\'s' OR contains(note, '\\')",
    "note > '\uffee'",
)
JOIN = "SELECT a.x, a.y, a.fare, b.day FROM {trips} a FULL JOIN {%s} b ON a.x = b.x AND a.y = b.y"
GROUP = "SELECT x, y, count(*), max(day) FROM {trips} GROUP BY x, y"


def write_file(path, rows, keys):
    chance = random.Random(str(path.relative_to(path.parents[1])))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(column.split()[0] for column in SCHEMA.split(", "))
        for _ in range(rows):
            at = datetime(2024, 1, 15, 10, 30) + timedelta(microseconds=chance.randrange(1000))
            row = [
                chance.randrange(-5, keys),
                f"y{chance.randrange(4)}",
                chance.choice(FARES) if chance.random() < 0.2 else chance.randrange(9999) / 100,
                date(1969, 12, 1) + timedelta(chance.randrange(60)),
                at.isoformat(" "),
                chance.choice(("true", "false")),
                chance.choice(NOTES),
            ]
            writer.writerow("" if chance.random() < 0.002 else value for value in row)


class Comparison:
    def __init__(self, spark):
        self.spark = spark

    def load(self, name, schema=SCHEMA, **options):
        path = f"s3a://lake/{name}"
        ours = self.spark.read.format("keyhole").options(**options).load(path)
        theirs = self.spark.read.csv(path, schema, header=True, escape='"')
        assert ours.schema == theirs.schema, ours.schema
        ours.createOrReplaceTempView(f"keyhole_{name}")
        theirs.createOrReplaceTempView(f"csv_{name}")

    def _run(self, query, reader):
        """The number of rows with a hash of them in any order, the shuffles, and the seconds."""
        rows = self.spark.sql(query.format_map({name: f"{reader}_{name}" for name in DATASETS}))
        plan = rows._jdf.queryExecution().executedPlan().toString()
        began = time.monotonic()
        digest = rows.selectExpr("count(*)", "sum(CAST(xxhash64(*) AS DECIMAL(38)))").first()
        return tuple(digest), len(re.findall(r"\bExchange ", plan)), time.monotonic() - began

    def check(self, title, query, shuffles):
        ours, our_shuffles, our_seconds = self._run(query, "keyhole")
        theirs, their_shuffles, their_seconds = self._run(query, "csv")
        print(
            f"| {title} | {ours[0]:,} | {our_shuffles} | {their_shuffles} "
            f"| {our_seconds:.1f} | {their_seconds:.1f} |",
            flush=True,
        )
        assert ours == theirs, f"{title}: {ours}, but Spark's reader has {theirs}"
        assert ours[0] > 0, title
        assert our_shuffles == shuffles, title


def compare(spark, lake, rows):
    print("| Query | Rows | Shuffles, keyhole | Shuffles, CSV | Seconds, keyhole | Seconds, CSV |")
    print("|---|---:|---:|---:|---:|---:|")
    both = Comparison(spark)
    for name in DATASETS:
        both.load(name)
    both.check("every row, no projection", "SELECT * FROM {plain}", 0)
    both.check("every row", "SELECT * FROM {trips}", 0)
    both.check("no column", "SELECT 1 FROM {trips}", 0)
    for condition in FILTERS:
        spark.sparkContext.addJobTag("point" if condition == FILTERS[0] else "filter")
        both.check(f"`{condition}`", "SELECT x, note FROM {trips} WHERE " + condition, 0)
        spark.sparkContext.clearJobTags()
    both.check("join", JOIN % "fares", 0)
    both.check("`GROUP BY`", GROUP, 0)
    both.check("join, one side projected", JOIN % "plain", 1)
    both.check("join, columns in another order", JOIN % "swapped", 1)
    both.check("join, another bucket count", JOIN % "three", 1)

    write_file(lake / "trips/later.csv", rows // FILES, rows // 4)
    assert spark.table("keyhole_trips").count() == rows, "a loaded dataset must keep its files"
    both.load("trips")
    both.check("join, projection behind", JOIN % "fares", 0)
    both.load("fares", SCHEMA.replace("x BIGINT", "x DOUBLE"), types="x:double")
    both.check("join, another type", JOIN % "fares", 2)


def check_buckets_are_sparks(spark):
    spark.conf.set("spark.sql.sources.bucketing.autoBucketedScan.enabled", "false")
    right = "spark_partition_id() = pmod(hash(day, at, paid, fare, note), 4)"
    assert spark.sql(f"SELECT bool_and(is) FROM (SELECT {right} is FROM keyhole_typed)").first()[0]


def check_read_only(spark):
    try:
        spark.sql("INSERT OVERWRITE keyhole_plain SELECT * FROM csv_fares")
    except AnalysisException:
        return
    raise AssertionError("Spark wrote to a dataset")


def main():
    parser = argument_parser(__doc__, hudi=False)
    parser.add_argument("--rows", type=int, default=10_000, help="a dataset; default: 10000")
    arguments = parser.parse_args()
    work, rows = fresh_folder(arguments), arguments.rows // FILES * FILES
    origin = Folder(work / "origin")
    lake, store = origin.location / "lake", ("--projections", "s3://projections/all")
    (origin.location / "projections").mkdir()
    for name, projections in DATASETS.items():
        for number in range(FILES):
            write_file(lake / f"{name}/{number}.csv", rows // FILES, rows // 4)
        for flags in projections:
            where = ("--origin", origin.location, *store)
            keyhole("project", f"s3://lake/{name}", "--csv", *flags.split(), *where, timeout=600)

    with Proxy(origin, *store, ledger=True) as proxy:
        endpoints, jars = {"lake": (proxy.url, ORIGIN_CREDENTIALS)}, [connector_jar()]
        with start_spark(work, endpoints, None, jars, SETTINGS) as spark:
            compare(spark, lake, rows)
            check_buckets_are_sparks(spark)
            check_read_only(spark)
        point = [r for r in proxy.ledger() if r["tag"] == "point" and r["op"] != "GetObject"]
    sent = sum(record["bytes_sent"] for record in point)
    assert 0 < sent < 2000, f"the filter was not pushed down: {sent} bytes"


if __name__ == "__main__":
    main()
