#include "lake/dataset/column.h"

#include <math.h>

#include "base/clock.h"
#include "base/csv.h"
#include "base/cursor.h"
#include "base/encode.h"
#include "base/escape.h"

static const struct {
    const char *name;
    enum value_kind kind;
} types[CSV_TYPES] = {
    [CSV_BOOLEAN] = {"boolean", VALUE_BOOLEAN},       [CSV_BIGINT] = {"bigint", VALUE_INTEGER},
    [CSV_DOUBLE] = {"double", VALUE_DOUBLE},          [CSV_DATE] = {"date", VALUE_DATE},
    [CSV_TIMESTAMP] = {"timestamp", VALUE_TIMESTAMP}, [CSV_STRING] = {"string", VALUE_STRING},
};

const char *csv_type_name(enum csv_type type) {
    return types[type].name;
}

enum value_kind csv_type_kind(enum csv_type type) {
    return types[type].kind;
}

bool csv_type_of_name(struct bytes name, enum csv_type *type) {
    for (*type = 0; *type < CSV_TYPES; ++*type)
        if (bytes_is_nocase(name, types[*type].name))
            return true;
    return false;
}

static bool equal_nocase(struct bytes a, struct bytes b) {
    return a.len == b.len &&
           (a.len == 0 || strncasecmp((const char *)a.ptr, (const char *)b.ptr, a.len) == 0);
}

bool csv_columns_find(const struct csv_columns *columns, struct bytes name, size_t *position,
                      struct err *err) {
    size_t alike = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (!equal_nocase(columns->items[i].name, name))
            continue;
        *position = i;
        if (bytes_equal(columns->items[i].name, name))
            return true;
        alike++;
    }
    if (alike == 1)
        return true;
    struct bytes first[32];
    struct names known = {.items = first, .count = min_u64(columns->count, COUNT_OF(first))};
    for (size_t i = 0; i < known.count; i++)
        first[i] = columns->items[i].name;
    return err_set(err, ERR_INVALID, "the dataset has no column %s; it has %s", quoted(name).text,
                   names_join(&known).text);
}

/* Values */

static struct bytes without_sign(struct bytes text) {
    return bytes_skip(text, text.len > 0 && (text.ptr[0] == '-' || text.ptr[0] == '+'));
}

/* Postal codes and telephone numbers. */
static bool looks_like_code(struct bytes text) {
    struct bytes digits = without_sign(text);
    return bytes_starts_with(text, BYTES("+")) ||
           (count_digits(digits) > 1 && bytes_starts_with(digits, BYTES("0")));
}

