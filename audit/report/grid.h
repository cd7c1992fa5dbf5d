/* A table of strings that a terminal and a web page both show. The first column holds names; the
 * others hold figures. Set `arena`, which owns everything and remembers any failure. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum { MOST_COLUMNS = 8 };

struct sheet_row {
    struct sheet_row *next;
    struct bytes name;
    const char *figures[MOST_COLUMNS];
    size_t count;
    const char *note; /* A word or two after the name, or NULL. */
    double share;     /* From 0 to 1: the length of its bar on a page. */
};

struct sheet {
    struct arena *arena;
    struct sheet_row *heading, *last; /* The first row added is the heading. */
};

/* Copies the figures and borrows the rest. */
#define sheet_add(sheet, name, note, share, ...)                                                   \
    sheet_add_row((sheet), (name), (note), (share), (const char *[]){__VA_ARGS__, NULL})
void sheet_add_row(struct sheet *sheet, struct bytes name, const char *note, double share,
                   const char *const *figures);

/* Names go last on a terminal, where they may be of any length. */
void sheet_write_text(const struct sheet *sheet, struct text *out);
void sheet_write_html(const struct sheet *sheet, struct text *out);
