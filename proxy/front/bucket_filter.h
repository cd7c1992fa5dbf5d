/* Keeps a client from learning the names of buckets that it may not use. */
#pragma once

#include "base/text.h"
#include "proxy/auth/clients.h"

/* Cuts from a ListBuckets document the buckets in which the client has no scope. */
bool filter_buckets(struct text *document, const struct client *client, struct err *err);
