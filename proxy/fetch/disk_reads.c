#include "proxy/fetch/disk_reads.h"

#include "base/clock.h"
#include "proxy/disk/disk.h"
#include "proxy/fetch/flights.h"
#include "proxy/fetch/ranged_get.h"

/* Beyond this the origin would have been far quicker, and the disk may be failing. */
#define LONGEST_WAIT (3 * SECOND)

/* Reading and checking more would keep an event loop from its other clients. */
#define MOST_READ_AT_ONCE STREAM_PIECE

/* Moves a moment between the monotonic clock and the wall clock. 0 if that one has no such time. */
static uint64_t on_other_clock(uint64_t moment, uint64_t now, uint64_t other_now) {
    return moment && moment <= now && now - moment < other_now ? other_now - (now - moment) : 0;
}

void disk_keep(struct disk *disk, struct bytes name, struct version *version, uint64_t sent_at,
               const struct extent *part) {
    const struct description seen = {
        .size = version->size,
        .confirmed_at = on_other_clock(sent_at, clock_monotonic(), clock_wall()),
        .has_estimated_time = version->has_estimated_time,
        .headers = version->headers,
    };
    disk_put(disk, name, &seen, &version->shared, part->range.start,
             range_size(part->range) ? part->slice : (struct slice){0});
}

/* What one read asks. */
struct disk_query {
    size_t read_index;
    struct bytes name;
    unsigned generation;
    struct object pin; /* Its ETag and size, where the request knows them. */
    struct ranges missing;
    uint64_t tail;
    uint64_t longest_window; /* A follower takes more than this a piece at a time. */
    struct budget *budget;

    struct run_receiver receiver;
    struct version *version; /* NULL unless the disk has one that fits the pin. */
    struct extents found;
};

struct disk_reads {
    struct shared shared; /* Held by the round, and by the disk thread or its message. */
    struct disk *disk;
    struct task work;
    atomic_bool is_abandoned;
    uint64_t read_at_once;
    struct err failure;

    /* The round's. */
    struct loop *loop;
    struct task *done; /* NULL if a thread waits for `finished`. */
    struct task report;
    struct timer timeout;
    sem_t finished;

    struct arena arena;
    size_t count;
    struct disk_query queries[];
};

static void forget_answer(struct disk_query *query) {
    version_release(query->version);
    query->version = NULL;
    extents_free(&query->found);
}

static void finish_job(struct shared *shared) {
    struct disk_reads *job = CONTAINER_OF(shared, struct disk_reads, shared);
    for (size_t i = 0; i < job->count; i++)
        forget_answer(&job->queries[i]);
    arena_free(&job->arena);
    sem_destroy(&job->finished);
}

static struct buf *new_buffer(struct run_receiver *receiver, size_t len, struct err *err) {
    return buf_new_forced(len, CONTAINER_OF(receiver, struct disk_query, receiver)->budget, err);
}

static bool take_run(struct run_receiver *receiver, struct range range, struct buf *content) {
    struct disk_query *query = CONTAINER_OF(receiver, struct disk_query, receiver);
    return extents_add(&query->found, &(struct extent){range, slice_from(content)});
}

static uint64_t size_wanted(const struct disk_query *query, uint64_t object_size) {
    return ranges_size_within(&query->missing, (struct range){0, object_size}) +
           min_u64(query->tail, object_size);
}

static bool read_ranges(struct disk_reads *job, struct disk_query *query,
                        const struct description *description) {
    struct range tail = {description->size - min_u64(query->tail, description->size),
                         description->size};
    bool ok = disk_read(job->disk, description, tail, &query->receiver, &job->failure);
    for (size_t i = 0; ok && i < query->missing.count && !job->is_abandoned; i++) {
        struct range range =
            range_overlap(query->missing.items[i], (struct range){0, description->size});
        if (range_size(range) > query->longest_window)
            range.end = range.start + min_u64(range_size(range), STREAM_PIECE);
        /* The last run may have reached into this range. */
        range.start += extents_run(&query->found, range).bytes.len;
        ok = disk_read(job->disk, description, range, &query->receiver, &job->failure);
    }
    return ok;
}

