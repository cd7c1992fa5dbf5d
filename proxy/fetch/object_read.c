#include "proxy/fetch/object_read.h"

#include "proxy/http/byte_range.h"

/* Once the size is known, a tail is a range like any other, and ranges end with the object. */
static bool fit_to_object(struct job *job) {
    uint64_t size = job->handle->object.size;
    if (size == SIZE_UNKNOWN || job->kind == JOB_CONFIRM)
        return true;
    if (job->kind == JOB_TAIL) {
        job->kind = JOB_RANGES;
        if (!array_push(&job->wanted, (struct range){size - min_u64(job->tail, size), size}))
            return false;
    }
    struct ranges *wanted = &job->wanted;
    while (wanted->count && wanted->items[wanted->count - 1].start >= size)
        wanted->count--;
    if (wanted->count)
        wanted->items[wanted->count - 1].end = min_u64(wanted->items[wanted->count - 1].end, size);
    return true;
}

bool job_gather(struct job *job, const struct requester *requester) {
    struct handle *handle = job->handle;
    handle_consult_cache(handle, requester);
    if (!fit_to_object(job))
        return false;
    job->missing.count = 0;
    for (size_t i = 0; i < job->wanted.count; i++) {
        struct range range = job->wanted.items[i];
        if (!extents_add_within(&job->have, &handle->held, range) ||
            (handle->version &&
             !version_recall_parts(handle->version, requester->fetch->cache, range, &job->have)) ||
            !extents_list_holes(&job->have, range, &job->missing))
            return false;
    }
    return true;
}

bool job_needs_origin(const struct job *job) {
    if (job->handle->object.absent)
        return false;
    if (job->kind == JOB_CONFIRM)
        return job->is_doubted || !job->handle->is_confirmed;
    return job->kind == JOB_TAIL || job->missing.count > 0;
}

bool job_plan(const struct job *job, const struct requester *requester, struct ranges *reads) {
    struct coalesce_rule rule = requester->rule;
    const char *bucket = job->handle->object.bucket;
    if (rule.mode == COALESCE_AUTO)
        rule.speed = upstream_speed(fetch_locate(requester->fetch, &bucket));
    return job->missing.count == 0 || coalesce(&job->missing, &rule, reads);
}

static void charge(const struct job *job, struct bill_use *use) {
    uint64_t paid = ranges_size(&job->paid);
    if (job->why != PURPOSE_DATA) {
        *(job->why == PURPOSE_INDEX ? &use->index : &use->ahead) += paid;
        return;
    }
    uint64_t fetched = 0;
    for (size_t i = 0; i < job->paid.count; i++)
        fetched += ranges_size_within(&job->missing, job->paid.items[i]);
    use->fetched += fetched;
    use->gap += paid - fetched;
    use->cached += ranges_size(&job->wanted) - fetched;
}

static void record(const struct job *job, struct bill *bill) {
    const struct object *object = &job->handle->object;
    bill_add_round(bill, &(struct bill_round){
                             .bucket = object->bucket,
                             .key = object->key,
                             .object_size = object->size,
                             .why = job->why,
                             .cacheable = job->handle->is_immutable,
                             .planned = true,
                             .wanted = job->wanted,
                             .missing = job->missing,
                             .read = job->paid,
                         });
}

/* What was asked for blindly now has its real bounds. */
static bool fit_after_reading(struct job *job) {
    struct ranges beyond = {&(struct range){job->handle->object.size, UINT64_MAX}, 1, 1};
    bool is_own_tail = job->kind == JOB_TAIL && job->paid.count > 0;
    if (!fit_to_object(job))
        return false;
    if (is_own_tail && job->wanted.count)
        return array_push(&job->missing, job->wanted.items[0]);
    bool overshoots = job->missing.count &&
                      job->missing.items[job->missing.count - 1].end > job->handle->object.size;
    return !overshoots || ranges_subtract(&job->missing, &beyond);
}

/* A read that was refused as beyond the end, beside another that found a longer object. */
static bool has_holes(const struct job *job) {
    struct ranges holes = {0};
    bool is_complete = true;
    for (size_t i = 0; is_complete && i < job->wanted.count; i++)
        is_complete = extents_list_holes(&job->have, job->wanted.items[i], &holes) && !holes.count;
    array_free(&holes);
    return !is_complete;
}

bool job_settle(struct job *job, const struct requester *requester, struct err *err) {
    struct handle *handle = job->handle;
    if (handle->object.absent)
        return true;
    if (job->is_mixed)
        return err_changed(err);
    if (job->found && !handle_confirm(handle, job->found, err))
        return false;
    if (handle->object.size == SIZE_UNKNOWN)
        return job->wanted.count == 0 || err_invalid_range(err);
    if (!fit_after_reading(job))
        return err_no_memory(err);
    if (has_holes(job))
        return err_changed(err);
    if (job->why != PURPOSE_DATA &&
        !extents_add_within(&handle->held, &job->have, (struct range){0, UINT64_MAX}))
        return err_no_memory(err);

    ranges_normalize(&job->paid);
    charge(job, &requester->bill->use);
    if (job->wanted.count)
        record(job, requester->bill);
    return true;
}

void job_free(struct job *job) {
    array_free(&job->wanted);
    array_free(&job->missing);
    array_free(&job->paid);
    extents_free(&job->have);
    version_release(job->found);
    job->found = NULL;
}
