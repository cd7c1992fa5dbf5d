/* The reports for programs and spreadsheets. */
#include <inttypes.h>
#include <math.h>

#include "audit/doubts.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "base/escape.h"

/* X(name, member of struct totals): the counts of every row, in both formats. Programs read the
 * CSV by position too, so a new column goes at its end. */
#define CALLS_COLUMN(kind, field) X(field, tally.calls_by_kind[kind])
#define COUNT_COLUMNS                                                                              \
    X(requests, requests)                                                                          \
    X(bytes_sent, bytes_sent)                                                                      \
    X(calls, tally.calls)                                                                          \
    X(bytes_transferred, tally.bytes_transferred)                                                  \
    X(bytes_selected, tally.bytes_selected)                                                        \
    X(bytes_cached, tally.bytes_cached)                                                            \
    X(bytes_gap, tally.bytes_gap)                                                                  \
    X(bytes_ahead, tally.bytes_ahead)                                                              \
    X(bytes_index, tally.bytes_index)                                                              \
    X(bytes_wasted, tally.bytes_wasted)                                                            \
    X(blocks, tally.blocks)                                                                        \
    CALL_COUNTERS(CALLS_COLUMN)                                                                    \
    X(retries, tally.retries)

static void put_real(struct text *out, double value, const char *unknown) {
    if (isfinite(value))
        text_printf(out, "%.12g", value);
    else
        text_puts(out, unknown);
}

static void put_csv_row(struct text *out, const struct audit *audit, const char *dimension,
                        struct bytes name, const struct totals *totals) {
    text_printf(out, "%s,", dimension);
    text_csv_field(out, name);
    text_putc(out, ',');
    put_real(out, totals_usd(totals, &audit->config.prices), "");
#define X(name, member) text_printf(out, ",%" PRIu64, totals->member);
    COUNT_COLUMNS
#undef X
    text_putc(out, ',');
    put_real(out, totals_amplification(totals), "");
    text_printf(out, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
                tally_unbilled(&totals->tally, audit->config.prices.store),
                totals->tally.bytes_disk, totals->tally.bytes_uploaded);
}

void report_csv(const struct audit *audit, size_t top, struct text *out) {
#define X(name, member) "," #name
    text_puts(out, "dimension,name,usd" COUNT_COLUMNS
                   ",amplification,calls_unbilled,bytes_disk,bytes_uploaded\n");
#undef X
    put_csv_row(out, audit, "total", BYTES(""), &audit->total);
    for (enum dimension by = 0; by < DIMENSIONS; by++) {
        for (size_t i = 0; i < min_u64(top, audit->by[by].rows.count); i++) {
            const struct breakdown_row *row =
                audit->by[by].rows.items[first_row_shown(audit, by, top) + i];
            put_csv_row(out, audit, dimension_names[by], row->name, &row->totals);
        }
    }
}

/* `before` is whatever precedes the value: punctuation and a name. */
static void put_string(struct text *out, const char *before, const char *value) {
    text_puts(out, before);
    if (value)
        text_json_string(out, bytes_str(value));
    else
        text_puts(out, "null");
}

static void put_number(struct text *out, const char *before, double value) {
    text_puts(out, before);
    put_real(out, value, "null");
}

static void put_count(struct text *out, const char *before, uint64_t value) {
    text_puts(out, before);
    text_u64(out, value);
}

static void put_flag(struct text *out, const char *before, bool value) {
    text_printf(out, "%s%s", before, value ? "true" : "false");
}

static void put_totals(struct text *out, const struct audit *audit, const struct totals *totals) {
    put_number(out, "\"usd\":", totals_usd(totals, &audit->config.prices));
#define X(name, member) put_count(out, ",\"" #name "\":", totals->member);
    COUNT_COLUMNS
#undef X
    put_number(out, ",\"amplification\":", totals_amplification(totals));
    put_count(out,
              ",\"calls_unbilled\":", tally_unbilled(&totals->tally, audit->config.prices.store));
    put_count(out, ",\"bytes_disk\":", totals->tally.bytes_disk);
    put_count(out, ",\"bytes_uploaded\":", totals->tally.bytes_uploaded);
}

