/* Builds small Hudi tables in a memory store, as s3://lake/t, and asks them questions.
 * Whatever goes wrong in these helpers fails the test. */
#pragma once

#include "proxy/query/table.h"
#include "tests/unit/support/check.h"
#include "tests/unit/support/memory_store.h"

struct table_fixture {
    struct memory_store *memory;
    unsigned version;
    struct table_options options;
    struct text body;    /* Of the last answer. */
    struct text headers; /* Its headers, as `name: value` lines. */
    struct arena arena;
};

/* A table of this version, with a comma list of indexes and more lines of properties. */
struct table_fixture *fixture_new(unsigned version, const char *indexes, const char *properties);
void fixture_free(struct table_fixture *fixture);

/* A string that lives as long as the fixture. */
#define fixture_printf(fixture, ...) arena_printf(&(fixture)->arena, __VA_ARGS__)

void fixture_put(struct table_fixture *fixture, const char *path, struct bytes content);

/* Completes a delta commit on both timelines, or on the metadata table's alone. */
void fixture_commit(struct table_fixture *fixture, const char *time, const char *body);
void fixture_metadata_commit(struct table_fixture *fixture, const char *time);

/* A record is "key" and its value; lists of them end with a NULL key. Values live in the fixture.
 */
struct entry {
    const char *key;
    struct bytes value;
};

/* `names` are separated by spaces. Each may end in `:size`, or start with `-` to be deleted. */
struct bytes record_of_files(struct table_fixture *fixture, const char *names);
struct bytes record_of_location(struct table_fixture *fixture, const char *partition,
                                const char *file_id);
struct bytes record_of_bloom_filter(struct table_fixture *fixture, const char *bits, bool deleted);

enum stats_kind { STATS_LOOSE, STATS_TIGHT, STATS_DELETED };
struct bytes record_of_stats(struct table_fixture *fixture, int64_t min, int64_t max, int64_t count,
                             enum stats_kind kind);

void append_hfile(struct text *out, const struct entry *entries);

/* Log blocks. `compacted` may be NULL. */
void append_data_block(struct text *log, const char *time, const char *compacted,
                       const struct entry *entries);
void append_delete_block(struct text *log, const char *time, const char *key);
void append_rollback_block(struct text *log, const char *time, const char *target);

/* Stores a log of an index's file group, and frees `log`. */
void fixture_put_log(struct table_fixture *fixture, const char *index, const char *file_id,
                     const char *time, struct text *log);

/* The same for a log of one data block. */
void fixture_put_records(struct table_fixture *fixture, const char *index, const char *file_id,
                         const char *time, const struct entry *entries);

/* Runs a query string within the store's current request. */
bool fixture_run(struct table_fixture *fixture, const char *query, struct err *err);

/* The same in a new request, which must succeed. Returns the body. */
const char *fixture_ask(struct table_fixture *fixture, const char *query);

void assert_contains(const char *text, const char *part);
