'''What benchmarks are written with. Each tests/bench/TOPIC.py is found by its name alone.

    @case
    def warm_key(bench):
        """The first line is the heading."""
        proxy = bench.enter(Proxy(bench.folder))
        results = bench.alternate({"keyhole": measure_ours, "peer": measure_theirs})
        bench.ratio("CPU", results["keyhole"], results["peer"], "µs", at_most=1.0)

The package `support` of the end-to-end tests can be imported too.
'''

from .bench import Bench, case, percentile, spread
from .usage import cpu_of, cpu_seconds, run_measured

__all__ = ["Bench", "case", "cpu_of", "cpu_seconds", "percentile", "run_measured", "spread"]
