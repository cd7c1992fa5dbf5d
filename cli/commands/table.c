#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/config_flags.h"
#include "cli/key_list.h"
#include "cli/print_answer.h"

extern const struct command table_command;

enum { QUERY_FLAGS = 20 };

struct table_flags {
    struct strings values[QUERY_FLAGS]; /* One for each of `query_flags`, in any order. */
    struct key_list list;
    struct fetch_config fetch;
};

#define VALUES(position) flag_strings, offsetof(struct table_flags, values[position])

/* Each is the query parameter of the same name. */
static const struct flag query_flags[QUERY_FLAGS + 1] = {
    {"where", "FILTER", VALUES(0),
     "For partitions, files and records: a filter such as \"city = 'pune' AND fare > 40\"."},
    {"stats", "off", VALUES(18), "For partitions and files: let no statistics rule anything out."},
    {"partition", "PATH", VALUES(1),
     "For files, locate and records: only this partition. Repeatable."},
    {"as-of", "TIME", VALUES(2),
     "For files, and locate with --candidates: the slices at this instant."},
    {"since", "TIME", VALUES(3), "For files: the slices that changed after this instant."},
    {"key", "KEY", VALUES(4), "For locate and records: an exact key. Repeatable."},
    {"column", "NAME", VALUES(5), "For locate: use this column's secondary index."},
    {"value", "TEXT", VALUES(6), "For locate: a value of that column. Repeatable."},
    {"missing", NULL, VALUES(7), "For locate: list the absent keys too."},
    {"candidates", NULL, VALUES(16),
     "For locate: without a record index, give the slices that may hold each key."},
    {"buckets", "N", VALUES(17),
     "With --candidates: the table has a simple bucket index of N buckets."},
    {"index", "NAME", VALUES(8), "For records: the index, such as record_index or column_stats."},
    {"prefix", "PREFIX", VALUES(9), "For records: keys that start with it; '' is every key."},
    {"from", "KEY", VALUES(10), "For records: keys from this one on."},
    {"to", "KEY", VALUES(11), "For records: keys before this one."},
    {"stale", "ok", VALUES(12), "For locate and records: accept an index that lags the table."},
    {"validate", NULL, VALUES(13), "For sync: compare the listing of files with storage."},
    {"format", "NAME", VALUES(14),
     "One of jsonl, csv and, for records, hfile. Default: columns on a terminal, else jsonl."},
    {"codec", "NAME", VALUES(19), "With --format hfile: gz, the default, or none."},
    {"commits", "DIGEST", VALUES(15), "Refuse unless this names the table's completed commits."},
    {0},
};

static bool build_params(const char *verb, const struct table_flags *options, struct params *params,
                         struct arena *arena, struct err *err) {
    params_add(params, arena, BYTES("hudi"), bytes_str(verb));
    for (const struct flag *flag = query_flags; flag->name; flag++) {
        const struct strings *values =
            (const struct strings *)((const char *)options + flag->offset);
        for (size_t i = 0; i < values->count; i++)
            params_add(params, arena, bytes_str(flag->name), bytes_str(values->items[i]));
    }
    /* A list may hold no keys, as the body of a POST may. */
    if (options->list.path)
        params_add(params, arena, BYTES("lookup"), BYTES(""));
    bool has_column = params_find(params, "column");
    return arena_ok(arena, err) &&
           key_list_read(&options->list, has_column ? "value" : "key", params, arena, err);
}

struct table_asking {
    struct asking asking;
    bool is_out_of_sync;
};

static void report_source(const struct table *table) {
    if (table->source == SOURCE_STORAGE)
        log_line("source: listing, because %s", table->fallback_reason);
    if (table->source == SOURCE_REPAIRED)
        log_line("source: metadata+timeline, because the metadata table lags");
    if (table->is_stale)
        log_line("the index lags the table, so this answer may be wrong");
}

