/* One request's dealings with the projections of its table. Start it zeroed. */
#pragma once

#include "base/array.h"
#include "seek/store.h"

/* Where a table's projections are. All of it is borrowed. */
struct projection_store {
    const char *bucket; /* NULL if there are no projections. */
    const char *prefix; /* No slash ends it. May be empty. */

    /* What the table is called wherever it is asked for: s3://bucket/key, or for a table in a
     * folder its absolute path without links. No slash ends it. */
    const char *table;
    const struct index_projector *projector; /* Reads them. Needed if there is a bucket. */
};

/* In rising order of what an operator needs to know. A request reports its highest. */
enum projection_outcome { PROJECTION_NONE, PROJECTION_USED, PROJECTION_STALE, PROJECTION_DISABLED };

/* Why a projection, or one group of it, is not used. */
enum mismatch {
    MISMATCH_NONE,
    MISMATCH_COMPACTED, /* The group has a newer base file, or its logs were compacted. */
    MISMATCH_ROLLBACK,  /* An instant that it holds has been rolled back, or a restore undid it. */
    MISMATCH_CHANGED,   /* A file that it was made from is another now. */
    MISMATCH_DELETED,   /* Or a file of a dataset is gone. */
    MISMATCH_REORDERED, /* A commit finished late, and belongs before some that it holds. */
    MISMATCH_SCHEMA,
    MISMATCH_RECREATED,
    MISMATCH_VERSION, /* A later keyhole wrote it. */
    MISMATCH_DAMAGED,
    MISMATCH_UNREADABLE, /* The store failed or refused. */
};

const char *mismatch_word(enum mismatch mismatch);

/* What a merge should read instead, after a projection has let it down. */
enum retreat { RETREAT_NONE, RETREAT_TO_KEY_ORDER, RETREAT_TO_OWN_FILES };

struct projection_usage {
    enum retreat retreat; /* Set with a failure, and cleared by the merge that acts on it. */
    enum projection_outcome outcome;
    enum mismatch reason;        /* The first. */
    struct inventory *inventory; /* NULL until needed. */
    struct {
        ARRAY_OF(struct shared *);
    } held; /* The inventory and the manifests. */
};

void projection_usage_note(struct projection_usage *usage, enum projection_outcome outcome);
void projection_usage_disable(struct projection_usage *usage, enum mismatch reason);

/* Takes over a reference, even if it fails, and keeps it until the request ends. */
bool projection_usage_hold(struct projection_usage *usage, struct shared *value, struct err *err);

void projection_usage_free(struct projection_usage *usage);

/* What a failure to read the store says about a projection, or MISMATCH_NONE if it concerns the
 * request itself and has to be passed up. */
enum mismatch mismatch_of_failure(const struct err *err);
