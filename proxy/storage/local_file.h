/* Files on this machine that appear whole or not at all. Folders on the way are made as needed. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"

/* Copies from the start of the file `fd`. A killed writer leaves only PATH.PID.tmp. */
bool local_file_put(const char *path, int fd, uint64_t size, struct err *err);

/* Whether local_file_put() could succeed now, room aside. It leaves nothing behind. */
bool local_file_check(const char *path, struct err *err);

/* A failure shows when the file is created. */
void make_parent_folders(const char *path);

/* `path` less the last segments that do not exist. Empty stands for the working folder. */
struct bytes existing_part(struct bytes path);
