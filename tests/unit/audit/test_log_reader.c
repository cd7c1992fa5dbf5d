#include "tests/unit/support/check.h"

#include <inttypes.h>

#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "audit/logs/reader.h"

#define LEDGER_LINE                                                                                \
    "{\"v\":1,\"time\":\"2013-05-24T00:00:01.250Z\",\"remote\":\"10.0.0.1\",\"tag\":null,"         \
    "\"future\":{\"a\":[1,\"]}\"]},\"op\":\"Lookup\",\"bucket\":\"b\","                            \
    "\"key\":\"\\u00e9\\ud83d\\ude00\\\"\",\"ms\":1.5e3,\"calls\": 2.0,\"bytes_transferred\":30,"  \
    "\"rounds\":[{\"why\":\"index\",\"wanted\":[[1,2],[3,4]],\"read\":[[1,6]]}]}"
#define LEDGER_SEEN "1369353601250 Lookup b/\xc3\xa9\xf0\x9f\x98\x80\" 10.0.0.1 [] [] 2/0/0/0 30\n"

#define LOG_LINE(operation, key, request, rest)                                                    \
    "owner b [06/Feb/2019:01:00:38 +0100] 192.0.2.3 - ID " operation " " key " \"" request         \
    " HTTP/1.1\" " rest
#define GET_LINE LOG_LINE("REST.GET.OBJECT", "k", "GET /k", "206 - 113 999 7 6 \"-\" \"cli\" -")
#define GET_SEEN "1549411238000 GetObject b/k 192.0.2.3 [cli] [] 1/0/0/0 113\n"

static bool describe(void *out, struct log_record *record, struct err *err) {
    const struct tally *tally = &record->totals.tally;
    text_printf(out, "%" PRIu64 " %.*s %.*s/%.*s %.*s [%.*s] [%.*s]", record->time / MILLISECOND,
                BYTES_ARG(record->op), BYTES_ARG(record->bucket), BYTES_ARG(record->key),
                BYTES_ARG(record->requester), BYTES_ARG(record->agent), BYTES_ARG(record->tag));
    for (int kind = 0; kind < CALL_KINDS; kind++)
        text_printf(out, "%c%" PRIu64, kind ? '/' : ' ', tally->calls_by_kind[kind]);
    text_printf(out, " %" PRIu64 "\n", tally->bytes_transferred);
    return text_ok(out, err);
}

/* Feeds `step` bytes at a time, and returns the reader, freed, for its counts. */
static struct log_reader assert_reads(struct bytes source, size_t step, const char *expected) {
    struct text seen = {0};
    struct log_reader reader = {.sink = describe, .context = &seen};
    struct err err = {0};
    log_reader_begin(&reader, "f");
    for (size_t size = max_u64(step, 4); source.len; source = bytes_skip(source, size), size = step)
        assert_ok(log_reader_feed(&reader, bytes_head(source, size), &err), &err);
    assert_ok(log_reader_end(&reader, &err), &err);
    if (expected)
        assert_bytes(text_bytes(&seen), expected);
    text_free(&seen);
    log_reader_free(&reader);
    return reader;
}

static void assert_clean_however_cut(struct bytes source, const char *expected) {
    for (size_t step = 1; step <= source.len; step += 1 + step / 8) {
        struct log_reader reader = assert_reads(source, step, expected);
        assert_int_equal(reader.bad_lines.count + reader.torn_ends.count, 0);
    }
}

