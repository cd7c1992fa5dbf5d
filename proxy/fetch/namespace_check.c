#include "proxy/fetch/namespace_check.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "proxy/fetch/transfer.h"
#include "proxy/http/headers.h"

#define FIRST_RETRY SECOND

/* All of it belongs to the loop. */
struct namespace_check {
    struct fetch *fetch;
    struct object_namespace *space;
    struct namespace_folder folder;
    struct loop *loop;
    background_biller *new_bill;
    void *context;

    struct timer timer;
    uint64_t retry_delay;  /* While it loads. */
    uint64_t answers_seen; /* At the last interval. */
    uint64_t pages_left;   /* In this interval. */
    bool has_said_full;
    struct text after; /* The last key listed. Empty at the folder's start. */

    /* S3 sends empty pages while it passes over delete markers. They and the page that ends them
     * count as one, which is as old as the first call. */
    struct text token; /* Of the last empty page. */
    uint64_t sent_at;

    /* The call under way, if the transfer has a bill. */
    struct transfer transfer;
    struct arena arena;
    struct text body;
    struct params query; /* Without the token. */
};

static struct namespace_check *check_of(struct transfer *transfer) {
    return CONTAINER_OF(transfer, struct namespace_check, transfer);
}

static uint64_t interval_of(const struct namespace_check *check) {
    return check->fetch->config->sole_writer_check;
}

static void end_call(struct namespace_check *check) {
    transfer_end(&check->transfer);
    bill_release(check->transfer.bill);
    check->transfer = (struct transfer){0};
    arena_free(&check->arena);
    text_free(&check->body);
    check->query = (struct params){0};
}

static void turn_off(struct namespace_check *check, const char *reason) {
    namespace_turn_off(check->space);
    log_line("--sole-writer is off for %s/%s until a restart: %s", check->folder.bucket,
             check->folder.prefix, reason);
}

static bool on_head(struct transfer *transfer, const struct reply *reply, struct err *err) {
    (void)reply, (void)err;
    bill_discard(transfer->bill);
    check_of(transfer)->body.len = 0;
    return true;
}

static bool on_body(struct transfer *transfer, struct bytes part, struct err *err) {
    struct text *body = &check_of(transfer)->body;
    if (body->len + part.len > LARGEST_PAGE)
        return err_set(err, ERR_ORIGIN, "the origin's listing has no end");
    transfer->bill->use.index += part.len;
    text_put(body, part);
    return text_ok(body, err);
}

/* A directory bucket lists in no order, and refuses start-after. */
static bool moves_on(const struct namespace_check *check, const struct seen_page *page) {
    if (page->entries.count)
        return bytes_compare(bytes_str(page->entries.items[0].name), text_bytes(&check->after)) > 0;
    return !page->is_truncated || (page->next_token && *page->next_token &&
                                   !bytes_is(text_bytes(&check->token), page->next_token));
}

static bool read_page(struct namespace_check *check, struct seen_page *page, struct err *err) {
    if (!seen_page_read(page, &check->query, text_bytes(&check->body), err))
        return false;
    return moves_on(check, page) ||
           err_set(err, ERR_ORIGIN, "the origin's listing does not move on");
}

/* Keeps the token of an empty page that is not the last, and says whether there is one. */
static bool keep_token(struct namespace_check *check, const struct seen_page *page) {
    text_free(&check->token);
    if (page && page->entries.count == 0 && page->is_truncated)
        text_puts(&check->token, page->next_token);
    return check->token.len > 0;
}

static void move_on(struct namespace_check *check, const struct seen_page *page) {
    check->after.len = 0;
    if (page->is_truncated)
        text_puts(&check->after, page->entries.items[page->entries.count - 1].name);
    if (check->after.failed || !namespace_goes_beyond(check->space, text_bytes(&check->after)))
        text_free(&check->after);
    check->pages_left = check->after.len && check->pages_left ? check->pages_left - 1 : 0;
    check->retry_delay = FIRST_RETRY;
}

static void wait_after_failure(struct namespace_check *check, const struct err *failure) {
    bool is_loading = namespace_stats(check->space).state == NAMESPACE_LOADING;
    if (!is_loading && (failure->kind == ERR_DENIED || failure->kind == ERR_NOT_FOUND)) {
        turn_off(check, failure->msg);
        return;
    }
    log_line("--sole-writer cannot list %s/%s, and will try again: %s", check->folder.bucket,
             check->folder.prefix, failure->msg);
    check->pages_left = 0;
    uint64_t delay = is_loading ? check->retry_delay : UINT64_MAX;
    check->retry_delay = min_u64(2 * check->retry_delay, interval_of(check));
    timer_set(check->loop, &check->timer, min_u64(delay, interval_of(check)));
}

