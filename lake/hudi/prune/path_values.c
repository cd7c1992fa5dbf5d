#include "lake/hudi/prune/path_values.h"

#include "base/encode.h"

#define PATH_COLUMN "_hoodie_partition_path"
#define NULL_IN_PATH "__HIVE_DEFAULT_PARTITION__"

/* The position of the column among the partition fields, or their count. */
static size_t find_field(const struct table_config *config, const struct column *column) {
    size_t i = 0;
    while (i < config->partition_fields.count &&
           !bytes_equal(config->partition_fields.items[i].name, column->name))
        i++;
    return i;
}

bool column_is_in_path(const struct table_config *config, const struct column *column) {
    size_t field = find_field(config, column);
    /* Writers spell timestamps, floats and decimals in more ways than one. */
    bool is_readable = column->kind == VALUE_STRING || column->kind == VALUE_INTEGER ||
                       column->kind == VALUE_DATE || column->kind == VALUE_BOOLEAN ||
                       column->kind == VALUE_NULL;
    return bytes_is(column->name, PATH_COLUMN) ||
           (field < config->partition_fields.count &&
            config->partition_fields.items[field].is_verbatim && is_readable);
}

/* A value may hold slashes, so with several fields only one segment for each is unambiguous. */
static bool find_segment(struct bytes path, size_t field, size_t field_count, struct bytes *out) {
    *out = path;
    if (field_count == 1)
        return path.len > 0;
    size_t count = 0;
    while (path.len) {
        struct bytes segment = bytes_split(&path, '/');
        if (count++ == field)
            *out = segment;
    }
    return count == field_count;
}

static bool find_text(const struct table_config *config, const struct column *column,
                      struct bytes partition, struct arena *arena, struct bytes *text) {
    if (!find_segment(partition, find_field(config, column), config->partition_fields.count, text))
        return false;
    if (config->hive_style && !(bytes_strip(text, column->name) && bytes_strip(text, BYTES("="))))
        return false;
    if (!config->url_encoded)
        return true;
    uint8_t *decoded = arena_alloc(arena, text->len, 1);
    if (decoded)
        *text = bytes_of(decoded, percent_decode(decoded, *text, false));
    return decoded != NULL;
}

/* Without a schema, only text that no other type would be written as is taken for a string. */
static bool is_surely_string(struct bytes text) {
    return text.len && !strchr("+-.0123456789", text.ptr[0]) && !bytes_is(text, "true") &&
           !bytes_is(text, "false");
}

size_t path_values(const struct table_config *config, const struct column *column,
                   struct bytes partition, struct arena *arena,
                   struct column_stats out[static MAX_PATH_VALUES]) {
    if (bytes_is(column->name, PATH_COLUMN)) {
        out[0] = column_stats_constant(value_string(partition));
        return 1;
    }
    struct bytes text;
    if (!column_is_in_path(config, column) || !find_text(config, column, partition, arena, &text))
        return 0;
    if (bytes_is(text, NULL_IN_PATH)) { /* Empty strings go there too. */
        out[0] = column_stats_constant((struct value){.kind = VALUE_NULL});
        out[1] = column_stats_constant(value_string(BYTES("")));
        return column->kind == VALUE_STRING || column->kind == VALUE_NULL ? 2 : 1;
    }
    struct value value = value_string(text);
    if (column->kind == VALUE_NULL ? !is_surely_string(text)
                                   : !value_parse(text, column->kind, arena, &value))
        return 0;
    out[0] = column_stats_constant(value);
    return 1;
}
