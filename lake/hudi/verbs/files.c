#include "lake/hudi/verbs/files.h"

bool partitions_find(struct partition_list *list, struct catalog *catalog,
                     const struct files_request *request, struct err *err) {
    struct prune_options options = {.ignores_stats = request->ignores_stats};
    return pruner_open(&list->pruner, catalog, request->filter, options, err) &&
           catalog_partitions(catalog, &catalog->table->arena, &list->names, err) &&
           prune_partitions(&list->pruner, &list->names, err);
}

static bool add_all_partitions(struct files_cursor *cursor, struct names *out, struct err *err) {
    struct arena *arena = &cursor->catalog->table->arena;
    return catalog_partitions(cursor->catalog, arena, out, err) &&
           history_add_partitions(&cursor->history, arena, out, err);
}

static bool read_batch(struct files_cursor *cursor, const struct names *batch, struct err *err) {
    struct catalog *catalog = cursor->catalog;
    struct arena *arena = &cursor->batch_arena;
    arena_free(arena);
    cursor->slices = (struct file_slices){0};
    cursor->next = 0;
    struct table_files *files = catalog_files(catalog, batch, arena, err);
    if (!files)
        return false;
    batches_learn(&cursor->batches, batch, files);
    return history_add_files(&cursor->history, batch, arena, files, err) &&
           catalog_slices(catalog, batch, files, cursor->history.as_of, arena, &cursor->slices,
                          err) &&
           history_filter(&cursor->history, &cursor->slices, err) &&
           prune_slices(&cursor->pruner, &cursor->slices, err);
}

bool files_open(struct files_cursor *cursor, struct catalog *catalog,
                const struct files_request *request, struct err *err) {
    struct commit_history *history = &cursor->history;
    struct pruner *pruner = &cursor->pruner;
    struct names batch, *partitions = &cursor->batches.rest;
    cursor->catalog = catalog;
    cursor->batch_arena.budget = catalog->table->store->budget;
    *partitions = request->partitions;
    return catalog_expect_slices(catalog, err) &&
           history_open(history, catalog->table, request->as_of, request->since, err) &&
           pruner_open(pruner, catalog, request->filter,
                       (struct prune_options){history->as_of.len > 0, request->ignores_stats},
                       err) &&
           pruner_ask_indexes(pruner, err) &&
           (partitions->count > 0 || add_all_partitions(cursor, partitions, err)) &&
           prune_partitions(pruner, partitions, err) && pruner_arrange(pruner, partitions, err) &&
           (!batches_next(&cursor->batches, &batch) || read_batch(cursor, &batch, err));
}

enum step files_next_batch(struct files_cursor *cursor, struct err *err) {
    struct names batch;
    if (!batches_next(&cursor->batches, &batch))
        return STEP_END;
    return read_batch(cursor, &batch, err) ? STEP_MORE : STEP_FAILED;
}

enum step files_next(struct files_cursor *cursor, const struct file_slice **slice,
                     struct err *err) {
    *slice = cursor->next < cursor->slices.count ? &cursor->slices.items[cursor->next++] : NULL;
    return *slice ? STEP_MORE : files_next_batch(cursor, err);
}

void files_close(struct files_cursor *cursor) {
    history_close(&cursor->history);
    arena_free(&cursor->batch_arena);
}
