"""`keyhole audit` on a million records."""

import json
import random
import statistics

from rig import case, run_measured
from support.client import url
from support.metering import access_line
from support.process import binary
from support.proxy import Proxy
from support.samples import INDEX, text_file
from support.stores import Folder

NAME = "x.hfile"


def real_ledger_lines(bench):
    """Records of uncached lookups of 1 to 8 keys: the kind that is most work to replay."""
    file, choose = text_file(), random.Random(1)
    folder = Folder(bench.folder / "origin")
    folder.put(INDEX, file.data)
    with Proxy(folder, "--cache-size", 0, ledger=True) as proxy:
        for _ in range(200):
            proxy.get(url(INDEX, key=choose.sample(file.keys, choose.randint(1, 8)))).ok()
        proxy.stop()
        return proxy.ledger_path.read_text().splitlines(keepends=True)


def store_logs():
    """A GET in each of the other formats: what precedes the records, a record, and what follows."""
    time, key = "2025-03-01T00:00:00Z", INDEX.removeprefix("lake/")
    event = {"eventVersion": "1.10", "eventTime": time, "eventSource": "s3.amazonaws.com"}
    event |= {"eventName": "GetObject", "requestParameters": {"bucketName": "lake", "key": key}}
    event |= {"additionalEventData": {"bytesTransferredOut": 5}}
    api = {"name": "GetObject", "bucket": "lake", "object": key, "statusCode": 200, "tx": 5}
    return {
        "CloudTrail, as one line": (
            '{"Records":[',
            [json.dumps(event) + ","],
            '{"eventSource":"sts"}]}',
        ),
        "MinIO": ("", [json.dumps({"time": time, "api": api}) + "\n"], ""),
        "Athena": (
            "bucket_name,requestdatetime,operation,key,httpstatus,bytessent\n",
            [f'"lake","01/Mar/2025:00:00:00 +0000","REST.GET.OBJECT","{key}","200","5"\n'],
            "",
        ),
        "Google": (
            "time_micros,cs_method,cs_uri,sc_status,sc_bytes,cs_bucket,cs_object\n",
            [f'"1741597200000000","GET","/{INDEX}","200","5","lake","{key}"\n'],
            "",
        ),
    }


def measure(bench, source, count):
    """Audits `count` records. Every two name a new object, so nothing can be kept for each."""
    start, lines, end = source
    path = bench.folder / "records"
    with path.open("w") as records:
        records.write(start)
        for n in range(count):
            records.write(lines[n % len(lines)].replace(NAME, f"{n // 2}.hfile"))
        records.write(end)
    command = (binary(), "audit", "--json", "--top", 10, "--prices", "s3-cross-region", path)
    runs = [run_measured(*command) for _ in range(bench.rounds)]
    assert json.loads(runs[0].stdout)["total"]["requests"] == count
    cpu, peak = statistics.median(run.cpu for run in runs), max(run.peak_memory for run in runs)
    return path.stat().st_size / 2**20, cpu, peak / 2**20


@case
def million_records(bench):
    """CPU seconds and peak memory of an audit."""
    log = [access_line(key=INDEX, second=60 * n, sent=n) for n in range(200)]
    sources = {"ledger": ("", real_ledger_lines(bench), ""), "access log": ("", log, "")}
    sources |= store_logs()
    counts = (100_000, 1_000_000)
    results = {(s, n): measure(bench, source, n) for s, source in sources.items() for n in counts}
    header = ("source", "records", "input MiB", "CPU s", "peak MiB")
    bench.table(header, [[*name, *figures] for name, figures in results.items()])
    for source in sources:
        (_, tenth, before), (_, cpu, after) = (results[source, count] for count in counts)
        bench.target(f"{source}: a million records in at most 10 s of CPU", cpu <= 10)
        bench.target(f"{source}: ten times the records in 13 times the CPU", cpu <= 13 * tenth)
        bench.target(f"{source}: ten times the records in 10% more memory", after <= 1.1 * before)
