#include "proxy/fetch/freshness.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/path.h"
#include "meter/metrics.h"
#include "proxy/fetch/stale_answers.h"
#include "proxy/http/address.h"
#include "proxy/http/headers.h"

enum { STALE_SHARE = 8 }; /* Listings and 404s may take an eighth as much memory as the cache. */

struct freshness {
    struct {
        ARRAY_OF(struct object_namespace *);
    } namespaces;
    struct stale_answers *stale; /* NULL without --max-staleness. */
    _Atomic uint64_t renewed, dropped, stale_hits, error_hits;
};

/* A folder is written as in the clients file: bucket/prefix, or as a URL, with or without a slash
 * or a slash and a star after it. */
static bool parse_folder(const char *text, struct arena *arena, struct namespace_folder *folder,
                         struct err *err) {
    struct bytes path = bytes_str(text);
    if (!strip_s3_scheme(&path))
        bytes_strip(&path, BYTES("/"));
    path.len -= bytes_ends_with(path, BYTES("/*"));
    path = path_without_last_slashes(path);
    if (path.len == 0 || !path_is_safe(path) || bytes_find(path, BYTES("*")) != BYTES_NOT_FOUND)
        return err_set(err, ERR_INVALID, "--sole-writer %s names no folder: write BUCKET/PREFIX",
                       quoted(bytes_str(text)).text);
    folder->bucket = arena_string(arena, bytes_split(&path, '/'));
    folder->prefix = arena_printf(arena, "%.*s%s", BYTES_ARG(path), path.len ? "/" : "");
    return arena_ok(arena, err);
}

static bool overlap(struct namespace_folder a, struct namespace_folder b) {
    return strcmp(a.bucket, b.bucket) == 0 &&
           strncmp(a.prefix, b.prefix, min_u64(strlen(a.prefix), strlen(b.prefix))) == 0;
}

static bool add_namespace(struct fetch *fetch, const char *text, struct err *err) {
    struct freshness *freshness = fetch->freshness;
    struct namespace_folder folder;
    if (!parse_folder(text, &fetch->arena, &folder, err))
        return false;
    for (size_t i = 0; i < freshness->namespaces.count; i++)
        if (overlap(folder, namespace_folder_of(freshness->namespaces.items[i])))
            return err_set(err, ERR_INVALID,
                           "--sole-writer %s overlaps another: give only the outer one",
                           quoted(bytes_str(text)).text);
    if (!array_reserve(&freshness->namespaces, 1))
        return err_no_memory(err);
    uint64_t memory = fetch->config->namespace_size / fetch->config->sole_writers.count;
    struct object_namespace *space = namespace_new(folder, memory, err);
    return space && array_push(&freshness->namespaces, space);
}

bool freshness_open(struct fetch *fetch, struct err *err) {
    const struct fetch_config *config = fetch->config;
    fetch->freshness = calloc(1, sizeof *fetch->freshness);
    if (!fetch->freshness)
        return err_no_memory(err);
    for (size_t i = 0; i < config->sole_writers.count; i++)
        if (!add_namespace(fetch, config->sole_writers.items[i], err))
            return false;
    if (config->max_staleness == 0)
        return true;
    fetch->freshness->stale = stale_answers_new(config->cache_size / STALE_SHARE, err);
    return fetch->freshness->stale != NULL;
}

void freshness_close(struct fetch *fetch) {
    struct freshness *freshness = fetch->freshness;
    if (!freshness)
        return;
    for (size_t i = 0; i < freshness->namespaces.count; i++)
        namespace_free(freshness->namespaces.items[i]);
    array_free(&freshness->namespaces);
    stale_answers_free(freshness->stale);
    free(freshness);
}

struct object_namespace *freshness_namespace_at(const struct fetch *fetch, size_t index) {
    const struct freshness *freshness = fetch->freshness;
    return index < freshness->namespaces.count ? freshness->namespaces.items[index] : NULL;
}

struct object_namespace *freshness_namespace_of(const struct fetch *fetch, const char *bucket,
                                                struct bytes key) {
    struct object_namespace *space;
    for (size_t i = 0; (space = freshness_namespace_at(fetch, i)); i++)
        if (namespace_covers_key(space, bucket, key))
            break;
    return space;
}

