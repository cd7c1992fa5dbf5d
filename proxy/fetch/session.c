#include "proxy/fetch/session.h"

#include "base/text.h"
#include "proxy/fetch/flights.h"
#include "proxy/fetch/freshness.h"
#include "proxy/fetch/lister.h"
#include "proxy/fetch/round.h"
#include "proxy/http/headers.h"

/* About 100 microseconds of inflating. */
#define LOOP_WORK (64 * KIB)

static struct session *session_of(struct store *store) {
    return CONTAINER_OF(store, struct session, store);
}

static bool may_block(const struct session *session) {
    return session->store.work_left == UINT64_MAX;
}

/* Projections are authorised by their table. */
static const struct client *scope_for(const struct session *session, const char *bucket) {
    return strcmp(bucket, PROJECTIONS_BUCKET) == 0 ? NULL : session->client;
}

static struct handle *add_handle(struct session *session, struct bytes identity, struct bytes name,
                                 const char *etag, uint64_t size) {
    struct handle *handle = arena_alloc(&session->arena, 1, sizeof *handle);
    const char *pin = etag ? arena_string(&session->arena, bytes_str(etag)) : NULL;
    if (session->arena.failed || !map_put(&session->handles, identity, handle))
        return NULL;
    const char *bucket = (const char *)name.ptr + 1;
    const char *key = bucket + strlen(bucket) + 1;
    *handle = (struct handle){
        .object = {.bucket = bucket, .key = key, .etag = pin, .size = size},
        .name = name,
        /* Forgetting a key does not reach its versions, so each use of one is confirmed. */
        .is_immutable = !session->requester.version_id &&
                        fetch_is_immutable(session->requester.fetch, bucket, key),
        .is_confirmed = etag != NULL, /* Its listing has just done that. */
    };
    if (handle->is_immutable)
        handle->largest_kept = UINT64_MAX;
    else if (!session->requester.version_id)
        handle->largest_kept = freshness_largest_kept(session->requester.fetch, bucket, key,
                                                      session->requester.may_be_stale);
    handle_consult_cache(handle, &session->requester);
    if (!session->first)
        session->first = handle;
    return handle;
}

static struct object *open_object(struct store *store, const char *bucket, const char *key,
                                  const char *etag, uint64_t size, struct err *err) {
    struct session *session = session_of(store);
    if (!client_may_read(scope_for(session, bucket), bucket, key, err))
        return NULL;
    struct arena *arena = &session->arena;
    struct bytes name = fetch_object_name(arena, bucket, key, session->requester.version_id);
    struct bytes identity = etag ? fetch_object_name(arena, bucket, key, etag) : name;
    struct handle *handle = arena->failed ? NULL : map_get(&session->handles, identity);
    if (!handle && !arena->failed)
        handle = add_handle(session, identity, name, etag, size);
    if (!handle) {
        (void)err_no_memory(err);
        return NULL;
    }
    return &handle->object;
}

bool session_is_wanted(const struct session *session, struct err *err) {
    return !atomic_load_explicit(&session->requester.is_cancelled, memory_order_relaxed) ||
           err_set(err, ERR_CANCELLED, "cancelled");
}

/* The wants that make one object read: one object and one purpose, and for an object of unknown
 * size, either its tail or its ranges. */
struct want_group_key {
    struct object *object;
    uint32_t why;
    uint32_t is_tail;
};

struct want_groups {
    struct object_read *reads;
    struct want_group_key *keys;
    size_t count;
    struct map by_key;
};

static struct range resolve(const struct want *want) {
    return byte_range_resolve((struct byte_range){want->range, want->from_end}, want->object->size);
}

static struct object_read *read_for(struct want_groups *groups, struct want_group_key key) {
    struct object_read *read = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    if (read)
        return read;
    groups->keys[groups->count] = key;
    read = &groups->reads[groups->count];
    *read = (struct object_read){.handle = handle_of(key.object),
                                 .kind = key.is_tail ? READ_TAIL : READ_RANGES,
                                 .why = (enum purpose)key.why};
    return map_put(&groups->by_key, bytes_of(&groups->keys[groups->count++], sizeof key), read)
               ? read
               : NULL;
}

static bool add_want(struct want_groups *groups, const struct want *want) {
    bool is_tail = want->from_end && want->object->size == SIZE_UNKNOWN;
    struct object_read *read =
        read_for(groups, (struct want_group_key){want->object, want->why, is_tail});
    if (read && is_tail)
        read->tail = max_u64(read->tail, range_size(want->range));
    return read && (is_tail || array_push(&read->wanted, resolve(want)));
}

