/* A progress bar on standard error. It shows only on a terminal, and only once the work has taken
 * long enough to wonder about. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *unit;
    uint64_t done, total;
    uint64_t started, next_draw;
    uint64_t next_look; /* The value of `done` at which to read the clock again. */
    bool is_shown;
};

/* `unit` is a plural such as "records", and is borrowed. "bytes" are shown as sizes. */
void progress_start(struct progress *progress, const char *unit, uint64_t total);

/* Cheap enough to call for every record. */
void progress_add(struct progress *progress, uint64_t amount);

/* Erases the bar. Call it before printing anything else. */
void progress_end(struct progress *progress);
