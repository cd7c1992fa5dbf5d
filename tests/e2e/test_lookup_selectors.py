"""How a request names keys: in the query and in a POST body."""

import base64
import json

import pytest

from support.client import url
from support.samples import INDEX, write_hfile

KEYS = [b"a", b"a b", b"a&b=c", b"a+b", b"a/b", b"ab", b"b", b"b", b"b", b"b", b"c", b"c\0d"]
KEYS += ["é".encode(), b"\xfb\xff", b"\xff", b"\xff\xff"]
RECORDS = [(key, b"%d" % number) for number, key in enumerate(KEYS)]


def base64url(key):
    return base64.urlsafe_b64encode(key).decode()


def records_of(*keys):
    return [record for record in RECORDS if record[0] in keys]


@pytest.fixture
def proxy(serve, folder):
    folder.put(INDEX, write_hfile(RECORDS, per_block=2))
    return serve(folder)


SELECTIONS = {
    "key=a": [b"a"],
    "key=absent": [],
    "key=b": [b"b"],
    "key=c&key=a&key=c": [b"a", b"c"],
    "key=a+b": [b"a b"],
    "key=a%20b": [b"a b"],
    "key=a%2Bb": [b"a+b"],
    "key=a%26b%3dc": [b"a&b=c"],
    "key=a/b": [b"a/b"],
    "key=c%00d": [b"c\0d"],
    "key=%C3%A9": ["é".encode()],
    "key64=" + base64url(b"\xfb\xff"): [b"\xfb\xff"],
    "key64=" + base64url(b"\xfb\xff").rstrip("="): [b"\xfb\xff"],
    "prefix=": KEYS,
    "prefix=a": KEYS[:6],
    "prefix=%FF": [b"\xff", b"\xff\xff"],
    "prefix64=" + base64url(b"c"): [b"c", b"c\0d"],
    "from=ab&to=c": [b"ab", b"b"],
    "from=%FF": [b"\xff", b"\xff\xff"],
    "to=a%2Bb": [b"a", b"a b", b"a&b=c"],
    "from=b&to=b": [],
    "key=ab&prefix=a&prefix=ab&from=ab&to=c&key=%FF": [*KEYS[:10], b"\xff"],
}


def test_selectors_give_each_match_once_in_file_order(proxy):
    for query, keys in SELECTIONS.items():
        response = proxy.get(f"/{INDEX}?{query}&format=raw").ok()
        assert response.records() == records_of(*keys), query
        response.cost.checked()


def test_headers_count_exact_keys(proxy):
    headers = proxy.get(url(INDEX, key=["a", "b", "absent"], prefix="c")).ok().headers
    assert (headers["x-keyhole-keys-requested"], headers["x-keyhole-keys-found"]) == ("3", "2")


def test_a_bare_plus_that_finds_nothing_gets_a_hint(proxy):
    assert "%2B" in proxy.get(f"/{INDEX}?key=x+y").ok().headers["x-keyhole-hint"]
    for query in "key=a+b", "key=x%2By", "key=x%20y":
        assert "x-keyhole-hint" not in proxy.get(f"/{INDEX}?{query}").ok().headers, query


def test_a_body_of_lines_may_be_saved_in_any_usual_way(proxy):
    text = "é\na+b\na b\n"
    bodies = [text.encode(), text.rstrip().encode(), text.encode("utf-8-sig")]
    bodies += [text.replace("\n", ending).encode() for ending in ("\r\n", "\n\n", "\r\n\r\n")]
    bodies += [f"\ufeff{text}".replace("\n", "\r\n").encode(f"utf-16-{e}") for e in ("le", "be")]
    for body in bodies:
        for content_type in "text/plain", "application/x-www-form-urlencoded":
            response = proxy.post(
                f"/{INDEX}?lookup&format=raw", body, {"Content-Type": content_type}
            )
            assert response.ok().records() == records_of(b"a b", b"a+b", "é".encode()), body
            assert response.headers["x-keyhole-keys-requested"] == "3"


@pytest.mark.parametrize("content_type", ["application/json", "Application/JSON; charset=utf-8"])
def test_a_json_body_joins_the_querys_selectors(proxy, content_type):
    body = json.dumps({"keys": ["é", "a+b"], "prefixes": ["c"]})
    response = proxy.post(f"/{INDEX}?lookup&key=a&format=raw", body, {"Content-Type": content_type})
    assert response.ok().records() == records_of(b"a", b"a+b", b"c", b"c\0d", "é".encode())


def test_a_chunked_body_may_split_a_key(proxy):
    body, headers = b"3\r\na\na\r\n2\r\nb\n\r\n0\r\n\r\n", {"Transfer-Encoding": "chunked"}
    response = proxy.post(f"/{INDEX}?lookup&format=raw", body, headers)
    assert response.ok().records() == records_of(b"a", b"ab")


def test_a_client_that_expects_100_continue_gets_it(proxy):
    with proxy.connect() as connection:
        headers = {"Expect": "100-continue", "Content-Length": 2}
        connection.send("POST", f"/{INDEX}?lookup&format=raw", headers)
        assert connection.socket.recv(100).startswith(b"HTTP/1.1 100 ")
        connection.socket.sendall(b"a\n")
        assert connection.receive().ok().records() == records_of(b"a")
