#include "lake/projection/contents.h"

#include "lake/projection/lease.h"

/* A store that is yet to be created holds nothing. */
static bool list_prefix(struct store *store, const struct project *project, const char *prefix,
                        struct arena *arena, struct listing *out, struct err *err) {
    *out = (struct listing){.bucket = project->workspace->target.bucket, .prefix = prefix};
    if (!arena_ok(arena, err))
        return false;
    if (store_list(store, out, 1, arena, err))
        return true;
    if (err->kind != ERR_NOT_FOUND)
        return false;
    err_clear(err);
    out->count = 0;
    return true;
}

bool contents_list_files(struct store_contents *contents, struct project *project,
                         const char *projection, struct err *err) {
    const char *folder = data_folder(&project->workspace->target, projection, &contents->arena);
    contents->store = project->workspace->ops->renew_target(project->workspace);
    return list_prefix(contents->store, project, folder, &contents->arena, &contents->files, err);
}

static bool has_aged(const struct project *project, uint64_t since) {
    uint64_t now = project->workspace->ops->now(project->workspace);
    return now - min_u64(now, since) >= project->spec->retain;
}

/* Judges the files of one build, which lie together from `first`, and returns where they end.
 * A build whose process cannot be looked for counts as dead once it has no lease and has written
 * nothing for a while. A live lease is for its owner to remove. */
static size_t judge_build(struct store_contents *contents, const struct project *project,
                          size_t first) {
    const struct listed *files = contents->files.entries;
    struct build_id build, other;
    if (!build_of_data_file(bytes_str(files[first].name), &build))
        return first + 1; /* Not ours to delete. */
    size_t end = first;
    uint64_t last_write = 0, now = project->workspace->ops->now(project->workspace);
    bool has_lease = false;
    for (; end < contents->files.count && build_of_data_file(bytes_str(files[end].name), &other) &&
           build_id_equal(&build, &other);
         end++) {
        last_write = max_u64(last_write, files[end].modified);
        has_lease |= is_live_lease(&files[end], now);
    }
    enum build_life life = project->workspace->ops->life_of(project->workspace, &build);
    bool is_dead = life == BUILD_ENDED ||
                   (life == BUILD_UNKNOWN && !has_lease && has_aged(project, last_write));
    for (size_t i = first; i < end; i++)
        contents->is_abandoned[i] = is_dead && !is_live_lease(&files[i], now);
    return end;
}

static bool read_manifest(struct store_contents *contents, struct project *project,
                          struct err *err) {
    struct want file = {.range = {0, MAX_MANIFEST_SIZE}, .why = PURPOSE_INDEX};
    file.object = store_object(contents->store, project->workspace->target.bucket,
                               project->manifest_key, NULL, SIZE_UNKNOWN, err);
    if (!file.object)
        return false;
    file.object->optional = true;
    if (!store_read(contents->store, &file, 1, err))
        return false;
    contents->has_manifest = !file.object->absent;
    if (contents->has_manifest)
        contents->manifest = manifest_parse(file.got.bytes, NULL, &contents->problem);
    wants_release(&file, 1);
    return contents->problem.kind != ERR_MEMORY || err_no_memory(err);
}

/* The manifest is read last. A build that is judged dead has then already published whatever it
 * was going to, so none of its published files can be taken for abandoned. */
bool contents_read(struct store_contents *contents, struct project *project, struct err *err) {
    if (!contents_list_files(contents, project, project->name, err))
        return false;
    contents->is_abandoned = arena_alloc(&contents->arena, contents->files.count, sizeof(bool));
    if (!arena_ok(&contents->arena, err))
        return false;
    for (size_t i = 0; i < contents->files.count;)
        i = judge_build(contents, project, i);
    return read_manifest(contents, project, err);
}

void contents_free(struct store_contents *contents) {
    manifest_release(contents->manifest);
    arena_free(&contents->arena);
    *contents = (struct store_contents){0};
}

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const struct listed *)file)->name);
}

