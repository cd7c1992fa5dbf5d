/* Lists of names: partitions, columns, instants. They live in an arena and borrow their bytes. */
#pragma once

#include "base/arena_array.h"

struct names {
    ARRAY_OF(struct bytes);
};

static inline bool names_add(struct names *names, struct arena *arena, struct bytes name,
                             struct err *err) {
    return arena_push(arena, names, name) || arena_ok(arena, err);
}

/* The same with a copy of the name. */
bool names_add_copy(struct names *names, struct arena *arena, struct bytes name, struct err *err);

void names_sort(struct names *names); /* In byte order, each once. */

/* The position of the first name that is not less than `name`, in a sorted list. */
size_t names_search(const struct names *names, struct bytes name);
bool names_contain(const struct names *sorted, struct bytes name);

/* "a, b, c" for a message: printable, and cut to fit. */
struct joined {
    char text[280];
};
struct joined names_join(const struct names *names);
