#include "lake/projection/sort_key.h"

#include <math.h>

#include "base/arena_array.h"
#include "base/cursor.h"

/* Lists of values multiply from field to field. Past this many, later fields are not used. */
enum { MAX_PREFIXES = 16 * 1024 };

/* A string ends with 00 01, and a 00 within it is written 00 FF. So an end sorts before any byte
 * that could follow, and no string's encoding starts with another's. */
enum { STRING_END = 0x01, STRING_NUL = 0xff };

#define SIGN_BIT ((uint64_t)1 << 63)

static const enum value_kind kind_of_tag[SORT_TAG_COUNT] = {
    [SORT_NULL] = VALUE_NULL,     [SORT_BOOLEAN] = VALUE_BOOLEAN, [SORT_INTEGER] = VALUE_INTEGER,
    [SORT_DOUBLE] = VALUE_DOUBLE, [SORT_STRING] = VALUE_STRING,   [SORT_OTHER] = VALUE_OPAQUE,
};

static void put_string_start(struct text *key, struct bytes string) {
    for (size_t nul; (nul = bytes_find(string, BYTES("\0"))) != BYTES_NOT_FOUND;) {
        text_put(key, bytes_head(string, nul + 1));
        text_putc(key, STRING_NUL);
        string = bytes_skip(string, nul + 1);
    }
    text_put(key, string);
}

