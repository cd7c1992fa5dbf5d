/* What reading an index needs of projections. lake/projection/ implements it, and depends on
 * lake/hudi/; this interface keeps the dependency from also pointing back. */
#pragma once

#include "lake/hudi/index/route.h"
#include "seek/avro/schema.h"
#include "seek/hfile/seek.h"

struct cover;        /* The part of a projection that stands in for one file group's older files. */
struct cover_reader; /* Reads several covers side by side, each in the order of its keys. */

struct index_projector {
    /* Whether the index has a projection in key order, usable or not. */
    bool (*has_projection)(struct table *, struct bytes index, bool *has, struct err *);

    /* Sets `covers[i]` for each group of the query that has a cover, in the arena. */
    bool (*find_covers)(struct table *, const struct index_query *, struct arena *,
                        const struct cover **covers, struct err *);

    /* The logs that the cover does not include, which must be applied on top of it. */
    const struct file_slice *(*newer_logs)(const struct cover *);

    /* If a projection cannot be read, these fail with `table->projections.retreat` set. */
    struct cover_reader *(*open)(struct table *, const struct cover *const *covers, size_t count,
                                 struct err *);
    enum step (*next)(struct cover_reader *, size_t cover, struct record *,
                      const struct avro_schema **, struct err *);
    void (*close)(struct cover_reader *);
};

/* NULL if the table is read without projections. */
static inline const struct index_projector *table_projector(const struct table *table) {
    return table->options->projections.bucket ? table->options->projections.projector : NULL;
}
