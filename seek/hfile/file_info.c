#include "seek/hfile/file_info.h"

#include "seek/hfile/format.h"
#include "seek/hfile/protobuf.h"

struct info_walk info_walk_start(struct bytes payload) {
    struct info_walk walk = {.is_protobuf = bytes_strip(&payload, BYTES(MAGIC_PROTOBUF))};
    walk.cursor = cursor_over(payload);
    if (walk.is_protobuf) {
        struct bytes message = cursor_take(&walk.cursor, cursor_varint(&walk.cursor));
        walk.cursor.overrun |= walk.cursor.rest.len > 0;
        walk.cursor.rest = message;
    } else {
        walk.left = cursor_be32(&walk.cursor);
    }
    return walk;
}

static bool next_protobuf(struct cursor *c, struct bytes *name, struct bytes *value) {
    struct field field;
    if (!protobuf_next(c, &field))
        return false;
    struct cursor pair = cursor_over(field.bytes);
    *name = *value = (struct bytes){0};
    while (protobuf_next(&pair, &field)) {
        if (field.number == 1)
            *name = field.bytes;
        else if (field.number == 2)
            *value = field.bytes;
    }
    c->overrun = pair.overrun;
    return !c->overrun;
}

bool info_walk_next(struct info_walk *walk, struct bytes *name, struct bytes *value) {
    struct cursor *c = &walk->cursor;
    if (walk->is_protobuf)
        return next_protobuf(c, name, value);
    if (walk->left == 0)
        return false;
    walk->left--;
    *name = cursor_take(c, (uint64_t)cursor_vlong(c));
    cursor_u8(c); /* The Java class of the value. */
    *value = cursor_take(c, (uint64_t)cursor_vlong(c));
    return !c->overrun;
}
