/* One request's hold on a table: where it is, and the snapshot that the request is answered from.
 * It has no lock: a request may move between threads, but runs on one at a time. */
#pragma once

#include "base/array.h"
#include "lake/hudi/snapshot.h"
#include "lake/projection_usage.h"

struct table_options {
    uint64_t timeline_ttl; /* How long a snapshot is used without listing, in ns. */
    const char *url;       /* The base path as answers print it, with no final slash. */
    struct projection_store projections;
    struct table_pin pin; /* It decides whether to list again. The caller checks the outcome. */
};

/* Where the listing of files came from, from best to worst. */
enum listing_source { SOURCE_METADATA, SOURCE_REPAIRED, SOURCE_STORAGE };

struct table {
    struct store *store;
    const char *bucket;
    const char *prefix; /* The base path with a final slash; empty at a bucket's root. */
    const char *url;
    const struct table_options *options;
    struct snapshot *snapshot;
    bool is_cold; /* No snapshot was cached, so none of the table's files is likely to be. */

    enum listing_source source;
    const char *fallback_reason; /* Why storage was listed. */
    bool is_stale;               /* An index that lags was read, by request. */
    struct projection_usage projections;

    struct {
        ARRAY_OF(struct want);
    } expected;
    struct arena arena; /* For what lasts as long as the request. */
};

/* Borrows its arguments. Close the table after a failure too. */
bool table_open(struct table *table, struct store *store, const char *bucket, const char *base_path,
                const struct table_options *options, struct err *err);
void table_close(struct table *table);

/* Call after any failure. If a file of the snapshot has changed or gone, this retires the snapshot
 * and makes the error ERR_CHANGED, so that the request starts again. Damage also retires it. */
void table_note_failure(struct table *table, struct err *err);

/* `folder` is relative to the base path, and is empty or ends in a slash. */
struct object *table_object(struct table *table, const char *folder, struct bytes name,
                            const char *etag, uint64_t size, struct err *err);

static inline struct object *table_index_object(struct table *table,
                                                const struct table_index *index,
                                                const struct table_file *file, struct err *err) {
    return table_object(table, index->folder, file->name, file->etag, file->size, err);
}

/* A listing to be made of a folder under the base path. Check `arena` before using it. */
struct listing table_folder(const struct table *table, struct arena *arena, struct bytes folder);

/* Says that the request will soon need these bytes, for PURPOSE_INDEX. They are fetched by the
 * next table_read(), which saves them a round trip of their own. */
bool table_expect(struct table *table, struct want want, struct err *err);

/* store_read(), with whatever is expected. */
bool table_read(struct table *table, struct want *wants, size_t count, struct err *err);
bool table_read_expected(struct table *table, struct err *err); /* With nothing else. */

/* Whether an error says that a file cannot be used, rather than that the request cannot go on. */
bool err_is_unreadable(const struct err *err);
