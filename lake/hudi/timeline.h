/* A table's active timeline. Times are digits that compare as bytes, never as numbers. */
#pragma once

#include "base/arena_array.h"
#include "seek/store.h"

enum action {
    ACTION_COMMIT,
    ACTION_DELTA_COMMIT,
    ACTION_REPLACE_COMMIT,
    ACTION_COMPACTION, /* Only while pending. So are clustering and log compaction. */
    ACTION_CLUSTERING,
    ACTION_LOG_COMPACTION,
    ACTION_CLEAN,
    ACTION_ROLLBACK,
    ACTION_RESTORE,
    ACTION_SAVEPOINT,
    ACTION_OTHER,
};

struct instant {
    struct bytes time;       /* When it was requested: its name everywhere. */
    struct bytes completion; /* Empty while pending. The same as `time` in version 6. */
    enum action action;
    bool savepointed;
    struct listed file; /* Once completed, the file that holds its body. */
};

struct timeline {
    ARRAY_OF(struct instant); /* By time, one for each. */
    struct bytes first_write; /* The oldest one here. Empty without commits, as is the next. */
    struct bytes archive_end; /* What is older, and not here, counts as archived. */
    bool has_commits;
};

/* The timeline lives in `arena`. */
bool timeline_parse(struct timeline *timeline, const struct listing *folder, struct arena *arena,
                    struct err *err);

bool is_instant_time(struct bytes text);

/* The metadata table's own first instants, which build its indexes. */
static inline bool is_bootstrap_time(struct bytes time) {
    return bytes_starts_with(time, BYTES("00000000000000"));
}

static inline bool instant_is_completed(const struct instant *instant) {
    return instant && instant->completion.len > 0;
}

/* A completed commit, delta commit or replace commit. */
static inline bool instant_is_commit(const struct instant *instant) {
    return instant_is_completed(instant) && instant->action <= ACTION_REPLACE_COMMIT;
}

/* The position of the first instant at or after `time`. */
size_t timeline_search(const struct timeline *timeline, struct bytes time);
const struct instant *timeline_find(const struct timeline *timeline, struct bytes time);
const struct instant *timeline_latest_commit(const struct timeline *timeline); /* Or NULL. */

/* The latest completed instant of this action, or NULL. */
const struct instant *timeline_latest(const struct timeline *timeline, enum action action);

/* The oldest instant of this action that is under way, or NULL. */
const struct instant *timeline_first_pending(const struct timeline *timeline, enum action action);

/* When the commit `time` completed, or `time` itself if it is archived. Otherwise empty. */
struct bytes timeline_completion(const struct timeline *timeline, struct bytes time);

static inline bool timeline_committed(const struct timeline *timeline, struct bytes time) {
    return timeline_completion(timeline, time).len > 0;
}
