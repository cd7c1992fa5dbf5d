#include "audit/report/charts.h"

#include <math.h>

#include "audit/figures.h"
#include "audit/report/content.h"

/* The plot's edges within a chart of WIDTH by HEIGHT. */
enum { WIDTH = 540, HEIGHT = 240, LEFT = 72, RIGHT = 532, TOP = 28, BOTTOM = 214, GRID_LINES = 4 };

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

/* The top of a grid that holds `most` and whose lines are round multiples of `unit`. */
static double round_scale(double most, double unit) {
    static const double steps[] = {1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10};
    double needed = most > 0 ? most / unit / GRID_LINES : 1;
    double decade = pow(10, floor(log10(needed)));
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && steps[step] * decade < needed)
        step++;
    return steps[step] * decade * unit * GRID_LINES;
}

static double height_of(double value, double scale) {
    return (BOTTOM - TOP) * value / scale;
}

static struct human size_label(double bytes) {
    return human_size(bytes < 0x1p63 ? (uint64_t)bytes : UINT64_MAX);
}

static void put_grid_lines(struct text *out, double scale, struct human (*label)(double)) {
    for (int line = 0; line <= GRID_LINES; line++) {
        double value = scale * line / GRID_LINES, y = BOTTOM - height_of(value, scale);
        text_printf(out, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>\n", LEFT, y, RIGHT);
        put_label(out, "end", LEFT - 8, y + 4, label(value).text);
    }
}

/* 64K for 64KiB, as the flag also takes it. */
static struct human short_gap(const struct coalesce_rule *rule) {
    struct human label = coalesce_format_gap(rule);
    char *suffix = strstr(label.text, "iB");
    if (suffix)
        *suffix = '\0';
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

    put_label(out, "middle", middle, BOTTOM + 17, short_gap(&one->rule).text);
    if (one->is_current)
        put_label(out, "middle current", middle, top - 6, "current");
    if (is_cheapest)
        put_label(out, "middle best", middle, top - (one->is_current ? 19 : 6), "best");
}

void chart_thresholds(const struct replay *replay, struct text *out) {
    double dearest = 0;
    for (size_t i = 0; i < replay->gaps.count; i++)
        dearest = fmax(dearest, replay->gaps.items[i].usd);
    double scale = round_scale(dearest, 1);
    open_chart(out, "thresholds", WIDTH, HEIGHT, "Cost against threshold");
    put_grid_lines(out, scale, human_usd);
    for (size_t i = 0; i < replay->gaps.count; i++)
        put_threshold(out, replay, i, scale);
    text_puts(out, "</svg>\n");
}

static void put_bin(struct text *out, const struct series *series, size_t index, double scale) {
    const struct totals *bin = series_bin(series, index);
    double slot = (double)(RIGHT - LEFT) / (double)max_u64(series_count(series), 12);
    struct byte_use uses[BYTE_USES];
    byte_uses_of(bin, uses);
    double y = BOTTOM;
    for (size_t i = 0; i < BYTE_USES; i++) {
        if (uses[i].bytes == 0)
            continue;
        double height = height_of((double)uses[i].bytes, scale);
        y -= height;
        open_box(out, uses[i].name, LEFT + slot * (double)index, y, slot * 0.82, height);
        text_printf(out, "%s: %s %s of %s in %s calls",
                    format_iso_time(series_bin_start(series, index)).text,
                    human_size(uses[i].bytes).text, uses[i].name,
                    human_size(bin->tally.bytes_transferred).text,
                    human_count(bin->tally.calls).text);
        close_box(out);
    }
}

static struct timestamp time_label(uint64_t time) {
    struct timestamp label = format_iso_time(time);
    label.text[strlen("2013-05-24")] = ' ';
    label.text[strlen("2013-05-24 00:00:00")] = '\0';
    return label;
}

void chart_traffic(const struct series *series, struct text *out) {
    size_t count = series_count(series);
    double most = 0, unit = 1;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, (double)series_bin(series, i)->tally.bytes_transferred);
    while (most / GRID_LINES >= unit * 1024)
        unit *= 1024;
    double scale = round_scale(most, unit);

    open_chart(out, "traffic", WIDTH, HEIGHT, "Bytes transferred over time");
    put_grid_lines(out, scale, size_label);
    for (size_t i = 0; i < count; i++)
        put_bin(out, series, i, scale);
    put_label(out, "start", LEFT, BOTTOM + 17, time_label(series->first).text);
    put_label(out, "end", RIGHT, BOTTOM + 17, time_label(series->last).text);
    text_puts(out, "</svg>\n");
}

enum { MAP_WIDTH = 1110, MAP_LEFT = 150, CELL_WIDTH = 3, BAND_PITCH = 26, BAND_HEIGHT = 20 };

/* A cell with any bytes at all is painted, or small blocks could not be seen. */
static void put_band(struct text *out, const struct object_map *map, enum map_band band,
                     const char *name) {
    double y = band * BAND_PITCH;
    uint64_t total = 0;
    for (size_t cell = 0; cell < MAP_CELLS; cell++)
        total += map->cells[band][cell];
    put_label(out, "start", 0, y + 14, name);
    put_label(out, "end", MAP_LEFT - 12, y + 14, human_size(total).text);
    open_box(out, "unread", MAP_LEFT, y, MAP_CELLS * CELL_WIDTH, BAND_HEIGHT);
    close_box(out);
    for (size_t first = 0, end; first < MAP_CELLS; first = end + 1) {
        uint64_t bytes = 0;
        for (end = first; end < MAP_CELLS && map->cells[band][end] > 0; end++)
            bytes += map->cells[band][end];
        if (end == first)
            continue;
        open_box(out, name, (double)(MAP_LEFT + first * CELL_WIDTH), y,
                 (double)((end - first) * CELL_WIDTH), BAND_HEIGHT);
        text_printf(out, "%s near offset %s", human_size(bytes).text,
                    human_count(object_map_cell(map, first).start).text);
        close_box(out);
    }
}

void chart_object_map(const struct object_map *map, struct text *out) {
    enum { AXIS = BANDS * BAND_PITCH + 10 };
    open_chart(out, "map", MAP_WIDTH, AXIS + 4, "Where one request's bytes lie in an object");
    put_band(out, map, BAND_SELECTED, "selected");
    put_band(out, map, BAND_GAP, "gap");
    put_band(out, map, BAND_INDEX, "index");
    put_label(out, "start", MAP_LEFT, AXIS, "0");
    put_label(out, "end", MAP_WIDTH, AXIS, human_size(map->size).text);
    text_puts(out, "</svg>\n");
}
