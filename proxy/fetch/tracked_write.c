#include "proxy/fetch/tracked_write.h"

#include "base/clock.h"
#include "proxy/fetch/flights.h"
#include "proxy/fetch/freshness.h"
#include "proxy/http/headers.h"

static const char *key_at(const struct tracked_write *write, size_t index) {
    return (const char *)write->keys->items[index].name.ptr;
}

static struct object_namespace *namespace_at(const struct tracked_write *write, size_t index) {
    if (write->effect == EFFECT_NONE)
        return NULL;
    return freshness_namespace_of(write->fetch, write->request->bucket,
                                  write->keys->items[index].name);
}

/* Whether the request and its reply say all that a read of the object would. Any other x-amz-*
 * header, such as a storage class, SSE-C or requester pays, leaves that to the origin. */
static bool is_plain_put(const struct params *headers) {
    static const char *const understood[] = {
        "x-amz-meta-",   "x-amz-checksum-",      "x-amz-sdk-checksum-algorithm",
        "x-amz-trailer", "x-amz-content-sha256", "x-amz-decoded-content-length",
        "x-amz-acl"};
    for (size_t i = 0; i < headers->count; i++) {
        bool is_understood = !header_starts_with(headers->items[i].name, "x-amz-");
        for (size_t j = 0; j < COUNT_OF(understood); j++)
            is_understood |= header_starts_with(headers->items[i].name, understood[j]);
        if (!is_understood)
            return false;
    }
    return true;
}

/* A fill is a favour, so it takes only memory that requests can spare. */
static bool should_fill(const struct tracked_write *write) {
    const struct fetch *fetch = write->fetch;
    const struct origin_request *request = write->request;
    const char *encoding = header_get(&request->headers, "content-encoding");
    return write->effect == EFFECT_PUT && (!encoding || strcmp(encoding, "aws-chunked") == 0) &&
           put_fills_cache(bytes_str(request->key), write->size, fetch->config->cache_size) &&
           freshness_largest_kept(fetch, request->bucket, request->key, false) > 0 &&
           budget_used(&fetch->budget) + write->size <= fetch->budget.limit / 4;
}

static bool would_spoil_fill(const struct tracked_write *write, const struct tracked_write *of) {
    return of->content && strcmp(write->request->bucket, of->request->bucket) == 0 &&
           params_find(write->keys, of->request->key);
}

void tracked_write_begin(struct tracked_write *write) {
    struct fetch *fetch = write->fetch;
    struct err ignored = {0};
    if (write->effect == EFFECT_PUT && !is_plain_put(&write->request->headers))
        write->effect = EFFECT_OPAQUE;
    if (should_fill(write))
        write->content = buf_new(write->size, &fetch->budget, &ignored);
    write->sent_at = clock_monotonic();

    /* Replies need not come in the order in which the origin applied their writes. */
    pthread_mutex_lock(&fetch->writes_lock);
    list_each (link, &fetch->writes) {
        struct tracked_write *other = CONTAINER_OF(link, struct tracked_write, link);
        other->is_overlapped |= would_spoil_fill(write, other);
        write->is_overlapped |= would_spoil_fill(other, write);
    }
    list_append(&fetch->writes, &write->link);
    pthread_mutex_unlock(&fetch->writes_lock);

    for (size_t i = 0; i < write->keys->count; i++) {
        struct object_namespace *space = namespace_at(write, i);
        struct bytes key = write->keys->items[i].name;
        if (space && write->effect != EFFECT_DELETE)
            freshness_expect_write(fetch, write->request->bucket, key);
        if (space)
            namespace_begin_write(space, key, write->effect == EFFECT_DELETE);
    }
}

/* The headers that a GET of the new object would bring. */
static void describe_object(const struct tracked_write *write, const struct reply *reply,
                            struct params *headers, struct arena *arena) {
    const struct params *sent = &write->request->headers;
    for (size_t i = 0; i < sent->count; i++) {
        struct bytes name = sent->items[i].name;
        if (header_starts_with(name, "x-amz-meta-") ||
            (!header_starts_with(name, "x-amz-") && !bytes_is(name, "content-encoding")))
            params_add(headers, arena, name, sent->items[i].value);
    }
    for (size_t i = 0; i < reply->headers.count; i++)
        if (header_starts_with(reply->headers.items[i].name, "x-amz-"))
            params_add(headers, arena, reply->headers.items[i].name, reply->headers.items[i].value);
    if (!header_get(headers, "content-type"))
        header_add(headers, arena, "content-type", "binary/octet-stream");
    header_add(headers, arena, "etag", header_get(&reply->headers, "etag"));
    header_add(headers, arena, "last-modified", header_get(&reply->headers, "date"));
    header_add(headers, arena, "accept-ranges", "bytes");
}

