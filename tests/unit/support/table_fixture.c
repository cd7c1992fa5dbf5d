#include "tests/unit/support/table_fixture.h"

#include "seek/avro/hudi_schema.h"
#include "seek/hfile/writer.h"

struct table_fixture *fixture_new(unsigned version, const char *indexes, const char *properties) {
    struct table_fixture *fixture = calloc(1, sizeof *fixture);
    if (!fixture)
        check_fail(__FILE__, __LINE__, "out of memory");
    fixture->memory = memory_store_new();
    fixture->version = version;
    fixture->options = (struct table_options){.url = "s3://lake/t"};
    fixture_put(fixture, ".hoodie/hoodie.properties",
                bytes_str(fixture_printf(
                    fixture, "hoodie.table.version=%u\nhoodie.table.metadata.partitions=%s\n%s",
                    version, indexes, properties)));
    return fixture;
}

void fixture_free(struct table_fixture *fixture) {
    memory_store_free(fixture->memory);
    text_free(&fixture->body);
    text_free(&fixture->headers);
    arena_free(&fixture->arena);
    free(fixture);
}

void fixture_put(struct table_fixture *fixture, const char *path, struct bytes content) {
    memory_store_put(fixture->memory, MEMORY_BUCKET, fixture_printf(fixture, "t/%s", path),
                     content);
}

static void complete(struct table_fixture *fixture, const char *table, const char *time,
                     const char *body) {
    const char *path =
        fixture->version == 6
            ? fixture_printf(fixture, "%s.hoodie/%s.deltacommit", table, time)
            : fixture_printf(fixture, "%s.hoodie/timeline/%s_%s5.deltacommit", table, time, time);
    fixture_put(fixture, path, bytes_str(body));
}

void fixture_metadata_commit(struct table_fixture *fixture, const char *time) {
    complete(fixture, ".hoodie/metadata/", time, "{}");
}

void fixture_commit(struct table_fixture *fixture, const char *time, const char *body) {
    fixture_metadata_commit(fixture, time);
    complete(fixture, "", time, body);
}

/* Records are written byte by byte here, so that they owe nothing to the encoder under test. */

enum payload { FILES, BLOOM_FILTER, STATS, LOCATION, SECONDARY, PAYLOADS };
enum { NULL_BRANCH = 0, VALUE_BRANCH = 2, LONG_WRAPPER_BRANCH = 6 };

static void put_string(struct text *out, struct bytes string) {
    text_zigzag(out, (int64_t)string.len);
    text_put(out, string);
}

static void put_nulls(struct text *out, unsigned count) {
    while (count-- > 0)
        text_putc(out, NULL_BRANCH);
}

static struct text begin_record(int type, enum payload payload) {
    struct text out = {0};
    put_nulls(&out, 5);
    put_string(&out, BYTES(""));
    text_zigzag(&out, type);
    put_nulls(&out, payload);
    text_putc(&out, VALUE_BRANCH);
    return out;
}

static struct bytes end_record(struct table_fixture *fixture, struct text *out,
                               enum payload payload) {
    put_nulls(out, PAYLOADS - 1 - payload);
    struct bytes record = arena_bytes(&fixture->arena, text_bytes(out));
    text_free(out);
    return record;
}

struct bytes record_of_files(struct table_fixture *fixture, const char *names) {
    struct text out = begin_record(2, FILES);
    for (struct bytes rest = bytes_str(names); rest.len;) {
        struct bytes size_text = bytes_split(&rest, ' '), name = bytes_split(&size_text, ':');
        bool deleted = bytes_strip(&name, BYTES("-"));
        uint64_t size = 0;
        assert_true(size_text.len == 0 || bytes_to_u64(size_text, &size));
        text_zigzag(&out, 1);
        put_string(&out, name);
        text_zigzag(&out, (int64_t)size);
        text_putc(&out, deleted);
    }
    text_zigzag(&out, 0);
    return end_record(fixture, &out, FILES);
}

struct bytes record_of_location(struct table_fixture *fixture, const char *partition,
                                const char *file_id) {
    struct text out = begin_record(5, LOCATION);
    text_putc(&out, VALUE_BRANCH);
    put_string(&out, bytes_str(partition));
    put_nulls(&out, 3);
    text_putc(&out, VALUE_BRANCH);
    put_string(&out, bytes_str(file_id));
    put_nulls(&out, 1);
    text_zigzag(&out, 1); /* The file id is given as text. */
    put_nulls(&out, 1);
    return end_record(fixture, &out, LOCATION);
}

struct bytes record_of_bloom_filter(struct table_fixture *fixture, const char *bits, bool deleted) {
    struct text out = begin_record(4, BLOOM_FILTER);
    put_string(&out, BYTES("SIMPLE"));
    put_string(&out, BYTES("1"));
    put_string(&out, bytes_str(bits));
    text_putc(&out, deleted);
    return end_record(fixture, &out, BLOOM_FILTER);
}

