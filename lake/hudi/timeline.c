#include "lake/hudi/timeline.h"

static const char *const action_names[] = {
    [ACTION_COMMIT] = "commit",
    [ACTION_DELTA_COMMIT] = "deltacommit",
    [ACTION_REPLACE_COMMIT] = "replacecommit",
    [ACTION_COMPACTION] = "compaction",
    [ACTION_CLUSTERING] = "clustering",
    [ACTION_LOG_COMPACTION] = "logcompaction",
    [ACTION_CLEAN] = "clean",
    [ACTION_ROLLBACK] = "rollback",
    [ACTION_RESTORE] = "restore",
    [ACTION_SAVEPOINT] = "savepoint",
};

bool is_instant_time(struct bytes text) {
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < '0' || text.ptr[i] > '9')
            return false;
    return text.len > 0;
}

static enum action find_action(struct bytes name) {
    for (size_t i = 0; i < COUNT_OF(action_names); i++)
        if (bytes_is(name, action_names[i]))
            return (enum action)i;
    return ACTION_OTHER;
}

/* T.action.requested, T.action.inflight, T.inflight, T.action or T_C.action. */
static bool parse_name(struct bytes name, struct instant *out) {
    struct bytes completion = bytes_split(&name, '.');
    struct bytes action = bytes_split(&name, '.');
    out->time = bytes_split(&completion, '_');
    out->action = bytes_is(action, "inflight") ? ACTION_COMMIT : find_action(action);
    if (!is_instant_time(out->time) || action.len == 0)
        return false;
    if (bytes_is(name, "requested") || bytes_is(name, "inflight") || bytes_is(action, "inflight"))
        return true;
    out->completion = completion.len ? completion : out->time;
    return name.len == 0 && is_instant_time(out->completion);
}

/* Of the files of one time, the one that describes it best comes first. */
static int rank(const struct instant *instant) {
    if (instant->action == ACTION_SAVEPOINT)
        return 3;
    if (instant_is_completed(instant))
        return instant->action != ACTION_OTHER ? 0 : 1;
    return 2;
}

static int compare_instants(const void *left, const void *right) {
    const struct instant *a = left, *b = right;
    int order = bytes_compare(a->time, b->time);
    if (!order)
        order = rank(a) - rank(b);
    return order ? order : (int)b->action - (int)a->action;
}

static void keep_one_per_time(struct timeline *timeline) {
    size_t kept = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        struct instant next = timeline->items[i];
        if (kept > 0 && bytes_equal(timeline->items[kept - 1].time, next.time))
            timeline->items[kept - 1].savepointed |= next.action == ACTION_SAVEPOINT;
        else
            timeline->items[kept++] = next;
    }
    timeline->count = kept;
}

/* A new index may reuse a bootstrap time, so those times do not mark where the archive ends. Nor
 * does a savepointed commit, which may stay behind when later ones are archived. After a restore
 * there may be no other kind, and then the last of them is the end. */
static void find_archive_end(struct timeline *timeline) {
    bool is_found = false;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        timeline->has_commits |= instant_is_commit(instant);
        if (is_found || instant->action > ACTION_LOG_COMPACTION || is_bootstrap_time(instant->time))
            continue;
        if (timeline->first_write.len == 0)
            timeline->first_write = instant->time;
        timeline->archive_end = instant->time;
        is_found = !instant->savepointed;
    }
    if (!timeline->has_commits)
        timeline->first_write = timeline->archive_end = BYTES("");
}

bool timeline_parse(struct timeline *timeline, const struct listing *folder, struct arena *arena,
                    struct err *err) {
    *timeline = (struct timeline){0};
    for (size_t i = 0; i < folder->count; i++) {
        struct instant instant = {.file = folder->entries[i]};
        struct bytes name = arena_bytes(arena, bytes_str(instant.file.name));
        if (bytes_ends_with(name, BYTES("/")) || !parse_name(name, &instant))
            continue;
        instant.file.name = (const char *)name.ptr;
        if (instant.file.etag)
            instant.file.etag = arena_string(arena, bytes_str(instant.file.etag));
        if (!arena_push(arena, timeline, instant))
            break;
    }
    array_sort(timeline, compare_instants);
    keep_one_per_time(timeline);
    find_archive_end(timeline);
    return arena_ok(arena, err);
}

size_t timeline_search(const struct timeline *timeline, struct bytes time) {
    size_t first = 0;
    for (size_t left = timeline->count; left > 0;) {
        size_t half = left / 2;
        bool is_later = bytes_compare(timeline->items[first + half].time, time) < 0;
        first += is_later ? half + 1 : 0;
        left = is_later ? left - half - 1 : half;
    }
    return first;
}

const struct instant *timeline_find(const struct timeline *timeline, struct bytes time) {
    size_t at = timeline_search(timeline, time);
    bool found = at < timeline->count && bytes_equal(timeline->items[at].time, time);
    return found ? &timeline->items[at] : NULL;
}

const struct instant *timeline_latest_commit(const struct timeline *timeline) {
    for (size_t i = timeline->count; i-- > 0;)
        if (instant_is_commit(&timeline->items[i]))
            return &timeline->items[i];
    return NULL;
}

const struct instant *timeline_latest(const struct timeline *timeline, enum action action) {
    for (size_t i = timeline->count; i-- > 0;)
        if (instant_is_completed(&timeline->items[i]) && timeline->items[i].action == action)
            return &timeline->items[i];
    return NULL;
}

const struct instant *timeline_first_pending(const struct timeline *timeline, enum action action) {
    for (size_t i = 0; i < timeline->count; i++)
        if (!instant_is_completed(&timeline->items[i]) && timeline->items[i].action == action)
            return &timeline->items[i];
    return NULL;
}

struct bytes timeline_completion(const struct timeline *timeline, struct bytes time) {
    const struct instant *instant = timeline_find(timeline, time);
    if (instant)
        return instant_is_commit(instant) ? instant->completion : BYTES("");
    return bytes_compare(time, timeline->archive_end) < 0 ? time : BYTES("");
}
