#include "proxy/fetch/wants.h"

#include "base/map.h"
#include "proxy/fetch/round.h"
#include "proxy/http/byte_range.h"

/* The wants of one job: one object and one purpose, and for an object of unknown size, either
 * its tail or its ranges. */
struct group_key {
    struct object *object;
    uint32_t why;
    uint32_t is_tail;
};

struct groups {
    struct job *jobs;
    struct group_key *keys;
    size_t count;
    struct map by_key;
};

static struct range resolve(const struct want *want) {
    return byte_range_resolve((struct byte_range){want->range, want->from_end}, want->object->size);
}

static struct job *job_for(struct groups *groups, struct group_key key) {
    struct job *job = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    if (job)
        return job;
    groups->keys[groups->count] = key;
    job = &groups->jobs[groups->count];
    *job = (struct job){.handle = handle_of(key.object),
                        .kind = key.is_tail ? JOB_TAIL : JOB_RANGES,
                        .why = (enum purpose)key.why};
    return map_put(&groups->by_key, bytes_of(&groups->keys[groups->count++], sizeof key), job)
               ? job
               : NULL;
}

static bool add_want(struct groups *groups, const struct want *want) {
    bool is_tail = want->from_end && want->object->size == SIZE_UNKNOWN;
    struct job *job = job_for(groups, (struct group_key){want->object, want->why, is_tail});
    if (job && is_tail)
        job->tail = max_u64(job->tail, range_size(want->range));
    return job && (is_tail || array_push(&job->wanted, resolve(want)));
}

static bool groups_init(struct groups *groups, const struct want *wants, size_t count,
                        struct err *err) {
    size_t most = 1;
    for (size_t i = 1; i < count; i++)
        most += wants[i].object != wants[i - 1].object || wants[i].why != wants[i - 1].why ||
                wants[i].from_end != wants[i - 1].from_end;
    *groups = (struct groups){.jobs = calloc(most, sizeof *groups->jobs),
                              .keys = calloc(most, sizeof *groups->keys)};
    bool ok = groups->jobs && groups->keys;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_want(groups, &wants[i]);
    for (size_t i = 0; ok && i < groups->count; i++)
        ranges_normalize(&groups->jobs[i].wanted);
    return ok || err_no_memory(err);
}

static void groups_free(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        job_free(&groups->jobs[i]);
    free(groups->jobs);
    free(groups->keys);
    map_free(&groups->by_key);
}

static bool fill_want(const struct groups *groups, struct want *want, struct budget *budget,
                      struct err *err) {
    if (want->object->absent || want->object->size == SIZE_UNKNOWN)
        return true;
    struct group_key key = {want->object, want->why, want->from_end};
    const struct job *job = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    key.is_tail = false;
    if (!job)
        job = map_get(&groups->by_key, bytes_of(&key, sizeof key));
    want->range = resolve(want);
    want->from_end = false;
    return extents_take(&job->have, want->range, budget, &want->got, err);
}

bool wants_read(struct requester *requester, struct want *wants, size_t count, bool may_block,
                struct err *err) {
    for (size_t i = 0; i < count; i++)
        wants[i].got = (struct slice){0};
    struct groups groups;
    bool ok = groups_init(&groups, wants, count, err) &&
              round_run(requester, groups.jobs, groups.count, may_block, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = fill_want(&groups, &wants[i], &requester->fetch->budget, err);
    if (!ok)
        wants_release(wants, count);
    groups_free(&groups);
    return ok;
}

bool wants_plan(const struct requester *requester, const struct want *wants, size_t count,
                struct ranges *reads, struct err *err) {
    struct groups groups;
    bool ok = groups_init(&groups, wants, count, err);
    for (size_t i = 0; ok && i < groups.count; i++)
        ok = (job_gather(&groups.jobs[i], requester) &&
              job_plan(&groups.jobs[i], requester, reads)) ||
             err_no_memory(err);
    groups_free(&groups);
    return ok;
}
