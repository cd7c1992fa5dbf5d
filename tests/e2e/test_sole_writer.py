"""--sole-writer: listings and 404s from memory, which must always be the origin's own."""

import base64
import hashlib
import math
import random
import time
from datetime import datetime
from urllib.parse import unquote_plus
from xml.sax.saxutils import escape

import pytest

from support import faults
from support.access import READER, WRITER, section
from support.client import Client, concurrently, url
from support.process import wait_until
from support.s3 import xml_reply
from support.stores import multipart_upload

FLAGS = ("--writes", "pass", "--sole-writer", "lake/t")
# No key is also a folder, because MinIO then hides one of the two.
FOLDERS = ["t/", "t/a/", "t/a/b/", "t/a-b/", "t/c=1 +é&/", "t/.hoodie/"]
NAMES = ["x", "x.1", "y%20<", "20250102030405678.commit"]
KEYS = [folder + name for folder in FOLDERS for name in NAMES] + ["t/a/b/", "t/empty/"]


def put(client, key, body=b"data", headers=None):
    return client.request("PUT", url(f"lake/{key}"), headers, body)


def delete_batch(client, keys):
    objects = "".join(f"<Object><Key>{escape(key)}</Key></Object>" for key in keys)
    body = f"<Delete>{objects}</Delete>".encode()
    digest = base64.b64encode(hashlib.md5(body).digest()).decode()
    return client.post("/lake?delete", body, {"Content-MD5": digest})


def pages(client, **params):
    """The responses to a listing, which it follows to its end."""
    while True:
        yield (response := client.get(url("lake", **params)).ok())
        page = response.xml
        if page.findtext("IsTruncated") != "true":
            return
        if "list_type" in params:
            params["continuation_token"] = page.findtext("NextContinuationToken")
        else:
            params["marker"] = decoded(page, page.findtext("NextMarker") or entries(page)[-1][0])


def decoded(page, name):
    return unquote_plus(name) if page.findtext("EncodingType") else name


def entries(page):
    """(name, size, ETag) of each object and (name,) of each common prefix, in order."""
    objects = [
        (decoded(page, item.findtext("Key")), item.findtext("Size"), item.findtext("ETag"))
        for item in page.iter("Contents")
    ]
    folders = [(decoded(page, item.findtext("Prefix")),) for item in page.iter("CommonPrefixes")]
    return sorted(objects + folders)


def listing(client, **params):
    return [entry for response in pages(client, **params) for entry in entries(response.xml)]


def names(client, prefix="t/", **params):
    return [entry[0] for entry in listing(client, list_type=2, prefix=prefix, **params)]


def is_known(proxy, prefix="t/"):
    return proxy.get(url("lake", list_type=2, prefix=prefix)).ok().cost.calls == 0


@pytest.fixture
def start(serve, counted_minio):
    """Starts a sole writer of lake/t, and waits until it has loaded the folder."""
    counted_minio.put("lake/t/first", b"1")

    def start(*flags, **options):
        proxy = serve(counted_minio, *FLAGS, *flags, **options)
        wait_until(lambda: is_known(proxy, "t/.a"), "the namespace to load")
        return proxy

    return start


def write_at_random(proxy, origin, dice):
    key, body = dice.choice(KEYS), dice.randbytes(dice.choice([0, 1, 50, 70_000]))
    if key.endswith("/"):
        body = b""
    target = url(f"lake/{key}")
    action = dice.choice(["put"] * 5 + ["delete"] * 3 + ["batch", "other", "other"])
    if action == "other" and not key.endswith("/"):
        action = dice.choice(["copy", "multipart", "conditional", "corrupt", "race"])
    match action:
        case "put":
            put(proxy, key, body, {"x-amz-meta-n": str(dice.random())}).ok()
        case "delete":
            proxy.request("DELETE", target).ok(204)
        case "batch":
            delete_batch(proxy, [*dice.sample(KEYS, 4), "outside"]).ok()
        case "copy":
            put(proxy, key, b"", {"x-amz-copy-source": url(f"lake/{dice.choice(KEYS)}")})
        case "multipart":
            for response in multipart_upload(proxy, target, [body]):
                response.ok()
        case "conditional":
            existed = origin.store.client.head(target).status == 200
            put(proxy, key, body, {"If-None-Match": "*"}).ok(412 if existed else 200)
        case "corrupt":
            put(proxy, key, body + b"!", {"Content-MD5": "1B2M2Y8AsgTpgAmY7PhCfg=="}).ok(400)
        case "race":
            concurrently(lambda size: put(proxy, key, bytes(size)).ok(), [1, 2, 3])


