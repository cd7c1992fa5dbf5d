/* Why keys found nothing. An empty answer is no error, so a mistake in them would pass in silence.
 */
#pragma once

#include "base/names.h"
#include "seek/selector.h"

struct question;

/* Zeroed, it has nothing to say. */
struct key_hint {
    const struct bytes *first_key; /* As it was read. Set only if no key was found. */
    const char *cause;
    const struct names *key_fields; /* Of a table whose keys are `a:1,b:2`. */
};

/* Call once the answer has ended. `key_fields` may be NULL. The hint borrows from the arguments. */
void keys_hint(const struct question *question, const struct key_tally *tally,
               const struct names *key_fields, struct key_hint *hint);

struct hint_text {
    char text[512]; /* Empty if there is nothing to say. */
};
struct hint_text hint_to_text(const struct key_hint *hint);
