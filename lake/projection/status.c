/* `keyhole project --list`: columns on a terminal, JSON Lines in a pipe. */
#include "lake/projection/project.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/log.h"
#include "lake/projection/contents.h"
#include "lake/projection/index/freshness.h"
#include "lake/projection/inventory.h"

struct status {
    enum mismatch reason; /* The first that any group has. */
    size_t groups, behind, disabled;
    uint64_t records, size, built;
};

static bool measure_files(struct project *project, const struct found_projection *found,
                          struct status *status, struct err *err) {
    const struct manifest *manifest = found->manifest;
    struct stock stock = {0};
    bool ok = stock_list_files(&stock, project, found->name, err);
    status->built = manifest->built;
    status->groups = manifest->groups.count;
    for (size_t i = 0; ok && i < manifest->groups.count; i++) {
        const struct projected_group *group = &manifest->groups.items[i];
        status->records += group->records;
        status->size += group->file.size;
        if (!stock_holds(&stock, &group->file))
            status->reason = MISMATCH_DAMAGED;
    }
    stock_free(&stock);
    return ok;
}

static bool check_groups(struct project *project, const struct manifest *manifest,
                         const struct table_index *index, struct status *status, struct err *err) {
    status->groups = index->groups.count;
    struct group_state *states = arena_alloc(&project->arena, status->groups, sizeof *states);
    if (!states)
        return err_no_memory(err);
    for (size_t i = 0; i < status->groups; i++)
        states[i].slice = &index->groups.items[i];
    if (!groups_check(&project->table, index, manifest, states, status->groups, err))
        return false;
    for (size_t i = 0; i < status->groups; i++) {
        status->disabled += states[i].mismatch != MISMATCH_NONE;
        status->behind += !states[i].mismatch && group_is_behind(&states[i]);
        if (!status->reason)
            status->reason = states[i].mismatch;
    }
    return true;
}

static bool find_status(struct project *project, const struct found_projection *found,
                        struct status *status, struct err *err) {
    const struct manifest *manifest = found->manifest;
    *status = (struct status){.reason = found->problem};
    if (!manifest)
        return true;
    if (!measure_files(project, found, status, err))
        return false;
    const struct snapshot *snapshot = project->table.snapshot;
    const struct table_index *index = snapshot_index(snapshot, manifest->index);
    if (!status->reason)
        status->reason = index ? projection_mismatch(manifest, snapshot, index) : MISMATCH_CHANGED;
    if (!status->reason)
        return check_groups(project, manifest, index, status, err);
    status->disabled = status->groups;
    return true;
}

static const char *state_word(const struct status *status) {
    return status->reason ? "disabled" : status->behind ? "stale" : "fresh";
}

static void put_json(struct text *out, const struct found_projection *found,
                     const struct status *status) {
    const struct manifest *manifest = found->manifest;
    text_puts(out, "{\"name\":");
    text_json_string(out, bytes_str(found->name));
    text_printf(out, ",\"state\":\"%s\"", state_word(status));
    if (status->reason)
        text_printf(out, ",\"reason\":\"%s\"", mismatch_word(status->reason));
    if (manifest) {
        text_puts(out, ",\"index\":");
        text_json_string(out, manifest->index);
        text_puts(out, ",\"by\":[");
        for (size_t i = 0; i < manifest->by.count; i++) {
            text_puts(out, i ? "," : "");
            text_json_string(out, manifest->by.items[i]);
        }
        text_printf(out,
                    "],\"size\":%" PRIu64 ",\"records\":%" PRIu64 ",\"built\":\"%s\",\"groups\":%zu"
                    ",\"groups_stale\":%zu,\"groups_disabled\":%zu",
                    status->size, status->records, format_iso_time(status->built).text,
                    status->groups, status->behind, status->disabled);
    }
    text_puts(out, "}\n");
}

#define COLUMNS "%-20.19s %10s %13s  "

static void put_row(struct text *out, const struct found_projection *found,
                    const struct status *status, int name_width) {
    size_t start = out->len;
    text_printable(out, bytes_str(found->name));
    text_printf(out, "%*s" COLUMNS "%s", name_width - (int)(out->len - start), "",
                found->manifest ? format_iso_time(status->built).text : "-",
                human_size(status->size).text, human_count(status->records).text,
                state_word(status));
    if (status->reason)
        text_printf(out, ": %s", mismatch_word(status->reason));
    size_t affected = status->reason ? status->disabled : status->behind;
    if (affected > 0)
        text_printf(out, " (%zu of %zu groups)", affected, status->groups);
    text_putc(out, '\n');
}

static bool put_all(struct project *project, const struct found_projections *all, struct text *out,
                    struct err *err) {
    bool for_people = isatty(STDOUT_FILENO);
    int name_width = sizeof "PROJECTION ";
    for (size_t i = 0; i < all->count; i++)
        name_width = (int)max_u64(name_width, strlen(all->items[i].name) + 2);
    if (for_people && all->count > 0)
        text_printf(out, "%-*s" COLUMNS "STATE\n", name_width, "PROJECTION", "BUILT (UTC)", "SIZE",
                    "RECORDS");
    for (size_t i = 0; i < all->count; i++) {
        struct status status;
        if (!find_status(project, &all->items[i], &status, err))
            return false;
        if (for_people)
            put_row(out, &all->items[i], &status, name_width);
        else
            put_json(out, &all->items[i], &status);
    }
    return text_ok(out, err);
}

/* A request shrugs off a store that cannot be listed. Here that is the answer, and a second
 * listing tells the cause. */
static bool check_store(struct project *project, struct err *err) {
    if (project->table.projections.outcome != PROJECTION_DISABLED)
        return true;
    struct listing manifests = {.bucket = project->place.bucket,
                                .prefix = manifests_folder(&project->place, &project->arena)};
    if (arena_ok(&project->arena, err))
        store_list(project->target->store, &manifests, 1, &project->arena, err);
    err_record(err, ERR_ORIGIN, "it failed at first: try again");
    return err_wrap(err, "cannot list %s", project->store);
}

bool project_list(struct project *project, struct err *err) {
    struct found_projections all;
    if (!project_open_table(project, err) ||
        !inventory_find(&project->table, project->index, ANY_ORDER, &project->arena, &all, err) ||
        !check_store(project, err))
        return false;
    if (all.count == 0)
        log_line("%s holds no projection of %s", project->store, project->source->url);
    struct text out = {0};
    bool ok = put_all(project, &all, &out, err);
    if (ok)
        fputs(text_str(&out), stdout);
    text_free(&out);
    return ok;
}
