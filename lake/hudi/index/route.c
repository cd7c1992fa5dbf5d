#include "lake/hudi/index/route.h"

#include "base/encode.h"
#include "base/escape.h"
#include "lake/hudi/index/keys.h"
#include "lake/hudi/lag.h"
#include "lake/hudi/paths.h"

/* A file id is <family>-<number>, usually followed by -0. */
static bool split_file_id(struct bytes file_id, struct bytes *family, uint64_t *number) {
    if (bytes_ends_with(file_id, BYTES("-0")))
        file_id.len -= 2;
    size_t dash = bytes_find_last(file_id, BYTES("-"));
    *family = bytes_head(file_id, dash);
    return dash != BYTES_NOT_FOUND && bytes_to_u64(bytes_skip(file_id, dash + 1), number);
}

/* Counts the groups from `first` on that share its family. Keys are hashed by that count, so one
 * lost group would send them all astray. */
static bool measure_family(const struct table_index *index, size_t first, struct bytes *family,
                           size_t *count, struct err *err) {
    uint64_t highest = 0, number;
    struct bytes next;
    for (*count = 0; first + *count < index->groups.count; ++*count) {
        if (!split_file_id(index->groups.items[first + *count].file_id, &next, &number) ||
            (*count > 0 && !bytes_equal(next, *family)))
            break;
        *family = next;
        highest = max_u64(highest, number);
    }
    return (*count > 0 && highest == *count - 1) ||
           err_set(err, ERR_CORRUPT, "the index %s has lost a file group: rebuild it",
                   quoted(index->name).text);
}

static bool family_is_asked(struct bytes family, const struct names *partitions,
                            struct arena *arena) {
    if (!partitions || !bytes_strip(&family, BYTES("record-index-")))
        return true;
    uint8_t *name = arena_alloc(arena, family.len, 1);
    return name &&
           names_contain(partitions,
                         partition_from_key(bytes_of(name, percent_decode(name, family, false))));
}

enum hashing { HASH_KEY, HASH_SECONDARY_VALUE, HASH_UNKNOWN };

static enum hashing hashing_of(const struct table_index *index) {
    if (!bytes_starts_with(index->name, BYTES(SECONDARY_INDEX_PREFIX)))
        return HASH_KEY;
    unsigned version = index->definition ? index->definition->version : 0;
    return version == 1 ? HASH_KEY : version == 2 ? HASH_SECONDARY_VALUE : HASH_UNKNOWN;
}

/* The secondary value, with its `$`, that all keys of a range share; or nothing. */
static struct bytes shared_secondary_value(const struct key_range *range) {
    struct bytes value = bytes_head(range->from, key_secondary_prefix_length(range->from));
    if (value.len == 0 || range->endless)
        return BYTES("");
    struct bytes to = range->to;
    bool ends_with_value = bytes_strip(&to, bytes_head(value, value.len - 1)) &&
                           (bytes_is(to, "%") || bytes_starts_with(to, BYTES("$")));
    return ends_with_value ? value : BYTES("");
}

/* The parts keep the whole's order, so they are sealed as they stand. */
static void divide(const struct selector *whole, enum hashing hashing, struct selector *parts,
                   size_t count, struct arena *arena) {
    for (size_t i = 0; i < whole->keys.count && !arena->failed; i++) {
        struct bytes key = whole->keys.items[i];
        size_t hashed = hashing == HASH_KEY ? key.len : key_secondary_prefix_length(key);
        struct selector *part = &parts[key_group(bytes_head(key, hashed), count)];
        (void)arena_push(arena, &part->keys, key);
    }
    for (size_t i = 0; i < whole->ranges.count && !arena->failed; i++) {
        const struct key_range *range = &whole->ranges.items[i];
        struct bytes value = hashing == HASH_KEY ? BYTES("") : shared_secondary_value(range);
        size_t first = value.len ? key_group(value, count) : 0;
        for (size_t group = first; group < (value.len ? first + 1 : count); group++)
            (void)arena_push(arena, &parts[group].ranges, *range);
    }
}

/* Families of the same size divide the keys alike, so they share one division. */
struct division {
    struct selector *parts;
    size_t count;
    struct division *next;
};

static const struct selector *division_for(struct division **known, const struct selector *whole,
                                           enum hashing hashing, size_t count,
                                           struct arena *arena) {
    for (const struct division *division = *known; division; division = division->next)
        if (division->count == count)
            return division->parts;
    struct division *division = arena_alloc(arena, 1, sizeof *division);
    struct selector *parts = arena_alloc(arena, count, sizeof *parts);
    if (!division || !parts)
        return NULL;
    divide(whole, hashing, parts, count, arena);
    *division = (struct division){parts, count, *known};
    *known = division;
    return parts;
}

bool route_selector(const struct table_index *index, const struct selector *selector,
                    const struct names *partitions, struct arena *arena, struct index_query *out,
                    struct err *err) {
    *out = (struct index_query){.index = index};
    enum hashing hashing = hashing_of(index);
    struct division *divisions = NULL;
    size_t first = 0, count;
    do {
        struct bytes family;
        if (!measure_family(index, first, &family, &count, err))
            return false;
        if (!family_is_asked(family, partitions, arena))
            continue;
        const struct selector *parts = NULL;
        if (count > 1 && hashing != HASH_UNKNOWN)
            parts = division_for(&divisions, selector, hashing, count, arena);
        for (size_t i = 0; i < count; i++) {
            struct group_query query = {&index->groups.items[first + i],
                                        parts ? &parts[i] : selector};
            if (!selector_is_empty(query.selector))
                (void)arena_push(arena, &out->groups, query);
        }
    } while ((first += count) < index->groups.count);
    return arena_ok(arena, err);
}

const struct table_index *table_exact_index(struct table *table, struct bytes name, bool stale_ok,
                                            struct err *err) {
    const struct snapshot *snapshot = table->snapshot;
    const struct table_index *index = snapshot_index(snapshot, name);
    if (!index) {
        err_record(err, ERR_INVALID, "the table has no index %s; its indexes are: %s",
                   quoted(name).text, names_join(&snapshot->config.indexes).text);
        return NULL;
    }
    struct names lacked = snapshot->unsynced;
    if (lacked.count == 0 && bytes_is(name, FILES_INDEX) && !lag_find_unlogged(table, &lacked, err))
        return NULL;
    if (lacked.count == 0 && !lag_find_undoings(table, &lacked, err))
        return NULL;
    if (lacked.count == 0 && bytes_is(name, RECORD_INDEX) &&
        !lag_find_outdating_restores(table, index, &lacked, err))
        return NULL;
    struct bytes missing = lacked.count ? lacked.items[0] : snapshot->unfinished_undoing;
    if (missing.len && !stale_ok) {
        err_record(err, ERR_STALE_INDEX,
                   "the index %s lacks the instant %.*s, so its answer may be wrong: rebuild the "
                   "metadata table, or accept that with stale=ok",
                   quoted(name).text, BYTES_ARG(missing));
        return NULL;
    }
    table->is_stale |= missing.len > 0;
    return index;
}
