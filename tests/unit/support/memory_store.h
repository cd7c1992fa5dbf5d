/* A store over objects in memory, which counts what is asked of it. It behaves as one request does:
 * versions are pinned and index reads stay at hand until memory_store_next_request().
 * Whatever goes wrong in these helpers fails the test. */
#pragma once

#include "coalesce/coalesce.h"
#include "seek/store.h"

#define MEMORY_BUCKET "lake" /* Where helpers put objects unless told otherwise. */

struct store_counts {
    uint64_t rounds;      /* store_read() calls that needed the origin. */
    uint64_t reads;       /* What those became after merging. */
    uint64_t bytes;       /* Of those reads, holes included. */
    uint64_t data_bytes;  /* Wanted for PURPOSE_DATA, at hand or not. */
    uint64_t list_rounds; /* store_list() calls. */
    uint64_t listings;
    uint64_t selected_blocks, selected_bytes;
    uint64_t recalled_bytes; /* Stored size of the data blocks that were recalled. */
};

struct memory_store {
    struct store store;
    struct coalesce_rule rule; /* COALESCE_OFF at first. */
    bool caching;              /* Keep decoded values between requests. True at first. */
    struct budget budget;      /* 512 MiB at first; must be unused when the store is freed. */
    uint64_t failing_round;    /* If not 0, that round of a request fails with ERR_ORIGIN. */

    struct store_counts counts; /* Of this request. */
    struct ranges reads;        /* Every read of this request, in order. */
    struct memory_state *state;
};

struct memory_store *memory_store_new(void);
void memory_store_free(struct memory_store *memory);

/* Copies `content`. Replacing an object changes its ETag. */
void memory_store_put(struct memory_store *memory, const char *bucket, const char *key,
                      struct bytes content);

/* The content of an object that exists, valid until it is replaced. */
struct bytes memory_store_get(struct memory_store *memory, const char *bucket, const char *key);

/* A handle on the current version of a key in MEMORY_BUCKET. */
struct object *memory_store_object(struct memory_store *memory, const char *key);

/* Forgets handles, held bytes and counts. Free what used the last request first. Set
 * `store.work_left` afterwards to act as an event loop, where reads fail with ERR_WOULD_BLOCK. */
void memory_store_next_request(struct memory_store *memory);

void memory_store_clear_cache(struct memory_store *memory);
