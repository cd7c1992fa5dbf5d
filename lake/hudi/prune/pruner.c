#include "lake/hudi/prune/pruner.h"

#include "lake/hudi/lag.h"
#include "lake/hudi/prune/path_values.h"
#include "lake/hudi/prune/stats_lookup.h"
#include "lake/hudi/schema_history.h"

enum { WORK_PER_CANDIDATE = 64 };

/* Whether the filter has a constant that a partition's folder could not show whole. */
static bool names_stray_slash(const struct where_node *node) {
    struct bytes text = node->op == WHERE_COMPARE ? node->literal->text
                        : node->op == WHERE_LIKE  ? node->like->prefix
                                                  : BYTES("");
    bool found =
        bytes_ends_with(text, BYTES("/")) || bytes_find(text, BYTES("//")) != BYTES_NOT_FOUND;
    for (const struct where_node *part = node->first; part && !found; part = part->next)
        found = names_stray_slash(part);
    return found;
}

/* Without the files index, only commits show how Hudi named the partitions. */
static bool find_stray_slashes(struct pruner *pruner, struct err *err) {
    struct table *table = pruner->table;
    const struct timeline *timeline = &table->snapshot->data;
    bool has_path_string = false;
    for (size_t i = 0; i < pruner->filter->column_count; i++)
        has_path_string |= pruner->columns[i].kind == VALUE_STRING &&
                           column_is_in_path(&table->snapshot->config, &pruner->columns[i]);
    pruner->may_lack_slashes =
        pruner->catalog->other_names.count > 0 || names_stray_slash(pruner->filter->root);
    if (!has_path_string || pruner->may_lack_slashes || table->source != SOURCE_STORAGE)
        return true;
    struct commits all = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < timeline->count; i++)
        ok = !instant_is_commit(&timeline->items[i]) ||
             commits_add(&all, table, &timeline->items[i], err);
    ok = ok && commits_read(&all, table, err);
    for (size_t i = 0; ok && i < all.count; i++)
        pruner->may_lack_slashes |= all.items[i].commit->has_stray_slashes;
    commits_release(&all);
    return ok;
}

/* Only statistics and secondary indexes go by the names that columns once had. */
static bool needs_schema_history(const struct pruner *pruner) {
    const struct snapshot *snapshot = pruner->table->snapshot;
    for (size_t i = 0; i < pruner->filter->column_count; i++) {
        const struct column *column = &pruner->columns[i];
        bool has_stats = !pruner->options.ignores_stats &&
                         (snapshot_index(snapshot, BYTES(COLUMN_STATS_INDEX)) ||
                          snapshot_index(snapshot, BYTES(PARTITION_STATS_INDEX)));
        if (!column_is_hudis(column) && !column_is_in_path(&snapshot->config, column) &&
            (has_stats || secondary_index_on(snapshot, column->name)))
            return true;
    }
    return false;
}

bool pruner_open(struct pruner *pruner, struct catalog *catalog, const struct where *filter,
                 struct prune_options options, struct err *err) {
    struct table *table = catalog->table;
    *pruner = (struct pruner){.table = table, .catalog = catalog, .options = options};
    if (!filter)
        return true;
    pruner->filter = filter;
    pruner->columns = arena_alloc(&table->arena, filter->column_count, sizeof *pruner->columns);
    size_t *before = arena_alloc(&table->arena, filter->column_count + 1, sizeof *before);
    if (!arena_ok(&table->arena, err) ||
        !columns_find(table, filter->columns, filter->column_count, pruner->columns, err))
        return false;
    for (size_t i = 0; i < filter->column_count; i++)
        before[i + 1] =
            before[i] + !column_is_in_path(&table->snapshot->config, &pruner->columns[i]);
    pruner->stats_before = before;
    return catalog_read_repairs(catalog, err) &&
           (!needs_schema_history(pruner) ||
            schema_history_describe(table, pruner->columns, filter->column_count, err));
}

/* Trying the filter on one partition or slice */

