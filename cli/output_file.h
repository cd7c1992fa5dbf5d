/* A file that a command writes: a path, an s3:// URL, or - for standard output. A path or an object
 * appears whole or not at all, and missing folders are made. */
#pragma once

#include <stdio.h>

#include "cli/storage.h"

/* Start it zeroed. */
struct output_file {
    const char *location;
    FILE *stream;
    struct storage
        *storage; /* Where `stream`, a temporary file, goes. NULL for a pipe or device. */
    struct text key;
};

/* Borrows `location` and `config`. */
bool output_file_open(struct output_file *file, const char *location,
                      const struct fetch_config *config, struct err *err);

/* Takes a `struct output_file`, and fits `struct sink`. */
bool output_file_write(void *file, struct bytes bytes, struct err *err);

bool output_file_commit(struct output_file *file, struct err *err);
void output_file_close(struct output_file *file); /* Drops what was not committed. */
