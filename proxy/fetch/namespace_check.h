/* The background listing of a sole writer's folder. At the start it loads the namespace. From then
 * on it compares a few pages with it at each interval, and turns it off if they differ. */
#pragma once

#include "proxy/fetch/fetch.h"
#include "proxy/namespace/namespace.h"

struct namespace_check;

/* Makes the bill of some background work. NULL when memory runs out. */
typedef struct bill *background_biller(void *context, const char *task, const char *bucket,
                                       const char *key);

/* Both wait for the loop, so call them from another thread. */
struct namespace_check *namespace_check_start(struct fetch *fetch, struct object_namespace *space,
                                              struct loop *loop, background_biller *new_bill,
                                              void *context, struct err *err);
void namespace_check_stop(struct namespace_check *check); /* Frees it. */
