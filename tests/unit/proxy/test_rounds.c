/* The orders in which requests, flights and retries can meet. */
#include "proxy/fetch/flights.h"
#include "proxy/fetch/ranged_get.h"
#include "proxy/fetch/session.h"
#include "tests/unit/proxy/scripted_world.h"

#define IMMUTABLE "t/.hoodie/metadata/files/files-0000-0_0-1-1_20240101000000000.hfile"
#define MUTABLE "notes.txt"
#define V1 "\"1\""
#define V2 "\"2\""

/* A request that reads one range at a time. */
struct reader {
    struct session session;
    struct bill *bill;
    struct handle *handle;
    struct object_read read;
    struct follower follower;
    struct round round;
    enum round_state state;
    struct err failure;
};

static struct fetch_config config;
static struct fetch fetch;
static struct reader readers[8];
static size_t reader_count;

static int open_fetch(void **state) {
    (void)state;
    struct err err = {0};
    config = fetch_config_default();
    return fetch_open(&fetch, &config, &(struct loops){0}, &err) ? 0 : -1;
}

/* Whatever a test did, nothing may be left running or charged once its readers have gone. */
static int close_fetch(void **state) {
    (void)state;
    while (reader_count > 0) {
        struct reader *reader = &readers[--reader_count];
        round_cancel(&reader->round);
        round_end_following(&reader->session.requester, &reader->follower, reader->handle);
        object_read_free(&reader->read);
        session_free(&reader->session);
        bill_release(reader->bill);
    }
    run_loop();
    assert_int_equal(flights_running(fetch.flights), 0);
    assert_int_equal(budget_used(&fetch.budget), 0);
    fetch_close(&fetch, &(struct loops){0});
    assert_true(list_is_empty(&the_loop.timers));
    return 0;
}

static void on_round_done(struct round *round, const struct err *failure) {
    struct reader *reader = CONTAINER_OF(round, struct reader, round);
    assert_int_equal(reader->state, ROUND_WAITING);
    reader->state = failure ? ROUND_FAILED : ROUND_DONE;
    if (failure)
        reader->failure = *failure;
}

static struct reader *arrive(const char *bucket, const char *key) {
    pass_time(MILLISECOND);
    struct reader *reader = &readers[reader_count++];
    *reader = (struct reader){.bill = bill_new()};
    session_init(&reader->session, &fetch, &the_loop, reader->bill, scripted_now);
    reader->handle = handle_of(
        store_object(&reader->session.store, bucket, key, NULL, SIZE_UNKNOWN, &reader->failure));
    reader->round = (struct round){.requester = &reader->session.requester,
                                   .reads = &reader->read,
                                   .count = 1,
                                   .done = on_round_done};
    return reader;
}

static struct reader *ask(struct reader *reader, uint64_t start, uint64_t end) {
    object_read_free(&reader->read);
    reader->read =
        (struct object_read){.handle = reader->handle, .why = PURPOSE_DATA, .may_merge = true};
    reader->read.follower = reader->follower.until ? &reader->follower : NULL;
    assert_true(array_push(&reader->read.wanted, (struct range){start, end}));
    reader->state = round_start(&reader->round, true, &reader->failure);
    return reader;
}

static struct reader *read_range(const char *key, uint64_t start, uint64_t end) {
    struct reader *reader = ask(arrive("lake", key), start, end);
    run_loop();
    return reader;
}

static void assert_has_bytes(struct reader *reader, const char *etag) {
    run_loop();
    assert_ok(reader->state == ROUND_DONE, &reader->failure);
    struct range range = reader->read.wanted.items[0];
    struct slice got;
    assert_true(extents_take(&reader->read.have, range, NULL, &got, &reader->failure));
    for (size_t i = 0; i < range_size(range); i++)
        assert_int_equal(got.bytes.ptr[i], object_byte(etag, range.start + i));
    slice_release(&got);
}

static void assert_fails(struct reader *reader, enum err_kind kind, const char *words) {
    run_loop();
    assert_int_equal(reader->state, ROUND_FAILED);
    assert_err(&reader->failure, kind, words);
}

static void assert_paid(const struct reader *reader, uint64_t call_total, uint64_t bytes) {
    assert_int_equal(bill_tally(reader->bill).calls, call_total);
    assert_int_equal(bill_tally(reader->bill).bytes_transferred, bytes);
}

