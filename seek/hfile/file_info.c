#include "seek/hfile/file_info.h"

#include <endian.h>

#include "seek/hfile/format.h"
#include "seek/hfile/protobuf.h"

/* The message repeats one field, which is a pair. */
enum { FIELD_PAIR = 1 };
enum { PAIR_NAME = 1, PAIR_VALUE };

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
    struct protobuf_field field;
    if (!protobuf_next(c, &field))
        return false;
    struct cursor pair = cursor_over(field.bytes);
    *name = *value = (struct bytes){0};
    while (protobuf_next(&pair, &field)) {
        if (field.number == PAIR_NAME)
            *name = field.bytes;
        else if (field.number == PAIR_VALUE)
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

static void put_pair(struct text *message, const char *name, struct bytes value) {
    struct text pair = {.budget = message->budget};
    protobuf_put_bytes(&pair, PAIR_NAME, bytes_str(name));
    protobuf_put_bytes(&pair, PAIR_VALUE, value);
    protobuf_put_bytes(message, FIELD_PAIR, text_bytes(&pair));
    message->failed |= pair.failed;
    text_free(&pair);
}

static void put_number(struct text *message, const char *name, uint64_t value, size_t size) {
    uint64_t big_endian = htobe64(value);
    put_pair(message, name, bytes_skip(bytes_of(&big_endian, sizeof value), sizeof value - size));
}

static void put_last_key(struct text *message, struct bytes row) {
    struct text key = {0};
    key_write(&key, row, BYTES(KEY_SUFFIX));
    put_pair(message, INFO_LAST_KEY, text_bytes(&key));
    message->failed |= key.failed;
    text_free(&key);
}

void info_write(const struct info_facts *facts, struct text *out) {
    struct text message = {.budget = out->budget};
    uint64_t cells = max_u64(facts->cell_count, 1);
    put_number(&message, INFO_KEY_VALUE_VERSION, 1, sizeof(uint32_t));
    put_number(&message, "MAX_MEMSTORE_TS_KEY", 0, sizeof(uint64_t));
    put_number(&message, "hfile.AVG_KEY_LEN", facts->key_bytes / cells, sizeof(uint32_t));
    put_number(&message, "hfile.AVG_VALUE_LEN", facts->value_bytes / cells, sizeof(uint32_t));
    put_number(&message, "hfile.CREATE_TIME_TS", 0, sizeof(uint64_t));
    if (facts->cell_count > 0)
        put_last_key(&message, facts->last_row);
    if (facts->bloom_type) {
        put_pair(&message, INFO_BLOOM_TYPE, bytes_str(facts->bloom_type));
        put_pair(&message, "minRecordKey", facts->first_row);
        put_pair(&message, "maxRecordKey", facts->last_row);
    }
    if (facts->schema.len > 0)
        put_pair(&message, INFO_SCHEMA, facts->schema);
    text_puts(out, MAGIC_PROTOBUF);
    protobuf_put_delimited(out, &message);
    text_free(&message);
}