static bool groups_init(struct want_groups *groups, const struct want *wants, size_t count,
                        struct err *err) {
    size_t most = 1;
    for (size_t i = 1; i < count; i++)
        most += wants[i].object != wants[i - 1].object || wants[i].why != wants[i - 1].why ||
                wants[i].from_end != wants[i - 1].from_end;
    *groups = (struct want_groups){.reads = calloc(most, sizeof *groups->reads),
                                   .keys = calloc(most, sizeof *groups->keys)};
    bool ok = groups->reads && groups->keys;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_want(groups, &wants[i]);
    for (size_t i = 0; ok && i < groups->count; i++)
        ranges_normalize(&groups->reads[i].wanted);
    return ok || err_no_memory(err);
}

static void groups_free(struct want_groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        object_read_free(&groups->reads[i]);
    free(groups->reads);
    free(groups->keys);
    map_free(&groups->by_key);
}

static bool fill_want(const struct want_groups *groups, struct want *want, struct budget *budget,
                      struct err *err) {
    if (want->object->absent || want->object->size == SIZE_UNKNOWN)
        return true;
    struct want_group_key key = {want->object, want->why, want->from_end};
    const struct object_read *read = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    key.is_tail = false;
    if (!read)
        read = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    want->range = resolve(want);
    want->from_end = false;
    return extents_take(&read->have, want->range, budget, &want->got, err);
}

static bool read_wants(struct store *store, struct want *wants, size_t count, struct err *err) {
    struct session *session = session_of(store);
    struct requester *requester = &session->requester;
    for (size_t i = 0; i < count; i++)
        wants[i].got = (struct slice){0};
    if (!session_is_wanted(session, err))
        return false;
    struct want_groups groups;
    bool ok = groups_init(&groups, wants, count, err) &&
              round_run(requester, groups.reads, groups.count, may_block(session), err);
    for (size_t i = 0; ok && i < count; i++)
        ok = fill_want(&groups, &wants[i], &requester->fetch->budget, err);
    if (!ok)
        wants_release(wants, count);
    groups_free(&groups);
    return ok;
}

static bool plan_wants(struct store *store, const struct want *wants, size_t count,
                       struct ranges *plan, struct err *err) {
    const struct requester *requester = &session_of(store)->requester;
    struct want_groups groups;
    bool ok = groups_init(&groups, wants, count, err);
    for (size_t i = 0; ok && i < groups.count; i++)
        ok = (object_read_gather(&groups.reads[i], requester) &&
              object_read_plan(&groups.reads[i], requester, plan)) ||
             err_no_memory(err);
    groups_free(&groups);
    return ok;
}

static bool list(struct store *store, struct listing *listings, size_t count, struct arena *arena,
                 struct err *err) {
    struct session *session = session_of(store);
    if (!may_block(session))
        return err_set(err, ERR_WOULD_BLOCK, "listings are never cached");
    for (size_t i = 0; i < count; i++)
        if (!client_may_list(scope_for(session, listings[i].bucket), listings[i].bucket,
                             listings[i].prefix, err))
            return false;
    return session_is_wanted(session, err) &&
           lister_run(&session->requester, listings, count, arena, err);
}

static void select_blocks(struct store *store, uint64_t blocks, uint64_t bytes) {
    struct bill_use *use = &session_of(store)->requester.bill->use;
    use->blocks += blocks;
    use->selected += bytes;
}

static void bill_decoded_hits(struct session *session) {
    struct bill_round *round = &session->decoded_hits;
    ranges_normalize(&round->wanted);
    if (round->wanted.count)
        bill_add_round(session->requester.bill, round);
    round->wanted.count = 0;
}

/* The bytes that a hit saved reading. An opened file stands for its tail. */
static void add_decoded_hit(struct session *session, const struct want *source, enum form form) {
    const struct handle *handle = handle_of(source->object);
    struct bill_round *round = &session->decoded_hits;
    if (round->key != handle->object.key || round->why != source->why)
        bill_decoded_hits(session);
    struct range range = source->range;
    if (source->from_end || range.end > handle->object.size)
        range = (struct range){0, handle->object.size};
    if (form == FORM_HFILE)
        range.start = range.end - min_u64(range_size(range), session->store.tail_size);
    round->bucket = handle->object.bucket;
    round->key = handle->object.key;
    round->object_size = handle->object.size;
    round->why = source->why;
    round->cacheable = handle->is_immutable;
    round->planned = true;
    (void)array_push(&round->wanted, range);
}

/* Of an object that may change, only what leads to the data is cached. */
static bool decoded_key(const struct session *session, const struct want *source, enum form form,
                        struct part_key *key) {
    const struct handle *handle = handle_of(source->object);
    if (!handle->version || requester_is_private(&session->requester) ||
        (source->why == PURPOSE_DATA && !handle->is_immutable))
        return false;
    *key = part_key(handle->version, KEY_DECODED, (uint8_t)(2 * form + source->from_end),
                    source->range);
    return true;
}

