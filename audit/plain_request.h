/* A record of a plain S3 request, beside what came before it. Lookups, table queries and
 * background work are none. The causes and the prediction both start from this. */
#pragma once

#include "audit/history.h"

enum plain_kind {
    PLAIN_GET,
    PLAIN_HEAD,
    PLAIN_ABSENT, /* A GET or HEAD that was answered 404. */
    PLAIN_LISTING,
    PLAIN_PUT,
    PLAIN_OTHER_WRITE, /* That changes the object, as a copy or a delete does. */
    PLAIN_FAILURE,
    PLAIN_OTHER,
};

/* Whether all of a GET's bytes had been read before. */
enum repetition {
    READ_IS_NEW,
    READ_MAY_REPEAT,     /* Its range is unknown, and other parts of the object have been read. */
    READ_LIKELY_REPEATS, /* The same, and one of them had this length. */
    READ_REPEATS,
};

struct plain_request {
    const struct log_record *record;
    struct bytes path; /* bucket/key */
    enum plain_kind kind;
    struct past *past; /* Not yet told of this request. NULL for PLAIN_FAILURE and PLAIN_OTHER. */
    bool is_folder_probe;
    bool lists_unsettled_key; /* See `has_unsettled_key`. */

    /* For a GET. */
    struct range span; /* From its first byte to its last; empty if unknown. */
    enum repetition repetition;
};

/* Both are false when memory runs out. The second adds the request to the history. */
bool plain_request_begin(struct plain_request *request, struct history *history,
                         const struct log_record *record, struct bytes path);
bool plain_request_end(const struct plain_request *request, struct history *history);

/* Up to and with the last slash, or empty if there is none. */
static inline struct bytes folder_of(struct bytes path) {
    return bytes_head(path, bytes_find_last(path, BYTES("/")) + 1);
}
