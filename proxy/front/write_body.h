/* A write's body between the client and the origin, in a buffer of bounded size.
 *
 * A body that fits is verified before the origin hears of it. A longer one streams, but its last
 * byte is kept back until it has been verified: the origin was promised that byte, so a body that
 * fails, or stops, is to the origin an upload cut short, which creates nothing. */
#pragma once

#include "proxy/auth/payload.h"
#include "proxy/front/write_plan.h"

/* Start it zeroed. */
struct write_body {
    struct payload *payload;
    struct text buffer; /* Decoded content. */
    size_t limit;
    size_t sent; /* How much of the buffer has gone to the origin. */
    bool may_stream;
    bool is_verified;

    /* From write_body_attach() on. */
    uint64_t unsent;  /* How much of the whole content the origin still lacks. */
    struct buf *copy; /* If the owner sets it, it is filled with the content as that goes out. */
    uint64_t chunk_left;
    bool is_chunked;
    char framing[192]; /* Goes out before any more content. */
    struct bytes framing_left;
};

bool write_body_init(struct write_body *body, struct request *request, bool needs_whole,
                     struct err *err);
void write_body_free(struct write_body *body);

/* The most that its buffer will hold, which the request's ticket must pay for. */
uint64_t write_body_memory(const struct write_body *body);

/* Allocates the buffer, unless it has it already. After a failure it holds nothing. */
bool write_body_reserve(struct write_body *body, struct err *err);

/* Takes what there is room for from the front of `*wire`. */
bool write_body_receive(struct write_body *body, struct bytes *wire, struct err *err);
bool write_body_verify(struct write_body *body, struct err *err); /* After the last of it. */

/* Fills in all of `upload` but its `read`, and adds the headers that describe it to the plan.
 * Check the arena afterwards. */
void write_body_attach(struct write_body *body, struct upload *upload, struct write_plan *plan,
                       struct arena *arena);

/* Fills `out` with the next bytes for the origin. Returns 0 at the end, and UPLOAD_WAIT if the
 * client must send more first. */
size_t write_body_send(struct write_body *body, uint8_t *out, size_t room);

/* Whether it is worth waking a client that found the buffer full. */
static inline bool write_body_has_room(const struct write_body *body) {
    return body->buffer.len - body->sent <= body->limit / 2;
}
