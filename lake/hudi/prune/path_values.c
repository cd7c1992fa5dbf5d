#include "lake/hudi/prune/path_values.h"

#include "base/encode.h"

#define PATH_COLUMN "_hoodie_partition_path"
#define NULL_IN_PATH "__HIVE_DEFAULT_PARTITION__"
#define OLD_NULL_IN_PATH "default" /* Before Hudi 0.12, and in tables upgraded since. */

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
    return (bytes_is(column->name, PATH_COLUMN) && config->has_meta_fields) ||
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

/* Whether Hudi may not have chosen the folder's name, or may not have recorded how it did. */
static bool may_be_foreign(const struct table_config *config) {
    return config->version < 6 || !config->has_meta_fields || config->is_bootstrapped;
}

/* False if readers may disagree: Spark undoes escapes even where Hudi made none, and other writers
 * may put a plus for a space. */
static bool decode(const struct table_config *config, struct bytes *text, struct arena *arena) {
    uint8_t *decoded = arena_alloc(arena, text->len + 1, 1);
    if (!decoded || (may_be_foreign(config) && bytes_find(*text, BYTES("+")) != BYTES_NOT_FOUND))
        return false;
    size_t escaped_len = text->len;
    *text = bytes_of(decoded, percent_decode(decoded, *text, false));
    return config->url_encoded || text->len == escaped_len;
}

/* Without a schema, only text that no other type would be written as is taken for a string. */
static bool is_surely_string(struct bytes text) {
    return text.len && !strchr("+-.0123456789", text.ptr[0]) && !bytes_is(text, "true") &&
           !bytes_is(text, "false");
}

struct path_candidates {
    struct column_stats *items;
    size_t count;
    bool may_lack_slashes;
    struct arena *arena;
};

static void add_value(struct path_candidates *out, struct value value) {
    out->items[out->count++] = column_stats_constant(value);
}

/* False if the text may stand for values that no range of this kind holds. */
static bool add_string(struct path_candidates *out, struct bytes text) {
    add_value(out, value_string(text));
    if (!out->may_lack_slashes)
        return true;
    /* The text followed by any number of slashes lies between these. */
    struct bytes low = bytes_str(arena_printf(out->arena, "%.*s/", BYTES_ARG(text)));
    struct bytes high = bytes_str(arena_printf(out->arena, "%.*s/0", BYTES_ARG(text)));
    out->items[out->count++] = (struct column_stats){value_string(low), value_string(high), 1, 0};
    return !out->arena->failed && bytes_find(text, BYTES("/")) == BYTES_NOT_FOUND;
}

static bool add_text(struct path_candidates *out, const struct table_config *config,
                     const struct column *column, struct bytes text) {
    bool is_string = column->kind == VALUE_STRING || column->kind == VALUE_NULL;
    if (!decode(config, &text, out->arena))
        return false;
    bool is_null = bytes_is(text, NULL_IN_PATH);
    if (is_null || bytes_is(text, OLD_NULL_IN_PATH) ||
        (may_be_foreign(config) && bytes_is(text, "null"))) {
        add_value(out, (struct value){.kind = VALUE_NULL});
        if (is_string) /* Empty strings go there too. */
            add_value(out, value_string(BYTES("")));
        if (is_null || !is_string)
            return true;
    }
    if (is_string)
        return (column->kind == VALUE_STRING || is_surely_string(text)) && add_string(out, text);
    struct value value;
    if (!value_parse(text, column->kind, out->arena, &value))
        return false;
    add_value(out, value);
    return true;
}

size_t path_values(const struct table_config *config, const struct column *column,
                   struct bytes partition, bool may_lack_slashes, struct arena *arena,
                   struct column_stats out[static MAX_PATH_VALUES]) {
    struct path_candidates found = {out, 0, may_lack_slashes, arena};
    struct bytes text;
    if (!column_is_in_path(config, column))
        return 0;
    if (bytes_is(column->name, PATH_COLUMN))
        return add_string(&found, partition) ? found.count : 0;
    if (!find_segment(partition, find_field(config, column), config->partition_fields.count, &text))
        return 0;
    if (config->hive_style && !(bytes_strip(&text, column->name) && bytes_strip(&text, BYTES("="))))
        return 0;
    /* Not every writer records that it names the field, and Spark takes what follows the last
     * equals sign for the value in any case. */
    size_t sign = bytes_find_last(text, BYTES("="));
    if (sign != BYTES_NOT_FOUND) {
        struct bytes value = text, last = bytes_skip(text, sign + 1);
        bool is_named = bytes_strip(&value, column->name) && bytes_strip(&value, BYTES("="));
        if ((is_named && value.len != last.len) || !add_text(&found, config, column, last))
            return 0;
        if (column->kind != VALUE_STRING && column->kind != VALUE_NULL)
            return found.count;
    }
    return add_text(&found, config, column, text) ? found.count : 0;
}
