"""Checks that `keyhole measure` points an unedited Spark program at its proxy."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession
from session import BRIEF_JVM, INSTALLED

from support.process import keyhole
from support.stores import Folder


def count_lines(work):
    """The measured program, which names no endpoint."""
    s3a = [*INSTALLED.glob("jars/hadoop-aws-*.jar"), *INSTALLED.glob("jars/aws-*.jar")]
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, s3a)),
        "spark.driver.extraJavaOptions": BRIEF_JVM,
        "spark.sql.warehouse.dir": str(work),
        "spark.ui.enabled": "false",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        # Without the setting, S3A would go to AWS.
        assert spark.conf.get("spark.hadoop.fs.s3a.endpoint") == os.environ["AWS_ENDPOINT_URL"]
        print(spark.read.text("s3a://lake/lines.txt").count())


def main():
    parser = argparse.ArgumentParser(prog="tests/spark/run measure", description=__doc__)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    if work := parser.parse_args().inside:
        count_lines(work)
        return
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        folder = Folder(work / "origin")
        folder.put("lake/lines.txt", b"line\n" * 1000)
        flags = ("--origin", folder.location, "--save", work / "run.json")
        env = {name: os.environ.get(name) for name in ("PYTHONPATH", "SPARK_LOCAL_IP", "JAVA_HOME")}
        command = (sys.executable, __file__, "--inside", work)
        result = keyhole("measure", *flags, "--", *command, env=env, timeout=600)
        total = json.loads((work / "run.json").read_text())["total"]
    assert result.stdout.split()[-1] == "1000", result.stdout
    assert total["bytes_selected"] == 5000, total
    print(f"Spark read its file through the proxy, in {total['calls']} calls.")


if __name__ == "__main__":
    main()
