/* What keyhole would save, set up in each of several ways. It plays the plain requests against a
 * model of the cache that follows lake/cache_rules.h, as the server does. Start it with
 * prediction_init(). */
#pragma once

#include "audit/plain_request.h"
#include "lake/cache_rules.h"

/* The flags of the simulated proxies. Only SETUP_STALENESS has the rules' staleness. */
struct prediction_config {
    struct cache_rules rules;
    uint64_t cache_size, disk_size, tail_size;
};

struct prediction_config prediction_config_default(void);

/* Sums of what is spared. The last row is for all requests, with a cause or without. */
struct savings {
    struct totals of[CAUSES + 1][BOUNDS];
};

/* Staleness serves only clients that never write, which is not known until the end. */
struct requester_savings {
    uint64_t name_hash;
    bool writes;
    struct savings as_reader, as_writer;
};

enum { MOST_REQUESTERS = 64 }; /* Any more count as writers. */

/* The connector is not simulated, since no log has the keys that it would send. */
enum { SETUP_CONNECTOR = SETUPS, FORECASTS };

struct forecast {
    struct totals totals[BOUNDS];
    double usd[BOUNDS];
};

struct prediction {
    struct prediction_config config;
    const struct prices *prices;
    uint64_t requests;             /* The plain ones. */
    uint64_t objects;              /* That were read or written, roughly. */
    uint64_t listed_bytes;         /* Of first listings, which show how many names there are. */
    uint64_t minutes, last_minute; /* In which there were requests. */
    uint64_t metadata_reads;       /* Those that the connector is about. */
    uint64_t writes, lifecycle_actions;
    struct text folder; /* Holds all those objects. Empty if they span buckets. */
    struct savings savings[SETUPS];
    struct totals connector_saves[BOUNDS], connector_adds;

    struct forecast forecasts[FORECASTS]; /* Set by prediction_finish(). */

    uint64_t admitted[SETUPS][BOUNDS]; /* Bytes that each cache has taken in. */
    struct requester_savings *requesters[MOST_REQUESTERS + 1];
};

void prediction_init(struct prediction *prediction, const struct prediction_config *config,
                     const struct prices *prices);
void prediction_free(struct prediction *prediction);

/* Plays the next request. */
struct reliefs prediction_play(struct prediction *prediction, const struct history *history,
                               const struct plain_request *request);

/* Counts what would be spared of `cost`, under a cause or, with NO_CAUSE, in the whole. False when
 * memory runs out. */
bool prediction_count(struct prediction *prediction, const struct plain_request *request,
                      enum cause cause, const struct totals *cost, const struct reliefs *reliefs);

/* `period` is from the first request to the last, in nanoseconds. */
void prediction_finish(struct prediction *prediction, const struct totals *recorded,
                       uint64_t period);

/* Why the traffic speaks against a sole writer's promise, as a sentence, or NULL. */
const char *sole_writer_obstacle(const struct prediction *prediction);

/* The listings in which a sole writer would learn the names in its folder. */
uint64_t prediction_namespace_pages(const struct prediction *prediction);

extern const char *const forecast_names[FORECASTS];

/* What to add to `keyhole serve` for a setup, quoted for a shell. NULL when memory runs out. */
const char *forecast_flags(const struct prediction *prediction, size_t setup, struct arena *arena);

/* What the operator must accept or promise for it. */
extern const char *const forecast_conditions[FORECASTS];
