/* Where projections are kept:
 *
 *   <table>/manifests/<projection>.json       replaced by each build, last of all
 *   <table>/data/<projection>/<file>.hfile    never changed
 *
 * One listing of the manifests tells a request what exists and whether it has changed. */
#pragma once

#include "lake/hudi/names.h"
#include "lake/projection_usage.h"

#define MANIFEST_SUFFIX ".json"

/* The following live in `arena`, and are NULL if it has no memory. Folders end with a slash. */

/* `record_index`, or with fields `record_index@partition,file_id`. */
const char *projection_name(struct bytes index, const struct names *by, struct arena *arena);

const char *manifests_folder(const struct projection_store *place, struct arena *arena);
const char *manifest_key(const struct projection_store *place, const char *projection,
                         struct arena *arena);
const char *data_folder(const struct projection_store *place, const char *projection,
                        struct arena *arena);
