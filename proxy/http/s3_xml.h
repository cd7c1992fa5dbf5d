/* Reads and writes the small XML documents of S3: any of them, then errors, then listings. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "seek/store.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/* Appends <name>value</name>. */
void xml_put(struct text *out, const char *name, struct bytes value);

struct xml_element {
    const char *parent; /* "" for the root. */
    const char *name;
    struct bytes text; /* What follows its last child; a NUL follows it. */
    size_t start, end; /* Its place in the document, tags included. */
};

typedef void xml_visitor(void *context, const struct xml_element *element);

/* Visits each element as it closes. A malformed document is ERR_INVALID. */
bool xml_visit(struct bytes document, xml_visitor *visit, void *context, struct err *err);

unsigned s3_error_status(const struct err *err);
void s3_error_write(struct text *out, const struct err *err, struct bytes resource,
                    const char *request_id);

struct s3_error {
    char code[48];
    char message[256];
    char region[32]; /* Where the bucket is, if the body says. */
};

/* What the body lacks, as a HEAD's does, is made up from the status. */
struct s3_error s3_error_read(unsigned status, struct bytes body);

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

/* The same for a page of either ListObjects, which may be truncated without a token. */
bool listing_entries_read(struct bytes document, const char *prefix, struct arena *arena,
                          struct listed_entries *entries, bool *is_truncated,
                          const char **next_token, struct err *err);
