"""docs/openapi.yaml is valid, and the running proxy takes and gives what it says."""

import json
import re
from urllib.parse import quote, urlencode

import jsonschema
import openapi_spec_validator
import pytest
import yaml

from support import tables
from support.needs import ROOT
from support.samples import write_hfile

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
ANSWER = SPEC["components"]["responses"]["Answer"]
QUERY, VIRTUAL, HEALTH = SPEC["paths"]
TRIP = "1dced545-862b-4ceb-8b43-d2a568f6616b"
COMMITS = "7a21166f04426063cbf63f03008d953db0a284a04395a520269109ea025bdff9"
FILE = write_hfile([(b"a", b"1"), (b"b", b"2"), (b"\xff", b"\xfe")])

# The path, the parameters, and the schema of each line, if the answer has lines.
EXAMPLES = [
    ("a/x.hfile", {"key": ["a", "b"], "gap": "64KiB", "max-span": "4MiB"}, "Record"),
    ("a/x.hfile", {"key64": ["_w"], "format": "jsonl"}, "Record"),
    ("a/x.hfile", {"prefix": ["a"], "format": "raw"}, None),
    ("a/x.hfile", {"prefix64": ["YQ"], "format": "blocks"}, None),
    ("a/x.hfile", {"from": "a", "format": "hfile", "codec": "gz"}, None),
    ("a/x.hfile", {"from": "a", "format": "hfile", "codec": "none"}, None),
    ("a/x.hfile", {"key": ["a"], "offset": 0, "length": len(FILE)}, "Record"),
    ("a/x.hfile", {"to": "b", "format": "plan"}, None),
    ("trips", {"hudi": "partitions", "where": "city = 'chennai'"}, "Partition"),
    ("trips", {"hudi": "files", "where": "rider = 'rider-A' AND fare > 1"}, "FileSlice"),
    (
        "trips",
        {"hudi": "files", "partition": ["city=chennai"], "stats": "off", "since": "2025-01-31"},
        "FileSlice",
    ),
    ("trips", {"hudi": "files", "as-of": "20251220210108078", "format": "csv"}, None),
    ("trips", {"hudi": "locate", "key": [TRIP, "absent"], "missing": True}, "Location"),
    ("trips", {"hudi": "locate", "column": "rider", "value": ["rider-A"]}, "Location"),
    ("trips", {"hudi": "records", "index": "files", "prefix": [""], "stale": "ok"}, "Record"),
    ("trips", {"hudi": "sync", "validate": True}, "Sync"),
    ("trips", {"hudi": "partitions", "commits": COMMITS}, "Partition"),
    ("bare", {"hudi": "locate", "key": ["k"], "candidates": True}, "Location"),
    ("trips", {"hudi": "locate", "key": [TRIP], "candidates": True, "buckets": 4}, "Location"),
    ("bare", {"hudi": "files"}, "FileSlice"),
    ("csv", {"dataset": "schema", "types": "x:double", "header": "x"}, None),
    ("csv", {"dataset": "rows", "where": "x = 1", "columns": "y,x", "view": ""}, "Row"),
    ("csv", {"dataset": "rows", "on": "x", "buckets": 1, "bucket": 0, "sorted": True}, "Row"),
    ("csv", {"dataset": "rows", "format": "csv", "guard": "on"}, None),
    ("csv", {"dataset": "rows", "format": "csv", "guard": "off"}, None),
]


@pytest.fixture
def proxy(serve, folder):
    folder.put("lake/a/x.hfile", FILE)
    folder.put("lake/csv/1.csv", b"x,y\n1,a\n")
    tables.unzip("mor_v8_trips", folder.location / "lake/trips")
    tables.unzip("mor_v9_no_metadata", folder.location / "lake/bare")
    return serve(folder)


def validate(value, schema):
    jsonschema.validate(value, schema | {"components": SPEC["components"]})


