#include "seek/avro/json.h"

#include "base/encode.h"
#include "base/escape.h"
#include "seek/avro/reader.h"

struct printer {
    struct avro_reader reader;
    struct text *out;
    const struct avro_member *key_field;
    struct bytes row_key;
};

static void print_value(struct printer *p, const struct avro_type *type);

static void print_base64(struct text *out, struct bytes value) {
    text_putc(out, '"');
    text_base64(out, value);
    text_putc(out, '"');
}

static void print_record(struct printer *p, const struct avro_type *type) {
    text_putc(p->out, '{');
    for (size_t i = 0; i < type->count; i++) {
        const struct avro_member *field = &type->members[i];
        if (!avro_burn(&p->reader, AVRO_FUEL_PER_VALUE + field->json.len))
            return;
        text_put(p->out, field->json);
        if (field == p->key_field && p->reader.depth == 1) {
            struct bytes key = avro_read_bytes(&p->reader);
            text_json_string(p->out, key.len ? key : p->row_key);
        } else {
            print_value(p, field->type);
        }
    }
    text_putc(p->out, '}');
}

static void print_collection(struct printer *p, const struct avro_type *type) {
    bool is_map = type->kind == AVRO_MAP;
    bool first = true;
    text_putc(p->out, is_map ? '{' : '[');
    for (uint64_t left; (left = avro_read_block(&p->reader)) > 0;)
        for (; left > 0 && !p->reader.cursor.overrun; left--, first = false) {
            if (!first)
                text_putc(p->out, ',');
            if (is_map) {
                text_json_string(p->out, avro_read_bytes(&p->reader));
                text_putc(p->out, ':');
            }
            print_value(p, type->items);
        }
    text_putc(p->out, is_map ? '}' : ']');
}

static void print_nested(struct printer *p, const struct avro_type *type) {
    if (!avro_enter(&p->reader))
        return;
    if (type->kind == AVRO_RECORD)
        print_record(p, type);
    else
        print_collection(p, type);
    p->reader.depth--;
}

static void print_value(struct printer *p, const struct avro_type *type) {
    struct avro_reader *r = &p->reader;
    const struct avro_member *member;
    if (type->kind == AVRO_UNION) {
        member = avro_read_member(r, type);
        if (!member)
            return;
        type = member->type;
    }
    switch (type->kind) {
    case AVRO_NULL:
        text_put(p->out, BYTES("null"));
        break;
    case AVRO_BOOLEAN:
        text_puts(p->out, avro_read_integer(r, AVRO_BOOLEAN) ? "true" : "false");
        break;
    case AVRO_INT:
    case AVRO_LONG:
        text_i64(p->out, avro_read_integer(r, type->kind));
        break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        text_json_real(p->out, avro_read_real(r, type->kind));
        break;
    case AVRO_STRING:
        text_json_string(p->out, avro_read_bytes(r));
        break;
    case AVRO_BYTES:
        print_base64(p->out, avro_read_bytes(r));
        break;
    case AVRO_FIXED:
        print_base64(p->out, cursor_take(&r->cursor, type->count));
        break;
    case AVRO_ENUM:
        member = avro_read_member(r, type);
        if (member && avro_burn(r, member->json.len))
            text_put(p->out, member->json);
        break;
    default:
        print_nested(p, type);
    }
}

bool avro_to_json(const struct avro_schema *schema, struct bytes datum, struct bytes row_key,
                  struct text *out, struct err *err) {
    size_t start = out->len;
    struct printer printer = {avro_reader_over(datum), out, schema->key_field, row_key};
    print_value(&printer, schema->root);
    if (avro_reader_finish(&printer.reader, err) && text_ok(out, err))
        return true;
    out->len = start;
    return false;
}
