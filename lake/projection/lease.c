#include "lake/projection/lease.h"

#include "lake/projection/contents.h"

enum { RENEWALS_A_LEASE = 6 };

bool is_live_lease(const struct listed *file, uint64_t now) {
    return bytes_ends_with(bytes_str(file->name), BYTES(LEASE_SUFFIX)) &&
           now - min_u64(now, file->modified) < LEASE_TIME;
}

static bool write_lease(struct build_lease *lease, struct workspace *workspace, struct err *err) {
    lease->written_at = workspace->ops->now(workspace);
    return workspace_put_bytes(workspace, lease->key, BYTES("building\n"), err);
}

static bool is_rivals(struct workspace *workspace, const struct listed *file) {
    struct build_id owner;
    return is_live_lease(file, workspace->ops->now(workspace)) &&
           build_of_data_file(bytes_str(file->name), &owner) &&
           workspace->ops->life_of(workspace, &owner) != BUILD_ENDED;
}

bool lease_take(struct build_lease *lease, struct project *project, const struct build_id *build,
                bool *is_ours, struct err *err) {
    struct workspace *workspace = project->workspace;
    lease->key = lease_key(&workspace->target, project->name, build, &project->arena);
    struct store_contents contents = {0};
    bool ok = arena_ok(&project->arena, err) && write_lease(lease, workspace, err) &&
              contents_list_files(&contents, project, project->name, err);
    *is_ours = ok;
    for (size_t i = 0; ok && i < contents.files.count; i++)
        *is_ours &= !is_rivals(workspace, &contents.files.entries[i]);
    contents_free(&contents);
    return ok;
}

bool lease_renew(struct build_lease *lease, struct project *project, struct err *err) {
    struct workspace *workspace = project->workspace;
    return !lease->key ||
           workspace->ops->now(workspace) - lease->written_at < LEASE_TIME / RENEWALS_A_LEASE ||
           write_lease(lease, workspace, err);
}

/* One that cannot be removed runs out by itself. */
void lease_release(struct build_lease *lease, struct project *project) {
    if (lease->key)
        project->workspace->ops->remove(project->workspace, lease->key, &(struct err){0});
    lease->key = NULL;
}
