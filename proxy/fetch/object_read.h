/* What one request wants of one object in one round, and what it has got of it so far. */
#pragma once

#include "proxy/fetch/requester.h"

enum job_kind {
    JOB_RANGES,
    JOB_TAIL,    /* The last `tail` bytes. Becomes JOB_RANGES once the size is known. */
    JOB_CONFIRM, /* Is the handle's version current? If not, the reply brings the new tail. */
};

struct job {
    /* Set by the owner; the rest starts zeroed. */
    struct handle *handle;
    enum job_kind kind;
    enum purpose why;
    struct ranges wanted; /* Normalized. */
    uint64_t tail;
    bool may_merge;  /* With the reads of other requests. */
    bool is_doubted; /* JOB_CONFIRM: ask the origin, however fresh the version seems. */

    struct extents have;
    struct ranges missing; /* What needs a read of its own. */

    /* Written by the reads that it waits for. */
    struct ranges paid;
    struct version *found;
    uint64_t size_if_beyond; /* As in struct read. */
    bool is_mixed;           /* They found different versions. */
};

/* Collects what is at hand and works out what is missing. False when memory runs out. */
bool job_gather(struct job *job, const struct requester *requester);

/* Whether the gathered job needs the origin. */
bool job_needs_origin(const struct job *job);

/* The reads for what is missing. False when memory runs out. */
bool job_plan(const struct job *job, const struct requester *requester, struct ranges *reads);

/* After its reads: checks the version and puts the bytes on the bill. */
bool job_settle(struct job *job, const struct requester *requester, struct err *err);

void job_free(struct job *job);