static void a_latecomer_joins_the_flight_and_the_first_pays(void **state) {
    (void)state;
    struct reader *first = read_range(IMMUTABLE, 0, 1000);
    struct reader *second = read_range(IMMUTABLE, 200, 300);
    assert_int_equal(call_count, 1);
    answer_call(0, V1);
    assert_has_bytes(first, V1);
    assert_has_bytes(second, V1);
    assert_paid(first, 1, 1000);
    assert_paid(second, 0, 0);
    assert_int_equal(bill_tally(second->bill).bytes_cached, 100);

    assert_has_bytes(read_range(IMMUTABLE, 500, 1000), V1);
    assert_int_equal(call_count, 1);
}

static void a_latecomer_fetches_only_what_no_flight_brings(void **state) {
    (void)state;
    read_range(IMMUTABLE, 0, 1000);
    struct reader *second = read_range(IMMUTABLE, 500, 1500);
    assert_string_equal(header_of_call(1, "range"), "bytes=1000-1499");
    answer_call(1, V1);
    run_loop();
    assert_int_equal(second->state, ROUND_WAITING);
    answer_call(0, V1);
    assert_has_bytes(second, V1);
    assert_paid(second, 1, 500);
}

static void a_changing_object_is_never_read_by_an_earlier_call(void **state) {
    (void)state;
    struct reader *first = read_range(MUTABLE, 0, 100);
    struct reader *second = read_range(MUTABLE, 0, 100);
    answer_call(0, V1);
    answer_call(1, V2);
    assert_has_bytes(first, V1);
    assert_has_bytes(second, V2);
}

static void a_flight_outlives_its_payer_while_another_waits(void **state) {
    (void)state;
    struct reader *payer = read_range(IMMUTABLE, 0, 100);
    struct reader *other = read_range(IMMUTABLE, 0, 100);
    round_cancel(&payer->round);
    run_loop();
    answer_call(0, V1);
    assert_has_bytes(other, V1);
    assert_int_equal(payer->state, ROUND_WAITING);
    assert_paid(payer, 1, 100);
    assert_paid(other, 0, 0);
}

static void the_last_to_leave_aborts_the_flight(void **state) {
    (void)state;
    struct reader *first = read_range(IMMUTABLE, 0, 100);
    struct reader *second = read_range(IMMUTABLE, 0, 100);
    round_cancel(&second->round);
    round_cancel(&first->round);
    /* This one comes before the loop has aborted the flight, and must not be served by it. */
    struct reader *third = ask(first, 0, 100);
    run_loop();
    assert_true(calls[0].is_cancelled);
    answer_call(1, V1);
    assert_has_bytes(third, V1);
}

static void leaving_before_the_call_is_made_costs_nothing(void **state) {
    (void)state;
    round_cancel(&ask(arrive("lake", IMMUTABLE), 0, 100)->round);
    run_loop();
    assert_int_equal(call_count, 0);
}

static void a_round_that_is_cancelled_as_it_lands_hears_nothing(void **state) {
    (void)state;
    struct reader *reader = read_range(IMMUTABLE, 0, 100);
    answer_call(0, V1);
    round_cancel(&reader->round);
    run_loop();
    assert_int_equal(reader->state, ROUND_WAITING);
}

static void a_refusal_reaches_everyone_and_is_not_cached(void **state) {
    (void)state;
    struct reader *first = read_range(IMMUTABLE, 0, 100);
    struct reader *second = read_range(IMMUTABLE, 0, 100);
    refuse_call(0, 403, "AccessDenied");
    assert_fails(first, ERR_DENIED, "no");
    assert_fails(second, ERR_DENIED, "no");
    struct reader *third = read_range(IMMUTABLE, 0, 100);
    answer_call(1, V1);
    assert_has_bytes(third, V1);
}

static void retries_end_at_their_limit_and_are_all_on_the_bill(void **state) {
    (void)state;
    struct reader *reader = read_range(IMMUTABLE, 0, 100);
    for (size_t i = 0; i <= config.retries; i++) {
        assert_int_equal(call_count, i + 1);
        refuse_call(i, 500, "InternalError");
        pass_time(2 * SECOND);
    }
    assert_fails(reader, ERR_ORIGIN, "after 4 attempts");
    assert_int_equal(bill_tally(reader->bill).calls, 4);
    assert_int_equal(bill_tally(reader->bill).retries, 3);
}

