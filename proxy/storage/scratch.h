/* Temporary files in $TMPDIR. They have no names, so even a killed process leaves none behind. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "base/err.h"

FILE *scratch_open(struct err *err); /* Release with fclose(). */
bool scratch_write(FILE *file, struct bytes bytes, struct err *err);

/* Finishes writing and goes back to the start. */
bool scratch_rewind(FILE *file, struct err *err);

bool scratch_read(FILE *file, void *out, size_t size, struct err *err); /* All of `size`. */

/* Such a file in another folder: its descriptor, or -1 with errno set. */
int open_unnamed_file(const char *folder);
