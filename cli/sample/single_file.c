#include "cli/sample/single_file.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

#include "cli/sample/records.h"

enum { PARTITIONS = 28, FILE_GROUPS = 350 };
#define FIRST_DAY_MS UINT64_C(1767225600000) /* 2026-01-01 */
#define DAY_MS UINT64_C(86400000)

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
    struct uuid key = {with_version(number * slice + draw(sample, KEY_HIGH, number) % slice),
                       with_variant(draw(sample, KEY_LOW, number))};
    text_puts(out, uuid_name(key).text);
}

void sample_value(const struct sample *sample, uint64_t number, struct text *out) {
    uint64_t group = draw(sample, GROUP, number) % FILE_GROUPS;
    unsigned day = (unsigned)(group % PARTITIONS);
    char partition[32];
    snprintf(partition, sizeof partition, "date=2026-01-%02u", day + 1);
    struct uuid file = {with_version(draw(sample, GROUP_HIGH, group) >> 4),
                        with_variant(draw(sample, GROUP_LOW, group))};
    put_location(out, partition, file,
                 FIRST_DAY_MS + day * DAY_MS + draw(sample, GROUP_TIME, group) % DAY_MS);
}
