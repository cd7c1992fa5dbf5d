#include "lake/projection/csv/records.h"

#include "base/cursor.h"

bool row_order_init(struct row_order *order, const struct csv_columns *columns,
                    const struct names *names, unsigned buckets, struct err *err) {
    assert(names->count <= MAX_SORT_FIELDS);
    *order = (struct row_order){.count = names->count, .buckets = buckets};
    for (size_t i = 0; i < names->count; i++)
        if (!csv_columns_find(columns, names->items[i], &order->columns[i], err))
            return false;
    return true;
}

bool row_order_equal(const struct row_order *a, const struct row_order *b) {
    return a->buckets == b->buckets && a->count == b->count &&
           memcmp(a->columns, b->columns, a->count * sizeof *a->columns) == 0;
}

void row_key_write(struct text *out, const struct row_order *order, const struct value *row,
                   struct row_origin origin) {
    out->len = 0;
    if (order->buckets > 0)
        text_be16(out, (uint16_t)spark_bucket(row, order->columns, order->count, order->buckets));
    for (size_t i = 0; i < order->count; i++) {
        struct value value = sort_key_as_number(row[order->columns[i]]);
        sort_key_put(out, &value);
    }
    text_be32(out, origin.file);
    text_be32(out, origin.row);
}

void row_value_write(struct text *out, const struct value *row, size_t count) {
    out->len = 0;
    for (const struct value *value = row; value < row + count; value++) {
        text_putc(out, value->kind != VALUE_NULL);
        if (value->kind == VALUE_STRING) {
            text_zigzag(out, (int64_t)value->bytes.len);
            text_put(out, value->bytes);
        } else if (value->kind == VALUE_DOUBLE) {
            uint64_t bits;
            memcpy(&bits, &value->real, sizeof bits);
            text_be64(out, __builtin_bswap64(bits));
        } else if (value->kind != VALUE_NULL) {
            text_zigzag(out, value->integer);
        }
    }
}

#define err_malformed(err) err_set((err), ERR_CORRUPT, "a record of the projection is malformed")

bool row_origin_read(struct bytes key, struct row_origin *out, struct err *err) {
    struct cursor cursor = cursor_over(bytes_skip(key, key.len - 2 * sizeof(uint32_t)));
    out->file = cursor_be32(&cursor);
    out->row = cursor_be32(&cursor);
    return cursor_done(&cursor) || err_malformed(err);
}

static struct value read_value(struct cursor *cursor, enum csv_type type) {
    if (!cursor_u8(cursor))
        return (struct value){.kind = VALUE_NULL};
    struct value value = {.kind = csv_type_kind(type),
                          .scale = type == CSV_TIMESTAMP ? SCALE_MICROS : 0};
    if (type == CSV_STRING) {
        value.bytes = cursor_take(cursor, (uint64_t)cursor_zigzag(cursor));
    } else if (type == CSV_DOUBLE) {
        uint64_t bits = cursor_le64(cursor);
        memcpy(&value.real, &bits, sizeof bits);
    } else {
        value.integer = cursor_zigzag(cursor);
    }
    return value;
}

bool row_value_read(struct bytes value, const struct csv_columns *columns, struct value *row,
                    struct err *err) {
    struct cursor cursor = cursor_over(value);
    for (size_t i = 0; i < columns->count; i++)
        row[i] = read_value(&cursor, columns->items[i].type);
    return cursor_done(&cursor) || err_malformed(err);
}

/* Merging groups */

struct group_head {
    struct record record;
    bool has_record;
};

static bool advance(struct group_merge *merge, struct group_head *head, struct err *err) {
    enum step step = seek_next(merge->seek, (size_t)(head - merge->heads), &head->record, err);
    head->has_record = step == STEP_MORE;
    return step != STEP_FAILED;
}

bool group_merge_open(struct group_merge *merge, struct store *store, const char *bucket,
                      const char *folder, const struct projected_group *groups, size_t count,
                      const struct selector *selector, struct err *err) {
    if (count == 0)
        return true;
    merge->arena.budget = store->budget;
    struct group_selection *selections = arena_alloc(&merge->arena, count, sizeof *selections);
    merge->heads = arena_alloc(&merge->arena, count, sizeof *merge->heads);
    if (!arena_ok(&merge->arena, err))
        return false;
    for (size_t i = 0; i < count; i++)
        selections[i] = (struct group_selection){folder, &groups[i], selector};
    merge->seek = seek_in_groups(store, bucket, selections, count, &merge->arena, err);
    merge->count = count;
    for (size_t i = 0; merge->seek && i < count; i++)
        if (!advance(merge, &merge->heads[i], err))
            return false;
    return merge->seek != NULL;
}

enum step group_merge_next(struct group_merge *merge, struct record *record, struct err *err) {
    if (merge->given && !advance(merge, merge->given, err))
        return STEP_FAILED;
    struct group_head *least = NULL;
    for (size_t i = 0; i < merge->count; i++) {
        struct group_head *head = &merge->heads[i];
        if (head->has_record && (!least || bytes_compare(head->record.key, least->record.key) < 0))
            least = head;
    }
    merge->given = least;
    if (least)
        *record = least->record;
    return least ? STEP_MORE : STEP_END;
}

void group_merge_free(struct group_merge *merge) {
    seek_free(merge->seek);
    arena_free(&merge->arena);
    *merge = (struct group_merge){0};
}