static void access_log_lines_are_understood(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {GET_LINE " host-id SigV4 TLS AuthHeader host TLSv1.3 - - \"new field", GET_SEEN},
        {LOG_LINE("REST.HEAD.OBJECT", "dt%253D1/a%2520b", "HEAD /b/dt%3D1/a%20b",
                  "200 - - 9 7 - \"http://h/hadoop/1/o/?ji=job_1\" \"a \"b\"c\" -"),
         "1549411238000 HeadObject b/dt=1/a b 192.0.2.3 [a \"b\"c] [job_1] 0/1/0/0 0\n"},
        {LOG_LINE("REST.PUT.OBJECT", "a%2541", "PUT /a%2541", "200 - - 9 7 - - -"),
         "1549411238000 PutObject b/a%41 192.0.2.3 [] [] 0/0/0/1 0\n"},
        {LOG_LINE("REST.GET.BUCKET", "-", "GET /?list-type=2&prefix=t%2F", "200 - 50 - 7 - - -"),
         "1549411238000 ListObjects b/t/ 192.0.2.3 [] [] 0/0/1/0 50\n"},
        {"owner b [06/Feb/2019:00:00:38 +0000] - AmazonS3 ID S3.EXPIRE.OBJECT k - - - - 9 - - - -",
         "1549411238000 S3.EXPIRE.OBJECT b/k AmazonS3 [] [] 0/0/0/0 0\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_reads(bytes_str(cases[i][0]), SIZE_MAX, cases[i][1]);
}

static void saved_forms_give_the_clean_result(void **state) {
    (void)state;
    assert_clean_however_cut(BYTES(LEDGER_LINE "\n" GET_LINE "\n"), LEDGER_SEEN GET_SEEN);
    assert_clean_however_cut(BYTES("\xef\xbb\xbf# ours\r\n\r\n " LEDGER_LINE " \r" GET_LINE),
                             LEDGER_SEEN GET_SEEN);

    static const uint_least16_t wide[] = u"\ufeff# \U0001f600\r\n" LEDGER_LINE "\r\n";
    struct text big_endian = {0};
    for (const uint_least16_t *unit = wide; *unit; unit++)
        text_be16(&big_endian, *unit);
    assert_clean_however_cut(text_bytes(&big_endian), LEDGER_SEEN);
    for (size_t i = 0; i < big_endian.len; i += 2) {
        big_endian.ptr[i] = (uint8_t)wide[i / 2];
        big_endian.ptr[i + 1] = (uint8_t)(wide[i / 2] >> 8);
    }
    assert_clean_however_cut(text_bytes(&big_endian), LEDGER_SEEN);
    text_free(&big_endian);
}

#define EVENT(key)                                                                                 \
    "{\"eventTime\":\"2013-05-24T00:00:01Z\",\"eventSource\":\"s3.amazonaws.com\","                \
    "\"eventName\":\"GetObject\",\"requestParameters\":{\"bucketName\":\"b\",\"key\":\"" key       \
    "\"},"                                                                                         \
    "\"additionalEventData\":{\"bytesTransferredOut\":1.2E7}}"
#define EVENT_SEEN(key) "1369353601000 GetObject b/" key "  [] [] 1/0/0/0 12000000\n"

static void documents_are_cut_into_their_events(void **state) {
    (void)state;
    static const char *const documents[] = {
        "{\"Records\":[" EVENT("]} \\\"") "," EVENT("k") "]}",
        "\xef\xbb\xbf\r\n{\r\n  \"Records\": [\r\n" EVENT("]} \\\"") ",\r\n" EVENT(
            "k") "],\"x\":[{}]}\n",
        "{\"Records\":[" EVENT("]} \\\"") "]}{\"Records\":[]}\n{\"Records\":[" EVENT("k") "]}",
        "[ " EVENT("]} \\\"") ", " EVENT("k") " ]",
        EVENT("]} \\\"") "\n" EVENT("k") "\n",
    };
    for (size_t i = 0; i < COUNT_OF(documents); i++)
        assert_clean_however_cut(bytes_str(documents[i]), EVENT_SEEN("]} \"") EVENT_SEEN("k"));
    assert_clean_however_cut(BYTES("{\"Records\":[" EVENT("k") "]}\n" GET_LINE "\n"),
                             EVENT_SEEN("k") GET_SEEN);

    struct bytes whole = bytes_str(documents[0]);
    for (size_t len = whole.len / 2 + 20; len < whole.len; len++)
        assert_int_equal(assert_reads(bytes_head(whole, len), SIZE_MAX, NULL).torn_ends.count, 1);
}

static void csv_rows_go_by_their_header(void **state) {
    (void)state;
    assert_clean_however_cut(
        BYTES("CS_Object;cs_method;time_micros;cs_bucket;sc_bytes;later\r\n"
              "\"two\nlines\";GET;1369353601000000;b;7.0\r\n;;;\r\n"
              "operation,requestdatetime,key\nREST.HEAD.OBJECT,2013-05-24 00:00:01.000,k\n"),
        "1369353601000 GetObject b/two\nlines  [] [] 1/0/0/0 7\n"
        "1369353601000 HeadObject /k  [] [] 0/1/0/0 0\n");
}

static void append_gzip(struct text *out, struct bytes plain) {
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.gzip_flag = IGZIP_GZIP;
    stream.end_of_stream = 1;
    stream.next_in = (uint8_t *)plain.ptr;
    stream.avail_in = (uint32_t)plain.len;
    stream.avail_out = (uint32_t)plain.len + 1000;
    stream.next_out = text_room(out, stream.avail_out);
    assert_int_equal(isal_deflate_stateless(&stream), COMP_OK);
    out->len += stream.total_out;
}

static void append_zstd(struct text *out, struct bytes plain) {
    size_t room = ZSTD_compressBound(plain.len);
    size_t size = ZSTD_compress(text_room(out, room), room, plain.ptr, plain.len, 1);
    assert_false(ZSTD_isError(size));
    out->len += size;
}

static void compressed_members_are_joined_and_a_cut_is_noticed(void **state) {
    (void)state;
    void (*const codecs[])(struct text *, struct bytes) = {append_gzip, append_zstd};
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct text packed = {0}, plain = {0};
        codecs[i](&packed, BYTES(LEDGER_LINE "\n"));
        codecs[i](&packed, BYTES(GET_LINE "\n"));
        assert_clean_however_cut(text_bytes(&packed), LEDGER_SEEN GET_SEEN);
        struct bytes cut = bytes_head(text_bytes(&packed), packed.len - 2);
        assert_int_equal(assert_reads(cut, SIZE_MAX, NULL).torn_ends.count, 1);

        for (int line = 0; line < 5000; line++)
            text_puts(&plain, GET_LINE "\n");
        codecs[i](&packed, text_bytes(&plain));
        assert_int_equal(assert_reads(text_bytes(&packed), SIZE_MAX, NULL).records, 5002);
        text_free(&packed);
        text_free(&plain);
    }
}

