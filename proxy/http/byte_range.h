/* The Range and Content-Range headers. */
#pragma once

#include "base/arena.h"
#include "base/range.h"

enum { MAX_RANGES = 1000 };

/* One element of a Range header. An open end is UINT64_MAX. */
struct byte_range {
    struct range range;
    bool from_end; /* The last range_size(range) bytes. */
};

struct byte_ranges {
    struct byte_range *items;
    size_t count;
};

/* An absent or malformed header gives no ranges, and so the whole object, as at S3. */
bool byte_ranges_parse(const char *header, struct arena *arena, struct byte_ranges *out,
                       struct err *err);

/* The bytes that it names in an object of `size`; empty if it cannot be satisfied. */
struct range byte_range_resolve(struct byte_range asked, uint64_t size);

#define err_invalid_range(err)                                                                     \
    err_set_s3((err), ERR_REFUSED, 416, "InvalidRange", "The requested range is not satisfiable")

struct range_text {
    char text[72];
};
struct range_text format_range(struct byte_range asked);

/* An empty range gives the form for status 416. */
struct range_text format_content_range(struct range range, uint64_t size);

bool parse_content_range(const char *header, struct range *range, uint64_t *size);
