/* What a projection holds and what it was made from. docs/projections.md has the stored form. */
#pragma once

#include "lake/dataset/column.h"
#include "lake/projection/layout.h"
#include "lake/projection/sort_key.h"
#include "seek/avro/schema.h"

enum { MANIFEST_VERSION = 1 };
#define MAX_MANIFEST_SIZE (256 * MIB)

/* One version of a file. */
struct pinned_file {
    const char *name; /* NULL for no file. */
    const char *etag;
    uint64_t size;
};

/* One HFile: a file group of the index, merged, or a sorted run of a dataset's rows. */
struct projected_group {
    const char *id;
    struct pinned_file file;
    uint64_t tail_size; /* So much of its end holds the trailer and the root index. */
    uint64_t records;
    unsigned tags[MAX_SORT_FIELDS]; /* For each field of the order: see `struct sort_field`. */

    /* Positions in the manifest's list. With more than one, each value starts with a varint that
     * picks from these. */
    struct {
        ARRAY_OF(size_t);
    } schemas;

    struct pinned_file base;
    struct {
        ARRAY_OF(struct pinned_file);
    } logs;               /* In the order in which they apply. */
    struct names applied; /* The instants of the logs' blocks that counted. Sorted. */
    struct names skipped; /* And of those that did not. */
};

/* A file that an earlier manifest named, and that its readers may still want. */
struct retired_file {
    const char *name;
    uint64_t since; /* Nanoseconds since 1970. */
};

#define CSV_INDEX "csv" /* Where an index's projections have its name, a dataset's have this. */

struct source_file {
    const char *name;
    uint64_t version; /* As in `struct dataset_file`. */
};

/* What the projection of a dataset was made from. It has no columns in that of an index. */
struct projected_files {
    unsigned buckets;            /* Or 0. */
    struct csv_columns inferred; /* What the sample said, whose digest is the `definition`. */
    struct csv_columns columns;  /* The same columns, with the types that they are stored in. */
    struct {
        ARRAY_OF(struct source_file);
    } files; /* A later build only adds to the end, since rows refer to positions. */
};

/* Once shared, only `damaged` changes. */
struct manifest {
    struct shared shared;
    atomic_bool damaged; /* One of its files has proved unreadable. */

    const char *table;
    struct bytes index;
    struct names by;        /* None: by the index's own key. */
    uint64_t built;         /* Nanoseconds since 1970. */
    const char *definition; /* A digest of the table's schema and the index's definition. */
    const char *first_time; /* The metadata table's oldest instant, */
    const char *first_mark; /* and a digest that would differ in a re-created table. */
    struct {
        ARRAY_OF(struct avro_schema *);
    } schemas; /* Owned. */
    struct {
        ARRAY_OF(struct projected_group);
    } groups; /* By id. */
    struct {
        ARRAY_OF(struct retired_file);
    } retired;
    struct projected_files dataset;
    struct names applied; /* Of all groups. Only a parsed manifest has this. */
    struct arena arena;   /* Holds all of the above. */
};

struct manifest *manifest_new(struct budget *budget, struct err *err);

static inline void manifest_release(struct manifest *manifest) {
    shared_release(manifest ? &manifest->shared : NULL);
}

static inline bool manifest_is_of_dataset(const struct manifest *manifest) {
    return manifest->dataset.columns.count > 0;
}

/* A damaged one is ERR_CORRUPT, and one of another version ERR_UNSUPPORTED. */
struct manifest *manifest_parse(struct bytes file, struct budget *budget, struct err *err);
void manifest_write(const struct manifest *manifest, struct text *out);

const struct projected_group *manifest_group(const struct manifest *manifest, struct bytes id);

/* The position of the schema with this text, or `schemas.count`. */
size_t manifest_find_schema(const struct manifest *manifest, struct bytes text);

/* The same, adding it if it is new. */
bool manifest_add_schema(struct manifest *manifest, struct bytes text, size_t *position,
                         struct err *err);

/* The digest of a stored manifest, and of those that it holds: 16 hex digits. */
struct short_digest {
    char text[17];
};
struct short_digest digest_of(const struct bytes *parts, size_t count);

#define CHECKSUM_MEMBER ",\n\"checksum\":"