static bool parse_bigint(struct bytes text, int64_t *out) {
    bool is_negative = bytes_starts_with(text, BYTES("-"));
    uint64_t magnitude;
    if (!bytes_to_u64(without_sign(text), &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *out = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

static bool parse_non_finite(struct bytes text, double *out) {
    struct bytes word = without_sign(text);
    bool is_nan = bytes_is_nocase(word, "nan");
    *out = is_nan ? (double)NAN : text.ptr[0] == '-' ? -HUGE_VAL : HUGE_VAL;
    return is_nan || bytes_is_nocase(word, "inf") || bytes_is_nocase(word, "infinity");
}

/* Where the comma is the decimal mark, 1.234 may well be a thousand and more. */
static bool may_have_thousands(struct bytes digits) {
    size_t whole = count_digits(digits);
    return whole >= 1 && whole <= 3 && !bytes_starts_with(digits, BYTES("0")) &&
           digits.len == whole + strlen(".234") &&
           bytes_starts_with(bytes_skip(digits, whole), BYTES(".")) &&
           count_digits(bytes_skip(digits, whole + 1)) == 3;
}

static bool parse_double(struct bytes text, bool is_declared, bool decimal_comma, double *out) {
    enum { EXACT_DIGITS = 15 };
    char copy[400]; /* The largest double has 309 digits before its point. */
    if (parse_non_finite(text, out))
        return true;
    struct bytes digits = without_sign(text);
    bool is_long_id = digits.len > EXACT_DIGITS && count_digits(digits) == digits.len;
    bool is_doubtful =
        looks_like_code(text) || is_long_id || (decimal_comma && may_have_thousands(digits));
    if (text.len >= sizeof copy || (is_doubtful && !is_declared))
        return false;
    for (size_t i = 0; i < text.len; i++)
        copy[i] = (char)(decimal_comma && text.ptr[i] == ',' ? '.' : text.ptr[i]);
    copy[text.len] = '\0';
    char *end;
    *out = strtod(copy, &end);
    /* strtod() reads hexadecimal too. */
    return end == copy + text.len && isfinite(*out) && !strpbrk(copy, "xX");
}

/* 2024/01/15 is as clear as ISO 8601. With the year last, the day and the month are in doubt. */
static bool parse_year_first(struct bytes text, struct moment *out) {
    uint8_t copy[64];
    if (text.len > sizeof copy)
        return false;
    for (size_t i = 0; i < text.len; i++)
        copy[i] = text.ptr[i] == '/' && i < strlen("2024/01/") ? '-' : text.ptr[i];
    return parse_moment(bytes_of(copy, text.len), out);
}

static bool parse_time(struct bytes text, const struct csv_column *column, struct value *out) {
    enum { MICROS_PER_SECOND = 1000 * 1000, NANOS_PER_MICRO = 1000 };
    struct moment moment;
    bool is_date = text.len <= strlen("2024-01-15");
    /* 20240115 is a number unless the user says otherwise. */
    if ((!column->is_declared && count_digits(text) != strlen("2024")) ||
        (column->type == CSV_DATE && !is_date) || !parse_year_first(text, &moment))
        return false;
    if (column->type == CSV_DATE) {
        out->integer = moment_day(moment);
        return !moment.zoned;
    }
    out->scale = SCALE_MICROS;
    out->integer = moment.seconds * MICROS_PER_SECOND + moment.nanoseconds / NANOS_PER_MICRO;
    return column->is_declared || moment.nanoseconds % NANOS_PER_MICRO == 0;
}

bool csv_value_parse(struct bytes field, const struct csv_column *column, bool decimal_comma,
                     struct value *out) {
    struct bytes text = column->type == CSV_STRING ? field : bytes_trim(field);
    *out = (struct value){.kind = text.len > 0 ? types[column->type].kind : VALUE_NULL};
    if (text.len == 0)
        return true;
    switch (column->type) {
    case CSV_BOOLEAN:
        out->integer = bytes_is_nocase(text, "true");
        return out->integer || bytes_is_nocase(text, "false");
    case CSV_BIGINT:
        return (column->is_declared || !looks_like_code(text)) && parse_bigint(text, &out->integer);
    case CSV_DOUBLE:
        return parse_double(text, column->is_declared, decimal_comma, &out->real);
    case CSV_STRING:
        out->bytes = text;
        return bytes_are_utf8(text);
    default:
        return parse_time(text, column, out);
    }
}

void type_evidence_add(struct type_evidence *evidence, struct bytes field, bool decimal_comma) {
    struct value value;
    for (enum csv_type type = 0; type < CSV_STRING; type++)
        if (!(evidence->misfits >> type & 1) &&
            !csv_value_parse(field, &(struct csv_column){.type = type}, decimal_comma, &value))
            evidence->misfits |= 1U << type;
    /* Nan is also a name. */
    field = bytes_trim(field);
    evidence->has_value |= field.len > 0 && !parse_non_finite(field, &value.real);
}

enum csv_type type_evidence_verdict(const struct type_evidence *evidence) {
    enum csv_type type = 0;
    while (type < CSV_STRING && (!evidence->has_value || evidence->misfits >> type & 1))
        type++;
    return type;
}

bool csv_list_parse(struct bytes text, const char *what, struct arena *arena, struct names *out,
                    struct err *err) {
    struct csv csv = csv_over(text, ',');
    bool ok = text.len == 0 || csv_next_row(&csv, err) || err_wrap(err, "%s", what);
    if (ok && (csv.rest.len > 0 || csv.stray_quote || csv.ends.count > MAX_CSV_COLUMNS))
        ok = err_set(err, ERR_INVALID,
                     "%s is one row of up to %d items: put commas between them, and double quotes "
                     "around a whole item that holds one",
                     what, MAX_CSV_COLUMNS);
    for (size_t i = 0; ok && i < csv.ends.count; i++)
        ok = names_add_copy(out, arena, csv_field(&csv, i), err);
    csv_free(&csv);
    return ok;
}

/* Buckets. This is 32-bit Murmur3 as Spark has it, which no library does: it mixes each byte of a
 * string's tail as a word of its own, with its sign. */

static uint32_t rotate_left(uint32_t word, unsigned bits) {
    return word << bits | word >> (32 - bits);
}

static uint32_t mix_word(uint32_t hash, uint32_t word) {
    hash ^= rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593;
    return rotate_left(hash, 13) * 5 + 0xe6546b64;
}

static uint32_t finish_hash(uint32_t hash, size_t length) {
    hash ^= (uint32_t)length;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

static uint32_t hash_long(uint32_t seed, uint64_t bits) {
    return finish_hash(mix_word(mix_word(seed, (uint32_t)bits), (uint32_t)(bits >> 32)), 8);
}

static uint32_t hash_string(uint32_t hash, struct bytes string) {
    struct cursor cursor = cursor_over(string);
    while (cursor.rest.len >= sizeof hash)
        hash = mix_word(hash, cursor_le32(&cursor));
    while (cursor.rest.len > 0) {
        uint32_t byte = cursor_u8(&cursor);
        hash = mix_word(hash, byte < 0x80 ? byte : byte | 0xffffff00);
    }
    return finish_hash(hash, string.len);
}

/* Java has one NaN, and Spark hashes -0.0 as 0.0. */
static uint64_t java_bits(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return isnan(real) ? 0x7ff8000000000000 : real == 0 ? 0 : bits;
}

static uint32_t hash_value(uint32_t seed, const struct value *value) {
    switch (value->kind) {
    case VALUE_NULL:
        return seed;
    case VALUE_BOOLEAN:
    case VALUE_DATE:
        return finish_hash(mix_word(seed, (uint32_t)value->integer), 4);
    case VALUE_DOUBLE:
        return hash_long(seed, java_bits(value->real));
    case VALUE_STRING:
        return hash_string(seed, value->bytes);
    default:
        return hash_long(seed, (uint64_t)value->integer);
    }
}

unsigned spark_bucket(const struct value *row, const size_t *positions, size_t count,
                      unsigned buckets) {
    uint32_t hash = 42;
    for (size_t i = 0; i < count; i++)
        hash = hash_value(hash, &row[positions[i]]);
    int64_t remainder = (int32_t)hash % (int64_t)buckets;
    return (unsigned)(remainder < 0 ? remainder + buckets : remainder);
}
