/* The plans that need no search. */
#include "coalesce/planners.h"

bool plan_apart(const struct ranges *wanted, struct ranges *reads) {
    if (!array_reserve(reads, wanted->count))
        return false;
    for (size_t i = 0; i < wanted->count; i++)
        reads->items[reads->count++] = wanted->items[i];
    return true;
}

bool plan_by_gap(const struct ranges *wanted, uint64_t gap, uint64_t max_span,
                 struct ranges *reads) {
    for (size_t i = 0; i < wanted->count;) {
        struct range read = wanted->items[i++];
        while (i < wanted->count && wanted->items[i].start - read.end <= gap &&
               wanted->items[i].end - read.start <= max_span)
            read.end = wanted->items[i++].end;
        if (!array_push(reads, read))
            return false;
    }
    return true;
}
