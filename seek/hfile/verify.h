/* Checks everything in an HFile that a lookup relies on: checksums, the order of keys and their
 * place in the index, the count of records, their schema, and the bloom filter. */
#pragma once

#include "seek/hfile/seek.h"

struct verification {
    struct seek *seek;
    struct hfile_window window;
    const struct avro_schema *schema;
    struct bloom *bloom;
    struct text json;
    uint64_t count; /* Records so far. */
};

/* Call verification_free() after a failure too. */
bool verification_start(struct verification *verification, struct store *store,
                        struct hfile_window window, struct err *err);

/* Checks one more record. STEP_END means that the file is sound. */
enum step verification_step(struct verification *verification, struct err *err);

void verification_free(struct verification *verification);
