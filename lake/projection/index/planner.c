#include "lake/projection/index/planner.h"

#include "lake/hudi/index/record_fields.h"
#include "lake/projection/index/freshness.h"
#include "lake/projection/inventory.h"

/* A range of keys whose ends share so many bytes is taken to be narrower than any filter. */
enum { NARROW_RANGE = 3 };

struct candidate {
    struct found_projection found;
    size_t fields_used;               /* 0 in key order. */
    const struct selector *sort_keys; /* NULL in key order. */
};

struct planning {
    struct table *table;
    const struct index_query *query;
    const struct cover **covers;
    enum mismatch *reasons; /* For each group, what first stood in the way. */
    struct {
        ARRAY_OF(struct candidate);
    } candidates;
    struct arena *arena;
    struct err *err;
};

static bool is_narrow(const struct key_range *range) {
    return !range->endless && range->from.len >= NARROW_RANGE &&
           bytes_starts_with(range->to, bytes_head(range->from, NARROW_RANGE));
}

static bool is_broad(const struct index_query *query) {
    for (size_t g = 0; g < query->groups.count; g++) {
        const struct selector *selector = query->groups.items[g].selector;
        for (size_t i = 0; i < selector->ranges.count; i++)
            if (!is_narrow(&selector->ranges.items[i]))
                return true;
    }
    return false;
}

static struct sort_field describe_field(const struct manifest *manifest, size_t position,
                                        const struct where *filter) {
    struct sort_field field = {.column = NO_COLUMN};
    for (size_t i = 0; i < filter->column_count; i++)
        if (bytes_equal(record_field_name(filter->columns[i]), manifest->by.items[position]))
            field.column = i;
    for (size_t i = 0; i < manifest->groups.count; i++)
        field.tags |= manifest->groups.items[i].tags[position];
    return field;
}

/* Copies a selector's ranges into the arena, so that nothing is left to free. */
static const struct selector *copy_ranges(const struct selector *sealed, struct arena *arena) {
    struct selector *copy = arena_alloc(arena, 1, sizeof *copy);
    for (size_t i = 0; copy && i < sealed->ranges.count; i++) {
        struct key_range range = sealed->ranges.items[i];
        range.from = arena_bytes(arena, range.from);
        range.to = arena_bytes(arena, range.to);
        (void)arena_push(arena, &copy->ranges, range);
    }
    return copy;
}

static bool fit_order(struct planning *p, struct candidate *candidate) {
    const struct manifest *manifest = candidate->found.manifest;
    struct sort_field fields[MAX_SORT_FIELDS];
    for (size_t i = 0; i < manifest->by.count; i++)
        fields[i] = describe_field(manifest, i, p->query->where);
    struct selector selector = selector_empty(p->arena->budget);
    bool ok = sort_key_select(p->query->where, fields, manifest->by.count, &selector,
                              &candidate->fields_used, p->err);
    selector_seal(&selector);
    candidate->sort_keys = copy_ranges(&selector, p->arena);
    selector_free(&selector);
    return ok && arena_ok(p->arena, p->err);
}

/* The more fields narrow the search, the less is read. */
static int compare_candidates(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    int order = compare_u64(b->fields_used, a->fields_used);
    return order ? order : strcmp(a->found.name, b->found.name);
}

static bool find_candidates(struct planning *p) {
    enum orders orders = p->query->where && is_broad(p->query) ? ANY_ORDER : KEY_ORDER_ONLY;
    struct found_projections all;
    struct projection_access access = table_projection_access(p->table);
    if (!inventory_find(&access, p->query->index->name, orders, p->arena, &all, p->err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct candidate candidate = {.found = all.items[i]};
        bool by_fields = candidate.found.manifest && candidate.found.manifest->by.count > 0;
        if (by_fields && p->query->where && !fit_order(p, &candidate))
            return false;
        if (!by_fields || candidate.fields_used > 0)
            (void)arena_push(p->arena, &p->candidates, candidate);
    }
    array_sort(&p->candidates, compare_candidates);
    return arena_ok(p->arena, p->err);
}

/* A newer record that adds to an older one needs that one, even if the filter would not have found
 * it. So the search must go by fields that all versions of a key share. */
static bool can_be_behind(const struct planning *p, const struct candidate *candidate) {
    for (size_t i = 0; i < candidate->fields_used && index_accumulates(p->query->index); i++) {
        struct bytes field = candidate->found.manifest->by.items[i];
        if (!bytes_is(field, "columnName") && !bytes_is(field, "fileName"))
            return false;
    }
    return true;
}

static const struct cover *make_cover(struct planning *p, const struct candidate *candidate,
                                      const char *folder, const struct group_state *state,
                                      const struct selector *keys) {
    struct cover *cover = arena_alloc(p->arena, 1, sizeof *cover);
    if (!cover)
        return NULL;
    *cover = (struct cover){.folder = folder,
                            .manifest = candidate->found.manifest,
                            .group = state->group,
                            .keys = keys,
                            .sort_keys = candidate->sort_keys,
                            .newer = *state->slice};
    cover->newer.base = NULL;
    cover->newer.log_count -= state->first_newer;
    cover->newer.logs = group_is_behind(state) ? &state->slice->logs[state->first_newer] : NULL;
    return cover;
}

/* Offers the candidate to the groups that have no cover yet. */
static bool offer(struct planning *p, const struct candidate *candidate) {
    const struct index_query *query = p->query;
    const struct manifest *manifest = candidate->found.manifest;
    const char *folder =
        data_folder(&p->table->options->projections, candidate->found.name, p->arena);
    struct group_state *states = arena_alloc(p->arena, query->groups.count, sizeof *states);
    if (!arena_ok(p->arena, p->err))
        return false;
    enum mismatch whole = manifest ? projection_mismatch(manifest, p->table->snapshot, query->index)
                                   : candidate->found.problem;
    size_t count = 0;
    for (size_t i = 0; i < query->groups.count; i++)
        if (!p->covers[i])
            states[count++] = (struct group_state){query->groups.items[i].slice, .mismatch = whole};
    if (!whole && !groups_check(p->table, query->index, manifest, states, count, p->err))
        return false;

    const struct group_state *state = states;
    for (size_t i = 0; i < query->groups.count; i++) {
        if (p->covers[i])
            continue;
        if (!p->reasons[i])
            p->reasons[i] = state->mismatch;
        if (!state->mismatch && (!group_is_behind(state) || can_be_behind(p, candidate)))
            p->covers[i] = make_cover(p, candidate, folder, state, query->groups.items[i].selector);
        state++;
    }
    return arena_ok(p->arena, p->err);
}

bool planner_cover(struct table *table, const struct index_query *query, struct arena *arena,
                   const struct cover **covers, struct err *err) {
    if (!table->options->projections.bucket || query->unprojected || query->groups.count == 0)
        return true;
    struct planning p = {table, query, covers, .arena = arena, .err = err};
    p.reasons = arena_alloc(arena, query->groups.count, sizeof *p.reasons);
    bool ok = arena_ok(arena, err) && find_candidates(&p);
    for (size_t i = 0; ok && i < p.candidates.count; i++)
        ok = offer(&p, &p.candidates.items[i]);
    for (size_t i = 0; ok && i < query->groups.count; i++)
        if (!covers[i] && p.reasons[i])
            projection_usage_disable(&table->projections, p.reasons[i]);
    return ok;
}
