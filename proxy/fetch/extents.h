/* Parts of one object version that are at hand. Start it zeroed. */
#pragma once

#include "base/range.h"
#include "base/shared.h"

struct extent {
    struct range range;
    struct slice slice; /* Empty where only the range matters. */
};

/* They may overlap, but none lies inside another, so starts and ends are both in order. */
struct extents {
    ARRAY_OF(struct extent);
};

/* Takes a reference of its own. False when memory runs out. */
bool extents_add(struct extents *extents, const struct extent *extent);

void extents_remove(struct extents *extents, size_t index, size_t count);
void extents_free(struct extents *extents);

/* The index of the first that ends after `offset`, or `count`. */
size_t extents_search(const struct extents *extents, uint64_t offset);

/* Adds to `to` each one of `from` that meets `range`. */
bool extents_add_within(struct extents *to, const struct extents *from, struct range range);

/* Appends the parts of `range` that none holds. */
bool extents_list_holes(const struct extents *extents, struct range range, struct ranges *holes);

/* The longest run of bytes in one piece at the start of `range`; a borrowed view. */
struct slice extents_run(const struct extents *extents, struct range range);

/* All of `range`, which they hold, in one piece: copied only if it spans several. */
bool extents_take(const struct extents *extents, struct range range, struct budget *budget,
                  struct slice *out, struct err *err);
