/* What a write would do, whether its client may do that, and how the origin is asked. */
#pragma once

#include "proxy/fetch/tracked_write.h"
#include "proxy/front/request.h"

/* All of it lives in the request's arena. */
struct write_plan {
    struct origin_request passed; /* Without the body, or any header about its framing. */
    const char *content_encoding; /* The object's own, if it has one. */
    enum write_effect effect;
    bool is_batch;      /* The keys are in the body. */
    struct params keys; /* The keys written, as names. write_plan_batch() adds a batch's. */
};

/* Checks the request's head against the client's scopes, and names the operation on the bill. */
bool write_plan(struct write_plan *plan, struct request *request, struct err *err);

/* Reads the body of a DeleteObjects. One key out of scope refuses them all. */
bool write_plan_batch(struct write_plan *plan, struct request *request, struct bytes document,
                      struct err *err);
