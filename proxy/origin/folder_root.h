/* Files under one folder, and none outside it. These functions block. */
#pragma once

#include <sys/stat.h>

#include "base/err.h"

struct folder_root {
    char *path; /* Absolute, without links. */
    int fd;
};

/* Call folder_root_close() even after a failure. */
bool folder_root_open(struct folder_root *root, const char *path, struct err *err);
void folder_root_close(struct folder_root *root);

/* Opens bucket/key, following links only while they stay inside the root. `key` may be "".
 * Returns -1 and sets errno; ENOENT for anything outside and for names that no file can have. */
int folder_root_open_path(const struct folder_root *root, const char *bucket, const char *key,
                          struct stat *status);

/* Likewise, but needs no right to read it. False, with errno set, on failure. */
bool folder_root_stat(const struct folder_root *root, const char *bucket, const char *key,
                      struct stat *status);

/* Reports errno: a lack of rights is final, and anything else is worth another try. False. */
bool folder_failure(const char *verb, const char *bucket, const char *key, struct err *err);

struct folder_etag {
    char text[40];
};

/* Changes whenever the file does. Its `-1` tells clients that it is no MD5 of the content. */
struct folder_etag folder_etag(const struct stat *status);
