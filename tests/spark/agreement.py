"""Compares what keyhole says about a table with what Spark and Hudi's own classes say."""

import json
import re
from urllib.parse import urlsplit

from job import trips

from support.client import Client, url
from support.process import keyhole

# The record types that each index holds.
INDEXES = {
    "files": (1, 2),
    "column_stats": (3,),
    "record_index": (5,),
    "partition_stats": (6,),
    "secondary_index_by_rider": (7,),
}
KEYS_A_REQUEST = 250_000


def differences(subject, ours, theirs):
    """One line about two mappings, or none if they are equal."""
    if ours == theirs:
        return []
    absent = "nothing"
    keys = [k for k in ours.keys() | theirs.keys() if ours.get(k, absent) != theirs.get(k, absent)]
    key = min(keys)
    return [
        f"{subject}: {len(keys)} differ, such as {key!r}: "
        f"keyhole has {ours.get(key, absent)}, Spark {theirs.get(key, absent)}"
    ]


def plain(value):
    """A record without nulls, the memberN structs that Spark makes of unions, or the _hoodie_
    columns, which Spark's view of the metadata table leaves out."""
    if not isinstance(value, dict):
        return value
    fields = {k: plain(v) for k, v in value.items() if v is not None and k[:8] != "_hoodie_"}
    if len(fields) == 1 and re.fullmatch(r"member\d+", next(iter(fields))):
        return next(iter(fields.values()))
    return fields


def file_name(location):
    return location and location.rpartition("/")[2]


