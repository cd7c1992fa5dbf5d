/* Ranges, conditions, hosts, headers and S3's XML. The rules are RFC 9110's, except where S3 has
 * its own. */
#include "tests/unit/support/check.h"

#include "base/units.h"
#include "proxy/http/address.h"
#include "proxy/http/headers.h"
#include "proxy/http/s3_xml.h"

/* `expected` is the Content-Range of each range in 10,000 bytes, with a bar after it. */
static void assert_selects(const char *header, const char *expected) {
    struct arena arena = {0};
    struct err err = {0};
    struct byte_ranges ranges;
    struct text seen = {0};
    assert_ok(byte_ranges_parse(header, &arena, &ranges, &err), &err);
    for (size_t i = 0; i < ranges.count; i++)
        text_printf(&seen, "%s|",
                    format_content_range(byte_range_resolve(ranges.items[i], 10000), 10000).text);
    assert_bytes(text_bytes(&seen), expected);
    text_free(&seen);
    arena_free(&arena);
}

static void ranges_select_their_bytes(void **state) {
    (void)state;
    assert_selects("bytes=0-499", "bytes 0-499/10000|");
    assert_selects("bytes=-500", "bytes 9500-9999/10000|");
    assert_selects("bytes=9500-", "bytes 9500-9999/10000|");
    assert_selects("bytes=0-0, ,-1", "bytes 0-0/10000|bytes 9999-9999/10000|");
    assert_selects("bytes=-20000", "bytes 0-9999/10000|");
    assert_selects("bytes=1-18446744073709551615", "bytes 1-9999/10000|");
    assert_selects("bytes=10000-,-0", "bytes */10000|bytes */10000|");
    const char *ignored[] = {NULL,      "",          "bytes=",      "bytes=-",
                             "bytes=5", "bytes=5-4", "bytes=0-1,x", "lines=0-1"};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        assert_selects(ignored[i], "");
}

static void a_thousand_ranges_are_the_limit(void **state) {
    (void)state;
    struct arena arena = {0};
    struct err err = {0};
    struct byte_ranges ranges;
    struct text header = {0};
    for (int i = 0; i < 1000; i++)
        text_printf(&header, "%s%d-", i ? "," : "bytes=", i);
    assert_ok(byte_ranges_parse(text_str(&header), &arena, &ranges, &err), &err);
    assert_int_equal(ranges.count, 1000);
    text_puts(&header, ",-1");
    assert_false(byte_ranges_parse(text_str(&header), &arena, &ranges, &err));
    assert_err(&err, ERR_LIMIT, "1,000");
    text_free(&header);
    arena_free(&arena);
}

