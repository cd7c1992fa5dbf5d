/* The data table's partitions, files and slices, from the best source that is sound: the files
 * index, that index with the instants it lacks merged in, or a listing of storage. It records its
 * choice in table->source. */
#pragma once

#include "lake/hudi/commit.h"
#include "lake/hudi/folders.h"

struct catalog {
    struct table *table;
    struct commits replacements; /* Every completed replace commit. */
    struct commits repairs;      /* What the files index may lack. */
    struct names lag;            /* The instants that it does lack. Sorted. */
    struct names other_names; /* Of partitions, where the files index does not use the folder's. */
    bool has_names;           /* Those are known, because the list of partitions has been read. */
    struct folders folders;
    bool may_fall_back; /* To storage, if the index is damaged. True at first. */
    bool is_prefetched;
};

/* Reads only the instants that the metadata table seems to lack. Close the catalog
 * after a failure too; a zeroed one may be closed. */
bool catalog_open(struct catalog *catalog, struct table *table, struct err *err);
void catalog_close(struct catalog *catalog);

/* Says that slices will be asked for, so that what they need is fetched along with other reads. */
bool catalog_expect_slices(struct catalog *catalog, struct err *err);

/* Results live in `arena`. Lists of partitions are sorted, both given and taken. */

bool catalog_partitions(struct catalog *catalog, struct arena *arena, struct names *out,
                        struct err *err);

/* One list for each partition, of every file: old, replaced and uncommitted ones too. */
struct table_files *catalog_files(struct catalog *catalog, const struct names *partitions,
                                  struct arena *arena, struct err *err);

/* Appends the slices of the groups that were not replaced by `as_of`, which may be empty for now.
 * They are ordered by partition and file id. This spends `files`. */
bool catalog_slices(struct catalog *catalog, const struct names *partitions,
                    struct table_files *files, struct bytes as_of, struct arena *arena,
                    struct file_slices *out, struct err *err);

/* Reads what catalog_indexes_cover() needs. */
bool catalog_read_repairs(struct catalog *catalog, struct err *err);

/* Whether the metadata table knows of everything that was done to this partition. */
bool catalog_indexes_cover(const struct catalog *catalog, struct bytes partition);

/* Takes a long list of partitions a part at a time, so that each part's files fit in memory.
 * Start it zeroed but for `rest`. */
struct partition_batches {
    struct names rest;
    size_t size;
};

/* Sorts the batch, whatever the order of the list. False at the end. */
bool batches_next(struct partition_batches *batches, struct names *batch);

/* Sizes the next batch by how many files the last one had. */
void batches_learn(struct partition_batches *batches, const struct names *batch,
                   const struct table_files *files);
