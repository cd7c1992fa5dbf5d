/* The JSON Lines form of a record. */
#pragma once

#include "base/text.h"

struct avro_schema;

/* Appends `"name":"text"`, or `"name_base64":"..."` for bytes that are not UTF-8. */
void json_bytes_member(struct text *out, const char *name, struct bytes value);

/* Appends {"key":...,"value":...} and a newline. Without a schema the value is text. */
bool record_to_json(const struct avro_schema *schema, struct bytes key, struct bytes value,
                    struct text *out, struct err *err);
