/* The folder that a table is generated in. Paths are relative to it. */
#pragma once

#include <stdio.h>

#include "base/text.h"

/* Creates the folder, and refuses one that holds anything: the result would be two tables mixed. */
bool output_claim(const char *folder, struct err *err);

struct output {
    FILE *file; /* NULL unless open. */
    char *path;
};

/* Creates the folders on the way. Call output_close() even if it fails. */
bool output_open(struct output *output, const char *folder, const char *path, struct err *err);

bool output_write(void *output, struct bytes bytes, struct err *err); /* Suits `struct sink`. */
bool output_close(struct output *output, struct err *err);

/* Writes a whole file, unless `content` has failed. */
bool output_put(const char *folder, const char *path, const struct text *content, struct err *err);
