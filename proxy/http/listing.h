/* Pages of ListObjects and ListObjectsV2: what a request asks for, how to write the answer from
 * keys in order, and what a page from the origin proves about a key. */
#pragma once

#include "base/params.h"
#include "proxy/http/s3_xml.h"

enum { LISTING_PAGE_SIZE = 1000 };

/* The most that is read of one page from the origin. */
#define LARGEST_PAGE (64 * MIB)

/* It borrows from the parameters. */
struct listing_query {
    const struct params *params;
    struct bytes prefix, delimiter;
    struct bytes after; /* start-after or marker. */
    struct bytes token;
    uint64_t max_keys;
    bool is_v2, encodes_names;
};

bool listing_query_read(struct listing_query *query, const struct params *params, struct err *err);

/* The common prefix that `key` falls under, or nothing. */
struct bytes listing_group_of(const struct listing_query *query, struct bytes key);

struct page_writer {
    struct listing_query query;
    const char *token_mark; /* Starts its tokens, so that they can be told from another's. */
    struct text last;       /* Only what sorts after this key or common prefix is listed. */
    uint64_t count;
    bool is_truncated;
    struct text contents, common_prefixes;
};

/* Fails on a bad query or another's token. Call page_writer_free() even then. */
bool page_writer_open(struct page_writer *page, const struct params *params, const char *token_mark,
                      struct err *err);
void page_writer_free(struct page_writer *page);

/* Whether the key, or any key that starts with `folder`, could still add to the page. */
bool page_writer_wants(const struct page_writer *page, struct bytes key);
bool page_writer_wants_within(const struct page_writer *page, struct bytes folder);

/* Adds a wanted key, or its common prefix. The object's `name` is not used. False if the page was
 * full already. */
bool page_writer_add(struct page_writer *page, struct bytes key, const struct listed *object);

bool page_writer_finish(const struct page_writer *page, const char *bucket, struct text *out,
                        struct err *err);

void listed_entries_sort(struct listed_entries *entries); /* By name, in byte order. */

/* A page that the origin sent. */
struct seen_page {
    struct listing_query query;
    struct listed_entries entries; /* In order. Their names are whole keys. */
    bool is_truncated;
    const char *next_token; /* Or NULL. */
    struct arena arena;
};

/* Call seen_page_free() even after a failure. */
bool seen_page_read(struct seen_page *page, const struct params *params, struct bytes document,
                    struct err *err);
void seen_page_free(struct seen_page *page);

/* The page says nothing of a key before its start, nor of one for which it has ended. */
struct bytes seen_page_start(const struct seen_page *page);
bool seen_page_has_ended(const struct seen_page *page, struct bytes key);

enum presence {
    KEY_UNCOVERED, /* The page does not say. */
    KEY_IN_GROUP,  /* Nor does it here, or of any other key with this common prefix. */
    KEY_ABSENT,
    KEY_PRESENT, /* `*object` is set. */
};

enum presence seen_page_find(const struct seen_page *page, struct bytes key,
                             const struct listed **object);
