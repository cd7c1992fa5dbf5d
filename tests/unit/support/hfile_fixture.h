/* Records to put in HFiles, and a naive way to select them, against which a seek is checked. */
#pragma once

#include "seek/hfile/seek.h"
#include "seek/hfile/writer.h"
#include "tests/unit/support/check.h"
#include "tests/unit/support/memory_store.h"

#define FILE_KEY "index.hfile"

/* Start it zeroed. */
struct records {
    ARRAY_OF(struct record);
    struct arena arena;
};

void records_add(struct records *records, struct bytes key, struct bytes value); /* Copies. */
void records_free(struct records *records);

/* key-000000, key-000002 and so on, so that the odd ones are absent. Values have 100 bytes. */
struct records even_records(size_t count);

/* Each element selects keys; a query is their union. */
struct term {
    enum term_kind { TERM_KEY, TERM_PREFIX, TERM_RANGE, TERM_FROM } kind;
    struct bytes key, to;
};

#define KEY(literal) ((struct term){TERM_KEY, BYTES(literal), {0}})
#define PREFIX(literal) ((struct term){TERM_PREFIX, BYTES(literal), {0}})

struct selector selector_of(const struct term *terms, size_t count);

/* Cmocka's setup and teardown of a `struct memory_store` as the test's state. */
int with_store(void **state);
int without_store(void **state);
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, with_store, without_store)

/* With keyhole's writer: appended to `out`, or stored under FILE_KEY. */
void write_records(const struct records *records, const struct hfile_options *options,
                   struct text *out);
void put_records(struct memory_store *memory, const struct records *records,
                 const struct hfile_options *options);

/* Runs a seek of FILE_KEY as a new request, and appends what it gives. */
bool seek_terms(struct memory_store *memory, const struct term *terms, size_t count,
                enum seek_order order, struct records *found, struct err *err);

/* `found` is exactly those of `all` that the terms select, judged one by one. */
void assert_selected(const struct records *found, const struct records *all,
                     const struct term *terms, size_t count);

/* Both of the above, in file order. */
void assert_seek_finds(struct memory_store *memory, const struct records *all,
                       const struct term *terms, size_t count);

/* A seek of FILE_KEY for one term fails so. */
void assert_seek_fails(struct memory_store *memory, struct term term, enum err_kind kind,
                       const char *words);
