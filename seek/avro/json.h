/* Avro to JSON, in one pass and with no memory but the output. */
#pragma once

#include "base/text.h"
#include "seek/avro/schema.h"

/* Appends one bare datum as compact JSON: unions unwrapped, longs exact, bytes and fixed as
 * Base64, NaN and infinities as "NaN", "Infinity" and "-Infinity", logical types as they are
 * stored. If the root record's `key` field is empty, `row_key` is written in its place.
 * On failure `out` is as long as it was. */
bool avro_to_json(const struct avro_schema *schema, struct bytes datum, struct bytes row_key,
                  struct text *out, struct err *err);
