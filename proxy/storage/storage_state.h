/* What stands behind a struct storage, for the files that implement proxy/storage/storage.h. */
#pragma once

#include "proxy/fetch/session.h"
#include "proxy/storage/storage.h"

struct storage_state {
    struct storage storage;
    struct fetch_config config;
    struct loops loops;
    struct fetch fetch;
    struct session session;
    struct arena arena;
};

static inline struct storage_state *storage_state_of(struct storage *storage) {
    return CONTAINER_OF(storage, struct storage_state, storage);
}