static struct object_namespace *namespace_of_listing(const struct fetch *fetch, const char *bucket,
                                                     const struct params *query) {
    struct object_namespace *space;
    for (size_t i = 0; (space = freshness_namespace_at(fetch, i)); i++)
        if (namespace_covers_prefix(space, bucket, params_value(query, "prefix")))
            break;
    return space;
}

uint64_t freshness_largest_kept(const struct fetch *fetch, const char *bucket, const char *key,
                                bool may_be_stale) {
    if (fetch_is_immutable(fetch, bucket, key) ||
        freshness_namespace_of(fetch, bucket, bytes_str(key)))
        return UINT64_MAX;
    return may_be_stale ? LARGEST_STALE_OBJECT : 0;
}

/* The time 0 stands for never. */
static bool is_younger(uint64_t then, uint64_t lifetime, uint64_t now) {
    return then > 0 && (then > now || now - then < lifetime);
}

static void note_age(struct bill *bill, uint64_t then, uint64_t now) {
    bill->is_stale = true;
    bill->age = max_u64(bill->age, now - min_u64(then, now));
}

/* If only some of an object that may change were served stale, a reader could take its footer from
 * one version and its data from the next. */
static bool staleness_allows(const struct requester *requester, const struct handle *handle,
                             struct version *version, uint64_t confirmed_at) {
    struct fetch *fetch = requester->fetch;
    const struct origin_answer answer = {.is_immutable = handle->is_immutable,
                                         .size = version->size,
                                         .client_may_write = !requester->may_be_stale};
    if (!is_younger(confirmed_at, answer_lifetime(&fetch->cache_rules, &answer),
                    requester->arrived) ||
        !(handle->is_immutable || version_is_whole(version, fetch->cache)))
        return false;
    fetch->freshness->stale_hits += !requester->bill->is_stale;
    note_age(requester->bill, confirmed_at, requester->arrived);
    return true;
}

bool freshness_trusts(const struct requester *requester, const struct handle *handle,
                      struct version *version) {
    const struct fetch *fetch = requester->fetch;
    uint64_t confirmed_at = atomic_load_explicit(&version->confirmed_at, memory_order_relaxed);
    if (is_younger(confirmed_at, handle->is_immutable ? fetch->cache_rules.ttl : 0,
                   requester->arrived))
        return true;
    if (handle->largest_kept == 0)
        return false;
    struct bytes key = bytes_str(handle->object.key);
    struct object_namespace *space = freshness_namespace_of(fetch, handle->object.bucket, key);
    if (!space)
        return staleness_allows(requester, handle, version, confirmed_at);
    uint64_t lifetime =
        answer_lifetime(&fetch->cache_rules, &(struct origin_answer){.has_sole_writer = true});
    return is_younger(atomic_load(&version->read_at), lifetime, requester->arrived) &&
           namespace_holds(space, key, version->etag, version->size);
}

bool freshness_excuses(const struct requester *requester, const struct handle *handle,
                       const struct err *failure) {
    const struct fetch_config *config = requester->fetch->config;
    /* The status 502 is our own, for a redirect, which no outage causes. */
    bool is_outage =
        failure->kind == ERR_TIMEOUT || (failure->kind == ERR_ORIGIN && failure->status != 502);
    uint64_t confirmed_at = atomic_load(&handle->version->confirmed_at), now = clock_monotonic();
    if (!is_outage || !handle->is_immutable || config->stale_if_error == 0 ||
        !is_younger(confirmed_at, config->stale_if_error, now - min_u64(config->cache_ttl, now)))
        return false;
    requester->fetch->freshness->error_hits++;
    note_age(requester->bill, confirmed_at, now);
    return true;
}

static uint64_t oldest_allowed(const struct fetch *fetch, uint64_t now) {
    return now - min_u64(fetch->cache_rules.max_staleness, now);
}

static bool take_stale(struct fetch *fetch, struct bill *bill, uint64_t sent_at, uint64_t now) {
    if (sent_at == 0)
        return false;
    fetch->freshness->stale_hits++;
    note_age(bill, sent_at, now);
    return true;
}