def random_listing(dice):
    prefix = dice.choice([*FOLDERS, "t/a", "t/none/"])
    params = {"prefix": prefix, "max_keys": dice.choice([2, 3, 1000])}
    if dice.random() < 0.7:
        params["list_type"] = 2
    if dice.random() < 0.6:
        params["delimiter"] = "/"
    if dice.random() < 0.5:
        params["encoding_type"] = "url"
    if "list_type" in params and dice.random() < 0.3:
        params["start_after"] = prefix + dice.choice(["a", "x", "x.0"])
    return params


def read(client, method, key):
    response = client.request(method, url(f"lake/{key}"))
    if response.status != 200:
        return response.status, response.code
    compared = ("etag", "content-length", "content-type", "x-amz-meta-n")
    return response.body, [response.headers[name] for name in compared]


def lose_the_reply(exchange):
    exchange.reply()
    exchange.close(reset=True)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_writes_and_reads_answer_as_minio_does(start, counted_minio, minio, seed):
    proxy, dice = start("--sole-writer-check", "50ms", ledger=True), random.Random(seed)
    for step in range(120):
        write_at_random(proxy, counted_minio, dice)
        if step in (90, 100, 110):
            fault = dice.choice([lose_the_reply, faults.error(500, "InternalError")])
            counted_minio.inject(fault, when=lambda call: call.method == "PUT")
            assert put(proxy, dice.choice(KEYS), b"").status >= 500
        params = random_listing(dice)
        assert listing(proxy, **params) == listing(minio.client, **params), (step, params)
        asked = dice.choice(["HEAD", "GET"]), dice.choice(KEYS)
        assert read(proxy, *asked) == read(minio.client, *asked), (step, asked)

    assert " is off" not in proxy.stderr
    ledger = proxy.ledger()
    listings = [record["calls"] for record in ledger if record["op"].startswith("List")]
    assert sum(listings) < len(listings) / 2
    counted_minio.drain()
    assert sum(record["calls"] for record in ledger) == len(counted_minio.calls)


def test_what_was_written_is_read_and_listed_without_a_call(start):
    proxy = start()
    put(proxy, "t/p/notes", b"abc").ok()
    assert proxy.get("/lake/t/p/notes").ok().cost.checked().calls == 0
    assert proxy.head("/lake/t/p/notes").ok().cost.calls == 0
    assert proxy.get("/lake/t/p/other").refused(404, "NoSuchKey").cost.calls == 0
    assert is_known(proxy)
    assert names(proxy, delimiter="/") == ["t/first", "t/p/"]
    proxy.request("DELETE", "/lake/t/p/notes").ok(204)
    assert is_known(proxy)
    assert names(proxy, delimiter="/") == ["t/first"]


def test_neighbours_and_private_reads_are_left_to_the_origin(start):
    proxy = start()
    assert not is_known(proxy, "t")
    assert not is_known(proxy, "t2/")
    assert [proxy.head("/lake/t2").ok(404).cost.calls for _ in range(2)] == [1, 1]
    assert [proxy.head("/lake/t").ok(404).cost.calls for _ in range(2)] == [1, 0]
    pays = {"x-amz-request-payer": "requester"}
    assert proxy.head("/lake/t/none", pays).ok(404).cost.calls == 1
    assert proxy.get(url("lake", list_type=2, prefix="t/"), pays).ok().cost.calls == 1


def test_times_are_exact_for_numbered_commits_and_close_for_the_rest(start, minio):
    def time_of(client, key):
        page = client.get(url("lake", list_type=2, prefix=key)).ok().xml
        return datetime.fromisoformat(page.findtext("Contents/LastModified")).timestamp()

    proxy, commit = start(), "t/.hoodie/20250102030405678.commit"
    began = time.time()
    put(proxy, "t/heartbeat").ok()
    assert int(began) <= time_of(proxy, "t/heartbeat") <= time.time()
    put(proxy, commit).ok()
    assert [time_of(proxy, commit) for _ in range(2)] == [time_of(minio.client, commit)] * 2
    assert is_known(proxy)


@pytest.mark.parametrize("delimiter", ["", "/"])
def test_the_origin_continues_a_listing_that_the_namespace_began(start, serve, minio, delimiter):
    proxy = start()
    for key in KEYS:
        put(proxy, key, b"").ok()
    params = {"list_type": 2, "prefix": "t/", "delimiter": delimiter}
    expected = listing(minio.client, **params)
    names(proxy)  # This learns the times of the numbered commits.
    restarted = serve(minio)
    for count in (2, 3, 5):
        first = proxy.get(url("lake", max_keys=count, **params)).ok()
        assert first.cost.calls == 0
        token = first.xml.findtext("NextContinuationToken")
        rest = listing(restarted, continuation_token=token, **params)
        assert entries(first.xml) + rest == expected


