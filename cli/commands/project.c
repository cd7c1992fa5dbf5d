#include "base/log.h"
#include "base/units.h"
#include "cli/config_flags.h"
#include "cli/progress.h"
#include "cli/project_flags.h"
#include "cli/projection_list.h"
#include "proxy/project/workspace.h"

struct project_options {
    struct project_flags projection;
    bool list, drop;
    const char *store;
};

#define AT(field) offsetof(struct project_options, field)

static const struct flag action_flags[] = {
    {"list", NULL, flag_switch, AT(list), "Show the source's projections and how fresh they are."},
    {"drop", NULL, flag_switch, AT(drop), "Remove the projection that the other flags name."},
    {"force", NULL, flag_switch, AT(projection.spec.force), "Rebuild what has not changed too."},
    {0},
};

extern const struct command project_command;

static const char *find_misuse(const struct project_options *options,
                               const struct strings *operands) {
    if (operands->count != 1)
        return "name one table or dataset: a folder or an s3:// URL";
    if (!options->store || !*options->store)
        return "say where projections are kept, with --projections STORE";
    if (options->list && options->drop)
        return "--list and --drop do not go together";
    return project_flags_misuse(&options->projection, !options->list);
}

static bool list(struct project *project, struct err *err) {
    struct projection_statuses all;
    if (!project_survey(project, &all, err))
        return false;
    if (all.count == 0)
        log_line("%s holds no projection of %s", project->workspace->target_name,
                 project->workspace->source.url);
    return print_projections(&all, err);
}

static bool drop(struct project *project, struct err *err) {
    if (!project_drop(project, err))
        return false;
    log_line("dropped %s", project->name);
    return true;
}

static void show_progress(void *context, const char *unit, uint64_t done, uint64_t total) {
    struct progress *bar = context;
    if (bar->unit != unit) {
        progress_end(bar);
        progress_start(bar, unit, total);
    }
    progress_add(bar, done - min_u64(done, bar->done));
}

static bool build(struct project *project, struct err *err) {
    struct progress bar = {0};
    struct build_summary summary;
    project->workspace->progress = (struct progress_listener){show_progress, &bar};
    bool ok = project_build(project, &summary, err);
    project->workspace->progress = (struct progress_listener){0};
    progress_end(&bar);
    if (summary.is_published)
        log_line("%s: rebuilt %zu of %zu %s; %s records in %s", project->name,
                 summary.groups_written, summary.groups,
                 project->spec->is_csv ? "groups" : "file groups",
                 human_count(summary.records).text, human_size(summary.size).text);
    return ok;
}

static int carry_out(struct project_options *options, const char *table,
                     const struct fetch_config *config) {
    struct storage_workspace storage = {0};
    struct project project = {0};
    struct arena arena = {0};
    struct err err = {0};
    bool ok = project_flags_resolve(&options->projection, &arena, &err) &&
              storage_workspace_open(&storage, table, options->store, config, &err) &&
              project_open(&project, &storage.workspace, &options->projection.spec, &err) &&
              (options->list   ? list(&project, &err)
               : options->drop ? drop(&project, &err)
                               : build(&project, &err));
    project_close(&project);
    storage_workspace_close(&storage);
    arena_free(&arena);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct project_options options = {.projection = project_flags_default()};
    struct fetch_config config = fetch_config_default();
    const struct flag_group groups[] = {
        {"Projection", project_flags, &options.projection, false},
        {"Action", action_flags, &options, false},
        {"Storage", storage_flags, &config, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&project_command, argc, argv, groups, &operands, &status)) {
        options.store = config.projections;
        /* A build reads the index's own files, and may have to create the store. */
        if (!options.list)
            config.projections = NULL;
        const char *misuse = find_misuse(&options, &operands);
        status = misuse ? command_misused(&project_command, "%s", misuse)
                        : carry_out(&options, operands.items[0], &config);
    }
    array_free(&operands);
    project_flags_free(&options.projection);
    return status;
}

const struct command project_command = {
    .name = "project",
    .summary = "Build a read-optimised copy of a table's index or of a CSV dataset",
    .usage = "TABLE --index NAME|DATASET --csv --projections STORE [FLAG]...",
    .description =
        "Merges an index of a Hudi table, or the CSV files under a prefix, into sorted files\n"
        "of small blocks, kept in STORE. A proxy started with the same --projections then reads\n"
        "a few kilobytes for a key or a filter. Run it again to catch up: only what changed is\n"
        "read. The source is never written to.\n",
    .examples =
        "  keyhole project s3://lake/trips --index record_index --projections /var/keyhole\n"
        "  keyhole project s3://lake/trips --index record_index --by partition,file_id \\\n"
        "      --projections s3://fast/projections\n"
        "  keyhole project s3://lake/uploads --csv --by city,day --projections /var/keyhole\n"
        "  keyhole project s3://lake/trips --list --projections /var/keyhole\n",
    .run = run,
};
