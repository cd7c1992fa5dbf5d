/* What the store holds of one projection at one moment, and deleting what nobody needs of it. */
#pragma once

#include "lake/projection/project.h"

/* Start it zeroed. Free it after a failure too. */
struct store_contents {
    struct store *store; /* The target's, until the next contents are read. */
    struct listing files;
    bool *is_abandoned; /* For each file: no running build will publish it. */
    bool has_manifest;
    struct manifest *manifest; /* NULL if there is none, or if `problem` says what is wrong. */
    struct err problem;
    struct arena arena;
};

/* Lists the data files of any projection of the project's source. */
bool contents_list_files(struct store_contents *contents, struct project *project,
                         const char *projection, struct err *err);

/* Lists the files of the project's own projection, and then reads its manifest. */
bool contents_read(struct store_contents *contents, struct project *project, struct err *err);
void contents_free(struct store_contents *contents);

/* NULL if there is no such file. */
const struct listed *contents_file(const struct store_contents *contents, const char *name);
bool contents_hold(const struct store_contents *contents, const struct pinned_file *file);

/* Deletes files that have been retired for long enough, and abandoned ones that the manifest does
 * not name. */
bool contents_sweep(const struct store_contents *contents, struct project *project,
                    struct err *err);

/* Deletes the manifest and every file that a build wrote. */
bool contents_drop(const struct store_contents *contents, struct project *project, struct err *err);
