/* The names, sizes and ETags of the objects in a folder that only this process writes to.
 *
 * It is loaded from the origin in key order, and knows every key below a bound, which rises with
 * each page and falls if memory runs out. Writes keep it exact. Whatever it is not certain of, it
 * declines to answer, and the origin is asked. It does no I/O and reads no clock; times are those
 * of the monotonic clock. Any thread may call these functions. */
#pragma once

#include "proxy/http/listing.h"

struct object_namespace;

struct namespace_folder {
    const char *bucket;
    const char *prefix; /* Ends with a slash, or is empty for the whole bucket. */
};

/* Borrows the folder's strings. */
struct object_namespace *namespace_new(struct namespace_folder folder, uint64_t memory_limit,
                                       struct err *err);
void namespace_free(struct object_namespace *space);

struct namespace_folder namespace_folder_of(const struct object_namespace *space);

/* The folder's own name without its slash is covered as a key, since Hadoop asks for it. */
bool namespace_covers_key(const struct object_namespace *space, const char *bucket,
                          struct bytes key);
bool namespace_covers_prefix(const struct object_namespace *space, const char *bucket,
                             struct bytes prefix);

/* Each of these three is false unless it is certain. */
bool namespace_lacks(struct object_namespace *space, struct bytes key);
bool namespace_holds(struct object_namespace *space, struct bytes key, const char *etag,
                     uint64_t size);
bool namespace_list(struct object_namespace *space, const struct params *query, struct text *out);

/* If the query continues a listing that a namespace began, makes it one that the origin can
 * continue. Check the arena afterwards. */
void namespace_translate_token(struct params *query, struct arena *arena);

enum write_outcome {
    WRITE_REFUSED, /* Nothing changed. */
    WRITE_STORED,  /* The key now holds the object that is given. */
    WRITE_DELETED,
    WRITE_OPAQUE,  /* It is over, but its reply does not say all that a listing would. */
    WRITE_UNKNOWN, /* It may have happened, or may yet. */
};

/* Every write to a covered key is begun before the origin hears of it, and ended before its client
 * is answered. `object` is used only with WRITE_STORED. */
void namespace_begin_write(struct object_namespace *space, struct bytes key, bool is_delete);
void namespace_end_write(struct object_namespace *space, struct bytes key, bool is_delete,
                         enum write_outcome outcome, const struct listed *object, uint64_t now);

/* What the origin answered to a client's call, sent at `sent_at`, settles the keys in doubt. */
void namespace_saw_page(struct object_namespace *space, const struct seen_page *page,
                        uint64_t sent_at);
void namespace_saw_missing(struct object_namespace *space, struct bytes key, uint64_t sent_at);

/* The background check lists the whole folder, one page at a time, and so both loads and checks the
 * namespace. It calls namespace_begin_check() before it sends each call. */
void namespace_begin_check(struct object_namespace *space);

/* `page` is NULL if the call failed. False, with the key that differs in `err`, if the page shows
 * a foreign write. */
bool namespace_end_check(struct object_namespace *space, const struct seen_page *page,
                         uint64_t sent_at, struct err *err);

/* Whether it knows keys after this one, so that there is more to check. */
bool namespace_goes_beyond(struct object_namespace *space, struct bytes key);

void namespace_turn_off(struct object_namespace *space); /* For good. */

enum namespace_state {
    NAMESPACE_LOADING,
    NAMESPACE_COMPLETE,
    NAMESPACE_FULL, /* It knows only the keys that fit into its memory. */
    NAMESPACE_OFF,
};

struct namespace_stats {
    enum namespace_state state;
    uint64_t keys, bytes, answers;
};

struct namespace_stats namespace_stats(struct object_namespace *space);
