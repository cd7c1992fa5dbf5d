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

/* The same for each of `from`. Check the arena afterwards. */
void params_add_all(struct params *to, struct arena *arena, const struct params *from);

/* The first with this name, or NULL. */
const struct param *params_find(const struct params *params, const char *name);

/* Its value, or nothing. */
static inline struct bytes params_value(const struct params *params, const char *name) {
    const struct param *found = params_find(params, name);
    return found ? found->value : (struct bytes){0};
}

/* The same as a string, or NULL. */
static inline const char *params_get(const struct params *params, const char *name) {
    return (const char *)params_value(params, name).ptr;
}

/* Adds the percent-decoded pairs of `a=1&b&c=2`. False when memory runs out. */
bool params_parse_query(struct params *params, struct arena *arena, struct bytes query,
                        bool plus_is_space);
