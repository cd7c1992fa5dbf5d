/* Runs a lookup or a table query for a command: the body goes to standard output, and progress to
 * standard error. */
#pragma once

#include "cli/storage.h"

struct asking {
    struct answer *(*start)(void *context, struct store *, const struct question *, struct err *);
    void *context;
    const struct params *params;
    struct notes *notes; /* Given the answer's headers once it is whole. */
};

/* Asks about the storage's location. If that changes before anything is printed, it starts again,
 * twice at most. */
bool print_answer(struct storage *storage, const struct asking *asking, struct err *err);
