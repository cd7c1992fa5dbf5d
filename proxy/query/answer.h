/* An answer is a body that is produced in order, at its reader's pace. Between two steps it holds
 * no thread, and the next step may run on another one. */
#pragma once

#include "base/params.h"
#include "base/text.h"
#include "seek/store.h"

/* What a lookup or a table query is given, by the proxy or by a command. All of it is borrowed
 * and outlives the answer. Parameters that are not the answer's own are ignored. */
struct question {
    const char *bucket;
    const char *key; /* The HFile, or the table's base path. */
    const struct params *params;
    struct bytes body; /* Keys that were POSTed or read from a file. */
    bool has_body;
    bool body_is_json;
};

enum step { STEP_MORE, STEP_END, STEP_FAILED };

/* Receives one response header. */
struct notes {
    void (*add)(struct notes *, const char *name, const char *value);
};

struct answer;

struct answer_ops {
    enum step (*next)(struct answer *, struct text *out, struct err *);
    void (*describe)(const struct answer *, struct notes *);
    void (*free)(struct answer *);
};

struct answer {
    const struct answer_ops *ops;
    const char *content_type;
};

/* Appends the next part of the body to `out`: about ANSWER_STEP bytes, fewer or none, or more for
 * one large record. STEP_END may come with the last bytes. Only STEP_FAILED sets `err`. */
enum { ANSWER_STEP = 64 * 1024 };
static inline enum step answer_next(struct answer *answer, struct text *out, struct err *err) {
    return answer->ops->next(answer, out, err);
}

/* Gives the answer's own headers, such as x-keyhole-keys-found, as they stand so far. */
static inline void answer_describe(const struct answer *answer, struct notes *notes) {
    answer->ops->describe(answer, notes);
}

static inline void answer_free(struct answer *answer) {
    if (answer)
        answer->ops->free(answer);
}
