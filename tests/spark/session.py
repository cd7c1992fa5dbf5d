"""What every Spark script starts with: its arguments, its folder and a local Spark with Hudi."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from pyspark.sql import SparkSession

from support.needs import ROOT

RELEASES = ("0.15.0", "1.0.2", "1.1.1", "1.2.0")
INSTALLED = ROOT / "build/spark"
LOCK_PROVIDER = "org.apache.hudi.client.transaction.lock.InProcessLockProvider"
STORAGE_CLASS = "keyhole.hudi.KeyholeStorage"
CONNECTOR_SETTINGS = {
    "spark.hadoop.hoodie.storage.class": STORAGE_CLASS,
    "spark.hadoop.fs.s3a.audit.enabled": "true",  # For the job's tag on S3A's own requests.
}

# For small tables, where a second compiler and collector threads cost more than they save.
BRIEF_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
LASTING_JVM = "-XX:+UseParallelGC"

SPARK_SETTINGS = {
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.hadoop.fs.s3a.path.style.access": "true",
    "spark.hadoop.fs.s3a.endpoint": "http://127.0.0.1:1",  # A bucket with no endpoint goes nowhere.
    "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
    "spark.hadoop.fs.s3a.aws.credentials.provider": (
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    ),
}
HUDI_SETTINGS = {
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "org.apache.spark.HoodieSparkKryoRegistrar",
    "spark.sql.extensions": "org.apache.spark.sql.hudi.HoodieSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.hudi.catalog.HoodieCatalog",
    "hoodie.write.lock.provider": LOCK_PROVIDER,
    # Queries use the indexes by default only from 1.0.
    "hoodie.metadata.enable": "true",
    "hoodie.enable.data.skipping": "true",
}


def argument_parser(description, hudi=True):
    """A parser with `--work` and, if `hudi`, `--hudi`."""
    script = Path(sys.argv[0]).stem
    parser = argparse.ArgumentParser(prog=f"tests/spark/run {script}", description=description)
    if hudi:
        parser.add_argument("--hudi", choices=RELEASES, default="1.1.1", help="default: 1.1.1")
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "build/spark-job",
        help="where a folder named latest keeps MinIO's data and the ledgers",
    )
    return parser


def fresh_folder(arguments):
    work = arguments.work.resolve() / "latest"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    return work


def hudi_bundle(release):
    """The release's jar, which Maven fetches on first use."""
    name, folder = "hudi-spark3.5-bundle_2.12", INSTALLED / "hudi"
    jar = folder / f"{name}-{release}.jar"
    if not jar.exists():
        options = [f"-Dartifact=org.apache.hudi:{name}:{release}", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "-q", "-B", "dependency:copy", *options], check=True)
    return jar


def connector_jar():
    """The jar of clients/java, which Maven builds if a source file is newer."""
    project = ROOT / "clients/java"
    jar = project / "target/keyhole-hudi.jar"
    changed = max(file.stat().st_mtime for file in project.glob("*/src/main/**/*"))
    if not jar.exists() or jar.stat().st_mtime < changed:
        subprocess.run(["mvn", "-q", "-B", "-f", project, "package", "-DskipTests"], check=True)
        jar.touch()
    return jar


def use_connector(spark, is_on):
    """Turns the jar on or off in a running session."""
    hadoop = spark._jsc.hadoopConfiguration()
    hadoop.unset("hoodie.io.factory.class")
    hadoop.unset("hoodie.storage.class")
    if is_on:
        hadoop.set("hoodie.storage.class", STORAGE_CLASS)


def bucket_settings(bucket, url, credentials):
    return {
        f"fs.s3a.bucket.{bucket}.endpoint": url,
        f"fs.s3a.bucket.{bucket}.access.key": credentials.key_id,
        f"fs.s3a.bucket.{bucket}.secret.key": credentials.secret,
    }


def configure_hadoop(spark, settings):
    """Changes a running session. S3A reads a bucket's settings when it first uses the bucket."""
    for name, value in settings.items():
        spark._jsc.hadoopConfiguration().set(name, str(value))


def start_spark(work, endpoints=None, hudi="1.1.1", jars=(), settings=None, jvm=BRIEF_JVM):
    """A session on two cores, to use in a `with`. A process can start only one.

    `endpoints` maps buckets to their (URL, credentials). `hudi` may be None.
    """
    s3a = [*INSTALLED.glob("jars/hadoop-aws-*.jar"), *INSTALLED.glob("jars/aws-*.jar")]
    jars = [*([hudi_bundle(hudi)] if hudi else []), *jars]
    chosen = SPARK_SETTINGS | (HUDI_SETTINGS if hudi else {})
    chosen |= {
        "spark.driver.extraClassPath": ":".join(map(str, s3a)),
        "spark.jars": ",".join(map(str, jars)),
        "spark.driver.extraJavaOptions": f"-Dderby.system.home={work} {jvm}",
        "spark.local.dir": work / "scratch",
        "spark.sql.warehouse.dir": work / "warehouse",
    }
    for bucket, endpoint in (endpoints or {}).items():
        chosen |= {f"spark.hadoop.{k}": v for k, v in bucket_settings(bucket, *endpoint).items()}
    chosen = {"spark.master": "local[2]", "spark.app.name": "keyhole"} | chosen | (settings or {})
    spark = SparkSession.builder.config(map={k: str(v) for k, v in chosen.items()}).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark
