/* The keys that a delete block removes. */
#pragma once

#include "lake/hudi/names.h"
#include "seek/store.h"

/* Immutable and shared. */
struct deletes {
    struct shared shared;
    struct names keys; /* Sorted. */
    struct arena arena;
};

/* Copies what it needs of the block's content. */
struct deletes *deletes_parse(struct bytes content, struct budget *budget, struct err *err);

static inline void deletes_release(struct deletes *deletes) {
    shared_release(deletes ? &deletes->shared : NULL);
}
