/* Requests as a Chrome trace, which Perfetto opens. Those that overlap in time go on different
 * tracks, so a run of requests that wait for each other shows as one track. Start it zeroed. */
#pragma once

#include "base/text.h"
#include "meter/bill.h"

enum { MOST_TRACED_REQUESTS = 500000 };

struct trace {
    struct {
        ARRAY_OF(struct traced_request);
    } requests;
    struct text fields; /* Each request's JSON but for its time and track, end to end. */
    uint64_t left_out;  /* Past the limit. */
};

/* False when memory runs out. */
bool trace_add(struct trace *trace, const struct bill *bill, const struct tally *tally);

void trace_write(struct trace *trace, struct text *out);
void trace_free(struct trace *trace);
