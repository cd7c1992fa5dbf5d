"""Building projections, and checking answers against the history that made the table."""

import json
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .client import url
from .history import History
from .process import binary, environment, keyhole

TABLE = "lake/t"
BY_FILE = "partition,file_id"


@dataclass
class Site:
    """An origin, and a store of projections for its table."""

    origin: object
    store: object
    table: str = TABLE

    def command(self, *flags):
        places = "--origin", self.origin.location, "--projections", self.store
        return ["project", f"s3://{self.table}", *map(str, places + flags)]

    def project(self, *flags, status=0, env=None):
        return keyhole(*self.command(*flags), status=status, env=self.origin.env | (env or {}))

    def build(self, index="record_index", by=None, *flags):
        return self.project("--index", index, *(("--by", by) if by else ()), *flags).stderr

    def start_build(self, *flags, **options):
        command = [binary(), *self.command("--index", "record_index", *flags)]
        env = environment(self.origin.env)
        return subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True, **options)

    def listed(self):
        lines = map(json.loads, self.project("--list").stdout.splitlines())
        return {line["name"]: line for line in lines}

    def files(self, pattern="*"):
        return sorted(path for path in Path(self.store).rglob(pattern) if path.is_file())

    def ask(self, proxy, index="record_index", **query):
        return proxy.get(url(self.table, hudi="records", index=index, **(query or {"prefix": ""})))


def folder_site(folder, tmp_path):
    (tmp_path / "projections").mkdir()
    return Site(folder, tmp_path / "projections")


def s3_site(origin):
    """Here a build can be stopped, and a read spoiled, at each call."""
    origin.store.create_bucket("store")
    return Site(origin, "s3://store/some/prefix")


def usual_history(site):
    """The record index has a base file and a log in each group."""
    history = History(site.origin, TABLE, random.Random(1))
    history.compact("record_index", range(3))
    history.commit(history.keys[::2])
    return history


def outcome(response):
    headers = response.ok().headers
    return headers.get("x-keyhole-projection-reason") or headers["x-keyhole-projection"]


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(part) for name, part in value.items() if part is not None}


def check(site, proxy, history, index="record_index", keep=lambda value: True, **query):
    """Asserts that the answer is the history's, in key order, and returns the outcome."""
    response = site.ask(proxy, index, **query).ok()
    response.cost.checked()
    keys = query.get("key")
    expected = [
        {"key": key, "value": value | {"key": key}}
        for key, value in sorted(history.records(index).items())
        if keep(value) and (keys is None or key in keys)
    ]
    assert list(map(without_nulls, response.lines())) == expected
    return outcome(response)
