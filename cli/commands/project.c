#include "base/escape.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/config_flags.h"
#include "cli/progress.h"
#include "cli/projection_list.h"
#include "lake/hudi/index/record_fields.h"
#include "proxy/project/workspace.h"

struct project_flags {
    const char *index;
    struct strings by;
    bool list, drop;
    const char *store;
    struct projection_spec spec;
};

#define AT(field) offsetof(struct project_flags, field)

static const struct flag flags[] = {
    {"index", "NAME", flag_string, AT(index),
     "The index, such as record_index, files or column_stats."},
    {"by", "FIELD,...", flag_strings, AT(by),
     "Order by these fields of the records, not by their keys."},
    {"list", NULL, flag_switch, AT(list), "Show the table's projections and how fresh they are."},
    {"drop", NULL, flag_switch, AT(drop), "Remove the projection that --index and --by name."},
    {"force", NULL, flag_switch, AT(spec.force), "Rebuild unchanged file groups too."},
    {"retain", "TIME", flag_duration, AT(spec.retain),
     "How long superseded files stay for their readers. Default: 1h."},
    {"sort-memory", "SIZE", flag_size, AT(spec.sort_memory),
     "What --by sorts in memory; the rest goes through $TMPDIR. Default: 128MiB."},
    {0},
};

extern const struct command project_command;

static bool read_fields(const struct strings *lists, struct names *by, struct arena *arena,
                        struct err *err) {
    for (size_t i = 0; i < lists->count; i++) {
        struct bytes rest = bytes_str(lists->items[i]);
        do {
            struct bytes field = record_field_name(bytes_trim(bytes_split(&rest, ',')));
            for (size_t earlier = 0; earlier < by->count; earlier++)
                if (bytes_equal(by->items[earlier], field))
                    return err_set(err, ERR_INVALID, "--by names %s twice", quoted(field).text);
            if (field.len == 0 || by->count == MAX_SORT_FIELDS)
                return err_set(err, ERR_INVALID, "--by takes 1 to %d fields, with commas between",
                               MAX_SORT_FIELDS);
            if (!names_add(by, arena, field, err))
                return false;
        } while (rest.len > 0);
    }
    return true;
}

static const char *find_misuse(const struct project_flags *options,
                               const struct strings *operands) {
    if (operands->count != 1)
        return "name one table: a folder or an s3:// URL";
    if (!options->store || !*options->store)
        return "say where projections are kept, with --projections STORE";
    if (options->list && options->drop)
        return "--list and --drop do not go together";
    if (!options->list && (!options->index || !*options->index))
        return "name an index, such as --index record_index";
    return NULL;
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
        log_line("%s: rebuilt %zu of %zu file groups; %s records in %s", project->name,
                 summary.groups_written, summary.groups, human_count(summary.records).text,
                 human_size(summary.size).text);
    return ok;
}

static int carry_out(struct project_flags *options, const char *table,
                     const struct fetch_config *config) {
    struct storage_workspace storage = {0};
    struct project project = {0};
    struct arena arena = {0};
    struct err err = {0};
    options->spec.index = bytes_str(options->index);
    bool ok = read_fields(&options->by, &options->spec.by, &arena, &err) &&
              storage_workspace_open(&storage, table, options->store, config, &err) &&
              project_open(&project, &storage.workspace, &options->spec, &err) &&
              (options->list   ? list(&project, &err)
               : options->drop ? drop(&project, &err)
                               : build(&project, &err));
    project_close(&project);
    storage_workspace_close(&storage);
    arena_free(&arena);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct project_flags options = {.spec = {.retain = SECOND * 60 * 60, .sort_memory = 128 * MIB}};
    struct fetch_config config = fetch_config_default();
    const struct flag_group groups[] = {
        {"Projection", flags, &options, false},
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
    array_free(&options.by);
    return status;
}

const struct command project_command = {
    .name = "project",
    .summary = "Build a read-optimised copy of a table's index",
    .usage = "TABLE --index NAME --projections STORE [FLAG]...",
    .description =
        "Merges an index of a Hudi table into sorted files of small blocks, kept in STORE.\n"
        "A proxy started with the same --projections then reads a few kilobytes for a key.\n"
        "Run it again to catch up: only the file groups that changed are rebuilt. The table\n"
        "is never written to.\n",
    .examples =
        "  keyhole project s3://lake/trips --index record_index --projections /var/keyhole\n"
        "  keyhole project s3://lake/trips --index record_index --by partition,file_id \\\n"
        "      --projections s3://fast/projections\n"
        "  keyhole project s3://lake/trips --list --projections /var/keyhole\n",
    .run = run,
};
