/* The report as one web page. Whatever came from a record goes through text_xml(). */
#include <math.h>

#include "audit/figures.h"
#include "audit/report/charts.h"
#include "audit/report/content.h"
#include "audit/report/report.h"
#include "base/escape.h"

static const char report_style[] =
    /* Colours. */
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#171c26;--soft:#5d6779;"
    "--line:#e3e6eb;--bar:#e5edfd;--blue:#2f62d9;--amber:#f0a12b;--teal:#14a08d;--good:#0b7d4b}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0f1218;--card:#181d26;--ink:#e8ebf1;"
    "--soft:#98a2b4;--line:#2a313e;--bar:#1f2d4d;--blue:#6490f5;--good:#4fd196}}\n"

    /* The page and its cards. */
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;max-width:1200px;padding:24px;background:var(--page);color:var(--ink);"
    "font:14px/1.5 Inter,system-ui,sans-serif}\n"
    "h1{margin:0;font-size:22px;letter-spacing:-.02em}h1 b{color:var(--blue)}\n"
    "h2{margin:0 0 2px;font-size:15px}h3{margin:0;font-size:14px}\n"
    "p{margin:0 0 6px;color:var(--soft);overflow-wrap:anywhere}\n"
    "main{display:flex;flex-wrap:wrap;gap:14px;margin:14px 0}\n"
    "section,.figures div{background:var(--card);border:1px solid var(--line);border-radius:10px;"
    "padding:14px 18px}\n"
    "section{flex:1 1 460px;min-width:0}.wide,.figures{flex-basis:100%}\n"
    "footer{font-size:12.5px}\n"

    /* Figures and findings. */
    ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(140px,1fr));gap:14px}\n"
    ".figures strong{display:block;font-size:25px;line-height:1.3;letter-spacing:-.02em}\n"
    ".figures p{margin:0;font-size:12.5px}\n"
    ".advice{color:var(--ink);margin:8px 0 0}.warning{border-left:4px solid var(--amber)}\n"
    ".findings{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(300px,100%),1fr));gap:"
    "14px 24px;"
    "margin-top:8px}\n"
    "article{border-left:3px solid var(--amber);padding-left:12px}\n"
    "article p,article .advice{margin:2px 0 0;font-size:13px}.saving{color:var(--good)}\n"
    "h3 small{color:var(--soft);font-weight:400;display:block}\n"

    /* Tables. */
    ".scroll{overflow-x:auto}table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "th{color:var(--soft);font-weight:500;font-size:12px}\n"
    "th,td{padding:4px 0 4px 12px;text-align:right;white-space:nowrap;"
    "font-variant-numeric:tabular-nums}td{border-top:1px solid var(--line)}\n"
    "tr>:first-child{width:100%;min-width:110px;padding-left:6px;text-align:left;"
    "white-space:normal;overflow-wrap:anywhere;font-variant-numeric:normal}\n"
    "td:first-child{background:linear-gradient(90deg,var(--bar) var(--share),transparent 0)}\n"
    "td span{unicode-bidi:isolate}em{color:var(--good);font:600 11px Inter,system-ui,sans-serif}\n"

    /* Charts and their keys. */
    "svg{display:block;width:100%;max-height:300px}svg text{fill:var(--soft);font-size:11px}\n"
    ".middle{text-anchor:middle}.end{text-anchor:end}.grid{stroke:var(--line)}\n"
    "svg .current{fill:var(--ink);font-weight:700}svg .best{fill:var(--good);font-weight:700}\n"
    ".unmarked{opacity:.5}rect{fill:var(--paint)}.unread{--paint:var(--page)}\n"
    ".selected,.calls,.reads,.once{--paint:var(--blue)}.gap,.bytes,.again{--paint:var(--amber)}\n"
    ".index,.listings{--paint:var(--teal)}.writes{--paint:#9b72e8}.fees{--paint:#e0524d}\n"
    ".file p{margin:8px 0 2px;font-size:13px}.file span{color:var(--ink);unicode-bidi:isolate}\n"
    ".strip{position:relative;height:10px;margin-right:2px;background:var(--page)}\n"
    ".strip i{position:absolute;height:100%;min-width:2px;background:var(--paint)}\n"
    ".key{font-size:12px;margin:0}.key i{font-style:normal;margin-right:12px}\n"
    ".key i:before{content:'';display:inline-block;width:9px;height:9px;margin-right:5px;"
    "border-radius:2px;background:var(--paint)}.key>*{white-space:nowrap}\n"

    /* On a phone, charts shrink and so need larger type, and a row's name gets a line to itself. */
    "@media(max-width:600px){body{padding:12px}section,.figures div{padding:12px}\n"
    ".figures strong{font-size:19px}svg text{font-size:16px}svg .tick{font-size:13px}\n"
    "#map text{font-size:28px}\n"
    "tr{display:flex;flex-wrap:wrap;border-top:1px solid var(--line)}td{border:0}\n"
    "th,td{flex:1 1 0;min-width:0;padding:2px 0 2px 4px;font-size:10.5px;white-space:normal}\n"
    "th+th:nth-child(2),td+td:nth-child(2){flex-grow:1.4}\n"
    "tr>:first-child{flex:1 0 100%;font-size:13px}}\n";

