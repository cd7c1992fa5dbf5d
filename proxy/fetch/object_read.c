#include "proxy/fetch/object_read.h"

#include <assert.h>

#include "proxy/http/headers.h"

/* Once the size is known, a tail is a range like any other, and ranges end with the object. */
static bool fit_to_object(struct object_read *read) {
    uint64_t size = read->handle->object.size;
    if (size == SIZE_UNKNOWN || read->kind == READ_CONFIRM)
        return true;
    if (read->kind == READ_TAIL) {
        read->kind = READ_RANGES;
        if (!array_push(&read->wanted, (struct range){size - min_u64(read->tail, size), size}))
            return false;
    }
    struct ranges *wanted = &read->wanted;
    while (wanted->count && wanted->items[wanted->count - 1].start >= size)
        wanted->count--;
    if (wanted->count)
        wanted->items[wanted->count - 1].end = min_u64(wanted->items[wanted->count - 1].end, size);
    return true;
}

bool object_read_gather(struct object_read *read, const struct requester *requester) {
    struct handle *handle = read->handle;
    if (read->kind == READ_PAGE)
        return true;
    handle_consult_cache(handle, requester);
    if (!fit_to_object(read))
        return false;
    read->missing.count = 0;
    for (size_t i = 0; i < read->wanted.count; i++) {
        struct range range = read->wanted.items[i];
        if (!extents_add_within(&read->have, &handle->held, range) ||
            (handle->version &&
             !version_get_parts(handle->version, requester->fetch->cache, range, &read->have)) ||
            !extents_list_holes(&read->have, range, &read->missing))
            return false;
    }
    return true;
}

bool object_read_needs_origin(const struct object_read *read) {
    if (read->handle->object.absent)
        return false;
    if (read->kind == READ_PAGE)
        return read->have.count == 0;
    if (read->kind == READ_CONFIRM)
        return read->is_doubted || !read->handle->is_confirmed;
    if (read->follower && read->missing.count > 0)
        return read->missing.items[0].start == read->wanted.items[0].start;
    return read->kind == READ_TAIL || read->missing.count > 0;
}

bool object_read_plan(const struct object_read *read, const struct requester *requester,
                      struct ranges *plan) {
    struct coalesce_rule rule = requester->rule;
    const char *bucket = read->handle->object.bucket;
    if (rule.mode == COALESCE_AUTO)
        rule.speed = upstream_speed(fetch_locate(requester->fetch, &bucket));
    return read->missing.count == 0 || coalesce(&read->missing, &rule, plan);
}

static void charge(const struct object_read *read, struct bill_use *use) {
    uint64_t paid = ranges_size(&read->paid);
    if (read->why != PURPOSE_DATA) {
        *(read->why == PURPOSE_INDEX ? &use->index : &use->ahead) += paid;
        return;
    }
    uint64_t fetched = 0;
    for (size_t i = 0; i < read->paid.count; i++)
        fetched += ranges_size_within(&read->missing, read->paid.items[i]);
    assert(fetched <= paid && fetched <= ranges_size(&read->wanted));
    for (size_t i = 0; i < read->from_disk.count; i++)
        use->disk += ranges_size_within(&read->wanted, read->from_disk.items[i]);
    use->fetched += fetched;
    use->gap += paid - fetched;
    use->cached += ranges_size(&read->wanted) - fetched;
}

static void record(const struct object_read *read, struct bill *bill) {
    const struct object *object = &read->handle->object;
    bill_add_round(bill, &(struct bill_round){
                             .bucket = object->bucket,
                             .key = object->key,
                             .object_size = object->size,
                             .why = read->why,
                             .cacheable = read->handle->is_immutable,
                             .planned = true,
                             .wanted = read->wanted,
                             .missing = read->missing,
                             .read = read->paid,
                         });
}

