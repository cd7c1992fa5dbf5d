"""A Hudi table that Spark takes through a seeded random history, with awkward values."""

import random
from pathlib import Path

PARTITIONS = ("oslo", "sao paulo", "münchen", "a/b", "50%+x=y", "default", None)
COLUMNS = {
    "id": "STRING",
    "ts": "BIGINT",
    "part": "STRING",
    "n": "INT",
    "wide": "INT",
    "f": "FLOAT",
    "d": "DOUBLE",
    "s": "STRING",
    "note": "STRING",
    "price": "DECIMAL(10,2)",
    "day": "DATE",
    "seen": "TIMESTAMP",
    "flag": "BOOLEAN",
}
PROMOTIONS = {"INT": ("BIGINT", "FLOAT", "STRING"), "BIGINT": ("DOUBLE",), "FLOAT": ("DOUBLE",)}
AWKWARD = {
    "INT": ("16777217", "-2147483648", "0", "9"),
    "BIGINT": ("9007199254740993", "-1"),
    "FLOAT": ("NaN", "-0.0", "Infinity", "0.1"),
    "DOUBLE": ("NaN", "NaN", "-0.0", "-Infinity", "1e300"),
    "STRING": ("", "ｚ", "😀", "x" * 5000, "x" * 5000),
    "DECIMAL(10,2)": ("-99999999.99", "0.00"),
    "DATE": ("1901-01-01", "9999-12-31"),
    "TIMESTAMP": ("1969-12-31 23:59:59.999999", "1901-01-01 00:00:00.000001"),
    "BOOLEAN": ("false",),
}
STEP_WEIGHTS = {
    "upsert": 3,
    "delete": 2,
    "delete_late": 1,
    "compact": 2,
    "schedule_compaction": 1,
    "cluster": 2,
    "overwrite": 1,
    "drop_partition": 1,
    "clean": 2,
    "archive": 2,
    "savepoint": 2,
    "restore": 3,
    "roll_back": 1,
    "kill_writer": 2,
    "add_column": 1,
    "promote_column": 2,
    "swap_columns": 1,
    "upgrade": 2,
}
ALLOW_DROPS = "hoodie.datasource.write.schema.allow.auto.evolution.column.drop"
# Small and few of everything: the time of a step goes into starting Spark tasks.
OPTIONS = {
    "hoodie.table.name": "history",
    "hoodie.datasource.write.recordkey.field": "id",
    "hoodie.datasource.write.precombine.field": "ts",
    "hoodie.datasource.write.partitionpath.field": "part",
    "hoodie.embed.timeline.server": False,
    "hoodie.write.markers.type": "DIRECT",
    "hoodie.rollback.using.markers": False,
    "hoodie.index.bloom.num_entries": 500,
    "hoodie.index.type": "GLOBAL_SIMPLE",
    "hoodie.simple.index.update.partition.path": True,
    "hoodie.metadata.record.index.enable": True,
    "hoodie.metadata.record.index.min.filegroup.count": 2,
    "hoodie.metadata.record.index.max.filegroup.count": 2,
    "hoodie.metadata.index.column.stats.enable": True,
    "hoodie.metadata.index.column.stats.file.group.count": 1,
    "hoodie.clean.automatic": False,
    "hoodie.archive.automatic": False,
    "hoodie.cleaner.commits.retained": 1,
    "hoodie.keep.min.commits": 2,
    "hoodie.keep.max.commits": 3,
    "hoodie.compact.inline": False,
    "hoodie.compact.inline.max.delta.commits": 1,
    "hoodie.clustering.inline.max.commits": 1,
} | {
    f"hoodie.{name}.parallelism": 1
    for name in (
        "upsert.shuffle",
        "insert.shuffle",
        "delete.shuffle",
        "global.simple.index",
        "global.index.reconcile",
        "finalize.write",
        "cleaner",
        "rollback",
        "markers.delete",
        "archive.delete",
        "file.listing",
        "metadata.index.column.stats",
        "metadata.index.partition.stats",
    )
}


