/* Conditional requests, evaluated as S3 does. */
#pragma once

#include <time.h>

#include "base/params.h"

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
