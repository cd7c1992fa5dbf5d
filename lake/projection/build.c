/* Builds a projection group by group, and publishes it by writing its manifest. Until then no
 * reader knows of the new files, so a build may stop at any point. */
#include "lake/projection/project.h"

#include "base/clock.h"
#include "base/log.h"
#include "cli/progress.h"
#include "proxy/project/builder.h"
#include "lake/projection/index/group.h"
#include "lake/projection/contents.h"
#include "lake/hudi/index/record_fields.h"
#include "lake/hudi/index/route.h"
#include "lake/projection/index/freshness.h"
#include "proxy/storage/scratch.h"

enum { MAX_ATTEMPTS = 3 }; /* At a group whose files are cleaned away while it is read. */

struct build {
    struct project *project;
    struct builder self;
    struct stock before;       /* Unchanged groups borrow from its manifest. */
    struct manifest *manifest; /* The new one. */
    size_t written;            /* Groups. */
};

static const struct table_index *open_index(struct project *project, struct err *err) {
    if (!project_open_table(project, err))
        return NULL;
    return table_exact_index(&project->table, project->index, true, err);
}

/* Sets `*same` to the previous build's group if that is all that a new one would be. */
static bool find_unchanged(struct build *build, const struct table_index *index,
                           const struct file_slice *slice, const struct projected_group **same,
                           struct err *err) {
    struct table *table = &build->project->table;
    const struct manifest *previous = build->before.manifest;
    struct group_state state = {.slice = slice};
    *same = NULL;
    if (build->project->force || !previous || table_mismatch(previous, table->snapshot, index))
        return true;
    if (!groups_check(table, index, previous, &state, 1, err))
        return false;
    if (!state.mismatch && !group_is_behind(&state) &&
        stock_holds(&build->before, &state.group->file))
        *same = state.group;
    return true;
}

static bool carry_over(struct build *build, const struct projected_group *old,
                       struct projected_group *group, struct err *err) {
    struct manifest *manifest = build->manifest;
    *group = *old;
    memset(&group->schemas, 0, sizeof group->schemas);
    for (size_t i = 0, position; i < old->schemas.count; i++) {
        struct bytes text = build->before.manifest->schemas.items[old->schemas.items[i]]->text;
        if (!manifest_add_schema(manifest, text, &position, err))
            return false;
        (void)arena_push(&manifest->arena, &group->schemas, position);
    }
    return true;
}

static bool upload(struct project *project, const char *key, FILE *file, uint64_t size,
                   struct err *err) {
    return scratch_rewind(file, err) && storage_put(project->target, key, fileno(file), size, err);
}

static bool write_anew(struct build *build, const struct table_index *index,
                       const struct file_slice *slice, struct projected_group *group,
                       struct err *err) {
    struct arena *arena = &build->manifest->arena;
    struct file_name name = builder_file_name(&build->self, build->manifest->groups.count);
    const char *key = arena_printf(arena, "%s%s", build->before.files.prefix, name.text);
    FILE *file = arena_ok(arena, err) ? scratch_open(err) : NULL;
    if (!file)
        return false;
    bool ok = group_write(build->project, index, slice, build->manifest, file, group, err) &&
              upload(build->project, key, file, group->file.size, err);
    fclose(file);
    group->file.name = key + strlen(build->before.files.prefix);
    build->written += ok;
    return ok;
}

/* Each group records its own sources, so groups need not come from one snapshot. */
static enum step add_next_group(struct build *build, struct err *err) {
    struct manifest *manifest = build->manifest;
    size_t done = manifest->groups.count;
    struct bytes last = bytes_str(done ? manifest->groups.items[done - 1].id : "");
    const struct table_index *index = open_index(build->project, err);
    if (!index)
        return STEP_FAILED;
    const struct file_slice *slice = index->groups.items, *end = slice + index->groups.count;
    while (slice < end && bytes_compare(slice->file_id, last) <= 0)
        slice++;
    if (slice == end)
        return STEP_END;

    const struct projected_group *same;
    struct projected_group group;
    bool ok = find_unchanged(build, index, slice, &same, err) &&
              (same ? carry_over(build, same, &group, err)
                    : write_anew(build, index, slice, &group, err));
    if (ok)
        (void)arena_push(&manifest->arena, &manifest->groups, group);
    return ok && arena_ok(&manifest->arena, err) ? STEP_MORE : STEP_FAILED;
}