struct html_page {
    const struct audit *audit;
    struct text *out;
    struct arena arena;
};

static void put_paragraph(struct html_page *page, const char *style, const char *sentence) {
    text_printf(page->out, "<p class=\"%s\">", style);
    text_xml(page->out, bytes_str(sentence));
    text_puts(page->out, "</p>\n");
}

static void open_section(struct html_page *page, bool is_wide, const char *title) {
    text_printf(page->out, "<section%s><h2>%s</h2>\n", is_wide ? " class=\"wide\"" : "", title);
}

static void close_section(struct html_page *page) {
    text_puts(page->out, "</section>\n");
}

static void put_head(struct html_page *page, const char *title) {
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

static void put_figure(struct html_page *page, const char *name, struct human figure,
                       struct human detail, const char *of_what) {
    text_printf(page->out, "<div><p>%s</p><strong>%s</strong><p>%s %s</p></div>\n", name,
                figure.text, detail.text, of_what);
}

static void put_figures(struct html_page *page) {
    const struct audit *audit = page->audit;
    const struct totals *total = &audit->total;
    const struct tally *tally = &total->tally;
    bool has_rate = !isnan(audit->usd_per_month);
    text_puts(page->out, "<div class=\"figures\">\n");
    put_figure(page, "Cost", human_usd(audit->usd),
               has_rate ? human_usd(audit->usd_per_month) : (struct human){""},
               has_rate ? "a month at this rate" : "too brief to project");
    if (audit->findings.count > 0)
        put_figure(page, "Explained by findings", human_usd(audit->usd_explained),
                   human_count(audit->findings.count),
                   audit->findings.count == 1 ? "finding" : "findings");
    put_figure(page, "Origin calls", human_count(tally->calls),
               human_count(tally->calls_by_kind[CALL_LIST]), "of them listings");
    put_figure(page, "Transferred", human_size(tally->bytes_transferred),
               human_size(total->bytes_sent), "sent to clients");
    if (audit->records[LOG_LEDGER] > 0) {
        put_figure(page, "Read amplification", human_ratio(totals_amplification(total)),
                   human_size(tally->bytes_selected), "selected");
        put_figure(page, "Served from cache",
                   human_share(tally->bytes_cached, tally->bytes_selected),
                   human_size(tally->bytes_cached), "not read again");
    }
    text_puts(page->out, "</div>\n");
}

static void put_warnings(struct html_page *page) {
    struct warnings warnings = warnings_of(page->audit, &page->arena);
    if (!warnings.items[0])
        return;
    text_puts(page->out, "<section class=\"wide warning\"><h2>Warnings</h2>\n");
    for (const char **warning = warnings.items; *warning; warning++)
        put_paragraph(page, "advice", *warning);
    close_section(page);
}

static void put_thresholds(struct html_page *page) {
    open_section(page, false, "Cost against threshold");
    text_puts(page->out, "<p class=\"key\"><i class=\"calls\">paid for calls</i>"
                         "<i class=\"bytes\">paid for bytes</i></p>\n");
    chart_thresholds(&page->audit->replay, page->out);
    put_paragraph(page, "advice", say_gap_advice(page->audit, &page->arena));
    close_section(page);
}

static void put_traffic(struct html_page *page) {
    const struct audit *audit = page->audit;
    struct cost_part parts[COST_PARTS];
    cost_parts_of(&audit->total, &audit->config.prices, parts);
    open_section(page, false, "Cost over time");
    text_puts(page->out, "<p class=\"key\">");
    for (size_t i = 0; i < COST_PARTS; i++)
        if (parts[i].usd > 0)
            text_printf(page->out, "<i class=\"%s\">%s</i> ", parts[i].name, parts[i].name);
    text_printf(page->out, "<span>every %s, UTC</span></p>\n",
                human_seconds((double)audit->series.width / (double)SECOND).text);
    chart_traffic(&audit->series, &audit->config.prices, page->out);
    put_paragraph(page, "advice", say_downloads(audit, &page->arena));
    close_section(page);
}

static void put_files(struct html_page *page, size_t top) {
    const struct history *history = &page->audit->history;
    open_section(page, true, "By file, those read again first");
    text_puts(
        page->out,
        "<p class=\"key\"><i class=\"once\">read once</i> <i class=\"again\">read again</i></p>\n");
    for (size_t i = 0; i < min_u64(top, history->file_count); i++) {
        const struct past *file = history->files[i];
        text_puts(page->out, "<div class=\"file\"><p><span>");
        text_xml(page->out, file->name);
        text_printf(page->out, "</span> <small>%s read%s, %s, of which %s again</small></p>",
                    human_count(file->reads).text, plural(file->reads),
                    human_size(file->bytes_read).text, human_size(file->bytes_read_again).text);
        chart_file(file, page->out);
        text_puts(page->out, "</div>\n");
    }
    close_section(page);
}

static void put_map(struct html_page *page) {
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

static void put_findings(struct html_page *page) {
    open_section(page, true, "Findings");
    put_paragraph(page, "", say_explained(page->audit, &page->arena));
    text_puts(page->out, "<div class=\"findings\">\n");
    for (size_t i = 0; i < page->audit->findings.count; i++) {
        const struct finding *finding = &page->audit->findings.items[i];
        text_printf(page->out, "<article><h3>%s <small>%s</small></h3>\n", finding->title,
                    say_finding_cost(page->audit, finding, &page->arena));
        put_paragraph(page, "detail", finding->detail);
        put_paragraph(page, "advice", finding->advice);
        put_paragraph(page, "saving", say_finding_saving(page->audit, finding, &page->arena));
        text_puts(page->out, "</article>\n");
    }
    text_puts(page->out, "</div>");
    close_section(page);
}

static void put_grid(struct html_page *page, bool is_wide, const char *title, struct grid grid,
                     const char *advice) {
    open_section(page, is_wide, title ? title : "");
    grid_write_html(&grid, page->out);
    if (advice)
        put_paragraph(page, "advice", advice);
    close_section(page);
}

static void put_breakdown(struct html_page *page, enum dimension by, size_t top, bool is_wide) {
    if (breakdown_has_names(&page->audit->by[by]))
        put_grid(page, is_wide, arena_printf(&page->arena, "By %s", dimension_names[by]),
                 breakdown_grid(page->audit, by, top, &page->arena), NULL);
}

static void put_grids(struct html_page *page, size_t top) {
    const struct audit *audit = page->audit;
    struct arena *arena = &page->arena;
    struct grid doubts = doubts_grid(audit, arena);
    if (doubts.heading)
        put_grid(page, true, "Not priced with certainty", doubts, NULL);
    put_breakdown(page, BY_OBJECT, top, true);
    if (audit->replay.planned_rounds > 0)
        put_grid(page, false, "Replayed under other thresholds", gaps_grid(audit, arena), NULL);
    if (audit->replay.cacheable_uses > 0)
        put_grid(page, false, "Replayed under other cache sizes (an estimate)",
                 caches_grid(audit, arena), say_cache_advice(audit, arena));
    for (enum dimension by = 0; by < DIMENSIONS; by++)
        if (by != BY_OBJECT)
            put_breakdown(page, by, top, by == BY_INDEX || by == BY_AGENT);
}

void report_html(const struct audit *audit, size_t top, const char *title, struct text *out) {
    struct html_page page = {.audit = audit, .out = out};
    put_head(&page, title);
    text_puts(out, "<main>\n");
    put_figures(&page);
    put_warnings(&page);
    if (audit->replay.planned_rounds > 0)
        put_thresholds(&page);
    if (audit->total.requests > 0)
        put_traffic(&page);
    if (audit->usd > 0 && audit->replay.planned_rounds == 0)
        put_grid(&page, false, "What it paid for", cost_parts_grid(audit, &page.arena), NULL);
    if (audit->prediction.requests > 0)
        put_grid(&page, true, "Predicted through keyhole", forecasts_grid(audit, &page.arena),
                 say_forecast(audit, &page.arena));
    if (audit->findings.count > 0)
        put_findings(&page);
    if (audit->map.tally.calls > 1 || audit->map.tally.bytes_gap > 0)
        put_map(&page);
    if (audit->history.file_count > 0)
        put_files(&page, top);
    put_grids(&page, top);
    text_puts(out, "</main>\n<footer>");
    put_paragraph(&page, "prices", say_prices(audit, &page.arena));
    text_puts(out, "</footer></body></html>\n");
    out->failed |= page.arena.failed;
    arena_free(&page.arena);
}
