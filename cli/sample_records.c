#include "cli/sample_records.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/encode.h"

enum { PARTITIONS = 28, FILE_GROUPS = 350, RECORD_INDEX_TYPE = 5, META_FIELDS = 5 };
#define FIRST_DAY_MS INT64_C(1767225600000) /* 2026-01-01 */
#define DAY_MS INT64_C(86400000)

enum draw { KEY_HIGH, KEY_LOW, GROUP, GROUP_HIGH, GROUP_LOW, GROUP_TIME };

static uint64_t draw(const struct sample *sample, enum draw what, uint64_t number) {
    uint64_t input[] = {htole64(what), htole64(number)};
    return XXH3_64bits_withSeed(input, sizeof input, sample->seed);
}

/* A UUID's first half: 60 free bits around its version. */
static uint64_t with_version(uint64_t bits) {
    return bits >> 12 << 16 | 0x4000 | (bits & 0xfff);
}

static uint64_t with_variant(uint64_t bits) {
    return bits >> 2 | (uint64_t)1 << 63;
}

/* Each key falls at random in its own slice of the key space, so none need sorting. */
void sample_key(const struct sample *sample, uint64_t number, struct text *out) {
    uint64_t slice = ((uint64_t)1 << 60) / sample->count;
    uint64_t halves[] = {
        htobe64(with_version(number * slice + draw(sample, KEY_HIGH, number) % slice)),
        htobe64(with_variant(draw(sample, KEY_LOW, number))),
    };
    char hex[2 * sizeof halves + 1];
    hex_encode(hex, bytes_of(halves, sizeof halves));
    text_printf(out, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

/* Every optional field is a union whose first branch is null. */
static void put_null(struct text *out) {
    text_zigzag(out, 0);
}

static void put_some_long(struct text *out, int64_t value) {
    text_zigzag(out, 1);
    text_zigzag(out, value);
}

static void put_some_string(struct text *out, struct bytes value) {
    put_some_long(out, (int64_t)value.len);
    text_put(out, value);
}

static void put_location(const struct sample *sample, uint64_t group, struct text *out) {
    int day = (int)(group % PARTITIONS);
    char partition[32];
    snprintf(partition, sizeof partition, "date=2026-01-%02d", day + 1);
    int64_t time_of_day = (int64_t)(draw(sample, GROUP_TIME, group) % DAY_MS);

    put_some_string(out, bytes_str(partition));
    put_some_long(out, (int64_t)with_version(draw(sample, GROUP_HIGH, group) >> 4));
    put_some_long(out, (int64_t)with_variant(draw(sample, GROUP_LOW, group)));
    put_some_long(out, 0);           /* fileIndex */
    put_some_string(out, BYTES("")); /* fileId, unused beside the UUID's halves */
    put_some_long(out, FIRST_DAY_MS + day * DAY_MS + time_of_day);
    text_zigzag(out, 0); /* fileIdEncoding */
    put_null(out);       /* position */
}

void sample_value(const struct sample *sample, uint64_t number, struct text *out) {
    for (int field = 0; field < META_FIELDS; field++)
        put_null(out);
    text_zigzag(out, 0); /* The key is left empty, since the cell has it. */
    text_zigzag(out, RECORD_INDEX_TYPE);
    put_null(out); /* filesystemMetadata */
    put_null(out); /* BloomFilterMetadata */
    put_null(out); /* ColumnStatsMetadata */
    text_zigzag(out, 1);
    put_location(sample, draw(sample, GROUP, number) % FILE_GROUPS, out);
    put_null(out); /* SecondaryIndexMetadata */
}
