/* Asks the record index, directly or by way of a secondary index, where a filter's rows are. */
#include "base/clock.h"
#include "lake/hudi/index/route.h"
#include "lake/hudi/prune/pruner.h"

#define KEY_COLUMN BYTES("_hoodie_record_key")

enum { MAX_COMBINED_KEYS = 10 * 1000 };

/* A value as Hudi writes it in a key. False for types whose spelling we cannot be sure of. */
static bool spell(const struct literal *literal, enum value_kind kind, bool dates_are_days,
                  struct arena *arena, struct bytes *out) {
    struct value value;
    if (kind == VALUE_STRING) {
        *out = literal->text;
        return literal->kind == LITERAL_STRING && out->len > 0 && out->ptr[0] != '\0';
    }
    if ((kind != VALUE_INTEGER && !(kind == VALUE_DATE && dates_are_days)) ||
        !literal_to_value(literal, kind, &value))
        return false;
    *out = bytes_str(arena_printf(arena, "%lld", (long long)value.integer));
    return out->len > 0;
}

/* The values that the filter leaves to a column. False if it leaves that open. */
static bool find_values(const struct pruner *pruner, struct bytes name, bool dates_are_days,
                        struct names *out) {
    struct arena *arena = &pruner->table->arena;
    for (size_t c = 0; c < pruner->filter->column_count; c++) {
        struct where_choices choices;
        if (!bytes_equal(pruner->columns[c].name, name) ||
            !where_choices(pruner->filter, c, arena, &choices))
            continue;
        *out = (struct names){0};
        for (size_t i = 0; i < choices.count; i++) {
            struct bytes text;
            if (!spell(choices.items[i], pruner->columns[c].kind, dates_are_days, arena, &text) ||
                !arena_push(arena, out, text))
                return false;
        }
        return true;
    }
    return false;
}

/* Every `a:1,b:2` that the key fields' values make. */
static bool find_named_keys(const struct pruner *pruner, struct names *keys) {
    struct arena *arena = &pruner->table->arena;
    const struct names *fields = &pruner->table->snapshot->config.key_fields;
    *keys = (struct names){0};
    bool ok = arena_push(arena, keys, BYTES(""));
    for (size_t f = 0; ok && f < fields->count; f++) {
        struct names values, longer = {0};
        if (!find_values(pruner, fields->items[f], false, &values) ||
            keys->count * values.count > MAX_COMBINED_KEYS)
            return false;
        for (size_t i = 0; ok && i < keys->count * values.count; i++) {
            const char *key = arena_printf(
                arena, "%.*s%s%.*s:%.*s", BYTES_ARG(keys->items[i / values.count]), f ? "," : "",
                BYTES_ARG(fields->items[f]), BYTES_ARG(values.items[i % values.count]));
            ok = key && arena_push(arena, &longer, bytes_str(key));
        }
        *keys = longer;
    }
    return ok;
}

static bool find_record_keys(const struct pruner *pruner, struct names *keys) {
    const struct table_config *config = &pruner->table->snapshot->config;
    if (config->has_meta_fields && find_values(pruner, KEY_COLUMN, false, keys))
        return true;
    if (config->key_style == KEYS_UNKNOWN || config->key_fields.count == 0)
        return false;
    if (config->key_fields.count > 1)
        return find_named_keys(pruner, keys);
    struct names named = {0};
    bool ok = find_values(pruner, config->key_fields.items[0], false, keys) &&
              (config->key_style == KEYS_SIMPLE || find_named_keys(pruner, &named));
    for (size_t i = 0; ok && i < named.count; i++)
        ok = arena_push(&pruner->table->arena, keys, named.items[i]);
    return ok;
}

static const struct table_index *find_secondary(const struct pruner *pruner, struct names *values) {
    for (size_t c = 0; c < pruner->filter->column_count; c++) {
        struct bytes name = pruner->columns[c].name;
        const struct table_index *index = secondary_index_on(pruner->table->snapshot, name);
        if (index && index->definition->version > 0 && !pruner->columns[c].has_changed &&
            find_values(pruner, name, index->definition->version > 1, values))
            return index;
    }
    return NULL;
}

/* An instant's time read as UTC, in milliseconds. */
static bool time_as_utc(struct bytes time, int64_t *out) {
    enum { DATE = 8, CLOCK = 6, FRACTION = 3 };
    if (time.len != DATE + CLOCK + FRACTION)
        return false;
    char iso[DATE + 1 + CLOCK] = {[DATE] = 'T'};
    memcpy(iso, time.ptr, DATE);
    memcpy(iso + DATE + 1, time.ptr + DATE, CLOCK);
    time_t seconds;
    uint64_t fraction;
    if (!parse_iso_time(bytes_of(iso, sizeof iso), &seconds) ||
        !bytes_to_u64(bytes_skip(time, DATE + CLOCK), &fraction))
        return false;
    *out = (int64_t)seconds * 1000 + (int64_t)fraction;
    return true;
}

