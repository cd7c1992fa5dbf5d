/* S3's listings of objects. */
#pragma once

#include "base/array.h"
#include "seek/store.h"

#define S3_NAMESPACE "http://s3.amazonaws.com/doc/2006-03-01/"

/* Whether ListObjects or ListObjectsV2 takes this parameter. Any other one makes a GET of a bucket
 * ask for something else, such as its policy. */
bool is_listing_parameter(struct bytes name);

struct listed_entries {
    ARRAY_OF(struct listed);
};

/* Appends the entries of one ListObjectsV2 page, their strings in `arena`. `*next_token` is NULL
 * after the last page. */
bool listing_page_read(struct bytes document, const char *prefix, struct arena *arena,
                       struct listed_entries *entries, const char **next_token, struct err *err);
