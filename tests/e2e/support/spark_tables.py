"""Compares keyhole's answers about a table with Spark's, which are a JSON object of:

slices         partition, file_id, base_file and log_files of each, from Hudi's file system view
slices_as_of   the same as it was when each savepoint was made
keys           [key, partition, file id] of every row
restored       whether it was ever restored, which may leave its record index out of date
is_undoing     whether a rollback or restore is pending, which may too
written_keys   every key that was ever written, deleted ones too
where          for each filter, the [partition, file id] of each slice that holds a match
uncommitted    files of killed writers, which a version 6 listing cannot tell from committed ones
"""

import operator
import re
from pathlib import PurePosixPath

from .client import url


def file_name(path):
    return path and PurePosixPath(path).name


def instant_of(name):
    return re.search(r"_(\d{17})\.", name)[1]


def hold_the_same_past(now, then):
    """Whether the files that are given now for a savepoint have the rows of those that it had.

    Version 6 names a log after its slice. So later writes add logs, whose blocks a reader skips,
    and logs may have been waiting for a base file that has since replaced the older files.
    """
    if not now or not then:
        return now == then
    has_waited = any(name[0] == "." and instant_of(name) == instant_of(now[0]) for name in then)
    if has_waited and now[0] not in then:
        then = [now[0], *(name for name in then if instant_of(name) == instant_of(now[0]))]
    slices = {instant_of(name) for name in then if name[0] != "." or name == then[0]}
    return now[: len(then)] == then and all(instant_of(log) in slices for log in now[len(then) :])


class Comparison:
    """`client` is a connection to a proxy that serves the table at `path` ("bucket/key")."""

    def __init__(self, client, path, spark):
        self.client, self.path, self.spark = client, path, spark
        self.dropped = self.droppable = 0
        self.is_index_refused = False

    def disagreements(self):
        """One line for each. A refusal is one too."""
        found = []
        for check in (self.slices, self.savepoints, self.locations, self.filters, self.sync):
            try:
                found += check()
            except AssertionError as refusal:
                found.append(f"{check.__name__}: {refusal!s:.400}")
        return found

    def ask(self, verb, **params):
        return self.client.get(url(self.path, hudi=verb, **params))

    def _by_group(self, slices):
        ignored = set(self.spark.get("uncommitted", ()))
        groups = {}
        for found in slices:
            names = map(file_name, (found["base_file"], *found["log_files"]))
            files = [name for name in names if name and name not in ignored]
            if files := [name for name in files if not name.endswith(".cdc")]:
                groups[found["partition"], found["file_id"]] = files
        return groups

    def _compare_slices(self, theirs, agree=operator.eq, **params):
        ours, theirs = (
            self._by_group(self.ask("files", **params).ok().lines()),
            self._by_group(theirs),
        )
        return [
            f"files {params}: {group} is {ours.get(group)}, in Spark {theirs.get(group)}"
            for group in sorted(ours.keys() | theirs.keys())
            if not agree(ours.get(group), theirs.get(group))
        ]

    def slices(self):
        return self._compare_slices(self.spark["slices"])

    def savepoints(self):
        savepoints = self.spark.get("slices_as_of", {}).items()
        return [
            line
            for at, then in savepoints
            for line in self._compare_slices(then, hold_the_same_past, as_of=at)
        ]

    def locations(self):
        theirs = {tuple(row) for row in self.spark["keys"]}
        keys = {key for key, _, _ in theirs} | set(self.spark.get("written_keys", ()))
        answer = self.client.post(url(self.path, hudi="locate"), "\n".join(keys))
        if answer.status == 400 and b"record_index" in answer.body:
            return []
        self.is_index_refused = answer.status == 409 and any(
            self.spark.get(cause) for cause in ("restored", "is_undoing")
        )
        if self.is_index_refused:
            return []
        ours = {(line["key"], line["partition"], line["file_id"]) for line in answer.ok().lines()}
        # Where Hudi has written a key twice into one partition, its index names one of the rows.
        found = {row[:2] for row in ours & theirs}
        lost = {row for row in theirs if row[:2] not in found}
        return [
            f"locate: {len(wrong)} {what}, such as {min(wrong)}"
            for what, wrong in (("rows not found", lost), ("too many", ours - theirs))
            if wrong
        ]

    def filters(self):
        found, total = [], len(self.ask("files").ok().lines())
        for where, groups in self.spark["where"].items():
            lines = self.ask("files", where=where).ok().lines()
            kept = {(line["partition"], line["file_id"]) for line in lines}
            if lost := set(map(tuple, groups)) - kept:
                found.append(f"files where {where:.80}: drops {sorted(lost)}")
            self.dropped += total - len(kept)
            self.droppable += total - len(groups)
        return found

    def sync(self):
        """Hudi wrote the table and nobody damaged it, so at most an index is out of date."""
        answer = self.ask("sync", validate="true").ok()
        report = answer.json()
        if bool(report.pop("unsynced")) != self.is_index_refused:
            return [f"sync: {answer.json()} does not fit the answer of locate"]
        ignored = self.spark.get("uncommitted", ())
        report["extra"] = [path for path in report["extra"] if file_name(path) not in ignored]
        found = [f"sync: {name} {names}" for name, names in report.items() if names]
        if answer.headers["x-keyhole-source"] == "metadata+timeline":
            found.append("sync: the metadata table is said to lag")
        return found
