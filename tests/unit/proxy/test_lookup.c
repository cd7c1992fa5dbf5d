/* From a question to an answer. The formats are checked over HTTP, against other decoders. */
#include "proxy/query/keys.h"
#include "proxy/query/lookup.h"
#include "tests/unit/support/hfile_fixture.h"

struct reply {
    struct header_sink sink;
    struct text headers, body;
    struct err err;
};

static void add_header(struct header_sink *sink, const char *name, const char *value) {
    text_printf(&CONTAINER_OF(sink, struct reply, sink)->headers, "%s: %s\n", name, value);
}

/* A body that starts with a brace is sent as JSON. */
static struct reply ask(struct memory_store *memory, const char *query, struct bytes body) {
    struct arena arena = {0};
    struct params params = {0};
    assert_true(params_parse_query(&params, &arena, bytes_str(query), true));
    struct question question = {.bucket = MEMORY_BUCKET,
                                .key = FILE_KEY,
                                .params = &params,
                                .body = body,
                                .has_body = body.ptr != NULL,
                                .body_is_json = bytes_starts_with(body, BYTES("{"))};
    struct reply reply = {.sink.add = add_header};
    struct answer *answer = lookup_start(&memory->store, &question, &reply.err);
    while (answer && answer_next(answer, &reply.body, &reply.err) == STEP_MORE)
        continue;
    if (answer) {
        struct answer_facts facts = answer_describe(answer);
        facts_to_headers(&facts, &reply.sink);
    }
    answer_free(answer);
    arena_free(&arena);
    return reply;
}

#define NO_BODY ((struct bytes){0})

static void expect(struct reply reply, const char *body, const char *in_headers) {
    assert_ok(reply.err.kind == ERR_NONE, &reply.err);
    assert_bytes(text_bytes(&reply.body), body);
    assert_non_null(strstr(text_str(&reply.headers), in_headers));
    text_free(&reply.body);
    text_free(&reply.headers);
}

static void expect_error(struct reply reply, enum err_kind kind, const char *words) {
    assert_err(&reply.err, kind, words);
    text_free(&reply.body);
    text_free(&reply.headers);
}

/* 20,000 Avro records, from key-000000 with n = 0, in about 200 blocks. */
static void put_avro_file(struct memory_store *memory) {
    struct records records = even_records(20000);
    struct text datum = {0};
    for (size_t i = 0; i < records.count; i++) {
        datum.len = 0;
        text_zigzag(&datum, 0);
        text_zigzag(&datum, (int64_t)i);
        records.items[i].value = arena_bytes(&records.arena, text_bytes(&datum));
    }
    struct hfile_options options = hfile_options_default();
    options.codec = CODEC_NONE;
    options.block_size = 3500;
    options.schema = BYTES("{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"key\","
                           "\"type\":\"string\"},{\"name\":\"n\",\"type\":\"long\"}]}");
    put_records(memory, &records, &options);
    text_free(&datum);
    records_free(&records);
}

#define LINE(key, n) "{\"key\":\"" key "\",\"value\":{\"key\":\"" key "\",\"n\":" #n "}}\n"

static void one_key_is_decoded_from_one_block(void **state) {
    struct memory_store *memory = *state;
    put_avro_file(memory);
    expect(ask(memory, "key=key-002468", NO_BODY), LINE("key-002468", 1234), "keys-found: 1\n");
    assert_int_equal(memory->counts.reads, 2);
    assert_in_range(memory->counts.bytes - 64 * KIB, 3500, 3600);
}

static void only_a_warm_key_runs_on_an_event_loop(void **state) {
    struct memory_store *memory = *state;
    put_avro_file(memory);
    expect(ask(memory, "key=key-002468", NO_BODY), LINE("key-002468", 1234), "");
    memory_store_next_request(memory);
    memory->store.work_left = KIB;
    expect(ask(memory, "key=key-002470", NO_BODY), LINE("key-002470", 1235), "");
    assert_int_equal(memory->counts.recalled_bytes, memory->counts.selected_bytes);
    expect_error(ask(memory, "key=key-030000", NO_BODY), ERR_WOULD_BLOCK, "");
    expect_error(ask(memory, "prefix=key-0024", NO_BODY), ERR_WOULD_BLOCK, "");
}

