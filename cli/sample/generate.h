/* Writes a whole generated table. */
#pragma once

#include "cli/sample/model.h"
#include "seek/hfile/writer.h"

struct table_plan {
    const char *folder;
    struct model model;
    struct hfile_options layout;
    bool stats; /* Write column_stats and partition_stats. */
};

#define SAMPLE_KEYS_FILE "sample-keys.csv"

/* SAMPLE_KEYS_FILE gets up to `sample_keys` of the table's keys, with their locations. */
bool generate_table(const struct table_plan *plan, uint64_t sample_keys, struct err *err);
