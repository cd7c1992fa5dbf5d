/* hudi=records: the merged records of any index. */
#include "proxy/query/verb.h"
#include "lake/hudi/index/merge.h"
#include "lake/hudi/index/record_fields.h"
#include "proxy/query/record_json.h"
#include "proxy/query/keys.h"

struct records_query {
    struct query query;
    struct selector selector;
    const struct where *filter; /* May be NULL. */
    struct key_tally tally;
    struct index_query groups;
    struct merge *merge;
};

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

/* With only a filter to go by, selects the keys that it allows: often, all. */
static bool select_by_filter(struct records_query *self, struct err *err) {
    struct selector *selector = &self->selector;
    struct where_choices choices;
    struct where_bounds bounds = {0};
    for (size_t c = 0; c < self->filter->column_count; c++) {
        if (!bytes_is(self->filter->columns[c], "key"))
            continue;
        if (!where_choices(self->filter, c, &selector->arena, &choices)) {
            where_bounds(self->filter, c, VALUE_STRING, &bounds);
            break;
        }
        for (size_t i = 0; i < choices.count; i++)
            if (!selector_add_key(selector, choices.items[i]->text, err))
                return false;
        return true;
    }
    return select_bounds(selector, &bounds, err);
}

static bool read_selector(struct records_query *self, struct bytes index, struct err *err) {
    const struct question *question = self->query.question;
    struct table *table = &self->query.table;
    const struct param *where = params_find(question->params, "where");
    if (where) {
        self->filter = where_parse(where->value, &table->arena, err);
        if (!self->filter ||
            !record_fields_check(index, self->filter->columns, self->filter->column_count, err))
            return false;
    }
    if (selector_is_asked(question->params) || question->has_body ||
        params_find(question->params, "lookup"))
        return selector_from_question(&self->selector, table->store, question, err);
    if (!where)
        return err_set(err, ERR_INVALID,
                       "records needs key, prefix, from, to or where; an empty prefix selects all");
    bool ok = select_by_filter(self, err);
    selector_seal(&self->selector);
    return ok;
}

static bool start(struct query *query, struct err *err) {
    struct records_query *self = (struct records_query *)query;
    struct table *table = &query->table;
    const struct param *name = params_find(query->question->params, "index");
    self->selector = selector_empty(table->store->budget);
    if (!name)
        return err_set(err, ERR_INVALID, "records needs an index; the table's are: %s",
                       names_join(&table->snapshot->config.indexes).text);
    const struct table_index *index = query_index(query, name->value, err);
    if (!index || !read_selector(self, index->name, err) ||
        !tally_open(&self->tally, query, &self->selector, err) ||
        !route_selector(index, &self->selector, NULL, &table->arena, &self->groups, err))
        return false;
    table->source = SOURCE_METADATA; /* Records are never repaired. */
    self->groups.where = self->filter;
    self->merge = merge_start(table, &self->groups, err);
    return self->merge != NULL;
}

static enum step next(struct query *query, struct text *out, struct err *err) {
    struct records_query *self = (struct records_query *)query;
    struct merged_record record;
    enum step step = merge_next(self->merge, &record, err);
    if (step != STEP_MORE)
        return step;
    if (self->filter) {
        const struct avro_value *value = merge_value(self->merge, err);
        if (!value)
            return STEP_FAILED;
        if (!record_matches(self->filter, record.key, value))
            return STEP_MORE;
    }
    size_t key = selector_find_key(&self->selector, record.key);
    if (key != NOT_A_KEY)
        tally_mark(&self->tally, key);
    return record_to_json(record.schema, record.key, record.value, out, err) ? STEP_MORE
                                                                             : STEP_FAILED;
}

static void describe(const struct query *query, struct notes *notes) {
    tally_describe(&((const struct records_query *)query)->tally, query, notes);
}

static void finish(struct query *query) {
    struct records_query *self = (struct records_query *)query;
    merge_free(self->merge);
    selector_free(&self->selector);
}

const struct verb records_verb = {
    .name = "records",
    .parameters = " index key key64 prefix prefix64 from to where ",
    .size = sizeof(struct records_query),
    .start = start,
    .next = next,
    .describe = describe,
    .finish = finish,
};