static void a_silent_call_is_cancelled_and_made_again(void **state) {
    (void)state;
    struct reader *reader = read_range(IMMUTABLE, 0, 100);
    pass_time(config.origin.timeout - 1);
    assert_false(calls[0].is_cancelled);
    pass_time(SECOND);
    assert_true(calls[0].is_cancelled);
    answer_call(1, V1);
    assert_has_bytes(reader, V1);
}

static void a_cancel_during_the_wait_for_a_retry_makes_no_further_call(void **state) {
    (void)state;
    struct reader *reader = read_range(IMMUTABLE, 0, 100);
    refuse_call(0, 500, "InternalError");
    round_cancel(&reader->round);
    pass_time(60 * SECOND);
    assert_int_equal(call_count, 1);
    assert_int_equal(flights_running(fetch.flights), 0);
}

static void a_new_version_fails_the_round_and_leaves_the_cache(void **state) {
    (void)state;
    struct reader *reader = read_range(IMMUTABLE, 0, 100);
    answer_call(0, V1);
    assert_has_bytes(reader, V1);
    ask(reader, 100, 200);
    run_loop();
    assert_string_equal(header_of_call(1, "if-match"), V1);
    answer_call(1, V2); /* As an origin does that ignores If-Match. */
    assert_fails(reader, ERR_CHANGED, "changing");

    struct reader *next = read_range(IMMUTABLE, 0, 100);
    answer_call(2, V2);
    assert_has_bytes(next, V2);
}

static void two_flights_that_find_two_versions_are_not_mixed(void **state) {
    (void)state;
    read_range(IMMUTABLE, 0, 100);
    struct reader *reader = read_range(IMMUTABLE, 0, 200);
    answer_call(0, V1);
    answer_call(1, V2);
    assert_fails(reader, ERR_CHANGED, "changing");
}

static void a_write_keeps_a_running_flight_from_later_readers(void **state) {
    (void)state;
    struct reader *before = read_range(IMMUTABLE, 0, 100);
    fetch_forget(&fetch, "lake", IMMUTABLE);
    struct reader *after = read_range(IMMUTABLE, 0, 100);
    answer_call(1, V2);
    answer_call(0, V1);
    assert_has_bytes(before, V1);
    assert_has_bytes(after, V2);
    assert_has_bytes(read_range(IMMUTABLE, 0, 100), V2);
}

static void flights_that_wait_for_a_slot_are_merged(void **state) {
    (void)state;
    config.read_concurrency = 1;
    read_range(MUTABLE, 0, 10);
    struct reader *low = read_range(MUTABLE, 1000, 1100);
    struct reader *high = read_range(MUTABLE, 2000, 2100);
    assert_int_equal(call_count, 1);
    answer_call(0, V1);
    run_loop();
    assert_string_equal(header_of_call(1, "range"), "bytes=1000-2099");
    answer_call(1, V1);
    assert_has_bytes(low, V1);
    assert_has_bytes(high, V1);
    assert_int_equal(bill_tally(low->bill).bytes_gap, 1000);
    assert_paid(high, 0, 0);
}

static void a_round_that_may_not_call_the_origin_says_so(void **state) {
    (void)state;
    struct reader *reader = arrive("lake", IMMUTABLE);
    struct object_read tail = {.handle = reader->handle, .kind = READ_TAIL, .tail = 10};
    assert_false(round_run(&reader->session.requester, &tail, 1, false, &reader->failure));
    assert_int_equal(reader->failure.kind, ERR_WOULD_BLOCK);
    run_loop();
    assert_int_equal(call_count, 0);
}

/* Streams start at byte 1, since a short download from byte 0 comes in one piece. */
static struct reader *ask_for_piece(struct reader *reader, uint64_t number) {
    reader->follower.until = OBJECT_SIZE;
    ask(reader, 1 + number * STREAM_PIECE, OBJECT_SIZE);
    run_loop();
    return reader;
}

static struct reader *start_stream(void) {
    struct reader *reader = ask_for_piece(arrive("lake", IMMUTABLE), 0);
    begin_answer(0, V1);
    continue_answer(0, STREAM_PIECE);
    assert_has_bytes(reader, V1);
    return reader;
}

