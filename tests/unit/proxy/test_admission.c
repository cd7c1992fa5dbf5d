/* Who is admitted when, and who gives way when memory runs out. */
#include "proxy/admission/admission.h"
#include "tests/unit/proxy/scripted_world.h"

enum { WORKERS = 16, TURNS = 4 };
#define LIMIT (256 * MIB)
#define PATIENCE (50 * SECOND)

struct applicant {
    struct ticket ticket;
    unsigned place; /* In the order of admission, from 1. */
    struct err refusal;
};

static struct budget budget;
static struct admission *admission;
static struct applicant applicants[256];
static unsigned applicant_count, admitted_count;

static int open_admission(void **state) {
    (void)state;
    struct err err = {0};
    budget = (struct budget){.limit = LIMIT};
    admitted_count = 0;
    admission = admission_new(
        &(struct admission_config){&budget, &the_loop, WORKERS, TURNS, PATIENCE}, &err);
    return admission ? 0 : -1;
}

static void leave(struct applicant *applicant) {
    ticket_cancel(&applicant->ticket);
    ticket_release(&applicant->ticket);
    run_loop();
}

static int close_admission(void **state) {
    (void)state;
    while (applicant_count > 0)
        leave(&applicants[--applicant_count]);
    admission_free(admission);
    return 0;
}

static void on_decided(struct ticket *ticket, const struct err *refusal) {
    struct applicant *applicant = CONTAINER_OF(ticket, struct applicant, ticket);
    if (refusal)
        applicant->refusal = *refusal;
    else
        applicant->place = ++admitted_count;
}

static struct applicant *ask(struct applicant *applicant, enum demand demand, uint64_t bytes) {
    applicant->place = ticket_ask(&applicant->ticket, demand, bytes) ? ++admitted_count : 0;
    run_loop();
    return applicant;
}

static struct applicant *apply(const char *client, const char *bucket, enum demand demand,
                               uint64_t bytes) {
    struct applicant *applicant = &applicants[applicant_count++];
    *applicant = (struct applicant){0};
    ticket_init(&applicant->ticket, admission, &the_loop, bucket, client, on_decided);
    return ask(applicant, demand, bytes);
}

/* Whether the query's worker is given the memory. The scripted clock stands still, so a test must
 * not ask for any that the worker would have to wait for. */
static bool grows(struct applicant *applicant, uint64_t bytes) {
    ticket_begin_step(&applicant->ticket);
    bool is_given = budget_take(&budget, bytes);
    current_spender = NULL;
    return is_given;
}

static void a_bucket_leaves_workers_for_others_and_so_does_a_client(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++)
        apply("etl", "stalled", DEMAND_SMALL_QUERY, 0);
    assert_int_equal(admitted_count, WORKERS * 3 / 4);
    for (int i = 0; i < 20; i++)
        apply("etl", "healthy", DEMAND_SMALL_QUERY, 0);
    assert_int_equal(admitted_count, WORKERS * 7 / 8);
    assert_true(apply("dashboard", "healthy", DEMAND_SMALL_QUERY, 0)->place);
}

static void clients_take_turns_and_each_keeps_its_order(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++)
        apply("greedy", "lake", DEMAND_LARGE_QUERY, 0);
    struct applicant *modest = apply("modest", "lake", DEMAND_LARGE_QUERY, 0);
    assert_int_equal(admitted_count, 2);
    for (int i = 0; i < 3; i++)
        leave(&applicants[i]);
    assert_int_equal(applicants[2].place, 3);
    assert_int_equal(modest->place, 4);
    assert_int_equal(applicants[3].place, 5);
}

static void a_small_transfer_has_room_however_much_is_in_use(void **state) {
    (void)state;
    budget_force(&budget, 2 * LIMIT);
    struct applicant *large = apply("etl", "lake", DEMAND_LARGE_TRANSFER, 2 * MIB);
    struct applicant *small = apply("etl", "lake", DEMAND_SMALL_TRANSFER, MIB);
    assert_true(small->place && ticket_is_on_reserve(&small->ticket));
    assert_false(large->place);
    budget_give(&budget, 2 * LIMIT);
    pass_time(SECOND);
    assert_true(large->place);
    assert_int_equal(budget_used(&budget), 3 * MIB);
}

