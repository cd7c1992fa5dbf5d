/* The rows of a dataset as the records of a projection, and reading them back in order.
 *
 *   key    the bucket if there are buckets, the ordering columns, and the row's origin
 *   value  every column: a byte that is 0 for null, and then the value as Avro writes it */
#pragma once

#include "lake/projection/inventory.h"
#include "seek/hfile/seek.h"

struct row_order {
    size_t columns[MAX_SORT_FIELDS]; /* Positions among the dataset's. */
    size_t count;
    unsigned buckets; /* 0 for none. */
};

/* Looks the names up among the columns. */
bool row_order_init(struct row_order *order, const struct csv_columns *columns,
                    const struct names *names, unsigned buckets, struct err *err);
bool row_order_equal(const struct row_order *a, const struct row_order *b);

/* Where a row came from. It makes each key unique, and tells the rows that a view leaves out. */
struct row_origin {
    uint32_t file; /* A position among the manifest's files. */
    uint32_t row;
};

/* Both replace what `out` held. */
void row_key_write(struct text *out, const struct row_order *order, const struct value *row,
                   struct row_origin origin);
void row_value_write(struct text *out, const struct value *row, size_t count);

/* These fail with ERR_CORRUPT. Strings borrow from `value`. */
bool row_origin_read(struct bytes key, struct row_origin *out, struct err *err);
bool row_value_read(struct bytes value, const struct csv_columns *columns, struct value *row,
                    struct err *err);

/* The selected records of some groups of a projection, merged in the order of their keys. Start it
 * zeroed, and free it after a failure too. */
struct group_merge {
    struct seek *seek;
    struct group_head *heads;
    size_t count;
    struct group_head *given; /* Its record is the caller's until the next call. */
    struct arena arena;
};

/* `folder` is where the groups' files are. The selector is borrowed. */
bool group_merge_open(struct group_merge *merge, struct store *store, const char *bucket,
                      const char *folder, const struct projected_group *groups, size_t count,
                      const struct selector *selector, struct err *err);
enum step group_merge_next(struct group_merge *merge, struct record *record, struct err *err);
void group_merge_free(struct group_merge *merge); /* Leaves it zeroed. */
