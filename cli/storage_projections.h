/* Projections, for commands that run without a server. */
#pragma once

#include "proxy/storage/storage_state.h"
#include "proxy/fetch/projections.h"

/* What --projections holds for the table that `storage` names. Check the arena afterwards. */
static inline struct projection_store storage_projections(struct storage *storage,
                                                          struct arena *arena) {
    return fetch_projection_store(&storage_state_of(storage)->fetch, storage->bucket, storage->key,
                                  arena);
}
