/* The tables of a report. content.c has its prose. */
#include <math.h>
#include <stdio.h>

#include "audit/doubts.h"
#include "audit/figures.h"
#include "audit/report/content.h"

static void add_totals(struct grid *grid, const struct audit *audit, struct bytes name,
                       const struct totals *totals) {
    double usd = totals_usd(totals, &audit->config.prices);
    grid_add(grid, name.len ? name : BYTES("(none)"), NULL, share_of(usd, audit->usd),
             human_usd(usd).text, human_count(totals->requests).text,
             human_count(totals->tally.calls).text,
             human_size(totals->tally.bytes_transferred).text,
             human_ratio(totals_amplification(totals)).text);
}

struct grid breakdown_grid(const struct audit *audit, enum dimension dimension, size_t top,
                           struct arena *arena) {
    const struct breakdown *breakdown = &audit->by[dimension];
    struct grid grid = {.arena = arena};
    grid_add(&grid, bytes_str(dimension_names[dimension]), NULL, 0, "cost", "requests", "calls",
             "transferred", "amplified");

    size_t count = breakdown->rows.count, shown = min_u64(top, count);
    size_t first = first_row_shown(audit, dimension, top);
    struct totals rest = {0};
    for (size_t i = 0; i < count; i++) {
        const struct breakdown_row *row = breakdown->rows.items[i];
        if (i >= first && i - first < shown)
            add_totals(&grid, audit, row->name, &row->totals);
        else
            totals_add(&rest, &row->totals);
    }
    if (shown < count)
        add_totals(
            &grid, audit,
            bytes_str(arena_printf(arena, "(%s%s more)", breakdown->has_folded ? "over " : "",
                                   human_count(count - shown).text)),
            &rest);
    return grid;
}

bool breakdown_has_names(const struct breakdown *breakdown) {
    return breakdown->rows.count > 1 ||
           (breakdown->rows.count == 1 && breakdown->rows.items[0]->name.len > 0);
}

static const char *note_on(const struct replay_scenarios *all, const struct replay_scenario *one,
                           struct arena *arena) {
    const char *notes = arena_printf(arena, "%s%s%s", one->is_current ? ", current" : "",
                                     one == scenarios_cheapest(all) ? ", cheapest" : "",
                                     one == scenarios_fastest(all) ? ", fastest" : "");
    return notes && *notes ? notes + strlen(", ") : NULL;
}

static struct grid scenarios_grid(const struct replay_scenarios *scenarios, bool are_gaps,
                                  struct arena *arena) {
    struct grid grid = {.arena = arena};
    grid_add(&grid, are_gaps ? BYTES("--coalesce-gap") : BYTES("--cache-size"), NULL, 0, "cost",
             "saving", "calls", "transferred", "waiting");
    double dearest = 0;
    for (size_t i = 0; i < scenarios->count; i++)
        dearest = scenarios->items[i].usd > dearest ? scenarios->items[i].usd : dearest;
    for (size_t i = 0; i < scenarios->count; i++) {
        const struct replay_scenario *one = &scenarios->items[i];
        struct human name =
            are_gaps ? coalesce_format_gap(&one->rule) : exact_size(one->cache_size);
        grid_add(&grid, arena_bytes(arena, bytes_str(name.text)), note_on(scenarios, one, arena),
                 share_of(one->usd, dearest), human_usd(one->usd).text, human_usd(one->saving).text,
                 human_count(one->totals.tally.calls).text,
                 human_size(one->totals.tally.bytes_transferred).text,
                 human_seconds(one->seconds).text);
    }
    return grid;
}

struct grid doubts_grid(const struct audit *audit, struct arena *arena) {
    struct grid grid = {.arena = arena};
    for (enum doubt doubt = 0; doubt < DOUBTS; doubt++) {
        if (audit->doubts[doubt] == 0)
            continue;
        if (!grid.heading)
            grid_add(&grid, BYTES("what was assumed"), NULL, 0, "requests");
        grid_add(&grid, bytes_str(doubt_texts[doubt].note), NULL, 0,
                 human_count(audit->doubts[doubt]).text);
    }
    return grid;
}

static struct human percent_of(double part, double whole) {
    struct human text;
    snprintf(text.text, sizeof text.text, "%.0f%%", round(100 * share_of(part, whole)) + 0.0);
    return text;
}

static const char *note_on_forecast(const struct prediction *prediction, size_t setup) {
    bool is_bounded = forecast_is_bounded(&prediction->forecasts[setup]);
    if (setup == SETUP_SOLE_WRITER && sole_writer_obstacle(prediction))
        return is_bounded ? "bounds, not advised" : "not advised";
    return is_bounded ? "bounds" : NULL;
}