class Comparison:
    def __init__(self, job, proxy, minio):
        self.job, self.spark, self.minio = job, job.spark, minio
        self.client = Client(proxy.port, timeout=600)
        self.base = job.path.removeprefix("s3a://")
        self.verified, self.hfile_count = set(), 0

    def disagreements(self):
        """A request that keyhole refuses is one more disagreement, and ends no long run."""
        found = []
        for check in (self.files, self.locate, self.pruning, self.records, self.hfiles):
            try:
                found += check()
            except Exception as error:
                found.append(f"{check.__name__} failed: {error!r:.1000}")
        return found

    def ask(self, query, keys=None, **params):
        target = url(self.base, hudi=query, **params)
        reply = self.client.post(target, "\n".join(keys)) if keys else self.client.get(target)
        assert reply.ok().headers["x-keyhole-source"] == "metadata", reply
        return map(json.loads, reply.body.splitlines())

    def hudi_slices(self):
        """From Hudi's file system view over a listing, which owes nothing to the metadata table."""
        hudi = self.spark._jvm.org.apache.hudi
        context = hudi.client.common.HoodieSparkEngineContext(self.spark._jsc)
        builder = hudi.common.table.HoodieTableMetaClient.builder()
        table = builder.setConf(context.getStorageConf()).setBasePath(self.job.path).build()
        timeline = table.getCommitsTimeline().filterCompletedInstants()
        view = hudi.common.table.view.HoodieTableFileSystemView.fileListingBasedFileSystemView(
            context, table, timeline
        )
        latest = timeline.lastInstant().get().requestedTime()
        for (partition,) in self.job.sql(f"SHOW PARTITIONS {self.job.table}"):
            for found in view.getLatestMergedFileSlicesBeforeOrOn(partition, latest).toArray():
                base = found.getBaseFile().orElse(None)
                newest_first = [log.getFileName() for log in found.getLogFiles().toArray()]
                logs = newest_first[::-1]
                facts = (base and base.getFileName(), base and base.getFileSize(), logs)
                yield (partition, found.getFileId()), (found.getBaseInstantTime(), *facts)

    def files(self):
        ours = {
            (line["partition"], line["file_id"]): (
                line["instant"],
                file_name(line["base_file"]),
                line["base_size"],
                [file_name(log) for log in line["log_files"]],
            )
            for line in self.ask("files")
        }
        return differences("files", ours, dict(self.hudi_slices()))

    def placed(self, condition):
        """Maps the key of each matching row to the partition and file group that hold it."""
        rows = self.job.sql(
            "SELECT _hoodie_partition_path, split(_hoodie_file_name, '_')[0], "
            f"concat_ws(' ', collect_list(uuid)) FROM {self.job.table} WHERE {condition} "
            "GROUP BY 1, 2"
        )
        return {key: (part, group) for part, group, keys in rows for key in keys.split()}

    def located(self, keys=None, **params):
        lines = self.ask("locate", keys, **params)
        return {line["key"]: (line["partition"], line["file_id"]) for line in lines}

    def locate(self):
        """Asks for every key that the job ever writes, deleted and rolled back ones too."""
        every = trips(self.job.ids("true", self.job.records // 25), 1)
        keys = self.job.sql(f"SELECT concat_ws(' ', collect_list(uuid)) FROM ({every})")[0][0]
        keys, ours = keys.split(), {}
        for start in range(0, len(keys), KEYS_A_REQUEST):
            ours |= self.located(keys[start : start + KEYS_A_REQUEST])
        found = differences("locate", ours, self.placed("true"))
        if self.job.indexed:
            ours = self.located(column="rider", value="rider-7")
            found += differences("locate by rider", ours, self.placed("rider = 'rider-7'"))
        return found

    def pruning(self):
        """`where` may keep more file groups than hold a match, but never fewer."""
        found = []
        for where in ("fare BETWEEN 1100 AND 1110", "ts >= 2", "rider = 'rider-7'", "note IS NULL"):
            kept = {(line["partition"], line["file_id"]) for line in self.ask("files", where=where)}
            if lost := set(self.placed(where).values()) - kept:
                found.append(f"files where {where}: drops {sorted(lost)}")
        return found

    def records(self):
        """Every key of every index. Of the two with a record for each row, a sample of values."""
        self.spark.catalog.clearCache()  # Or Spark answers as of the step before.
        metadata = self.spark.sql(f"SELECT * FROM hudi_metadata('{self.job.path}')").cache()
        sample = "" if self.job.records <= 20_000 else "00"
        found = []
        for index, types in INDEXES.items():
            if index.startswith("secondary") and not self.job.indexed:
                continue
            ending = sample if types[0] in (5, 7) else ""
            value = f"if(endswith(key, '{ending}'), to_json(struct(*)), 'null')"
            rows = metadata.where(metadata.type.isin(*types)).selectExpr("key", value)
            theirs = {key: plain(json.loads(text)) for key, text in rows.collect()}
            ours = {
                line["key"]: plain(line["value"]) if line["key"].endswith(ending) else None
                for line in self.ask("records", index=index, prefix="")
            }
            assert theirs, f"Spark sees nothing in {index}"
            found += differences(f"records of {index}", ours, theirs)
        return found

    def hfiles(self):
        """Verifies the metadata table's base and log files that are new since the last step."""
        path = self.spark._jvm.org.apache.hadoop.fs.Path(f"{self.job.path}/.hoodie/metadata/*/*")
        listed = path.getFileSystem(self.spark._jsc.hadoopConfiguration()).globStatus(path)
        names = {status.getPath().toString() for status in listed}
        found = []
        for name in sorted(n for n in names - self.verified if re.search(r"\.hfile$|\.log\.", n)):
            location = urlsplit(name)._replace(scheme="s3").geturl()
            origin = ("--origin", self.minio.location)
            result = keyhole(
                "inspect", "--verify", location, *origin, env=self.minio.env, status=None
            )
            self.verified.add(name)
            self.hfile_count += len(re.findall(r"^verified ", result.stdout, re.MULTILINE))
            if result.returncode:
                found.append(f"inspect --verify {name}: {result.stderr}")
        return found


def read_our_hfile(spark, work):
    """Hudi's own reader scans, and seeks in, files from `keyhole sample`."""
    hudi, found = spark._jvm.org.apache.hudi, []
    # Small blocks give the index more than one level. Hudi's reader knows no other codecs.
    for codec, block_size in (("none", "1KiB"), ("gzip", "1KiB"), ("gzip", "1MiB")):
        path = work / f"sample-{codec}-{block_size}.hfile"
        keyhole("sample", path, "--count", 60_000, "--codec", codec, "--block-size", block_size)
        records = keyhole("get", path, "--prefix", "").stdout.splitlines()
        keys = [json.loads(record)["key"] for record in records]
        content = hudi.common.util.io.ByteBufferBackedInputStream(path.read_bytes())
        stream = hudi.io.ByteArraySeekableDataInputStream(content)
        reader = hudi.io.hfile.HFileReaderImpl(stream, path.stat().st_size)

        def key_here(reader=reader):
            return reader.getKeyValue().get().getKey().getContentInString()

        reader.seekTo()
        theirs = {"count": reader.getNumKeyValueEntries(), "0": key_here()}
        ours = {"count": len(keys), "0": keys[0]}
        for at in (*range(1, 300), *range(300, len(keys), 499), len(keys) - 1):
            moved = (
                reader.next()
                if at < 300
                else reader.seekTo(hudi.io.hfile.UTF8StringKey(keys[at])) == 0
            )
            theirs[str(at)], ours[str(at)] = moved and key_here(), keys[at]
        found += differences(f"Hudi's reader on {path.name}", ours, theirs)
    return found