@pytest.mark.parametrize(("key", "body"), [("t/new", b"x"), ("t/first", b"2"), ("t/first", None)])
def test_a_foreign_write_turns_it_off(start, minio, key, body):
    proxy = start("--sole-writer-check", "50ms")
    proxy.get("/lake/t/first").ok()
    minio.put(f"lake/{key}", body) if body else minio.delete(f"lake/{key}")
    wait_until(lambda: not is_known(proxy), "the check to notice")
    wait_until(lambda: "--sole-writer is off for lake/t/" in proxy.stderr, "the log line")
    assert key in proxy.stderr
    assert names(proxy) == names(minio.client)
    assert read(proxy, "GET", key) == read(minio.client, "GET", key)


def test_empty_pages_are_followed_by_their_tokens(serve, origin):
    """S3 sends such pages while it passes over many delete markers."""

    def empty_page(exchange):
        depth = int(exchange.call.query.get("continuation-token", "+/=00")[3:])
        token = ("NextContinuationToken", f"+/={depth + 1:02}")
        exchange.send(xml_reply(200, "ListBucketResult", [("IsTruncated", "true"), token]))

    def is_early(call):
        return call.query.get("continuation-token") != "+/=02"

    origin.put("lake/t/a", b"1")
    origin.put("lake/t/b", b"2")
    origin.inject(empty_page, times=math.inf, when=is_early)
    proxy = serve(origin, *FLAGS, "--sole-writer-check", "50ms")
    wait_until(lambda: is_known(proxy), "the namespace to load")
    assert names(proxy) == ["t/a", "t/b"]
    origin.delete("lake/t/a")
    wait_until(lambda: not is_known(proxy), "the check to notice")


@pytest.mark.parametrize(("folder", "prefix"), [("lake/t", "t"), ("lake/t/.hoodie", "t/p/")])
def test_an_exact_timeline_is_not_followed_by_a_stale_listing(
    serve, minio, tmp_path, folder, prefix
):
    minio.create_bucket("lake")
    clients = tmp_path / "clients.ini"
    clients.write_text(
        section("bi", READER, allow="lake") + section("job", WRITER, allow="lake", write="lake")
    )
    flags = ("--writes", "pass", "--sole-writer", folder, "--max-staleness", "1h")
    reader = serve(minio, *flags, "--clients", clients, credentials=READER)
    writer = Client(reader.port, WRITER)
    wait_until(lambda: is_known(reader, "t/.hoodie/"), "the namespace to load")
    assert names(reader, prefix) == []
    assert is_known(reader, prefix)
    commit = "t/.hoodie/timeline/20250102030405678_20250102030405999.commit"
    for key in "t/p/rows", commit:
        put(writer, key).ok()
    assert names(reader, "t/.hoodie/") == [commit]
    assert "t/p/rows" in names(reader, prefix)


def test_an_idle_folder_costs_nothing_and_checks_are_in_the_ledger(serve, counted_minio):
    counted_minio.put("lake/t/first", b"1")
    proxy = serve(counted_minio, *FLAGS, "--sole-writer-check", "10ms", ledger=True)
    wait_until(lambda: counted_minio.calls and not counted_minio.busy, "the first listing")
    time.sleep(0.3)
    [record] = proxy.ledger()
    assert (record["op"], record["calls_list"]) == ("Background", 1)
    assert len(counted_minio.calls) == 1


def test_a_folder_of_many_pages_is_known_as_far_as_memory_goes(serve, folder):
    keys = [f"t/.hoodie/{n:04}" for n in range(1100)] + [f"t/p/{n:04}" for n in range(1400)]
    for key in keys:
        folder.put(f"lake/{key}", b"")
    whole = serve(folder, "--sole-writer", "s3://lake/t/")
    wait_until(lambda: is_known(whole, "t/q"), "the namespace to load")
    assert names(whole) == keys

    part = serve(folder, "--sole-writer", "lake/t", "--namespace-size", "256KiB")
    wait_until(lambda: is_known(part, "t/.hoodie/1"), "the namespace to load")
    assert not is_known(part, "t/p/")
    assert names(part) == keys
    assert names(part, delimiter="/") == ["t/.hoodie/", "t/p/"]
    part.head("/lake/t/p/1399").ok()


@pytest.mark.parametrize(
    ("folders", "words"),
    [(["lake/*/t"], "names no folder"), (["/"], "names no folder"), (["a", "a/t"], "overlaps")],
)
def test_a_bad_folder_is_refused(keyhole, folder, folders, words):
    flags = [word for name in folders for word in ("--sole-writer", name)]
    result = keyhole(
        "serve", "--origin", folder.location, "--listen", "127.0.0.1:0", *flags, status=2
    )
    assert words in result.stderr