static struct shared *get_decoded(struct store *store, const struct want *source, enum form form) {
    struct session *session = session_of(store);
    struct bill *bill = session->requester.bill;
    struct part_key key;
    struct shared *value =
        decoded_key(session, source, form, &key)
            ? cache_get(session->requester.fetch->cache, bytes_of(&key, sizeof key))
            : NULL;
    if (value && source->why == PURPOSE_DATA)
        bill->use.cached += range_size(source->range);
    if (value && bill->keeps_rounds)
        add_decoded_hit(session, source, form);
    return value;
}

static void put_decoded(struct store *store, const struct want *source, enum form form,
                        struct shared *value) {
    struct session *session = session_of(store);
    struct part_key key;
    if (decoded_key(session, source, form, &key))
        cache_put(session->requester.fetch->cache, bytes_of(&key, sizeof key), value,
                  source->why == PURPOSE_DATA ? RETAIN_IF_REUSED : RETAIN_EAGERLY);
}

static bool named_key(const struct session *session, struct bytes name, struct text *key) {
    text_putc(key, KEY_NAMED);
    text_put(key, name);
    return !key->failed && !requester_is_private(&session->requester);
}

static struct shared *get_named(struct store *store, struct bytes name) {
    struct session *session = session_of(store);
    struct text key = {0};
    struct shared *value = named_key(session, name, &key)
                               ? cache_get(session->requester.fetch->cache, text_bytes(&key))
                               : NULL;
    text_free(&key);
    return value;
}

static void put_named(struct store *store, struct bytes name, struct shared *value) {
    struct session *session = session_of(store);
    struct text key = {0};
    if (named_key(session, name, &key))
        cache_put(session->requester.fetch->cache, text_bytes(&key), value, RETAIN_EAGERLY);
    text_free(&key);
}

static const struct store_ops session_ops = {
    .object = open_object,
    .read = read_wants,
    .plan = plan_wants,
    .list = list,
    .select = select_blocks,
    .get_decoded = get_decoded,
    .put_decoded = put_decoded,
    .get_named = get_named,
    .put_named = put_named,
};

void session_init(struct session *session, struct fetch *fetch, struct loop *loop,
                  struct bill *bill, uint64_t arrived) {
    *session = (struct session){
        .store = {.ops = &session_ops,
                  .budget = &fetch->budget,
                  .tail_size = fetch->config->tail_size,
                  .now = arrived,
                  .work_left = LOOP_WORK},
        .requester =
            {.fetch = fetch, .loop = loop, .bill = bill, .rule = fetch->rule, .arrived = arrived},
    };
    sem_init(&session->requester.wakeup, 0, 0);
}

void session_reset(struct session *session) {
    bill_decoded_hits(session);
    array_free(&session->decoded_hits.wanted);
    size_t position = 0;
    for (struct handle *handle; (handle = map_next(&session->handles, &position));)
        handle_release(handle);
    map_free(&session->handles);
    session->first = NULL;
    arena_free(&session->arena);
}

void session_free(struct session *session) {
    session_reset(session);
    sem_destroy(&session->requester.wakeup);
}

bool session_confirm(struct session *session, struct err *err) {
    struct {
        ARRAY_OF(struct object_read);
    } reads = {0};
    bool ok = true;
    size_t position = 0;
    for (struct handle *handle; ok && (handle = map_next(&session->handles, &position));)
        if (handle->version && !handle->is_confirmed)
            ok = array_push(&reads, (struct object_read){.handle = handle,
                                                         .kind = READ_CONFIRM,
                                                         .why = PURPOSE_INDEX,
                                                         .tail = session->store.tail_size}) ||
                 err_no_memory(err);
    ok = ok && (reads.count == 0 ||
                round_run(&session->requester, reads.items, reads.count, may_block(session), err));
    for (size_t i = 0; i < reads.count; i++)
        object_read_free(&reads.items[i]);
    array_free(&reads);
    return ok;
}

bool session_doubt(struct session *session, struct err *err) {
    struct handle *handle = session->first;
    if (!handle || !handle->version ||
        atomic_load(&handle->version->confirmed_at) >= session->requester.arrived)
        return true;
    struct object_read read = {.handle = handle,
                               .kind = READ_CONFIRM,
                               .why = PURPOSE_INDEX,
                               .tail = session->store.tail_size,
                               .is_doubted = true};
    bool ok = round_run(&session->requester, &read, 1, may_block(session), err);
    object_read_free(&read);
    return ok;
}

void session_distrust(struct session *session) {
    size_t position = 0;
    for (struct handle *handle; (handle = map_next(&session->handles, &position));)
        flights_forget(session->requester.fetch->flights, handle->name);
}

void session_cancel(struct session *session) {
    atomic_store(&session->requester.is_cancelled, true);
    sem_post(&session->requester.wakeup);
}
