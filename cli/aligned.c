#include "cli/aligned.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/escape.h"

/* Columns only ever widen, so rows are held back to measure them together. */
#define MAX_HELD MIB
enum { GUTTER = 2, MAX_COLUMNS = 8 };

struct aligned {
    struct answer answer;
    struct answer *inner;
    struct text lines; /* From `inner`, until a line is whole. */
    struct text cells; /* Held rows: a tab ends a cell and a newline a row. */
    size_t widths[MAX_COLUMNS];
    size_t column;
    bool has_heading;
};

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
    table->column = min_u64(table->column + 1, MAX_COLUMNS - 1);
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

static bool add_lines(struct aligned *table, struct bytes lines, struct err *err) {
    while (lines.len) {
        struct bytes line = bytes_split(&lines, '\n');
        json_t *object = json_loadb((const char *)line.ptr, line.len, JSON_ALLOW_NUL, NULL);
        if (!object)
            return err_set(err, ERR_UNSUPPORTED,
                           "a line cannot be shown as columns: use --format jsonl");
        add_object(table, object);
        json_decref(object);
    }
    return text_ok(&table->cells, err);
}

static void flush(struct aligned *table, struct text *out) {
    for (struct bytes rows = text_bytes(&table->cells); rows.len;) {
        struct bytes row = bytes_split(&rows, '\n');
        for (size_t column = 0; row.len; column = min_u64(column + 1, MAX_COLUMNS - 1)) {
            struct bytes cell = bytes_split(&row, '\t');
            text_put(out, cell);
            if (row.len)
                text_printf(out, "%*s", (int)(table->widths[column] - width_of(cell) + GUTTER), "");
        }
        text_putc(out, '\n');
    }
    table->cells.len = 0;
}

static enum step next(struct answer *answer, struct text *out, struct err *err) {
    struct aligned *table = (struct aligned *)answer;
    enum step step = answer_next(table->inner, &table->lines, err);
    if (step == STEP_FAILED)
        return step;
    if (bytes_ends_with(text_bytes(&table->lines), BYTES("\n"))) {
        if (!add_lines(table, text_bytes(&table->lines), err))
            return STEP_FAILED;
        table->lines.len = 0;
    }
    if (step == STEP_END || table->cells.len >= MAX_HELD)
        flush(table, out);
    return text_ok(out, err) ? step : STEP_FAILED;
}

static void describe(const struct answer *answer, struct answer_facts *facts) {
    *facts = answer_describe(((const struct aligned *)answer)->inner);
}

static void free_aligned(struct answer *answer) {
    struct aligned *table = (struct aligned *)answer;
    answer_free(table->inner);
    text_free(&table->lines);
    text_free(&table->cells);
    free(table);
}

struct answer *aligned_answer(struct answer *lines, struct err *err) {
    static const struct answer_ops ops = {next, describe, free_aligned};
    if (!lines)
        return NULL;
    struct aligned *table = calloc(1, sizeof *table);
    if (!table) {
        answer_free(lines);
        (void)err_no_memory(err);
        return NULL;
    }
    table->answer = (struct answer){&ops, "text/plain"};
    table->inner = lines;
    return &table->answer;
}
