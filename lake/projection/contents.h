/* What the store holds of one projection at one moment, and clearing what nobody needs of it. */
#pragma once

#include "lake/projection/project.h"
#include "lake/projection/manifest.h"

/* Start it zeroed. Free it after a failure too. */
struct stock {
    struct listing files;
    bool *is_abandoned; /* For each file: no running build will publish it. */
    bool has_manifest;
    struct manifest *manifest; /* NULL if there is none, or if `problem` says what is wrong. */
    struct err problem;
    struct arena arena;
};

bool stock_list_files(struct stock *stock, struct project *project, const char *projection,
                      struct err *err);

/* The files of the project's own projection, and then its manifest. */
bool stock_take(struct stock *stock, struct project *project, struct err *err);
void stock_free(struct stock *stock);

const struct listed *stock_file(const struct stock *stock, const char *name); /* Or NULL. */
bool stock_holds(const struct stock *stock, const struct pinned_file *file);

/* Deletes files that have been retired for long enough, and abandoned ones that the manifest does
 * not name. */
bool stock_sweep(const struct stock *stock, struct project *project, struct err *err);
