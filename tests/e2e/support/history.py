"""Writes a version 9 table commit by commit, and knows what its indexes must hold.

Only metadata is written. Column stats have made-up keys, which `records` does not mind.
"""

import itertools
import json
import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from .hudi_files import container, group_of, hfile, log_file, optional, record

INDEXES = {
    "files": ("files", 1),
    "record_index": ("record-index", 3),
    "column_stats": ("col-stats", 2),
}
PARTITIONS = ("p=a", "p=a0", "p=b", "p=it's", "p=é")
COLUMNS = ("fare", "far", "ts")
FILE_IDS = {
    partition: [f"{uuid.uuid5(uuid.NAMESPACE_URL, partition + str(n))}-0" for n in range(3)]
    for partition in PARTITIONS
}

TEXT, LONG = optional("string"), optional("long")
STRINGS = {"type": "array", "items": "string"}
ROW = record("row", id="string", fare="long", far="long", ts="long", p="string")
WRITE_STAT = record("Stat", fileId=TEXT, path=TEXT, partitionPath=TEXT, fileSizeInBytes=LONG)
COMMIT = record(
    "HoodieCommitMetadata",
    partitionToWriteStats={"type": "map", "values": {"type": "array", "items": WRITE_STAT}},
    extraMetadata={"type": "map", "values": "string"},
)
ROLLBACK = record("HoodieRollbackMetadata", commitsRollback=STRINGS)
RESTORE = record(
    "HoodieRestoreMetadata",
    hoodieRestoreMetadata={"type": "map", "values": {"type": "array", "items": ROLLBACK}},
)


def metadata_schema(**more_location_fields):
    file_info = record("HoodieMetadataFileInfo", size="long", isDeleted="boolean")
    stats = record(
        "HoodieMetadataColumnStats",
        fileName=TEXT,
        columnName=TEXT,
        minValue=optional(record("LongWrapper", value="long")),
        maxValue=optional("LongWrapper"),
        **dict.fromkeys(("valueCount", "nullCount", "totalSize", "totalUncompressedSize"), LONG),
        isDeleted="boolean",
        isTightBound="boolean",
    )
    location = record(
        "HoodieRecordIndexInfo",
        partitionName=TEXT,
        fileIdHighBits=LONG,
        fileIdLowBits=LONG,
        fileIndex=optional("int"),
        fileId=TEXT,
        instantTime=LONG,
        fileIdEncoding="int",
        **more_location_fields,
    )
    return record(
        "HoodieMetadataRecord",
        key="string",
        type="int",
        filesystemMetadata=optional({"type": "map", "values": file_info}),
        ColumnStatsMetadata=optional(stats),
        recordIndexMetadata=optional(location),
    )


def location(partition, file_id, time):
    number = uuid.UUID(file_id[:-2]).bytes
    high, low = (int.from_bytes(half, "big", signed=True) for half in (number[:8], number[8:]))
    info = {"partitionName": partition, "fileIdHighBits": high, "fileIdLowBits": low}
    info |= {"fileIndex": 0, "fileId": "", "instantTime": time, "fileIdEncoding": 0}
    return {"key": "", "type": 5, "recordIndexMetadata": info}


def file_id_of(info):
    halves = (info[half] % 2**64 for half in ("fileIdHighBits", "fileIdLowBits"))
    return f"{uuid.UUID(int=next(halves) << 64 | next(halves))}-0"


def file_list(kind, names):
    entries = {name: {"size": 100 * (kind - 1), "isDeleted": False} for name in names}
    return {"key": "", "type": kind, "filesystemMetadata": entries}


def stats(column, file, random):
    low = random.randrange(-50, 50)
    info = {"fileName": file, "columnName": column, "valueCount": random.randrange(1, 9)}
    info |= {"minValue": {"value": low}, "maxValue": {"value": low + random.randrange(9)}}
    info |= {"nullCount": 0, "totalSize": 8, "totalUncompressedSize": 9, "isDeleted": False}
    info["isTightBound"] = random.random() < 0.3
    return {"key": "", "type": 3, "ColumnStatsMetadata": info}


def merged(older, newer):
    if older is None or newer is None or newer["type"] == 5:
        return newer
    if newer["type"] != 3:
        names = older["filesystemMetadata"] | newer["filesystemMetadata"]
        return newer | {"filesystemMetadata": names}
    old, new = older["ColumnStatsMetadata"], newer["ColumnStatsMetadata"]
    if new["isTightBound"]:
        return newer
    sums = ("valueCount", "nullCount", "totalSize", "totalUncompressedSize")
    info = new | {name: old[name] + new[name] for name in sums}
    info["minValue"] = {"value": min(old["minValue"]["value"], new["minValue"]["value"])}
    info["maxValue"] = {"value": max(old["maxValue"]["value"], new["maxValue"]["value"])}
    return newer | {"ColumnStatsMetadata": info}


@dataclass
class Commit:
    instant: str
    changes: dict  # Index, then key, to a value or to None for a delete.
    paths: list = field(default_factory=list)  # What a rollback removes.
    completed: bool = False
    compacted: bool = False


