/* The little of protobuf that trailers and file info need. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

struct protobuf_field {
    uint64_t number;
    uint64_t value;     /* Of a varint. */
    struct bytes bytes; /* Of any other. */
};

/* False at the end of the message, or with `overrun` set if it is malformed. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

void protobuf_put_number(struct text *message, unsigned number, uint64_t value);
void protobuf_put_bytes(struct text *message, unsigned number, struct bytes value);

/* Appends a finished message after its length, and passes on its failure. */
void protobuf_put_delimited(struct text *out, const struct text *message);
