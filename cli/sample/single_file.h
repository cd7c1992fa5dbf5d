/* Made-up entries of a Hudi record index. Each follows from the seed and its number alone. */
#pragma once

#include "base/text.h"

struct sample {
    uint64_t count; /* At most MAX_SAMPLE_COUNT. */
    uint64_t seed;
};

#define MAX_SAMPLE_COUNT ((uint64_t)1 << 40)

/* Appends a version 4 UUID. Keys ascend with `number`, which is below `count`. */
void sample_key(const struct sample *sample, uint64_t number, struct text *out);

/* Appends a datum of hudi_metadata_schema that places the record in a file group. */
void sample_value(const struct sample *sample, uint64_t number, struct text *out);