struct prune_candidate {
    const struct pruner *pruner;
    struct bytes partition;
    const struct column_stats
        *stats; /* `parts` for each column that is not in the path. Or NULL. */
    size_t parts;
    const struct column *path_column; /* The one that `from_path` describes. */
    struct column_stats from_path[MAX_PATH_VALUES];
    size_t path_parts;
    struct arena *arena;
};

static bool needs_stats(const struct pruner *pruner, size_t column) {
    return pruner->stats_before[column + 1] > pruner->stats_before[column];
}

static size_t count_stats_columns(const struct pruner *pruner) {
    return pruner->stats_before[pruner->filter->column_count];
}

static size_t stats_of_column(void *context, size_t column, const struct column_stats **parts) {
    struct prune_candidate *candidate = context;
    const struct pruner *pruner = candidate->pruner;
    if (!needs_stats(pruner, column)) {
        /* An IN list asks for the same column many times in a row. */
        if (candidate->path_column != &pruner->columns[column]) {
            candidate->path_column = &pruner->columns[column];
            candidate->path_parts = path_values(
                &pruner->table->snapshot->config, candidate->path_column, candidate->partition,
                pruner->may_lack_slashes, candidate->arena, candidate->from_path);
        }
        *parts = candidate->from_path;
        return candidate->path_parts;
    }
    if (!candidate->stats)
        return 0;
    *parts = &candidate->stats[pruner->stats_before[column] * candidate->parts];
    return candidate->parts;
}

static bool may_match(const struct pruner *pruner, struct bytes partition,
                      const struct column_stats *stats, size_t parts, struct arena *arena) {
    struct prune_candidate candidate = {pruner, partition, stats, parts, .arena = arena};
    if (stats && !catalog_indexes_cover(pruner->catalog, partition))
        candidate.stats = NULL;
    return where_may_match(pruner->filter, stats_of_column, &candidate);
}

static struct stats_lookup new_lookup(const struct pruner *pruner) {
    return (struct stats_lookup){.table = pruner->table,
                                 .arena.budget = pruner->table->store->budget};
}

/* NULL if the index is absent, or if it has nothing to add. */
static const struct table_index *stats_index(const struct pruner *pruner, const char *name) {
    if (pruner->options.ignores_stats || pruner->table->source == SOURCE_STORAGE ||
        count_stats_columns(pruner) == 0)
        return NULL;
    return snapshot_index(pruner->table->snapshot, bytes_str(name));
}

/* Partitions */

/* `lookup` has no results, or those of each partition in turn. */
static void keep_partitions(struct pruner *pruner, struct names *partitions,
                            struct stats_lookup *lookup, enum prune_step step) {
    size_t width = count_stats_columns(pruner), kept = 0;
    for (size_t i = 0; i < partitions->count; i++) {
        const struct column_stats *stats = lookup->results ? &lookup->results[i * width] : NULL;
        if (may_match(pruner, partitions->items[i], stats, 1, &lookup->arena))
            partitions->items[kept++] = partitions->items[i];
    }
    pruner->dropped[step] += partitions->count - kept;
    partitions->count = kept;
}

/* Whether the partitions' statistics were added up from all of their files. */
static bool partition_stats_are_whole(const struct pruner *pruner) {
    const struct snapshot *snapshot = pruner->table->snapshot;
    /* While a compaction is pending, Hudi 1.0 leaves out the files that it will merge. */
    if (snapshot->config.version <= 8 && timeline_first_pending(&snapshot->data, ACTION_COMPACTION))
        return false;
    /* A folder with two names has two records. */
    if (!pruner->catalog->has_names || pruner->catalog->other_names.count > 0)
        return false;
    return snapshot->config.base_files_have_stats && !snapshot->config.is_bootstrapped &&
           !(snapshot->config.merge_on_read && snapshot->config.has_custom_merge);
}

/* The record of a column that is no longer indexed stays as it was. */
static bool has_current_partition_stats(const struct pruner *pruner, const struct column *column) {
    const struct index_definition *definition =
        config_definition(&pruner->table->snapshot->config, BYTES(COLUMN_STATS_INDEX));
    return !column->has_changed && (!definition || definition->columns.count == 0 ||
                                    names_contain(&definition->columns, column->name));
}

/* `stats` has one entry for each column that needs statistics. `rows` is the partition's count of
 * rows, or COUNT_UNKNOWN. */