/* An entry has its commit's time, less the offset of a time zone that nothing records. */
static bool was_written_by(const struct location *location, const struct instant *instant) {
    enum { QUARTER_HOUR = 15 * 60 * 1000, WIDEST_ZONE = 14 * 4 * QUARTER_HOUR };
    uint64_t fraction;
    int64_t utc;
    return bytes_to_u64(bytes_skip(instant->time, 14), &fraction) &&
           location->written_at % 1000 == (int64_t)fraction && time_as_utc(instant->time, &utc) &&
           location->written_at >= utc - WIDEST_ZONE && location->written_at <= utc + WIDEST_ZONE &&
           (utc - location->written_at) % QUARTER_HOUR == 0;
}

static bool wrote_any(const struct locations *locations, const struct instant *instant) {
    for (size_t i = 0; i < locations->count; i++)
        if (was_written_by(&locations->items[i], instant))
            return true;
    return false;
}

/* A plain insert does not look for its keys in other groups, and the index then names only the
 * newest holder. The table's first commit has no older group to overlook. */
static bool find_doubled_keys(struct pruner *pruner, const struct selector *keys, struct err *err) {
    struct table *table = pruner->table;
    const struct timeline *timeline = &table->snapshot->data;
    struct index_verdict *verdict = &pruner->verdict;
    struct commits writers = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < timeline->count; i++) {
        const struct instant *instant = &timeline->items[i];
        if (instant_is_commit(instant) && !bytes_equal(instant->time, timeline->first_write) &&
            wrote_any(&verdict->locations, instant))
            ok = commits_add(&writers, table, instant, err);
    }
    ok = ok && commits_read(&writers, table, err);
    for (size_t w = 0; ok && w < writers.count; w++)
        for (size_t i = 0; ok && i < verdict->locations.count; i++) {
            const struct location *location = &verdict->locations.items[i];
            if (writers.items[w].commit->may_duplicate_keys &&
                was_written_by(location, writers.items[w].instant))
                ok = names_add_copy(&verdict->uncertain_keys, &table->arena,
                                    keys->keys.items[location->key], err);
        }
    commits_release(&writers);
    names_sort(&verdict->uncertain_keys);
    return ok;
}

/* On merge-on-read the index may lack a live key: Hudi removes one even for a delete that loses to
 * the row by its ordering value. */
static bool add_absent_keys(struct pruner *pruner, const struct selector *keys, struct err *err) {
    struct arena *arena = &pruner->table->arena;
    struct index_verdict *verdict = &pruner->verdict;
    bool *is_found = arena_alloc(arena, keys->keys.count, sizeof *is_found);
    if (!is_found)
        return arena_ok(arena, err);
    for (size_t i = 0; i < verdict->locations.count; i++)
        is_found[verdict->locations.items[i].key] = true;
    for (size_t i = 0; i < keys->keys.count; i++)
        if (!is_found[i] &&
            !names_add_copy(&verdict->uncertain_keys, arena, keys->keys.items[i], err))
            return false;
    return true;
}

static bool ask(struct pruner *pruner, const struct table_index *secondary,
                const struct names *values, struct selector *keys, struct err *err) {
    struct table *table = pruner->table;
    struct index_verdict *verdict = &pruner->verdict;
    const struct table_index *index = table_exact_index(table, BYTES(RECORD_INDEX), false, err);
    if (!index || (secondary && !secondary_find_keys(table, secondary, values, keys, err)))
        return false;
    for (size_t i = 0; !secondary && i < values->count; i++)
        if (!selector_add_key(keys, values->items[i], err))
            return false;
    selector_seal(keys);
    if (!locations_find(table, index, keys, NULL, &table->arena, &verdict->locations, err))
        return false;
    verdict->step = secondary ? SLICES_BY_SECONDARY_INDEX : SLICES_BY_RECORD_INDEX;
    verdict->spares_logs = table->snapshot->config.merge_on_read &&
                           (secondary || verdict->locations.count < keys->keys.count);
    return (!table->snapshot->config.merge_on_read || add_absent_keys(pruner, keys, err)) &&
           find_doubled_keys(pruner, keys, err);
}

bool pruner_ask_indexes(struct pruner *pruner, struct err *err) {
    struct table *table = pruner->table;
    if (!pruner->filter || pruner->options.is_of_past ||
        !snapshot_index(table->snapshot, BYTES(RECORD_INDEX)))
        return true;
    struct names values;
    const struct table_index *secondary = NULL;
    if (!find_record_keys(pruner, &values)) {
        secondary = find_secondary(pruner, &values);
        if (!secondary)
            return arena_ok(&table->arena, err);
    }
    struct selector keys = selector_empty(table->store->budget);
    pruner->verdict.is_known = ask(pruner, secondary, &values, &keys, err);
    selector_free(&keys);
    if (err_is_unreadable(err) || err->kind == ERR_STALE_INDEX || err->kind == ERR_LIMIT)
        err_clear(err);
    return err->kind == ERR_NONE;
}