static void stop_following(struct reader *reader) {
    round_cancel(&reader->round);
    round_end_following(&reader->session.requester, &reader->follower, reader->handle);
    run_loop();
}

static void a_stream_runs_only_while_it_is_awaited_and_holds_no_slot(void **state) {
    (void)state;
    struct reader *reader = start_stream();
    assert_true(calls[0].is_paused);
    assert_int_equal(flights_running(fetch.flights), 0);
    pass_time(10 * config.origin.timeout);
    ask_for_piece(reader, 1);
    assert_false(calls[0].is_paused);
    continue_answer(0, STREAM_PIECE);
    assert_has_bytes(reader, V1);
    assert_true(calls[0].is_paused);
    assert_paid(reader, 1, 2 * STREAM_PIECE);
}

static void a_stream_outlives_its_payer_and_ends_with_its_last_follower(void **state) {
    (void)state;
    struct reader *payer = start_stream();
    struct reader *other = ask_for_piece(arrive("lake", IMMUTABLE), 1);
    stop_following(payer);
    continue_answer(0, STREAM_PIECE);
    assert_has_bytes(other, V1);
    assert_paid(other, 0, 0);
    stop_following(other);
    assert_true(calls[0].is_cancelled);
}

static void a_payer_that_lags_is_billed_for_its_stream_as_read(void **state) {
    (void)state;
    struct reader *payer = start_stream();
    ask_for_piece(arrive("lake", IMMUTABLE), 1);
    continue_answer(0, OBJECT_SIZE);
    assert_has_bytes(ask_for_piece(payer, 1), V1);
    assert_paid(payer, 1, OBJECT_SIZE - 1);
    assert_int_equal(bill_tally(payer->bill).bytes_wasted, 0);
}

static void a_stream_that_breaks_while_paused_goes_on_where_it_was(void **state) {
    (void)state;
    struct reader *reader = start_stream();
    continue_answer(0, 100);
    end_call(0, &(struct err){.kind = ERR_ORIGIN});
    pass_time(SECOND);
    assert_string_equal(header_of_call(1, "range"), "bytes=524289-4194303");
    assert_string_equal(header_of_call(1, "if-match"), V1);
    ask_for_piece(reader, 1);
    answer_call(1, V1);
    assert_has_bytes(reader, V1);
}

static void a_stream_is_not_joined_once_its_version_has_expired(void **state) {
    (void)state;
    start_stream();
    pass_time(config.cache_ttl);
    ask_for_piece(arrive("lake", IMMUTABLE), 1);
    assert_int_equal(call_count, 2);
}

#define ORDERING(test) cmocka_unit_test_setup_teardown(test, open_fetch, close_fetch)

int main(void) {
    const struct CMUnitTest tests[] = {
        ORDERING(a_latecomer_joins_the_flight_and_the_first_pays),
        ORDERING(a_latecomer_fetches_only_what_no_flight_brings),
        ORDERING(a_changing_object_is_never_read_by_an_earlier_call),
        ORDERING(a_flight_outlives_its_payer_while_another_waits),
        ORDERING(the_last_to_leave_aborts_the_flight),
        ORDERING(leaving_before_the_call_is_made_costs_nothing),
        ORDERING(a_round_that_is_cancelled_as_it_lands_hears_nothing),
        ORDERING(a_refusal_reaches_everyone_and_is_not_cached),
        ORDERING(retries_end_at_their_limit_and_are_all_on_the_bill),
        ORDERING(a_silent_call_is_cancelled_and_made_again),
        ORDERING(a_cancel_during_the_wait_for_a_retry_makes_no_further_call),
        ORDERING(a_new_version_fails_the_round_and_leaves_the_cache),
        ORDERING(two_flights_that_find_two_versions_are_not_mixed),
        ORDERING(a_write_keeps_a_running_flight_from_later_readers),
        ORDERING(flights_that_wait_for_a_slot_are_merged),
        ORDERING(a_round_that_may_not_call_the_origin_says_so),
        ORDERING(a_stream_runs_only_while_it_is_awaited_and_holds_no_slot),
        ORDERING(a_stream_outlives_its_payer_and_ends_with_its_last_follower),
        ORDERING(a_payer_that_lags_is_billed_for_its_stream_as_read),
        ORDERING(a_stream_that_breaks_while_paused_goes_on_where_it_was),
        ORDERING(a_stream_is_not_joined_once_its_version_has_expired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
