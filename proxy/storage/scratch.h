/* Temporary files in $TMPDIR. They have no names, so even a killed process leaves none behind. */
#pragma once

#include <stdio.h>

#include "lake/projection/workspace.h"

FILE *scratch_open(struct err *err); /* Release with fclose(). */
bool scratch_write(FILE *file, struct bytes bytes, struct err *err);

/* Finishes writing and goes back to the start. */
bool scratch_rewind(FILE *file, struct err *err);

/* Such a file in another folder: its descriptor, or -1 with errno set. */
int open_unnamed_file(const char *folder);

/* The same for lake/. A `struct scratch_file` is never defined: it is a stream under a name that
 * lake/ cannot call stdio with. */
extern const struct scratch_ops temporary_files;

static inline FILE *scratch_stream(struct scratch_file *file) {
    return (FILE *)file;
}