/* In a sole writer's folder nothing is ever stale. Otherwise an exact timeline could be followed by
 * a stale listing of its files. */
bool freshness_knows_missing(struct fetch *fetch, struct bill *bill, const char *bucket,
                             const char *key, bool may_be_stale) {
    struct object_namespace *space = freshness_namespace_of(fetch, bucket, bytes_str(key));
    if (space || !may_be_stale)
        return space && namespace_lacks(space, bytes_str(key));
    uint64_t now = clock_monotonic();
    uint64_t sent_at = stale_answers_get_missing(fetch->freshness->stale, bucket, bytes_str(key),
                                                 oldest_allowed(fetch, now));
    return take_stale(fetch, bill, sent_at, now);
}

bool freshness_knows_page(struct fetch *fetch, struct bill *bill, const char *bucket,
                          const struct params *query, bool may_be_stale, struct text *out) {
    struct object_namespace *space = namespace_of_listing(fetch, bucket, query);
    bool knows = space && namespace_list(space, query, out);
    if (!space && may_be_stale) {
        uint64_t now = clock_monotonic();
        uint64_t sent_at = stale_answers_get_page(fetch->freshness->stale, bucket, query,
                                                  oldest_allowed(fetch, now), out);
        knows = take_stale(fetch, bill, sent_at, now);
    }
    if (!knows)
        text_free(out);
    return knows;
}

void freshness_saw_missing(struct fetch *fetch, const char *bucket, const char *key,
                           uint64_t sent_at) {
    struct object_namespace *space = freshness_namespace_of(fetch, bucket, bytes_str(key));
    if (space)
        namespace_saw_missing(space, bytes_str(key), sent_at);
    else if (fetch->freshness->stale)
        stale_answers_put_missing(fetch->freshness->stale, bucket, bytes_str(key), sent_at);
}

void freshness_expect_write(struct fetch *fetch, const char *bucket, struct bytes key) {
    if (fetch->freshness->stale)
        stale_answers_expect_write(fetch->freshness->stale, bucket, key, clock_monotonic());
}

void freshness_forget(struct fetch *fetch, const char *bucket, const char *key) {
    fetch_forget(fetch, bucket, key);
    if (fetch->freshness->stale)
        stale_answers_forget_missing(fetch->freshness->stale, bucket, bytes_str(key));
}

/* Walks the cached versions of one bucket in key order. */
struct version_walk {
    struct cache *cache;
    struct text name; /* Of the version at hand, as fetch_object_name() makes it. */
    size_t key_at;
    struct version *version; /* NULL at the end. */
    struct bytes key;
    bool is_current; /* It was not asked for by a version id. */
};

static void walk_step(struct version_walk *walk, enum tree_step step) {
    version_release(walk->version);
    walk->version = (struct version *)cache_next(walk->cache, step, walk->key_at, &walk->name);
    struct bytes rest = bytes_skip(text_bytes(&walk->name), walk->key_at);
    walk->key = bytes_split(&rest, '\0');
    walk->is_current = rest.len == 0;
}

static void walk_from(struct version_walk *walk, const char *bucket, struct bytes key) {
    walk->name.len = 0;
    text_printf(&walk->name, "%c%s%c", KEY_VERSION, bucket, '\0');
    walk->key_at = walk->name.len;
    text_put(&walk->name, key);
    walk_step(walk, TREE_FROM);
}

/* `object` is NULL if the page shows that there is none. */
static void compare_with_listed(struct fetch *fetch, const char *bucket,
                                const struct version_walk *walk, const struct listed *object,
                                uint64_t sent_at) {
    struct version *version = walk->version;
    bool has_etags = object && object->etag && *object->etag && *version->etag;
    if (atomic_load(&version->confirmed_at) >= sent_at)
        return;
    if (!object || object->size != version->size ||
        (has_etags && !etags_equal(object->etag, version->etag))) {
        fetch_forget(fetch, bucket, (const char *)walk->key.ptr);
        fetch->freshness->dropped++;
    } else if (has_etags && is_younger(atomic_load(&version->read_at),
                                       longest_renewal(&fetch->cache_rules), sent_at)) {
        version_renew(version, sent_at);
        fetch->freshness->renewed++;
    }
}

