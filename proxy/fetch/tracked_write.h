/* What a forwarded write does to the cache and to a sole writer's namespace. */
#pragma once

#include "base/list.h"
#include "proxy/fetch/fetch.h"
#include "proxy/origin/origin.h"

enum write_effect {
    EFFECT_NONE,   /* A listing would not show it: a part of an upload, or tags. */
    EFFECT_PUT,    /* The body becomes the object. */
    EFFECT_DELETE, /* The keys are gone. */
    EFFECT_OPAQUE, /* The reply does not say all: a copy, a completed upload, a deleted version. */
};

struct tracked_write {
    /* The owner zeroes it and sets these, which must last until it ends. */
    struct fetch *fetch;
    const struct origin_request *request;
    const struct params *keys; /* Their names. */
    enum write_effect effect;
    uint64_t size; /* Of a PUT's content. */

    /* If beginning leaves this set, the owner copies the content here as it sends it. */
    struct buf *content;

    /* Private. */
    struct link link;
    bool is_overlapped; /* Another write to the key ran at the same time. */
    uint64_t sent_at;
};

/* Call it before the origin hears of the write. */
void tracked_write_begin(struct tracked_write *write);

/* Call one of these before the client is answered. They do nothing unless the write is under way.
 * The first takes the origin's whole reply, of any status. */
void tracked_write_answered(struct tracked_write *write, const struct reply *reply,
                            struct bytes body);
void tracked_write_abandoned(struct tracked_write *write, bool may_have_happened);