static void put_context(struct text *out, const struct audit *audit, struct arena *arena) {
    const struct prices *prices = &audit->config.prices;
    bool any = audit->total.requests > 0;
    put_number(out, ",\n\"usd_per_month\":", audit->usd_per_month);
    put_string(out, ",\n\"first\":", any ? format_iso_time(audit->series.first).text : NULL);
    put_string(out, ",\"last\":", any ? format_iso_time(audit->series.last).text : NULL);
    put_string(out, ",\n\"prices\":{\"name\":", audit->config.prices_name);
    put_number(out, ",\"get_per_1000\":", prices->get_per_1000);
    put_number(out, ",\"list_per_1000\":", prices->list_per_1000);
    put_number(out, ",\"put_per_1000\":", prices->put_per_1000);
    put_number(out, ",\"per_gb\":", prices->per_gb);
    put_number(out, ",\"client_per_gb\":", prices->client_per_gb);
    put_number(out, ",\"upload_per_gb\":", prices->upload_per_gb);
    put_string(out, ",\"note\":", say_prices(audit, arena));
    put_count(out, "},\n\"lines\":{\"ledger\":", audit->records[LOG_LEDGER]);
    put_count(out, ",\"access_log\":", audit->records[LOG_S3_ACCESS]);
    put_count(out, ",\"athena\":", audit->records[LOG_ATHENA]);
    put_count(out, ",\"cloudtrail\":", audit->records[LOG_CLOUDTRAIL]);
    put_count(out, ",\"gcs\":", audit->records[LOG_GCS]);
    put_count(out, ",\"minio\":", audit->records[LOG_MINIO]);
    put_count(out, ",\"not_requests\":", audit->reader.other_entries);
    put_count(out, ",\"outside_period\":", audit->records_outside);
    put_count(out, ",\"bad\":", audit->reader.bad_lines.count);
    put_count(out, ",\"torn\":", audit->reader.torn_ends.count);
    text_puts(out, "},\n\"warnings\":[");
    struct warnings warnings = warnings_of(audit, arena);
    for (size_t i = 0; warnings.items[i]; i++)
        put_string(out, i ? "," : "", warnings.items[i]);
    text_putc(out, ']');
}

static void put_doubts(struct text *out, const struct audit *audit) {
    const char *before = "\n {\"kind\":";
    text_puts(out, ",\n\"unpriced\":[");
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++) {
        if (audit->doubts[doubt] == 0)
            continue;
        put_string(out, before, doubt_texts[doubt].kind);
        put_count(out, ",\"count\":", audit->doubts[doubt]);
        put_string(out, ",\"note\":", doubt_texts[doubt].note);
        text_putc(out, '}');
        before = ",\n {\"kind\":";
    }
    text_putc(out, ']');
}

static void put_findings(struct text *out, const struct audit *audit) {
    text_puts(out, ",\n\"findings\":[");
    for (size_t i = 0; i < audit->findings.count; i++) {
        const struct finding *finding = &audit->findings.items[i];
        put_string(out, i ? ",\n {\"kind\":" : "\n {\"kind\":", finding->kind);
        put_string(out, ",\"title\":", finding->title);
        put_string(out, ",\"detail\":", finding->detail);
        put_string(out, ",\"advice\":", finding->advice);
        put_number(out, ",\"usd\":", finding->usd);
        put_number(out, ",\"usd_per_month\":", per_month(audit, finding->usd));
        put_string(out, ",\"change\":", finding->change);
        put_number(out, ",\"usd_saved\":", finding->saves[AT_WORST]);
        put_number(out, ",\"usd_saved_at_best\":", finding->saves[AT_BEST]);
        put_flag(out, ",\"overlaps\":", finding->overlaps);
        text_putc(out, '}');
    }
    put_number(out, "],\n\"usd_explained\":", audit->usd_explained);
}

static void put_bound(struct text *out, const struct audit *audit, const struct forecast *forecast,
                      enum bound bound) {
    put_count(out, "\"calls\":", forecast->totals[bound].tally.calls);
    put_count(out, ",\"bytes_transferred\":", forecast->totals[bound].tally.bytes_transferred);
    put_number(out, ",\"usd\":", forecast->usd[bound]);
    put_number(out, ",\"usd_saved\":", audit->usd - forecast->usd[bound]);
}

static void put_forecasts(struct text *out, const struct audit *audit, struct arena *arena) {
    text_puts(out, ",\n\"predictions\":[");
    for (size_t setup = 0; audit->prediction.requests > 0 && setup < FORECASTS; setup++) {
        const struct forecast *forecast = &audit->prediction.forecasts[setup];
        put_string(out, setup ? ",\n {\"name\":" : "\n {\"name\":", forecast_names[setup]);
        put_string(out, ",\"flags\":", forecast_flags(&audit->prediction, setup, arena));
        put_string(out, ",\"condition\":", forecast_conditions[setup]);
        put_flag(out, ",\"bounds\":", forecast_is_bounded(forecast));
        text_putc(out, ',');
        put_bound(out, audit, forecast, AT_WORST);
        text_puts(out, ",\"at_best\":{");
        put_bound(out, audit, forecast, AT_BEST);
        text_puts(out, "}}");
    }
    put_string(out, "],\n\"verdict\":",
               audit->prediction.requests > 0 ? say_forecast(audit, arena) : NULL);
}