static bool add_groups(struct build *build, size_t expected, struct err *err) {
    struct progress progress;
    progress_start(&progress, "file groups", expected);
    enum step step = STEP_MORE;
    for (unsigned attempts = 1; step == STEP_MORE; attempts++) {
        step = add_next_group(build, err);
        if (step == STEP_MORE) {
            progress_add(&progress, 1);
            attempts = 0;
        } else if (step == STEP_FAILED && attempts < MAX_ATTEMPTS) {
            struct err noted = *err;
            table_note_failure(&build->project->table, &noted);
            if (noted.kind == ERR_CHANGED) {
                err_clear(err);
                step = STEP_MORE;
            }
        }
    }
    progress_end(&progress);
    return step == STEP_END;
}

/* Publishing */

static bool pin_files(struct manifest *manifest, const struct stock *now, struct err *err) {
    for (size_t i = 0; i < manifest->groups.count; i++) {
        struct pinned_file *file = &manifest->groups.items[i].file;
        const struct listed *listed = stock_file(now, file->name);
        if (listed && !file->etag)
            file->etag = listed->etag;
        if (!listed || !stock_holds(now, file))
            return err_set(err, ERR_CHANGED,
                           "%s was removed while the projection was being built, by a drop or by "
                           "another build: run this one again",
                           file->name);
    }
    return true;
}

/* What the replaced manifest named or had retired stays for a while, for those who have read it. */
static void retire_files(struct manifest *manifest, const struct stock *now) {
    const struct manifest *old = now->manifest;
    struct names current = {0};
    for (size_t i = 0; i < manifest->groups.count; i++)
        (void)arena_push(&manifest->arena, &current,
                         bytes_str(manifest->groups.items[i].file.name));
    names_sort(&current);
    for (size_t i = 0; old && i < old->retired.count + old->groups.count; i++) {
        struct retired_file file =
            i < old->retired.count
                ? old->retired.items[i]
                : (struct retired_file){old->groups.items[i - old->retired.count].file.name,
                                        manifest->built};
        if (stock_file(now, file.name) && !names_contain(&current, bytes_str(file.name)))
            (void)arena_push(&manifest->arena, &manifest->retired, file);
    }
}

static bool put_manifest(struct project *project, const struct manifest *manifest,
                         struct err *err) {
    struct text text = {0};
    manifest_write(manifest, &text);
    FILE *file = text_ok(&text, err) ? scratch_open(err) : NULL;
    bool ok = file && scratch_write(file, text_bytes(&text), err) &&
              upload(project, project->manifest_key, file, text.len, err);
    if (file)
        fclose(file);
    text_free(&text);
    return ok;
}

static bool publish(struct build *build, struct err *err) {
    struct manifest *manifest = build->manifest;
    const struct manifest *previous = build->before.manifest;
    if (previous && build->written == 0 && previous->groups.count == manifest->groups.count)
        return true;
    struct stock now = {0};
    bool ok = stock_take(&now, build->project, err) && pin_files(manifest, &now, err);
    if (ok) {
        manifest->built = clock_wall();
        retire_files(manifest, &now);
        ok = arena_ok(&manifest->arena, err) && put_manifest(build->project, manifest, err);
    }
    stock_free(&now);
    return ok;
}

static bool sweep(struct project *project, struct err *err) {
    struct stock stock = {0};
    bool ok = stock_take(&stock, project, err) && stock_sweep(&stock, project, err);
    stock_free(&stock);
    return ok;
}

static void report(const struct build *build) {
    const struct manifest *manifest = build->manifest;
    uint64_t records = 0, size = 0;
    for (size_t i = 0; i < manifest->groups.count; i++) {
        records += manifest->groups.items[i].records;
        size += manifest->groups.items[i].file.size;
    }
    log_line("%s: rebuilt %zu of %zu file groups; %s records in %s", build->project->name,
             build->written, manifest->groups.count, human_count(records).text,
             human_size(size).text);
}

static bool run(struct build *build, struct err *err) {
    struct project *project = build->project;
    const struct table_index *index = open_index(project, err);
    if (!index || !record_fields_check(index->name, project->by.items, project->by.count, err) ||
        !storage_check_put(project->target, project->manifest_key, err))
        return false;
    manifest_describe_table(build->manifest, project->table.snapshot, index);
    build->manifest->table = project->place.table;
    build->manifest->by = project->by;

    /* Sweeping first makes room; sweeping last clears up after a failure too. */
    if (!stock_take(&build->before, project, err) || !stock_sweep(&build->before, project, err))
        return false;
    bool ok = add_groups(build, index->groups.count, err) && publish(build, err);
    if (ok)
        report(build);
    return sweep(project, ok ? err : &(struct err){0}) && ok;
}

bool project_build(struct project *project, struct err *err) {
    struct build build = {project, builder_self(), .manifest = manifest_new(NULL, err)};
    bool ok = build.manifest && run(&build, err);
    manifest_release(build.manifest);
    stock_free(&build.before);
    return ok;
}