const struct listed *contents_file(const struct store_contents *contents, const char *name) {
    if (contents->files.count == 0)
        return NULL;
    return bsearch(name, contents->files.entries, contents->files.count,
                   sizeof *contents->files.entries, compare_name);
}

bool contents_hold(const struct store_contents *contents, const struct pinned_file *file) {
    const struct listed *found = contents_file(contents, file->name);
    return found && found->size == file->size && found->etag &&
           strcmp(found->etag, file->etag) == 0;
}

static bool delete_file(const struct listing *folder, struct project *project, const char *name,
                        struct err *err) {
    struct text key = {0};
    text_printf(&key, "%s%s", folder->prefix, name);
    bool ok = text_ok(&key, err) &&
              project->workspace->ops->remove(project->workspace, text_str(&key), err);
    text_free(&key);
    return ok;
}

/* In a folder, a build that is killed while it writes the manifest leaves MANIFEST.PID.tmp. */
static bool sweep_drafts(struct store *store, struct project *project, struct err *err) {
    struct arena *arena = &project->arena;
    struct listing drafts;
    bool ok = list_prefix(store, project, arena_printf(arena, "%s.", project->manifest_key), arena,
                          &drafts, err);
    struct build_id writer = project->workspace->ops->identify(project->workspace);
    for (size_t i = 0; ok && i < drafts.count; i++) {
        struct bytes rest = bytes_str(drafts.entries[i].name);
        if (bytes_to_u64(bytes_split(&rest, '.'), &writer.process) && bytes_is(rest, "tmp") &&
            project->workspace->ops->life_of(project->workspace, &writer) == BUILD_ENDED)
            ok = delete_file(&drafts, project, drafts.entries[i].name, err);
    }
    return ok;
}

static void set_verdict(const struct store_contents *contents, bool *doomed, const char *name,
                        bool verdict) {
    const struct listed *file = contents_file(contents, name);
    if (file)
        doomed[file - contents->files.entries] = verdict;
}

bool contents_sweep(const struct store_contents *contents, struct project *project,
                    struct err *err) {
    const struct manifest *manifest = contents->manifest;
    if (contents->problem.kind ==
        ERR_UNSUPPORTED) { /* A later version's files are not ours to judge. */
        *err = contents->problem;
        return false;
    }
    bool *doomed = calloc(contents->files.count + 1, sizeof *doomed);
    if (!doomed)
        return err_no_memory(err);
    memcpy(doomed, contents->is_abandoned, contents->files.count * sizeof *doomed);
    for (size_t i = 0; manifest && i < manifest->retired.count; i++) {
        const struct retired_file *file = &manifest->retired.items[i];
        set_verdict(contents, doomed, file->name, has_aged(project, file->since));
    }
    for (size_t i = 0; manifest && i < manifest->groups.count; i++)
        set_verdict(contents, doomed, manifest->groups.items[i].file.name, false);
    bool ok = true;
    for (size_t i = 0; ok && i < contents->files.count; i++)
        ok = !doomed[i] ||
             delete_file(&contents->files, project, contents->files.entries[i].name, err);
    free(doomed);
    return ok && sweep_drafts(contents->store, project, err);
}

/* The manifest goes first, so that no reader is sent to a file that is gone. */
bool contents_drop(const struct store_contents *contents, struct project *project,
                   struct err *err) {
    if (!contents->has_manifest && contents->files.count == 0)
        return err_set(err, ERR_NOT_FOUND, "%s holds no projection %s of this table: see --list",
                       project->workspace->target_name, project->name);
    bool ok = project->workspace->ops->remove(project->workspace, project->manifest_key, err);
    struct build_id build;
    for (size_t i = 0; ok && i < contents->files.count; i++) {
        const char *name = contents->files.entries[i].name;
        ok = !build_of_data_file(bytes_str(name), &build) ||
             delete_file(&contents->files, project, name, err);
    }
    return ok && sweep_drafts(contents->store, project, err);
}
