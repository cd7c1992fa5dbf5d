#include "lake/projection/sorter.h"
#include "base/text.h"

/* Runs are merged this many at a time, as soon as so many have been through equally many merges.
 * That keeps open files, and how often a record is copied, logarithmic in the input. */
enum { FAN_IN = 16 };

struct key_value {
    struct bytes key, value;
};

struct sorted_run {
    const struct scratch_ops *scratch;
    struct scratch_file *file;
    uint64_t unread;
    unsigned merges; /* That its records have been through. */
    bool has_head;
    struct key_value head;
    struct text head_storage;
};

struct sorter {
    const struct scratch_ops *scratch;
    uint64_t memory;
    struct arena arena;
    struct {
        ARRAY_OF(struct key_value);
    } held;
    size_t next_held;
    struct {
        ARRAY_OF(struct sorted_run);
    } runs;
    struct sorted_run *given; /* The run whose head the caller is looking at. */
};

static bool run_append(struct sorted_run *run, struct key_value pair, struct err *err) {
    size_t sizes[] = {pair.key.len, pair.value.len};
    run->unread++;
    return run->scratch->write(run->file, bytes_of(sizes, sizeof sizes), err) &&
           run->scratch->write(run->file, pair.key, err) &&
           run->scratch->write(run->file, pair.value, err);
}

static bool run_advance(struct sorted_run *run, struct err *err) {
    run->has_head = run->unread > 0;
    if (!run->has_head)
        return true;
    run->unread--;
    size_t sizes[2];
    if (!run->scratch->read(run->file, sizes, sizeof sizes, err))
        return false;
    uint8_t *room = text_room(&run->head_storage, sizes[0] + sizes[1]);
    if (!room)
        return err_no_memory(err);
    run->head = (struct key_value){bytes_of(room, sizes[0]), bytes_of(room + sizes[0], sizes[1])};
    return run->scratch->read(run->file, room, sizes[0] + sizes[1], err);
}

static bool run_start_reading(struct sorted_run *run, struct err *err) {
    return run->scratch->rewind(run->file, err) && run_advance(run, err);
}

static void run_close(struct sorted_run *run) {
    run->scratch->close(run->file);
    text_free(&run->head_storage);
}

/* NULL when all have ended. */
static struct sorted_run *run_with_least_head(struct sorted_run *runs, size_t count) {
    struct sorted_run *least = NULL;
    for (size_t i = 0; i < count; i++)
        if (runs[i].has_head && (!least || bytes_compare(runs[i].head.key, least->head.key) < 0))
            least = &runs[i];
    return least;
}

static bool merge_last_runs(struct sorter *sorter, struct err *err) {
    struct sorted_run *inputs = &sorter->runs.items[sorter->runs.count - FAN_IN];
    struct sorted_run merged = {sorter->scratch, sorter->scratch->open(err),
                                .merges = inputs->merges + 1};
    bool ok = merged.file != NULL;
    for (struct sorted_run *least; ok && (least = run_with_least_head(inputs, FAN_IN));)
        ok = run_append(&merged, least->head, err) && run_advance(least, err);
    ok = ok && run_start_reading(&merged, err);
    for (size_t i = 0; i < FAN_IN; i++)
        run_close(&inputs[i]);
    inputs[0] = merged;
    sorter->runs.count -= FAN_IN - 1;
    return ok;
}

static bool merge_is_due(const struct sorter *sorter) {
    size_t count = sorter->runs.count;
    return count >= FAN_IN &&
           sorter->runs.items[count - FAN_IN].merges == sorter->runs.items[count - 1].merges;
}

static int compare_pairs(const void *a, const void *b) {
    return bytes_compare(((const struct key_value *)a)->key, ((const struct key_value *)b)->key);
}

static bool spill(struct sorter *sorter, struct err *err) {
    if (!array_push(&sorter->runs, (struct sorted_run){.scratch = sorter->scratch}))
        return err_no_memory(err);
    struct sorted_run *run = &sorter->runs.items[sorter->runs.count - 1];
    run->file = sorter->scratch->open(err);
    bool ok = run->file != NULL;
    array_sort(&sorter->held, compare_pairs);
    for (size_t i = 0; ok && i < sorter->held.count; i++)
        ok = run_append(run, sorter->held.items[i], err);
    sorter->held.count = 0;
    arena_free(&sorter->arena);
    ok = ok && run_start_reading(run, err);
    while (ok && merge_is_due(sorter))
        ok = merge_last_runs(sorter, err);
    return ok;
}

struct sorter *sorter_new(const struct scratch_ops *scratch, uint64_t memory, struct budget *budget,
                          struct err *err) {
    struct sorter *sorter = calloc(1, sizeof *sorter);
    if (sorter)
        *sorter = (struct sorter){.scratch = scratch, .memory = memory, .arena.budget = budget};
    else
        (void)err_no_memory(err);
    return sorter;
}

void sorter_free(struct sorter *sorter) {
    if (!sorter)
        return;
    for (size_t i = 0; i < sorter->runs.count; i++)
        run_close(&sorter->runs.items[i]);
    array_free(&sorter->runs);
    array_free(&sorter->held);
    arena_free(&sorter->arena);
    free(sorter);
}

bool sorter_add(struct sorter *sorter, struct bytes key, struct bytes value, struct err *err) {
    struct key_value copy = {arena_bytes(&sorter->arena, key), arena_bytes(&sorter->arena, value)};
    if (!arena_ok(&sorter->arena, err))
        return false;
    if (!array_push(&sorter->held, copy))
        return err_no_memory(err);
    /* qsort() takes as much again as the list. */
    return sorter->arena.size + 2 * sorter->held.count * sizeof copy < sorter->memory ||
           spill(sorter, err);
}

bool sorter_finish(struct sorter *sorter, struct err *err) {
    if (sorter->runs.count > 0)
        return spill(sorter, err);
    array_sort(&sorter->held, compare_pairs);
    return true;
}

enum step sorter_next(struct sorter *sorter, struct bytes *key, struct bytes *value,
                      struct err *err) {
    if (sorter->given && !run_advance(sorter->given, err))
        return STEP_FAILED;
    sorter->given = run_with_least_head(sorter->runs.items, sorter->runs.count);
    if (!sorter->given && sorter->next_held == sorter->held.count)
        return STEP_END;
    struct key_value pair =
        sorter->given ? sorter->given->head : sorter->held.items[sorter->next_held++];
    *key = pair.key;
    *value = pair.value;
    return STEP_MORE;
}
