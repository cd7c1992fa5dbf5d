"""The five formats of an answer, and its content encoding."""

import base64

import pytest
import zstandard

from support.client import url
from support.hfile import HFile
from support.samples import DATA, INDEX, MIB, noise, record_index, text_file, write_hfile


def unzstd(body):
    return zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True).read()


@pytest.mark.parametrize("codec", ["gz", "zstd", "none"])
def test_jsonl_decodes_avro_from_only_the_blocks_asked_for(serve, any_origin, codec):
    file = record_index(codec=codec)
    any_origin.put(INDEX, file.data)
    numbers = [3, 20, 40]
    keys = [file.inner_key(number) for number in numbers]
    response = serve(any_origin).get(url(INDEX, key=keys, gap="off")).ok()
    assert response.lines() == [
        {"key": key.decode(), "value": file.decode(value) | {"key": key.decode()}}
        for key, value in file.find(keys)
    ]
    assert response.cost.checked().selected == sum(file.data_blocks[n].size for n in numbers)
    assert response.cost.transferred < len(file.data) / 4


def test_jsonl_without_a_schema_is_text_or_base64(serve, folder):
    awkward = 'quote" slash\\ line\n nul\0 é'
    folder.put(INDEX, write_hfile([(awkward.encode(), b"\xc3"), (b"\xff", awkward.encode())]))
    assert serve(folder).get(url(INDEX, prefix="")).ok().lines() == [
        {"key": awkward, "value_base64": base64.b64encode(b"\xc3").decode()},
        {"key_base64": base64.b64encode(b"\xff").decode(), "value": awkward},
    ]


def test_blocks_are_the_stored_bytes(serve, any_origin):
    file = record_index()
    any_origin.put(INDEX, file.data)
    proxy = serve(any_origin)
    for numbers in [2, 3, 30], [2, 3, 30], [7]:
        target = url(INDEX, key=[file.inner_key(n) for n in numbers], format="blocks")
        response = proxy.get(target).ok()
        blocks = [file.data_blocks[number] for number in numbers]
        assert response.parts() == [(b.offset, file.data[b.offset :][: b.size]) for b in blocks]
        response.cost.checked()


@pytest.mark.parametrize("count", [0, 1, 300])
def test_hfile_is_a_file_of_the_matches_with_the_schema(serve, folder, count):
    file = record_index()
    folder.put(INDEX, file.data)
    keys = file.keys[::50][:count]
    proxy = serve(folder)
    body = b"\n".join([b"absent", *keys])
    answer = HFile(proxy.post(f"/{INDEX}?lookup&format=hfile", body).ok().body)
    assert answer.records == file.find(keys)
    assert answer.info["schema"] == file.info["schema"]
    folder.put(DATA, answer.data)
    assert proxy.post(f"/{DATA}?lookup&format=raw", body).ok().records() == answer.records


def test_a_plan_fetches_no_data_and_names_the_reads_that_follow(serve, origin):
    file = text_file()
    origin.put(INDEX, file.data)
    proxy = serve(origin)
    first, second, far = blocks = [file.data_blocks[number] for number in (10, 12, 50)]
    target = url(INDEX, key=[file.inner_key(number) for number in (10, 12, 50)], gap="16KiB")

    plan = proxy.get(f"{target}&format=plan").ok()
    reads = [[first.offset, second.offset + second.size - first.offset], [far.offset, far.size]]
    assert plan.json() == {"blocks": [[b.offset, b.size] for b in blocks], "reads": reads}
    assert [call.range for call in origin.calls] == ["bytes=-65536"]
    assert plan.cost.spent == origin.served

    origin.reset()
    proxy.get(target).ok()
    assert {call.range for call in origin.calls} == {f"bytes={a}-{a + n - 1}" for a, n in reads}
    assert proxy.get(f"{target}&format=plan").ok().json() == plan.json() | {"reads": []}


def test_answers_are_zstd_encoded_when_allowed_and_worth_it(serve, folder):
    folder.put(INDEX, text_file().data)
    proxy = serve(folder)
    target = url(INDEX, prefix="key-001")
    plain = proxy.get(target).ok()
    assert "content-encoding" not in plain.headers
    for accepted in "zstd", "gzip, ZSTD;q=0.5, br":
        packed = proxy.get(target, {"Accept-Encoding": accepted}).ok()
        assert packed.headers["content-encoding"] == "zstd"
        assert "accept-encoding" in packed.headers["vary"].lower()
        assert len(packed.body) < len(plain.body) * 0.7
        assert unzstd(packed.body) == plain.body
    for accepted in "gzip", "zstd;q=0", "identity":
        assert proxy.get(target, {"Accept-Encoding": accepted}).ok().body == plain.body
    assert proxy.get(url(INDEX, key="absent"), {"Accept-Encoding": "zstd"}).ok().body == b""


def test_objects_are_never_recoded(serve, folder):
    folder.put(INDEX, b"a" * 100_000)
    response = serve(folder).get(f"/{INDEX}", {"Accept-Encoding": "zstd, gzip"}).ok()
    assert "content-encoding" not in response.headers
    assert response.body == b"a" * 100_000


@pytest.mark.parametrize("encoding", ["identity", "zstd"])
def test_a_long_answer_streams_and_the_ledger_has_its_final_cost(serve, origin, encoding):
    records = [(b"%04d" % n, noise(MIB // 32, n).hex().encode()) for n in range(400)]
    origin.put(INDEX, write_hfile(records, per_block=4))
    proxy = serve(origin, ledger=True)
    response = proxy.get(url(INDEX, prefix="", format="raw"), {"Accept-Encoding": encoding}).ok()
    sent = len(response.body)
    if encoding == "zstd":
        response.body = unzstd(response.body)
    assert response.records() == records
    assert response.headers["x-keyhole-streamed"] == "true"
    (entry,) = proxy.ledger()
    assert (entry["calls"], entry["bytes_transferred"]) == origin.served
    assert entry["bytes_sent"] == sent


def test_a_head_states_no_length_for_an_answer_that_would_stream(serve, folder):
    folder.put(INDEX, write_hfile([(b"%02d" % n, bytes(MIB)) for n in range(12)], per_block=1))
    proxy = serve(folder)
    assert "content-length" not in proxy.head(url(INDEX, prefix="", format="raw")).ok().headers
    short = proxy.head(url(INDEX, key="00", format="raw")).ok()
    assert short.headers["content-length"] == str(8 + 2 + MIB)
