/* The clients file: who may read and write what. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/shared.h"

struct client; /* Valid while its `clients` is referenced. */

struct clients {
    struct shared shared;
    struct client *items;
    size_t count;
    struct map by_key_id;
    struct arena arena;
};

/* An error names the file and the line, and never shows a secret. */
struct clients *clients_load(const char *path, struct err *err);

/* NULL if no client has that id. */
const struct client *clients_find(const struct clients *clients, struct bytes key_id);

const char *client_name(const struct client *client);
const char *client_secret(const struct client *client);
const char *client_token(const struct client *client); /* NULL unless the file has one. */

/* A NULL client, as when there is no clients file, may do anything. A refusal is ERR_DENIED. */
bool client_may_read(const struct client *client, const char *bucket, const char *key,
                     struct err *err);
bool client_may_write(const struct client *client, const char *bucket, const char *key,
                      struct err *err);
/* Whether it may write anything at all there. */
bool client_may_write_within(const struct client *client, const char *bucket, struct err *err);
/* Whether it may write the key `path`, or any key that starts with it. */
bool client_may_write_around(const struct client *client, const char *bucket, struct bytes path);
bool client_may_list(const struct client *client, const char *bucket, const char *prefix,
                     struct err *err);
bool client_sees_bucket(const struct client *client, const char *bucket);

/* A `.` or `..` between slashes of either kind, which an origin might resolve out of a scope. */
bool has_dot_segment(struct bytes path);