static uint64_t ordered_bits(double real) {
    if (isnan(real))
        return UINT64_MAX;
    if (real == 0)
        return SIGN_BIT; /* -0.0 too. */
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static enum sort_tag tag_of_kind(enum value_kind kind) {
    enum sort_tag tag = SORT_NULL;
    while (tag < SORT_OTHER && kind_of_tag[tag] != kind)
        tag++;
    return tag;
}

/* Years have four digits, so no timestamp overflows in microseconds. */
struct value sort_key_as_number(struct value value) {
    if (value.kind != VALUE_DATE && value.kind != VALUE_TIMESTAMP)
        return value;
    int64_t count = value.integer;
    for (; value.kind == VALUE_TIMESTAMP && value.scale < SCALE_MICROS; value.scale++)
        count *= 10;
    for (; value.scale > SCALE_MICROS; value.scale--)
        count = count / 10 - (count % 10 < 0);
    return value_integer(count);
}

struct sort_field sort_field_of_kind(enum value_kind kind) {
    bool is_count = kind == VALUE_DATE || kind == VALUE_TIMESTAMP;
    return (struct sort_field){NO_COLUMN, 1U << (is_count ? SORT_INTEGER : tag_of_kind(kind)),
                               is_count ? kind : VALUE_NULL};
}

enum sort_tag sort_key_put(struct text *key, const struct value *value) {
    enum sort_tag tag = tag_of_kind(value->kind);
    text_putc(key, tag);
    if (tag == SORT_BOOLEAN || tag == SORT_INTEGER) {
        text_be64(key, (uint64_t)value->integer ^ SIGN_BIT);
    } else if (tag == SORT_DOUBLE) {
        text_be64(key, ordered_bits(value->real));
    } else if (tag == SORT_STRING) {
        put_string_start(key, value->bytes);
        text_be16(key, STRING_END);
    }
    return tag;
}

bool sort_key_record_key(struct bytes sort_key, size_t field_count, struct bytes *record_key) {
    struct cursor cursor = cursor_over(sort_key);
    for (size_t i = 0; i < field_count; i++) {
        uint8_t tag = cursor_u8(&cursor);
        if (tag >= SORT_TAG_COUNT)
            return false;
        if (tag == SORT_STRING) {
            size_t end = bytes_find(cursor.rest, bytes_of((uint8_t[]){0, STRING_END}, 2));
            if (end == BYTES_NOT_FOUND)
                return false;
            cursor_take(&cursor, end + 2);
        } else if (tag != SORT_NULL && tag != SORT_OTHER) {
            cursor_be64(&cursor);
        }
    }
    *record_key = cursor.rest;
    return !cursor.overrun;
}

/* Selecting. A failure to allocate is remembered by the arena or the text, and reported last. */

struct prefixes {
    ARRAY_OF(struct bytes);
};

struct selecting {
    const struct where *filter;
    struct arena *arena;
    struct text key;
};

static struct text *start_key(struct selecting *s, struct bytes prefix) {
    s->key.len = 0;
    text_put(&s->key, prefix);
    return &s->key;
}

static struct bytes key_with_value(struct selecting *s, struct bytes prefix,
                                   const struct value *value) {
    struct value stored = sort_key_as_number(*value);
    sort_key_put(start_key(s, prefix), &stored);
    return arena_bytes(s->arena, text_bytes(&s->key));
}

/* The least key above all that start with `key`, which holds a tag and so is not all FF. */
static struct bytes key_after(struct selecting *s, struct bytes key) {
    while (key.len > 0 && key.ptr[key.len - 1] == UINT8_MAX)
        key.len--;
    char *after = arena_string(s->arena, key);
    if (!after || key.len == 0)
        return bytes_of(NULL, 0);
    after[key.len - 1] = (char)(key.ptr[key.len - 1] + 1);
    return bytes_of(after, key.len);
}

static bool has_tag(const struct sort_field *field, enum sort_tag tag) {
    return (field->tags >> tag & 1) != 0;
}

static enum value_kind kind_in_field(const struct sort_field *field, enum sort_tag tag) {
    return tag == SORT_INTEGER && field->counts != VALUE_NULL ? field->counts : kind_of_tag[tag];
}

/* Extends each prefix by each value that the field may have. False if there is no such list. */
static bool extend_by_choices(struct selecting *s, const struct sort_field *field,
                              struct prefixes *prefixes) {
    struct where_choices choices;
    if (!where_choices(s->filter, field->column, s->arena, &choices) ||
        (prefixes->count > 1 && prefixes->count * choices.count > MAX_PREFIXES))
        return false;
    struct prefixes longer = {0};
    for (enum sort_tag tag = SORT_BOOLEAN; tag < SORT_TAG_COUNT; tag++) {
        size_t count = !has_tag(field, tag) ? 0 : tag == SORT_OTHER ? 1 : choices.count;
        for (size_t choice = 0; choice < count; choice++) {
            struct value value = {.kind = VALUE_OPAQUE};
            if (tag != SORT_OTHER &&
                !literal_to_value(choices.items[choice], kind_in_field(field, tag), &value))
                continue;
            for (size_t i = 0; i < prefixes->count; i++)
                (void)arena_push(s->arena, &longer, key_with_value(s, prefixes->items[i], &value));
        }
    }
    *prefixes = longer;
    return true;
}

static struct key_range range_of_bounds(struct selecting *s, struct bytes prefix, enum sort_tag tag,
                                        const struct where_bounds *bounds) {
    text_putc(start_key(s, prefix), tag);
    put_string_start(&s->key, bounds->prefix);
    struct key_range range = {.from = arena_bytes(s->arena, text_bytes(&s->key))};
    range.to = key_after(s, range.from);
    if (bounds->low.kind != VALUE_NULL) {
        struct bytes low = key_with_value(s, prefix, &bounds->low);
        low = bounds->low_excluded ? key_after(s, low) : low;
        range.from = bytes_compare(low, range.from) > 0 ? low : range.from;
    }
    if (bounds->high.kind != VALUE_NULL) {
        struct bytes high = key_with_value(s, prefix, &bounds->high);
        bool was_rounded_down = bounds->high.scale > SCALE_MICROS;
        high = bounds->high_excluded && !was_rounded_down ? high : key_after(s, high);
        range.to = bytes_compare(high, range.to) < 0 ? high : range.to;
    }
    return range;
}

/* False if the filter sets none for any type. A type without bounds is taken whole. */
static bool find_bounds(const struct where *filter, const struct sort_field *field,
                        struct where_bounds bounds[static SORT_TAG_COUNT]) {
    bool any = false;
    for (enum sort_tag tag = SORT_BOOLEAN; tag < SORT_TAG_COUNT; tag++)
        any |= where_bounds(filter, field->column, kind_in_field(field, tag), &bounds[tag]);
    return any;
}

static bool add_bounded(struct selecting *s, struct bytes prefix, const struct sort_field *field,
                        const struct where_bounds *bounds, struct selector *selector,
                        struct err *err) {
    for (enum sort_tag tag = SORT_BOOLEAN; tag < SORT_TAG_COUNT; tag++) {
        struct key_range range = range_of_bounds(s, prefix, tag, &bounds[tag]);
        if (has_tag(field, tag) && bytes_compare(range.from, range.to) < 0 &&
            !selector_add_range(selector, range, err))
            return false;
    }
    return true;
}

bool sort_key_select(const struct where *filter, const struct sort_field *fields, size_t count,
                     struct selector *selector, size_t *used, struct err *err) {
    struct selecting s = {filter, &selector->arena, {.budget = selector->arena.budget}};
    struct prefixes prefixes = {.items = &(struct bytes){0}, .count = 1};
    size_t equal = 0;
    while (equal < count && extend_by_choices(&s, &fields[equal], &prefixes))
        equal++;
    struct where_bounds bounds[SORT_TAG_COUNT];
    bool bounded = equal < count && find_bounds(filter, &fields[equal], bounds);
    *used = equal + bounded;

    bool ok = true;
    for (size_t i = 0; ok && *used > 0 && i < prefixes.count; i++)
        ok = bounded ? add_bounded(&s, prefixes.items[i], &fields[equal], bounds, selector, err)
                     : selector_add_prefix(selector, prefixes.items[i], err);
    ok = ok && text_ok(&s.key, err) && arena_ok(s.arena, err);
    text_free(&s.key);
    return ok;
}
