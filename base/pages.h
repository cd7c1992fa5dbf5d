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
