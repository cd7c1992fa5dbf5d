"""Statistics that several commits wrote for one key never merge into bounds that are too narrow."""

import random

import pytest

from support.client import url
from support.history import History, stats
from support.hudi_files import record


class Scripted(History):
    """Each commit adds `bounds` to the statistics of one key. They may be longs or doubles."""

    bounds = None

    def _changes(self, instant, keys, deletes):
        changes = super()._changes(instant, keys, deletes)
        if self.bounds:
            value = stats("fare", "f", self.random)
            wrapper = "LongWrapper" if isinstance(self.bounds[0], int) else "DoubleWrapper"
            low, high = ((wrapper, {"value": bound}) for bound in self.bounds)
            value["ColumnStatsMetadata"] |= {
                "minValue": low,
                "maxValue": high,
                "isTightBound": False,
            }
            changes["column_stats"] = {"k": value}
        return changes

    def allow_doubles(self):
        (payload,) = (f for f in self.schema["fields"] if f["name"] == "ColumnStatsMetadata")
        fields = {field["name"]: field["type"] for field in payload["type"][1]["fields"]}
        fields["minValue"].append(record("DoubleWrapper", value="double"))
        fields["maxValue"].append("DoubleWrapper")


@pytest.mark.parametrize(
    ("written", "merged"),
    [
        ([(1, 100), (5, 6), (0, 7)], [{"value": 0}, {"value": 100}]),
        ([(1, 100), (5.5, 6.5)], [None, None]),
        ([(1, 100), (5.5, 6.5), (7.5, 8.5)], [None, None]),
    ],
)
def test_bounds_of_another_type_are_not_dropped(serve, folder, written, merged):
    history = Scripted(folder, "lake/t", random.Random(1))
    history.allow_doubles()
    for bounds in written:
        history.bounds = bounds
        history.commit()
    answer = serve(folder).get(url("lake/t", hudi="records", index="column_stats", key="k"))
    found = answer.ok().json()["value"]["ColumnStatsMetadata"]
    assert [found["minValue"], found["maxValue"]] == merged
