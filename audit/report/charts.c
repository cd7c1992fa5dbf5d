#include "audit/report/charts.h"

#include <math.h>
#include <stdio.h>

#include "audit/figures.h"
#include "audit/report/content.h"

/* The plot's edges within a chart of WIDTH by HEIGHT. */
enum { WIDTH = 540, HEIGHT = 240, LEFT = 100, RIGHT = 532, TOP = 28, BOTTOM = 214, GRID_LINES = 4 };

static void open_chart(struct text *out, const char *id, int width, int height, const char *label) {
    text_printf(out, "<svg id=\"%s\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", id,
                width, height, label);
}

static void put_label(struct text *out, const char *style, double x, double y, const char *text) {
    text_printf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">%s</text>\n", style, x, y, text);
}

/* Leaves a tooltip open, for the caller to fill in and close_box() to close. */
static void open_box(struct text *out, const char *style, double x, double y, double width,
                     double height) {
    text_printf(out,
                "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"><title>",
                style, x, y, width, height);
}

static void close_box(struct text *out) {
    text_puts(out, "</title></rect>\n");
}

/* The top of a grid that holds `most` and whose lines are round. */
static double round_scale(double most) {
    static const double steps[] = {1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10};
    double needed = most > 0 ? most / GRID_LINES : 1;
    double decade = pow(10, floor(log10(needed)));
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && steps[step] * decade < needed)
        step++;
    return steps[step] * decade * GRID_LINES;
}

static double height_of(double value, double scale) {
    return (BOTTOM - TOP) * value / scale;
}

/* A line's value is round, so the zeros that end it say nothing. */
static struct human axis_label(double usd) {
    struct human label = human_usd(usd);
    for (size_t len = strlen(label.text); usd < 0.01 && len > 2 && label.text[len - 1] == '0';)
        label.text[--len] = '\0';
    return label;
}

static void put_grid_lines(struct text *out, double scale) {
    for (int line = 0; line <= GRID_LINES; line++) {
        double value = scale * line / GRID_LINES, y = BOTTOM - height_of(value, scale);
        text_printf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>\n", LEFT, y, RIGHT);
        put_label(out, "end", LEFT - 8, y + 4, axis_label(value).text);
    }
}

/* 64K for 64KiB. The break-even hole of the prices is no round size, and is rounded. */
static struct human short_gap(const struct coalesce_rule *rule) {
    struct human label = coalesce_format_gap(rule);
    char *suffix = strstr(label.text, "iB");
    if (suffix)
        *suffix = '\0';
    else if (rule->mode == COALESCE_GAP && rule->gap > KIB)
        snprintf(label.text, sizeof label.text, rule->gap > MIB ? "%.0fM" : "%.0fK",
                 (double)rule->gap / (double)(rule->gap > MIB ? MIB : KIB));
    return label;
}

static void put_threshold(struct text *out, const struct replay *replay, size_t index,
                          double scale) {
    const struct replay_scenario *one = &replay->gaps.items[index];
    const struct tally *tally = &one->totals.tally;
    double slot = (double)(RIGHT - LEFT) / (double)replay->gaps.count;
    double x = LEFT + slot * (double)index, middle = x + slot / 2;
    double for_bytes = (double)tally->bytes_transferred / (double)GIB * replay->prices->per_gb;
    double top = BOTTOM - height_of(one->usd, scale),
           lower = height_of(one->usd - for_bytes, scale);

    bool is_cheapest = one == scenarios_cheapest(&replay->gaps);
    text_printf(out, "<g class=\"%s\">", is_cheapest || one->is_current ? "marked" : "unmarked");
    open_box(out, "calls", x + slot * 0.14, BOTTOM - lower, slot * 0.72, fmax(lower, 0));
    text_printf(out, "%s calls: %s", human_count(tally->calls).text,
                human_usd(one->usd - for_bytes).text);
    close_box(out);
    open_box(out, "bytes", x + slot * 0.14, top, slot * 0.72, height_of(for_bytes, scale));
    text_printf(out, "%s: %s", human_size(tally->bytes_transferred).text,
                human_usd(for_bytes).text);
    close_box(out);
    text_puts(out, "</g>");

    put_label(out, "middle tick", middle, BOTTOM + 17, short_gap(&one->rule).text);
    if (one->is_current)
        put_label(out, "middle current", middle, top - 6, "current");
    if (is_cheapest)
        put_label(out, "middle best", middle, top - (one->is_current ? 19 : 6), "best");
}

void chart_thresholds(const struct replay *replay, struct text *out) {
    double dearest = 0;
    for (size_t i = 0; i < replay->gaps.count; i++)
        dearest = fmax(dearest, replay->gaps.items[i].usd);
    double scale = round_scale(dearest);
    open_chart(out, "thresholds", WIDTH, HEIGHT, "Cost against threshold");
    put_grid_lines(out, scale);
    for (size_t i = 0; i < replay->gaps.count; i++)
        put_threshold(out, replay, i, scale);
    text_puts(out, "</svg>\n");
}