static void put_files(struct text *out, const struct history *history, size_t top) {
    text_puts(out, ",\n\"files\":[");
    for (size_t i = 0; i < min_u64(top, history->file_count); i++) {
        const struct past *file = history->files[i];
        text_puts(out, i ? ",\n {\"name\":" : "\n {\"name\":");
        text_json_string(out, file->name);
        if (file->size != UINT64_MAX)
            put_count(out, ",\"size\":", file->size);
        put_count(out, ",\"reads\":", file->reads);
        put_count(out, ",\"bytes_read\":", file->bytes_read);
        put_count(out, ",\"bytes_read_again\":", file->bytes_read_again);
        text_puts(out, ",\"read\":");
        ranges_write(out, &file->read);
        text_puts(out, ",\"read_again\":");
        ranges_write(out, &file->read_again);
        text_putc(out, '}');
    }
    text_putc(out, ']');
}

static void put_prediction(struct text *out, const struct replay_scenario *scenario) {
    put_count(out, "\"calls\":", scenario->totals.tally.calls);
    put_count(out, ",\"bytes_transferred\":", scenario->totals.tally.bytes_transferred);
    put_number(out, ",\"usd\":", scenario->usd);
    put_number(out, ",\"usd_saved\":", scenario->saving);
    put_number(out, ",\"seconds\":", scenario->seconds);
}

static void put_scenarios(struct text *out, const struct replay_scenarios *scenarios,
                          bool are_gaps) {
    for (size_t i = 0; i < scenarios->count; i++) {
        const struct replay_scenario *scenario = &scenarios->items[i];
        text_puts(out, i ? ",\n {" : "\n {");
        if (are_gaps)
            put_string(out, "\"gap\":", coalesce_format_gap(&scenario->rule).text);
        else
            put_count(out, "\"cache_size\":", scenario->cache_size);
        put_flag(out, ",\"current\":", scenario->is_current);
        put_flag(out, ",\"cheapest\":", scenario == scenarios_cheapest(scenarios));
        text_putc(out, ',');
        put_prediction(out, scenario);
        text_putc(out, '}');
    }
}

static void put_replay(struct text *out, const struct audit *audit, struct arena *arena) {
    const struct replay *replay = &audit->replay;
    if (audit->records[LOG_LEDGER] == 0) {
        text_puts(out, ",\n\"replay\":null");
        return;
    }
    put_string(out, ",\n\"replay\":{\"flags\":[",
               gap_flag(scenarios_cheapest(&replay->gaps), arena));
    put_string(out, ",", cache_flag(scenarios_cheapest(&replay->caches), arena));
    put_count(out, "],\"working_set\":", reuse_working_set(replay->reuse));
    put_flag(out, ",\"working_set_is_lower_bound\":", reuse_has_forgotten(replay->reuse));
    text_puts(out, ",\n\"gaps\":[");
    put_scenarios(out, &replay->gaps, true);
    text_puts(out, "],\n\"caches\":[");
    put_scenarios(out, &replay->caches, false);
    text_puts(out, "],\n\"whole_files\":{");
    put_prediction(out, &replay->downloads);
    text_puts(out, "}}");
}

static void put_breakdown(struct text *out, const struct audit *audit, enum dimension by,
                          size_t top) {
    text_printf(out, ",\n\"by_%s\":[", dimension_names[by]);
    for (size_t i = 0; i < min_u64(top, audit->by[by].rows.count); i++) {
        const struct breakdown_row *row =
            audit->by[by].rows.items[first_row_shown(audit, by, top) + i];
        text_puts(out, i ? ",\n {\"name\":" : "\n {\"name\":");
        text_json_string(out, row->name);
        text_putc(out, ',');
        put_totals(out, audit, &row->totals);
        text_putc(out, '}');
    }
    text_putc(out, ']');
}

void report_json(const struct audit *audit, size_t top, const char *more_members,
                 struct text *out) {
    struct arena arena = {0};
    text_printf(out, "{\"v\":%d,%s\n\"total\":{", REPORT_VERSION, more_members);
    put_totals(out, audit, &audit->total);
    text_putc(out, '}');
    put_context(out, audit, &arena);
    put_doubts(out, audit);
    put_findings(out, audit);
    put_forecasts(out, audit, &arena);
    put_replay(out, audit, &arena);
    put_files(out, &audit->history, top);
    for (enum dimension by = 0; by < DIMENSIONS; by++)
        put_breakdown(out, audit, by, top);
    text_puts(out, "}\n");
    out->failed |= arena.failed;
    arena_free(&arena);
}
