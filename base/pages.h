/* Memory for large buffers, mapped apart from the heap. A cache frees them in no particular order,
 * and among small allocations their holes would stay resident: some two thirds as much again.
 * A few freed mappings are kept for reuse, since fresh pages cost a third of what inflating into
 * them does. Any thread may call these. */
#pragma once

#include <stdlib.h>

#include "base/util.h"

/* Not cleared, and NULL when memory runs out. The caller is expected to fill all of it. */
void *pages_take(size_t size);
void pages_give(void *memory, size_t size); /* The size that was asked for. */

/* Lets freed mappings take up to `most` bytes, if that is over 8 MiB. Call before threads start. */
void pages_keep_spare(size_t most);

/* More in one call would hold up an event loop. */
#define PAGES_AT_ONCE (2 * MIB)

/* Gets the pages of memory that is about to be filled, up to PAGES_AT_ONCE, for less than a fault
 * for each would cost. pages_take() has done so for the start of what it returns. */
void pages_prepare(void *memory, size_t size);

/* AddressSanitizer guards only the heap. */
#ifdef KEYHOLE_GUARDS_HEAP
#define LARGEST_ON_HEAP SIZE_MAX
#else
#define LARGEST_ON_HEAP (128 * KIB)
#endif

/* From the heap or from pages, whichever suits the size. */
static inline void *bulk_alloc(size_t size) {
    return size > LARGEST_ON_HEAP ? pages_take(size) : malloc(max_u64(size, 1));
}

static inline void bulk_free(void *memory, size_t size) {
    if (memory && size > LARGEST_ON_HEAP)
        pages_give(memory, size);
    else
        free(memory);
}
