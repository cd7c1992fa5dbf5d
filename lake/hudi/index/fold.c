#include "lake/hudi/index/fold.h"

#include "base/arena_array.h"
#include "lake/hudi/index/stats.h"

static bool is_deleted(const struct avro_value *payload) {
    return avro_integer(avro_field(payload, "isDeleted"));
}

/* Does nothing if the record's schema has no such field. */
static void set_field(const struct avro_value *record, const char *name, struct avro_value value) {
    const struct avro_member *field = avro_type_field(record->type, bytes_str(name));
    if (field)
        record->items[field - record->type->members] = value;
}

/* File lists */

struct mention {
    const struct avro_value *pair; /* The name, then its size and whether it is deleted. */
    size_t version;
};

struct mentions {
    ARRAY_OF(struct mention);
};

static int compare_mentions(const void *left, const void *right) {
    const struct mention *a = left, *b = right;
    int order = bytes_compare(a->pair->bytes, b->pair->bytes);
    return order ? order : compare_u64(a->version, b->version);
}

static const struct avro_value *file_map(const struct avro_value *record) {
    return avro_field(record, "filesystemMetadata");
}

static bool has_deletions(const struct avro_value *map) {
    for (size_t i = 0; i < avro_count(map, AVRO_MAP); i++)
        if (is_deleted(avro_map_value(map, i)))
            return true;
    return false;
}

static int64_t size_of(const struct avro_value *pair) {
    return avro_integer(avro_field(&pair[1], "size"));
}

/* Appends the names that are alive after all their mentions, each with its largest size. */
static void keep_living(const struct mentions *sorted, struct avro_value *map) {
    const struct avro_value *living = NULL;
    for (size_t i = 0; i < sorted->count; i++) {
        const struct avro_value *pair = sorted->items[i].pair;
        if (is_deleted(&pair[1]))
            living = NULL;
        else if (!living || size_of(pair) > size_of(living))
            living = pair;
        if (i + 1 < sorted->count && bytes_equal(sorted->items[i + 1].pair->bytes, pair->bytes))
            continue;
        if (living)
            memcpy(&map->items[2 * map->count++], living, 2 * sizeof *living);
        living = NULL;
    }
}

static enum folded fold_file_lists(struct avro_value *versions, size_t count, struct arena *arena) {
    if (count == 1 && !has_deletions(file_map(versions)))
        return FOLDED_NEWEST;
    struct mentions mentions = {0};
    struct avro_value merged = avro_null;
    for (size_t version = 0; version < count; version++) {
        const struct avro_value *map = file_map(&versions[version]);
        if (!avro_is(map, AVRO_MAP))
            continue;
        merged.type = map->type;
        for (size_t i = 0; i < map->count; i++)
            if (!arena_push(arena, &mentions, (struct mention){&map->items[2 * i], version}))
                return FOLDED_NO_MEMORY;
    }
    array_sort(&mentions, compare_mentions);
    merged.items = arena_alloc(arena, 2 * mentions.count, sizeof *merged.items);
    merged.count = 0;
    if (!merged.items)
        return FOLDED_NO_MEMORY;
    keep_living(&mentions, &merged);
    set_field(&versions[count - 1], "filesystemMetadata", merged);
    return FOLDED_COMBINED;
}

/* Statistics */

static void widen_bound(const struct avro_value *newer, const struct avro_value *older,
                        const char *name, enum order wider) {
    struct value ours = stats_bound(newer, name), theirs = stats_bound(older, name);
    if (theirs.kind == VALUE_NULL)
        return;
    if (ours.kind == VALUE_NULL || value_compare(&theirs, &ours) == wider)
        set_field(newer, name, *avro_field(older, name));
}

static bool has_unbounded_values(const struct column_stats *stats) {
    return stats->min.kind == VALUE_NULL && stats->null_count != COUNT_UNKNOWN &&
           stats->value_count > stats->null_count;
}

/* Once a column's type has changed, the two pairs of bounds neither compare nor fit one record. */
static bool bounds_combine(const struct avro_value *newer, const struct avro_value *older) {
    struct column_stats ours = stats_read(newer), theirs = stats_read(older);
    if (ours.min.kind == VALUE_NULL || theirs.min.kind == VALUE_NULL)
        return !has_unbounded_values(&ours) && !has_unbounded_values(&theirs);
    return ours.min.kind == theirs.min.kind && ours.min.scale == theirs.min.scale;
}

/* If the two pairs of bounds cannot be combined, the result has none. Keeping one pair would let a
 * filter rule out the values that the other describes. */
static void add_bounds(const struct avro_value *newer, const struct avro_value *older) {
    if (!bounds_combine(newer, older)) {
        set_field(newer, "minValue", avro_null);
        set_field(newer, "maxValue", avro_null);
        return;
    }
    /* A record without values has no type of its own to read the older bounds by. */
    if (stats_bound(newer, "minValue").kind == VALUE_NULL &&
        stats_bound(older, "minValue").kind != VALUE_NULL)
        set_field(newer, "valueType", *avro_field(older, "valueType"));
    widen_bound(newer, older, "minValue", ORDER_LESS);
    widen_bound(newer, older, "maxValue", ORDER_GREATER);
}

static void add_stats(const struct avro_value *newer, const struct avro_value *older) {
    static const char *const sums[] = {"valueCount", "nullCount", "totalSize",
                                       "totalUncompressedSize"};
    add_bounds(newer, older);
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        struct avro_value sum = *avro_field(older, sums[i]);
        if (!avro_is(&sum, AVRO_LONG))
            continue;
        if (__builtin_add_overflow(sum.integer, avro_integer(avro_field(newer, sums[i])),
                                   &sum.integer))
            sum.integer = INT64_MAX;
        set_field(newer, sums[i], sum);
    }
}

static enum folded fold_stats(struct avro_value *versions, size_t count) {
    enum folded folded = FOLDED_DELETED;
    for (size_t i = 0; i < count; i++) {
        const struct avro_value *stats = stats_payload(&versions[i]);
        if (is_deleted(stats)) {
            folded = FOLDED_DELETED;
        } else if (folded == FOLDED_DELETED || avro_integer(avro_field(stats, "isTightBound"))) {
            folded = FOLDED_NEWEST;
        } else {
            add_stats(stats, stats_payload(&versions[i - 1]));
            folded = FOLDED_COMBINED;
        }
    }
    return folded;
}

enum folded fold_versions(struct avro_value *versions, size_t count, struct arena *arena) {
    enum { PARTITION_LIST = 1, FILE_LIST = 2, COLUMN_STATS = 3, PARTITION_STATS = 6 };
    const struct avro_value *newest = &versions[count - 1];
    switch (avro_integer(avro_field(newest, "type"))) {
    case PARTITION_LIST:
    case FILE_LIST:
        return fold_file_lists(versions, count, arena);
    case COLUMN_STATS:
    case PARTITION_STATS:
        return fold_stats(versions, count);
    default:
        return is_deleted(avro_field(newest, "BloomFilterMetadata")) ||
                       is_deleted(avro_field(newest, "SecondaryIndexMetadata"))
                   ? FOLDED_DELETED
                   : FOLDED_NEWEST;
    }
}