def ordinary_value(kind, number):
    """Text that Spark casts to `kind`, and that grows with the number."""
    return {
        "STRING": f"v{number + 500:05}",
        "FLOAT": f"{number}.1",
        "DOUBLE": f"{number}.25",
        "DECIMAL(10,2)": f"{number}.05",
        "DATE": f"{2000 + number // 100}-01-{number % 28 + 1:02}",
        "TIMESTAMP": f"{2000 + number // 100}-01-01 00:00:{number % 60:02}.5",
        "BOOLEAN": str(number // 100 % 2 == 0),
    }.get(kind, str(number))


class RandomTable:
    """Each step is a method. `release` is that of the Hudi bundle in Spark, such as "1.0.2"."""

    def __init__(self, spark, release, folder, seed):
        self.spark, self.hudi, self.folder = spark, spark._jvm.org.apache.hudi, Path(folder)
        self.release, self.random = release, random.Random(f"{release} {seed}")
        self.columns = dict(COLUMNS)
        self.partitions = self.random.sample(PARTITIONS, 3)
        self.homes = {}  # The partition that each key was last written to.
        self.uncommitted = set()  # The names of the files that killed writers left.
        self.savepoints = {}  # The slices that each one was made of.
        self.writes = 0
        self.merge_on_read = seed % 3 != 0
        self.options = OPTIONS | self._random_options()

    def _random_options(self):
        choice, chance = self.random.choice, self.random.random
        kind = "MERGE_ON_READ" if self.merge_on_read else "COPY_ON_WRITE"
        options = {
            "hoodie.datasource.write.table.type": kind,
            "hoodie.datasource.write.hive_style_partitioning": chance() < 0.5,
            "hoodie.datasource.write.partitionpath.urlencode": chance() < 0.3,
            "hoodie.metadata.compact.max.delta.commits": choice((2, 3, 6)),
            "hoodie.parquet.small.file.limit": choice((0, 0, 100_000_000)),
            "hoodie.parquet.block.size": choice((1024, 100_000_000)),
            "hoodie.archive.beyond.savepoint": chance() < 0.2,
            "hoodie.schema.on.read.enable": chance() < 0.4,
        }
        if chance() < 0.15:
            self.partitions.append("slash/")
        if self.release.startswith("0."):
            # Its row writer clusters decimals into a form that its next upsert cannot read.
            options["hoodie.datasource.write.row.writer.enable"] = False
        elif chance() < 0.3:
            options |= {"hoodie.write.table.version": 6, "hoodie.write.auto.upgrade": False}
        return options

    # Reading the table's state

    def timeline_folder(self, metadata=False):
        folder = self.folder / (".hoodie/metadata/.hoodie" if metadata else ".hoodie")
        return folder / "timeline" if (folder / "timeline").is_dir() else folder

    def instants(self, pattern, metadata=False):
        """The files of the completed instants whose action fits, by time, oldest first."""
        files = sorted(self.timeline_folder(metadata).glob(f"[0-9]*.{pattern}"))
        return {file.name.partition(".")[0].partition("_")[0]: file for file in files}

    def _data_files(self):
        return {path.name for path in self.folder.rglob("*") if ".hoodie" not in path.parts}

    def _is_possible(self, step):
        savepoints, commits = self.instants("savepoint"), list(self.instants("*commit"))
        return {
            "compact": self.merge_on_read,
            "schedule_compaction": self.merge_on_read,
            "savepoint": commits[-1] not in savepoints,
            "restore": any(time < commits[-1] for time in savepoints)
            and not self.options["hoodie.archive.beyond.savepoint"],
            "archive": len(commits) > 3,
            "clean": len(commits) > 2,
            "swap_columns": self.options["hoodie.schema.on.read.enable"],
            "upgrade": "hoodie.write.table.version" in self.options,
        }.get(step, True)

    def choose_step(self):
        if not self.writes:
            return "insert"
        steps = [step for step in STEP_WEIGHTS if self._is_possible(step)]
        return self.random.choices(steps, [STEP_WEIGHTS[step] for step in steps])[0]

    # Writing

    def _row(self, key, ts, awkward):
        number = 100 * (3 * self.writes + self.partitions.index(self.homes[key]) - 4)
        fixed = {"id": key, "ts": ts, "part": self.homes[key]}
        for name, kind in self.columns.items():
            value = ordinary_value(kind, number + self.random.randrange(100))
            if name in awkward and self.random.random() < 0.1:
                value = self.random.choice((None, *AWKWARD[kind]))
            value = fixed.get(name, value)
            yield "NULL" if value is None else f"'{value}'"

    def _write(self, operation, keys, ts=None, **options):
        self.writes += 1
        awkward = self.random.sample(list(self.columns), 5)
        rows = (self._row(key, self.writes if ts is None else ts, awkward) for key in keys)
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        # The IF makes a column nullable even in a batch without nulls.
        casts = ", ".join(
            f"IF(TRUE, CAST({name} AS {kind}), NULL) {name}" for name, kind in self.columns.items()
        )
        frame = self.spark.sql(f"SELECT {casts} FROM VALUES {values} t({', '.join(self.columns)})")
        options = {f"hoodie.{name.replace('_', '.')}": value for name, value in options.items()}
        options["hoodie.datasource.write.operation"] = operation
        writer = frame.coalesce(1).write.format("hudi").options(**self.options | options)
        writer.mode("append").save(str(self.folder))

    def _new_keys(self, count, partitions):
        keys = [f"k{len(self.homes) + number:04}" for number in range(count)]
        self.homes |= {key: self.random.choice(partitions) for key in keys}
        return keys

    def _old_keys(self, count):
        return self.random.sample(list(self.homes), count)

    def _with_client(self, action):
        settings = {name: str(value) for name, value in self.options.items()}
        if self.release.startswith("0."):  # Its client lacks the default that its writer has.
            payload = "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"
            settings["hoodie.datasource.write.payload.class"] = payload
        resolver = self.hudi.common.table.TableSchemaResolver(self.meta_client())
        is_avro = self.release < "1.2"
        schema = resolver.getTableAvroSchema(False) if is_avro else resolver.getTableSchema(False)
        client = self.hudi.DataSourceUtils.createHoodieClient(
            self.spark._jsc, schema.toString(), str(self.folder), "history", settings
        )
        try:
            action(client)
        finally:
            client.close()

    def meta_client(self):
        context = self.hudi.client.common.HoodieSparkEngineContext(self.spark._jsc)
        builder = self.hudi.common.table.HoodieTableMetaClient.builder()
        return builder.setConf(context.getStorageConf()).setBasePath(str(self.folder)).build()

    # Steps

    def insert(self):
        self._write("insert", self._new_keys(self.random.choice((30, 400)), self.partitions))

    def upsert(self, **options):
        old = self._old_keys(5)
        self.homes[old[0]] = self.random.choice(self.partitions)
        self._write("upsert", old + self._new_keys(6, self.partitions[:2]), **options)

    def delete(self):
        self._write("delete", self._old_keys(5))

    def delete_late(self):
        """Deletes that are older than their rows, and that Hudi may therefore ignore."""
        self._write("delete", self._old_keys(5), ts=-1)

    def compact(self):
        self.upsert(compact_inline=True)

    def schedule_compaction(self):
        self.upsert(compact_schedule_inline=True)

    def cluster(self):
        self.upsert(clustering_inline=True, clustering_plan_strategy_sort_columns="ts")

    def overwrite(self):
        self._write("insert_overwrite", self._new_keys(8, [self.random.choice(self.partitions)]))

    def drop_partition(self):
        self._write("delete_partition", self._old_keys(1))

    def clean(self):
        self._with_client(lambda client: client.clean())

    def archive(self):
        self.upsert(clean_automatic=True, archive_automatic=True)

    def savepoint(self):
        latest = max(self.instants("*commit"))
        self._with_client(lambda client: client.savepoint(latest, "histories", ""))

    def restore(self):
        self._with_client(lambda client: client.restoreToSavepoint(max(self.instants("savepoint"))))

    def roll_back(self):
        """Hudi cannot roll back a commit that its metadata table has compacted."""
        self.upsert(metadata_compact_max_delta_commits=100)
        self._with_client(lambda client: client.rollback(max(self.instants("*commit"))))

    def kill_writer(self):
        """Leaves what a writer would that died just before or after its metadata commit."""
        before = self._data_files()
        self.upsert(metadata_compact_max_delta_commits=100)
        time, file = max(self.instants("*commit").items())
        file.unlink()
        if self.random.random() < 0.5:
            self.instants("deltacommit", metadata=True)[time].unlink()
        self.uncommitted |= self._data_files() - before

    def _upsert_with(self, name, kind):
        """If Hudi refuses the new schema, later steps go on with the old one."""
        before = dict(self.columns)
        self.columns[name] = kind
        try:
            self.upsert()
        except Exception:
            self.columns = before
            raise

    def add_column(self):
        self._upsert_with(f"added{self.writes}", self.random.choice(("INT", "STRING", "DOUBLE")))

    def promote_column(self):
        names = [name for name, kind in self.columns.items() if kind in PROMOTIONS and name != "ts"]
        name = self.random.choice(names)
        self._upsert_with(name, self.random.choice(PROMOTIONS[self.columns[name]]))

    def swap_columns(self):
        """Gives each of two columns the other's name."""
        for name, value in self.options.items():
            if not name.startswith("hoodie.datasource.") and name != "hoodie.table.name":
                self.spark.conf.set(name, str(value))
        self.spark.conf.set(ALLOW_DROPS, "true")
        try:
            self.spark.sql(f"CREATE TABLE history USING hudi LOCATION '{self.folder}'")
            for old, new in (("s", "spare"), ("note", "s"), ("spare", "note")):
                self.spark.sql(f"ALTER TABLE history RENAME COLUMN {old} TO {new}")
        finally:
            self.spark.sql("DROP TABLE IF EXISTS history")
            for name in (*self.options, ALLOW_DROPS):
                self.spark.conf.unset(name)

    def upgrade(self):
        del self.options["hoodie.write.table.version"], self.options["hoodie.write.auto.upgrade"]
        self.upsert()
