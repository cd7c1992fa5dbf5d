"""The real Hudi tables."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from .needs import data_folder

NAMES = (
    "cow_v6_overwrite",
    "cow_v9_txns_complex_key",
    "cow_v9_txns_unpartitioned",
    "mor_v6_all_types",
    "mor_v8_native_prerelease",
    "mor_v8_trips",
    "mor_v9_lance",
    "mor_v9_no_metadata",
    "mor_v9_overwrite",
    "mor_v9_rollback",
    "mor_v9_timestamp_partitions",
    "mor_v9_txns",
)


@dataclass(frozen=True)
class Table:
    name: str
    folder: Path  # The table's base path, which holds .hoodie.

    @property
    def expected(self):
        """The answers that come with the table."""
        return json.loads((data_folder() / f"tables/{self.name}.json").read_text())


def unzip(name, folder):
    """Unpacks a table so that `folder` is its base path."""
    with zipfile.ZipFile(data_folder() / f"tables/{name}.zip") as archive:
        for member in archive.infolist():
            top, _, rest = member.filename.partition("/")
            if top != "__MACOSX" and rest:
                member.filename = rest
                archive.extract(member, folder)
    return Table(name, Path(folder))
