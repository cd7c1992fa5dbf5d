#include "audit/audit.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "base/escape.h"
#include "base/log.h"
#include "cli/audit/save.h"
#include "cli/audit/sources.h"
#include "cli/config_flags.h"

extern const struct command audit_command;

struct audit_options {
    bool json, csv;
    const char *html;
    unsigned top; /* 0: the usual number for people, all for programs. */
    struct audit_config config;
    struct prediction_config prediction;
    struct strings gaps, patterns;
};

/* A time, or how long ago. */
static bool flag_time(void *field, const char *text, struct err *err) {
    uint64_t *time = field, ago, now = clock_wall();
    time_t seconds;
    if (parse_iso_time(bytes_trim(bytes_str(text)), &seconds) && record_time(seconds, time))
        *time = max_u64(*time, 1); /* 0 stands for no limit. */
    else if (parse_duration(bytes_str(text), &ago, &(struct err){0}))
        *time = ago < now ? now - ago : 1;
    else
        return err_set(err, ERR_INVALID,
                       "%s is not a time such as 2025-03-01, 2025-03-01T14:30Z or 24h",
                       quoted(bytes_str(text)).text);
    return true;
}

static const struct flag flags[] = {
    {"json", NULL, flag_switch, offsetof(struct audit_options, json), "Print the report as JSON."},
    {"csv", NULL, flag_switch, offsetof(struct audit_options, csv), "Print the breakdowns as CSV."},
    {"html", "FILE", flag_string, offsetof(struct audit_options, html),
     "Also write the report as one self-contained page."},
    {"since", "TIME", flag_time, offsetof(struct audit_options, config.since),
     "Leave out earlier requests. A date or ISO 8601 time (UTC unless it names a zone), or an age "
     "such as 24h."},
    {"until", "TIME", flag_time, offsetof(struct audit_options, config.until),
     "Leave out requests from this time on."},
    {"top", "N", flag_positive, offsetof(struct audit_options, top),
     "Rows of each breakdown. Default: 10, or all in JSON and CSV."},
    {"replay-gap", "SIZE", flag_strings, offsetof(struct audit_options, gaps),
     "Replay this threshold beside the usual ones. Repeatable."},
    {0},
};

static bool flag_kinds(void *field, const char *text, struct err *err) {
    return cache_kinds_parse(bytes_str(text), field, err);
}

#define AT(field) offsetof(struct audit_options, field)

static const struct flag prediction_flags[] = {
    {"cache-size", "SIZE", flag_size, AT(prediction.cache_size),
     "As for `serve`. Default: 256MiB."},
    {"cache-ttl", "TIME", flag_duration, AT(prediction.rules.ttl), "As for `serve`. Default: 60s."},
    {"cache-kinds", "LIST", flag_kinds, AT(prediction.rules.kinds),
     "As for `serve`. Default: metadata,data,timeline."},
    {"cache-pattern", "GLOB", flag_strings, AT(patterns), "As for `serve`. Repeatable."},
    {"cache-dir-size", "SIZE", flag_size, AT(prediction.disk_size),
     "Of the setup with a disk cache. Default: 10GiB."},
    {"max-staleness", "TIME", flag_duration, AT(prediction.rules.max_staleness),
     "Of the setup that allows stale answers. Default: 60s."},
    {0},
};

static bool add_gaps(struct audit *audit, const struct strings *gaps, struct err *err) {
    for (size_t i = 0; i < gaps->count; i++) {
        struct coalesce_rule rule = {0};
        if (!coalesce_parse_gap(bytes_str(gaps->items[i]), &rule, err))
            return err_wrap(err, "--replay-gap");
        if (!replay_add_gap(&audit->replay, rule))
            return err_no_memory(err);
    }
    return true;
}

static bool read_sources(struct audit *audit, const struct strings *sources,
                         const struct fetch_config *fetch, struct err *err) {
    struct log_reader *reader = &audit->reader;
    for (size_t i = 0; i < sources->count; i++) {
        const char *source = sources->items[i];
        bool is_remote = bytes_find(bytes_str(source), BYTES("://")) != BYTES_NOT_FOUND;
        if (!(is_remote ? read_remote_source(source, fetch, reader, err)
                        : read_local_source(source, reader, err)))
            return false;
    }
    /* A report of nothing would pass for a bill of nothing. */
    return reader->records > 0 || reader->bad_lines.count == 0 ||
           err_set(err, ERR_CORRUPT, "no line could be read. %s", reader->bad_lines.first.msg);
}