static void report_projection(const struct projection_usage *usage) {
    if (usage->outcome == PROJECTION_DISABLED)
        log_line("projection: disabled (%s), so run keyhole project again",
                 mismatch_word(usage->reason));
    else
        log_line("projection: %s%s", projection_outcome_word(usage->outcome),
                 usage->outcome == PROJECTION_STALE ? ", so it was used with newer logs on top"
                                                    : "");
}

static void report(struct asking *asking, const struct answer_facts *facts) {
    CONTAINER_OF(asking, struct table_asking, asking)->is_out_of_sync = facts->sync == SYNC_BROKEN;
    report_source(facts->table);
    if (facts->table->options->projections.bucket)
        report_projection(facts->projections);
    if (facts->sync == SYNC_HOLDS && facts->table->source != SOURCE_STORAGE)
        log_line("no mismatch found");
    for (enum prune_step step = 0; facts->pruned && step < PRUNE_STEPS; step++)
        if (facts->pruned[step] > 0)
            log_line("%s: %" PRIu64, prune_step_word(step), facts->pruned[step]);
    key_list_report(facts, asking->params);
}

static int ask(const char *location, const struct params *params,
               const struct table_flags *options) {
    if (bytes_is_nocase(params_value(params, "format"), "hfile") && isatty(STDOUT_FILENO))
        return command_misused(&table_command,
                               "that format is binary: send it to a file or a pipe");
    struct err err = {0};
    struct table_asking self = {
        .asking = {.kind = QUERY_TABLE,
                   .params = params,
                   .is_aligned = isatty(STDOUT_FILENO) && !params_find(params, "format"),
                   .report = report}};
    struct storage *storage = storage_open(location, &options->fetch, &err);
    bool ok = storage && print_answer(storage, &self.asking, &err);
    storage_close(storage);
    if (!ok)
        return command_failed(&err);
    return self.is_out_of_sync ? EXIT_FAILED : EXIT_DONE;
}

static int query(const struct strings *operands, const struct table_flags *options) {
    if (operands->count != 2)
        return command_misused(&table_command,
                               "give partitions, files, locate, records or sync, and then a table");
    struct err err = {0};
    struct arena arena = {0};
    struct params params = {0};
    int status = build_params(operands->items[0], options, &params, &arena, &err)
                     ? ask(operands->items[1], &params, options)
                     : command_failed(&err);
    arena_free(&arena);
    return status;
}

static int run(int argc, char **argv) {
    struct table_flags options = {.fetch = fetch_config_default()};
    const struct flag_group groups[] = {
        {"Query", query_flags, &options, false},
        {"Keys from a file", key_list_flags, &options.list, false},
        {"Storage", storage_flags, &options.fetch, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&table_command, argc, argv, groups, &operands, &status))
        status = query(&operands, &options);
    for (size_t flag = 0; flag < QUERY_FLAGS; flag++)
        array_free(&options.values[flag]);
    array_free(&operands);
    return status;
}

const struct command table_command = {
    .name = "table",
    .summary = "Ask a Hudi table for partitions, file slices or key locations",
    .usage = "partitions|files|locate|records|sync FOLDER|s3://BUCKET/PATH [FLAG]...",
    .description =
        "Answers from the table's metadata, given its base path, without a server.\n"
        "  partitions  the partition paths\n"
        "  files       the current file slices\n"
        "  locate      the slices that hold record keys, or values of an indexed column\n"
        "  records     an index's records, with base files and logs merged\n"
        "  sync        how the metadata table lags; exits with 1 on a mismatch\n",
    .examples =
        "  keyhole table files s3://lake/trips --where \"city = 'chennai' AND fare > 40\"\n"
        "  keyhole table locate ./trips --keys orders.csv --key-column order_id --missing\n"
        "  keyhole table records ./trips --index column_stats --where \"columnName = 'fare'\"\n"
        "  keyhole table sync ./trips --validate\n",
    .run = run,
};
