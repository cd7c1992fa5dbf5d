"""Asking table queries, and changing copies of real tables as writers and failures would."""

import json
from pathlib import PurePosixPath

import fastavro

from . import tables
from .client import url
from .hfile import HFile


def ask(proxy, table, verb, **params):
    return proxy.get(url(f"lake/{table.name}", hudi=verb, **params))


def copy(name, folder):
    """A real table in a `Folder` origin, free to be changed."""
    return tables.unzip(name, folder.location / "lake" / name)


def slices(lines):
    """The lines of `files`, as {(partition, file id): (instant, base name, log names)}."""
    found = {
        (line["partition"], line["file_id"]): (
            line["instant"],
            line["base_file"] and PurePosixPath(line["base_file"]).name,
            [PurePosixPath(log).name for log in line["log_files"]],
        )
        for line in lines
    }
    assert len(found) == len(lines), "a slice is given twice"
    return found


def expected_slices(table):
    return {
        (partition, file_id): (
            found["base_instant"],
            found["base_file"],
            found.get("log_files", []),
        )
        for partition, groups in table.expected["latest_file_slices"].items()
        for file_id, found in groups.items()
    }


def timeline(table, metadata=False):
    folder = table.folder / (".hoodie/metadata/.hoodie" if metadata else ".hoodie")
    return folder / "timeline" if (folder / "timeline").is_dir() else folder


def completed(table, metadata=False):
    """The files of completed commits by their time, oldest first."""
    files = sorted(timeline(table, metadata).glob("[0-9]*commit"))
    return {file.name.partition(".")[0].partition("_")[0]: file for file in files}


def body(file):
    if not file.read_bytes().startswith(b"Obj\x01"):
        return json.loads(file.read_bytes())
    with file.open("rb") as stream:
        return next(fastavro.reader(stream))


def erase(table, time, metadata=False):
    """Removes every trace of an instant from a timeline."""
    for file in timeline(table, metadata).glob(f"{time}[._]*"):
        file.unlink()


def add_instant(table, time, action, content):
    """Completes an instant on the data timeline alone."""
    is_old = timeline(table).name == ".hoodie"
    name = f"{time}.{action}" if is_old else f"{time}_{int(time) + 1}.{action}"
    (timeline(table) / name).write_text(json.dumps(content))


def set_property(table, name, value):
    with (table.folder / ".hoodie/hoodie.properties").open("a") as properties:
        properties.write(f"\n{name}={value}\n")


def index_files(table, index, pattern):
    """Files of the index, oldest first."""
    found = (table.folder / ".hoodie/metadata" / index).glob(pattern)
    by_time = sorted(found, key=lambda file: file.name.partition(".log")[0].rpartition("_")[2])
    return [file for file in by_time if file.suffix != ".crc"]


def base_hfiles(table):
    for file in sorted((table.folder / ".hoodie/metadata").glob("*/*.hfile")):
        yield file, HFile(file.read_bytes())
