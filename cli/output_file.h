/* A file that a command writes: a path, an s3:// URL, or - for standard output. A path or an object
 * appears whole or not at all, and missing folders are made. */
#pragma once

#include <stdio.h>

#include "proxy/storage/storage.h"

/* Start it zeroed. */
struct output_file {
    const char *location;
    FILE *stream; /* A pipe or a device, or a temporary file that goes to one of the next two. */
    struct storage *storage;
    char *path;
};

/* Borrows `location` and `config`. A place that cannot be written fails here, as far as that can
 * be told without writing to it. Close the file after a failure too. */
bool output_file_open(struct output_file *file, const char *location,
                      const struct fetch_config *config, struct err *err);

/* Whether output_file_open() would succeed, for a file that is written after long work. */
bool output_file_check(const char *location, const struct fetch_config *config, struct err *err);

/* Takes a `struct output_file`, and fits `struct sink`. */
bool output_file_write(void *file, struct bytes bytes, struct err *err);

bool output_file_commit(struct output_file *file, struct err *err);
void output_file_close(struct output_file *file); /* Drops what was not committed. */
