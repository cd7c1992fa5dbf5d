#include "proxy/front/producer.h"

#include "proxy/http/headers.h"

#define FIRST_PART (8 * MIB)
#define LATER_PART MIB
#define LARGEST_VIRTUAL_OBJECT (64 * MIB)

/* A lookup reads one object. Every other kind of query reads many. */
static bool is_lookup(const struct producer *producer) {
    return producer->question.kind == QUERY_LOOKUP;
}

/* Steps until the answer ends or the part is longer than `size`, or less when memory is short. */
static bool fill_part(struct producer *producer, uint64_t size, struct err *err) {
    struct store *store = &producer->session.store;
    struct text *part = &producer->part;
    enum step step = STEP_MORE;
    while (step == STEP_MORE &&
           part->len <= (producer->needs_whole ? size : budget_portion(part->budget, size))) {
        size_t before = part->len;
        step = answer_next(producer->answer, part, err);
        if (step == STEP_FAILED || !text_ok(part, err) ||
            !session_is_wanted(&producer->session, err))
            return false;
        if (step == STEP_MORE && !store_allow_work(store, KIB + part->len - before, err))
            return false;
    }
    producer->is_last_part = step == STEP_END;
    /* A table query may choose blocks of a projection and then turn to other sources. */
    struct bill_use *use = &producer->session.requester.bill->use;
    if (producer->is_last_part && !is_lookup(producer))
        use->selected = use->cached + use->fetched;
    return true;
}

static bool fill_first_part(struct producer *producer, struct err *err) {
    struct store *store = &producer->session.store;
    producer->answer = answer_start(store, &producer->question, err);
    if (!producer->answer)
        return false;
    if (!producer->needs_whole)
        return fill_part(producer, min_u64(FIRST_PART, store->budget->limit / 4), err);
    return fill_part(producer, LARGEST_VIRTUAL_OBJECT, err) &&
           (producer->part.len <= LARGEST_VIRTUAL_OBJECT ||
            err_set(err, ERR_LIMIT,
                    "the answer is over the limit of 64 MiB for a virtual object: ask for less, or "
                    "put the query after a ? instead"));
}

struct version *producer_source(const struct producer *producer) {
    return !is_lookup(producer) || !producer->session.first ? NULL
                                                            : producer->session.first->version;
}

static bool depends_on_content(enum err_kind kind) {
    return kind == ERR_NOT_HFILE || kind == ERR_CORRUPT || kind == ERR_UNSUPPORTED ||
           kind == ERR_STALE_INDEX || kind == ERR_LIMIT;
}

/* An object without a trailer is mostly a sound file of another kind, which others may be reading.
 * Its bytes are suspect only if its name says HFile, or if they have just come for a window. */
static bool may_be_damaged(const struct producer *producer, const struct err *err) {
    const struct question *question = &producer->question;
    if (err->kind != ERR_NOT_HFILE)
        return err->kind == ERR_CORRUPT;
    return !is_lookup(producer) || bytes_ends_with(bytes_str(question->key), BYTES(".hfile")) ||
           (params_find(question->params, "offset") &&
            producer->session.requester.bill->use.index > 0);
}

static bool fail(struct producer *producer, const struct err *err) {
    if (may_be_damaged(producer, err))
        session_distrust(&producer->session);
    return false;
}

/* A client that holds another ETag may know of a newer version than the cache does. */
static bool meets_condition(struct producer *producer, struct err *err) {
    struct version *version = producer_source(producer);
    struct conditions conditions = {.if_match = producer->if_match};
    if (!version || !conditions.if_match ||
        conditions_evaluate(&conditions, version->etag, 0) == VERDICT_PROCEED)
        return true;
    return session_doubt(&producer->session, err) && err_precondition_failed(err);
}

static bool attempt(struct producer *producer, struct err *err) {
    bool ok = fill_first_part(producer, err);
    if (producer_source(producer))
        producer->session.requester.bill->object_size = producer_source(producer)->size;
    if (ok)
        return session_confirm(&producer->session, err) && meets_condition(producer, err);
    /* The file may have been replaced since it was cached, or have grown to hold a window. */
    struct err doubt = {0};
    if (depends_on_content(err->kind) ? !session_confirm(&producer->session, &doubt)
                                      : is_lookup(producer) && err->status == 416 &&
                                            !session_doubt(&producer->session, &doubt))
        *err = doubt;
    return fail(producer, err);
}

void producer_keep_only_part(struct producer *producer) {
    answer_free(producer->answer);
    producer->answer = NULL;
    encoder_free(&producer->encoder);
    session_reset(&producer->session);
}

void producer_reset(struct producer *producer) {
    producer_keep_only_part(producer);
    text_free(&producer->part);
}

bool producer_begin(struct producer *producer, struct err *err) {
    struct bill *bill = producer->session.requester.bill;
    producer->part.budget = producer->session.store.budget;
    while (!attempt(producer, err)) {
        producer_reset(producer);
        if (err->kind == ERR_CHANGED || err->kind == ERR_WOULD_BLOCK || err->kind == ERR_MEMORY)
            bill_discard(bill);
        if (err->kind != ERR_CHANGED || producer->restarts++ == MAX_RESTARTS)
            return false;
        err_clear(err);
    }
    if (producer->may_encode)
        encoder_begin(&producer->encoder, &producer->part, producer->is_last_part);
    return true;
}

bool producer_continue(struct producer *producer, struct err *err) {
    /* The first part's large buffer should not stay charged to a slow client. */
    if (producer->part.capacity > 2 * LATER_PART)
        text_free(&producer->part);
    producer->part.len = 0;
    if (!fill_part(producer, min_u64(LATER_PART, producer->part.budget->limit / 16), err))
        return fail(producer, err);
    return session_confirm(&producer->session, err) &&
           encoder_continue(&producer->encoder, &producer->part, producer->is_last_part, err);
}

void producer_free(struct producer *producer) {
    producer_reset(producer);
    session_free(&producer->session);
}
