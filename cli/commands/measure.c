#include <stdio.h>
#include <sys/stat.h>

#include "audit/recorder.h"
#include "audit/report/report.h"
#include "base/log.h"
#include "base/saved_text.h"
#include "cli/audit/save.h"
#include "cli/config_flags.h"
#include "cli/measure/child.h"
#include "cli/measure/limits.h"
#include "proxy/server.h"

#define LARGEST_BASELINE (64 * MIB)

extern const struct command measure_command;

enum output_kind { OUTPUT_SAVE, OUTPUT_HTML, OUTPUT_MARKDOWN, OUTPUT_TRACE, OUTPUTS };

struct measure_options {
    bool optimize;
    const char *baseline, *outputs[OUTPUTS];
    struct limits limits;
};

#define AT(field) offsetof(struct measure_options, field)

static const struct flag flags[] = {
    {"optimize", NULL, flag_switch, AT(optimize),
     "Cache and merge as `serve` does, and show the saving. Otherwise each request is one call."},
    {"save", "FILE", flag_string, AT(outputs[OUTPUT_SAVE]),
     "Write the result as JSON, unless the command fails."},
    {"baseline", "FILE", flag_string, AT(baseline),
     "Compare with an earlier --save made in the same mode."},
    {"html", "FILE", flag_string, AT(outputs[OUTPUT_HTML]), "Write the full report as a page."},
    {"markdown", "FILE", flag_string, AT(outputs[OUTPUT_MARKDOWN]),
     "Write the comparison as Markdown, for a pull request."},
    {"trace", "FILE", flag_string, AT(outputs[OUTPUT_TRACE]),
     "Write the requests as a Chrome trace, for Perfetto."},
    {"max-calls", "N|+N%", flag_call_limit, AT(limits.calls),
     "Exit with status 3 if the origin got more calls. A percentage is above the baseline."},
    {"max-bytes", "SIZE|+N%", flag_byte_limit, AT(limits.bytes),
     "The same for the bytes that the origin sent."},
    {"max-usd", "DOLLARS|+N%", flag_usd_limit, AT(limits.usd), "The same for the cost."},
    {0},
};

/* As the proxy chooses it, but for an endpoint in a profile. */
static const char *origin_of(const struct server_config *config) {
    const char *origin = config->fetch.origin.location;
    origin = origin ? origin : getenv("AWS_ENDPOINT_URL_S3");
    return origin ? origin : getenv("AWS_ENDPOINT_URL");
}

static bool has_folder_origin(const struct server_config *config) {
    const char *origin = config->fetch.origin.location;
    return origin && !strstr(origin, "://");
}

static bool load_baseline(const struct measure_options *options, struct baseline *baseline,
                          struct err *err) {
    struct text file = {0};
    bool ok = read_whole_file(options->baseline, LARGEST_BASELINE, &file, err) &&
              (baseline_parse(text_bytes(&file), options->optimize, baseline, err) ||
               err_wrap(err, "%s", options->baseline));
    text_free(&file);
    return ok || err_wrap(err, "--baseline");
}

static bool open_recorder(struct recorder *recorder, const struct server_config *config,
                          struct err *err) {
    struct meter_config meter = {.prices_name = config->fetch.prices,
                                 .rule = config->fetch.rule,
                                 .cache_size = config->fetch.cache_size,
                                 .observe = config->observe};
    return prices_load(meter.prices_name, &meter.prices, err) &&
           recorder_open(recorder, &meter, err);
}

static void on_settled(void *recorder, const struct bill *bill) {
    recorder_add(recorder, bill);
}

/* On failure the run's `status` is the one to exit with. */
static bool run_behind_proxy(const struct server_config *config, struct recorder *recorder,
                             char *const *command, struct measurement *run) {
    struct err err = {0};
    child_hold_signals();
    struct server *server =
        server_start(config, &(struct bill_listener){on_settled, recorder}, &err);
    if (!server) {
        run->status = command_failed(&err);
        return false;
    }
    struct bypass_watch watch = bypass_watch_of(server_url(server), origin_of(config));
    uint64_t start = clock_monotonic();
    bool has_run = child_run(command, server_url(server), has_folder_origin(config), &watch,
                             &run->status, &err);
    run->seconds = (double)(clock_monotonic() - start) / (double)SECOND;
    server_stop(server);
    child_release_signals();
    if (!has_run)
        log_line("%s", err.msg);
    return has_run;
}

static bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (!a || !b || strcmp(a, "-") == 0)
        return false;
    return strcmp(a, b) == 0 ||
           (stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
            first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* The saved file is the next run's baseline, so a run that went wrong must not become it. */
static const char *why_not_saved(const struct measure_options *options,
                                 const struct measurement *run) {
    if (run->status != EXIT_DONE)
        return "the command failed";
    if (!is_same_file(options->outputs[OUTPUT_SAVE], options->baseline))
        return NULL;
    if (*run->excess)
        return "it is the baseline, and the run is over budget";
    return run->audit->total.requests == 0 ? "it is the baseline, and nothing was measured" : NULL;
}

static void make_output(enum output_kind output, const struct measurement *run, struct trace *trace,
                        struct text *out) {
    if (output == OUTPUT_SAVE)
        measurement_write_json(run, out);
    else if (output == OUTPUT_HTML)
        report_html(run->audit, USUAL_TOP, "measurement", out);
    else if (output == OUTPUT_MARKDOWN)
        measurement_write_markdown(run, out);
    else
        trace_write(trace, out);
}

static bool report(const struct measure_options *options, const struct measurement *run,
                   struct trace *trace, const struct fetch_config *fetch, struct err *err) {
    struct text summary = {0};
    measurement_write_text(run, &summary);
    bool ok = text_ok(&summary, err);
    fputs(text_str(&summary), stderr); /* Standard output is the command's. */
    text_free(&summary);
    if (trace->left_out > 0)
        log_line("the trace lacks the last %s requests", human_count(trace->left_out).text);

    /* The run may be costly to repeat, so one file's failure does not stop the others. */
    for (enum output_kind output = 0; output < OUTPUTS; output++) {
        const char *path = options->outputs[output];
        const char *obstacle = path && output == OUTPUT_SAVE ? why_not_saved(options, run) : NULL;
        if (obstacle)
            log_line("%s was not written: %s", path, obstacle);
        if (!path || obstacle)
            continue;
        struct text content = {0};
        make_output(output, run, trace, &content);
        ok &= save_report(path, &content, fetch, ok ? err : &(struct err){0});
    }
    return ok;
}

static int judge(const struct measure_options *options, const struct measurement *run) {
    if (run->audit->total.requests == 0) {
        log_line("WARNING: the command sent no requests through the proxy, so nothing was "
                 "measured. Its S3 client must use $AWS_ENDPOINT_URL.");
        bypass_log_remedies();
        return limits_are_given(&options->limits) && run->status == EXIT_DONE ? EXIT_FAILED
                                                                              : run->status;
    }
    for (struct bytes rest = bytes_str(run->excess); rest.len > 0;) {
        struct bytes line = bytes_split(&rest, '\n');
        log_line("over budget: %.*s", BYTES_ARG(line));
    }
    return *run->excess ? EXIT_OVER_BUDGET : run->status;
}

static int conclude(const struct measure_options *options, struct measurement run,
                    struct recorder *recorder, const struct fetch_config *fetch) {
    struct err err = {0};
    struct text excess = {0};
    if (!recorder_finish(recorder, &err))
        return command_failed(&err);
    limits_check(&options->limits, run.audit, run.baseline, &excess);
    run.excess = text_str(&excess);
    bool ok = text_ok(&excess, &err) && report(options, &run, &recorder->trace, fetch, &err);
    int status = judge(options, &run);
    text_free(&excess);
    return ok ? status : command_failed(&err);
}

static const char *find_misuse(const struct measure_options *options,
                               const struct server_config *config) {
    if (options->optimize && config->observe)
        return "give --optimize or --observe, not both";
    if (limits_need_baseline(&options->limits) && !options->baseline)
        return "a budget in percent needs --baseline";
    for (size_t i = 0; i < OUTPUTS; i++) {
        bool is_shared = is_same_file(options->outputs[i], config->ledger) ||
                         (i != OUTPUT_SAVE && is_same_file(options->outputs[i], options->baseline));
        for (size_t j = 0; j < i; j++)
            is_shared |= is_same_file(options->outputs[i], options->outputs[j]);
        if (is_shared)
            return "--save, --html, --markdown, --trace and --ledger need a file each";
    }
    return NULL;
}

/* The audit advises these flags, and a run that only observes would show no saving from them. */
static void warn_of_idle_caches(const struct fetch_config *fetch) {
    if (fetch->max_staleness > 0 || fetch->disk.folder || fetch->sole_writers.count > 0)
        log_line("WARNING: without --optimize, plain requests get nothing from --max-staleness, "
                 "--cache-dir or --sole-writer.");
}

static int measure(const struct measure_options *options, struct server_config *config,
                   struct strings *command) {
    const char *misuse =
        command->count == 0 ? "give the command to measure after --" : find_misuse(options, config);
    if (misuse)
        return command_misused(&measure_command, "%s", misuse);
    config->observe = !options->optimize;
    if (config->observe)
        warn_of_idle_caches(&config->fetch);

    struct err err = {0};
    struct baseline baseline = {0};
    struct recorder recorder = {0};
    bool ok = (array_push(command, NULL) || err_no_memory(&err)) &&
              (!options->baseline || load_baseline(options, &baseline, &err));
    for (size_t i = 0; ok && i < OUTPUTS; i++)
        ok = save_check(options->outputs[i], &config->fetch, &err);
    ok = ok && open_recorder(&recorder, config, &err);
    recorder.traces = options->outputs[OUTPUT_TRACE] != NULL;

    struct measurement run = {.audit = recorder.audit,
                              .is_optimized = options->optimize,
                              .baseline = options->baseline ? &baseline : NULL};
    if (!ok)
        run.status = command_failed(&err);
    else if (run_behind_proxy(config, &recorder, (char *const *)command->items, &run))
        run.status = conclude(options, run, &recorder, &config->fetch);
    recorder_close(&recorder);
    return run.status;
}

static int run(int argc, char **argv) {
    struct measure_options options = {0};
    struct server_config config = server_config_default();
    config.listen = "127.0.0.1:0";
    struct strings command = {0};
    const struct flag_group groups[] = {
        {"Measurement", flags, &options, false},
        {"Storage", storage_flags, &config.fetch, true},
        {"The private proxy, which listens on a free port", server_flags, &config, true},
        {0},
    };
    int status;
    if (command_parse(&measure_command, argc, argv, groups, &command, &status))
        status = measure(&options, &config, &command);
    array_free(&command);
    server_config_free(&config);
    return status;
}

const struct command measure_command = {
    .name = "measure",
    .summary = "Run a command and count what it really reads from S3",
    .usage = "[FLAG]... -- COMMAND...",
    .description =
        "Starts a private proxy, points the command at it with AWS_ENDPOINT_URL and its kin, and\n"
        "prints its requests, bytes and cost on standard error. The exit status is the command's,\n"
        "or 3 if it went over a budget.\n",
    .examples = "  keyhole measure --origin ./buckets --origin-latency 30ms -- python bench.py\n"
                "  keyhole measure --baseline main.json --max-calls +5% -- cargo bench\n",
    .run = run,
};