static void fill_cache(const struct tracked_write *write, const struct reply *reply) {
    struct arena arena = {0};
    struct params headers = {0};
    struct err ignored = {0};
    describe_object(write, reply, &headers, &arena);
    struct bytes name =
        fetch_object_name(&arena, write->request->bucket, write->request->key, NULL);
    struct version *version =
        arena.failed ? NULL : version_new(write->size, &headers, write->sent_at, &ignored);
    if (version) {
        version->has_estimated_time = true;
        flights_fill(write->fetch->flights, name, version,
                     &(struct extent){{0, write->size}, slice_from(write->content)});
    }
    version_release(version);
    arena_free(&arena);
}

/* The keys are forgotten whatever the outcome, since a call that failed may still have taken
 * effect. That comes before the namespace may vouch for them again. */
static void end(struct tracked_write *write, enum write_outcome outcome, const struct reply *reply,
                const struct listed *object) {
    struct fetch *fetch = write->fetch;
    for (size_t i = 0; i < write->keys->count; i++)
        freshness_forget(fetch, write->request->bucket, key_at(write, i));

    /* Under the lock, so that a later write cannot end between the test and the fill. */
    pthread_mutex_lock(&fetch->writes_lock);
    if (outcome == WRITE_STORED && write->content && !write->is_overlapped)
        fill_cache(write, reply);
    link_remove(&write->link);
    pthread_mutex_unlock(&fetch->writes_lock);
    buf_release(write->content);
    write->content = NULL;

    for (size_t i = 0; i < write->keys->count; i++) {
        struct object_namespace *space = namespace_at(write, i);
        if (space)
            namespace_end_write(space, write->keys->items[i].name, write->effect == EFFECT_DELETE,
                                outcome, object, clock_monotonic());
    }
    write->sent_at = 0;
}

/* A PUT's reply has no modification time, so its Date stands in: the origin's own clock, to the
 * second, just after the write. */
static bool describe_stored(const struct tracked_write *write, const struct reply *reply,
                            struct listed *object) {
    const char *date = header_get(&reply->headers, "date");
    time_t seconds;
    object->etag = header_get(&reply->headers, "etag");
    object->size = write->size;
    if (!object->etag || !*object->etag || !date || !parse_http_date(date, &seconds) ||
        needs_exact_time(bytes_str(write->request->key)))
        return false;
    object->modified = (uint64_t)seconds * SECOND;
    return true;
}

static enum write_outcome outcome_of(const struct tracked_write *write, const struct reply *reply,
                                     struct bytes body, struct listed *object) {
    if (reply->status >= 500)
        return WRITE_UNKNOWN;
    /* A store may answer 404 to a delete or to a repeated completion that has had its effect. */
    if (reply->status >= 300)
        return reply->status == 404 ? WRITE_OPAQUE : WRITE_REFUSED;
    /* A batch reports the keys that it failed to delete in a reply of 200. */
    if (write->effect == EFFECT_DELETE)
        return bytes_find(body, BYTES("<Error")) == BYTES_NOT_FOUND ? WRITE_DELETED : WRITE_OPAQUE;
    return write->effect == EFFECT_PUT && describe_stored(write, reply, object) ? WRITE_STORED
                                                                                : WRITE_OPAQUE;
}

void tracked_write_answered(struct tracked_write *write, const struct reply *reply,
                            struct bytes body) {
    struct listed object = {0};
    if (write->sent_at)
        end(write, outcome_of(write, reply, body, &object), reply, &object);
}

void tracked_write_abandoned(struct tracked_write *write, bool may_have_happened) {
    if (write->sent_at)
        end(write, may_have_happened ? WRITE_UNKNOWN : WRITE_REFUSED, NULL, NULL);
}
