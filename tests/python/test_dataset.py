"""Datasets as Arrow."""

import csv
import io
import random
from datetime import date, datetime, timezone

import pyarrow as pa
import pytest

import keyhole
from support.stores import Folder


@pytest.fixture
def dataset(serve, tmp_path):
    def of(rows):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        folder = Folder(tmp_path / "origin")
        folder.put("lake/uploads/a.csv", text.getvalue().encode())
        return keyhole.Dataset("s3://lake/uploads", serve(folder).url)

    return of


def test_every_type_and_null_arrives_as_it_was_written(dataset):
    names = ["n", "a, b", "flag", "day", "seen", "zip", "note"]
    written = [
        2**62 + 1,
        0.1,
        "true",
        "2024-01-15",
        "2024-01-15 09:30:00.25",
        "007",
        '=1+"é"\r\nNA',
    ]
    uploads = dataset([names, written, [1, *[""] * 6]])
    seen = datetime(2024, 1, 15, 9, 30, 0, 250_000, timezone.utc)
    values = [*written[:2], True, date(2024, 1, 15), seen, *written[5:]]
    assert uploads.scan("n > 1").read_all().to_pylist() == [dict(zip(names, values, strict=True))]
    assert uploads.scan("n = 1", ["A, B"]).read_all().to_pylist() == [{"a, b": None}]
    assert uploads.scan("n = 1", ["n"], types={"n": "double"}).schema.types == [pa.float64()]
    nothing = uploads.scan("n < 0").read_all()
    assert (nothing.num_rows, nothing.column_names) == (0, names)
    with pytest.raises(keyhole.Error, match="absent"):
        uploads.scan("absent = 1")


def test_a_long_answer_streams_and_is_cut_only_between_rows(dataset):
    chooser = random.Random(1)
    rows = [(n, "x" + "".join(chooser.choices('"\n,a', k=20)) * 40) for n in range(4000)]
    batches = list(dataset([("n", "text"), *rows]).scan())
    assert len(batches) > 1
    assert sorted(tuple(row.values()) for batch in batches for row in batch.to_pylist()) == rows