static bool answer_query(struct disk_reads *job, struct disk_query *query) {
    struct description description;
    if (!disk_describe(job->disk, query->name, &description, &job->arena, query->receiver.patience))
        return true;
    uint64_t confirmed_at =
        on_other_clock(description.confirmed_at, clock_wall(), clock_monotonic());
    query->version =
        version_new(description.size, &description.headers, confirmed_at, &job->failure);
    if (!query->version)
        return false;
    query->version->has_estimated_time = description.has_estimated_time;
    uint64_t size = size_wanted(query, description.size);
    bool is_too_long = query->receiver.patience == WITHOUT_WAITING &&
                       (job->read_at_once += size) > MOST_READ_AT_ONCE;
    if (version_fits_pin(query->version, &query->pin) && !is_too_long)
        return read_ranges(job, query, &description);
    forget_answer(query);
    return true;
}

static bool may_need_origin(const struct disk_query *query) {
    if (!query->version)
        return true;
    uint64_t found = 0, size = query->version->size;
    struct range tail = {size - min_u64(query->tail, size), size};
    for (size_t i = 0; i < query->found.count; i++) {
        struct range run = query->found.items[i].range;
        found += ranges_size_within(&query->missing, run) + range_size(range_overlap(run, tail));
    }
    return found < size_wanted(query, size);
}

static void work(struct task *task) {
    struct disk_reads *job = CONTAINER_OF(task, struct disk_reads, work);
    bool has_missed = job->count == 0;
    for (size_t i = 0; i < job->count && !job->is_abandoned; i++) {
        if (!answer_query(job, &job->queries[i]))
            break;
        has_missed |= may_need_origin(&job->queries[i]);
    }
    /* Misses go at the pace of the disk, so that all that they bring can be written. */
    if (has_missed && !job->is_abandoned)
        disk_catch_up(job->disk);
    if (job->done) {
        loop_post(job->loop, &job->report);
    } else {
        sem_post(&job->finished);
        shared_release(&job->shared);
    }
}

static bool has_question(const struct object_read *read, const struct requester *requester) {
    /* A stream that is open brings the rest at no further call. */
    return (read->kind == READ_RANGES || read->kind == READ_TAIL) &&
           object_read_needs_origin(read) && !(read->follower && read->follower->has_joined) &&
           (read->handle->version || handle_may_use_cache(read->handle, requester));
}

static void add_query(struct disk_reads *job, const struct object_read *read, size_t index,
                      struct budget *budget) {
    const struct object *object = &read->handle->object;
    struct range *missing = arena_alloc(&job->arena, read->missing.count, sizeof *missing);
    if (missing && read->missing.count)
        memcpy(missing, read->missing.items, read->missing.count * sizeof *missing);
    job->queries[job->count++] = (struct disk_query){
        .read_index = index,
        .name = arena_bytes(&job->arena, read->handle->name),
        .generation = disk_generation(job->disk, read->handle->name),
        .pin = {.etag = object->etag ? arena_string(&job->arena, bytes_str(object->etag)) : NULL,
                .size = object->size},
        .missing = {missing, read->missing.count, read->missing.count},
        .tail = read->kind == READ_TAIL && read->why != PURPOSE_AHEAD ? read->tail : 0,
        .longest_window = read->follower ? largest_buffer(budget) : UINT64_MAX,
        .budget = budget,
        .receiver = {.patience = WITHOUT_WAITING, .new_buffer = new_buffer, .take = take_run},
    };
}

struct disk_reads *disk_reads_new(const struct requester *requester,
                                  const struct object_read *reads, size_t count) {
    struct disk *disk = requester->fetch->disk;
    if (!disk || requester_is_private(requester) || !disk_is_responsive(disk))
        return NULL;
    size_t questions = 0;
    for (size_t i = 0; i < count; i++)
        questions += has_question(&reads[i], requester);
    if (questions == 0 && !disk_is_behind(disk))
        return NULL;
    struct disk_reads *job = shared_new(sizeof *job + questions * sizeof job->queries[0],
                                        sizeof *job, NULL, finish_job, &(struct err){0});
    if (!job)
        return NULL;
    job->disk = disk;
    job->loop = requester->loop;
    job->work.run = work;
    sem_init(&job->finished, 0, 0);
    for (size_t i = 0; i < count; i++)
        if (has_question(&reads[i], requester))
            add_query(job, &reads[i], i, &requester->fetch->budget);
    if (!job->arena.failed)
        return job;
    shared_release(&job->shared);
    return NULL;
}

bool disk_reads_try(struct disk_reads *job) {
    for (size_t i = 0; i < job->count; i++)
        if (!answer_query(job, &job->queries[i]) || may_need_origin(&job->queries[i]))
            return false;
    return job->count > 0;
}

