/* One ranged GET into one buffer, checked against what was asked: status, range, ETag, length. */
#pragma once

#include "proxy/fetch/object_read.h"
#include "proxy/fetch/transfer.h"
#include "proxy/http/byte_range.h"

struct read {
    /* What it asks for. */
    struct byte_range asked;
    const char *pin;        /* The ETag for If-Match; "" for none. */
    uint64_t size;          /* Of the pinned object, or SIZE_UNKNOWN. */
    struct version *unless; /* For If-None-Match, or NULL. */

    /* What it got, once `finished` is called without a failure. */
    struct version *found; /* NULL if the range starts beyond the object's end. */
    struct extent got;
    uint64_t size_if_beyond; /* What the origin then said of the size; 0 if nothing. */

    void (*finished)(struct read *, const struct err *failure);

    struct budget *budget;
    uint64_t dispatched_at;
    uint64_t position; /* In the object, of the reply's next byte. */
    struct buf *buffer;
    struct transfer transfer;
    struct arena arena;
};

/* Sets what a zeroed read asks for. False when memory runs out. */
bool read_init(struct read *read, const struct job *job, struct byte_range asked);

/* Puts the read on this requester's bill and loop. It needs neither argument afterwards. */
void read_assign(struct read *read, const struct requester *payer, const struct handle *handle);

/* On that loop. It may call `finished` before it returns. */
void read_start(struct read *read);

/* Cancels it if it still runs; then on its loop only. */
void read_end(struct read *read);
