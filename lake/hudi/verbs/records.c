#include "lake/hudi/verbs/records.h"

#include "lake/hudi/index/record_fields.h"

/* Both ends count as included: the filter itself decides on them. */
static bool select_bounds(struct selector *selector, const struct where_bounds *bounds,
                          struct err *err) {
    if (bounds->prefix.len > 0)
        return selector_add_prefix(selector, bounds->prefix, err);
    struct key_range range = {.endless = bounds->high.kind == VALUE_NULL};
    if (bounds->low.kind != VALUE_NULL)
        range.from = bounds->low.bytes;
    if (!range.endless) { /* The next key is the same with a NUL after it. */
        const char *high = arena_string(&selector->arena, bounds->high.bytes);
        if (!high)
            return arena_ok(&selector->arena, err);
        range.to = bytes_of(high, bounds->high.bytes.len + 1);
    }
    return selector_add_range(selector, range, err);
}

static bool select_allowed(struct selector *selector, const struct where *filter, struct err *err) {
    struct where_choices choices;
    struct where_bounds bounds = {0};
    for (size_t c = 0; c < filter->column_count; c++) {
        if (!bytes_is(filter->columns[c], "key"))
            continue;
        if (!where_choices(filter, c, &selector->arena, &choices)) {
            where_bounds(filter, c, VALUE_STRING, &bounds);
            break;
        }
        for (size_t i = 0; i < choices.count; i++)
            if (!selector_add_key(selector, choices.items[i]->text, err))
                return false;
        return true;
    }
    return select_bounds(selector, &bounds, err);
}

bool records_select_by_filter(struct selector *selector, const struct where *filter,
                              struct err *err) {
    bool ok = select_allowed(selector, filter, err);
    selector_seal(selector);
    return ok;
}

bool records_open(struct records_cursor *cursor, struct table *table,
                  const struct records_request *request, struct err *err) {
    const struct where *filter = request->filter;
    const struct names *partitions = request->partitions.count ? &request->partitions : NULL;
    cursor->request = *request;
    if (partitions && !bytes_is(request->index->name, RECORD_INDEX))
        return err_set(err, ERR_INVALID,
                       "records does not take partition for any index but " RECORD_INDEX);
    if (filter &&
        !record_fields_check(request->index->name, filter->columns, filter->column_count, err))
        return false;
    if (!tally_open(&cursor->tally, request->selector, &table->arena, err) ||
        !route_selector(request->index, request->selector, partitions, &table->arena,
                        &cursor->groups, err))
        return false;
    table->source = SOURCE_METADATA; /* Records are never repaired. */
    cursor->groups.where = filter;
    cursor->merge = merge_start(table, &cursor->groups, err);
    return cursor->merge != NULL;
}

enum step records_next(struct records_cursor *cursor, const struct merged_record **record,
                       struct err *err) {
    const struct records_request *request = &cursor->request;
    *record = NULL;
    enum step step = merge_next(cursor->merge, &cursor->record, err);
    if (step != STEP_MORE)
        return step;
    if (request->filter) {
        const struct avro_value *value = merge_value(cursor->merge, err);
        if (!value)
            return STEP_FAILED;
        if (!record_matches(request->filter, cursor->record.key, value))
            return STEP_MORE;
    }
    cursor->last_key =
        selector_find_key_after(request->selector, cursor->last_key, cursor->record.key);
    tally_mark(&cursor->tally, cursor->last_key);
    *record = &cursor->record;
    return STEP_MORE;
}

void records_close(struct records_cursor *cursor) {
    merge_free(cursor->merge);
}
