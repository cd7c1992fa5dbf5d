"""What Spark and Hudi say of a table, without its metadata table and with data skipping off.

support/spark_tables.py describes the fields and compares them with keyhole's answers.
"""

MARKER = ".hoodie_partition_metadata*"
READ_OPTIONS = {"hoodie.metadata.enable": False, "hoodie.enable.data.skipping": False}
PLACE = ("_hoodie_partition_path", "split(_hoodie_file_name, '_')[0]")
NO_CONSTANTS = ("NaN", "Infinity", "-Infinity")


def slices(table):
    """From Hudi's file system view over a listing."""
    hudi, meta_client = table.hudi, table.meta_client()
    timeline = meta_client.getActiveTimeline().getWriteTimeline()
    timeline = timeline.filterCompletedAndCompactionInstants()
    view = hudi.common.table.view.FileSystemViewManager.createInMemoryFileSystemViewWithTimeline(
        hudi.common.engine.HoodieLocalEngineContext(meta_client.getStorageConf()),
        meta_client,
        hudi.common.config.HoodieMetadataConfig.newBuilder().enable(False).build(),
        timeline,
    )
    folders = {marker.parent.relative_to(table.folder) for marker in table.folder.rglob(MARKER)}
    for partition in sorted(str(folder) for folder in folders if ".hoodie" not in folder.parts):
        for found in view.getLatestMergedFileSlicesBeforeOrOn(partition, "9" * 17).toArray():
            base = found.getBaseFile().orElse(None)
            yield {
                "partition": partition,
                "file_id": found.getFileId(),
                "base_file": base and base.getFileName(),
                "log_files": [log.getFileName() for log in found.getLogFiles().toArray()][::-1],
            }
    view.close()


def constant(text, kind):
    if kind in ("date", "timestamp"):
        return f"{kind.upper()} '{text}'"
    return f"'{text}'" if kind == "string" else text


def filters(frame, rows, random):
    """For each column: nulls, its extremes as far as text order finds them, and random values."""
    for name, kind in frame.dtypes:
        if name in ("_hoodie_commit_seqno", "_hoodie_file_name"):
            continue
        yield from (f"{name} IS NULL", f"{name} IS NOT NULL")
        texts = sorted({row[name] for row in rows} - {None, *NO_CONSTANTS})
        for text in (*texts[:1], *texts[-1:], *random.sample(texts, min(4, len(texts)))):
            yield f"{name} = {constant(text, kind)}"
            yield f"{name} {random.choice(('<', '<=', '>', '>=', '!='))} {constant(text, kind)}"
        if kind == "string" and texts:
            yield f"{name} LIKE '{random.choice(texts)[:4]}%'"


def describe(table, random):
    evolves = {"hoodie.schema.on.read.enable": table.options["hoodie.schema.on.read.enable"]}
    reader = table.spark.read.format("hudi").options(**READ_OPTIONS | evolves)
    # Filters run on a copy of the rows, so that nothing can push them down to the files.
    frame = reader.load(str(table.folder)).coalesce(1).localCheckpoint()
    as_text = (f"CAST({name} AS STRING) AS {name}" for name in frame.columns)
    rows = [row.asDict() for row in frame.selectExpr(*as_text).collect()]
    where = {text: set() for text in filters(frame, rows, random)}
    outcomes = ", ".join(f"if({text}, 'y', 'n')" for text in where)
    placed = frame.selectExpr("id", *PLACE, f"concat({outcomes})").collect()
    for _, partition, file_id, passed in placed:
        for text, outcome in zip(where, passed, strict=True):
            if outcome == "y":
                where[text].add((partition.rstrip("/"), file_id))
    now = list(slices(table))
    return {
        "hudi": table.release,
        "options": table.options,
        "schema": frame.schema.simpleString(),
        "slices": now,
        "slices_as_of": {
            at: table.savepoints.setdefault(at, now) for at in table.instants("savepoint")
        },
        "uncommitted": sorted(table.uncommitted),
        "written_keys": list(table.homes),
        "restored": bool(table.instants("restore")),
        "keys": [(key, partition.rstrip("/"), file_id) for key, partition, file_id, _ in placed],
        "where": {text: sorted(groups) for text, groups in where.items()},
        "rows": rows,
    }