static void submit(struct disk_reads *job) {
    err_clear(&job->failure);
    for (size_t i = 0; i < job->count; i++) {
        forget_answer(&job->queries[i]);
        job->queries[i].receiver.patience = MAY_WAIT;
    }
    shared_retain(&job->shared);
    disk_submit(job->disk, &job->work);
}

static void give_up_on_disk(struct disk_reads *job) {
    job->is_abandoned = true;
    disk_note_stall(job->disk);
}

static void on_report(struct task *task) {
    struct disk_reads *job = CONTAINER_OF(task, struct disk_reads, report);
    timer_cancel(&job->timeout);
    if (!job->is_abandoned)
        job->done->run(job->done);
    shared_release(&job->shared);
}

static void on_timeout(struct timer *timer) {
    struct disk_reads *job = CONTAINER_OF(timer, struct disk_reads, timeout);
    give_up_on_disk(job);
    job->done->run(job->done);
}

void disk_reads_start(struct disk_reads *job, struct task *done) {
    job->done = done;
    job->report.run = on_report;
    job->timeout.fire = on_timeout;
    timer_set(job->loop, &job->timeout, LONGEST_WAIT);
    submit(job);
}

void disk_reads_wait(struct disk_reads *job) {
    uint64_t due = clock_wall() + LONGEST_WAIT;
    const struct timespec until = {(time_t)(due / SECOND), (long)(due % SECOND)};
    submit(job);
    if (sem_timedwait(&job->finished, &until) != 0)
        give_up_on_disk(job);
}

void disk_reads_free(struct disk_reads *job) {
    if (!job)
        return;
    job->is_abandoned = true;
    timer_cancel(&job->timeout);
    shared_release(&job->shared);
}

/* Notes which of the bytes that the read lacked come from the disk. */
static bool note_bytes_from_disk(struct object_read *read, const struct disk_query *query,
                                 struct range found) {
    if (query->tail)
        return array_push(&read->from_disk, found);
    const struct ranges *missing = &query->missing;
    for (size_t i = ranges_search(missing, found.start);
         i < missing->count && missing->items[i].start < found.end; i++)
        if (!array_push(&read->from_disk, range_overlap(found, missing->items[i])))
            return false;
    return true;
}

static bool deliver_query(struct disk_query *query, const struct requester *requester,
                          struct object_read *read) {
    struct handle *handle = read->handle;
    struct fetch *fetch = requester->fetch;
    /* Another read of this round may have found a version meanwhile. */
    if (!query->version || !version_fits_pin(query->version, &handle->object))
        return true;
    if (!handle->is_immutable)
        query->version->confirmed_at = 0;
    bool is_for_memory = handle->is_immutable || read->why != PURPOSE_DATA;
    struct version *known = flights_take_from_disk(fetch->flights, query->name, query->generation,
                                                   query->version, is_for_memory);
    if (!known)
        return true;
    if (!handle->version)
        handle_adopt(handle, version_retain(known));
    if (read->why == PURPOSE_AHEAD && read->kind == READ_TAIL)
        read->tail = 0; /* Only the version was needed. */

    bool ok = true;
    for (size_t i = 0; ok && i < query->found.count; i++) {
        const struct extent *part = &query->found.items[i];
        ok = extents_add(&read->have, part) && note_bytes_from_disk(read, query, part->range);
        if (is_for_memory)
            version_put_part(known, fetch->cache, part, retention_for(read->why));
    }
    ranges_normalize(&read->from_disk);
    version_release(known);
    return ok;
}

bool disk_reads_deliver(struct disk_reads *job, const struct requester *requester,
                        struct object_read *reads, struct err *err) {
    if (job->is_abandoned)
        return true;
    if (job->failure.kind != ERR_NONE) {
        *err = job->failure;
        return false;
    }
    for (size_t i = 0; i < job->count; i++)
        if (!deliver_query(&job->queries[i], requester, &reads[job->queries[i].read_index]))
            return err_no_memory(err);
    return true;
}

void disk_reads_distrust(const struct requester *requester, const struct object_read *read) {
    struct fetch *fetch = requester->fetch;
    if (!fetch->disk || requester_is_private(requester))
        return;
    /* Flights keep memory up to date only for immutable objects. */
    if (read->handle->is_immutable)
        disk_forget(fetch->disk, read->handle->name);
    else
        flights_forget(fetch->flights, read->handle->name);
}
