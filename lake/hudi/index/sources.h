/* What a file group's records are merged from. This is the one place where that is decided. */
#pragma once

#include "lake/hudi/index/projector.h"
#include "seek/hfile/hfile.h"

enum source_kind { SOURCE_HFILE, SOURCE_DELETES, SOURCE_PROJECTED };

struct source {
    enum source_kind kind;
    struct hfile_window window;      /* The HFile, or the content of the delete block. */
    const struct selector *selector; /* What to take from it. */
    const struct cover *cover;       /* Of a projection, which has neither of those. */
};

/* Oldest first. For one key, each source's records are applied on top of those before it. */
struct sources {
    ARRAY_OF(struct source);
};

/* Fills in `out[i]` for each of the query's groups, in `arena`. */
bool sources_choose(struct table *table, const struct index_query *query, struct arena *arena,
                    struct sources *out, struct err *err);
