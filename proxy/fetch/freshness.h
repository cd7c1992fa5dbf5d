/* Whether the origin has to be asked. This applies lake/cache_rules.h to all that the process has
 * learnt: cached versions, sole writers' namespaces, and listings and 404s that may be stale. Any
 * thread may call these functions. Reads with private headers must not come here. */
#pragma once

#include "proxy/fetch/requester.h"
#include "proxy/namespace/namespace.h"

/* For fetch_open() and fetch_close(). */
bool freshness_open(struct fetch *fetch, struct err *err);
void freshness_close(struct fetch *fetch);

/* The sole writers' namespaces in turn, then NULL. */
struct object_namespace *freshness_namespace_at(const struct fetch *fetch, size_t index);
struct object_namespace *freshness_namespace_of(const struct fetch *fetch, const char *bucket,
                                                struct bytes key); /* Or NULL. */

/* Up to what size an object of this name is worth caching. 0 if it is not. */
uint64_t freshness_largest_kept(const struct fetch *fetch, const char *bucket, const char *key,
                                bool may_be_stale);

/* Whether a cached version of the handle's object is current enough for the request. */
bool freshness_trusts(const struct requester *requester, const struct handle *handle,
                      struct version *version);

/* Whether the handle's version may be served although the call to confirm it failed so. */
bool freshness_excuses(const struct requester *requester, const struct handle *handle,
                       const struct err *failure);

/* Both note on the bill how stale their answer is. The second leaves `out` empty if it fails. */
bool freshness_knows_missing(struct fetch *fetch, struct bill *bill, const char *bucket,
                             const char *key, bool may_be_stale);
bool freshness_knows_page(struct fetch *fetch, struct bill *bill, const char *bucket,
                          const struct params *query, bool may_be_stale, struct text *out);

/* What the origin answered to a call that was sent at `sent_at`. A page renews the cached objects
 * that it names, and drops those that it shows to have changed or gone. It takes the flights' lock.
 * An empty document stands for a page that was too long to hold. */
void freshness_saw_missing(struct fetch *fetch, const char *bucket, const char *key,
                           uint64_t sent_at);
void freshness_saw_page(struct fetch *fetch, const char *bucket, const struct params *query,
                        struct bytes document, uint64_t sent_at);

/* The key, which is in a sole writer's folder, is about to be written. The namespace will show a
 * commit at once, so the table's stale answers from outside that folder must go first. */
void freshness_expect_write(struct fetch *fetch, const char *bucket, struct bytes key);

/* The key was written through this process. */
void freshness_forget(struct fetch *fetch, const char *bucket, const char *key);

void freshness_write_metrics(const struct fetch *fetch, struct text *out);
