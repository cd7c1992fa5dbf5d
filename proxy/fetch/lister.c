#include "proxy/fetch/lister.h"

#include "proxy/fetch/buffered_transfer.h"
#include "proxy/http/headers.h"
#include "proxy/http/s3_xml.h"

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

static void ask_for_page(const struct lister *lister, const struct pager *pager,
                         struct origin_request *request, struct arena *scratch) {
    *request =
        (struct origin_request){.method = "GET", .bucket = pager->listing->bucket, .key = ""};
    header_add(&request->query, scratch, "list-type", "2");
    header_add(&request->query, scratch, "prefix", pager->listing->prefix);
    header_add(&request->query, scratch, "delimiter", pager->listing->recursive ? NULL : "/");
    header_add(&request->query, scratch, "encoding-type", "url");
    header_add(&request->query, scratch, "continuation-token", pager->token);
    requester_identify(lister->requester, request, scratch);
}

static bool take_page(struct lister *lister, struct pager *pager, struct bytes page,
                      struct err *err) {
    const char *previous = pager->token;
    lister->requester->bill->use.index += page.len;
    if (!listing_page_read(page, pager->listing->prefix, lister->arena, &pager->entries,
                           &pager->token, err))
        return false;
    return !previous || !pager->token || strcmp(previous, pager->token) != 0 ||
           err_set(err, ERR_ORIGIN, "the origin's listing repeats one page for ever");
}

static bool read_pages(struct lister *lister, struct err *err) {
    struct arena scratch = {0};
    struct buffered_transfer *pages = arena_alloc(&scratch, lister->active, sizeof *pages);
    if (!pages)
        return err_no_memory(err);
    for (size_t i = 0; i < lister->active; i++)
        ask_for_page(lister, &lister->pagers[i], &pages[i].transfer.request, &scratch);
    bool ok = arena_ok(&scratch, err) &&
              buffered_transfers_run(lister->requester, pages, lister->active, err);
    for (size_t i = 0; i < lister->active; i++) {
        ok = ok && take_page(lister, &lister->pagers[i], text_bytes(&pages[i].body), err);
        text_free(&pages[i].body);
    }
    arena_free(&scratch);
    return ok;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

/* Leaves out the empty object that some tools store to mark the folder itself. */
static bool finish_listing(struct pager *pager, struct arena *arena, struct err *err) {
    struct listing *listing = pager->listing;
    bool is_folder = bytes_ends_with(bytes_str(listing->prefix), BYTES("/"));
    array_sort(&pager->entries, by_name);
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