static void every_spelling_selects_the_same(void **state) {
    put_avro_file(*state);
    const char *both = LINE("key-000002", 1) LINE("key-000004", 2);
    expect(ask(*state, "key=key-000004&key64=a2V5LTAwMDAwMg&key=key-000004&key=x", NO_BODY), both,
           "requested: 3\nx-keyhole-keys-found: 2\n");
    expect(ask(*state, "from=key-000001&to=key-000006&key=key-000002", NO_BODY), both, "found: 1");
    expect(ask(*state, "lookup", BYTES("\xef\xbb\xbfkey-000004\r\n\r\n \nkey-000002")), both,
           "d: 2");
    expect(
        ask(*state, "lookup", BYTES("{\"keys\":[\"key-000004\"],\"prefixes\":[\"key-000002\"]}")),
        both, "requested: 1");
    expect(ask(*state, "lookup", BYTES("")), "", "requested: 0");
    expect(ask(*state, "key=a+b", NO_BODY), "", "%2B");
}

/* Each key in turn, so that some open a block, some close one and some lie inside. */
static void a_key_inside_a_prefix_counts_as_found(void **state) {
    struct records records = even_records(12);
    struct hfile_options options = {.codec = CODEC_NONE, .block_size = 500, .index_levels = 1};
    put_records(*state, &records, &options);
    for (size_t i = 0; i < records.count; i++) {
        struct reply reply = ask(*state, "prefix=key&format=raw", records.items[i].key);
        assert_int_equal(reply.body.len, 12 * (8 + strlen("key-000000") + 100));
        reply.body.len = 0;
        expect(reply, "", "keys-found: 1\n");
    }
    records_free(&records);
}

static void bad_questions_cost_no_read(void **state) {
    struct memory_store *memory = *state;
    expect_error(ask(memory, "keys=a", NO_BODY), ERR_INVALID, "needs a selector");
    expect_error(ask(memory, "key=a&format=xml", NO_BODY), ERR_INVALID, "xml");
    expect_error(ask(memory, "key64=!", NO_BODY), ERR_INVALID, "base64url");
    expect_error(ask(memory, "to=a&to=b", NO_BODY), ERR_INVALID, "twice");
    expect_error(ask(memory, "", BYTES("{\"keys\":[1]}")), ERR_INVALID, "keys[0]");
    expect_error(ask(memory, "", BYTES("{\"key\":[]}")), ERR_INVALID, "unknown member");
    expect_error(ask(memory, "", BYTES("{\"keys\":[")), ERR_INVALID, "not JSON");
    assert_int_equal(memory->counts.rounds, 0);
}

static void the_limits_on_keys_are_exact(void **state) {
    put_avro_file(*state);
    struct text body = {0};
    while (body.len < MAX_KEY_SIZE)
        text_putc(&body, 'k');
    expect(ask(*state, "", text_bytes(&body)), "", "requested: 1\n");
    text_putc(&body, 'k');
    expect_error(ask(*state, "", text_bytes(&body)), ERR_LIMIT, "32,767");

    body.len = 0;
    for (uint64_t i = 1; i < MAX_KEYS; i++) {
        text_u64(&body, 1000000 + i);
        text_putc(&body, '\n');
    }
    text_puts(&body, "key-000002\n");
    expect(ask(*state, "", text_bytes(&body)), LINE("key-000002", 1), "requested: 1000000\n");
    expect_error(ask(*state, "key=more", text_bytes(&body)), ERR_LIMIT, "1,000,000");
    text_free(&body);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(one_key_is_decoded_from_one_block),
        STORE_TEST(only_a_warm_key_runs_on_an_event_loop),
        STORE_TEST(every_spelling_selects_the_same),
        STORE_TEST(a_key_inside_a_prefix_counts_as_found),
        STORE_TEST(bad_questions_cost_no_read),
        STORE_TEST(the_limits_on_keys_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
