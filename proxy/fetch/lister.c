#include "proxy/fetch/lister.h"

#include "proxy/fetch/freshness.h"
#include "proxy/fetch/round.h"
#include "proxy/http/headers.h"
#include "proxy/http/listing.h"
#include "proxy/http/s3_xml.h"

#define USUAL_PAGE (64 * KIB)

/* One listing under way. */
struct pager {
    struct listing *listing;
    struct listed_entries entries;
    const char *token;
};

struct lister {
    struct requester *requester;
    struct arena *arena;
    struct pager *pagers; /* The first `active` are in use. */
    size_t active;
};

/* What one page's read points to. */
struct page_request {
    struct pager *pager;
    struct handle handle;
    struct params query;
};

/* Requests for one page get one name, under which they share flights. It is laid out as an
 * object's, with a first byte that no object's has. */
static struct object_read ask_for_page(struct pager *pager, struct page_request *request,
                                       struct arena *scratch) {
    const struct listing *listing = pager->listing;
    *request = (struct page_request){.pager = pager};
    header_add(&request->query, scratch, "list-type", "2");
    header_add(&request->query, scratch, "prefix", listing->prefix);
    header_add(&request->query, scratch, "delimiter", listing->recursive ? NULL : "/");
    header_add(&request->query, scratch, "encoding-type", "url");
    header_add(&request->query, scratch, "continuation-token", pager->token);
    struct bytes name = fetch_object_name(scratch, listing->bucket, listing->prefix, pager->token);
    if (name.ptr)
        *(uint8_t *)name.ptr = listing->recursive ? 'R' : 'L';
    request->handle = (struct handle){
        .object = {.bucket = listing->bucket, .key = "", .size = SIZE_UNKNOWN}, .name = name};
    return (struct object_read){.handle = &request->handle,
                                .kind = READ_PAGE,
                                .why = PURPOSE_INDEX,
                                .tail = USUAL_PAGE,
                                .query = &request->query};
}

static bool take_page(struct lister *lister, struct pager *pager, struct bytes page,
                      struct err *err) {
    const char *previous = pager->token;
    if (!listing_page_read(page, pager->listing->prefix, lister->arena, &pager->entries,
                           &pager->token, err))
        return false;
    return !previous || !pager->token || strcmp(previous, pager->token) != 0 ||
           err_set(err, ERR_ORIGIN, "the origin's listing repeats one page for ever");
}

/* A query never takes a stale page: --timeline-ttl says how old its view of a table may be. */
static bool know_page(const struct lister *lister, const struct page_request *request,
                      struct text *page) {
    const struct requester *requester = lister->requester;
    return !requester_is_private(requester) &&
           freshness_knows_page(requester->fetch, requester->bill, request->handle.object.bucket,
                                &request->query, false, page);
}

static bool take_live_page(struct lister *lister, const struct page_request *request,
                           const struct object_read *read, struct err *err) {
    struct bytes page = read->have.items[0].slice.bytes;
    if (!requester_is_private(lister->requester))
        freshness_saw_page(lister->requester->fetch, request->handle.object.bucket, &request->query,
                           page, read->sent_at);
    return take_page(lister, request->pager, page, err);
}

static bool read_pages(struct lister *lister, struct err *err) {
    struct arena scratch = {0};
    struct page_request *requests = arena_alloc(&scratch, lister->active, sizeof *requests);
    struct object_read *reads = arena_alloc(&scratch, lister->active, sizeof *reads);
    size_t count = 0;
    bool ok = true;
    for (size_t i = 0; ok && !scratch.failed && i < lister->active; i++) {
        struct text known = {0};
        reads[count] = ask_for_page(&lister->pagers[i], &requests[count], &scratch);
        if (!scratch.failed && know_page(lister, &requests[count], &known))
            ok = take_page(lister, &lister->pagers[i], text_bytes(&known), err);
        else
            namespace_translate_token(&requests[count++].query, &scratch);
        text_free(&known);
    }
    ok = ok && arena_ok(&scratch, err) && round_run(lister->requester, reads, count, true, err);
    for (size_t i = 0; i < count; i++) {
        ok = ok && take_live_page(lister, &requests[i], &reads[i], err);
        object_read_free(&reads[i]);
    }
    arena_free(&scratch);
    return ok;
}

/* Leaves out the empty object that some tools store to mark the folder itself. */
static bool finish_listing(struct pager *pager, struct arena *arena, struct err *err) {
    struct listing *listing = pager->listing;
    bool is_folder = bytes_ends_with(bytes_str(listing->prefix), BYTES("/"));
    listed_entries_sort(&pager->entries);
    listing->count = 0;
    listing->entries = arena_alloc(arena, pager->entries.count, sizeof *listing->entries);
    for (size_t i = 0; listing->entries && i < pager->entries.count; i++)
        if (*pager->entries.items[i].name || !is_folder)
            listing->entries[listing->count++] = pager->entries.items[i];
    array_free(&pager->entries);
    return arena_ok(arena, err);
}

static bool retire_finished(struct lister *lister, struct err *err) {
    for (size_t i = lister->active; i-- > 0;) {
        if (lister->pagers[i].token)
            continue;
        if (!finish_listing(&lister->pagers[i], lister->arena, err))
            return false;
        lister->pagers[i] = lister->pagers[--lister->active];
    }
    return true;
}

bool lister_run(struct requester *requester, struct listing *listings, size_t count,
                struct arena *arena, struct err *err) {
    size_t width = min_u64(count, requester->rule.concurrency);
    struct lister lister = {requester, arena, calloc(width, sizeof *lister.pagers), 0};
    if (!lister.pagers)
        return err_no_memory(err);
    bool ok = true;
    for (size_t started = 0; ok && (started < count || lister.active > 0);) {
        while (started < count && lister.active < width)
            lister.pagers[lister.active++] = (struct pager){.listing = &listings[started++]};
        ok = read_pages(&lister, err) && retire_finished(&lister, err);
    }
    for (size_t i = 0; i < lister.active; i++)
        array_free(&lister.pagers[i].entries);
    free(lister.pagers);
    return ok;
}
