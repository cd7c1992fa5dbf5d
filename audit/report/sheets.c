/* The tables of a report. */
#include "audit/figures.h"
#include "audit/report/content.h"
#include "base/units.h"

static double share_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

static void add_totals(struct sheet *sheet, const struct audit *audit, struct bytes name,
                       const struct totals *totals) {
    double usd = totals_usd(totals, &audit->config.prices);
    sheet_add(sheet, name.len ? name : BYTES("(none)"), NULL, share_of(usd, audit->usd),
              human_usd(usd).text, human_count(totals->requests).text,
              human_count(totals->tally.calls).text,
              human_size(totals->tally.bytes_transferred).text,
              human_ratio(totals_amplification(totals)).text);
}

struct sheet breakdown_sheet(const struct audit *audit, enum dimension dimension, size_t top,
                             struct arena *arena) {
    const struct breakdown *breakdown = &audit->by[dimension];
    struct sheet sheet = {.arena = arena};
    sheet_add(&sheet, bytes_str(dimension_names[dimension]), NULL, 0, "cost", "requests", "calls",
              "transferred", "amplified");

    size_t count = breakdown->rows.count, shown = min_u64(top, count);
    size_t first = first_row_shown(audit, dimension, top);
    struct totals rest = {0};
    for (size_t i = 0; i < count; i++) {
        const struct row *row = breakdown->rows.items[i];
        if (i >= first && i - first < shown)
            add_totals(&sheet, audit, row->name, &row->totals);
        else
            totals_add(&rest, &row->totals);
    }
    if (shown < count)
        add_totals(
            &sheet, audit,
            bytes_str(arena_printf(arena, "(%s%s more)", breakdown->has_folded ? "over " : "",
                                   human_count(count - shown).text)),
            &rest);
    return sheet;
}

bool breakdown_is_telling(const struct breakdown *breakdown) {
    return breakdown->rows.count > 1 ||
           (breakdown->rows.count == 1 && breakdown->rows.items[0]->name.len > 0);
}

static const char *note_on(const struct scenarios *all, const struct scenario *one,
                           struct arena *arena) {
    const char *notes = arena_printf(arena, "%s%s%s", one->is_current ? ", current" : "",
                                     one == scenarios_cheapest(all) ? ", cheapest" : "",
                                     one == scenarios_fastest(all) ? ", fastest" : "");
    return notes && *notes ? notes + strlen(", ") : NULL;
}

static struct sheet scenarios_sheet(const struct scenarios *scenarios, bool are_gaps,
                                    struct arena *arena) {
    struct sheet sheet = {.arena = arena};
    sheet_add(&sheet, are_gaps ? BYTES("--coalesce-gap") : BYTES("--cache-size"), NULL, 0, "cost",
              "saving", "calls", "transferred", "waiting");
    double dearest = 0;
    for (size_t i = 0; i < scenarios->count; i++)
        dearest = scenarios->items[i].usd > dearest ? scenarios->items[i].usd : dearest;
    for (size_t i = 0; i < scenarios->count; i++) {
        const struct scenario *one = &scenarios->items[i];
        struct human name =
            are_gaps ? coalesce_format_gap(&one->rule) : exact_size(one->cache_size);
        sheet_add(&sheet, arena_bytes(arena, bytes_str(name.text)), note_on(scenarios, one, arena),
                  share_of(one->usd, dearest), human_usd(one->usd).text,
                  human_usd(one->saving).text, human_count(one->totals.tally.calls).text,
                  human_size(one->totals.tally.bytes_transferred).text,
                  human_seconds(one->seconds).text);
    }
    return sheet;
}

struct sheet gaps_sheet(const struct audit *audit, struct arena *arena) {
    return scenarios_sheet(&audit->replay.gaps, true, arena);
}

struct sheet caches_sheet(const struct audit *audit, struct arena *arena) {
    return scenarios_sheet(&audit->replay.caches, false, arena);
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
