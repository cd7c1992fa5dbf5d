#include "lake/projection/index/source.h"

#include "base/step.h"
#include "lake/hudi/index/record_fields.h"
#include "lake/hudi/index/route.h"
#include "lake/projection/index/freshness.h"
#include "lake/projection/index/group.h"

enum { MAX_ATTEMPTS = 3 }; /* At a group whose files are cleaned away while it is read. */

struct projected_index {
    struct projection_source source;
    struct table_options options;
    struct table table;
    size_t expected_groups;
};

static struct projected_index *index_source_of(struct projection_source *source) {
    return CONTAINER_OF(source, struct projected_index, source);
}

/* Opening the table again lets go of all that has been read of it, which bounds a build's memory.
 * The snapshot stays, unless table_note_failure() has retired it. */
static bool open_table(struct projected_index *source, struct err *err) {
    struct workspace *workspace = source->source.project->workspace;
    struct table *table = &source->table;
    if (table->snapshot && !table->snapshot->spoiled) {
        table->expected.count = 0; /* Those were wants of the old store. */
        table->store = workspace->ops->renew_source(workspace);
        return true;
    }
    table_close(table);
    return table_open(table, workspace->ops->renew_source(workspace), workspace->source.bucket,
                      workspace->source.key, &source->options, err);
}

static const struct table_index *open_index(struct projected_index *source, struct err *err) {
    if (!open_table(source, err))
        return NULL;
    return table_exact_index(&source->table, source->source.project->spec->index, true, err);
}

/* Building */

static bool describe(struct projection_source *base, struct build *build, struct err *err) {
    struct projected_index *source = index_source_of(base);
    struct manifest *manifest = build->manifest;
    const struct names *by = &base->project->spec->by;
    const struct table_index *index = open_index(source, err);
    if (!index || !record_fields_check(index->name, by->items, by->count, err))
        return false;
    manifest_describe_table(manifest, source->table.snapshot, index);
    manifest->by = *by;
    source->expected_groups = index->groups.count;
    return true;
}

/* Sets `*same` to the previous build's group if a new one would be no different. */
static bool find_unchanged(struct table *table, const struct build *build,
                           const struct table_index *index, const struct file_slice *slice,
                           const struct projected_group **same, struct err *err) {
    const struct manifest *previous = build->before.manifest;
    struct group_state state = {.slice = slice};
    *same = NULL;
    if (build->project->spec->force || !previous ||
        table_mismatch(previous, table->snapshot, index))
        return true;
    if (!groups_check(table, index, previous, &state, 1, err))
        return false;
    if (!state.mismatch && !group_is_behind(&state) && build_may_keep(build, state.group))
        *same = state.group;
    return true;
}

/* Each group records its own sources, so groups need not come from one snapshot. */
static enum step add_next_group(struct projected_index *source, struct build *build,
                                struct err *err) {
    const struct manifest *manifest = build->manifest;
    size_t done = manifest->groups.count;
    struct bytes last = bytes_str(done ? manifest->groups.items[done - 1].id : "");
    const struct table_index *index = open_index(source, err);
    if (!index)
        return STEP_FAILED;
    const struct file_slice *slice = index->groups.items, *end = slice + index->groups.count;
    while (slice < end && bytes_compare(slice->file_id, last) <= 0)
        slice++;
    if (slice == end)
        return STEP_END;

    const struct projected_group *same;
    bool ok = find_unchanged(&source->table, build, index, slice, &same, err) &&
              (same ? build_keep_group(build, same, err)
                    : index_group_write(build, &source->table, index, slice, err));
    return ok ? STEP_MORE : STEP_FAILED;
}

static bool add_groups(struct projection_source *base, struct build *build, struct err *err) {
    struct projected_index *source = index_source_of(base);
    enum step step = STEP_MORE;
    for (unsigned attempts = 1; step == STEP_MORE; attempts++) {
        if (!build_report_progress(build, "file groups", build->manifest->groups.count,
                                   source->expected_groups, err))
            return false;
        step = add_next_group(source, build, err);
        if (step == STEP_MORE) {
            attempts = 0;
        } else if (step == STEP_FAILED && attempts < MAX_ATTEMPTS) {
            struct err noted = *err;
            table_note_failure(&source->table, &noted);
            if (noted.kind == ERR_CHANGED) {
                err_clear(err);
                step = STEP_MORE;
            }
        }
    }
    return step == STEP_END;
}

/* Surveying */

static bool open_for_survey(struct projection_source *base, struct projection_access *access,
                            struct err *err) {
    struct projected_index *source = index_source_of(base);
    if (!open_table(source, err))
        return false;
    *access = table_projection_access(&source->table);
    return true;
}

static bool compare_groups(struct projected_index *source, const struct table_index *index,
                           struct projection_status *status, struct err *err) {
    status->groups = index->groups.count;
    struct group_state *states = arena_alloc(&source->table.arena, status->groups, sizeof *states);
    if (!states)
        return arena_ok(&source->table.arena, err);
    for (size_t i = 0; i < status->groups; i++)
        states[i].slice = &index->groups.items[i];
    if (!groups_check(&source->table, index, status->manifest, states, status->groups, err))
        return false;
    for (size_t i = 0; i < status->groups; i++) {
        status->disabled += states[i].mismatch != MISMATCH_NONE;
        size_t newer = states[i].mismatch ? 0 : states[i].slice->log_count - states[i].first_newer;
        status->behind += newer > 0;
        status->newer_files = max_u64(status->newer_files, newer);
        if (!status->reason)
            status->reason = states[i].mismatch;
    }
    return true;
}

static bool compare(struct projection_source *base, struct projection_status *status,
                    struct err *err) {
    struct projected_index *source = index_source_of(base);
    const struct snapshot *snapshot = source->table.snapshot;
    const struct table_index *index = snapshot_index(snapshot, status->manifest->index);
    status->reason =
        index ? projection_mismatch(status->manifest, snapshot, index) : MISMATCH_CHANGED;
    if (!status->reason)
        return compare_groups(source, index, status, err);
    status->disabled = status->groups;
    return true;
}

static void free_source(struct projection_source *base) {
    table_close(&index_source_of(base)->table);
}

struct projection_source *index_source_new(struct project *project, struct err *err) {
    static const struct projection_source_ops ops = {describe, add_groups, open_for_survey, compare,
                                                     free_source};
    struct projected_index *source = arena_alloc(&project->arena, 1, sizeof *source);
    if (!arena_ok(&project->arena, err))
        return NULL;
    source->source = (struct projection_source){&ops, project};
    source->options.url = project->workspace->source.url;
    source->options.projections = project->workspace->source.place;
    return &source->source;
}