def resolve(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return SPEC["components"][kind][name]


def query_parameters():
    parameters = map(resolve, SPEC["paths"][QUERY]["parameters"])
    return {p["name"]: p["schema"] for p in parameters if p["in"] == "query"}


def fill(template, **parts):
    """As a generated client would, with slashes encoded."""
    return template.format(bucket="lake", **{k: quote(v, safe="") for k, v in parts.items()})


def check_headers(response):
    for name, header in ANSWER["headers"].items():
        assert name in response.headers or not header.get("required"), name
    for name, text in response.headers.items():
        if name.startswith("x-keyhole-"):
            schema = ANSWER["headers"][name]["schema"]
            validate(text if schema["type"] == "string" else json.loads(text), schema)


def check(response, path, method="get"):
    """Asserts that the operation describes this response."""
    described = SPEC["paths"][path][method]["responses"]
    described = resolve(described.get(str(response.status)) or described["default"])
    if path != HEALTH:
        check_headers(response)
    media = response.headers.get_content_type()
    if "*/*" in described["content"]:
        return
    schema = described["content"][media].get("schema")
    if media == "application/x-ndjson":
        validate(response.lines(), schema)
    elif media == "application/json":
        validate(response.json(), schema)
    elif media == "application/xml":
        validate({field.tag: field.text for field in response.xml}, schema)
        assert re.search(rf"\| {response.status} \|.*`{response.code}`", described["description"])


def test_it_is_valid_and_of_this_version(keyhole):
    openapi_spec_validator.validate(SPEC)
    assert keyhole("--version").stdout.split()[1] == SPEC["info"]["version"]


def test_the_examples_use_every_parameter_and_choice():
    for name, schema in query_parameters().items():
        used = [parameters[name] for _, parameters, _ in EXAMPLES if name in parameters]
        assert used, name
        assert all(choice in used for choice in schema.get("enum", [])), name
        for value in used:
            validate(value, schema)


def test_it_has_every_header_and_table_parameter_of_the_code():
    files = (
        file for layer in ("seek", "meter", "proxy") for file in ROOT.glob(f"{layer}/**/*.[ch]")
    )
    code = "".join(file.read_text() for file in files)
    headers = set(re.findall(r'"(x-keyhole-[a-z-]+)"', code)) - {"x-keyhole-id", "x-keyhole-tag"}
    assert headers | {"x-amz-request-id", "Age"} == set(ANSWER["headers"])
    taken = set(" ".join(re.findall(r'\.parameters = "(.*)"', code)).split())
    assert taken
    assert taken <= set(query_parameters())


def test_queries_and_virtual_objects_answer_as_described(proxy):
    for path, parameters, line in EXAMPLES:
        query = urlencode(parameters, doseq=True, quote_via=quote).replace("=True", "=true")
        response = proxy.get(f"{fill(QUERY, path=path)}?{query}").ok()
        virtual = proxy.get(fill(VIRTUAL, path=path, query=query)).ok()
        check(response, QUERY)
        check(virtual, VIRTUAL)
        assert virtual.body == response.body != b""
        for value in response.lines() if line else []:
            validate(value, {"$ref": f"#/components/schemas/{line}"})


def test_posted_keys_ranges_and_health(proxy):
    bodies = SPEC["paths"][QUERY]["post"]["requestBody"]["content"]
    selection = {"keys": ["a"], "prefixes": ["b"]}
    validate(selection, bodies["application/json"]["schema"])
    for media, body in zip(bodies, ["a\nb\n", json.dumps(selection)], strict=True):
        target = fill(QUERY, path="a/x.hfile") + "?lookup="
        response = proxy.post(target, body, {"Content-Type": media}).ok()
        check(response, QUERY, "post")
        assert [line["key"] for line in response.lines()] == ["a", "b"]
    check(proxy.post("/lake/trips?hudi=locate", TRIP).ok(), QUERY, "post")
    part = proxy.get(fill(VIRTUAL, path="trips", query="hudi=files"), {"Range": "bytes=0-99"})
    check(part.ok(206), VIRTUAL)
    check(proxy.get(HEALTH).ok(), HEALTH)


def test_errors_are_as_described(proxy):
    for status, target in [
        (400, "/lake/a/x.hfile?key=a&format=csv"),
        (400, "/lake/trips?hudi=partitions&column=rider"),
        (404, "/lake/absent?key=a"),
        (412, "/lake/csv?dataset=rows&view=1-0"),
        (422, "/lake/csv?dataset=rows&types=y:date"),
        (422, "/lake/trips/.hoodie/hoodie.properties?key=a"),
    ]:
        check(proxy.get(target).ok(status), QUERY)
    check(proxy.post("/lake/a/x.hfile?lookup", "k" * 40_000).ok(413), QUERY, "post")
