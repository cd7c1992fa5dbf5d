"""Keeps tables, and the rows that Spark reads from them, for the Python client to be compared with.

Each is FOLDER/lake/NAME, with its rows as Parquet in FOLDER/rows/NAME. Then run
KEYHOLE_SPARK_ROWS=FOLDER scripts/test python. The part `large` is the benchmark's table.
"""

import shutil
import zipfile
from pathlib import Path

from job import Job, trips
from large_table import LargeTable
from session import INSTALLED, ROOT, argument_parser, start_spark

from support.needs import data_folder

READ_OPTIONS = {"hoodie.metadata.enable": False, "hoodie.enable.data.skipping": False}
WRITE = "hoodie.datasource.write"
USUAL = {
    f"{WRITE}.table.type": "MERGE_ON_READ",
    f"{WRITE}.recordkey.field": "id",
    f"{WRITE}.precombine.field": "ts",
    f"{WRITE}.partitionpath.field": "city",
    "hoodie.metadata.enable": False,
    "hoodie.embed.timeline.server": False,
}
KEY_GENERATORS = "org.apache.hudi.keygen"
UNUSUAL = {
    "custom_payload": {
        f"{WRITE}.payload.class": (
            "org.apache.hudi.common.model.OverwriteNonDefaultsWithLatestAvroPayload"
        )
    },
    "dated_partitions": {
        f"{WRITE}.partitionpath.field": "day",
        f"{WRITE}.keygenerator.class": f"{KEY_GENERATORS}.TimestampBasedKeyGenerator",
        "hoodie.keygen.timebased.timestamp.type": "DATE_STRING",
        "hoodie.keygen.timebased.input.dateformat": "yyyy-MM-dd",
        "hoodie.keygen.timebased.output.dateformat": "yyyy/MM",
    },
    "buckets_of_complex_keys": {
        f"{WRITE}.recordkey.field": "id,n",
        "hoodie.index.type": "BUCKET",
        "hoodie.bucket.index.num.buckets": 3,
    },
    "bloom_filters": {
        "hoodie.metadata.enable": True,
        "hoodie.index.type": "BLOOM",
        "hoodie.metadata.index.bloom.filter.enable": True,
        "hoodie.metadata.index.column.stats.enable": False,
    },
}


def rows_of(version, condition, more=""):
    """Some cities are null or empty, and every fifth change is older than the row that it meets."""
    return f"""
        SELECT concat('k', id) AS id, bigint(if(id % 5 = 0, -{version}, {version})) AS ts,
               if(id % 4 = {version}, NULL, concat('note ', id, ' of {version}')) AS note,
               concat('2025-01-1', id % 3) AS day, int(id % 2) AS n,
               element_at(array('oslo', NULL, ''), int(id % 3) + 1) AS city {more}
        FROM range(60) WHERE {condition}"""


class Keeper:
    def __init__(self, spark, folder):
        self.spark, self.lake, self.rows = spark, folder / "lake", folder / "rows"
        self.scratch = folder / "scratch"

    def emptied(self, name):
        shutil.rmtree(self.lake / name, ignore_errors=True)
        return self.lake / name

    def keep_rows(self, name):
        evolves = any((self.lake / name / ".hoodie/.schema").glob("*.schemacommit"))
        reader = self.spark.read.format("hudi").options(**READ_OPTIONS)
        try:
            rows = reader.option("hoodie.schema.on.read.enable", evolves).load(
                str(self.lake / name)
            )
            rows.coalesce(1).write.mode("overwrite").parquet(str(self.rows / name))
            print(name, flush=True)
        except Exception as error:
            shutil.rmtree(self.rows / name, ignore_errors=True)
            print(f"{name}: Spark cannot read it: {error!s:.200}", flush=True)

    def real(self):
        for archive in sorted(data_folder().glob("*/*.zip")):
            unpacked = self.scratch / archive.stem
            zipfile.ZipFile(archive).extractall(unpacked)
            shutil.rmtree(unpacked / "__MACOSX", ignore_errors=True)
            shutil.move(next(unpacked.glob("*/.hoodie")).parent, self.emptied(archive.stem))
            self.keep_rows(archive.stem)

    def unusual(self):
        """The second write changes some rows, adds others, and adds a column."""
        for name, options in UNUSUAL.items():
            path = str(self.emptied(name))
            for rows in (
                rows_of(1, "id < 50"),
                rows_of(2, "id >= 30", ", nullif(id * 1.5d, 60) AS added"),
            ):
                writer = self.spark.sql(rows).write.format("hudi").mode("append")
                writer.options(**USUAL | options | {"hoodie.table.name": name}).save(path)
            self.keep_rows(name)

    def by_sql(self):
        """Files without their partition columns, and a log that holds only the changed column."""
        dropping = f", '{WRITE}.drop.partition.columns' = 'true'"
        for name, more in ("partial_update", ""), ("dropped_partition_columns", dropping):
            self.spark.sql(f"""
                CREATE TABLE {name}
                  (id STRING, ts BIGINT, note STRING, day STRING, n INT, city STRING)
                USING hudi PARTITIONED BY (n, city) LOCATION '{self.emptied(name).as_uri()}'
                TBLPROPERTIES (type = 'mor', primaryKey = 'id', preCombineField = 'ts',
                               'hoodie.metadata.enable' = 'false' {more})""")
            self.spark.sql(f"INSERT INTO {name} {rows_of(1, 'id < 50')}")
            self.spark.sql(f"""
                MERGE INTO {name} old USING ({rows_of(2, "id >= 30")}) new ON old.id = new.id
                WHEN MATCHED THEN UPDATE SET ts = new.ts, note = new.note""")
            self.keep_rows(name)

    def job(self):
        live = self.scratch / "job"

        class LocalJob(Job):
            path = live.as_uri()

        job = LocalJob(self.spark, "local", 2000)
        for number, step in enumerate(Job.STEPS[:-1]):
            job.run(step)
            shutil.copytree(live, self.emptied(f"job_{number}_{step}"))
            self.keep_rows(f"job_{number}_{step}")

    def large(self):
        """A million trips in 100 file groups, each a base file and a log."""
        folder = INSTALLED / "tables/many-groups"
        shutil.rmtree(folder, ignore_errors=True)
        options = {
            "hoodie.bulkinsert.shuffle.parallelism": 25,
            "hoodie.metadata.index.column.stats.enable": False,
        }
        table = LargeTable(self.spark, folder.as_uri(), options=options)
        table._write(trips("SELECT id FROM range(0, 1000000, 1, 25)", 1), "bulk_insert")
        table.upsert(10_000, options={"hoodie.metadata.compact.max.delta.commits": 1})
        print(folder, flush=True)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="+", choices=("real", "unusual", "by_sql", "job", "large"))
    parser.add_argument("--folder", type=Path, default=ROOT / "build/spark-rows")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    (folder / "lake").mkdir(parents=True, exist_ok=True)
    settings = {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"}
    with start_spark(folder / "scratch", hudi=arguments.hudi, settings=settings) as spark:
        for part in arguments.parts:
            getattr(Keeper(spark, folder), part)()


if __name__ == "__main__":
    main()