class History:
    """A new table at `path` ("bucket/key") of a store, with one commit of `keys` keys."""

    def __init__(self, store, path, random, keys=60, start=0):
        self.store, self.path, self.random = store, path, random
        self.keys = [f"key-{number:04}" for number in range(keys)]
        self.schema = metadata_schema()
        self.commits = []
        self.written = set()
        self._clock = itertools.count(start)
        self._properties("", "COPY_ON_WRITE", f"metadata.partitions={','.join(INDEXES)}")
        self._properties("metadata/.hoodie/", "MERGE_ON_READ", "base.file.format=HFILE")
        for number, (index, (_, groups)) in enumerate(INDEXES.items()):
            bootstrap = f"{number:017}"
            for group in range(groups):
                self._log(index, group, bootstrap, {})
            self._complete_metadata(bootstrap, "deltacommit")
        self.commit(self.keys, deletes=0)

    def _put(self, name, data):
        self.written.add(name)
        self.store.put(f"{self.path}/.hoodie/{name}", data)
        return name

    def _delete(self, name):
        self.written.remove(name)
        self.store.delete(f"{self.path}/.hoodie/{name}")

    def _properties(self, folder, kind, setting):
        settings = "name=history", f"type={kind}", "version=9", "partition.fields=p", setting
        lines = [f"hoodie.table.{line}" for line in (*settings, "recordkey.fields=id")]
        lines += ["hoodie.timeline.layout.version=2", "hoodie.timeline.path=timeline"]
        lines += ["hoodie.datasource.write.hive_style_partitioning=true"]
        self._put(f"{folder}hoodie.properties", "\n".join(lines).encode())

    def _now(self):
        return f"{datetime(2025, 1, 1) + timedelta(seconds=next(self._clock)):%Y%m%d%H%M%S}000"

    def _log(self, index, group, instant, changes):
        name = f"metadata/{index}/.{INDEXES[index][0]}-{group:04}-0_{instant}.log.1_0-0-0"
        return self._put(name, log_file(instant, self.schema, changes))

    def _complete(self, instant, action, body=None, timeline="timeline"):
        nothing = {"partitionToWriteStats": {}, "extraMetadata": {"schema": json.dumps(ROW)}}
        name = f"{timeline}/{instant}_{self._now()}.{action}"
        return self._put(name, body or container(COMMIT, nothing))

    def _complete_metadata(self, instant, action, body=None):
        return self._complete(instant, action, body, "metadata/.hoodie/timeline")

    def _changes(self, instant, keys, deletes):
        random, locations, files = self.random, {}, {}
        for key in keys:
            partition = random.choice(PARTITIONS)
            file_id = random.choice(FILE_IDS[partition])
            files.setdefault(partition, set()).add(f"{file_id}_0-0-0_{instant}.parquet")
            placed = location(partition, file_id, len(self.commits))
            locations[key] = None if random.random() < deletes else placed
        lists = {partition: file_list(2, sorted(names)) for partition, names in files.items()}
        columns = {}
        for _ in keys:
            column, file = random.choice(COLUMNS), f"f{random.randrange(8)}"
            gone = random.random() < deletes
            columns[f"{file}/{column}"] = None if gone else stats(column, file, random)
        lists["__all_partitions__"] = file_list(1, files)
        return {"files": lists, "record_index": locations, "column_stats": columns}

    def begin(self, keys=None, deletes=0.25):
        """Writes a commit into the metadata table and leaves it pending in the data table."""
        instant = self._now()
        keys = keys or self.random.sample(self.keys, self.random.randint(1, 12))
        commit = Commit(instant, self._changes(instant, keys, deletes))
        commit.paths.append(self._put(f"timeline/{instant}.commit.requested", b""))
        for index, (_, groups) in INDEXES.items():
            for group in range(groups):
                if changes := self._share(commit.changes[index], index, group):
                    commit.paths.append(self._log(index, group, instant, changes))
        commit.paths.append(self._complete_metadata(instant, "deltacommit"))
        self.commits.append(commit)
        return commit

    def finish(self, commit):
        commit.paths.append(self._complete(commit.instant, "commit"))
        commit.completed = True
        return commit

    def commit(self, keys=None, deletes=0.25):
        return self.finish(self.begin(keys, deletes))

    @property
    def pending(self):
        return [commit for commit in self.commits if not commit.completed]

    @property
    def undoable(self):
        return [commit for commit in self.commits[1:] if not commit.compacted]

    def roll_back(self, commit, action="rollback"):
        self.commits.remove(commit)
        for name in reversed(commit.paths):
            self._delete(name)
        instant, undone = self._now(), {"commitsRollback": [commit.instant]}
        body = container(ROLLBACK, undone)
        if action == "restore":
            body = container(RESTORE, {"hoodieRestoreMetadata": {commit.instant: [undone]}})
        self._complete_metadata(instant, action, body)
        self._complete(instant, action, body)

    def compact(self, index, groups):
        """Gives these groups new base files. Like Hudi, it waits for no commit to be pending."""
        assert not self.pending
        instant, records = self._now(), self.records(index)
        for group in groups:
            name = f"metadata/{index}/{INDEXES[index][0]}-{group:04}-0_0-0-0_{instant}.hfile"
            self._put(name, hfile(self.schema, self._share(records, index, group)))
        self._complete_metadata(instant, "commit")
        for commit in self.commits:
            commit.compacted = True

    def drop(self):
        for name in sorted(self.written):
            self._delete(name)

    @staticmethod
    def _share(records, index, group):
        groups = INDEXES[index][1]
        return {key: value for key, value in records.items() if group_of(key, groups) == group}

    def records(self, index):
        """What the index holds now, from key to value."""
        state = {}
        for commit in self.commits:
            for key, value in commit.changes[index].items() if commit.completed else ():
                state[key] = merged(state.get(key), value)
        return {key: value for key, value in state.items() if value is not None}
