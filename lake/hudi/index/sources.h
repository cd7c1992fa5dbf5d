/* What a file group's records are merged from, and the reading of those sources in key order. */
#pragma once

#include "lake/hudi/index/log_file.h"
#include "lake/hudi/index/projector.h"
#include "seek/hfile/hfile.h"

enum source_kind { SOURCE_HFILE, SOURCE_DELETES, SOURCE_PROJECTED };

struct index_source {
    enum source_kind kind;
    struct hfile_window window;      /* The HFile, or the content of the delete block. */
    const struct selector *selector; /* What to take from it. */
    const struct cover *cover;       /* Of a projection, which has neither of those. */
};

/* Oldest first. For one key, each source's records are applied on top of those before it. */
struct sources {
    ARRAY_OF(struct index_source);
};

/* Fills in `out[i]` for each of the query's groups, in `arena`. */
bool sources_choose(struct table *table, const struct index_query *query, struct arena *arena,
                    struct sources *out, struct err *err);

/* The position of a reader in one source. */
struct source_cursor {
    struct record record; /* A deletion has no value. */
    size_t group;         /* Its position among the heap's groups. */
    const struct index_source *source;
    size_t position;         /* In the seek or the cover reader, or among the deleted keys. */
    struct deletes *deletes; /* NULL for a source of records. */
    struct selector_walk walk;
    const struct avro_schema *schema; /* NULL until asked for. */
};

/* Gives the entries of several groups' sources as one sequence: by key, then group, then oldest
 * first. Start it zeroed. */
struct source_heap {
    struct store *store;
    struct seek *seek;
    const struct index_projector *projector;
    struct cover_reader *projected;
    struct source_cursor *cursors; /* By group, then oldest first. */
    size_t cursor_count;
    struct source_cursor **active; /* The cursors that have an entry, the least first. */
    size_t active_count;
    struct arena arena;
};

/* Borrows the sources. Close the heap after a failure too. */
bool source_heap_open(struct source_heap *heap, struct table *table, const struct sources *groups,
                      size_t count, struct err *err);
void source_heap_close(struct source_heap *heap); /* Leaves it zeroed. */

/* The cursor with the next entry, or NULL at the end. */
static inline struct source_cursor *source_heap_front(const struct source_heap *heap) {
    return heap->active_count ? heap->active[0] : NULL;
}

bool source_heap_advance(struct source_heap *heap, struct err *err); /* Past the front entry. */

/* The schema of a cursor's record, which lives until the heap is closed. NULL on failure. */
const struct avro_schema *source_heap_schema(struct source_heap *heap, struct source_cursor *cursor,
                                             struct err *err);
