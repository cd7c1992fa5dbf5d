"""A running case: its settings, its resources and its report, which is Markdown."""

import contextlib
import math
import random
import statistics
import tempfile
from pathlib import Path

CASES = {}


def case(function):
    """Registers `function(bench)` as the case TOPIC.FUNCTION."""
    CASES[f"{function.__module__}.{function.__name__}"] = function
    return function


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def _number(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def spread(values, unit=""):
    """The median and the extremes, as text."""
    low, middle, high = (_number(f(values)) for f in (min, statistics.median, max))
    return f"{middle}{unit} ({low} to {high})"


class Bench(contextlib.ExitStack):
    """`folder` is empty and temporary; a load lasts `seconds` and is repeated `rounds` times."""

    def __init__(self, rounds, seconds):
        super().__init__()
        self.rounds, self.seconds = rounds, seconds
        self.folder = Path(self.enter(tempfile.TemporaryDirectory(prefix="keyhole-bench-")))
        self.missed = []

    def enter(self, resource):
        """Enters a context, such as a server, until the case ends."""
        return self.enter_context(resource)

    def alternate(self, measures):
        """Takes each named measure once a round, so that a noisy moment touches them all.

        The order is shuffled, since whichever follows an idle spell finds the machine cold.
        """
        chooser, names = random.Random(1), list(measures)
        orders = (chooser.sample(names, len(names)) for _ in range(self.rounds))
        rounds = [{name: measures[name]() for name in order} for order in orders]
        return {name: [results[name] for results in rounds] for name in measures}

    def table(self, header, rows):
        cells = [[_number(value) for value in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        print()
        for row in cells:
            print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
        print()

    def note(self, text):
        print(f"- {text}")

    def target(self, text, met):
        self.note(f"{text}: {'met' if met else 'MISSED'}")
        if not met:
            self.missed.append(text)

    def ratio(self, label, ours, theirs, unit, at_most=None):
        """Reports two series of one `alternate`; the target is for the median of their ratios."""
        ratios = [mine / peer for mine, peer in zip(ours, theirs, strict=True)]
        figures = (f"{_number(statistics.median(series))} {unit}" for series in (ours, theirs))
        text = f"{label}: {' against '.join(figures)}, {spread(ratios, '×')}"
        if at_most is None:
            self.note(text)
        else:
            self.target(f"{text}; at most {at_most}×", statistics.median(ratios) <= at_most)
