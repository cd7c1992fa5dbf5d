#include "lake/projection/contents.h"

#include "base/clock.h"
#include "base/log.h"
#include "proxy/project/builder.h"

/* A store that is yet to be created holds nothing. */
static bool list_prefix(struct project *project, const char *prefix, struct arena *arena,
                        struct listing *out, struct err *err) {
    *out = (struct listing){.bucket = project->place.bucket, .prefix = prefix};
    if (!arena_ok(arena, err))
        return false;
    if (store_list(project->target->store, out, 1, arena, err))
        return true;
    if (err->kind != ERR_NOT_FOUND)
        return false;
    err_clear(err);
    out->count = 0;
    return true;
}

bool stock_list_files(struct stock *stock, struct project *project, const char *projection,
                      struct err *err) {
    const char *folder = data_folder(&project->place, projection, &stock->arena);
    return list_prefix(project, folder, &stock->arena, &stock->files, err);
}

static bool has_aged(const struct project *project, uint64_t since) {
    uint64_t now = clock_wall();
    return now - min_u64(now, since) >= project->retain;
}

/* Judges the files of one build, which lie together from `first`, and returns where they end.
 * A build on another machine counts as dead once it has written nothing for a while. */
static size_t judge_build(struct stock *stock, const struct project *project, size_t first) {
    const struct listed *files = stock->files.entries;
    struct builder builder, other;
    if (!builder_of_file(bytes_str(files[first].name), &builder))
        return first + 1; /* Not ours to delete. */
    size_t end = first;
    uint64_t last_write = 0;
    while (end < stock->files.count && builder_of_file(bytes_str(files[end].name), &other) &&
           builder_equal(&builder, &other))
        last_write = max_u64(last_write, files[end++].modified);
    enum builder_life life = builder_life(&builder);
    for (size_t i = first; i < end; i++)
        stock->is_abandoned[i] =
            life == BUILDER_GONE || (life == BUILDER_ELSEWHERE && has_aged(project, last_write));
    return end;
}

static bool read_manifest(struct stock *stock, struct project *project, struct err *err) {
    struct want file = {.range = {0, MAX_MANIFEST_SIZE}, .why = PURPOSE_INDEX};
    file.object = store_object(project->target->store, project->place.bucket, project->manifest_key,
                               NULL, SIZE_UNKNOWN, err);
    if (!file.object)
        return false;
    file.object->optional = true;
    if (!store_read(project->target->store, &file, 1, err))
        return false;
    stock->has_manifest = !file.object->absent;
    if (stock->has_manifest)
        stock->manifest = manifest_parse(file.got.bytes, NULL, &stock->problem);
    wants_release(&file, 1);
    return stock->problem.kind != ERR_MEMORY || err_no_memory(err);
}

/* In this order, a build that is judged dead has already published whatever it was going to. */
bool stock_take(struct stock *stock, struct project *project, struct err *err) {
    storage_renew(project->target);
    if (!stock_list_files(stock, project, project->name, err))
        return false;
    stock->is_abandoned = arena_alloc(&stock->arena, stock->files.count, sizeof(bool));
    if (!arena_ok(&stock->arena, err))
        return false;
    for (size_t i = 0; i < stock->files.count;)
        i = judge_build(stock, project, i);
    return read_manifest(stock, project, err);
}

void stock_free(struct stock *stock) {
    manifest_release(stock->manifest);
    arena_free(&stock->arena);
    *stock = (struct stock){0};
}

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const struct listed *)file)->name);
}

const struct listed *stock_file(const struct stock *stock, const char *name) {
    if (stock->files.count == 0)
        return NULL;
    return bsearch(name, stock->files.entries, stock->files.count, sizeof *stock->files.entries,
                   compare_name);
}

bool stock_holds(const struct stock *stock, const struct pinned_file *file) {
    const struct listed *found = stock_file(stock, file->name);
    return found && found->size == file->size && strcmp(found->etag, file->etag) == 0;
}

static bool delete_file(const struct listing *folder, struct project *project, const char *name,
                        struct err *err) {
    struct text key = {0};
    text_printf(&key, "%s%s", folder->prefix, name);
    bool ok = text_ok(&key, err) && storage_delete(project->target, text_str(&key), err);
    text_free(&key);
    return ok;
}

/* In a folder, a build that is killed while it writes the manifest leaves MANIFEST.PID.tmp. */
static bool sweep_drafts(struct project *project, struct err *err) {
    struct arena *arena = &project->arena;
    struct listing drafts;
    bool ok = list_prefix(project, arena_printf(arena, "%s.", project->manifest_key), arena,
                          &drafts, err);
    struct builder writer = builder_self();
    for (size_t i = 0; ok && i < drafts.count; i++) {
        struct bytes rest = bytes_str(drafts.entries[i].name);
        if (bytes_to_u64(bytes_split(&rest, '.'), &writer.process) && bytes_is(rest, "tmp") &&
            builder_life(&writer) == BUILDER_GONE)
            ok = delete_file(&drafts, project, drafts.entries[i].name, err);
    }
    return ok;
}

static void set_verdict(const struct stock *stock, bool *goes, const char *name, bool verdict) {
    const struct listed *file = stock_file(stock, name);
    if (file)
        goes[file - stock->files.entries] = verdict;
}

bool stock_sweep(const struct stock *stock, struct project *project, struct err *err) {
    const struct manifest *manifest = stock->manifest;
    if (stock->problem.kind == ERR_UNSUPPORTED) { /* There is no telling what that one needs. */
        *err = stock->problem;
        return false;
    }
    bool *goes = calloc(stock->files.count + 1, sizeof *goes);
    if (!goes)
        return err_no_memory(err);
    memcpy(goes, stock->is_abandoned, stock->files.count * sizeof *goes);
    for (size_t i = 0; manifest && i < manifest->retired.count; i++) {
        const struct retired_file *file = &manifest->retired.items[i];
        set_verdict(stock, goes, file->name, has_aged(project, file->since));
    }
    for (size_t i = 0; manifest && i < manifest->groups.count; i++)
        set_verdict(stock, goes, manifest->groups.items[i].file.name, false);
    bool ok = true;
    for (size_t i = 0; ok && i < stock->files.count; i++)
        ok = !goes[i] || delete_file(&stock->files, project, stock->files.entries[i].name, err);
    free(goes);
    return ok && sweep_drafts(project, err);
}

/* The manifest goes first, so that no reader is sent to a file that is gone. */
static bool drop_stock(const struct stock *stock, struct project *project, struct err *err) {
    if (!stock->has_manifest && stock->files.count == 0)
        return err_set(err, ERR_NOT_FOUND, "%s holds no projection %s of this table: see --list",
                       project->store, project->name);
    bool ok = storage_delete(project->target, project->manifest_key, err);
    struct builder builder;
    for (size_t i = 0; ok && i < stock->files.count; i++) {
        const char *name = stock->files.entries[i].name;
        ok = !builder_of_file(bytes_str(name), &builder) ||
             delete_file(&stock->files, project, name, err);
    }
    return ok && sweep_drafts(project, err);
}

bool project_drop(struct project *project, struct err *err) {
    struct stock stock = {0};
    bool ok = stock_take(&stock, project, err) && drop_stock(&stock, project, err);
    if (ok)
        log_line("dropped %s", project->name);
    stock_free(&stock);
    return ok;
}
