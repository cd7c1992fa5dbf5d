#include "proxy/query/lookup.h"

#include "proxy/query/lookup_format.h"
#include "proxy/query/keys.h"

bool lookup_is_asked(const struct params *params) {
    return selector_is_asked(params);
}

static enum step next(struct answer *answer, struct text *out, struct err *err) {
    struct lookup *lookup = CONTAINER_OF(answer, struct lookup, answer);
    enum step step = lookup->has_ended ? STEP_END : STEP_MORE;
    for (size_t full = out->len + ANSWER_STEP;
         step == STEP_MORE && out->len < full && !out->failed;)
        step = lookup->format->advance(lookup, out, err);
    lookup->has_ended = step == STEP_END;
    return step == STEP_FAILED || text_ok(out, err) ? step : STEP_FAILED;
}

static bool plus_was_a_trap(const struct lookup *lookup) {
    const struct params *params = lookup->question->params;
    for (size_t i = 0; i < params->count; i++) {
        const struct param *param = &params->items[i];
        if (!param->had_plus || !bytes_is(param->name, "key"))
            continue;
        size_t key = selector_find_key(&lookup->selector, param->value);
        if (key != NOT_A_KEY && !lookup->found[key])
            return true;
    }
    return false;
}

static void describe(const struct answer *answer, struct notes *notes) {
    const struct lookup *lookup = CONTAINER_OF(answer, const struct lookup, answer);
    char digits[DECIMAL_SIZE];
    notes->add(notes, "x-keyhole-keys-requested", format_u64(digits, lookup->selector.keys.count));
    if (!lookup->format->sees_records)
        return;
    notes->add(notes, "x-keyhole-keys-found", format_u64(digits, lookup->found_count));
    if (lookup->has_ended && plus_was_a_trap(lookup))
        notes->add(notes, "x-keyhole-hint", PLUS_HINT);
}

static void free_lookup(struct answer *answer) {
    struct lookup *lookup = CONTAINER_OF(answer, struct lookup, answer);
    hfile_writer_free(lookup->writer);
    seek_free(lookup->seek);
    selector_free(&lookup->selector);
    free(lookup);
}

/* An empty answer to a mistyped selector would read as "the key is absent". */
static bool check_asked(const struct question *question, struct err *err) {
    return question->has_body || lookup_is_asked(question->params) ||
           params_find(question->params, "lookup") ||
           err_set(err, ERR_INVALID,
                   "a lookup needs a selector: key, key64, prefix, prefix64, from or to");
}

static bool begin(struct lookup *lookup, struct err *err) {
    struct store *store = lookup->store;
    const struct question *question = lookup->question;
    struct selector *selector = &lookup->selector;
    if (!check_asked(question, err) || !selector_from_question(selector, store, question, err))
        return false;
    lookup->found = arena_alloc(&selector->arena, selector->keys.count, sizeof *lookup->found);
    if (!arena_ok(&selector->arena, err))
        return false;
    struct object *object =
        store_object(store, question->bucket, question->key, NULL, SIZE_UNKNOWN, err);
    if (!object)
        return false;
    lookup->window = whole_object(object);
    struct seek_target target = {lookup->window, selector};
    lookup->seek = seek_new(store, &target, 1, lookup->format->order, err);
    return lookup->seek && (!lookup->format->begin || lookup->format->begin(lookup, err));
}

struct answer *lookup_start(struct store *store, const struct question *question, struct err *err) {
    static const struct answer_ops ops = {next, describe, free_lookup};
    const struct lookup_format *format = lookup_format_of(question->params, err);
    if (!format)
        return NULL;
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup) {
        (void)err_no_memory(err);
        return NULL;
    }
    *lookup = (struct lookup){
        .answer = {&ops, format->content_type},
        .store = store,
        .question = question,
        .format = format,
        .selector = selector_empty(store->budget),
    };
    if (begin(lookup, err))
        return &lookup->answer;
    free_lookup(&lookup->answer);
    return NULL;
}