struct grid forecasts_grid(const struct audit *audit, struct arena *arena) {
    static const char *const names[] = {
        [SETUP_DEFAULT] = "default flags", [SETUP_CONNECTOR] = "the Spark connector"};
    struct grid grid = {.arena = arena};
    grid_add(&grid, BYTES("setup"), NULL, 0, "cost", "saving", "calls", "transferred");
    grid_add(&grid, BYTES("as recorded"), NULL, audit->usd > 0, human_usd(audit->usd).text, "-",
             human_count(audit->total.tally.calls).text,
             human_size(audit->total.tally.bytes_transferred).text);
    for (size_t setup = 0; setup < FORECASTS; setup++) {
        const struct forecast *one = &audit->prediction.forecasts[setup];
        const struct tally *best = &one->totals[AT_BEST].tally,
                           *worst = &one->totals[AT_WORST].tally;
        if (!forecast_applies(audit, setup))
            continue;
        grid_add(&grid,
                 bytes_str(names[setup] ? names[setup]
                                        : forecast_flags(&audit->prediction, setup, arena)),
                 note_on_forecast(&audit->prediction, setup),
                 fmin(share_of(one->usd[AT_WORST], audit->usd), 1),
                 say_between(human_usd(one->usd[AT_BEST]), human_usd(one->usd[AT_WORST]), arena),
                 say_between(percent_of(audit->usd - one->usd[AT_WORST], audit->usd),
                             percent_of(audit->usd - one->usd[AT_BEST], audit->usd), arena),
                 say_between(human_count(best->calls), human_count(worst->calls), arena),
                 say_between(human_size(best->bytes_transferred),
                             human_size(worst->bytes_transferred), arena));
    }
    return grid;
}

struct grid files_grid(const struct audit *audit, size_t top, struct arena *arena) {
    struct grid grid = {.arena = arena};
    grid_add(&grid, BYTES("file"), NULL, 0, "size", "reads", "read", "read again");
    for (size_t i = 0; i < min_u64(top, audit->history.file_count); i++) {
        const struct past *file = audit->history.files[i];
        grid_add(&grid, file->name, NULL, 0,
                 file->size == UINT64_MAX ? "-" : human_size(file->size).text,
                 human_count(file->reads).text, human_size(file->bytes_read).text,
                 human_size(file->bytes_read_again).text);
    }
    return grid;
}

struct grid gaps_grid(const struct audit *audit, struct arena *arena) {
    return scenarios_grid(&audit->replay.gaps, true, arena);
}

struct grid caches_grid(const struct audit *audit, struct arena *arena) {
    return scenarios_grid(&audit->replay.caches, false, arena);
}

void byte_uses_of(const struct totals *totals, struct byte_use uses[static BYTE_USES]) {
    const struct tally *tally = &totals->tally;
    uses[0] = (struct byte_use){"selected", tally->bytes_transferred}; /* Less all the others. */
    uses[1] = (struct byte_use){"gap", tally->bytes_gap};
    uses[2] = (struct byte_use){"index", tally->bytes_index};
    uses[3] = (struct byte_use){"ahead", tally->bytes_ahead};
    uses[4] = (struct byte_use){"wasted", tally->bytes_wasted};
    uses[5] = (struct byte_use){"unknown", totals->bytes_logged};
    for (size_t i = 1; i < BYTE_USES; i++)
        uses[0].bytes -= min_u64(uses[0].bytes, uses[i].bytes);
}

void cost_parts_of(const struct totals *totals, const struct prices *prices,
                   struct cost_part parts[static COST_PARTS]) {
    struct totals without_fees = *totals;
    without_fees.fees = 0;
    enum store_kind store = prices->store;
    const struct prices only[] = {
        {.list_per_1000 = prices->list_per_1000, .store = store},
        {.get_per_1000 = prices->get_per_1000, .store = store},
        {.put_per_1000 = prices->put_per_1000, .store = store},
        {.per_gb = prices->per_gb,
         .client_per_gb = prices->client_per_gb,
         .upload_per_gb = prices->upload_per_gb},
    };
    static const char *const names[] = {"listings", "reads", "writes", "bytes"};
    for (size_t i = 0; i < COUNT_OF(only); i++)
        parts[i] = (struct cost_part){names[i], totals_usd(&without_fees, &only[i])};
    parts[COUNT_OF(only)] =
        (struct cost_part){"fees", totals_usd(&(struct totals){.fees = totals->fees}, prices)};
}

struct grid cost_parts_grid(const struct audit *audit, struct arena *arena) {
    struct cost_part parts[COST_PARTS];
    struct grid grid = {.arena = arena};
    cost_parts_of(&audit->total, &audit->config.prices, parts);
    grid_add(&grid, BYTES("part"), NULL, 0, "cost", "a month", "share");
    for (size_t i = 0; i < COST_PARTS; i++)
        if (parts[i].usd > 0)
            grid_add(&grid, bytes_str(parts[i].name), NULL, share_of(parts[i].usd, audit->usd),
                     human_usd(parts[i].usd).text, human_usd(per_month(audit, parts[i].usd)).text,
                     percent_of(parts[i].usd, audit->usd).text);
    return grid;
}
