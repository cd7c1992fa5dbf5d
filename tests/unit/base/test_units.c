/* Sizes, durations, counts and times. The seconds since 1970 are from date(1). */
#include "tests/unit/support/check.h"

#include <stdlib.h>

#include "base/clock.h"

typedef bool parser(struct bytes, uint64_t *, struct err *);

static void assert_reads(parser *parse, const char *text, uint64_t expected) {
    struct err err = {0};
    uint64_t value;
    assert_ok(parse(bytes_str(text), &value, &err), &err);
    assert_int_equal(value, expected);
}

/* `texts` are separated by bars. The error quotes the text. */
static void assert_refuses(parser *parse, const char *texts) {
    for (struct bytes rest = bytes_str(texts); rest.len;) {
        struct bytes text = bytes_split(&rest, '|');
        struct err err = {0};
        uint64_t value;
        assert_false(parse(text, &value, &err));
        assert_int_equal(err.kind, ERR_INVALID);
        assert_int_not_equal(bytes_find(bytes_str(err.msg), text), BYTES_NOT_FOUND);
    }
}

static void reads_sizes(void **state) {
    (void)state;
    assert_reads(parse_size, "4096", 4096);
    assert_reads(parse_size, "64KiB", 65536);
    assert_reads(parse_size, " 64K ", 65536);
    assert_reads(parse_size, "64kb", 64000);
    assert_reads(parse_size, "1.5 MB", 1500000);
    assert_reads(parse_size, "1.1 MB", 1100000);
    assert_reads(parse_size, ".5g", 536870912);
    assert_reads(parse_size, "0.001k", 1);
    assert_reads(parse_size, "16777215TiB", 18446742974197923840U);
    assert_refuses(parse_size, "|k|-1|1.5|1e3|1 2|1kk|16777216TiB|0x10|1,5k");
}

static void reads_durations(void **state) {
    (void)state;
    assert_reads(parse_duration, "0", 0);
    assert_reads(parse_duration, "2ms", 2000000);
    assert_reads(parse_duration, "1.5S", 1500000000);
    assert_reads(parse_duration, "5m", 300000000000);
    assert_reads(parse_duration, "7d", 604800000000000);
    assert_refuses(parse_duration, "|5|s|-1s|1w|1m30s|300000d");
}

static void reads_counts(void **state) {
    (void)state;
    assert_reads(parse_count, "1,000,000", 1000000);
    assert_reads(parse_count, "12_345", 12345);
    assert_reads(parse_count, "18,446,744,073,709,551,615", UINT64_MAX);
    assert_refuses(parse_count, "|1,00|1,0000|,100|1.0|1k|18,446,744,073,709,551,616");
}

static void writes_for_people(void **state) {
    (void)state;
    assert_string_equal(human_size(1023).text, "1023 B");
    assert_string_equal(human_size(1536).text, "1.5 KiB");
    assert_string_equal(human_size(MIB - 1).text, "1.0 MiB");
    assert_string_equal(human_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(human_count(999).text, "999");
    assert_string_equal(human_count(100000).text, "100,000");
    assert_string_equal(human_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

enum { RFC_EXAMPLE = 784111777 };

static void writes_times(void **state) {
    (void)state;
    assert_string_equal(format_http_date(RFC_EXAMPLE).text, "Sun, 06 Nov 1994 08:49:37 GMT");
    assert_string_equal(format_amz_date(RFC_EXAMPLE).text, "19941106T084937Z");
    assert_string_equal(format_iso_time(RFC_EXAMPLE * SECOND + 7999999).text,
                        "1994-11-06T08:49:37.007Z");
}

static void reads_times_in_any_local_zone(void **state) {
    (void)state;
    setenv("TZ", "XXX-5:30", true);
    tzset();
    time_t seconds;
    const char *http[] = {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT",
                          "Sun Nov  6 08:49:37 1994"};
    for (size_t i = 0; i < COUNT_OF(http); i++)
        assert_true(parse_http_date(http[i], &seconds) && seconds == RFC_EXAMPLE);
    assert_false(parse_http_date("1994-11-06", &seconds));

    const char *iso[] = {"19941106T084937Z", "1994-11-06T08:49:37.999Z", "1994-11-06 08:49:37",
                         "1994-11-06T14:19:37+05:30", "1994-11-05T23:49:37-09"};
    for (size_t i = 0; i < COUNT_OF(iso); i++)
        assert_true(parse_iso_time(bytes_str(iso[i]), &seconds) && seconds == RFC_EXAMPLE);
    assert_true(parse_iso_time(BYTES("2024-02-29"), &seconds) && seconds == 1709164800);

    const char *wrong[] = {
        "", "2023-02-29", "2024-13-01", "2024-01-01T24:00", "2024-01-01T", "2024-01-01Zx"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_iso_time(bytes_str(wrong[i]), &seconds));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_sizes),  cmocka_unit_test(reads_durations),
        cmocka_unit_test(reads_counts), cmocka_unit_test(writes_for_people),
        cmocka_unit_test(writes_times), cmocka_unit_test(reads_times_in_any_local_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
