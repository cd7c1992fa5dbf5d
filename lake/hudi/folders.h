/* A table's partitions and files as storage lists them: the slow way, which needs no index. */
#pragma once

#include "base/map.h"
#include "lake/hudi/table.h"

/* Start it zeroed but for the table and the arena's budget. */
struct folders {
    struct table *table;
    struct map seen; /* Partition to its listing, for as many as are worth the memory. */
    struct arena arena;
};

/* Appends the folders that hold a partition marker, listing a level at a time. */
bool folders_partitions(struct folders *folders, struct arena *arena, struct names *out,
                        struct err *err);

/* Appends each partition's files to its own entry of `out`. Any other folder has none. */
bool folders_files(struct folders *folders, const struct names *partitions, struct arena *arena,
                   struct table_files *out, struct err *err);

/* Appends those of each partition's `known` external files that storage has, with their sizes
 * there. Their names alone would not show that they belong to the table. */
bool folders_external_files(struct folders *folders, const struct names *partitions,
                            const struct table_files *known, struct arena *arena,
                            struct table_files *out, struct err *err);

void folders_free(struct folders *folders);
