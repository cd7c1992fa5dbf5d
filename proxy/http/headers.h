/* HTTP headers, held as params whose names match in any letter case; then the ranges and the
 * conditions that they state, evaluated as S3 does. */
#pragma once

#include <time.h>

#include "base/arena.h"
#include "base/params.h"
#include "base/range.h"

const char *header_get(const struct params *headers, const char *name); /* NULL if absent. */

/* Copies both. A NULL value adds nothing. Check the arena afterwards. */
void header_add(struct params *headers, struct arena *arena, const char *name, const char *value);

bool header_starts_with(struct bytes name, const char *prefix);

/* Whether a header of the origin's reply is meant for the client: not about one connection, and
 * not one that keyhole writes itself. */
bool header_is_relayed(struct bytes name);

/* Whether it describes the stored object, and so holds for every reply with any part of it. */
bool header_describes_object(struct bytes name);

/* The header that a parameter such as `response-content-type` replaces, or NULL. */
const char *header_overridden_by(struct bytes parameter);

/* Whether `query` replaces this header. */
bool header_is_overridden(struct bytes name, const struct params *query);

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

/* The headers' values, NULL where absent. */
struct conditions {
    const char *if_match;
    const char *if_none_match;
    const char *if_modified_since;
    const char *if_unmodified_since;
};

enum verdict { VERDICT_PROCEED, VERDICT_NOT_MODIFIED, VERDICT_FAILED };

enum verdict conditions_evaluate(const struct conditions *conditions, const char *etag,
                                 time_t modified);

/* Compares without regard to quotes, which listings and clients put or leave out. */
bool etags_equal(const char *a, const char *b);

#define err_precondition_failed(err)                                                               \
    err_set_s3((err), ERR_REFUSED, 412, "PreconditionFailed",                                      \
               "At least one of the pre-conditions you specified did not hold")

/* The Range header, or NULL if If-Range names another version, so that a resumed download starts
 * again. A date never matches: the object may have changed twice within its second. */
const char *range_to_serve(const char *range, const char *if_range, const char *etag);
