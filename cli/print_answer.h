/* Runs a lookup or a table query for a command: the body goes to standard output, and progress and
 * the cost to standard error. */
#pragma once

#include "cli/storage.h"
#include "proxy/query/answer.h"

struct asking {
    enum query_kind kind;
    const struct params *params;
    bool is_aligned; /* JSON Lines are shown as columns. */

    /* Called once the answer is whole, to say what its body does not. */
    void (*report)(struct asking *, const struct answer_facts *);
};

/* Asks about the storage's location. If that changes before anything is printed, it starts again,
 * twice at most. */
bool print_answer(struct storage *storage, struct asking *asking, struct err *err);
