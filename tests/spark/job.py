"""A Hudi job: the life of a merge-on-read table, step by step, and the rows due after each."""

from dataclasses import dataclass, field
from pathlib import Path

from pyspark.sql import SparkSession
from session import LOCK_PROVIDER

COLUMNS = "uuid, ts, rider, fare, note, city"
# Before 1.1, procedures ignore the session's lock provider and choose one that S3 cannot serve.
LOCK = f"hoodie.write.lock.provider={LOCK_PROVIDER}"

TABLE_PROPERTIES = {
    "type": "mor",
    "primaryKey": "uuid",
    "preCombineField": "ts",
    "hoodie.index.type": "RECORD_INDEX",
    "hoodie.metadata.record.index.enable": "true",
    "hoodie.metadata.record.index.min.filegroup.count": "2",
    "hoodie.metadata.record.index.max.filegroup.count": "2",
    "hoodie.metadata.index.secondary.parallelism": "2",
    "hoodie.metadata.index.column.stats.enable": "true",
    "hoodie.parquet.small.file.limit": "0",
    "hoodie.clean.automatic": "false",
}


def trips(ids, version):
    """SQL for one version of the trips whose ids a query gives. Keys are UUIDs in no order."""
    return f"""
        SELECT regexp_replace(md5(string(id)), '(.{{8}})(.{{4}})(.{{4}})(.{{4}})', '$1-$2-$3-$4-')
                 AS uuid,
               bigint({version}) AS ts,
               concat('rider-', pmod(id * 31 + {version}, 997)) AS rider,
               double(pmod(id, 4) * 1000 + {version} * 100 + pmod(id, 89) / 4) AS fare,
               if(id % 5 = 0, NULL, concat('trip ', id)) AS note,
               element_at(array('chennai', 'lagos', 'oslo', 'sao paulo'), int(id % 4) + 1) AS city
        FROM ({ids})"""


@dataclass
class Job:
    """Each step is a method. `due` is SQL for the rows that the table should hold, without Hudi."""

    spark: SparkSession
    bucket: str
    records: int
    hudi: str = "1.1.1"
    properties: dict = field(default_factory=dict)  # Beyond TABLE_PROPERTIES.
    folder: Path | None = None  # Stands in for S3.
    write_options: dict = field(default_factory=dict)
    due: str = field(init=False)
    indexed: bool = False

    STEPS = (
        "insert",
        "index",
        "upsert",
        "delete",
        "compact",
        "upsert_again",
        "cluster",
        "clean",
        "roll_back",
        "query",
    )

    @property
    def table(self):
        return f"{self.bucket}_trips"

    @property
    def path(self):
        root = f"{self.folder.as_uri()}/" if self.folder else "s3a://"
        return f"{root}{self.bucket}/trips"

    def sql(self, statement):
        return self.spark.sql(statement).collect()

    def ids(self, condition, beyond=0):
        return f"SELECT id FROM range({self.records + beyond}) WHERE {condition}"

    def write(self, rows, operation, compact_metadata_after=3):
        """Metadata is compacted early, so that indexes are seen as logs, base files and both."""
        options = TABLE_PROPERTIES | self.properties | self.write_options
        options = {k: v for k, v in options.items() if k.startswith("hoodie.")}
        options["hoodie.metadata.compact.max.delta.commits"] = compact_metadata_after
        writer = self.spark.sql(rows).write.format("hudi").options(**options).mode("append")
        writer.option("hoodie.datasource.write.operation", operation).save(self.path)

    def without(self, rows):
        return f"SELECT * FROM ({self.due}) ANTI JOIN ({rows}) USING (uuid)"

    def insert(self):
        chosen = TABLE_PROPERTIES | self.properties
        properties = ", ".join(f"'{name}' = '{value}'" for name, value in chosen.items())
        self.sql(f"""
            CREATE TABLE {self.table}
              (uuid STRING, ts BIGINT, rider STRING, fare DOUBLE, note STRING, city STRING)
            USING hudi PARTITIONED BY (city) LOCATION '{self.path}' TBLPROPERTIES ({properties})""")
        self.due = trips(self.ids("true"), 1)
        self.write(self.due, "bulk_insert")

    def index(self):
        if self.hudi.startswith("0."):
            return  # Secondary indexes came with 1.0.
        self.sql(f"CREATE INDEX by_rider ON {self.table} (rider)")
        self.indexed = True

    def _upsert(self, rows):
        self.write(rows, "upsert")
        self.due = f"{self.without(rows)} UNION ALL {rows}"

    def upsert(self):
        self._upsert(trips(self.ids(f"id % 11 = 0 OR id >= {self.records}", self.records // 50), 2))

    def delete(self):
        rows = trips(self.ids("id % 37 = 0"), 3)
        self.write(rows, "delete")
        self.due = self.without(rows)

    def compact(self):
        options = f"hoodie.compact.inline.max.delta.commits=1,{LOCK}"
        done = self.sql(
            f"CALL run_compaction(op => 'scheduleandexecute', table => '{self.table}', "
            f"options => '{options}')"
        )
        assert done, "nothing was compacted"

    def upsert_again(self):
        self._upsert(trips(self.ids("id % 101 = 0"), 4))

    def cluster(self):
        done = self.sql(
            f"CALL run_clustering(table => '{self.table}', order => 'fare', options => '{LOCK}')"
        )
        assert done, "nothing was clustered"

    def clean(self):
        done = self.sql(
            f"CALL run_clean(table => '{self.table}', "
            "clean_policy => 'KEEP_LATEST_FILE_VERSIONS', file_versions_retained => 1)"
        )
        assert done[0].total_files_deleted > 0

    def roll_back(self):
        rows = trips(self.ids(f"id % 53 = 0 OR id >= {self.records}", self.records // 25), 5)
        # Hudi cannot roll back a commit that its metadata table has compacted.
        self.write(rows, "upsert", compact_metadata_after=100)
        instant = self.sql(f"CALL show_commits(table => '{self.table}', limit => 1)")[0].commit_time
        self.sql(f"CALL rollback_to_instant(table => '{self.table}', instant_time => '{instant}')")

    def query(self):
        """Through the record index, the secondary index and the column statistics."""
        keys = ", ".join(repr(row.uuid) for row in self.sql(trips("SELECT id FROM range(1, 9)", 1)))
        for condition in (f"uuid IN ({keys})", "rider = 'rider-7'", "fare BETWEEN 1100 AND 1110"):
            found = self.digest(f"SELECT * FROM {self.table} WHERE {condition}")
            assert found == self.digest(f"SELECT * FROM ({self.due}) WHERE {condition}"), condition
            assert found[0] > 0, condition

    def digest(self, rows):
        """Their number, and a hash of them in any order."""
        hashed = f"sum(CAST(xxhash64({COLUMNS}) AS DECIMAL(38)))"
        return tuple(self.sql(f"SELECT count(*), {hashed} FROM ({rows})")[0])

    def run(self, step):
        """Runs a step, reads the whole table, checks it and returns its digest."""
        getattr(self, step)()
        self.sql(f"REFRESH TABLE {self.table}")
        found = self.digest(f"SELECT * FROM {self.table}")
        assert found == self.digest(self.due), f"{self.table} has wrong rows after {step}"
        return found
