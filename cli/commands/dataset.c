#include <unistd.h>

#include "base/log.h"
#include "cli/config_flags.h"
#include "cli/print_answer.h"

extern const struct command dataset_command;

enum { QUERY_FLAGS = 11 };

struct dataset_flags {
    struct strings values[QUERY_FLAGS]; /* For each of `query_flags`. */
    struct fetch_config fetch;
};

#define VALUES(position) flag_strings, offsetof(struct dataset_flags, values[position])

/* Each is the query parameter of the same name. */
static const struct flag query_flags[QUERY_FLAGS + 1] = {
    {"where", "FILTER", VALUES(0), "A filter such as \"city = 'pune' AND fare > 40\"."},
    {"columns", "NAME,...", VALUES(1), "Only these columns, in this order."},
    {"types", "NAME:TYPE,...", VALUES(2),
     "Override inferred types: bigint, double, boolean, date, timestamp or string."},
    {"header", "NAME", VALUES(3), "One column's name, if the header is in doubt without it."},
    {"view", "TOKEN", VALUES(4), "The files as they were when schema gave this view."},
    {"on", "NAME,...", VALUES(5), "With --buckets and --bucket: the columns that Spark hashes."},
    {"buckets", "N", VALUES(6), "The number of buckets."},
    {"bucket", "N", VALUES(7), "Only the rows of this bucket, counted from 0."},
    {"sorted", "true|false", VALUES(8), "Whether a bucket is sorted by --on. Default: true."},
    {"format", "NAME", VALUES(9),
     "Either jsonl or csv. Default: columns on a terminal, else jsonl."},
    {"guard", "on|off", VALUES(10),
     "In CSV, put ' before text that a spreadsheet would run. Default: on."},
    {0},
};

static void report(struct asking *asking, const struct answer_facts *facts) {
    (void)asking;
    const struct projection_usage *usage = facts->projections;
    if (usage->outcome != PROJECTION_NONE)
        log_line("projection: %s%s%s", projection_outcome_word(usage->outcome),
                 usage->outcome == PROJECTION_DISABLED ? ", " : "", mismatch_word(usage->reason));
}

static int ask(const char *verb, const char *location, const struct dataset_flags *flags) {
    struct err err = {0};
    struct arena arena = {0};
    struct params params = {0};
    params_add(&params, &arena, BYTES("dataset"), bytes_str(verb));
    for (size_t flag = 0; flag < QUERY_FLAGS; flag++)
        for (size_t i = 0; i < flags->values[flag].count; i++)
            params_add(&params, &arena, bytes_str(query_flags[flag].name),
                       bytes_str(flags->values[flag].items[i]));
    struct asking asking = {.kind = QUERY_DATASET,
                            .params = &params,
                            .is_aligned = isatty(STDOUT_FILENO) && strcmp(verb, "rows") == 0 &&
                                          !params_find(&params, "format"),
                            .report = report};
    struct storage *storage =
        arena_ok(&arena, &err) ? storage_open(location, &flags->fetch, &err) : NULL;
    bool ok = storage && print_answer(storage, &asking, &err);
    storage_close(storage);
    arena_free(&arena);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct dataset_flags flags = {.fetch = fetch_config_default()};
    const struct flag_group groups[] = {
        {"Query", query_flags, &flags, false},
        {"Storage", storage_flags, &flags.fetch, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&dataset_command, argc, argv, groups, &operands, &status))
        status = operands.count == 2
                     ? ask(operands.items[0], operands.items[1], &flags)
                     : command_misused(&dataset_command, "give rows or schema, and then a dataset");
    for (size_t flag = 0; flag < QUERY_FLAGS; flag++)
        array_free(&flags.values[flag]);
    array_free(&operands);
    return status;
}

const struct command dataset_command = {
    .name = "dataset",
    .summary = "Read the rows or the schema of the CSV files under a prefix",
    .usage = "rows|schema FOLDER|FILE|s3://BUCKET/PREFIX [FLAG]...",
    .description =
        "Reads CSV files, plain, gzip or zstd, as one typed table, without a server.\n"
        "  rows    the rows that match a filter, or those of one bucket\n"
        "  schema  the columns and their types, and the projections that would serve\n"
        "With --projections it reads what keyhole project --csv has built, and only the\n"
        "files that were added since.\n",
    .examples = "  keyhole dataset schema s3://lake/uploads\n"
                "  keyhole dataset rows ./uploads --where \"x = 5 AND y > 10\" --columns x,y,note\n"
                "  keyhole dataset rows ./uploads --types zip:string --format csv > all.csv\n",
    .run = run,
};
