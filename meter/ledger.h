/* The ledger's file. Lines queue in memory and a thread of its own writes them, so a slow or full
 * disk costs lines, which are counted and logged, and never a request. */
#pragma once

#include "base/text.h"

struct ledger;

struct ledger_counts {
    uint64_t written, dropped; /* Lines. */
};

struct ledger *ledger_open(const char *path, struct err *err); /* "-" is standard output. */
void ledger_close(struct ledger *ledger); /* Writes what is queued. Accepts NULL. */

/* The rest may be called on any thread. */

/* `line` ends with its only newline. An empty one counts as dropped. */
void ledger_append(struct ledger *ledger, struct bytes line);

/* For rotation: the writer gives the old file what is queued, then opens the path again. A failure
 * is logged and the old file stays in use. */
void ledger_reopen(struct ledger *ledger);

struct ledger_counts ledger_counts(struct ledger *ledger);

/* Appends a whole line to a buffer that many requests share. If there is no memory for it, the
 * buffer is left as it was and stays usable. */
static inline void line_buffer_put(struct text *buffer, struct bytes line) {
    enum { CACHE_LINE = 64, USUAL_SIZE = 768 };
    text_put(buffer, line);
    buffer->failed = false;
    /* The buffer is too large for the processor's caches. Without the prefetch, the next request
     * would wait for main memory while it holds the buffer's lock. */
    size_t end = min_u64(buffer->len + USUAL_SIZE, buffer->capacity);
    for (size_t at = buffer->len; at < end; at += CACHE_LINE)
        __builtin_prefetch(buffer->ptr + at, 1);
}