static void only_a_request_that_can_still_be_refused_is(void **state) {
    (void)state;
    budget_force(&budget, LIMIT);
    struct applicant *fresh = apply("etl", "lake", DEMAND_LARGE_TRANSFER, MIB);
    struct applicant *answered = apply("etl", "lake", DEMAND_NEXT_WINDOW, MIB);
    pass_time(PATIENCE - SECOND);
    assert_int_equal(fresh->refusal.kind, ERR_NONE);
    pass_time(PATIENCE);
    assert_err(&fresh->refusal, ERR_MEMORY, "waited 50 s for memory");
    assert_int_equal(admission_stats(admission).refusals[REFUSED_MEMORY], 1);
    budget_give(&budget, LIMIT);
    pass_time(SECOND);
    assert_true(answered->place);
}

static void one_that_leaves_as_it_is_admitted_passes_its_place_on(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++)
        apply("etl", "lake", DEMAND_LARGE_QUERY, 0);
    ticket_release(&applicants[0].ticket);
    leave(&applicants[2]);
    assert_false(applicants[2].place);
    assert_true(applicants[3].place);
}

static void a_query_that_turns_out_large_needs_a_turn(void **state) {
    (void)state;
    assert_true(grows(apply("etl", "lake", DEMAND_SMALL_QUERY, 0), 20 * MIB));
    assert_true(apply("etl", "lake", DEMAND_LARGE_QUERY, 0)->place);
    struct applicant *late = apply("etl", "lake", DEMAND_SMALL_QUERY, 0);
    assert_true(grows(late, MIB));
    assert_false(grows(late, 20 * MIB));
    assert_int_equal(ticket_end_step(&late->ticket, STEP_FAILED), DENIAL_QUEUE);
}

static void a_query_that_was_sized_as_if_alone_starts_again(void **state) {
    (void)state;
    assert_true(grows(apply("etl", "lake", DEMAND_SMALL_QUERY, 0), LIMIT / 4));
    struct applicant *second = apply("etl", "lake", DEMAND_SMALL_QUERY, 0);
    assert_false(grows(second, LIMIT / 8));
    assert_int_equal(ticket_end_step(&second->ticket, STEP_FAILED), DENIAL_QUEUE);
    assert_true(grows(apply("etl", "lake", DEMAND_SMALL_QUERY, 0), 9 * MIB));
}

static void neither_a_bucket_nor_a_client_takes_the_last_turn(void **state) {
    (void)state;
    for (int i = 0; i < TURNS; i++)
        apply("etl", "stalled", DEMAND_LARGE_QUERY, 0);
    assert_true(apply("etl", "lake", DEMAND_LARGE_QUERY, 0)->place);
    assert_false(apply("etl", "other", DEMAND_LARGE_QUERY, 0)->place);
    assert_true(apply("dashboard", "other", DEMAND_LARGE_QUERY, 0)->place);
}

static void past_half_the_memory_only_the_oldest_query_goes_on(void **state) {
    (void)state;
    struct applicant *oldest = apply("etl", "lake", DEMAND_LARGE_QUERY, 0);
    assert_true(grows(oldest, LIMIT * 5 / 8));
    struct applicant *next = apply("etl", "lake", DEMAND_LARGE_QUERY, 0);
    assert_false(next->place);

    /* Its client stops reading, and that holds up nobody. */
    ticket_end_step(&oldest->ticket, STEP_MORE);
    pass_time(SECOND);
    assert_true(next->place);
    assert_true(grows(next, LIMIT / 4));
    assert_true(ask(oldest, DEMAND_NEXT_PART, 0)->place);
    assert_true(grows(oldest, MIB));
}

static void bodies_leave_room_for_the_queries_that_read_them(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++)
        apply("etl", "lake", DEMAND_BODY, 20 * MIB);
    assert_int_equal(admitted_count, 3);
    assert_true(ask(&applicants[0], DEMAND_LARGE_QUERY, 0)->place);
    assert_int_equal(budget_used(&budget), 60 * MIB);
    assert_true(grows(&applicants[0], LIMIT - 20 * MIB));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, open_admission, close_admission)

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_bucket_leaves_workers_for_others_and_so_does_a_client),
        CASE(clients_take_turns_and_each_keeps_its_order),
        CASE(a_small_transfer_has_room_however_much_is_in_use),
        CASE(only_a_request_that_can_still_be_refused_is),
        CASE(one_that_leaves_as_it_is_admitted_passes_its_place_on),
        CASE(a_query_that_turns_out_large_needs_a_turn),
        CASE(a_query_that_was_sized_as_if_alone_starts_again),
        CASE(neither_a_bucket_nor_a_client_takes_the_last_turn),
        CASE(past_half_the_memory_only_the_oldest_query_goes_on),
        CASE(bodies_leave_room_for_the_queries_that_read_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
