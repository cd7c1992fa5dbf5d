/* Records as JSON Lines, and the rows of table answers as JSON Lines or CSV. */
#pragma once

#include "base/text.h"
#include "lake/hudi/file_slice.h"

struct avro_schema;

/* Appends {"key":...,"value":...} and a newline. Without a schema the value is text. */
bool record_to_json(const struct avro_schema *schema, struct bytes key, struct bytes value,
                    struct text *out, struct err *err);

#define SLICE_COLUMNS "partition,file_id,instant,base_file,base_size,log_files"

struct lines {
    bool is_csv;
    bool has_bootstrap_column; /* Every slice has that field, even if it is empty. */
    const char *url;           /* Of the base path. */
    struct text scratch;       /* Free it at the end. */
    size_t fields;             /* In the line so far. */
};

/* These add one field to the line. If memory runs out, `out` is marked as failed. */
void lines_string(struct lines *lines, struct text *out, const char *name, struct bytes value);
void lines_boolean(struct lines *lines, struct text *out, const char *name, bool value);
void lines_key(struct lines *lines, struct text *out, struct bytes key); /* Keeps any bytes. */
void lines_slice(struct lines *lines, struct text *out,
                 const struct file_slice *slice); /* Or NULL. */

/* Valid until `lines` is used again. */
struct bytes lines_url(struct lines *lines, struct bytes partition, struct bytes file_name);

void lines_end(struct lines *lines, struct text *out);
