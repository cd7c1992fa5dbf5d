/* Allocations that are freed together. Start it zeroed. Functions return NULL when memory runs
 * out, and set `failed`, so a run of them may be checked once. */
#pragma once

#include "base/budget.h"
#include "base/bytes.h"

struct arena {
    struct arena_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t size; /* Of all chunks. */
    bool failed;
    struct budget *budget; /* Pays for the chunks, if set before the first allocation. */
};

void *arena_alloc(struct arena *arena, size_t count, size_t item_size); /* Zeroed and aligned. */
char *arena_string(struct arena *arena, struct bytes value);            /* Ends with a NUL. */
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_free(struct arena *arena); /* Leaves it empty and usable. */

/* Empties it, but may keep a little memory for the next use. */
void arena_clear(struct arena *arena);

/* A copy with a NUL after it. On failure its `ptr` is NULL. */
static inline struct bytes arena_bytes(struct arena *arena, struct bytes value) {
    const char *copy = arena_string(arena, value);
    return bytes_of(copy, copy ? value.len : 0);
}

/* False, with ERR_MEMORY, if any allocation failed. */
static inline bool arena_ok(const struct arena *arena, struct err *err) {
    if (!arena->failed)
        return true;
    return arena->budget ? err_over_budget(err) : err_no_memory(err);
}
