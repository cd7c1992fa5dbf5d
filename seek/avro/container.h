/* Avro object container files, as Hudi's timeline holds them: one record, uncompressed. */
#pragma once

#include "base/text.h"

bool avro_is_container(struct bytes file);

/* Appends the file's record as JSON, in the form of avro_to_json(). */
bool avro_container_to_json(struct bytes file, struct text *out, struct err *err);
