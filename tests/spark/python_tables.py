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
    parser.add_argument("parts", nargs="+", choices=("real", "job", "large"))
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
