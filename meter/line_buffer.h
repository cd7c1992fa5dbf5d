/* Adds a line for each request to a buffer that is too large for the processor's caches. */
#pragma once

#include "base/text.h"

/* Adds the whole line or none of it, and the next may try again. */
static inline void line_buffer_put(struct text *buffer, struct bytes line) {
    enum { CACHE_LINE = 64, USUAL_SIZE = 768 };
    text_put(buffer, line);
    buffer->failed = false;
    /* Otherwise the next caller waits for memory, and does so holding a lock. */
    size_t end = min_u64(buffer->len + USUAL_SIZE, buffer->capacity);
    for (size_t at = buffer->len; at < end; at += CACHE_LINE)
        __builtin_prefetch(buffer->ptr + at, 1);
}
