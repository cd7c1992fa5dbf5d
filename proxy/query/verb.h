/* What query.c needs of each kind of table query, and what those share. */
#pragma once

#include "proxy/query/lines.h"
#include "lake/hudi/catalog.h"
#include "seek/selector.h"

/* The first member of each verb's state, which starts zeroed. */
struct query {
    struct answer answer;
    const struct verb *verb;
    const struct question *question;
    struct table_options options;
    struct table table;
    struct catalog catalog;
    struct lines lines;
    bool has_begun;
    bool has_ended;
};

struct verb {
    const char *name;
    const char *parameters;  /* Those that it takes, each between spaces. */
    const char *csv_columns; /* NULL if it has no CSV form. */
    size_t size;             /* Of its state. */
    bool (*start)(struct query *, struct err *);

    /* Appends at most one line, or one part of a long one. STEP_END may come with it. */
    enum step (*next)(struct query *, struct text *out, struct err *);
    void (*describe)(const struct query *, struct notes *);
    void (*finish)(struct query *); /* Also if `start` failed or never ran. May be NULL. */
};

extern const struct verb partitions_verb, files_verb, locate_verb, records_verb, sync_verb;

/* Reads `name=true` or `false`. A bare name is true. */
bool query_switch(const struct query *query, const char *name, bool *value, struct err *err);

/* The `partition` parameters, sorted. None if there are none. */
bool query_partitions(struct query *query, struct names *out, struct err *err);

/* table_exact_index(), minding `stale=ok`. */
const struct table_index *query_index(struct query *query, struct bytes name, struct err *err);

/* Which of a request's exact keys have been found. */
struct key_tally {
    const struct selector *keys;
    bool *is_found; /* For each key. */
    size_t found;
};

bool tally_open(struct key_tally *tally, struct query *query, const struct selector *keys,
                struct err *err);

static inline void tally_mark(struct key_tally *tally, size_t key) {
    tally->found += !tally->is_found[key];
    tally->is_found[key] = true;
}

/* Gives x-keyhole-keys-requested, -keys-found and -hint. */
void tally_describe(const struct key_tally *tally, const struct query *query, struct notes *notes);
