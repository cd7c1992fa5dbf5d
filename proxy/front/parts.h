/* The ranges that a client asked for, as one body: the bytes alone for one range, or
 * multipart/byteranges for several. The bytes come a window at a time. */
#pragma once

#include "base/text.h"
#include "proxy/fetch/extents.h"
#include "proxy/http/headers.h"

struct parts {
    /* In the order asked, each shrinking as it is sent. An unsatisfiable one is empty. */
    struct range *items;
    size_t count;
    size_t current;
    uint64_t object_size;

    /* The window ends at `window_end` of this part. */
    size_t window_last;
    uint64_t window_end;

    /* Only for a multipart body. */
    const char *boundary;
    const char *content_type;
    size_t framed;       /* Parts before this one have had their headers. */
    struct text framing; /* Goes out before anything else. */
    size_t framing_sent;
    bool is_in_part;
};

/* No ranges stand for the whole object. Before the size is known, pass UINT64_MAX, and call it
 * again later: the window stays. False when memory runs out. */
bool parts_resolve(struct parts *parts, const struct byte_ranges *asked, uint64_t object_size,
                   struct arena *arena);

size_t parts_satisfiable(const struct parts *parts);

/* The first that is not empty, or an empty range. */
struct range parts_first(const struct parts *parts);

/* The size of their union. False when memory runs out. */
bool parts_distinct_size(const struct parts *parts, uint64_t *size);

/* Makes the body multipart. Borrows both strings. */
void parts_frame(struct parts *parts, const char *boundary, const char *content_type);

uint64_t parts_body_length(struct parts *parts);

/* Moves the window to the next `size` unsent bytes, and appends them to `wanted`, normalized. */
bool parts_next_window(struct parts *parts, uint64_t size, struct ranges *wanted);

static inline bool parts_window_holds_all(const struct parts *parts) {
    return parts->window_last + 1 == parts->count &&
           parts->window_end >= parts->items[parts->window_last].end;
}

/* Writes the next bytes of the body. 0 means that the window is used up. */
size_t parts_read(struct parts *parts, const struct extents *window, uint8_t *out, size_t room);

void parts_free(struct parts *parts); /* Leaves it zeroed. */
