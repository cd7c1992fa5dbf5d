#include "cli/aligned.h"

#include <jansson.h>

#include "base/escape.h"

enum { GUTTER = 2 };

static size_t width_of(struct bytes utf8) {
    size_t characters = 0;
    for (size_t i = 0; i < utf8.len; i++)
        characters += (utf8.ptr[i] & 0xc0) != 0x80;
    return characters;
}

static int put_json_part(const char *part, size_t size, void *out) {
    text_printable(out, bytes_of(part, size));
    return 0;
}

static void put_value(struct text *out, const json_t *value) {
    if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++) {
            text_puts(out, i ? " " : "");
            put_value(out, json_array_get(value, i));
        }
    } else if (json_is_string(value)) {
        text_printable(out, bytes_of(json_string_value(value), json_string_length(value)));
    } else if (!json_is_null(value)) {
        json_dump_callback(value, put_json_part, out, JSON_COMPACT | JSON_ENCODE_ANY);
    }
}

/* Ends the cell that began at `start`. */
static void end_cell(struct aligned *table, size_t start) {
    if (table->cells.len == start)
        text_putc(&table->cells, '-');
    size_t *width = &table->widths[table->column];
    *width = max_u64(*width, width_of(bytes_skip(text_bytes(&table->cells), start)));
    table->column = min_u64(table->column + 1, MAX_ALIGNED_COLUMNS - 1);
    text_putc(&table->cells, '\t');
}

static void add_name(struct aligned *table, const char *name) {
    size_t start = table->cells.len;
    text_printable(&table->cells, bytes_str(name));
    end_cell(table, start);
}

static void add_value(struct aligned *table, const json_t *value) {
    size_t start = table->cells.len;
    put_value(&table->cells, value);
    end_cell(table, start);
}

static void end_row(struct aligned *table) {
    table->column = 0;
    text_putc(&table->cells, '\n');
}

static void add_lists(struct aligned *table, json_t *object) {
    const char *name;
    json_t *list;
    json_object_foreach(object, name, list) {
        for (size_t i = 0; i < json_array_size(list); i++) {
            add_name(table, name);
            add_value(table, json_array_get(list, i));
            end_row(table);
        }
    }
}

static void add_object(struct aligned *table, json_t *object) {
    const char *name;
    json_t *value;
    if (json_is_array(json_object_iter_value(json_object_iter(object)))) {
        add_lists(table, object);
        return;
    }
    if (!table->has_heading) {
        json_object_foreach(object, name, value) {
            add_name(table, name);
        }
        end_row(table);
        table->has_heading = true;
    }
    json_object_foreach(object, name, value) {
        add_value(table, value);
    }
    end_row(table);
}

bool aligned_add(struct aligned *table, struct bytes lines, struct err *err) {
    while (lines.len) {
        struct bytes line = bytes_split(&lines, '\n');
        json_t *object = json_loadb((const char *)line.ptr, line.len, JSON_ALLOW_NUL, NULL);
        if (!object)
            return err_set(err, ERR_UNSUPPORTED, "a line cannot be shown as columns: use --json");
        add_object(table, object);
        json_decref(object);
    }
    return text_ok(&table->cells, err);
}

void aligned_flush(struct aligned *table, struct text *out) {
    for (struct bytes rows = text_bytes(&table->cells); rows.len;) {
        struct bytes row = bytes_split(&rows, '\n');
        for (size_t column = 0; row.len; column = min_u64(column + 1, MAX_ALIGNED_COLUMNS - 1)) {
            struct bytes cell = bytes_split(&row, '\t');
            text_put(out, cell);
            if (row.len)
                text_printf(out, "%*s", (int)(table->widths[column] - width_of(cell) + GUTTER), "");
        }
        text_putc(out, '\n');
    }
    table->cells.len = 0;
}

void aligned_free(struct aligned *table) {
    text_free(&table->cells);
}
