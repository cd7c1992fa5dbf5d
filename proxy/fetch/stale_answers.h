/* The listings and 404s that --max-staleness lets a reader be given again. Any thread may call
 * these functions. Times are those of the monotonic clock, and an answer is as old as its call.
 *
 * A reader must never see a commit without its files. So a listing that shows a commit for the
 * first time drops every older answer about that table. */
#pragma once

#include "proxy/http/listing.h"

struct stale_answers;

struct stale_answers *stale_answers_new(uint64_t memory_limit, struct err *err);
void stale_answers_free(struct stale_answers *answers); /* Accepts NULL. */

/* `page` is NULL if the document could not be read, and so might show any commit. */
void stale_answers_put_page(struct stale_answers *answers, const char *bucket,
                            const struct seen_page *page, struct bytes document, uint64_t sent_at,
                            uint64_t now);
void stale_answers_put_missing(struct stale_answers *answers, const char *bucket, struct bytes key,
                               uint64_t sent_at);
void stale_answers_forget_missing(struct stale_answers *answers, const char *bucket,
                                  struct bytes key);

/* For a key that is about to be written, and that no page which comes here will show. */
void stale_answers_expect_write(struct stale_answers *answers, const char *bucket, struct bytes key,
                                uint64_t now);

/* Both return when the answer's call was sent, or 0 if there is none from after `oldest`. */
uint64_t stale_answers_get_page(struct stale_answers *answers, const char *bucket,
                                const struct params *query, uint64_t oldest, struct text *out);
uint64_t stale_answers_get_missing(struct stale_answers *answers, const char *bucket,
                                   struct bytes key, uint64_t oldest);

uint64_t stale_answers_size(struct stale_answers *answers); /* In bytes. */
