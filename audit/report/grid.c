#include "audit/report/grid.h"

#include <assert.h>

#include "base/escape.h"

void grid_add_row(struct grid *grid, struct bytes name, const char *note, double share,
                  const char *const *figures) {
    struct grid_row *row = arena_alloc(grid->arena, 1, sizeof *row);
    if (!row)
        return;
    *row = (struct grid_row){.name = name, .note = note, .share = share};
    for (; *figures; figures++) {
        assert(row->count < MOST_COLUMNS);
        const char *copy = arena_string(grid->arena, bytes_str(*figures));
        row->figures[row->count++] = copy ? copy : "";
    }
    *(grid->last ? &grid->last->next : &grid->heading) = row;
    grid->last = row;
}

void grid_write_text(const struct grid *grid, struct text *out) {
    size_t widths[MOST_COLUMNS] = {0};
    for (const struct grid_row *row = grid->heading; row; row = row->next)
        for (size_t i = 0; i < row->count; i++)
            widths[i] = max_u64(widths[i], strlen(row->figures[i]));

    for (const struct grid_row *row = grid->heading; row; row = row->next) {
        for (size_t i = 0; i < row->count; i++)
            text_printf(out, "  %*s", (int)widths[i], row->figures[i]);
        text_puts(out, "  ");
        text_printable(out, row->name);
        if (row->note)
            text_printf(out, "  <- %s", row->note);
        text_putc(out, '\n');
    }
}

void grid_write_markdown(const struct grid *grid, struct text *out) {
    for (const struct grid_row *row = grid->heading; row; row = row->next) {
        text_printf(out, "| %.*s |", BYTES_ARG(row->name));
        for (size_t i = 0; i < row->count;
             i++) /* Text between two dollar signs would be a formula. */
            text_printf(out, " %s%s |", row->figures[i][0] == '$' ? "\\" : "", row->figures[i]);
        if (row == grid->heading) {
            text_puts(out, "\n|---|");
            for (size_t i = 0; i < row->count; i++)
                text_puts(out, "---:|");
        }
        text_putc(out, '\n');
    }
}

static void put_html_name(const struct grid_row *row, struct text *out) {
    text_printf(out, "<td style=\"--share:%.1f%%\"><span>", 100 * row->share);
    text_xml(out, row->name);
    text_puts(out, "</span>");
    if (row->note)
        text_printf(out, " <em>%s</em>", row->note);
    text_puts(out, "</td>");
}

void grid_write_html(const struct grid *grid, struct text *out) {
    text_puts(out, "<div class=\"scroll\"><table>\n");
    for (const struct grid_row *row = grid->heading; row; row = row->next) {
        const char *tag = row == grid->heading ? "th" : "td";
        text_puts(out, "<tr>");
        if (row == grid->heading)
            text_printf(out, "<th>%.*s</th>", BYTES_ARG(row->name));
        else
            put_html_name(row, out);
        for (size_t i = 0; i < row->count; i++)
            text_printf(out, "<%s>%s</%s>", tag, row->figures[i], tag);
        text_puts(out, "</tr>\n");
    }
    text_puts(out, "</table></div>\n");
}
