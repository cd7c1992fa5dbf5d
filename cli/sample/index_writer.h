/* Writes what one instant adds to one index: a base file or a log file for each file group. */
#pragma once

#include "cli/sample/timeline.h"
#include "seek/hfile/writer.h"

struct index_files {
    const char *folder; /* The table's. */
    const char *index;
    const char *id_prefix;
    unsigned groups;
    uint64_t instant;
    bool logs; /* Only groups that get a record or a delete get a log. */
    struct hfile_options layout;
};

struct index_writer;

/* Borrows `files`. */
struct index_writer *index_writer_new(const struct index_files *files, struct err *err);
void index_writer_free(struct index_writer *writer); /* Accepts NULL. */

/* Keys come in ascending order. This also checks `value` for failure, and empties it. */
bool index_writer_put(struct index_writer *writer, struct bytes key, struct text *value,
                      struct err *err);
bool index_writer_delete(struct index_writer *writer, struct bytes key, struct err *err);

/* Completes the files and adds them to `writes`. */
bool index_writer_finish(struct index_writer *writer, struct writes *writes, struct err *err);
