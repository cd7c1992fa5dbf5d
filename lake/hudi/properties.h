/* Java properties files. */
#pragma once

#include "base/params.h"

/* Adds the file's entries, unescaped and as UTF-8, to `out`. */
bool properties_parse(struct bytes file, struct arena *arena, struct params *out, struct err *err);

/* The last value given to `name`, without surrounding space; empty if there is none. */
struct bytes properties_get(const struct params *properties, const char *name);
