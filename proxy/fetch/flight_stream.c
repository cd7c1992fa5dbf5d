/* A stream goes at the pace of its fastest follower, and caches its pieces for the slower ones. */
#include <assert.h>

#include "proxy/fetch/flight.h"

/* A stream that is further behind than this is not worth waiting for, except to its payer. */
#define REACH (4 * MIB)

/* A follower is left the pieces that start within this of its place. */
#define INBOX_SPAN (3 * STREAM_PIECE)

static struct follower *follower_of(struct link *link) {
    return CONTAINER_OF(link, struct follower, link);
}

bool follower_advance(struct object_read *read) {
    struct follower *follower = read->follower;
    struct range wanted = read->wanted.items[0];
    follower->has_joined = true;
    follower->next = wanted.start;
    extents_remove(&follower->inbox, 0, extents_search(&follower->inbox, wanted.start));
    /* What its own stream brought was paid for, even if it now comes out of the cache. */
    return extents_add_within(&read->have, &follower->inbox, wanted) &&
           (!range_size(follower->paid) || array_push(&read->paid, follower->paid));
}

bool stream_will_reach(const struct flight *stream, const struct follower *follower) {
    uint64_t next = follower->next;
    return stream->position <= next && next < stream->get.asked.range.end &&
           (next - stream->position <= REACH || (follower->stream == stream && follower->pays));
}

void stream_add_follower(struct flight *stream, struct follower *follower) {
    assert(stream->is_stream && !follower->stream);
    follower->stream = stream;
    list_append(&stream->followers, &follower->link);
}

void stream_remove_follower(struct follower *follower) {
    link_remove(&follower->link);
    follower->stream = NULL;
    follower->pays = false;
}

void stream_remove_followers(struct flight *stream) {
    list_each (link, &stream->followers)
        stream_remove_follower(follower_of(link));
}

void stream_pass_piece(struct flight *stream) {
    const struct extent *piece = &stream->get.got;
    stream->position = piece->range.end;
    list_each (link, &stream->followers) {
        struct follower *follower = follower_of(link);
        if (follower->pays)
            follower->paid = (struct range){stream->get.asked.range.start, piece->range.end};
        /* If there is no memory for this, the follower looks in the cache, or calls again. */
        if (piece->range.start > follower->next && piece->range.start - follower->next < INBOX_SPAN)
            extents_add(&follower->inbox, piece);
    }
}
