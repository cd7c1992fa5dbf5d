/* The selector that a request spells: the parameters key, key64, prefix, prefix64, from and to,
 * and a body of keys, one a line or as {"keys":[...],"prefixes":[...]}. */
#pragma once

#include "base/units.h"
#include "proxy/query/answer.h"
#include "seek/selector.h"

#define MAX_BODY_SIZE (64 * MIB)

static inline bool err_body_too_large(struct err *err) {
    return err_set(err, ERR_LIMIT, "the body is over the limit of %s: send fewer keys at once",
                   human_size(MAX_BODY_SIZE).text);
}

/* Whether any of those parameters is there. */
bool selector_is_asked(const struct params *params);

/* The same, or `lookup`, which stands for a list of keys that may be empty. */
bool keys_are_in(const struct params *params);

/* Adds them and the body to `selector`, within the limits on keys, and seals it. It borrows from
 * the question. The caller frees the selector, after a failure too. */
bool selector_from_question(struct selector *selector, struct store *store,
                            const struct question *question, struct err *err);
