/* The Range and Content-Range headers. The input is one header's value. */
#include "proxy/http/headers.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES("bytes=0-99, 500-,-20"));
    seed(BYTES("bytes=9223372036854775806-18446744073709551615"));
    seed(BYTES("bytes 10-19/1000"));
}

static bool same(struct range a, struct range b) {
    return a.start == b.start && a.end == b.end;
}

/* What we ask of the origin, and tell the client, means what the client asked. */
static void check_range(struct byte_range asked, uint64_t size) {
    struct range range = byte_range_resolve(asked, size), told;
    require(range.start <= range.end && range.end <= size);

    struct err err = {0};
    struct byte_ranges passed;
    require(byte_ranges_parse(format_range(asked).text, &scratch, &passed, &err));
    require(passed.count == 1 && same(byte_range_resolve(passed.items[0], size), range));

    uint64_t told_size;
    if (parse_content_range(format_content_range(range, size).text, &told, &told_size))
        require(same(told, range) && told_size == size);
    else
        require(range_size(range) == 0);
}

void fuzz_one(struct bytes input) {
    const char *header = take_string(&input);
    struct range range;
    uint64_t size;
    if (parse_content_range(header, &range, &size))
        require(range.start < range.end && range.end <= size);

    struct err err = {0};
    struct byte_ranges ranges;
    if (!outcome(byte_ranges_parse(header, &scratch, &ranges, &err), &err))
        return;
    require(ranges.count <= MAX_RANGES);
    static const uint64_t sizes[] = {0, 1, 1000, INT64_MAX};
    for (size_t i = 0; i < ranges.count * COUNT_OF(sizes); i++)
        check_range(ranges.items[i / COUNT_OF(sizes)], sizes[i % COUNT_OF(sizes)]);
}
