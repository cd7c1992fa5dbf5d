"""A large table for benchmarks, and the queries and writes that they time.

As a script, it builds the table. That takes minutes, so it is kept under build/spark/tables.
"""

import hashlib
import random
import shutil
import uuid

from job import TABLE_PROPERTIES, trips
from session import INSTALLED, argument_parser, fresh_folder, start_spark

from support.origin import Origin

OPTIONS = {name: value for name, value in TABLE_PROPERTIES.items() if name.startswith("hoodie.")}
OPTIONS |= {
    "hoodie.table.name": "trips",
    "hoodie.datasource.write.table.type": "MERGE_ON_READ",
    "hoodie.datasource.write.recordkey.field": "uuid",
    "hoodie.datasource.write.precombine.field": "ts",
    "hoodie.datasource.write.partitionpath.field": "city",
    # No table service may fall into one timed write and not into another.
    "hoodie.metadata.compact.max.delta.commits": "1000",
    "hoodie.archive.automatic": "false",
}


def distant_origin(minio):
    """MinIO behind 30 ms and 50 MiB/s a connection, as S3 is. Its `calls` are the bill."""
    return Origin(minio, latency=0.030, bandwidth=50 * 2**20)


def key_of(number):
    return str(uuid.UUID(hashlib.md5(str(number).encode()).hexdigest()))


class LargeTable:
    """Trips at `path`. The record index has two file groups, each a base file and a log."""

    def __init__(self, spark, path, records=1_000_000, options=None):
        self.spark, self.path, self.records = spark, str(path), records
        self.options = OPTIONS | (options or {})

    def _sample(self, count, seed):
        return random.Random(seed).sample(range(self.records), count)

    def _write(self, rows, operation, options=None):
        writer = self.spark.sql(rows).write.format("hudi").mode("append")
        writer.options(**self.options | (options or {}))
        writer.option("hoodie.datasource.write.operation", operation).save(self.path)

    def query(self, count=1, seed=0):
        """Opens the table and reads the rows of `count` random keys, as a new job would."""
        keys = [key_of(number) for number in self._sample(count, seed)]
        self.spark.conf.set("spark.sql.optimizer.inSetConversionThreshold", max(count, 10))
        table = self.spark.read.format("hudi").load(self.path)
        rows = table.where(table.uuid.isin(keys)).select("uuid", "fare").collect()
        assert sorted(row.uuid for row in rows) == sorted(keys)

    def upsert(self, count=100, seed=0, options=None):
        numbers = ",".join(map(str, self._sample(count, seed)))
        ids = f"SELECT bigint(id) AS id FROM (SELECT explode(split('{numbers}', ',')) AS id)"
        self._write(trips(ids, 2), "upsert", options)

    def create(self):
        self._write(trips(f"SELECT id FROM range({self.records})", 1), "bulk_insert")
        self.upsert(100, -1, {"hoodie.metadata.compact.max.delta.commits": "1"})
        # Only new keys change the record index.
        self._write(
            trips(f"SELECT id FROM range({self.records}, {self.records + 100})", 1), "upsert"
        )


def built(spark, hudi, records=1_000_000):
    """The table's folder, to copy with `Minio.put_tree`. It is built if it is not there."""
    folder = INSTALLED / f"tables/{hudi}-{records}"
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}-unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        LargeTable(spark, unfinished.as_uri(), records).create()
        for checksum in list(unfinished.rglob(".*.crc")):
            checksum.unlink()
        unfinished.rename(folder)
    return folder


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="default: 1000000")
    arguments = parser.parse_args()
    with start_spark(fresh_folder(arguments), hudi=arguments.hudi) as session:
        print(built(session, arguments.hudi, arguments.records))