static void forget_partial_stats(const struct pruner *pruner, struct column_stats *stats,
                                 int64_t rows) {
    for (size_t c = 0; c < pruner->filter->column_count; c++) {
        if (!needs_stats(pruner, c))
            continue;
        /* Files from before a column was added, or was first indexed, are not counted. */
        if (!has_current_partition_stats(pruner, &pruner->columns[c]) ||
            (rows != COUNT_UNKNOWN && stats->value_count != rows))
            *stats = column_stats_unknown();
        else if (rows == COUNT_UNKNOWN && stats->null_count == 0)
            stats->null_count = COUNT_UNKNOWN;
        stats++;
    }
}

static bool prune_by_partition_stats(struct pruner *pruner, struct names *partitions,
                                     struct stats_lookup *lookup, struct err *err) {
    const struct column in_every_row = {.name = BYTES("_hoodie_commit_time"), .kind = VALUE_STRING};
    const struct table_index *index = stats_index(pruner, PARTITION_STATS_INDEX);
    if (!index || pruner->options.is_of_past || !partition_stats_are_whole(pruner))
        return true;
    struct names restores = {0};
    if (!lag_find_outdating_restores(pruner->table, index, &restores, err))
        return false;
    if (restores.count > 0)
        return true;
    for (size_t i = 0; i < partitions->count; i++)
        for (size_t c = 0; c < pruner->filter->column_count; c++)
            if (needs_stats(pruner, c) && !stats_lookup_ask(lookup, &pruner->columns[c],
                                                            partitions->items[i], BYTES(""), err))
                return false;
    size_t width = count_stats_columns(pruner), first_total = partitions->count * width;
    for (size_t i = 0; i < partitions->count; i++)
        if (!stats_lookup_ask(lookup, &in_every_row, partitions->items[i], BYTES(""), err))
            return false;
    if (!stats_lookup_run(lookup, index, err))
        return false;
    for (size_t i = 0; i < partitions->count; i++)
        forget_partial_stats(pruner, &lookup->results[i * width],
                             lookup->results[first_total + i].value_count);
    keep_partitions(pruner, partitions, lookup, PARTITIONS_BY_STATS);
    return true;
}

static bool prune_partitions_by_index(struct pruner *pruner, struct names *partitions,
                                      struct arena *arena, struct err *err) {
    const struct index_verdict *verdict = &pruner->verdict;
    struct names named;
    if (!verdict->is_known || verdict->spares_logs || verdict->uncertain_keys.count > 0)
        return true;
    if (!locations_partitions(&verdict->locations, arena, &named, err))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < partitions->count; i++)
        if (names_contain(&named, partitions->items[i]))
            partitions->items[kept++] = partitions->items[i];
    pruner->dropped[PARTITIONS_BY_INDEX] += partitions->count - kept;
    partitions->count = kept;
    return true;
}

bool prune_partitions(struct pruner *pruner, struct names *partitions, struct err *err) {
    if (!pruner->filter)
        return true;
    if (!store_allow_work(pruner->table->store, partitions->count * WORK_PER_CANDIDATE, err) ||
        !find_stray_slashes(pruner, err))
        return false;
    struct stats_lookup lookup = new_lookup(pruner);
    keep_partitions(pruner, partitions, &lookup, PARTITIONS_BY_VALUE);
    bool ok = prune_partitions_by_index(pruner, partitions, &lookup.arena, err) &&
              prune_by_partition_stats(pruner, partitions, &lookup, err);
    stats_lookup_free(&lookup);
    return ok;
}

bool pruner_arrange(const struct pruner *pruner, struct names *partitions, struct err *err) {
    enum { FEW_PARTITIONS = 2048 }; /* Two or three batches: not worth the loss of order. */
    if (!pruner->filter || partitions->count <= FEW_PARTITIONS ||
        !stats_index(pruner, COLUMN_STATS_INDEX))
        return true;
    return stats_sort_partitions(partitions, pruner->table->store->budget, err);
}

/* Slices */

