/* A made-up table of trips, a partition a day. Every fact about it is a function of the seed and a
 * number, so no part of it has to be held in memory.
 *
 * Its history: load commits, each of which adds a run of data files; a compaction of the metadata
 * table; then change commits, each of which rewrites some files of one partition, moves record keys
 * into those and deletes other keys. */
#pragma once

#include <stdbool.h>

#include "base/util.h"

struct model {
    uint64_t seed;
    uint64_t partitions;
    uint64_t files; /* File f lies in partition f % partitions. */
    uint64_t keys;
    uint64_t changes; /* Of keys, in each change commit. */
    unsigned commits; /* Change commits, numbered from 1. */
    unsigned groups;  /* Of the record index. */
};

struct name {
    char text[96];
};

/* Instants, numbered from 0 in the order of their times. */

enum { FILES_PER_LOAD = 1000 };

uint64_t model_compaction(const struct model *model); /* Also the number of loads. */

/* Of a change commit. For commit 0, which stands for all loads, it is the compaction. */
static inline uint64_t model_instant(const struct model *model, unsigned commit) {
    return model_compaction(model) + commit;
}

uint64_t instant_milliseconds(uint64_t instant); /* Since 1970. */

/* The time so many seconds after the instant's, as a timeline writes it. */
struct name instant_name(uint64_t instant, unsigned seconds_later);

/* Partitions and files */

struct uuid {
    uint64_t high, low;
};

struct name uuid_name(struct uuid uuid);
struct name partition_name(uint64_t partition);

/* The partition that a change commit writes to. */
uint64_t model_changed_partition(const struct model *model, unsigned commit);

/* How many of a partition's files the commit writes, always the first; commit 0 writes all. */
uint64_t model_files_written(const struct model *model, uint64_t partition, unsigned commit);

static inline uint64_t model_file(const struct model *model, uint64_t partition, uint64_t nth) {
    return nth * model->partitions + partition;
}

struct uuid model_file_uuid(const struct model *model, uint64_t file);
struct name model_file_id(const struct model *model, uint64_t file);
struct name model_file_name(const struct model *model, uint64_t file, unsigned commit);
uint64_t model_file_size(const struct model *model, uint64_t file);

/* Statistics */

enum sample_column { COLUMN_TS, COLUMN_FARE, COLUMN_COUNT };

extern const char *const column_names[COLUMN_COUNT];
extern const char model_schema[]; /* Avro, as JSON. */

struct column_range {
    int64_t min, max; /* Milliseconds, or cents. */
    int64_t values;
};

struct column_range model_range(const struct model *model, uint64_t file,
                                enum sample_column column);

/* Record keys, which ascend with their numbers. */

struct placement {
    uint64_t key;
    uint64_t file;
    uint64_t instant;
    bool deleted;
};

struct name model_key(const struct model *model, uint64_t key);

/* What a commit does to its nth key, in ascending order. Commit 0 places every key. */
struct placement model_placement(const struct model *model, unsigned commit, uint64_t nth);

/* Where a key is after all commits. */
struct placement model_final_placement(const struct model *model, uint64_t key);
