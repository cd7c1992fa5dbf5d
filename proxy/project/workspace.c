#include "lake/projection/project.h"

#include "base/path.h"
#include "proxy/fetch/projections.h"
#include "proxy/storage/local_file.h"

/* The first build creates the store. So this opens the nearest folder that exists, and makes the
 * rest of the path a prefix in it. */
static bool open_target(struct project *project, struct fetch_config config, struct err *err) {
    struct bytes whole = bytes_str(project->store);
    while (whole.len > 1 && bytes_ends_with(whole, BYTES("/")))
        whole.len--;
    struct bytes existing = strstr(project->store, "://") ? whole : existing_part(whole);
    struct bytes missing = bytes_skip(whole, existing.len);
    bytes_strip(&missing, BYTES("/"));
    const char *location = existing.len ? arena_string(&project->arena, existing) : ".";
    if (!location)
        return err_no_memory(err);
    if (!path_is_safe(missing))
        return err_set(err, ERR_INVALID, "%s does not exist: create it first", project->store);
    config.projections = NULL;
    struct storage *target = project->target = storage_open(location, &config, err);
    if (!target)
        return false;
    project->place.bucket = target->bucket;
    project->place.prefix =
        arena_printf(&project->arena, "%s%s%.*s", target->key,
                     *target->key && missing.len ? "/" : "", BYTES_ARG(missing));
    return arena_ok(&project->arena, err);
}

static const char *identity_of(struct storage *storage, const char *key, struct arena *arena) {
    return storage_identity(storage, key, arena);
}

static bool lies_within(const char *inner, const char *outer) {
    struct bytes rest = bytes_str(inner);
    return bytes_strip(&rest, bytes_str(outer)) && (rest.len == 0 || rest.ptr[0] == '/');
}

bool project_open(struct project *project, const char *table, const struct fetch_config *config,
                  struct err *err) {
    struct arena *arena = &project->arena;
    struct storage *source = project->source = storage_open(table, config, err);
    if (!source || !open_target(project, *config, err))
        return false;
    project->options.url = source->url;
    project->options.projections = storage_projections(source, arena);
    project->place.table = identity_of(source, source->key, arena);
    project->name = projection_name(project->index, &project->by, arena);
    project->manifest_key =
        arena->failed ? NULL : manifest_key(&project->place, project->name, arena);
    const char *store = identity_of(project->target, project->place.prefix, arena);
    return arena_ok(arena, err) &&
           (!lies_within(store, project->place.table) ||
            err_set(err, ERR_INVALID,
                    "%s is inside the table, which keyhole never writes to: give projections a "
                    "folder or prefix of their own",
                    project->store));
}

void project_close(struct project *project) {
    table_close(&project->table);
    storage_close(project->source);
    storage_close(project->target);
    arena_free(&project->arena);
}

bool project_open_table(struct project *project, struct err *err) {
    struct storage *source = project->source;
    struct table *table = &project->table;
    if (table->snapshot && !table->snapshot->spoiled) {
        table->expected.count = 0; /* Those were wants of the old store. */
        storage_renew(source);
        table->store = source->store;
        return true;
    }
    table_close(table);
    storage_renew(source);
    return table_open(table, source->store, source->bucket, source->key, &project->options, err);
}
