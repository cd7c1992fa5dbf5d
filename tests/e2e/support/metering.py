"""Ledgers and access logs to audit, and readers of what the meter publishes."""

import json
import re
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

from .client import Client
from .needs import ROOT
from .process import free_port, keyhole

START = datetime(2025, 3, 1, tzinfo=timezone.utc)

# Text that would break out of a page, a spreadsheet, a label or a terminal if it were let.
HOSTILE = "=1+2\"'</td></title><script>document.title='ran'</script><img src=x>\\"


def ledger_line(key="t/data.parquet", second=0, size=1000, **fields):
    """One GET of `size` bytes, unless `fields` say otherwise."""
    time = (START + timedelta(seconds=second)).isoformat(timespec="milliseconds")
    record = {"v": 1, "time": time, "op": "GetObject", "bucket": "lake", "key": key, "calls": 1}
    record |= dict.fromkeys(("bytes_transferred", "bytes_selected", "bytes_sent"), size)
    return json.dumps(record | fields, separators=(",", ":")) + "\n"


def access_line(operation="REST.GET.OBJECT", key="t/data.parquet", second=0, sent=0, size=0):
    """A line in the format that AWS documents, with the fields that it had in 2025."""
    time = (START + timedelta(seconds=second)).strftime("%d/%b/%Y:%H:%M:%S %z")
    is_listing = operation == "REST.GET.BUCKET"
    target = f"/?list-type=2&prefix={quote(key, safe='')}" if is_listing else f"/{quote(key)}"
    return (
        f"79a59df900b949e5 lake [{time}] 192.0.2.3 arn:aws:iam::123456789012:user/etl 3E57427F "
        f"{operation} {'-' if is_listing else quote(quote(key))} "
        f'"{operation.split(".")[1]} {target} HTTP/1.1" 200 - {sent or "-"} {size or "-"} 70 10 '
        '"-" "Hadoop 3.4.1, aws-sdk-java/2.24.6" - s9lzHYrFp76ZVxRc= SigV4 TLS_AES_128_GCM_SHA256 '
        "AuthHeader lake.s3.us-east-1.amazonaws.com TLSv1.3 - - us-east-1\n"
    )


def audit(*args, **options):
    return json.loads(keyhole("audit", "--json", *args, **options).stdout)


def spent(totals):
    """Calls and bytes, to compare with `Origin.served`."""
    return totals["calls"], totals["bytes_transferred"]


def rows(report, dimension):
    return {row["name"]: row for row in report[f"by_{dimension}"]}


def documented(page, language):
    """The first code block in this language on a page of the manual."""
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


class Admin(Client):
    """A client of the admin listener of a proxy that is started with `flags`."""

    def __init__(self):
        super().__init__(free_port())
        self.flags = ("--admin-listen", f"127.0.0.1:{self.port}")

    def metrics(self):
        """Each sample's value, by its name and labels without the prefix `keyhole_`."""
        lines = self.get("/metrics").ok().body.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("keyhole_"): float(value) for name, _, value in samples}

    def total(self, family):
        return sum(v for name, v in self.metrics().items() if name.partition("{")[0] == family)