static void on_done(struct transfer *transfer, const struct err *failure) {
    struct namespace_check *check = check_of(transfer);
    struct seen_page page = {0};
    struct err err = failure ? *failure : (struct err){0};
    bool has_page = !failure && read_page(check, &page, &err);
    bool is_unfinished = keep_token(check, has_page ? &page : NULL);
    has_page = has_page && (!check->token.failed || err_no_memory(&err));
    if (is_unfinished) {
        timer_set(check->loop, &check->timer, 0);
    } else if (!namespace_end_check(check->space, has_page ? &page : NULL, check->sent_at, &err)) {
        turn_off(check, err.msg);
    } else if (has_page) {
        move_on(check, &page);
        bool goes_on =
            check->pages_left || namespace_stats(check->space).state == NAMESPACE_LOADING;
        timer_set(check->loop, &check->timer, goes_on ? 0 : interval_of(check));
    } else {
        wait_after_failure(check, &err);
    }
    seen_page_free(&page);
    end_call(check);
}

static const struct transfer_events check_events = {
    .head = on_head, .body = on_body, .done = on_done};

static void ask_for_page(struct namespace_check *check, struct params *sent) {
    struct params *query = &check->query;
    header_add(query, &check->arena, "list-type", "2");
    header_add(query, &check->arena, "prefix", check->folder.prefix);
    header_add(query, &check->arena, "encoding-type", "url");
    if (check->after.len)
        params_add(query, &check->arena, BYTES("start-after"), text_bytes(&check->after));
    params_add_all(sent, &check->arena, query);
    if (check->token.len)
        params_add(sent, &check->arena, BYTES("continuation-token"), text_bytes(&check->token));
}

static bool list_page(struct namespace_check *check) {
    struct namespace_folder folder = check->folder;
    struct bill *bill =
        check->new_bill(check->context, "sole-writer", folder.bucket, folder.prefix);
    if (!bill)
        return false;
    check->transfer = (struct transfer){
        .events = &check_events,
        .upstream = &check->fetch->main,
        .loop = check->loop,
        .bill = bill,
        .request = {.method = "GET", .bucket = folder.bucket, .key = ""},
    };
    ask_for_page(check, &check->transfer.request.query);
    fetch_identify(check->fetch, bill, &check->transfer.request, &check->arena);
    if (check->arena.failed) {
        end_call(check);
        return false;
    }
    if (check->token.len == 0) {
        namespace_begin_check(check->space);
        check->sent_at = clock_monotonic();
    }
    transfer_start(&check->transfer);
    return true;
}

static void on_timer(struct timer *timer) {
    struct namespace_check *check = CONTAINER_OF(timer, struct namespace_check, timer);
    struct namespace_stats stats = namespace_stats(check->space);
    if (stats.state == NAMESPACE_FULL && !check->has_said_full)
        log_line("--sole-writer keeps only the first keys of %s/%s: raise --namespace-size",
                 check->folder.bucket, check->folder.prefix);
    check->has_said_full = stats.state == NAMESPACE_FULL;

    /* A folder that nobody reads costs nothing. */
    if (check->pages_left == 0 && stats.answers > check->answers_seen) {
        check->pages_left = 1 + (stats.answers - check->answers_seen) / SAVED_CALLS_A_CHECKED_PAGE;
        check->answers_seen = stats.answers;
    }
    bool is_due = check->pages_left > 0 || check->token.len > 0 || stats.state == NAMESPACE_LOADING;
    if (!is_due || !list_page(check))
        timer_set(check->loop, timer, interval_of(check));
}

static void start_on_loop(void *argument) {
    on_timer(&((struct namespace_check *)argument)->timer);
}

struct namespace_check *namespace_check_start(struct fetch *fetch, struct object_namespace *space,
                                              struct loop *loop, background_biller *new_bill,
                                              void *context, struct err *err) {
    struct namespace_check *check = malloc(sizeof *check);
    if (!check) {
        (void)err_no_memory(err);
        return NULL;
    }
    *check = (struct namespace_check){.fetch = fetch,
                                      .space = space,
                                      .folder = namespace_folder_of(space),
                                      .loop = loop,
                                      .new_bill = new_bill,
                                      .context = context,
                                      .timer.fire = on_timer,
                                      .retry_delay = FIRST_RETRY};
    loop_call(loop, start_on_loop, check);
    return check;
}

static void stop_on_loop(void *argument) {
    struct namespace_check *check = argument;
    timer_cancel(&check->timer);
    end_call(check);
}

void namespace_check_stop(struct namespace_check *check) {
    loop_call(check->loop, stop_on_loop, check);
    text_free(&check->after);
    text_free(&check->token);
    free(check);
}
