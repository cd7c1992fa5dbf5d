/* A temporary folder with one bucket, served as S3 on loopback by a child process, whose
 * allocations never fail. Open it before there are other threads. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#define LAKE_PLAIN "data.bin"                     /* Is never cached. */
#define LAKE_HFILE "h/.hoodie/metadata/i/x.hfile" /* Is. It has the keys k0000 to k1999. */
#define LAKE_TABLE "t"                            /* See sample_table.h. */
#define LAKE_DATASET "d" /* Two CSV files. The older is projected, in one bucket. */

struct lake {
    char folder[256];
    char bucket[8];
    char url[64];
    char echo_url[64];          /* Of the same process: see echo.h. */
    char projections[PATH_MAX]; /* Of the record index, in key order and by partition, a log behind.
                                 */
    unsigned renames;
    pid_t server;
    int lifeline; /* The server stops when this is closed. */
};

void lake_open(struct lake *lake);
void lake_close(struct lake *lake);

/* Gives the bucket a new name of the same length, under which nothing is cached yet. Its
 * table keeps its projections. */
void lake_rename(struct lake *lake);
