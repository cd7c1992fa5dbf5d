#include "cli/sample/records.h"

enum { META_FIELDS = 5 };

/* The optional parts that follow a record's type. */
enum part { PART_FILES, PART_BLOOM, PART_STATS, PART_LOCATION, PART_SECONDARY, PART_COUNT };

enum { WRAPPER_LONG = 3, WRAPPER_DOUBLE = 5, ORDINAL_LONG = 4, ORDINAL_DOUBLE = 6 };

void put_string(struct text *out, struct bytes value) {
    text_zigzag(out, (int64_t)value.len);
    text_put(out, value);
}

static void put_present(struct text *out) {
    text_zigzag(out, 1);
}

void put_optional_string(struct text *out, const char *value) {
    put_present(out);
    put_string(out, bytes_str(value));
}

void put_optional_long(struct text *out, int64_t value) {
    put_present(out);
    text_zigzag(out, value);
}

void put_nulls(struct text *out, unsigned count) {
    while (count-- > 0)
        text_putc(out, 0);
}

static void put_record_start(struct text *out, enum record_type type, enum part part) {
    put_nulls(out, META_FIELDS);
    put_string(out, BYTES("")); /* The HFile's key stands in for it. */
    text_zigzag(out, type);
    put_nulls(out, part);
    put_present(out);
}

static void put_record_end(struct text *out, enum part part) {
    put_nulls(out, PART_COUNT - 1 - part);
}

void put_list_start(struct text *out, enum record_type type, uint64_t count) {
    put_record_start(out, type, PART_FILES);
    text_zigzag(out, (int64_t)count);
}

void put_list_entry(struct text *out, const char *name, uint64_t size) {
    put_string(out, bytes_str(name));
    text_zigzag(out, (int64_t)size);
    text_putc(out, false); /* isDeleted */
}

void put_list_end(struct text *out) {
    text_zigzag(out, 0);
    put_record_end(out, PART_FILES);
}

static void put_bound(struct text *out, enum sample_column column, int64_t bound) {
    if (column == COLUMN_TS) {
        text_zigzag(out, WRAPPER_LONG);
        text_zigzag(out, bound);
        return;
    }
    double fare = (double)bound / 100;
    uint64_t bits;
    memcpy(&bits, &fare, sizeof bits);
    text_zigzag(out, WRAPPER_DOUBLE);
    text_be64(out, __builtin_bswap64(bits));
}

void put_stats(struct text *out, enum record_type type, const char *name, enum sample_column column,
               struct column_range range) {
    put_record_start(out, type, PART_STATS);
    put_optional_string(out, name);
    put_optional_string(out, column_names[column]);
    put_bound(out, column, range.min);
    put_bound(out, column, range.max);
    put_optional_long(out, range.values);
    put_optional_long(out, 0);                      /* nullCount */
    put_optional_long(out, range.values * 6);       /* totalSize */
    put_optional_long(out, range.values * 8);       /* totalUncompressedSize */
    text_putc(out, false);                          /* isDeleted */
    text_putc(out, type == RECORD_PARTITION_STATS); /* isTightBound */
    put_optional_long(out, column == COLUMN_TS ? ORDINAL_LONG : ORDINAL_DOUBLE); /* valueType */
    put_nulls(out, 1);
    put_record_end(out, PART_STATS);
}

void put_location(struct text *out, const char *partition, struct uuid file, uint64_t written_at) {
    put_record_start(out, RECORD_LOCATION, PART_LOCATION);
    put_optional_string(out, partition);
    put_optional_long(out, (int64_t)file.high);
    put_optional_long(out, (int64_t)file.low);
    put_optional_long(out, 0);    /* fileIndex */
    put_optional_string(out, ""); /* fileId */
    put_optional_long(out, (int64_t)written_at);
    text_zigzag(out, 0); /* fileIdEncoding: a UUID */
    put_nulls(out, 1);   /* position */
    put_record_end(out, PART_LOCATION);
}
