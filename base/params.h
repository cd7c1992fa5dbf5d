/* Named values in their order of arrival: a query string, or a set of HTTP headers.
 * Start it zeroed. Names may repeat. */
#pragma once

#include "base/arena.h"

struct param {
    struct bytes name; /* Both have a NUL after them, though a query's may hold others. */
    struct bytes value;
    bool had_plus; /* The value was written with a bare +, which was read as a space. */
};

struct params {
    struct param *items;
    size_t count;
    size_t capacity;
};

/* Copies both into `arena`. False when memory runs out. */
bool params_add(struct params *params, struct arena *arena, struct bytes name, struct bytes value);

/* The first with this name, or NULL. */
const struct param *params_find(const struct params *params, const char *name);

/* Its value as a string, or NULL. */
static inline const char *params_get(const struct params *params, const char *name) {
    const struct param *found = params_find(params, name);
    return found ? (const char *)found->value.ptr : NULL;
}

/* Adds the percent-decoded pairs of `a=1&b&c=2`. False when memory runs out. */
bool params_parse_query(struct params *params, struct arena *arena, struct bytes query,
                        bool plus_is_space);
