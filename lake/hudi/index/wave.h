/* The entries of several groups' sources as one run: by key, then group, then oldest first. */
#pragma once

#include "lake/hudi/index/deletes.h"
#include "lake/hudi/index/sources.h"
#include "seek/avro/schema.h"
#include "seek/hfile/seek.h"

/* Stands on one entry of one source. */
struct lane {
    struct record record; /* A deletion has no value. */
    size_t group;         /* Its position among the wave's groups. */
    const struct source *source;
    size_t position;         /* In the seek or the cover reader, or among the deleted keys. */
    struct deletes *deletes; /* NULL for a source of records. */
    struct selector_walk walk;
    const struct avro_schema *schema; /* NULL until asked for. */
};

/* Start it zeroed. */
struct wave {
    struct store *store;
    struct seek *seek;
    const struct index_projector *projector;
    struct cover_reader *projected;
    struct lane *lanes; /* By group, then oldest first. */
    size_t lane_count;
    struct lane **heap; /* The lanes that have an entry, the least first. */
    size_t heap_count;
    struct arena arena;
};

/* Borrows the sources. Close the wave after a failure too. */
bool wave_open(struct wave *wave, struct table *table, const struct sources *groups, size_t count,
               struct err *err);
void wave_close(struct wave *wave); /* Leaves it zeroed. */

/* The lane with the next entry, or NULL at the end. */
static inline struct lane *wave_front(const struct wave *wave) {
    return wave->heap_count ? wave->heap[0] : NULL;
}

bool wave_advance(struct wave *wave, struct err *err); /* Past the front entry. */

/* The schema of a lane's record, which lives until the wave is closed. NULL on failure. */
const struct avro_schema *wave_schema(struct wave *wave, struct lane *lane, struct err *err);
