#include "proxy/query/verb.h"

#include "base/escape.h"
#include "lake/hudi/index/route.h"
#include "lake/hudi/paths.h"
#include "proxy/query/keys.h"

bool query_switch(const struct query *query, const char *name, bool *value, struct err *err) {
    const struct param *param = params_find(query->question->params, name);
    struct bytes text = param ? param->value : BYTES("false");
    *value = text.len == 0 || bytes_is_nocase(text, "true") || bytes_is(text, "1");
    return *value || bytes_is_nocase(text, "false") || bytes_is(text, "0") ||
           err_set(err, ERR_INVALID, "%s is true or false, not %s", name, quoted(text).text);
}

bool query_partitions(struct query *query, struct names *out, struct err *err) {
    const struct params *params = query->question->params;
    *out = (struct names){0};
    for (size_t i = 0; i < params->count; i++) {
        if (!bytes_is(params->items[i].name, "partition"))
            continue;
        struct bytes partition = partition_from_key(params->items[i].value);
        if (bytes_ends_with(partition, BYTES("/")))
            partition.len--;
        if (!path_is_safe(partition))
            return err_set(err, ERR_INVALID,
                           "partition=%s is no path inside the table: give it as hudi=partitions "
                           "prints it",
                           quoted(params->items[i].value).text);
        if (!names_add(out, &query->table.arena, partition, err))
            return false;
    }
    names_sort(out);
    return true;
}

const struct table_index *query_index(struct query *query, struct bytes name, struct err *err) {
    const struct param *stale = params_find(query->question->params, "stale");
    if (stale && !bytes_is_nocase(stale->value, "ok")) {
        err_record(err, ERR_INVALID, "stale takes only ok, not %s", quoted(stale->value).text);
        return NULL;
    }
    return table_exact_index(&query->table, name, stale != NULL, err);
}

bool tally_open(struct key_tally *tally, struct query *query, const struct selector *keys,
                struct err *err) {
    struct arena *arena = &query->table.arena;
    *tally = (struct key_tally){keys, arena_alloc(arena, keys->keys.count, sizeof(bool)), 0};
    return arena_ok(arena, err);
}

void tally_describe(const struct key_tally *tally, const struct query *query, struct notes *notes) {
    const struct params *params = query->question->params;
    char digits[DECIMAL_SIZE];
    notes->add(notes, "x-keyhole-keys-requested", format_u64(digits, tally->keys->keys.count));
    notes->add(notes, "x-keyhole-keys-found", format_u64(digits, tally->found));
    for (size_t i = 0; i < params->count; i++) {
        if (!params->items[i].had_plus || !bytes_is(params->items[i].name, "key"))
            continue;
        size_t key = selector_find_key(tally->keys, params->items[i].value);
        if (key != NOT_A_KEY && !tally->is_found[key]) {
            notes->add(notes, "x-keyhole-hint", PLUS_HINT);
            return;
        }
    }
}
