/* Builds a projection group by group, and publishes it by writing its manifest. Until then no
 * reader knows of the new files, so a build may stop at any point. */
#include "lake/projection/build.h"

#include "lake/projection/source.h"

/* A block of record index entries compresses to about 4 KiB. The index stays at one level, and so
 * comes with the file's tail, up to some ten million of those entries. */
#define BLOCK_SIZE (12 * KIB)
#define INDEX_BLOCK_SIZE (4 * MIB)

/* A dataset's groups are far larger, and a cold filter should not pay for a whole index. Smaller
 * leaves would cost a full read more calls than its rows do, since they lie too far apart to merge.
 */
#define DATASET_INDEX_BLOCK_SIZE (128 * KIB)

/* Groups */

static bool add_group(struct build *build, const struct projected_group *group, struct err *err) {
    struct manifest *manifest = build->manifest;
    assert(manifest->groups.count == 0 ||
           strcmp(manifest->groups.items[manifest->groups.count - 1].id, group->id) < 0);
    (void)arena_push(&manifest->arena, &manifest->groups, *group);
    return arena_ok(&manifest->arena, err);
}

bool build_may_keep(const struct build *build, const struct projected_group *old) {
    return contents_hold(&build->before, &old->file);
}

bool build_keep_group(struct build *build, const struct projected_group *old, struct err *err) {
    struct manifest *manifest = build->manifest;
    struct projected_group group = *old;
    memset(&group.schemas, 0, sizeof group.schemas);
    for (size_t i = 0, position; i < old->schemas.count; i++) {
        struct bytes text = build->before.manifest->schemas.items[old->schemas.items[i]]->text;
        if (!manifest_add_schema(manifest, text, &position, err))
            return false;
        (void)arena_push(&manifest->arena, &group.schemas, position);
    }
    return add_group(build, &group, err);
}

struct scratch_sink {
    const struct scratch_ops *scratch;
    struct scratch_file *file;
};

static bool write_to_scratch(void *context, struct bytes bytes, struct err *err) {
    const struct scratch_sink *sink = context;
    return sink->scratch->write(sink->file, bytes, err);
}

static bool write_hfile(const struct manifest *manifest, struct projected_group *group,
                        struct scratch_sink *sink, group_filler *fill, void *context,
                        struct err *err) {
    struct hfile_options options = {
        .codec = CODEC_ZSTD, .block_size = BLOCK_SIZE, .index_block_size = INDEX_BLOCK_SIZE};
    if (manifest_is_of_dataset(manifest))
        options.index_block_size = DATASET_INDEX_BLOCK_SIZE;
    if (group->schemas.count == 1)
        options.schema = manifest->schemas.items[group->schemas.items[0]]->text;
    struct hfile_writer *writer =
        hfile_writer_new(&options, (struct sink){write_to_scratch, sink}, err);
    bool ok = writer && fill(context, writer, err);
    uint64_t before_tail = ok ? hfile_writer_size(writer) : 0;
    ok = ok && hfile_writer_finish(writer, err);
    if (ok) {
        group->file.size = hfile_writer_size(writer);
        group->tail_size = group->file.size - before_tail;
    }
    hfile_writer_free(writer);
    return ok;
}

bool build_write_group(struct build *build, struct projected_group *group, group_filler *fill,
                       void *context, struct err *err) {
    struct workspace *workspace = build->project->workspace;
    struct arena *arena = &build->manifest->arena;
    const char *name = data_file_name(&build->id, build->manifest->groups.count, arena);
    const char *key = name ? arena_printf(arena, "%s%s", build->before.files.prefix, name) : NULL;
    if (!arena_ok(arena, err))
        return false;
    group->file = (struct pinned_file){.name = name};
    struct scratch_sink sink = {workspace->scratch, workspace->scratch->open(err)};
    bool ok = sink.file && write_hfile(build->manifest, group, &sink, fill, context, err) &&
              workspace->ops->put(workspace, key, sink.file, group->file.size, err) &&
              add_group(build, group, err);
    workspace->scratch->close(sink.file);
    build->groups_written += ok;
    return ok;
}

bool build_carry_on(struct build *build, struct err *err) {
    struct workspace *workspace = build->project->workspace;
    if (atomic_load(&workspace->is_cancelled))
        return err_set(err, ERR_CANCELLED, "cancelled");
    return lease_renew(&build->lease, build->project, err);
}

