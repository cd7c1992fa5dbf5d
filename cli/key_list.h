/* Keys from a file, for commands: one a line, or a column of a CSV export. */
#pragma once

#include "base/params.h"
#include "cli/command.h"
#include "proxy/query/facts.h"

struct key_list {
    const char *path;   /* NULL if none was given; - is standard input. */
    const char *column; /* A name in the header, or a number from 1. NULL for a plain list. */
};

extern const struct flag key_list_flags[]; /* --keys and --key-column, for a struct key_list. */

/* Adds each key of the list, if there is one, to `params` as a parameter called `name`. It warns on
 * standard error of what looks like a mistake. */
bool key_list_read(const struct key_list *list, const char *name, struct params *params,
                   struct arena *arena, struct err *err);

/* Says on standard error how many keys were found, if any were asked for. If none was, it shows the
 * first as it was parsed, since that is usually why. */
void key_list_report(const struct answer_facts *facts, const struct params *params);
