/* The report for a terminal. */
#include <math.h>

#include "audit/figures.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "base/escape.h"

enum { WIDTH = 100 };

void report_paragraph(struct text *out, int indent, const char *paragraph) {
    size_t column = 0;
    for (struct bytes rest = bytes_str(paragraph); rest.len;) {
        struct bytes word = bytes_split(&rest, ' ');
        if (column > 0 && column + 1 + word.len > WIDTH) {
            text_putc(out, '\n');
            column = 0;
        }
        int spaces = column ? 1 : indent;
        text_printf(out, "%*s", spaces, "");
        text_printable(out, word);
        column += (size_t)spaces + word.len;
    }
    text_putc(out, '\n');
}

static void put_summary(const struct audit *audit, struct text *out) {
    const struct totals *total = &audit->total;
    const uint64_t *calls = total->tally.calls_by_kind;
    text_printf(out, "\n  Cost           %s", human_usd(audit->usd).text);
    if (!isnan(audit->usd_per_month))
        text_printf(out, ", or %s a month at this rate", human_usd(audit->usd_per_month).text);
    text_printf(out, "\n  Origin calls   %s (GET %s, HEAD %s, LIST %s, writes %s; %s unbilled)\n",
                human_count(total->tally.calls).text, human_count(calls[CALL_GET]).text,
                human_count(calls[CALL_HEAD]).text, human_count(calls[CALL_LIST]).text,
                human_count(calls[CALL_WRITE]).text,
                human_count(tally_unbilled(&total->tally, audit->config.prices.store)).text);
    if (total->tally.bytes_uploaded > 0)
        text_printf(out, "  Uploaded       %s\n", human_size(total->tally.bytes_uploaded).text);
    text_printf(out, "  Transferred    %s", human_size(total->tally.bytes_transferred).text);
    if (audit->records[LOG_LEDGER] == 0) {
        text_putc(out, '\n');
        return;
    }
    struct byte_use uses[BYTE_USES];
    byte_uses_of(total, uses);
    for (size_t i = 0; i < BYTE_USES; i++)
        if (i == 0 || uses[i].bytes > 0)
            text_printf(out, "%s%s %s", i ? ", " : " (", uses[i].name,
                        human_size(uses[i].bytes).text);
    text_printf(out, ")\n  Selected       %s, %s of it cached\n",
                human_size(total->tally.bytes_selected).text,
                human_share(total->tally.bytes_cached, total->tally.bytes_selected).text);
    text_printf(out, "  Amplification  %s\n  Sent           %s\n",
                human_ratio(totals_amplification(total)).text, human_size(total->bytes_sent).text);
}

static void put_findings(const struct audit *audit, struct arena *arena, struct text *out) {
    if (audit->findings.count == 0)
        return;
    text_printf(out, "\nFindings. %s\n", say_explained(audit, arena));
    for (size_t i = 0; i < audit->findings.count; i++) {
        const struct finding *finding = &audit->findings.items[i];
        text_printf(out, "  * %s (%s)\n", finding->title, say_finding_cost(audit, finding, arena));
        report_paragraph(out, 4, finding->detail);
        report_paragraph(out, 4, finding->advice);
        report_paragraph(out, 4, say_finding_saving(audit, finding, arena));
    }
}

static void put_replay(struct text *out, const char *title, struct grid grid, const char *advice) {
    text_printf(out, "\n%s\n", title);
    grid_write_text(&grid, out);
    report_paragraph(out, 2, advice);
}

void report_text(const struct audit *audit, size_t top, struct text *out) {
    struct arena arena = {0};
    report_paragraph(out, 0, say_period(audit, &arena));
    put_summary(audit, out);
    put_findings(audit, &arena, out);
    if (audit->prediction.requests > 0)
        put_replay(out, "Predicted through keyhole", forecasts_grid(audit, &arena),
                   say_forecast(audit, &arena));
    struct grid doubts = doubts_grid(audit, &arena);
    if (doubts.heading) {
        text_puts(out, "\nNot priced with certainty\n");
        grid_write_text(&doubts, out);
    }
    if (audit->replay.planned_rounds > 0)
        put_replay(out, "Replayed under other thresholds", gaps_grid(audit, &arena),
                   say_gap_advice(audit, &arena));
    if (audit->replay.cacheable_uses > 0)
        put_replay(out, "Replayed under other cache sizes (an estimate)",
                   caches_grid(audit, &arena), say_cache_advice(audit, &arena));
    if (audit->replay.seeks > 0) {
        text_puts(out, "\nAgainst whole files\n");
        report_paragraph(out, 2, say_downloads(audit, &arena));
    }
    for (enum dimension by = 0; by < DIMENSIONS; by++) {
        if (!breakdown_has_names(&audit->by[by]))
            continue;
        text_printf(out, "\nBy %s\n", dimension_names[by]);
        struct grid grid = breakdown_grid(audit, by, top, &arena);
        grid_write_text(&grid, out);
    }
    if (audit->history.file_count > 0) {
        text_puts(out, "\nBy file, those read again first\n");
        struct grid files = files_grid(audit, top, &arena);
        grid_write_text(&files, out);
    }
    text_putc(out, '\n');
    report_paragraph(out, 0, say_prices(audit, &arena));
    out->failed |= arena.failed;
    arena_free(&arena);
}
