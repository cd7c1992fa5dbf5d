/* HTTP headers, held as params. Names match in any letter case. */
#pragma once

#include "base/params.h"

const char *header_get(const struct params *headers, const char *name); /* NULL if absent. */

/* Copies both. A NULL value adds nothing. Check the arena afterwards. */
void header_add(struct params *headers, struct arena *arena, const char *name, const char *value);

bool header_starts_with(struct bytes name, const char *prefix);

/* Whether a header of the origin's reply is meant for the client: not about one connection, and
 * not one that keyhole writes itself. */
bool header_is_relayed(struct bytes name);

/* Whether it describes the stored object, and so holds for every reply with any part of it. */
bool header_describes_object(struct bytes name);

/* The header that a parameter such as `response-content-type` replaces, or NULL. */
const char *header_overridden_by(struct bytes parameter);

/* Whether `query` replaces this header. */
bool header_is_overridden(struct bytes name, const struct params *query);
