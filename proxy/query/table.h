/* Questions about a whole Hudi table, asked by its base path: `hudi=VERB`. This is what all verbs
 * share; verbs.c has each one's parameters and rows. */
#pragma once

#include "lake/hudi/catalog.h"
#include "proxy/query/answer.h"
#include "proxy/query/lines.h"

/* answer_start() for QUERY_TABLE. */
struct answer *table_query_start(struct store *store, const struct question *question,
                                 struct err *err);

/* The first member of each verb's state, which starts zeroed. */
struct table_query {
    struct answer answer;
    const struct verb *verb;
    const struct question *question;
    struct table_options options; /* The question's, with its pin. */
    struct table table;
    struct catalog catalog;
    struct lines lines;
    bool is_hfile; /* The format, in place of lines. */
    bool has_begun;
    bool has_ended;
    struct arena arena; /* For what is read before the table is opened. */
};

struct verb {
    const char *name;
    const char *parameters;  /* Those that it takes, each between spaces. */
    const char *csv_columns; /* NULL if it has no CSV form. */
    const char *(*more_csv_columns)(const struct table_query *); /* After a comma. May be NULL. */
    bool has_hfile_form;
    size_t size; /* Of its state. */
    bool (*start)(struct table_query *, struct err *);

    /* Appends at most one line, or one part of a long one. STEP_END may come with it. */
    enum step (*next)(struct table_query *, struct text *out, struct err *);
    void (*describe)(const struct table_query *, struct answer_facts *);
    void (*finish)(struct table_query *); /* Also if `start` failed or never ran. May be NULL. */
};

/* Whether the table has a commit after `as-of`, and the refusal of a query that cannot look back.
 */
bool table_query_looks_back(const struct table_query *query);
bool table_query_refuse_past(const struct table_query *query, struct err *err);

extern const struct verb partitions_verb, files_verb, locate_verb, records_verb, sync_verb;
