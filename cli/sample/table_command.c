#include "cli/sample/table_command.h"

#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/sample/generate.h"

/* Between them, these bound the memory that a run takes. */
#define MILLION ((uint64_t)1000 * 1000)
enum { MAX_GROUPS = 256, MAX_LOGS = 10000, MAX_FILES_PER_PARTITION = 100000 };

enum { DEFAULT_FILES_PER_PARTITION = 10, KEYS_PER_DEFAULT_CHANGE = 1000, CHANGES_PER_GROUP = 50 };
#define NOT_GIVEN UINT64_MAX

struct sample_table_options {
    bool table, no_stats;
    const char *codec;
    uint64_t sample_keys;
    struct table_plan plan;
};

#define AT(field) offsetof(struct sample_table_options, field)

static const struct flag flags[] = {
    {"table", NULL, flag_switch, AT(table), "Write a table, not one HFile."},
    {"partitions", "N", flag_count, AT(plan.model.partitions),
     "Partitions, a day each. Default: 100."},
    {"files", "N", flag_count, AT(plan.model.files),
     "Data file groups in all. Default: 10 a partition."},
    {"count", "N", flag_count, AT(plan.model.keys), "Record keys. Default: 100,000."},
    {"groups", "N", flag_positive, AT(plan.model.groups),
     "File groups of the record index. Default: 10."},
    {"logs", "N", flag_unsigned, AT(plan.model.commits),
     "Commits since the last compaction. Each adds a log file to every group that it touches. "
     "Default: 2."},
    {"changes", "N", flag_count, AT(plan.model.changes),
     "Keys that each of those commits touches. One in ten is deleted, and the rest move. "
     "Default: one key in 1,000, and at least 50 a group."},
    {"no-stats", NULL, flag_switch, AT(no_stats), "Leave out column and partition statistics."},
    {"block-size", "SIZE", flag_size, AT(plan.layout.block_size),
     "Of a data block, before compression. Default: 1MiB."},
    {"codec", "NAME", flag_string, AT(codec),
     "One of gz, none, zstd, snappy, lz4 and bzip2. Default: gz."},
    {"seed", "N", flag_count, AT(plan.model.seed),
     "The same seed gives the same table. Default: 1."},
    {"sample-keys", "N", flag_count, AT(sample_keys),
     "Keys to list in OUT/" SAMPLE_KEYS_FILE ", less any that were deleted. Default: 1,000."},
    {0},
};

static const struct command command = {
    .name = "sample",
    .usage = "--table OUT [FLAG]...",
    .description =
        "Writes the metadata of a made-up Hudi table (version 9) into the new folder OUT: both\n"
        "timelines, and the files, record, column stats and partition stats indexes. The Parquet\n"
        "files that it names do not exist. Its columns are id, ts, fare and day.\n",
    .examples = "  keyhole sample --table lake/trips\n"
                "  keyhole sample --table lake/big --partitions 10,000 --files 1,000,000 \\\n"
                "      --count 10,000,000 --logs 20\n",
};

static bool within(const char *flag, uint64_t value, uint64_t least, uint64_t most,
                   struct err *err) {
    return (value >= least && value <= most) ||
           err_set(err, ERR_INVALID, "--%s must be from %s to %s", flag, human_count(least).text,
                   human_count(most).text);
}

static bool complete_model(struct model *model, struct err *err) {
    if (!within("partitions", model->partitions, 1, MILLION, err) ||
        !within("count", model->keys, 1, 10000 * MILLION, err) ||
        !within("groups", model->groups, 1, MAX_GROUPS, err) ||
        !within("logs", model->commits, 0, MAX_LOGS, err))
        return false;
    uint64_t most_changes = min_u64(model->keys, MILLION);
    if (model->changes == NOT_GIVEN)
        model->changes =
            min_u64(most_changes, max_u64(model->keys / KEYS_PER_DEFAULT_CHANGE,
                                          (uint64_t)model->groups * CHANGES_PER_GROUP));
    if (model->files == NOT_GIVEN)
        model->files = model->partitions * DEFAULT_FILES_PER_PARTITION;
    return within("changes", model->changes, 1, most_changes, err) &&
           within("files", model->files, model->partitions,
                  min_u64(model->partitions * MAX_FILES_PER_PARTITION, 1000 * MILLION), err);
}

static int write_table(struct sample_table_options *options) {
    struct table_plan *plan = &options->plan;
    struct err err = {0};
    if (strstr(plan->folder, "://"))
        return command_misused(&command, "a table is written to a folder: copy it to %s from there",
                               plan->folder);
    plan->stats = !options->no_stats;
    if (!complete_model(&plan->model, &err) ||
        !within("sample-keys", options->sample_keys, 0, MILLION, &err) ||
        !within("block-size", plan->layout.block_size, 1, 64 * MIB, &err) ||
        !codec_from_name(bytes_str(options->codec), &plan->layout.codec, &err))
        return command_misused(&command, "%s", err.msg);
    if (!generate_table(plan, options->sample_keys, &err))
        return command_failed(&err);
    log_line("wrote %s: %s partitions, %s files, %s record keys; some are in " SAMPLE_KEYS_FILE,
             plan->folder, human_count(plan->model.partitions).text,
             human_count(plan->model.files).text, human_count(plan->model.keys).text);
    return EXIT_DONE;
}

bool sample_table_is_asked(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--table") == 0)
            return true;
    return false;
}

int sample_table_run(int argc, char **argv) {
    struct sample_table_options options = {
        .codec = "gz",
        .sample_keys = 1000,
        .plan.layout = hfile_options_default(),
        .plan.model = {.seed = 1,
                       .partitions = 100,
                       .files = NOT_GIVEN,
                       .keys = 100000,
                       .changes = NOT_GIVEN,
                       .commits = 2,
                       .groups = 10},
    };
    const struct flag_group groups[] = {{"Flags", flags, &options, false}, {0}};
    struct strings operands = {0};
    int status;
    if (command_parse(&command, argc, argv, groups, &operands, &status)) {
        options.plan.folder = operands.count == 1 ? operands.items[0] : "";
        status = *options.plan.folder ? write_table(&options)
                                      : command_misused(&command, "name one folder to write to");
    }
    array_free(&operands);
    return status;
}