static void renew_versions(struct fetch *fetch, const char *bucket, struct version_walk *walk,
                           const struct seen_page *page, uint64_t sent_at) {
    walk_from(walk, bucket, seen_page_start(page));
    while (walk->version && !seen_page_has_ended(page, walk->key)) {
        const struct listed *object = NULL;
        enum presence presence = seen_page_find(page, walk->key, &object);
        if (walk->is_current && (presence == KEY_PRESENT || presence == KEY_ABSENT))
            compare_with_listed(fetch, bucket, walk, object, sent_at);
        if (presence == KEY_IN_GROUP)
            walk->name.len = walk->key_at + listing_group_of(&page->query, walk->key).len;
        walk_step(walk, presence == KEY_IN_GROUP ? TREE_PAST : TREE_AFTER);
    }
}

void freshness_saw_page(struct fetch *fetch, const char *bucket, const struct params *query,
                        struct bytes document, uint64_t sent_at) {
    struct object_namespace *space = namespace_of_listing(fetch, bucket, query);
    struct stale_answers *stale = space ? NULL : fetch->freshness->stale;
    struct bytes prefix = params_value(query, "prefix");
    struct version_walk walk = {.cache = fetch->cache};
    walk_from(&walk, bucket, prefix);

    /* Reading the XML is the dear part, so it is left out if nothing could be learnt. */
    struct seen_page page = {0};
    struct err ignored = {0};
    bool matters = space || stale || (walk.version && bytes_starts_with(walk.key, prefix));
    bool is_read = matters && seen_page_read(&page, query, document, &ignored);
    if (is_read)
        renew_versions(fetch, bucket, &walk, &page, sent_at);
    if (is_read && space)
        namespace_saw_page(space, &page, sent_at);
    if (stale)
        stale_answers_put_page(stale, bucket, is_read ? &page : NULL, document, sent_at,
                               clock_monotonic());
    seen_page_free(&page);
    version_release(walk.version);
    text_free(&walk.name);
}

static void write_namespace_metrics(const struct fetch *fetch, struct text *out) {
    static const char *const states[] = {[NAMESPACE_LOADING] = "loading",
                                         [NAMESPACE_COMPLETE] = "complete",
                                         [NAMESPACE_FULL] = "full",
                                         [NAMESPACE_OFF] = "off"};
    uint64_t by_state[COUNT_OF(states)] = {0};
    struct namespace_stats all = {0};
    struct object_namespace *space;
    for (size_t i = 0; (space = freshness_namespace_at(fetch, i)); i++) {
        struct namespace_stats stats = namespace_stats(space);
        by_state[stats.state]++;
        all.keys += stats.keys;
        all.bytes += stats.bytes;
        all.answers += stats.answers;
    }
    metric_begin(out, "gauge", "sole_writer_folders", "Folders named by --sole-writer.");
    for (size_t i = 0; i < COUNT_OF(states); i++)
        metric_sample(out, "sole_writer_folders", "state", states[i], by_state[i]);
    metric_gauge(out, "namespace_keys", all.keys, "Keys held for sole writers.");
    metric_gauge(out, "namespace_bytes", all.bytes, "Memory held for sole writers.");
    metric_counter(out, "namespace_answers_total", all.answers,
                   "Listings, 404s and confirmations that a sole writer's namespace gave.");
}

void freshness_write_metrics(const struct fetch *fetch, struct text *out) {
    const struct freshness *freshness = fetch->freshness;
    metric_counter(out, "cache_renewals_total", freshness->renewed,
                   "Cached objects that a listing renewed.");
    metric_counter(out, "cache_outdated_total", freshness->dropped,
                   "Cached objects that a listing showed to have changed or gone.");
    metric_counter(out, "stale_answers_total", freshness->stale_hits,
                   "Answers that --max-staleness allowed.");
    metric_gauge(out, "stale_answers_bytes",
                 freshness->stale ? stale_answers_size(freshness->stale) : 0,
                 "Memory held for listings and 404s under --max-staleness.");
    metric_counter(out, "stale_if_error_total", freshness->error_hits,
                   "Objects served past their TTL because the origin failed.");
    write_namespace_metrics(fetch, out);
}