struct bytes record_of_stats(struct table_fixture *fixture, int64_t min, int64_t max, int64_t count,
                             enum stats_kind kind) {
    struct text out = begin_record(3, STATS);
    put_nulls(&out, 2);
    const int64_t values[] = {min, max, count};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        text_putc(&out, i < 2 ? LONG_WRAPPER_BRANCH : VALUE_BRANCH);
        text_zigzag(&out, values[i]);
    }
    put_nulls(&out, 3);
    text_putc(&out, kind == STATS_DELETED);
    text_putc(&out, kind == STATS_TIGHT);
    put_nulls(&out, 1);
    return end_record(fixture, &out, STATS);
}

void append_hfile(struct text *out, const struct entry *entries) {
    struct err err = {0};
    struct hfile_options options = hfile_options_default();
    options.codec = CODEC_NONE;
    options.block_size = 16 * KIB;
    options.schema = bytes_str(hudi_metadata_schema);
    struct hfile_writer *writer = hfile_writer_new(&options, sink_to_text(out), &err);
    assert_ok(writer, &err);
    for (; entries->key; entries++)
        assert_ok(hfile_writer_add(writer, bytes_str(entries->key), entries->value, &err), &err);
    assert_ok(hfile_writer_finish(writer, &err), &err);
    hfile_writer_free(writer);
}

/* `header` is indexed by key. This frees `content`. */
static void append_block(struct text *log, uint32_t type, const char *const header[static 5],
                         struct text *content) {
    struct text entries = {0};
    uint32_t count = 0;
    for (uint32_t key = 5; key-- > 0;) {
        if (!header[key])
            continue;
        text_be32(&entries, key);
        text_be32(&entries, (uint32_t)strlen(header[key]));
        text_puts(&entries, header[key]);
        count++;
    }
    uint64_t length = 12 + entries.len + 8 + content->len + 4 + 8;
    text_puts(log, "#HUDI#");
    text_be64(log, length);
    text_be32(log, 1);
    text_be32(log, type);
    text_be32(log, count);
    text_put(log, text_bytes(&entries));
    text_be64(log, content->len);
    text_put(log, text_bytes(content));
    text_be32(log, 0);
    text_be64(log, length + 6);
    text_free(&entries);
    text_free(content);
}

void append_data_block(struct text *log, const char *time, const char *compacted,
                       const struct entry *entries) {
    struct text content = {0};
    append_hfile(&content, entries);
    append_block(log, 4, (const char *[5]){time, NULL, hudi_metadata_schema, NULL, compacted},
                 &content);
}

void append_delete_block(struct text *log, const char *time, const char *key) {
    struct text content = {0}, payload = {0};
    text_put(&payload, BYTES("\x02\x02"));
    put_string(&payload, bytes_str(key));
    text_put(&payload, BYTES("\x00\x04\x00\x00"));
    text_be32(&content, 3);
    text_be32(&content, (uint32_t)payload.len);
    text_put(&content, text_bytes(&payload));
    text_free(&payload);
    append_block(log, 1, (const char *[5]){time}, &content);
}

void append_rollback_block(struct text *log, const char *time, const char *target) {
    append_block(log, 0, (const char *[5]){time, target, NULL, "0"}, &(struct text){0});
}

void fixture_put_log(struct table_fixture *fixture, const char *index, const char *file_id,
                     const char *time, struct text *log) {
    fixture_put(
        fixture,
        fixture_printf(fixture, ".hoodie/metadata/%s/.%s_%s.log.1_0-0-0", index, file_id, time),
        text_bytes(log));
    text_free(log);
}

void fixture_put_records(struct table_fixture *fixture, const char *index, const char *file_id,
                         const char *time, const struct entry *entries) {
    struct text log = {0};
    append_data_block(&log, time, NULL, entries);
    fixture_put_log(fixture, index, file_id, time, &log);
}

struct header_lines {
    struct header_sink sink;
    struct text *out;
};

static void add_header(struct header_sink *sink, const char *name, const char *value) {
    text_printf(((struct header_lines *)sink)->out, "%s: %s\n", name, value);
}

bool fixture_run(struct table_fixture *fixture, const char *query, struct err *err) {
    struct params params = {0};
    assert_true(params_parse_query(&params, &fixture->arena, bytes_str(query), false));
    struct question question = {
        .bucket = MEMORY_BUCKET, .key = "t", .params = &params, .table = &fixture->options};
    fixture->body.len = fixture->headers.len = 0;
    struct answer *answer = table_query_start(&fixture->memory->store, &question, err);
    enum step step = answer ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE)
        step = answer_next(answer, &fixture->body, err);
    if (answer) {
        struct answer_facts facts = answer_describe(answer);
        facts_to_headers(&facts, &(struct header_lines){{add_header}, &fixture->headers}.sink);
    }
    answer_free(answer);
    return step == STEP_END;
}

const char *fixture_ask(struct table_fixture *fixture, const char *query) {
    struct err err = {0};
    memory_store_next_request(fixture->memory);
    assert_ok(fixture_run(fixture, query, &err), &err);
    return text_str(&fixture->body);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in:\n%s", part, text);
}