static void a_ledger_cut_anywhere_loses_only_its_last_line(void **state) {
    (void)state;
    struct bytes two = BYTES(LEDGER_LINE "\n" LEDGER_LINE);
    for (size_t len = two.len / 2 + 2; len < two.len; len++) {
        struct log_reader reader = assert_reads(bytes_head(two, len), SIZE_MAX, LEDGER_SEEN);
        assert_int_equal(reader.bad_lines.count, 0);
        assert_err(&reader.torn_ends.first, ERR_CORRUPT, "f, line 2");
    }
}

static void bad_lines_are_counted_and_the_first_is_named(void **state) {
    (void)state;
#define RECORD(fields) "{\"v\":1,\"time\":\"2013-05-24\"," fields "}"
    static const char *const cases[][2] = {
        {"hello", "neither"},
        {"{\"v\":2}", "version 2"},
        {"{\"calls\":1}", "not a whole"},
        {"{\"v\":1,\"time\":\"soon\"}", "\"soon\""},
        {RECORD("\"calls\":-1"), "not a whole"},
        {RECORD("\"calls\":1.5"), "column 38"},
        {RECORD("\"calls\":18446744073709551616"), "not a whole"},
        {RECORD("\"calls\":3"), "lacks"},
        {RECORD("\"calls\":3,\"calls_get\":1,\"bytes_transferred\":0"), "sum of its parts"},
        {RECORD("\"key\":\"\\u12\""), "not a whole"},
        {RECORD("\"rounds\":[{\"read\":[[5,5],[0,1]]}]"), "not a whole"},
        {RECORD("\"rounds\":[{\"read\":[[5,18446744073709551615]]}]"), "not a whole"},
        {RECORD("\"calls\":1") "x", "not a whole"},
        {LOG_LINE("REST.GET.OBJECT", "k", "GET /k", "200 - 1.5 9 7 - - -"), "not a number"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct text source = {0};
        text_printf(&source, "\r\n%s\r\nmore\r\n" GET_LINE "\r\n", cases[i][0]);
        struct log_reader reader = assert_reads(text_bytes(&source), 1, GET_SEEN);
        assert_int_equal(reader.bad_lines.count, 2);
        assert_err(&reader.bad_lines.first, ERR_CORRUPT, "f, line 2: ");
        assert_err(&reader.bad_lines.first, ERR_CORRUPT, cases[i][1]);
        text_free(&source);
    }
}

static void an_endless_line_is_skipped(void **state) {
    (void)state;
    struct text source = {0};
    memset(text_room(&source, LONGEST_LINE + 1), '{', LONGEST_LINE + 1);
    source.len = LONGEST_LINE + 1;
    text_puts(&source, "\n" GET_LINE);
    struct log_reader reader = assert_reads(text_bytes(&source), MIB, GET_SEEN);
    assert_err(&reader.bad_lines.first, ERR_CORRUPT, "line 1: longer than 16.0 MiB");
    text_free(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(access_log_lines_are_understood),
        cmocka_unit_test(saved_forms_give_the_clean_result),
        cmocka_unit_test(documents_are_cut_into_their_events),
        cmocka_unit_test(csv_rows_go_by_their_header),
        cmocka_unit_test(compressed_members_are_joined_and_a_cut_is_noticed),
        cmocka_unit_test(a_ledger_cut_anywhere_loses_only_its_last_line),
        cmocka_unit_test(bad_lines_are_counted_and_the_first_is_named),
        cmocka_unit_test(an_endless_line_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
