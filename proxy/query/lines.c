#include "proxy/query/lines.h"

#include "base/encode.h"
#include "base/escape.h"
#include "seek/avro/json.h"

/* Appends `"name":"text"`, or `"name_base64":"..."` for bytes that are not UTF-8. */
static void json_bytes_member(struct text *out, const char *name, struct bytes value) {
    text_putc(out, '"');
    text_puts(out, name);
    if (bytes_are_utf8(bytes_skip(value, json_plain_length(value)))) {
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

static inline void begin_field(struct lines *lines, struct text *out, const char *name) {
    if (lines->fields++ > 0)
        text_putc(out, ',');
    else if (!lines->is_csv)
        text_putc(out, '{');
    if (lines->is_csv)
        return;
    text_putc(out, '"');
    text_puts(out, name);
    text_put(out, BYTES("\":"));
}

static void put_null(struct lines *lines, struct text *out, const char *name) {
    begin_field(lines, out, name);
    text_puts(out, lines->is_csv ? "" : "null");
}

void lines_string(struct lines *lines, struct text *out, const char *name, struct bytes value) {
    begin_field(lines, out, name);
    if (lines->is_csv)
        text_csv_field(out, value);
    else
        text_json_string(out, value);
}

void lines_boolean(struct lines *lines, struct text *out, const char *name, bool value) {
    begin_field(lines, out, name);
    text_puts(out, value ? "true" : "false");
}

void lines_key(struct lines *lines, struct text *out, struct bytes key) {
    if (lines->is_csv) {
        lines_string(lines, out, "key", key);
        return;
    }
    text_putc(out, lines->fields++ ? ',' : '{');
    json_bytes_member(out, "key", key);
}

static void put_url(struct lines *lines, struct bytes partition, struct bytes file_name) {
    text_puts(&lines->scratch, lines->url);
    text_putc(&lines->scratch, '/');
    text_put(&lines->scratch, partition);
    text_puts(&lines->scratch, partition.len ? "/" : "");
    text_put(&lines->scratch, file_name);
}

struct bytes lines_url(struct lines *lines, struct bytes partition, struct bytes file_name) {
    lines->scratch.len = 0;
    put_url(lines, partition, file_name);
    return text_bytes(&lines->scratch);
}

/* An array, or in CSV one field with a | between the URLs. */
static void put_logs(struct lines *lines, struct text *out, const struct file_slice *slice) {
    size_t count = slice ? slice->log_count : 0;
    begin_field(lines, out, "log_files");
    if (lines->is_csv) {
        lines->scratch.len = 0;
        for (size_t i = 0; i < count; i++) {
            text_puts(&lines->scratch, i ? "|" : "");
            put_url(lines, slice->partition, slice->logs[i].name);
        }
        text_csv_field(out, text_bytes(&lines->scratch));
        return;
    }
    text_putc(out, '[');
    for (size_t i = 0; i < count; i++) {
        text_puts(out, i ? "," : "");
        text_json_string(out, lines_url(lines, slice->partition, slice->logs[i].name));
    }
    text_putc(out, ']');
}

void lines_slice(struct lines *lines, struct text *out, const struct file_slice *slice) {
    if (slice) {
        lines_string(lines, out, "partition", slice->partition);
        lines_string(lines, out, "file_id", slice->file_id);
        lines_string(lines, out, "instant", slice->instant);
    } else {
        put_null(lines, out, "partition");
        put_null(lines, out, "file_id");
        put_null(lines, out, "instant");
    }
    if (slice && slice->base) {
        lines_string(lines, out, "base_file",
                     lines_url(lines, slice->partition, slice->base->name));
        begin_field(lines, out, "base_size");
        text_u64(out, slice->base->size);
    } else {
        put_null(lines, out, "base_file");
        put_null(lines, out, "base_size");
    }
    put_logs(lines, out, slice);
    if (slice && slice->bootstrap_file.len)
        lines_string(lines, out, "bootstrap_file", slice->bootstrap_file);
    else if (lines->has_bootstrap_column)
        put_null(lines, out, "bootstrap_file");
}

void lines_end(struct lines *lines, struct text *out) {
    text_puts(out, lines->is_csv ? "\n" : "}\n");
    lines->fields = 0;
    out->failed |= lines->scratch.failed;
}
