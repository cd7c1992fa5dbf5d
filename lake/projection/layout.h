/* Where projections are kept:
 *
 *   <table>/manifests/<projection>.json       replaced by each build, last of all
 *   <table>/data/<projection>/<file>.hfile    never changed
 *
 * One listing of the manifests tells a request what exists and whether it has changed. */
#pragma once

#include "base/names.h"
#include "lake/projection_usage.h"

#define MANIFEST_SUFFIX ".json"
#define LEASE_SUFFIX "-lease"

/* The following live in `arena`, and are NULL if it has no memory. Folders end with a slash. */

/* `record_index`, with fields `record_index@partition,file_id`, and with buckets `csv@x,y@16`. */
const char *projection_name(struct bytes index, const struct names *by, unsigned buckets,
                            struct arena *arena);

const char *manifests_folder(const struct projection_store *place, struct arena *arena);
const char *manifest_key(const struct projection_store *place, const char *projection,
                         struct arena *arena);
const char *data_folder(const struct projection_store *place, const char *projection,
                        struct arena *arena);

/* Which build wrote a file. The file's name says so, which lets a later build tell, without a lock,
 * what a dead one left behind from what a running one has yet to publish:
 *
 *   <started>-<machine>-<process>-<number>.hfile
 *   <started>-<machine>-<process>-lease */
struct build_id {
    uint64_t started; /* Milliseconds since 1970. */
    uint64_t machine; /* A hash of the scope in which `process` means something. */
    uint64_t process;
};

const char *data_file_name(const struct build_id *build, uint64_t number, struct arena *arena);
const char *lease_key(const struct projection_store *place, const char *projection,
                      const struct build_id *build, struct arena *arena);

/* False for a name of any other form. */
bool build_of_data_file(struct bytes name, struct build_id *out);

bool build_id_equal(const struct build_id *a, const struct build_id *b);
