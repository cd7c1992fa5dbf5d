/* Growing arrays: any struct with `items`, `count` and `capacity`, zeroed at first. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* The members of such a struct: `struct ranges { ARRAY_OF(struct range); };` */
#define ARRAY_OF(type)                                                                             \
    type *items;                                                                                   \
    size_t count;                                                                                  \
    size_t capacity

/* Both are false when memory runs out, and leave the array as it was. `array` is evaluated more
 * than once. */
#define array_reserve(array, extra)                                                                \
    ((array)->capacity - (array)->count >= (extra) ||                                              \
     array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra),                     \
                sizeof *(array)->items))
#define array_push(array, ...)                                                                     \
    (array_reserve((array), 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#define array_sort(array, compare)                                                                 \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, (compare)) \
                        : (void)0)

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);