bool build_report_progress(struct build *build, const char *unit, uint64_t done, uint64_t total,
                           struct err *err) {
    const struct progress_listener *listener = &build->project->workspace->progress;
    if (listener->update)
        listener->update(listener->context, unit, done, total);
    return build_carry_on(build, err);
}

/* Publishing */

static bool pin_files(struct manifest *manifest, const struct store_contents *now,
                      struct err *err) {
    for (size_t i = 0; i < manifest->groups.count; i++) {
        struct pinned_file *file = &manifest->groups.items[i].file;
        const struct listed *listed = contents_file(now, file->name);
        if (listed && !listed->etag)
            return err_set(err, ERR_UNSUPPORTED,
                           "the store lists no ETags, by which a projection checks its files: keep "
                           "projections in a folder or another store");
        if (listed && !file->etag)
            file->etag = listed->etag;
        if (!listed || !contents_hold(now, file))
            return err_set(err, ERR_CHANGED,
                           "%s was removed while the projection was being built, by a drop or by "
                           "another build: run this one again",
                           file->name);
    }
    return true;
}

/* What the replaced manifest named or had retired stays for a while, for those who have read it. */
static void retire_files(struct manifest *manifest, const struct store_contents *now) {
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
        if (contents_file(now, file.name) && !names_contain(&current, bytes_str(file.name)))
            (void)arena_push(&manifest->arena, &manifest->retired, file);
    }
}

static bool put_manifest(struct project *project, const struct manifest *manifest,
                         struct err *err) {
    struct text text = {0};
    manifest_write(manifest, &text);
    bool ok = text_ok(&text, err) && workspace_put_bytes(project->workspace, project->manifest_key,
                                                         text_bytes(&text), err);
    text_free(&text);
    return ok;
}

static bool publish(struct build *build, struct err *err) {
    struct manifest *manifest = build->manifest;
    const struct manifest *previous = build->before.manifest;
    build->has_changed |=
        !previous || build->groups_written > 0 || previous->groups.count != manifest->groups.count;
    if (!build->has_changed)
        return true;
    struct store_contents now = {0};
    bool ok = contents_read(&now, build->project, err) && pin_files(manifest, &now, err);
    if (ok) {
        manifest->built = build->project->workspace->ops->now(build->project->workspace);
        retire_files(manifest, &now);
        ok = arena_ok(&manifest->arena, err) && put_manifest(build->project, manifest, err);
    }
    contents_free(&now);
    return ok;
}

static bool sweep(struct project *project, struct err *err) {
    struct store_contents contents = {0};
    bool ok = contents_read(&contents, project, err) && contents_sweep(&contents, project, err);
    contents_free(&contents);
    return ok;
}

static struct build_summary summarize(const struct build *build) {
    const struct manifest *manifest = build->manifest;
    struct build_summary summary = {.is_published = true,
                                    .has_changed = build->has_changed,
                                    .groups = manifest->groups.count,
                                    .groups_written = build->groups_written};
    for (size_t i = 0; i < manifest->groups.count; i++) {
        summary.records += manifest->groups.items[i].records;
        summary.size += manifest->groups.items[i].file.size;
    }
    return summary;
}

static bool run_build(struct build *build, struct build_summary *summary, struct err *err) {
    struct project *project = build->project;
    struct workspace *workspace = project->workspace;
    struct projection_source *source = project->source;
    build->manifest->table = workspace->target.table;
    /* The source is read after the previous manifest, so that it is never the older of the two.
     * Sweeping first makes room; sweeping last clears up after a failure too. */
    if (!workspace->ops->check_put(workspace, project->manifest_key, err) ||
        !contents_read(&build->before, project, err) ||
        !source->ops->describe(source, build, err) || !contents_sweep(&build->before, project, err))
        return false;
    bool ok = source->ops->add_groups(source, build, err) && publish(build, err);
    if (ok)
        *summary = summarize(build);
    return sweep(project, ok ? err : &(struct err){0}) && ok;
}

bool project_build(struct project *project, struct build_summary *summary, struct err *err) {
    struct build build = {project, project->workspace->ops->identify(project->workspace),
                          .manifest = manifest_new(NULL, err)};
    *summary = (struct build_summary){0};
    bool is_our_turn = true;
    bool ok = build.manifest &&
              (!project->spec->takes_lease ||
               lease_take(&build.lease, project, &build.id, &is_our_turn, err)) &&
              (!is_our_turn || run_build(&build, summary, err));
    lease_release(&build.lease, project);
    manifest_release(build.manifest);
    contents_free(&build.before);
    return ok;
}
