/* Drops the partitions and slices in which no row can match a filter. Whatever is unknown, damaged
 * or out of date drops nothing. */
#pragma once

#include "lake/hudi/catalog.h"
#include "lake/hudi/columns.h"
#include "lake/hudi/index/locations.h"
#include "lake/where/where.h"

/* Partitions are dropped before their files are read, so those steps cannot count slices. */
enum prune_step {
    PARTITIONS_BY_VALUE,
    PARTITIONS_BY_STATS,
    PARTITIONS_BY_INDEX,
    SLICES_BY_RECORD_INDEX,
    SLICES_BY_SECONDARY_INDEX,
    SLICES_BY_COLUMN_STATS,
    PRUNE_STEPS,
};

/* What the record index, perhaps by way of a secondary one, says of the matching rows. */
struct index_verdict {
    bool is_known;
    enum prune_step step;
    struct locations locations;
    struct names uncertain_keys; /* Sorted. Groups that it does not name may hold these. */
    bool spares_logs; /* A base file may hold a match that its logs have changed or deleted. */
};

struct prune_options {
    bool is_of_past;    /* Only what is known of paths and of single files holds. */
    bool ignores_stats; /* Neither column nor partition statistics drop anything. */
};

struct pruner {
    struct table *table;
    struct catalog *catalog;
    const struct where *filter; /* NULL: nothing is dropped. */
    struct column *columns;     /* One for each of the filter's. */
    const size_t *stats_before; /* For 0 to all columns: how many of those need statistics. */
    struct prune_options options;
    bool may_lack_slashes; /* See path_values(). */
    struct index_verdict verdict;
    uint64_t dropped[PRUNE_STEPS];
};

/* `filter` may be NULL. All that the pruner holds lives in the table's arena. */
bool pruner_open(struct pruner *pruner, struct catalog *catalog, const struct where *filter,
                 struct prune_options options, struct err *err);

/* Asks the record index or a secondary one, if the filter allows, for the steps below. */
bool pruner_ask_indexes(struct pruner *pruner, struct err *err);

bool prune_partitions(struct pruner *pruner, struct names *partitions, struct err *err);

/* Column statistics are sorted by a hash of the partition, so each batch of a long list in name
 * order would read nearly all their blocks. This puts such a list in their order instead. */
bool pruner_arrange(const struct pruner *pruner, struct names *partitions, struct err *err);

bool prune_slices(struct pruner *pruner, struct file_slices *slices, struct err *err);
