/* A question is a query as a client or a command spells it. Its answer is a body that is produced
 * in order, at its reader's pace. Between two steps an answer holds no thread, and the next step
 * may run on another one. */
#pragma once

#include "base/params.h"
#include "base/step.h"
#include "base/text.h"
#include "proxy/query/facts.h"

enum query_kind { QUERY_NONE, QUERY_LOOKUP, QUERY_TABLE, QUERY_DATASET };

/* All of it is borrowed and outlives the answer. Parameters that are not the answer's own are
 * ignored. */
struct question {
    enum query_kind kind;
    const char *bucket;
    const char *key; /* The HFile, the table's base path or the dataset's prefix. */
    const struct params *params;
    struct bytes body; /* Keys that were POSTed. */
    bool has_body;
    bool body_is_json;
    bool is_for_program; /* It is a virtual object, which S3 clients read and people do not. */
    const struct table_options *table; /* For every kind but a lookup. */
};

struct answer;

struct answer_ops {
    enum step (*next)(struct answer *, struct text *out, struct err *);
    void (*describe)(const struct answer *, struct answer_facts *); /* They start zeroed. */
    void (*free)(struct answer *);
};

struct answer {
    const struct answer_ops *ops;
    const char *content_type;
};

/* The kind of query that the parameters turn a GET into, if any. */
enum query_kind query_kind_of(const struct params *params);

/* Borrows the store and the question. The caller has checked that the client may read the object,
 * or all that lies under the base path. */
struct answer *answer_start(struct store *store, const struct question *question, struct err *err);

/* Appends the next part of the body to `out`: about ANSWER_STEP bytes, fewer or none, or more for
 * one large record. STEP_END may come with the last bytes. */
enum { ANSWER_STEP = 64 * 1024 };
static inline enum step answer_next(struct answer *answer, struct text *out, struct err *err) {
    return answer->ops->next(answer, out, err);
}

/* The facts as they stand so far. They point into the answer. */
static inline struct answer_facts answer_describe(const struct answer *answer) {
    struct answer_facts facts = {0};
    answer->ops->describe(answer, &facts);
    return facts;
}

static inline void answer_free(struct answer *answer) {
    if (answer)
        answer->ops->free(answer);
}
