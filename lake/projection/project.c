#include "lake/projection/project.h"

#include "lake/projection/contents.h"
#include "lake/projection/csv/source.h"
#include "lake/projection/index/source.h"

bool project_open(struct project *project, struct workspace *workspace,
                  const struct projection_spec *spec, struct err *err) {
    *project = (struct project){.workspace = workspace, .spec = spec};
    project->name = projection_name(spec->index, &spec->by, spec->buckets, &project->arena);
    if (project->name)
        project->manifest_key = manifest_key(&workspace->target, project->name, &project->arena);
    if (!arena_ok(&project->arena, err))
        return false;
    project->source = spec->is_csv ? csv_source_new(project, err) : index_source_new(project, err);
    return project->source != NULL;
}

void project_close(struct project *project) {
    if (project->source)
        project->source->ops->free(project->source);
    arena_free(&project->arena);
    *project = (struct project){0};
}

bool project_drop(struct project *project, struct err *err) {
    struct store_contents contents = {0};
    bool ok = contents_read(&contents, project, err) && contents_drop(&contents, project, err);
    contents_free(&contents);
    return ok;
}

/* Surveying */

const char *projection_state_word(const struct projection_status *status) {
    return status->reason ? "disabled" : status->newer_files ? "stale" : "fresh";
}

static bool measure_files(struct project *project, struct projection_status *status,
                          struct err *err) {
    const struct manifest *manifest = status->manifest;
    struct store_contents contents = {0};
    bool ok = contents_list_files(&contents, project, status->name, err);
    status->groups = manifest->groups.count;
    for (size_t i = 0; ok && i < manifest->groups.count; i++) {
        const struct projected_group *group = &manifest->groups.items[i];
        status->records += group->records;
        status->size += group->file.size;
        if (!contents_hold(&contents, &group->file))
            status->reason = MISMATCH_DAMAGED;
    }
    contents_free(&contents);
    return ok;
}

static bool find_status(struct project *project, const struct found_projection *found,
                        struct projection_status *status, struct err *err) {
    *status = (struct projection_status){found->name, found->manifest, .reason = found->problem};
    if (!found->manifest)
        return true;
    if (!measure_files(project, status, err))
        return false;
    if (!status->reason)
        return project->source->ops->compare(project->source, status, err);
    status->disabled = status->groups;
    return true;
}

/* A request carries on without a store that cannot be listed, and so the inventory drops the error.
 * Here that error is the answer, and a second listing recovers it. */
static bool explain_unlisted_store(struct project *project, struct err *err) {
    struct workspace *workspace = project->workspace;
    struct listing manifests = {.bucket = workspace->target.bucket,
                                .prefix = manifests_folder(&workspace->target, &project->arena)};
    if (arena_ok(&project->arena, err))
        store_list(workspace->ops->renew_target(workspace), &manifests, 1, &project->arena, err);
    err_record(err, ERR_ORIGIN, "it failed at first: try again");
    return err_wrap(err, "cannot list %s", workspace->target_name);
}

static bool find_projections(struct project *project, struct found_projections *all,
                             struct err *err) {
    struct projection_access access;
    return project->source->ops->open_for_survey(project->source, &access, err) &&
           inventory_find(&access, project->spec->index, ANY_ORDER, &project->arena, all, err) &&
           (access.usage->outcome != PROJECTION_DISABLED || explain_unlisted_store(project, err));
}

bool project_status(struct project *project, struct projection_status *out, struct err *err) {
    struct found_projections all;
    *out = (struct projection_status){0};
    if (!find_projections(project, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (strcmp(all.items[i].name, project->name) == 0)
            return find_status(project, &all.items[i], out, err);
    return true;
}

bool project_survey(struct project *project, struct projection_statuses *out, struct err *err) {
    struct found_projections all;
    *out = (struct projection_statuses){0};
    if (!find_projections(project, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct projection_status status;
        if (!find_status(project, &all.items[i], &status, err))
            return false;
        (void)arena_push(&project->arena, out, status);
    }
    return arena_ok(&project->arena, err);
}
