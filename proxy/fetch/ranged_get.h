/* The GET of one flight, checked against what was asked: status, range, ETag, length. It fills one
 * buffer, or for a stream one piece after another. A GET of no bytes is sent as a HEAD. */
#pragma once

#include "proxy/fetch/object_read.h"
#include "proxy/fetch/transfer.h"
#include "proxy/http/headers.h"

#define STREAM_PIECE (512 * KIB)
#define LARGEST_BUFFER (16 * MIB)

/* The most that one plain request should hold at a time. It shrinks as memory is used. */
uint64_t largest_buffer(const struct budget *budget);

/* For bytes that a round has asked for. Its owner made room before (see round_cost()), so the
 * budget cannot refuse. */
struct buf *buf_new_forced(size_t len, struct budget *budget, struct err *err);

struct ranged_get {
    /* What it asks for. */
    struct byte_range asked;
    const char *pin;        /* The ETag for If-Match; "" for none. */
    uint64_t size;          /* Of the pinned object, or SIZE_UNKNOWN. */
    struct version *unless; /* For If-None-Match, or NULL. */
    bool is_page;           /* Of a listing, in place of all these. See page_get.c. */

    /* What it got, once `finished` is called without a failure. */
    struct version *found; /* NULL if the range starts beyond the object's end. */
    struct extent got;
    uint64_t size_if_beyond; /* What the origin then said of the size; 0 if nothing. */

    void (*finished)(struct ranged_get *, const struct err *failure);

    /* Makes it a stream: hears of each piece in `got` but the last, which `finished` brings. */
    void (*delivered)(struct ranged_get *);

    struct range rest; /* What has not been delivered, once the size is known. */
    bool has_delivered;
    size_t identity_headers; /* How many of the request's headers a retry keeps. */
    struct budget *budget;
    uint64_t dispatched_at;
    uint64_t position; /* In the object, of the reply's next byte. */
    struct buf *buffer;
    struct text page;
    struct transfer transfer;
    struct arena arena;
};

/* Sets what a zeroed GET asks for. False when memory runs out. */
bool ranged_get_init(struct ranged_get *get, const struct object_read *read,
                     struct byte_range asked);

/* Puts it on this requester's bill and loop. It needs neither argument afterwards. */
void ranged_get_assign(struct ranged_get *get, const struct requester *payer,
                       const struct handle *handle);

/* On that loop. It may call `finished` before it returns. */
void ranged_get_start(struct ranged_get *get);

/* Cancels it if it still runs; then on its loop only. */
void ranged_get_end(struct ranged_get *get);

/* Between ranged_get.c and page_get.c. */
extern const struct transfer_events page_events;
bool ranged_get_make_room(struct ranged_get *get, struct range range, struct err *err);
