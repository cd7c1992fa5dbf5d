"""Has Spark take Hudi tables through seeded random histories, and compares keyhole with Spark after
each step. Each step's table and Spark's answers are kept, so `compare` can run again without Spark.
"""

import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from random_table import RandomTable
from session import BRIEF_JVM, argument_parser, start_spark
from spark_view import describe

from support.needs import ROOT
from support.proxy import Proxy
from support.spark_tables import Comparison

# Steps are short, so starting up counts: Hudi's object sizer would launch further JVMs.
JVM = f"{BRIEF_JVM} -Xverify:none -Djol.skipHotspotSAAttach=true"
SETTINGS = {
    "spark.sql.shuffle.partitions": 1,
    "spark.default.parallelism": 1,
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.session.timeZone": "UTC",
    "hoodie.enable.data.skipping": "false",
}


def parse_arguments():
    parser = argument_parser(__doc__)
    parser.set_defaults(work=ROOT / "build/histories")
    parser.add_argument("action", nargs="?", choices=("run", "record", "compare"), default="run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one a history")
    parser.add_argument("--steps", type=int, default=12, help="of each history; default: 12")
    parser.add_argument("--script", nargs="+", default=[], help="steps to begin with, by name")
    return parser.parse_args()


def cause(error):
    return str(error).rpartition("Caused by: ")[2].partition("\n\tat ")[0][:300].replace("\n", " ")


def record(spark, arguments, seed):
    """A step that Hudi fails leaves a table worth comparing. The history ends if Hudi keeps
    failing, or Spark cannot read the table."""
    folder = arguments.work / f"{arguments.hudi}-{seed}"
    shutil.rmtree(folder, ignore_errors=True)
    table = RandomTable(spark, arguments.hudi, folder / "live", seed)
    failures_in_a_row = 0
    for number in range(arguments.steps):
        step = (arguments.script[number:] or [table.choose_step()])[0]
        began, failure = time.monotonic(), None
        try:
            getattr(table, step)()
        except Exception as error:
            failure = cause(error)
        try:
            answers = describe(table, random.Random(number)) | {"failure": failure}
        except Exception as error:
            print(f"{folder.name}: Spark cannot read after {step} ({failure}): {cause(error)}")
            break
        kept = folder / f"{number:02}-{step}"
        shutil.copytree(table.folder, kept, ignore=shutil.ignore_patterns("*.crc"))
        kept.with_suffix(".json").write_text(json.dumps(answers))
        outcome = f"Hudi failed: {failure}" if failure else f"{len(answers['keys'])} rows"
        print(f"{folder.name} {kept.name}: {outcome}; {time.monotonic() - began:.0f} s", flush=True)
        failures_in_a_row = failures_in_a_row + 1 if failure else 0
        if failures_in_a_row == 3:
            break
    shutil.rmtree(table.folder, ignore_errors=True)


def is_undoing(table):
    names = [file.name for file in table.glob(".hoodie/**/*.r*") if "metadata" not in file.parts]
    begun = {
        name[:17] for name in names if name.endswith((".restore.inflight", ".rollback.inflight"))
    }
    return bool(begun - {name[:17] for name in names if name.endswith((".restore", ".rollback"))})


def compare(work):
    """Checks every step that is kept under `work`, and returns the number of disagreements."""
    totals, steps = Counter(), Counter()
    with Proxy(work, "--timeline-ttl", "5m") as proxy, proxy.connect() as client:
        for file in sorted(work.glob("*/[0-9]*.json")):
            path, answers = file.relative_to(work).with_suffix(""), json.loads(file.read_text())
            answers["is_undoing"] = is_undoing(work / path)
            comparison = Comparison(client, str(path), answers)
            found = comparison.disagreements()
            print(*(f"{path}: {line}\n" for line in found), sep="", end="", flush=True)
            steps[path.name.partition("-")[2]] += not answers["failure"]
            totals.update(
                {
                    "histories": path.name.startswith("00"),
                    "steps": 1,
                    f"steps on {answers['hudi']}": 1,
                    "steps that Hudi failed": bool(answers["failure"]),
                    "steps with a disagreement": bool(found),
                    "disagreements": len(found),
                    "steps with a record index refused as stale": comparison.is_index_refused,
                    "filters": len(answers["where"]),
                    "slices without a match": comparison.droppable,
                    "slices dropped": comparison.dropped,
                }
            )
    print(*(f"{name}: {count:,}" for name, count in totals.items()), sep="\n")
    kinds = (f"{step} {count}" for step, count in steps.most_common())
    print("steps that Hudi completed, by kind:", ", ".join(kinds))
    if not steps:
        sys.exit(f"no step is kept under {work}")
    return totals["disagreements"]


def main():
    arguments = parse_arguments()
    arguments.work = arguments.work.resolve()
    if arguments.action != "compare":
        with (
            tempfile.TemporaryDirectory() as scratch,
            start_spark(Path(scratch), hudi=arguments.hudi, settings=SETTINGS, jvm=JVM) as spark,
        ):
            spark.sparkContext.setLogLevel("OFF")
            for seed in arguments.seeds:
                record(spark, arguments, seed)
    return 1 if arguments.action != "record" and compare(arguments.work) else 0


if __name__ == "__main__":
    sys.exit(main())
