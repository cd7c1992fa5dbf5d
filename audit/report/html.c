/* The report as one web page. Whatever came from a record goes through text_xml(). */
#include <math.h>

#include "audit/figures.h"
#include "audit/report/charts.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "audit/report/style.h"
#include "base/escape.h"

struct page {
    const struct audit *audit;
    struct text *out;
    struct arena arena;
};

static void put_paragraph(struct page *page, const char *style, const char *sentence) {
    text_printf(page->out, "<p class=\"%s\">", style);
    text_xml(page->out, bytes_str(sentence));
    text_puts(page->out, "</p>\n");
}

static void open_section(struct page *page, bool is_wide, const char *title) {
    text_printf(page->out, "<section%s><h2>%s</h2>\n", is_wide ? " class=\"wide\"" : "", title);
}

static void close_section(struct page *page) {
    text_puts(page->out, "</section>\n");
}

static void put_head(struct page *page, const char *title) {
    text_printf(page->out,
                "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none';style-src 'unsafe-inline'\">\n"
                "<title>keyhole %s</title>\n"
                "<style>\n%s</style></head>\n<body><h1><b>keyhole</b> %s</h1>\n",
                title, report_style, title);
    put_paragraph(page, "period", say_period(page->audit, &page->arena));
}

static void put_figure(struct page *page, const char *name, struct human figure,
                       struct human detail, const char *of_what) {
    text_printf(page->out, "<div><p>%s</p><strong>%s</strong><p>%s %s</p></div>\n", name,
                figure.text, detail.text, of_what);
}

static void put_figures(struct page *page) {
    const struct audit *audit = page->audit;
    const struct totals *total = &audit->total;
    const struct tally *tally = &total->tally;
    bool has_rate = !isnan(audit->usd_per_month);
    text_puts(page->out, "<div class=\"figures\">\n");
    put_figure(page, "Cost", human_usd(audit->usd),
               has_rate ? human_usd(audit->usd_per_month) : (struct human){""},
               has_rate ? "a month at this rate" : "too brief to project");
    put_figure(page, "Origin calls", human_count(tally->calls),
               human_count(tally->calls_by_kind[CALL_LIST]), "of them listings");
    put_figure(page, "Transferred", human_size(tally->bytes_transferred),
               human_size(total->bytes_sent), "sent to clients");
    if (audit->ledger_records > 0) {
        put_figure(page, "Read amplification", human_ratio(totals_amplification(total)),
                   human_size(tally->bytes_selected), "selected");
        put_figure(page, "Served from cache",
                   human_share(tally->bytes_cached, tally->bytes_selected),
                   human_size(tally->bytes_cached), "not read again");
    }
    text_puts(page->out, "</div>\n");
}

static void put_warnings(struct page *page) {
    struct warnings warnings = warnings_of(page->audit, &page->arena);
    if (!warnings.items[0])
        return;
    text_puts(page->out, "<section class=\"wide warning\"><h2>Warnings</h2>\n");
    for (const char **warning = warnings.items; *warning; warning++)
        put_paragraph(page, "advice", *warning);
    close_section(page);
}

static void put_thresholds(struct page *page) {
    open_section(page, false, "Cost against threshold");
    text_puts(page->out, "<p class=\"key\"><i class=\"calls\">paid for calls</i>"
                         "<i class=\"bytes\">paid for bytes</i></p>\n");
    chart_thresholds(&page->audit->replay, page->out);
    put_paragraph(page, "advice", say_gap_advice(page->audit, &page->arena));
    close_section(page);
}

static void put_traffic(struct page *page) {
    const struct audit *audit = page->audit;
    struct byte_use uses[BYTE_USES];
    byte_uses_of(&audit->total, uses);
    open_section(page, false, "Traffic over time");
    text_puts(page->out, "<p class=\"key\">");
    for (size_t i = 0; i < BYTE_USES; i++)
        if (uses[i].bytes > 0)
            text_printf(page->out, "<i class=\"%s\">%s</i>", uses[i].name, uses[i].name);
    text_printf(page->out, "bytes from the origin every %s, UTC</p>\n",
                human_seconds((double)audit->series.width / (double)SECOND).text);
    chart_traffic(&audit->series, page->out);
    put_paragraph(page, "advice", say_downloads(audit, &page->arena));
    close_section(page);
}

static void put_map(struct page *page) {
    const struct object_map *map = &page->audit->map;
    open_section(page, true,
                 map->tally.bytes_gap ? "The request that lost most to gaps"
                                      : "The busiest request");
    text_printf(page->out, "<p>%s call%s for %s of ", human_count(map->tally.calls).text,
                plural(map->tally.calls), human_size(map->tally.bytes_transferred).text);
    text_xml(page->out, text_bytes(&map->path));
    text_puts(page->out, "</p>\n");
    chart_object_map(map, page->out);
    close_section(page);
}

static void put_findings(struct page *page) {
    open_section(page, true, "Findings");
    text_puts(page->out, "<div class=\"findings\">\n");
    for (size_t i = 0; i < page->audit->findings.count; i++) {
        const struct finding *finding = &page->audit->findings.items[i];
        text_printf(page->out, "<article><h3>%s <small>%s</small></h3>\n", finding->title,
                    human_usd(finding->usd).text);
        put_paragraph(page, "detail", finding->detail);
        put_paragraph(page, "advice", finding->advice);
        text_puts(page->out, "</article>\n");
    }
    text_puts(page->out, "</div>");
    close_section(page);
}

static void put_sheet(struct page *page, bool is_wide, const char *title, struct sheet sheet,
                      const char *advice) {
    open_section(page, is_wide, title ? title : "");
    sheet_write_html(&sheet, page->out);
    if (advice)
        put_paragraph(page, "advice", advice);
    close_section(page);
}

static void put_breakdown(struct page *page, enum dimension by, size_t top, bool is_wide) {
    if (breakdown_is_telling(&page->audit->by[by]))
        put_sheet(page, is_wide, arena_printf(&page->arena, "By %s", dimension_names[by]),
                  breakdown_sheet(page->audit, by, top, &page->arena), NULL);
}

static void put_sheets(struct page *page, size_t top) {
    const struct audit *audit = page->audit;
    struct arena *arena = &page->arena;
    put_breakdown(page, BY_OBJECT, top, true);
    if (audit->replay.planned_rounds > 0)
        put_sheet(page, false, "Replayed under other thresholds", gaps_sheet(audit, arena), NULL);
    if (audit->replay.cacheable_uses > 0)
        put_sheet(page, false, "Replayed under other cache sizes (an estimate)",
                  caches_sheet(audit, arena), say_cache_advice(audit, arena));
    for (enum dimension by = 0; by < DIMENSIONS; by++)
        if (by != BY_OBJECT)
            put_breakdown(page, by, top, by == BY_INDEX || by == BY_AGENT);
}

void report_html(const struct audit *audit, size_t top, const char *title, struct text *out) {
    struct page page = {.audit = audit, .out = out};
    put_head(&page, title);
    text_puts(out, "<main>\n");
    put_figures(&page);
    put_warnings(&page);
    if (audit->replay.planned_rounds > 0)
        put_thresholds(&page);
    if (audit->total.requests > 0)
        put_traffic(&page);
    if (audit->map.path.len > 0)
        put_map(&page);
    if (audit->findings.count > 0)
        put_findings(&page);
    put_sheets(&page, top);
    text_puts(out, "</main>\n<footer>");
    put_paragraph(&page, "prices", say_prices(audit, &page.arena));
    text_puts(out, "</footer></body></html>\n");
    out->failed |= page.arena.failed;
    arena_free(&page.arena);
}