static void a_content_range_must_fit_its_object(void **state) {
    (void)state;
    struct range range;
    uint64_t size;
    assert_true(parse_content_range("bytes 42-1233/1234", &range, &size));
    assert_true(range.start == 42 && range.end == 1234 && size == 1234);
    const char *wrong[] = {NULL,        "bytes 42-1234/1234", "bytes 5-4/9",
                           "bytes */9", "bytes 0-1/*",        "bytes 0-1/9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_content_range(wrong[i], &range, &size));
}

#define BEFORE "Sun, 06 Nov 1994 08:49:36 GMT"
#define MODIFIED "Sun, 06 Nov 1994 08:49:37 GMT"

static void an_etag_overrides_a_date(void **state) {
    (void)state;
    static const struct {
        struct conditions conditions;
        enum verdict verdict;
    } cases[] = {
        {{.if_match = "\"x\", \"e\""}, VERDICT_PROCEED},
        {{.if_match = "e"}, VERDICT_PROCEED},
        {{.if_match = "*"}, VERDICT_PROCEED},
        {{.if_match = "W/\"e\""}, VERDICT_FAILED},
        {{.if_none_match = "W/\"e\""}, VERDICT_NOT_MODIFIED},
        {{.if_none_match = "\"ee\""}, VERDICT_PROCEED},
        {{.if_modified_since = BEFORE}, VERDICT_PROCEED},
        {{.if_modified_since = MODIFIED}, VERDICT_NOT_MODIFIED},
        {{.if_unmodified_since = BEFORE}, VERDICT_FAILED},
        {{.if_unmodified_since = MODIFIED}, VERDICT_PROCEED},
        {{.if_unmodified_since = "yesterday"}, VERDICT_PROCEED},
        {{.if_match = "\"e\"", .if_unmodified_since = BEFORE}, VERDICT_PROCEED},
        {{.if_none_match = "\"x\"", .if_modified_since = MODIFIED}, VERDICT_PROCEED},
        {{.if_none_match = "\"e\"", .if_modified_since = BEFORE}, VERDICT_NOT_MODIFIED},
        {{.if_match = "\"x\"", .if_none_match = "\"e\""}, VERDICT_FAILED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (conditions_evaluate(&cases[i].conditions, "\"e\"", 784111777) != cases[i].verdict)
            fail_msg("case %zu", i);
}

static void only_this_machine_is_loopback(void **state) {
    (void)state;
    const char *own[] = {"127.0.0.1", "127.9.9.9",        "LocalHost", "b.localhost",
                         "::1",       "::ffff:127.0.0.1", "[::1]"};
    const char *foreign[] = {
        "", "0.0.0.0", "128.0.0.1", "::", "notlocalhost", "localhost.example", "127.0.0.1.example"};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_true(host_is_loopback(bytes_str(own[i])));
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_false(host_is_loopback(bytes_str(foreign[i])));

    struct bytes port;
    assert_bytes(split_host(BYTES("[::1]:80"), &port), "::1");
    assert_bytes(port, "80");
    assert_bytes(split_host(BYTES("name"), &port), "name");
    assert_bytes(port, "");
}

static void headers_of_one_reply_stay_with_it(void **state) {
    (void)state;
    assert_true(header_is_relayed(BYTES("ETag")));
    assert_false(header_is_relayed(BYTES("Transfer-Encoding")));
    assert_false(header_is_relayed(BYTES("X-Keyhole-Calls")));
    assert_true(header_describes_object(BYTES("X-Amz-Meta-Owner")));
    assert_false(header_describes_object(BYTES("x-amz-checksum-crc32")));
    assert_false(header_describes_object(BYTES("Content-Range")));
    assert_string_equal(header_overridden_by(BYTES("response-content-type")), "Content-Type");
    assert_null(header_overridden_by(BYTES("response-etag")));
}

#define PAGE(content) "<ListBucketResult xmlns=\"" S3_NAMESPACE "\">" content "</ListBucketResult>"

static void a_listing_page_gives_its_entries(void **state) {
    (void)state;
    const char *page = PAGE(
        "<Prefix>t/</Prefix><IsTruncated>true</IsTruncated>"
        "<NextContinuationToken>a+b=</NextContinuationToken>"
        "<Contents><Key>t/a+%2B&amp;</Key><ETag>&quot;e&quot;</ETag><Size>12</Size>"
        "<Owner><ID>o</ID></Owner><LastModified>1994-11-06T08:49:37.000Z</LastModified></Contents>"
        "<CommonPrefixes><Prefix>t/d/</Prefix></CommonPrefixes><EncodingType>url</EncodingType>");
    struct arena arena = {0};
    struct err err = {0};
    struct listed_entries entries = {0};
    const char *token;
    assert_ok(listing_page_read(bytes_str(page), "t/", &arena, &entries, &token, &err), &err);
    assert_string_equal(token, "a+b=");
    assert_int_equal(entries.count, 2);
    assert_string_equal(entries.items[0].name, "a +&");
    assert_string_equal(entries.items[0].etag, "\"e\"");
    assert_int_equal(entries.items[0].size, 12);
    assert_int_equal(entries.items[0].modified / SECOND, 784111777);
    assert_string_equal(entries.items[1].name, "d/");
    assert_null(entries.items[1].etag);
    array_free(&entries);
    arena_free(&arena);
}

/* Any of these, taken for a short listing, would hide commits. */
static void anything_else_is_no_listing(void **state) {
    (void)state;
    const char *wrong[] = {
        "",
        "<html>Sign in</html>",
        "<ListBucketResult><Contents><Key>t/a</Key></Contents>",
        PAGE("<IsTruncated>true</IsTruncated>"),
        PAGE("<IsTruncated>true</IsTruncated><NextContinuationToken/>"),
        PAGE("<Contents><Size>1</Size></Contents>"),
        PAGE("<Contents><Key>t/a</Key><Size>-1</Size></Contents>"),
        PAGE("<Contents><Key>u</Key></Contents>"),
        "<!DOCTYPE d [<!ENTITY e 'x'>]>" PAGE(""),
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct arena arena = {0};
        struct err err = {0};
        struct listed_entries entries = {0};
        const char *token;
        assert_false(listing_page_read(bytes_str(wrong[i]), "t/", &arena, &entries, &token, &err));
        assert_int_equal(err.kind, ERR_ORIGIN);
        array_free(&entries);
        arena_free(&arena);
    }
}

static void errors_are_read_as_they_were_written(void **state) {
    (void)state;
    struct err err = {0};
    err_record(&err, ERR_LIMIT, "a < b & \"c\"");
    struct text body = {0};
    s3_error_write(&body, &err, BYTES("/</Resource><Code>Forged</Code>"), "id");
    struct s3_error read = s3_error_read(s3_error_status(&err), text_bytes(&body));
    assert_int_equal(s3_error_status(&err), 413);
    assert_string_equal(read.code, "LimitExceeded");
    assert_string_equal(read.message, err.msg);
    assert_string_equal(s3_error_read(404, BYTES("")).code, "NoSuchKey");
    text_free(&body);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_select_their_bytes),
        cmocka_unit_test(a_thousand_ranges_are_the_limit),
        cmocka_unit_test(a_content_range_must_fit_its_object),
        cmocka_unit_test(an_etag_overrides_a_date),
        cmocka_unit_test(only_this_machine_is_loopback),
        cmocka_unit_test(headers_of_one_reply_stay_with_it),
        cmocka_unit_test(a_listing_page_gives_its_entries),
        cmocka_unit_test(anything_else_is_no_listing),
        cmocka_unit_test(errors_are_read_as_they_were_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
