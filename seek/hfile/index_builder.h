/* The entries of one index level while a file is written, and their two stored layouts. */
#pragma once

#include "base/range.h"
#include "base/text.h"

/* Start it zeroed, or with index_builder_empty(). A failure to grow shows in the text that the
 * entries are written to. */
struct index_builder {
    struct text entries; /* Offset, size and key, end to end. */
    struct text ends;    /* Where each entry ends, as a big-endian 32-bit number. */
};

static inline struct index_builder index_builder_empty(struct budget *budget) {
    return (struct index_builder){.entries.budget = budget, .ends.budget = budget};
}

void index_builder_add(struct index_builder *index, struct range child, struct bytes key);
void index_builder_free(struct index_builder *index); /* Leaves it empty and usable. */

size_t index_builder_count(const struct index_builder *index);
struct range index_builder_child(const struct index_builder *index, size_t entry);
struct bytes index_builder_key(const struct index_builder *index, size_t entry);

/* The size of the entries in [first, end) as a leaf or intermediate block. */
size_t index_builder_size(const struct index_builder *index, size_t first, size_t end);

void index_builder_write_inner(const struct index_builder *index, size_t first, size_t end,
                               struct text *out);
void index_builder_write_root(const struct index_builder *index, struct text *out);