static void put_bin(struct text *out, const struct series *series, const struct prices *prices,
                    size_t index, double scale) {
    const struct totals *bin = series_bin(series, index);
    double slot = (double)(RIGHT - LEFT) / (double)max_u64(series_count(series), 12);
    struct cost_part parts[COST_PARTS];
    cost_parts_of(bin, prices, parts);
    double y = BOTTOM;
    for (size_t i = 0; i < COST_PARTS; i++) {
        if (parts[i].usd <= 0)
            continue;
        double height = height_of(parts[i].usd, scale);
        y -= height;
        open_box(out, parts[i].name, LEFT + slot * (double)index, y, slot * 0.82, height);
        text_printf(out, "%s: %s for %s, of %s for %s calls and %s",
                    format_iso_time(series_bin_start(series, index)).text,
                    human_usd(parts[i].usd).text, parts[i].name,
                    human_usd(totals_usd(bin, prices)).text, human_count(bin->tally.calls).text,
                    human_size(bin->tally.bytes_transferred).text);
        close_box(out);
    }
}

static struct timestamp time_label(uint64_t time) {
    struct timestamp label = format_iso_time(time);
    label.text[strlen("2013-05-24")] = ' ';
    label.text[strlen("2013-05-24 00:00:00")] = '\0';
    return label;
}

void chart_traffic(const struct series *series, const struct prices *prices, struct text *out) {
    size_t count = series_count(series);
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, totals_usd(series_bin(series, i), prices));
    double scale = round_scale(most);

    open_chart(out, "traffic", WIDTH, HEIGHT, "Cost over time");
    put_grid_lines(out, scale);
    for (size_t i = 0; i < count; i++)
        put_bin(out, series, prices, i, scale);
    put_label(out, "start", LEFT, BOTTOM + 17, time_label(series->first).text);
    put_label(out, "end", RIGHT, BOTTOM + 17, time_label(series->last).text);
    text_puts(out, "</svg>\n");
}

/* A label stands over its band, with room for the larger type of a narrow screen. */
enum { CELL_WIDTH = 3, MAP_WIDTH = MAP_CELLS * CELL_WIDTH, BAND_PITCH = 50, BAND_HEIGHT = 18 };

/* A cell with any bytes at all is painted, or small blocks could not be seen. */
static void put_band(struct text *out, const struct object_map *map, enum map_band band,
                     const char *name) {
    double y = (band + 1) * BAND_PITCH - BAND_HEIGHT;
    uint64_t total = 0;
    for (size_t cell = 0; cell < MAP_CELLS; cell++)
        total += map->cells[band][cell];
    put_label(out, "start", 0, y - 6, name);
    put_label(out, "end", MAP_WIDTH, y - 6, human_size(total).text);
    open_box(out, "unread", 0, y, MAP_WIDTH, BAND_HEIGHT);
    close_box(out);
    for (size_t first = 0, end; first < MAP_CELLS; first = end + 1) {
        uint64_t bytes = 0;
        for (end = first; end < MAP_CELLS && map->cells[band][end] > 0; end++)
            bytes += map->cells[band][end];
        if (end == first)
            continue;
        open_box(out, name, (double)(first * CELL_WIDTH), y, (double)((end - first) * CELL_WIDTH),
                 BAND_HEIGHT);
        text_printf(out, "%s near offset %s", human_size(bytes).text,
                    human_count(object_map_cell(map, first).start).text);
        close_box(out);
    }
}

void chart_object_map(const struct object_map *map, struct text *out) {
    enum { AXIS = BANDS * BAND_PITCH + 26 };
    open_chart(out, "map", MAP_WIDTH, AXIS + 4, "Where one request's bytes lie in an object");
    put_band(out, map, BAND_SELECTED, "selected");
    put_band(out, map, BAND_GAP, "gap");
    put_band(out, map, BAND_INDEX, "index");
    put_label(out, "start", 0, AXIS, "offset 0");
    put_label(out, "end", MAP_WIDTH, AXIS, human_size(map->size).text);
    text_puts(out, "</svg>\n");
}

static void put_ranges(struct text *out, const char *style, const struct ranges *ranges,
                       uint64_t size) {
    for (size_t i = 0; i < ranges->count; i++) {
        struct range range = range_overlap(ranges->items[i], (struct range){0, size});
        text_printf(
            out,
            "<i class=\"%s\" style=\"left:%.2f%%;width:%.2f%%\" title=\"%s at offset %s\"></i>",
            style, 100 * (double)range.start / (double)size,
            100 * (double)range_size(range) / (double)size, human_size(range_size(range)).text,
            human_count(range.start).text);
    }
}

void chart_file(const struct past *file, struct text *out) {
    if (file->size == UINT64_MAX || file->size == 0 || file->read.count == 0)
        return;
    text_puts(out, "<div class=\"strip\">");
    put_ranges(out, "once", &file->read, file->size);
    put_ranges(out, "again", &file->read_again, file->size);
    text_puts(out, "</div>");
}