/* What was asked for blindly now has its real bounds. */
static bool fit_after_reading(struct object_read *read) {
    struct ranges beyond = {&(struct range){read->handle->object.size, UINT64_MAX}, 1, 1};
    bool is_own_tail = read->kind == READ_TAIL && read->paid.count > 0;
    if (!fit_to_object(read))
        return false;
    if (is_own_tail && read->wanted.count)
        return array_push(&read->missing, read->wanted.items[0]);
    bool overshoots = read->missing.count &&
                      read->missing.items[read->missing.count - 1].end > read->handle->object.size;
    return !overshoots || ranges_subtract(&read->missing, &beyond);
}

/* A flight that was refused as beyond the end, beside another that found a longer object. */
static bool has_holes(const struct object_read *read) {
    struct ranges holes = {0};
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < read->wanted.count; i++)
        is_complete =
            extents_list_holes(&read->have, read->wanted.items[i], &holes) && !holes.count;
    array_free(&holes);
    return !is_complete;
}

/* Keeps of a follower's range only the start that is at hand. */
static bool cut_short(struct object_read *read) {
    struct range *wanted = &read->wanted.items[0];
    uint64_t end = wanted->start;
    for (size_t n; (n = extents_run(&read->have, (struct range){end, wanted->end}).bytes.len);)
        end += n;
    if (end > wanted->start)
        wanted->end = end;

    struct range paid = {0};
    for (size_t i = 0; i < read->paid.count && !range_size(paid); i++)
        paid = range_overlap(read->paid.items[i], *wanted);
    read->paid.count = read->missing.count = 0;
    return !range_size(paid) || (array_push(&read->paid, paid) && array_push(&read->missing, paid));
}

/* A stretch that finds no memory is left out: the counters do not depend on it. */
static void add_to_follower(const struct object_read *read) {
    struct follower *follower = read->follower;
    if (!range_size(follower->taken))
        follower->taken.start = read->wanted.items[0].start;
    follower->taken.end = read->wanted.items[0].end;

    struct ranges *fetched = &follower->fetched;
    if (read->paid.count == 0)
        return;
    if (fetched->count && fetched->items[fetched->count - 1].end == read->paid.items[0].start)
        fetched->items[fetched->count - 1].end = read->paid.items[0].end;
    else
        (void)array_push(fetched, read->paid.items[0]);
}

void follower_settle(struct follower *follower, const struct handle *handle, struct bill *bill) {
    assert(!follower->stream);
    if (range_size(follower->taken))
        bill_add_round(bill, &(struct bill_round){
                                 .bucket = handle->object.bucket,
                                 .key = handle->object.key,
                                 .object_size = handle->object.size,
                                 .why = PURPOSE_DATA,
                                 .cacheable = handle->is_immutable,
                                 .wanted = {.items = &follower->taken, .count = 1},
                                 .missing = follower->fetched,
                                 .read = follower->fetched,
                             });
    array_free(&follower->fetched);
    extents_free(&follower->inbox);
    *follower = (struct follower){0};
}

bool object_read_settle(struct object_read *read, const struct requester *requester,
                        struct err *err) {
    struct handle *handle = read->handle;
    if (handle->object.absent)
        return true;
    if (read->kind == READ_PAGE) {
        charge(read, &requester->bill->use);
        return true;
    }
    if (read->is_mixed)
        return err_changed(err);
    if (read->found && !handle_confirm(handle, read->found, err))
        return false;
    if (handle->object.size == SIZE_UNKNOWN)
        return read->wanted.count == 0 || err_invalid_range(err);
    if (!fit_after_reading(read) || (read->follower && read->wanted.count && !cut_short(read)))
        return err_no_memory(err);
    if (has_holes(read))
        return err_changed(err);
    if (read->why != PURPOSE_DATA &&
        !extents_add_within(&handle->held, &read->have, (struct range){0, UINT64_MAX}))
        return err_no_memory(err);

    ranges_normalize(&read->paid);
    charge(read, &requester->bill->use);
    if (read->wanted.count && read->follower)
        add_to_follower(read);
    else if (read->wanted.count)
        record(read, requester->bill);
    return true;
}

void object_read_free(struct object_read *read) {
    array_free(&read->wanted);
    array_free(&read->missing);
    array_free(&read->paid);
    array_free(&read->from_disk);
    extents_free(&read->have);
    version_release(read->found);
    read->found = NULL;
}
