"""CSV datasets at an origin, and their projections."""

import json
from dataclasses import dataclass
from pathlib import Path

from .client import url
from .process import keyhole

DATASET = "lake/uploads"


@dataclass
class Dataset:
    origin: object
    store: object

    def put(self, name, content):
        self.origin.put(
            f"{DATASET}/{name}", content.encode() if isinstance(content, str) else content
        )

    def delete(self, name):
        self.origin.delete(f"{DATASET}/{name}")

    def project(self, *flags, status=0):
        places = "--origin", self.origin.location, "--projections", self.store
        command = "project", f"s3://{DATASET}", "--csv", *places, *flags
        return keyhole(*command, status=status, env=self.origin.env)

    def listed(self):
        lines = map(json.loads, self.project("--list").stdout.splitlines())
        return {line["name"]: line for line in lines}

    def files(self, pattern="*.hfile"):
        return sorted(Path(self.store).rglob(pattern))


def ask(proxy, verb="rows", **query):
    return proxy.get(url(DATASET, dataset=verb, **query))


def rows(proxy, **query):
    """The rows as tuples, in an order that does not depend on where they were read from."""
    return in_any_order(tuple(row.values()) for row in ask(proxy, **query).ok().lines())


def in_any_order(rows):
    return sorted(rows, key=repr)


def numbered(first, count):
    """A file of `count` rows that do not compress to nothing."""
    lines = (f"{n},{n % 7},{hash((n, 1)):x}z\n" for n in range(first, first + count))
    return "id,kind,note\n" + "".join(lines)
