"""dataset=rows and dataset=schema on the files themselves."""

import gzip
import json
import os

import pytest
import zstandard

from support.access import section
from support.client import url
from support.datasets import DATASET, Dataset, ask, numbered, rows
from support.signing import Credentials

CLEAN = 'id,city,fare\n1,Pune,1.5\n2,"Zürich, ""ZH""",20.25\n3,,\n'
ROWS = [(1, "Pune", 1.5), (2, 'Zürich, "ZH"', 20.25), (3, None, None)]


@pytest.fixture
def dataset(folder):
    return Dataset(folder, None)


def delimited(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"ich{delimiter}", "ich,")


SAVED = {
    "clean": CLEAN,
    "semicolons": delimited(";"),
    "decimal commas": delimited(";").replace(".", ","),
    "tabs": delimited("\t"),
    "bars": delimited("|"),
    "sep line": "sep=;\n" + delimited(";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": delimited("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Trips\n" + CLEAN,
    "title with a comma": "Trips, March\n\n" + CLEAN,
    "padded title": "Trips,,\n,,\n" + CLEAN,
    "comment": "# one, two, three\n" + CLEAN,
    "spaces": delimited(" , ").replace("ich, ", "ich, "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "zstd": zstandard.compress(CLEAN.encode()),
}


def test_files_as_people_save_them_give_the_same_rows(serve, folder, dataset):
    proxy = serve(folder)
    for name, content in SAVED.items():
        dataset.put("a.csv", content)
        answer = ask(proxy).ok().lines()
        assert [tuple(row.values()) for row in answer] == ROWS, name
        assert list(answer[0]) == ["id", "city", "fare"], name
    for number, content in enumerate(SAVED.values()):
        dataset.put(f"b/{number}", content)
    dataset.put("c.csv", 'FARE,id,city\n1.5,1,Pune\n20.25,2,"Zürich, ""ZH"""\n,3,\n')
    assert rows(proxy) == sorted(ROWS * (len(SAVED) + 2))


def test_hidden_empty_and_rowless_files_are_passed_over(serve, folder, dataset):
    for name in "_SUCCESS", ".a.csv.crc", "_temporary/0/part", "x/.hidden/part":
        dataset.put(name, b"\0\1\2")
    dataset.put("0-empty", b"")
    dataset.put("1-blank", "\n\n")
    dataset.put("2-header", "id,city,fare\n")
    dataset.put("3-rows", CLEAN)
    assert rows(serve(folder)) == ROWS


def test_types_are_inferred_and_can_be_declared(serve, folder, dataset):
    columns = {
        "n": ("bigint", "-9223372036854775808", -(2**63)),
        "x": ("double", "-1e-3", -0.001),
        "b": ("boolean", "TRUE", True),
        "d": ("date", "1969-12-31", "1969-12-31"),
        "t": ("timestamp", "2024-02-29 23:59:59.25+01:00", "2024-02-29T22:59:59.250000Z"),
        "ymd": ("date", "2024/1/15", "2024-01-15"),
        "zip": ("string", "01234", "01234"),
        "phone": ("string", "+4930123", "+4930123"),
        "long": ("string", "9223372036854775808", "9223372036854775808"),
        "slashes": ("string", "01/02/2024", "01/02/2024"),
        "name": ("string", "Nan", "Nan"),
        "spaced": ("string", " a ", " a "),
        "none": ("string", "", None),
    }
    dataset.put("a", ",".join(columns) + "\n" + ",".join(text for _, text, _ in columns.values()))
    proxy = serve(folder)
    schema = ask(proxy, "schema").ok().json()
    assert schema["columns"] == [{"name": name, "type": c[0]} for name, c in columns.items()]
    assert rows(proxy) == [tuple(value for *_, value in columns.values())]
    declared = rows(proxy, types="zip:bigint,N:string,d:timestamp", columns="zip,n,d")
    assert declared == [(1234, "-9223372036854775808", "1969-12-31T00:00:00Z")]


BAD_FILES = [
    ("id,city,fare\n4,x,1\n5,y,cheap\n", 'line 3, column "fare": "cheap" does not fit'),
    ("id;city;fare\n4;x;1.234\n", '"1.234" does not fit'),
    ("id,city,fare\n007,x,1\n", "types=id:string"),
    ("id,city,fare\n4.0,x,1\n", "types=id:double"),
    ("id,city,fare\n4,x\n", "add the missing delimiters"),
    ("id,city,fare,\n4,x,1,2\n", "name the header's last column"),
    ('id,city,fare\n4,"two\nlines",1\n5,y\n', "line 4 has 2 fields"),
    ("id,city,fare\n4,x,y,1\n", "line 2 has 4 fields"),
    ('id,city,fare\n4,"x,1\n', "line 2: a quote is never closed"),
    ('id,city,fare\n4,"a \\"b\\"",1\n', "line 2, column 2: text follows the closing quote"),
    ("id,city,fare\n4,x,1\nid,city,fare\n", "line 3 repeats the header"),
    ('id\tcity\tfare\n4\t"x\t1\n5\ty"\t2', "lines 2 to 3 are one row if quotes enclose a field"),
    ("id,town,fare\n4,x,1\n", 'lacks the column "city"'),
    ("id,city,fare,tip\n4,x,1,2\n", "the header has 4 columns"),
    ("4,x,1\nid,city,fare\n5,y,2\n", 'lacks the column "id"'),
    ("id,city,fare\n4,Zürich,1\n".encode("cp1252"), "is not UTF-8"),
    (CLEAN.encode("utf-16-le"), "NUL bytes"),
    (b"PK\3\4rest", "workbook"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (gzip.compress(b'id,city,fare\n4,"' + b"x" * (17 << 20), 1), "over the limit of 16"),
]


def test_a_row_of_totals_does_not_turn_numbers_into_text(serve, folder, dataset):
    dataset.put("a.csv", "id,fare\n1,2.5\n2,3\nTotal,5.5\n")
    proxy = serve(folder)
    ask(proxy).refused(422, "MalformedCSV", 'line 4, column "id": "Total" does not fit')
    assert ask(proxy, types="id:string").ok().lines()[-1] == {"id": "Total", "fare": 5.5}


def test_a_bad_file_is_named_with_its_line(serve, folder, dataset):
    dataset.put("a.csv", CLEAN)
    proxy = serve(folder)
    for content, words in BAD_FILES:
        dataset.put("b.csv", content)
        assert '"b.csv"' in ask(proxy).refused(422, "MalformedCSV", words).message


@pytest.mark.parametrize(
    ("content", "words", "header", "expected"),
    [
        ("land,2020\nde,5\n", "looks like a row", "land", [{"land": "de", "2020": 5}]),
        ("# of;b\nx;y\n", "could be line 1", "b", [{"# of": "x", "b": "y"}]),
        ("# a,b\n1,2\n3,4\n", "could be line 1", "b", [{"# a": 1, "b": 2}, {"# a": 3, "b": 4}]),
        ("# one, two\na,b\nx,y\n", "or line 2", "b", [{"a": "x", "b": "y"}]),
        ("a,b;c\nx,y;z\n", "delimiter could be", "c", [{"a,b": "x,y", "c": "z"}]),
        ("Trips, March\na,b,c\nx,y,z\n", "is a title", "a", [{"a": "x", "b": "y", "c": "z"}]),
    ],
)
def test_an_ambiguous_header_is_refused_until_it_is_named(
    serve, folder, dataset, content, words, header, expected
):
    dataset.put("a.csv", content)
    proxy = serve(folder)
    ask(proxy).refused(422, "MalformedCSV", words)
    assert ask(proxy, header=header).ok().lines() == expected


def test_bad_requests_say_why(serve, folder, dataset):
    dataset.put("a.csv", CLEAN)
    proxy = serve(folder)
    for query, words in [
        ({"verb": "all"}, "rows or schema"),
        ({"verb": "schema", "where": "id = 1"}, "does not take where"),
        ({"where": "town = 'x'"}, "it has id, city, fare"),
        ({"where": "city = 5"}, "is a string"),
        ({"where": "id LIKE '1%'"}, "is a bigint"),
        ({"where": ["id = 1", "id = 2"]}, "give it once"),
        ({"columns": "id,ID"}, "twice"),
        ({"types": "id:int"}, "bigint, double"),
        ({"format": "xml"}, "jsonl or csv"),
        ({"on": "id", "buckets": 4, "bucket": 4}, "below buckets"),
        ({"bucket": 0}, "takes on"),
        ({"view": "now"}, "dataset=schema"),
    ]:
        ask(proxy, **query).refused(400, "InvalidArgument", words)
    proxy.get(url("lake/nothing", dataset="rows")).refused(404, "NoSuchKey", "has no files")


def test_csv_is_guarded_for_people_and_exact_for_programs(serve, folder, dataset):
    dataset.put("a.csv", '=name,n\n"=1+2",-5\n"a\n""b""",\n')
    proxy = serve(folder)
    exact = b'=name,n\n=1+2,-5\n"a\n""b""",\n'
    assert ask(proxy, format="csv").ok().body == exact.replace(b"=", b"'=")
    assert ask(proxy, format="csv", guard="off").ok().body == exact
    assert proxy.get(url(f"{DATASET}/@keyhole/dataset=rows&format=csv")).ok().body == exact
    assert ask(proxy, format="csv", columns="n").ok().body == b'n\n-5\n""\n'
    assert ask(proxy, columns="").ok().lines() == [{}, {}]


def test_buckets_are_sparks(serve, folder, dataset):
    """Spark's docs have hash('Spark', array(123), 2) = -1321691492, and dates hash as ints."""
    dataset.put("a.csv", "s,a,b\nSpark,1970-05-04,1970-01-03\n")
    proxy = serve(folder)
    for buckets in 4096, 4093, 7:
        query = {"on": "s,a,b", "buckets": buckets, "columns": "s"}
        assert rows(proxy, bucket=-1321691492 % buckets, **query) == [("Spark",)]
        assert rows(proxy, bucket=-1321691491 % buckets, **query) == []


def test_each_type_is_hashed_as_spark_does(serve, folder, dataset):
    """The hashes are what hash(cast(text AS type)) returned in Spark 3.5.6."""
    proxy = serve(folder)
    for kind, text, expected in [
        ("bigint", "-5", 424949597),
        ("bigint", "9007199254740993", 1386081767),
        ("bigint", "", 42),
        ("double", "-0.0", -1670924195),
        ("double", "2.5", -892273744),
        ("double", "NaN", -1281358385),
        ("boolean", "true", -559580957),
        ("date", "1969-12-31", -1604776387),
        ("timestamp", "2024-01-15 10:30:00.123456", 1846714739),
        ("string", "Zürich日本", -639763497),
    ]:
        dataset.put("a.csv", f"id,v\n1,{text}\n")
        query = {"types": f"v:{kind}", "columns": "id", "on": "v", "buckets": 4093}
        assert rows(proxy, bucket=expected % 4093, **query) == [(1,)], (kind, text)


def test_a_large_bucket_is_sorted_in_little_memory(serve, folder, dataset):
    dataset.put("a.csv", numbered(0, 70_000))
    proxy = serve(folder, "--memory-limit", "16MiB")
    answer = ask(proxy, on="note", buckets=1, bucket=0, columns="note,id").ok().lines()
    assert [row["note"] for row in answer] == sorted(row["note"] for row in answer)
    assert sorted(row["id"] for row in answer) == list(range(70_000))


def test_a_view_leaves_out_appends_and_refuses_changes(serve, folder, dataset):
    dataset.put("b.csv", CLEAN)
    os.utime(folder.location / DATASET / "b.csv", (1e9, 1e9))
    first, second = serve(folder), serve(folder)
    view = ask(first, "schema").ok().json()["view"]
    dataset.put("a.csv", CLEAN)
    assert rows(first, view=view) == rows(second, view=view) == ROWS
    assert len(rows(first)) == 2 * len(ROWS)
    dataset.put("b.csv", CLEAN + "4,x,1\n")
    ask(serve(folder), view=view).refused(412, "PreconditionFailed", "changed or gone")
    cached = ask(first, view=view)
    assert cached.status == 412 or len(cached.ok().lines()) == len(ROWS)


def test_the_bill_is_the_origins(serve, origin):
    dataset = Dataset(origin, None)
    for n in range(20):
        dataset.put(f"{n:02}.csv", numbered(100 * n, 100))
    response = ask(serve(origin), where="id = 1234", columns="kind").ok()
    assert response.lines() == [{"kind": 1234 % 7}]
    assert response.headers["x-keyhole-projection"] == "none"
    assert response.cost.checked().spent == origin.served
    assert response.cost.calls == 1 + 20


def test_a_scope_must_hold_the_whole_prefix(serve, folder, dataset, tmp_path):
    dataset.put("a/1.csv", CLEAN)
    part, whole = Credentials("part", "secret-of-part"), Credentials("whole", "secret-of-whole")
    clients = tmp_path / "clients"
    clients.write_text(
        section("part", part, allow=f"{DATASET}/a") + section("whole", whole, allow=DATASET)
    )
    clients.chmod(0o600)
    ask(serve(folder, "--clients", clients, credentials=part)).refused(403, "AccessDenied")
    assert rows(serve(folder, "--clients", clients, credentials=whole)) == ROWS


def test_the_command_reads_a_folder_or_one_file(keyhole, tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    schema = json.loads(keyhole("dataset", "schema", tmp_path).stdout)
    assert [column["type"] for column in schema["columns"]] == ["bigint", "string", "double"]
    flags = "--where", "fare < 2", "--columns", "city", "--format", "csv"
    assert keyhole("dataset", "rows", tmp_path / "a.csv", *flags).stdout == "city\nPune\n"
    assert "rows or schema" in keyhole("dataset", tmp_path, status=2).stderr
