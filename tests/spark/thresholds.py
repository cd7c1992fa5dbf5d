"""Measures what the jar's two thresholds trade, on one base file of the large table's record index
behind a 30 ms origin: the gap for a few keys, and a lookup against a download for many. keyhole's
cache is empty each time."""

import json
import random
import statistics
import time

from large_table import built, distant_origin
from session import (
    LASTING_JVM,
    argument_parser,
    bucket_settings,
    configure_hadoop,
    connector_jar,
    fresh_folder,
    start_spark,
    use_connector,
)

from support.process import free_port, keyhole
from support.proxy import Proxy
from support.stores import ORIGIN_CREDENTIALS, Minio

KEY = "trips/.hoodie/metadata/record_index/base.hfile"
GAPS = ("0", "1MiB", "auto")
REPEATS = 3


def look_up(spark, bucket, keys):
    """Seconds for one call of the reader that Hudi's metadata table would use."""
    jvm = spark._jvm
    hudi = jvm.org.apache.hudi
    path = hudi.storage.StoragePath(f"s3a://{bucket}/{KEY}")
    conf = hudi.hadoop.fs.HadoopFSUtils.getStorageConfWithCopy(spark._jsc.hadoopConfiguration())
    factory = hudi.io.storage.HoodieIOFactory.getIOFactory(
        hudi.storage.HoodieStorageUtils.getStorage(path, conf)
    ).getReaderFactory(hudi.common.model.HoodieRecord.HoodieRecordType.AVRO)
    config = hudi.common.config.HoodieConfig()
    config.setValue("hoodie.hfile.block.cache.enabled", "false")
    listed = jvm.java.util.Collections.list(jvm.java.util.StringTokenizer(" ".join(keys)))
    began = time.monotonic()
    records = factory.getFileReader(config, path).getRecordsByKeysIterator(listed)
    assert jvm.scala.collection.JavaConverters.asScalaIterator(records).size() == len(keys)
    return time.monotonic() - began


def measure(spark, origin, address, bucket, keys):
    """Bytes between the job and its storage, origin calls, origin bytes and seconds."""
    use_connector(spark, bucket != "download")
    with Proxy(origin, "--listen", address, ledger=True) as proxy:
        origin.reset()
        seconds = look_up(spark, bucket, keys)
        answers = sum(record["bytes_sent"] for record in proxy.ledger())
    origin.settle()
    moved = answers + len(json.dumps(keys, separators=",:")) if answers else origin.served[1]
    return moved, *origin.served, seconds


def main():
    arguments = argument_parser(__doc__).parse_args()
    work, address = fresh_folder(arguments), f"127.0.0.1:{free_port()}"
    with (
        Minio(work) as minio,
        distant_origin(minio) as origin,
        start_spark(work, hudi=arguments.hudi, jars=[connector_jar()], jvm=LASTING_JVM) as spark,
    ):
        file = min(built(spark, arguments.hudi).glob(".hoodie/metadata/record_index/*.hfile"))
        lines = keyhole("get", file, "--prefix", "").stdout.splitlines()
        every = [line.split('"', 4)[3] for line in lines]
        buckets = {"download": "download"} | {f"gap={gap}": f"gap-{gap.lower()}" for gap in GAPS}
        for way, bucket in buckets.items():
            minio.put(f"{bucket}/{KEY}", file.read_bytes())
            settings = bucket_settings(bucket, origin.location, ORIGIN_CREDENTIALS)
            ours = f"fs.s3a.bucket.{bucket}.keyhole"
            settings[f"{ours}.endpoint"] = f"http://{address}"
            settings[f"{ours}.gap"] = way.removeprefix("gap=")
            settings[f"{ours}.download.threshold"] = 100
            configure_hadoop(spark, settings)
            measure(spark, origin, address, bucket, every[::100])  # The JVM warms up.

        print(f"{len(every):,} keys in {file.stat().st_size:,} bytes\n")
        print("| Keys | Way | Bytes to and from the job | Origin calls | Origin bytes | Seconds |")
        print("|---:|---|---:|---:|---:|---:|")
        for count in (10, 100, 10_000, 50_000, 100_000, 200_000):
            keys = sorted(random.Random(count).sample(every, count))
            for way in buckets if count <= 100 else ("download", "gap=0"):
                runs = [measure(spark, origin, address, buckets[way], keys) for _ in range(REPEATS)]
                moved, calls, size, seconds = map(statistics.median_low, zip(*runs, strict=True))
                print(f"| {count:,} | {way} | {moved:,} | {calls} | {size:,} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
