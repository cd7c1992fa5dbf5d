#include "proxy/query/record_json.h"

#include "base/encode.h"
#include "base/escape.h"
#include "seek/avro/json.h"

void json_bytes_member(struct text *out, const char *name, struct bytes value) {
    text_putc(out, '"');
    text_puts(out, name);
    if (bytes_are_utf8(value)) {
        text_put(out, BYTES("\":"));
        text_json_string(out, value);
    } else {
        text_put(out, BYTES("_base64\":\""));
        text_base64(out, value);
        text_putc(out, '"');
    }
}

bool record_to_json(const struct avro_schema *schema, struct bytes key, struct bytes value,
                    struct text *out, struct err *err) {
    size_t start = out->len;
    text_putc(out, '{');
    json_bytes_member(out, "key", key);
    text_putc(out, ',');
    if (schema) {
        text_put(out, BYTES("\"value\":"));
        if (!avro_to_json(schema, value, key, out, err)) {
            out->len = start;
            return err_wrap(err, "the value of %s", quoted(key).text);
        }
    } else {
        json_bytes_member(out, "value", value);
    }
    text_put(out, BYTES("}\n"));
    return text_ok(out, err);
}
