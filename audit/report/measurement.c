#include "audit/report/measurement.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include <jansson.h>

#include "audit/figures.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "base/saved_text.h"

enum { SAVED_ROWS = 100 };

static const char *mode_name(bool optimized) {
    return optimized ? "optimize" : "observe";
}

void measurement_write_json(const struct measurement *run, struct text *out) {
    struct text members = {0};
    text_printf(&members, "\"mode\":\"%s\",\"elapsed_seconds\":%.3f,\"charges\":",
                mode_name(run->is_optimized), run->seconds);
    const char *before = "{";
#define X(field, member)                                                                           \
    text_printf(&members, "%s\"" #field "\":%" PRIu64, before, run->audit->total.tally.member);    \
    before = ",";
    CHARGE_COUNTERS(X)
#undef X
    text_printf(&members, "}%s", before);
    report_json(run->audit, SAVED_ROWS, text_str(&members), out);
    out->failed |= members.failed;
    text_free(&members);
}

static bool take_count(const json_t *total, const char *name, uint64_t *count) {
    const json_t *value = json_object_get(total, name);
    *count = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool take_totals(const json_t *total, struct totals *totals) {
    struct tally *tally = &totals->tally;
    bool ok = take_count(total, "requests", &totals->requests) &&
              take_count(total, "bytes_sent", &totals->bytes_sent) &&
              take_count(total, "calls", &tally->calls) &&
              take_count(total, "bytes_transferred", &tally->bytes_transferred);
#define X(kind, field) ok = ok && take_count(total, #field, &tally->calls_by_kind[kind]);
    CALL_COUNTERS(X)
#undef X
    return ok;
}

/* A run that was saved without "charges" still shows its deletes, which are free. */
static void take_charges(const json_t *saved, struct tally *tally) {
    const json_t *charges = json_object_get(saved, "charges");
    const json_t *operations = json_object_get(saved, "by_operation");
    uint64_t count;
#define X(field, member) tally->member = take_count(charges, #field, &count) ? count : 0;
    CHARGE_COUNTERS(X)
#undef X
    for (size_t i = 0; !charges && i < json_array_size(operations); i++) {
        const json_t *row = json_array_get(operations, i);
        if (op_is_delete(bytes_str(json_string_value(json_object_get(row, "name")))) &&
            take_count(row, "calls_write", &count))
            tally->free_calls[CALL_WRITE] += count;
    }
    if (take_count(json_object_get(saved, "total"), "bytes_uploaded", &count))
        tally->bytes_uploaded = count;
}

static bool parse_saved(struct bytes text, bool optimized, struct baseline *baseline,
                        struct err *err) {
    json_t *saved = json_loadb((const char *)text.ptr, text.len, JSON_ALLOW_NUL, NULL);
    const char *mode = json_string_value(json_object_get(saved, "mode"));
    bool ok = true;
    if (json_integer_value(json_object_get(saved, "v")) > REPORT_VERSION)
        ok = err_set(err, ERR_INVALID, "it was saved by a newer keyhole");
    else if (!mode || !take_totals(json_object_get(saved, "total"), &baseline->totals))
        ok = err_set(err, ERR_INVALID, "it is not a file from keyhole measure --save");
    else if (strcmp(mode, mode_name(optimized)) != 0)
        ok = err_set(err, ERR_INVALID,
                     "it was saved in the other mode: measure both runs %s --optimize",
                     optimized ? "without" : "with");
    take_charges(saved, &baseline->totals.tally);
    const json_t *seconds = json_object_get(saved, "elapsed_seconds");
    baseline->seconds = json_is_number(seconds) ? json_number_value(seconds) : NAN;
    json_decref(saved);
    return ok;
}

bool baseline_parse(struct bytes saved, bool is_optimized, struct baseline *baseline,
                    struct err *err) {
    struct text storage = {0};
    struct bytes text;
    bool ok = saved_text_decode(saved, &storage, &text, err) &&
              parse_saved(text, is_optimized, baseline, err);
    text_free(&storage);
    return ok;
}

static void add_row(struct grid *grid, const struct audit *audit, const char *name,
                    const struct totals *totals) {
    grid_add(grid, bytes_str(name), NULL, 0, human_count(totals->requests).text,
             human_count(totals->bytes_sent).text, human_count(totals->tally.calls).text,
             human_count(totals->tally.bytes_transferred).text,
             human_usd(totals_usd(totals, &audit->config.prices)).text);
}

static struct human change(double before, double after) {
    struct human text = {"same"};
    if (before == 0 && after != 0)
        return (struct human){"new"};
    if (after != before)
        snprintf(text.text, sizeof text.text, "%+.1f%%", 100 * (after - before) / before);
    return text;
}

static void add_change(struct grid *grid, const struct audit *audit, const char *name,
                       const struct totals *before) {
    const struct totals *after = &audit->total;
#define CHANGE(member) change((double)before->member, (double)after->member).text
    grid_add(grid, bytes_str(name), NULL, 0, CHANGE(requests), CHANGE(bytes_sent),
             CHANGE(tally.calls), CHANGE(tally.bytes_transferred),
             change(totals_usd(before, &audit->config.prices), audit->usd).text);
#undef CHANGE
}

static enum call_kind kind_of(const struct breakdown_row *operation) {
    if (bytes_starts_with(operation->name, BYTES("List")))
        return CALL_LIST;
    return operation->totals.tally.calls_by_kind[CALL_WRITE] > 0 ? CALL_WRITE : CALL_GET;
}

static struct totals sent_direct(const struct breakdown_row *operation) {
    uint64_t requests = operation->totals.requests;
    struct totals totals = {.requests = requests};
    const struct tally *proxied = &operation->totals.tally;
    enum call_kind kind = kind_of(operation);
    totals.tally.calls = totals.tally.calls_by_kind[kind] = requests;
    totals.tally.free_calls[kind] = op_is_delete(operation->name) ? requests : 0;
    for (int each = 0; each < CALL_KINDS; each++)
        totals.tally.refused_calls[kind] += proxied->refused_calls[each];
    totals.tally.bytes_uploaded = proxied->bytes_uploaded;
    totals.tally.bytes_transferred = operation->totals.bytes_sent;
    return totals;
}

/* The same requests, each sent straight to the origin. An origin answers no lookups or table
 * queries, so those download the files that they read from. */
static struct totals unproxied(const struct audit *audit) {
    const struct breakdown *operations = &audit->by[BY_OPERATION];
    const struct replay_scenario *downloads = &audit->replay.downloads;
    struct totals totals = {0};
    for (size_t i = 0; i < operations->rows.count; i++) {
        const struct breakdown_row *operation = operations->rows.items[i];
        struct totals direct =
            op_is_seek(operation->name) ? operation->totals : sent_direct(operation);
        totals_add(&totals, &direct);
    }
    totals = scenario_totals(downloads, &totals);
    totals.bytes_logged = totals.bytes_sent = totals.tally.bytes_transferred;
    return totals;
}

static struct grid totals_grid(const struct measurement *run, struct arena *arena) {
    const struct audit *audit = run->audit;
    struct grid grid = {.arena = arena};
    grid_add(&grid, bytes_str(run->is_optimized ? "(optimized)" : "(observed)"), NULL, 0,
             "requests", "bytes sent", "origin calls", "bytes transferred", "cost");
    for (enum area area = 0; area < AREAS; area++) {
        const struct breakdown_row *row =
            breakdown_find(&audit->by[BY_AREA], bytes_str(area_names[area]));
        add_row(&grid, audit, area_names[area], row ? &row->totals : &(struct totals){0});
    }
    add_row(&grid, audit, "total", &audit->total);
    if (run->is_optimized) {
        struct totals direct = unproxied(audit);
        add_row(&grid, audit, "the same requests, direct", &direct);
        add_change(&grid, audit, "change through keyhole", &direct);
    }
    if (run->baseline) {
        add_row(&grid, audit, "baseline", &run->baseline->totals);
        add_change(&grid, audit, "change from the baseline", &run->baseline->totals);
    }
    return grid;
}

static void put_time_and_uploads(const struct measurement *run, struct text *out) {
    const struct baseline *baseline = run->baseline;
    text_printf(out, "Elapsed: %s", human_seconds(run->seconds).text);
    bool is_comparable = baseline && !isnan(baseline->seconds); /* Older files have neither. */
    if (is_comparable)
        text_printf(out, " (baseline %s, %s)", human_seconds(baseline->seconds).text,
                    change(baseline->seconds, run->seconds).text);
    text_printf(out, ". Uploaded: %s bytes",
                human_count(run->audit->total.tally.bytes_uploaded).text);
    if (is_comparable)
        text_printf(out, " (baseline %s)", human_count(baseline->totals.tally.bytes_uploaded).text);
    text_puts(out, ".\n");
}

void measurement_write_text(const struct measurement *run, struct text *out) {
    struct arena arena = {0};
    struct grid grid = totals_grid(run, &arena);
    text_putc(out, '\n');
    grid_write_text(&grid, out);
    text_puts(out, "\n  ");
    put_time_and_uploads(run, out);
    report_paragraph(out, 2, say_prices(run->audit, &arena));
    out->failed |= arena.failed;
    arena_free(&arena);
}

void measurement_write_markdown(const struct measurement *run, struct text *out) {
    struct arena arena = {0};
    struct grid grid = totals_grid(run, &arena);
    text_puts(out, "### S3 traffic\n\n");
    if (run->status != 0)
        text_printf(out, "**The command failed with status %d.**\n\n", run->status);
    for (struct bytes rest = bytes_str(run->excess); rest.len > 0;) {
        struct bytes line = bytes_split(&rest, '\n');
        text_printf(out, "**Over budget:** `%.*s`\n\n", BYTES_ARG(line));
    }
    grid_write_markdown(&grid, out);
    text_putc(out, '\n');
    put_time_and_uploads(run, out);
    const char *prices = run->audit->config.prices_name;
    text_printf(out, "Measured by `keyhole measure` at %s prices.\n",
                prices_is_preset(prices) ? prices : "custom");
    out->failed |= arena.failed;
    arena_free(&arena);
}
