#include "audit/report/measurement.h"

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

void measurement_write_json(const struct audit *audit, bool optimized, struct text *out) {
    char mode[32];
    snprintf(mode, sizeof mode, "\"mode\":\"%s\",", mode_name(optimized));
    report_json(audit, SAVED_ROWS, mode, out);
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

static bool parse_saved(struct bytes text, bool optimized, struct totals *totals, struct err *err) {
    json_t *saved = json_loadb((const char *)text.ptr, text.len, JSON_ALLOW_NUL, NULL);
    const char *mode = json_string_value(json_object_get(saved, "mode"));
    bool ok = true;
    if (json_integer_value(json_object_get(saved, "v")) > REPORT_VERSION)
        ok = err_set(err, ERR_INVALID, "it was saved by a newer keyhole");
    else if (!mode || !take_totals(json_object_get(saved, "total"), totals))
        ok = err_set(err, ERR_INVALID, "it is not a file from keyhole measure --save");
    else if (strcmp(mode, mode_name(optimized)) != 0)
        ok = err_set(err, ERR_INVALID,
                     "it was saved in the other mode: measure both runs %s --optimize",
                     optimized ? "without" : "with");
    json_decref(saved);
    return ok;
}

bool measurement_parse(struct bytes saved, bool optimized, struct totals *totals, struct err *err) {
    struct text storage = {0};
    struct bytes text;
    bool ok =
        saved_text_decode(saved, &storage, &text, err) && parse_saved(text, optimized, totals, err);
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
    totals.tally.calls = totals.tally.calls_by_kind[kind_of(operation)] = requests;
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

void measurement_write_text(const struct audit *audit, bool optimized,
                            const struct totals *baseline, struct text *out) {
    struct arena arena = {0};
    struct grid grid = {.arena = &arena};
    grid_add(&grid, bytes_str(optimized ? "(optimized)" : "(observed)"), NULL, 0, "requests",
             "bytes sent", "origin calls", "bytes transferred", "cost");
    for (enum area area = 0; area < AREAS; area++) {
        const struct breakdown_row *row =
            breakdown_find(&audit->by[BY_AREA], bytes_str(area_names[area]));
        add_row(&grid, audit, area_names[area], row ? &row->totals : &(struct totals){0});
    }
    add_row(&grid, audit, "total", &audit->total);
    if (optimized) {
        struct totals direct = unproxied(audit);
        add_row(&grid, audit, "the same requests, direct", &direct);
        add_change(&grid, audit, "change through keyhole", &direct);
    }
    if (baseline) {
        add_row(&grid, audit, "baseline", baseline);
        add_change(&grid, audit, "change from the baseline", baseline);
    }
    text_putc(out, '\n');
    grid_write_text(&grid, out);
    text_putc(out, '\n');
    report_paragraph(out, 2, say_prices(audit, &arena));
    out->failed |= arena.failed;
    arena_free(&arena);
}
