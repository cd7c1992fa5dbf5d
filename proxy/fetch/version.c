#include "proxy/fetch/version.h"

#include "base/clock.h"
#include "lake/object_name.h"
#include "proxy/http/headers.h"

static void finish_version(struct shared *shared) {
    struct version *version = CONTAINER_OF(shared, struct version, shared);
    extents_free(&version->parts);
    arena_free(&version->arena);
    pthread_mutex_destroy(&version->lock);
}

struct version *version_new(uint64_t size, const struct params *headers, uint64_t sent_at,
                            struct err *err) {
    static _Atomic uint64_t last_serial;
    struct version *version =
        shared_new(sizeof *version, sizeof *version, NULL, finish_version, err);
    if (!version)
        return NULL;
    pthread_mutex_init(&version->lock, NULL);
    version->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed);
    version->size = size;
    atomic_init(&version->confirmed_at, sent_at);
    atomic_init(&version->read_at, sent_at);
    for (size_t i = 0; i < headers->count; i++)
        if (header_describes_object(headers->items[i].name))
            params_add(&version->headers, &version->arena, headers->items[i].name,
                       headers->items[i].value);

    const char *etag = header_get(&version->headers, "etag");
    const char *modified = header_get(&version->headers, "last-modified");
    version->etag = etag ? etag : "";
    if (modified)
        parse_http_date(modified, &version->modified);
    if (!arena_ok(&version->arena, err) ||
        !shared_charge(&version->shared, version->arena.size, err)) {
        version_release(version);
        return NULL;
    }
    return version;
}

bool versions_equal(const struct version *a, const struct version *b) {
    return a->size == b->size && etags_equal(a->etag, b->etag) &&
           (*a->etag || a->modified == b->modified);
}

struct version *version_get(struct cache *cache, struct bytes name) {
    return (struct version *)cache_get(cache, name);
}

/* A copy onto itself, or a second upload of the same bytes, keeps the ETag but not the headers. */
static bool is_described_alike(const struct version *a, const struct version *b) {
    if (a->headers.count != b->headers.count)
        return false;
    for (size_t i = 0; i < a->headers.count; i++) {
        const struct param *header = &a->headers.items[i];
        const char *other = header_get(&b->headers, (const char *)header->name.ptr);
        if (!other || strcmp(other, header_get(&a->headers, (const char *)header->name.ptr)) != 0)
            return false;
    }
    return true;
}

static void move_forward(_Atomic uint64_t *time, uint64_t to) {
    uint64_t old = atomic_load(time);
    while (old < to && !atomic_compare_exchange_weak(time, &old, to))
        continue;
}

void version_renew(struct version *version, uint64_t sent_at) {
    move_forward(&version->confirmed_at, sent_at);
}

static void note_read(struct version *version, uint64_t sent_at) {
    move_forward(&version->confirmed_at, sent_at);
    move_forward(&version->read_at, sent_at);
}

static bool names_data(struct bytes name) {
    bytes_split(&name, '\0');
    return !is_index_or_timeline(bytes_split(&name, '\0'));
}

struct version *version_learn(struct cache *cache, struct bytes name, struct version *seen,
                              uint64_t sent_at) {
    struct version *known = version_get(cache, name);
    bool is_newest = !known || atomic_load(&known->confirmed_at) <= sent_at;
    if (known && versions_equal(known, seen) && is_described_alike(known, seen)) {
        note_read(known, sent_at);
        return known;
    }
    seen->is_data = names_data(name);
    if (is_newest) {
        note_read(seen, sent_at);
        cache_put_in_order(cache, name, &seen->shared,
                           seen->is_data ? RETAIN_AS_DATA : RETAIN_EAGERLY);
    }
    version_release(known);
    return version_retain(seen);
}

static bool is_cached(const struct version *version, struct cache *cache, struct range range) {
    struct part_key key = part_key(version, KEY_PART, 0, range);
    return cache_has(cache, bytes_of(&key, sizeof key));
}

static void forget_evicted(struct version *version, struct cache *cache, struct range within) {
    struct extents *parts = &version->parts;
    size_t kept = extents_search(parts, within.start), next = kept;
    for (; next < parts->count && parts->items[next].range.start < within.end; next++)
        if (is_cached(version, cache, parts->items[next].range))
            parts->items[kept++] = parts->items[next];
    extents_remove(parts, kept, next - kept);
}

bool version_is_whole(struct version *version, struct cache *cache) {
    const struct extents *parts = &version->parts;
    uint64_t end = 0;
    pthread_mutex_lock(&version->lock);
    for (size_t i = 0; i < parts->count && parts->items[i].range.start <= end; i++)
        if (is_cached(version, cache, parts->items[i].range))
            end = parts->items[i].range.end;
    pthread_mutex_unlock(&version->lock);
    return end == version->size;
}

void version_put_part(struct version *version, struct cache *cache, const struct extent *part,
                      enum retention retention) {
    struct part_key key = part_key(version, KEY_PART, 0, part->range);
    cache_put(cache, bytes_of(&key, sizeof key), part->slice.owner,
              version->is_data ? RETAIN_AS_DATA : retention);

    pthread_mutex_lock(&version->lock);
    /* Looking at all parts whenever their number doubles keeps the list as bounded as the cache. */
    if (version->parts.count > 2 * version->parts_when_pruned + 16) {
        forget_evicted(version, cache, (struct range){0, UINT64_MAX});
        version->parts_when_pruned = version->parts.count;
    } else {
        forget_evicted(version, cache, part->range);
    }
    if (is_cached(version, cache, part->range))
        extents_add(&version->parts, &(struct extent){.range = part->range});
    pthread_mutex_unlock(&version->lock);
}

bool version_get_parts(struct version *version, struct cache *cache, struct range range,
                       struct extents *have) {
    const struct extents *parts = &version->parts;
    bool ok = true;
    pthread_mutex_lock(&version->lock);
    for (size_t i = extents_search(parts, range.start);
         ok && i < parts->count && parts->items[i].range.start < range.end; i++) {
        struct part_key key = part_key(version, KEY_PART, 0, parts->items[i].range);
        struct buf *buf = (struct buf *)cache_get(cache, bytes_of(&key, sizeof key));
        if (buf)
            ok = extents_add(have, &(struct extent){key.range, slice_from(buf)});
        buf_release(buf);
    }
    pthread_mutex_unlock(&version->lock);
    return ok;
}
