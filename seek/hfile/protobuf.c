#include "seek/hfile/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };
enum { WIRE_TYPE_BITS = 3 };

bool protobuf_next(struct cursor *message, struct protobuf_field *field) {
    if (message->overrun || message->rest.len == 0)
        return false;
    uint64_t tag = cursor_varint(message);
    *field = (struct protobuf_field){.number = tag >> WIRE_TYPE_BITS};
    switch (tag & ((1 << WIRE_TYPE_BITS) - 1)) {
    case WIRE_VARINT:
        field->value = cursor_varint(message);
        break;
    case WIRE_BYTES:
        field->bytes = cursor_take(message, cursor_varint(message));
        break;
    case WIRE_FIXED64:
        field->bytes = cursor_take(message, sizeof(uint64_t));
        break;
    case WIRE_FIXED32:
        field->bytes = cursor_take(message, sizeof(uint32_t));
        break;
    default:
        message->overrun = true;
    }
    return !message->overrun;
}

void protobuf_put_number(struct text *message, unsigned number, uint64_t value) {
    text_varint(message, number << WIRE_TYPE_BITS | WIRE_VARINT);
    text_varint(message, value);
}

void protobuf_put_bytes(struct text *message, unsigned number, struct bytes value) {
    text_varint(message, number << WIRE_TYPE_BITS | WIRE_BYTES);
    text_varint(message, value.len);
    text_put(message, value);
}

void protobuf_put_delimited(struct text *out, const struct text *message) {
    text_varint(out, message->len);
    text_put(out, text_bytes(message));
    out->failed |= message->failed;
}
