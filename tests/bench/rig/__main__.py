"""Runs benchmarks on loopback, each beside its peer. Exits with 3 if a target is missed."""

import argparse
import importlib
import os
import re
import resource
import sys
from pathlib import Path

import pytest

from support.process import isolate_aws_clients

from .bench import CASES, Bench


def parse_arguments():
    listing = "\n".join(f"  {name:28} {heading(name)}" for name in CASES)
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog=f"cases:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="TOPIC.NAME, or either part")
    parser.add_argument("--rounds", type=int, default=5, help="repeats of each measure (5)")
    parser.add_argument("--seconds", type=int, default=2, help="length of each load (2)")
    arguments = parser.parse_args()
    if unknown := [word for word in arguments.cases if not select([word])]:
        parser.error(f"no case {unknown[0]}; --help lists them")
    return arguments


def heading(name):
    return (CASES[name].__doc__ or name).splitlines()[0].rstrip(".")


def select(words):
    return [name for name in CASES if not words or {name, *name.split(".")} & set(words)]


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"


def main():
    for topic in sorted(Path(__file__).parents[1].glob("*.py")):
        importlib.import_module(topic.stem)
    arguments = parse_arguments()
    isolate_aws_clients()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{describe_machine()}; medians of {arguments.rounds} rounds, extremes in brackets.")
    missed = []
    for name in select(arguments.cases):
        print(f"\n## {heading(name)} (`{name}`)\n")
        with Bench(arguments.rounds, arguments.seconds) as bench:
            try:
                CASES[name](bench)
            except pytest.skip.Exception as reason:
                bench.note(f"skipped: {reason}")
        missed += [name] * bool(bench.missed)
    if missed:
        print(f"\nTargets were missed in {', '.join(missed)}.")
    return 3 if missed else 0


sys.exit(main())
