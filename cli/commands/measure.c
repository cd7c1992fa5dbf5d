#include <stdio.h>

#include "audit/recorder.h"
#include "audit/report/measurement.h"
#include "audit/report/report.h"
#include "base/log.h"
#include "base/saved_text.h"
#include "cli/audit/save.h"
#include "cli/config_flags.h"
#include "cli/measure/child.h"
#include "proxy/server.h"

#define NO_BUDGET UINT64_MAX
#define LARGEST_BASELINE (64 * MIB)

extern const struct command measure_command;

struct measure_options {
    bool optimize;
    const char *save, *baseline, *html;
    uint64_t max_calls, max_bytes;
};

static const struct flag flags[] = {
    {"optimize", NULL, flag_switch, offsetof(struct measure_options, optimize),
     "Cache and merge as `serve` does, and show the saving. Otherwise each request is one call."},
    {"save", "FILE", flag_string, offsetof(struct measure_options, save),
     "Write the result as JSON."},
    {"baseline", "FILE", flag_string, offsetof(struct measure_options, baseline),
     "Compare with an earlier --save made in the same mode."},
    {"html", "FILE", flag_string, offsetof(struct measure_options, html),
     "Write the full report as a page."},
    {"max-calls", "N", flag_count, offsetof(struct measure_options, max_calls),
     "Exit with status 3 if the origin got more calls."},
    {"max-bytes", "SIZE", flag_size, offsetof(struct measure_options, max_bytes),
     "Exit with status 3 if the origin sent more bytes."},
    {0},
};

static bool has_folder_origin(const struct server_config *config) {
    const char *origin = config->fetch.origin.location;
    return origin && !strstr(origin, "://");
}

static bool load_baseline(const struct measure_options *options, struct totals *totals,
                          struct err *err) {
    struct text file = {0};
    bool ok = read_whole_file(options->baseline, LARGEST_BASELINE, &file, err) &&
              (measurement_parse(text_bytes(&file), options->optimize, totals, err) ||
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

/* On failure `*status` is the one to exit with. */
static bool run_behind_proxy(const struct server_config *config, struct recorder *recorder,
                             char *const *command, int *status) {
    struct err err = {0};
    child_hold_signals();
    struct server *server =
        server_start(config, &(struct bill_listener){on_settled, recorder}, &err);
    if (!server) {
        *status = command_failed(&err);
        return false;
    }
    bool has_run = child_run(command, server_url(server), has_folder_origin(config), status, &err);
    server_stop(server);
    child_release_signals();
    if (!has_run)
        log_line("%s", err.msg);
    return has_run;
}

static bool report(const struct audit *audit, const struct measure_options *options,
                   const struct totals *baseline, const struct fetch_config *fetch,
                   struct err *err) {
    struct text summary = {0};
    measurement_write_text(audit, options->optimize, baseline, &summary);
    bool ok = text_ok(&summary, err);
    fputs(text_str(&summary), stderr); /* Standard output is the command's. */
    text_free(&summary);
    /* The run may be costly to repeat, so one file's failure does not stop the other. */
    if (ok && options->save) {
        struct text json = {0};
        measurement_write_json(audit, options->optimize, &json);
        ok = save_report(options->save, &json, fetch, err);
    }
    return (!options->html || save_html(options->html, audit, USUAL_TOP, "measurement", fetch,
                                        ok ? err : &(struct err){0})) &&
           ok;
}

static bool is_over(const char *flag, uint64_t used, uint64_t budget) {
    if (used > budget)
        log_line("over budget: %s exceeds --%s %s", human_count(used).text, flag,
                 human_count(budget).text);
    return used > budget;
}

static int judge(const struct totals *total, const struct measure_options *options, int status) {
    if (total->requests == 0) {
        log_line("WARNING: the command sent no requests through the proxy, so nothing was "
                 "measured. Its S3 client must use $AWS_ENDPOINT_URL, with path-style addressing.");
        bool has_budget = options->max_calls != NO_BUDGET || options->max_bytes != NO_BUDGET;
        return has_budget && status == EXIT_DONE ? EXIT_FAILED : status;
    }
    bool has_too_many = is_over("max-calls", total->tally.calls, options->max_calls);
    bool has_too_much = is_over("max-bytes", total->tally.bytes_transferred, options->max_bytes);
    return has_too_many || has_too_much ? EXIT_OVER_BUDGET : status;
}

static bool is_same_file(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0 && strcmp(a, "-") != 0;
}

static int measure(const struct measure_options *options, struct server_config *config,
                   struct strings *command) {
    if (command->count == 0)
        return command_misused(&measure_command, "give the command to measure after --");
    if (options->optimize && config->observe)
        return command_misused(&measure_command, "give --optimize or --observe, not both");
    if (is_same_file(options->save, options->html) || is_same_file(options->save, config->ledger) ||
        is_same_file(options->html, config->ledger))
        return command_misused(&measure_command, "--save, --html and --ledger need a file each");
    config->observe = !options->optimize;

    struct err err = {0};
    struct totals baseline = {0};
    struct recorder recorder = {0};
    int status = EXIT_FAILED;
    bool ok = (array_push(command, NULL) || err_no_memory(&err)) &&
              (!options->baseline || load_baseline(options, &baseline, &err)) &&
              save_check(options->save, &config->fetch, &err) &&
              save_check(options->html, &config->fetch, &err) &&
              open_recorder(&recorder, config, &err);
    if (ok && run_behind_proxy(config, &recorder, (char *const *)command->items, &status)) {
        ok = recorder_finish(&recorder, &err) &&
             report(recorder.audit, options, options->baseline ? &baseline : NULL, &config->fetch,
                    &err);
        status = judge(&recorder.audit->total, options, status);
    }
    recorder_close(&recorder);
    return ok ? status : command_failed(&err);
}

static int run(int argc, char **argv) {
    struct measure_options options = {.max_calls = NO_BUDGET, .max_bytes = NO_BUDGET};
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
                "  keyhole measure --baseline main.json --max-bytes 2MiB -- cargo bench\n",
    .run = run,
};
