/* A file or pipe that only ever gains whole lines, even when the disk fills. One thread at a
 * time, which should block SIGPIPE and SIGXFSZ. */
#pragma once

#include "base/text.h"

struct line_file {
    int fd;
    bool is_regular;
    bool is_begun;
    struct text owed; /* The rest of a line whose start could not be taken back. */
};

bool line_file_open(struct line_file *file, const char *path, struct err *err);
void line_file_close(struct line_file *file);

/* Removes what it writes from the front of `*lines`. It is false, with `errno` set, if any are
 * left; EAGAIN means that a pipe's reader took nothing for a second. */
bool line_file_write(struct line_file *file, struct bytes *lines);
