/* A table of strings that a terminal and a web page both show. The first column holds names; the
 * others hold figures. Set `arena`, which owns everything and remembers any failure. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum { MOST_COLUMNS = 8 };

struct grid_row {
    struct grid_row *next;
    struct bytes name;
    const char *figures[MOST_COLUMNS];
    size_t count;
    const char *note; /* A word or two after the name, or NULL. */
    double share;     /* From 0 to 1: the length of its bar on a page. */
};

struct grid {
    struct arena *arena;
    struct grid_row *heading, *last; /* The first row added is the heading. */
};

/* Copies the figures and borrows the rest. */
#define grid_add(grid, name, note, share, ...)                                                     \
    grid_add_row((grid), (name), (note), (share), (const char *[]){__VA_ARGS__, NULL})
void grid_add_row(struct grid *grid, struct bytes name, const char *note, double share,
                  const char *const *figures);

/* Names go last on a terminal, where they may be of any length. */
void grid_write_text(const struct grid *grid, struct text *out);
void grid_write_markdown(const struct grid *grid, struct text *out); /* Only for our own names. */
void grid_write_html(const struct grid *grid, struct text *out);
