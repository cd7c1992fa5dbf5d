#include "proxy/project/workspace.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/saved_text.h"
#include "proxy/storage/local_file.h"
#include "proxy/storage/scratch.h"

/* Storage */

static struct storage_workspace *self_of(struct workspace *workspace) {
    return CONTAINER_OF(workspace, struct storage_workspace, workspace);
}

static struct store *renew_source(struct workspace *workspace) {
    storage_renew(self_of(workspace)->source);
    return self_of(workspace)->source->store;
}

static struct store *renew_target(struct workspace *workspace) {
    storage_renew(self_of(workspace)->target);
    return self_of(workspace)->target->store;
}

static bool check_put(struct workspace *workspace, const char *key, struct err *err) {
    return storage_check_put(self_of(workspace)->target, key, err);
}

static bool put(struct workspace *workspace, const char *key, struct scratch_file *file,
                uint64_t size, struct err *err) {
    return scratch_rewind(scratch_stream(file), err) &&
           storage_put(self_of(workspace)->target, key, fileno(scratch_stream(file)), size, err);
}

static bool remove_object(struct workspace *workspace, const char *key, struct err *err) {
    return storage_delete(self_of(workspace)->target, key, err);
}

/* Builds */

static uint64_t now(struct workspace *workspace) {
    (void)workspace;
    return clock_wall();
}

/* Containers may share a host name or a kernel and still not see each other's processes. */
static uint32_t this_machine(void) {
    char host[256] = "", processes[64] = "";
    gethostname(host, sizeof host - 1);
    if (readlink("/proc/self/ns/pid", processes, sizeof processes - 1) < 0)
        processes[0] = '\0';
    struct text scope = {0};
    read_whole_file("/proc/sys/kernel/random/boot_id", KIB, &scope, &(struct err){0});
    text_printf(&scope, "%s %s", host, processes);
    uint32_t hash = XXH32(scope.ptr, scope.len, 0);
    text_free(&scope);
    return hash;
}

static struct build_id identify(struct workspace *workspace) {
    uint64_t alias = self_of(workspace)->alias;
    return (struct build_id){now(workspace) / MILLISECOND, this_machine(),
                             alias ? alias : (uint64_t)getpid()};
}

/* A process runs one build at a time, and that one knows which files it still needs. */
static enum build_life life_of(struct workspace *workspace, const struct build_id *build) {
    if (build->process > INT32_MAX && build->process == self_of(workspace)->alias)
        return BUILD_ENDED;
    if (build->machine != this_machine() || build->process > INT32_MAX)
        return BUILD_UNKNOWN;
    pid_t process = (pid_t)build->process;
    bool has_ended = process == getpid() || (kill(process, 0) != 0 && errno == ESRCH);
    return has_ended ? BUILD_ENDED : BUILD_RUNNING;
}

static const struct workspace_ops storage_workspace_ops = {
    .renew_source = renew_source,
    .renew_target = renew_target,
    .check_put = check_put,
    .put = put,
    .remove = remove_object,
    .now = now,
    .identify = identify,
    .life_of = life_of,
};

/* Opening */

/* The first build creates the store. So this opens the nearest folder that exists, and makes the
 * rest of the path a prefix in it. */
static bool open_target(struct storage_workspace *self, struct fetch_config config,
                        struct err *err) {
    struct bytes whole = bytes_str(self->workspace.target_name);
    while (whole.len > 1 && bytes_ends_with(whole, BYTES("/")))
        whole.len--;
    struct bytes existing =
        strstr(self->workspace.target_name, "://") ? whole : existing_part(whole);
    struct bytes missing = bytes_skip(whole, existing.len);
    bytes_strip(&missing, BYTES("/"));
    const char *location = existing.len ? arena_string(&self->arena, existing) : ".";
    if (!location)
        return err_no_memory(err);
    if (!path_is_safe(missing))
        return err_set(err, ERR_INVALID, "%s does not exist: create it first",
                       self->workspace.target_name);
    config.projections = NULL;
    struct storage *target = self->target = storage_open(location, &config, err);
    if (!target)
        return false;
    self->workspace.target.bucket = target->bucket;
    self->workspace.target.prefix =
        arena_printf(&self->arena, "%s%s%.*s", target->key, *target->key && missing.len ? "/" : "",
                     BYTES_ARG(missing));
    return arena_ok(&self->arena, err);
}

static bool lies_within(const char *inner, const char *outer) {
    struct bytes rest = bytes_str(inner);
    return bytes_strip(&rest, bytes_str(outer)) && (rest.len == 0 || rest.ptr[0] == '/');
}

bool storage_workspace_open(struct storage_workspace *self, const char *source, const char *store,
                            const struct fetch_config *config, struct err *err) {
    struct workspace *workspace = &self->workspace;
    *workspace = (struct workspace){&storage_workspace_ops, &temporary_files, .target_name = store};
    self->source = storage_open(source, config, err);
    if (!self->source || !open_target(self, *config, err))
        return false;
    workspace->source.bucket = self->source->bucket;
    workspace->source.key = self->source->key;
    workspace->source.url = self->source->url;
    workspace->source.place = storage_projections(self->source, &self->arena);
    workspace->target.table = storage_identity(self->source, self->source->key, &self->arena);
    const char *target = storage_identity(self->target, workspace->target.prefix, &self->arena);
    return arena_ok(&self->arena, err) && (!lies_within(target, workspace->target.table) ||
                                           err_set(err, ERR_INVALID,
                                                   "%s is inside the table or dataset, which "
                                                   "keyhole never writes to: give projections a "
                                                   "folder or prefix of their own",
                                                   store));
}

void storage_workspace_close(struct storage_workspace *self) {
    storage_close(self->source);
    storage_close(self->target);
    arena_free(&self->arena);
}
