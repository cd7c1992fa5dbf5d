/* The timelines of a generated table. */
#pragma once

#include "base/text.h"
#include "cli/sample/model.h"

/* The files that a commit wrote, those of one partition next to each other. Start it zeroed. */
struct writes {
    struct text encoded;
    struct name partition; /* Of the latest. */
};

void writes_add(struct writes *writes, const char *partition, const char *file_id,
                const char *file_name, uint64_t size);

enum sample_action {
    DATA_COMMIT,
    METADATA_COMMIT, /* The deltacommit that mirrors a data commit. */
    METADATA_COMPACTION,
};

/* Writes a completed instant with its pending files, which Hudi leaves behind. Frees `writes`. */
bool timeline_add(const char *folder, uint64_t instant, enum sample_action action,
                  struct writes *writes, struct err *err);