static bool ask_for_slice(struct stats_lookup *lookup, const struct column *column,
                          const struct file_slice *slice, struct err *err) {
    for (size_t i = 0; i < slice_file_count(slice); i++)
        if (!stats_lookup_ask(lookup, column, slice->partition, slice_file(slice, i)->name, err))
            return false;
    return true;
}

static bool is_named_or_spared(const struct index_verdict *verdict,
                               const struct file_slice *slice) {
    struct location place = {.partition = slice->partition, .file_id = slice->file_id};
    return (verdict->spares_logs && slice->log_count > 0) ||
           (verdict->locations.count > 0 &&
            bsearch(&place, verdict->locations.items, verdict->locations.count, sizeof place,
                    location_compare));
}

static bool may_hold_key(const struct column_stats *stats, const struct names *keys) {
    if (stats->min.kind != VALUE_STRING || stats->max.kind != VALUE_STRING)
        return true;
    size_t at = names_search(keys, stats->min.bytes);
    return at < keys->count && bytes_compare(keys->items[at], stats->max.bytes) <= 0;
}

static bool prune_slices_by_index(struct pruner *pruner, struct file_slices *slices,
                                  struct stats_lookup *lookup, struct err *err) {
    const struct index_verdict *verdict = &pruner->verdict;
    const struct column key_column = {.name = BYTES("_hoodie_record_key"), .kind = VALUE_STRING};
    bool has_doubts = verdict->uncertain_keys.count > 0;
    if (!verdict->is_known || pruner->table->source == SOURCE_STORAGE)
        return true;
    for (size_t i = 0; has_doubts && i < slices->count; i++)
        if (!ask_for_slice(lookup, &key_column, &slices->items[i], err))
            return false;
    const struct table_index *ranges =
        snapshot_index(pruner->table->snapshot, BYTES(COLUMN_STATS_INDEX));
    if (!stats_lookup_run(lookup, pruner->options.ignores_stats ? NULL : ranges, err))
        return false;
    const struct column_stats *stats = lookup->results;
    size_t kept = 0;
    for (size_t i = 0; i < slices->count; i++) {
        bool keep = is_named_or_spared(verdict, &slices->items[i]);
        for (size_t f = 0; has_doubts && f < slice_file_count(&slices->items[i]); f++)
            keep |= may_hold_key(stats++, &verdict->uncertain_keys);
        if (keep)
            slices->items[kept++] = slices->items[i];
    }
    pruner->dropped[verdict->step] += slices->count - kept;
    slices->count = kept;
    return true;
}

static bool prune_by_column_stats(struct pruner *pruner, struct file_slices *slices,
                                  struct stats_lookup *lookup, struct err *err) {
    const struct table_index *index = stats_index(pruner, COLUMN_STATS_INDEX);
    if (!index)
        return true;
    for (size_t i = 0; i < slices->count; i++)
        for (size_t c = 0; c < pruner->filter->column_count; c++)
            if (needs_stats(pruner, c) &&
                !ask_for_slice(lookup, &pruner->columns[c], &slices->items[i], err))
                return false;
    if (!stats_lookup_run(lookup, index, err))
        return false;
    const struct column_stats *stats = lookup->results;
    size_t width = count_stats_columns(pruner), kept = 0;
    for (size_t i = 0; i < slices->count; i++) {
        struct file_slice slice = slices->items[i];
        if ((slice.log_count > 0 && pruner->table->snapshot->config.has_custom_merge) ||
            may_match(pruner, slice.partition, stats, slice_file_count(&slice), &lookup->arena))
            slices->items[kept++] = slice;
        stats += width * slice_file_count(&slice);
    }
    pruner->dropped[SLICES_BY_COLUMN_STATS] += slices->count - kept;
    slices->count = kept;
    return true;
}

bool prune_slices(struct pruner *pruner, struct file_slices *slices, struct err *err) {
    if (!pruner->filter)
        return true;
    struct stats_lookup keys = new_lookup(pruner), columns = new_lookup(pruner);
    bool ok = prune_slices_by_index(pruner, slices, &keys, err);
    stats_lookup_free(&keys);
    ok = ok && prune_by_column_stats(pruner, slices, &columns, err);
    stats_lookup_free(&columns);
    return ok;
}