static void warn(const struct audit *audit) {
    struct arena arena = {0};
    struct warnings warnings = warnings_of(audit, &arena);
    for (const char **warning = warnings.items; *warning; warning++)
        log_line("warning: %s", *warning);
    arena_free(&arena);
}

static bool report(const struct audit *audit, const struct audit_options *options,
                   const struct fetch_config *fetch, struct err *err) {
    size_t for_people = options->top ? options->top : USUAL_TOP;
    size_t for_programs = options->top ? options->top : SIZE_MAX;
    if (options->html && !save_html(options->html, audit, for_people, "audit", fetch, err))
        return false;
    if (options->html && strcmp(options->html, "-") == 0)
        return true;

    struct text out = {0};
    if (options->json)
        report_json(audit, for_programs, "", &out);
    else if (options->csv)
        report_csv(audit, for_programs, &out);
    else
        report_text(audit, for_people, &out);
    return save_report("-", &out, fetch, err);
}

static int audit_sources(struct audit_options *options, const struct strings *sources,
                         struct fetch_config *fetch) {
    struct audit_config *config = &options->config;
    if (sources->count == 0)
        return command_misused(&audit_command,
                               "name a ledger, a log, a folder, an s3:// prefix or -");
    if (options->json && options->csv)
        return command_misused(&audit_command, "give --json or --csv, not both");
    if ((options->json || options->csv) && options->html && strcmp(options->html, "-") == 0)
        return command_misused(&audit_command,
                               "standard output holds one report: give --html a file");
    if (config->until && config->since >= config->until)
        return command_misused(&audit_command, "--since must be earlier than --until");

    struct err err = {0};
    config->prices_name = fetch->prices;
    config->prediction = &options->prediction;
    options->prediction.rules.patterns = options->patterns.items;
    options->prediction.rules.pattern_count = options->patterns.count;
    if (!prices_load(config->prices_name, &config->prices, &err) ||
        !save_check(options->html, fetch, &err))
        return command_failed(&err);
    struct audit *audit = audit_new(config, &err);
    bool ok = audit && add_gaps(audit, &options->gaps, &err) &&
              read_sources(audit, sources, fetch, &err) && audit_finish(audit, &err) &&
              report(audit, options, fetch, &err);
    if (ok)
        warn(audit);
    audit_free(audit);
    return ok ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct audit_options options = {.prediction = prediction_config_default()};
    struct fetch_config fetch = fetch_config_default();
    struct strings sources = {0};
    const struct flag_group groups[] = {
        {"Report", flags, &options, false},
        {"The proxy to predict for", prediction_flags, &options, false},
        {"Prices, and storage for s3:// sources", storage_flags, &fetch, true},
        {0},
    };
    int status;
    if (command_parse(&audit_command, argc, argv, groups, &sources, &status))
        status = audit_sources(&options, &sources, &fetch);
    array_free(&sources);
    array_free(&options.gaps);
    array_free(&options.patterns);
    return status;
}

const struct command audit_command = {
    .name = "audit",
    .summary = "Price ledgers or a store's logs, and find what to change",
    .usage = "SOURCE... [FLAG]...",
    .description =
        "Reports what the requests cost and why, and predicts what keyhole would save. It reads\n"
        "ledgers, S3 access logs and Athena's CSV of them, CloudTrail events, Google Cloud "
        "Storage\n"
        "usage logs and MinIO audit logs. A SOURCE is a file (plain, gzip or zstd), a folder, an\n"
        "s3:// prefix, or - for standard input.\n",
    .examples = "  keyhole audit ledger.jsonl --prices s3-cross-region --html report.html\n"
                "  keyhole audit s3://my-logs/lake/2025-03 --since 2025-03-10 --json\n",
    .run = run,
};
