/* Gives each plain request its cause, and sums the requests of each. Start it zeroed. */
#pragma once

#include "audit/prediction.h"

#define SMALL_FILE_SIZE MIB

/* The readers that have settings of their own to advise, as their user agents show them. */
enum engine { ENGINE_OTHER, ENGINE_HADOOP, ENGINE_DUCKDB, ENGINE_ARROW, ENGINES };

/* The name with the most requests. */
struct cause_example {
    struct text path;
    uint64_t requests;
};

struct cause_sum {
    struct totals totals;
    uint64_t by_engine[ENGINES];
    uint64_t guessed;                         /* Repeats that only their length suggests. */
    struct cause_example worst, worst_cached; /* Of all, and of what default flags would spare. */
};

struct causes {
    struct cause_sum of[CAUSES];
};

/* Also counts what the prediction would spare of the request. False when memory runs out. */
bool causes_add(struct causes *causes, struct prediction *prediction,
                const struct plain_request *request, const struct reliefs *reliefs);

void causes_free(struct causes *causes);
