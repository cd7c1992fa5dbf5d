/* Prices records, and sums them in every way that a report shows, in bounded memory. Feed it
 * through `reader`, finish it, then read its fields. One thread at a time. */
#pragma once

#include "audit/breakdown.h"
#include "audit/causes.h"
#include "audit/logs/reader.h"
#include "audit/object_map.h"
#include "audit/replay.h"
#include "audit/series.h"
#include "base/clock.h"
#include "lake/object_name.h"

enum dimension {
    BY_AREA,
    BY_TABLE,
    BY_INDEX,
    BY_OBJECT,
    BY_OPERATION,
    BY_REQUESTER,
    BY_AGENT,
    BY_TAG,
    BY_HOUR,
    BY_STATUS,
    BY_DAY,
    DIMENSIONS
};

extern const char *const dimension_names[DIMENSIONS];

/* Such a breakdown is in order of time, not of cost. */
static inline bool dimension_is_time(enum dimension by) {
    return by == BY_HOUR || by == BY_DAY;
}

/* Sums that only findings use. */
enum clue {
    CLUE_LISTINGS,    /* By minute. */
    CLUE_QUERIES,     /* Seeks without a projection, by index. Its blocks count files. */
    CLUE_FALLBACKS,   /* Table queries answered from a listing, by table. */
    CLUE_PROJECTIONS, /* Table queries whose projection was disabled, by table. */
    CLUES
};

struct finding {
    const char *kind; /* A stable name, for programs. */
    const char *title, *detail, *advice;
    const char *change;   /* The flags or the setting alone. */
    double usd;           /* What the traffic concerned cost. */
    double saves[BOUNDS]; /* What the change would save of that. */
    bool overlaps;        /* Other findings may count the same dollars. */
};

struct audit_config {
    const char *prices_name; /* Borrowed. */
    struct prices prices;
    const struct prediction_config *prediction; /* NULL for the defaults. */
    uint64_t since, until; /* Half-open, in nanoseconds since 1970. An `until` of 0 is no limit. */
};

struct audit {
    struct audit_config config;
    struct log_reader reader;

    uint64_t records[LOG_FORMATS], records_outside;
    uint64_t doubts[DOUBTS]; /* The requests that each concerns. */
    struct totals total;
    struct breakdown by[DIMENSIONS];
    struct breakdown clues[CLUES];
    struct series series;
    struct replay replay;
    struct object_map map;
    struct history history;
    struct causes causes;
    struct prediction prediction;

    /* Set by audit_finish(). */
    double usd;
    double usd_per_month; /* NaN for too short a period. */
    double usd_explained; /* By the findings, with no dollar counted twice. */
    struct {
        ARRAY_OF(struct finding);
    } findings;

    struct breakdown unplaced; /* Data by folder, until the tables are known. */
    struct text path, last_index;
    uint64_t named_hour;
    struct timestamp hour_name;
    struct arena arena;
};

struct audit *audit_new(const struct audit_config *config, struct err *err);
void audit_free(struct audit *audit); /* Accepts NULL. */

bool audit_finish(struct audit *audit, struct err *err);

/* Those from any store's log, as opposed to a ledger. */
uint64_t audit_logged_records(const struct audit *audit);
