/* Storage for work that no client asked for, such as a command or the build of a projection: the
 * proxy's own fetch path with an event loop of its own, called from one thread that may block. */
#pragma once

#include "lake/projection/layout.h"
#include "meter/bill.h"
#include "proxy/config.h"
#include "seek/store.h"

struct storage {
    struct store *store; /* Blocks, and never says ERR_WOULD_BLOCK. */
    const char *bucket;  /* With `key`, how the store names the location. */
    const char *key;     /* No slash ends it. */
    const char *url;     /* The location for people: s3://bucket/key, or an absolute path. */
    struct bill *bill;   /* What has been read so far. */
};

/* Opens a local file or folder, or an s3:// URL at the configured origin. Borrows `config`. */
struct storage *storage_open(const char *location, const struct fetch_config *config,
                             struct err *err);
void storage_close(struct storage *storage); /* Accepts NULL. */

/* Replaces `store` with one that has forgotten every pinned version and all that it held, to start
 * again after ERR_CHANGED or to bound a long job's memory. Free what used the old one first. */
void storage_renew(struct storage *storage);

/* Renews the store, and charges its calls to `bill` in place of its own, until it is given NULL. */
void storage_charge_to(struct storage *storage, struct bill *bill);

/* From any thread: every call that waits, or ever would, fails with ERR_CANCELLED. */
void storage_cancel(struct storage *storage);

/* Writes an object in the same bucket, whole or not at all, from the start of the file `fd`. */
bool storage_put(struct storage *storage, const char *key, int fd, uint64_t size, struct err *err);

/* Finds what it can of the reasons for which storage_put() would fail, and changes nothing. */
bool storage_check_put(struct storage *storage, const char *key, struct err *err);

/* Removes an object. It is no error if it was not there. */
bool storage_delete(struct storage *storage, const char *key, struct err *err);

/* What --projections holds for the table that `storage` names. Check the arena afterwards. */
struct projection_store storage_projections(struct storage *storage, struct arena *arena);

/* The name of `key` in the same bucket that is the same however it was reached, in `arena`. */
const char *storage_identity(struct storage *storage, const char *key, struct arena *arena);
