#include "tests/unit/support/check.h"

#include <math.h>

#include "coalesce/coalesce.h"

#define RANGES(...)                                                                                \
    ((struct ranges){.items = (struct range[]){__VA_ARGS__},                                       \
                     .count = COUNT_OF(((struct range[]){__VA_ARGS__}))})

static uint64_t below(unsigned *seed, uint64_t limit) {
    return (uint64_t)rand_r(seed) % limit;
}

static struct ranges random_ranges(unsigned *seed, size_t count, uint64_t holes, uint64_t sizes) {
    struct ranges wanted = {0};
    for (uint64_t end = 0; wanted.count < count;) {
        uint64_t start = end + below(seed, holes + 1);
        end = start + 1 + below(seed, sizes);
        assert_true(array_push(&wanted, (struct range){start, end}));
    }
    return wanted;
}

/* Plans, and checks what holds in every mode: reads are in order and apart, start and end on
 * wanted bytes, hold each wanted range once, and keep to the limits. */
static struct ranges checked_plan(const struct ranges *wanted, const struct coalesce_rule *rule) {
    struct ranges reads = {0};
    assert_true(coalesce(wanted, rule, &reads));
    size_t next = 0;
    for (size_t i = 0; i < reads.count; i++) {
        struct range read = reads.items[i];
        assert_true(next < wanted->count);
        assert_int_equal(read.start, wanted->items[next].start);
        for (next++; next < wanted->count && wanted->items[next].start < read.end; next++) {
            assert_int_not_equal(rule->mode, COALESCE_OFF);
            assert_true(range_size(read) <= rule->max_span);
            if (rule->mode == COALESCE_GAP)
                assert_true(wanted->items[next].start - wanted->items[next - 1].end <= rule->gap);
        }
        assert_int_equal(read.end, wanted->items[next - 1].end);
    }
    assert_int_equal(next, wanted->count);
    return reads;
}

static void assert_plan(struct ranges wanted, struct coalesce_rule rule, struct ranges expected) {
    struct ranges reads = checked_plan(&wanted, &rule);
    assert_int_equal(reads.count, expected.count);
    assert_memory_equal(reads.items, expected.items, reads.count * sizeof *reads.items);
    array_free(&reads);
}

static struct coalesce_rule by_gap(uint64_t gap, uint64_t max_span) {
    return (struct coalesce_rule){.mode = COALESCE_GAP, .gap = gap, .max_span = max_span};
}

static void limits_are_inclusive(void **state) {
    (void)state;
    struct ranges two = RANGES({0, 10}, {15, 20});
    assert_plan(two, by_gap(5, 20), RANGES({0, 20}));
    assert_plan(two, by_gap(4, 20), two);
    assert_plan(two, by_gap(5, 19), two);
}

static void zero_joins_touching_ranges_and_off_does_not(void **state) {
    (void)state;
    struct ranges wanted = RANGES({0, 10}, {10, 20}, {21, 30});
    assert_plan(wanted, by_gap(0, 100), RANGES({0, 20}, {21, 30}));
    assert_plan(wanted, (struct coalesce_rule){.mode = COALESCE_OFF, .gap = 9, .max_span = 100},
                wanted);
}

static void a_range_longer_than_the_span_stays_whole(void **state) {
    (void)state;
    struct ranges wanted = RANGES({0, 5}, {5, 500}, {500, 505}, {UINT64_MAX - 1, UINT64_MAX});
    for (enum coalesce_mode mode = COALESCE_GAP; mode <= COALESCE_AUTO; mode++)
        assert_plan(
            wanted,
            (struct coalesce_rule){.mode = mode, .gap = 9, .max_span = 99, .usd_per_call = 1},
            wanted);
}

static void every_mode_appends(void **state) {
    (void)state;
    struct ranges reads = {0};
    for (enum coalesce_mode mode = COALESCE_GAP; mode <= COALESCE_AUTO; mode++) {
        struct coalesce_rule rule = {.mode = mode, .gap = 9, .max_span = 12};
        assert_true(coalesce(&RANGES({0, 10}, {11, 20}), &rule, &reads));
        assert_true(coalesce(&(struct ranges){0}, &rule, &reads));
    }
    assert_int_equal(reads.count, 8);
    for (size_t i = 0; i < reads.count; i++)
        assert_int_equal(reads.items[i].end, i % 2 ? 20 : 10);
    array_free(&reads);
}

static void random_plans_keep_the_rules(void **state) {
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 8000; round++) {
        struct ranges wanted = random_ranges(&seed, below(&seed, 40), 12, 30);
        struct coalesce_rule rule = by_gap(below(&seed, 14), 1 + below(&seed, 150));
        rule.mode = (enum coalesce_mode)(round % 4);
        rule.usd_per_call = (double)below(&seed, 20);
        rule.usd_per_byte = (double)below(&seed, 3);
        rule.concurrency = (unsigned)below(&seed, 6);
        struct ranges reads = checked_plan(&wanted, &rule);
        /* A threshold leaves apart only what it must. */
        for (size_t i = 1; rule.mode == COALESCE_GAP && i < reads.count; i++) {
            struct range next = wanted.items[ranges_search(&wanted, reads.items[i].start)];
            assert_true(next.start - reads.items[i - 1].end > rule.gap ||
                        next.end - reads.items[i - 1].start > rule.max_span);
        }
        array_free(&reads);
        array_free(&wanted);
    }
}

/* The plan with a cut after range i wherever bit i is set. False if it breaks the span limit. */
static bool cut_plan(const struct ranges *wanted, unsigned cuts, uint64_t max_span,
                     struct ranges *reads) {
    reads->count = 0;
    for (size_t first = 0, last = 0; last < wanted->count; last++) {
        struct range read = {wanted->items[first].start, wanted->items[last].end};
        if (last > first && range_size(read) > max_span)
            return false;
        if (last + 1 == wanted->count || (cuts >> last & 1)) {
            assert_true(array_push(reads, read));
            first = last + 1;
        }
    }
    return true;
}

/* Price, then bytes, then calls, in one exact number. */
static uint64_t rank(const struct ranges *reads, uint64_t per_call, uint64_t per_byte) {
    uint64_t bytes = ranges_size(reads);
    return (reads->count * per_call + bytes * per_byte) << 32 | bytes << 8 | reads->count;
}

/* Small whole prices make ties common. The planner sees them as inexact decimal fractions. */
static void cost_equals_brute_force(void **state) {
    (void)state;
    unsigned seed = 2;
    for (int round = 0; round < 6000; round++) {
        struct ranges wanted = random_ranges(&seed, 1 + below(&seed, 9), 8, 10), tried = {0};
        uint64_t per_call = below(&seed, 25), per_byte = below(&seed, 4), best = UINT64_MAX;
        struct coalesce_rule rule = {.mode = COALESCE_COST,
                                     .max_span = 1 + below(&seed, 60),
                                     .usd_per_call = (double)per_call * 0.0001 / 1000,
                                     .usd_per_byte = (double)per_byte * 1e-7};
        for (unsigned cuts = 0; cuts < 1U << (wanted.count - 1); cuts++)
            if (cut_plan(&wanted, cuts, rule.max_span, &tried))
                best = min_u64(best, rank(&tried, per_call, per_byte));
        struct ranges reads = checked_plan(&wanted, &rule);
        assert_int_equal(rank(&reads, per_call, per_byte), best);
        array_free(&reads);
        array_free(&tried);
        array_free(&wanted);
    }
}

/* Every range is in reach of every other, which a quadratic planner would not survive. */
static void cost_plans_a_million_ranges(void **state) {
    (void)state;
    unsigned seed = 3;
    struct ranges wanted = random_ranges(&seed, 1000000, 10000, 1000);
    struct coalesce_rule rule = {.mode = COALESCE_COST,
                                 .max_span = UINT64_MAX,
                                 .usd_per_call = 0.0004 / 1000,
                                 .usd_per_byte = 0.09 / (double)GIB};
    /* With no span limit, the optimum is the break-even threshold: 4,772.19 bytes. */
    struct coalesce_rule threshold = by_gap(4772, UINT64_MAX);
    struct ranges expected = checked_plan(&wanted, &threshold);
    assert_plan(wanted, rule, expected);
    array_free(&expected);
    array_free(&wanted);
}

static struct coalesce_rule automatic(double latency, unsigned concurrency) {
    return (struct coalesce_rule){.mode = COALESCE_AUTO,
                                  .max_span = 16 * MIB,
                                  .speed = {.latency = latency, .bytes_per_second = 50.0 * MIB},
                                  .concurrency = concurrency};
}

static void auto_merges_only_where_reads_would_queue(void **state) {
    (void)state;
    struct ranges wanted = RANGES({0, 100}, {MIB, MIB + 100}, {9 * MIB, 9 * MIB + 100});
    struct ranges merged = RANGES({0, MIB + 100}, {9 * MIB, 9 * MIB + 100});
    assert_plan(wanted, automatic(0.030, 64), wanted);
    assert_plan(wanted, automatic(0.030, 1), merged);
    assert_plan(wanted, automatic(0.001, 1), wanted);
    assert_plan(wanted, automatic(0.200, 1), RANGES({0, 9 * MIB + 100}));

    struct coalesce_rule unmeasured = {.mode = COALESCE_AUTO, .max_span = 16 * MIB};
    assert_plan(wanted, unmeasured, merged);
}

static void expected_time_counts_waves(void **state) {
    (void)state;
    struct ranges reads = RANGES({0, 5 * MIB}, {6 * MIB, 6 * MIB + 1}, {7 * MIB, 7 * MIB + 1});
    struct coalesce_rule one = automatic(1, 1), two = automatic(1, 2), three = automatic(1, 3);
    assert_true(fabs(coalesce_expected_seconds(&reads, &one) - 3.1) < 0.01);
    assert_true(fabs(coalesce_expected_seconds(&reads, &two) - 2.0) < 0.01);
    assert_true(fabs(coalesce_expected_seconds(&reads, &three) - 1.1) < 0.01);
}

static void auto_is_near_the_best_of_all_plans(void **state) {
    (void)state;
    unsigned seed = 4;
    double excess = 0;
    enum { ROUNDS = 600 };
    for (int round = 0; round < ROUNDS; round++) {
        struct ranges wanted = random_ranges(&seed, 9, 4 * MIB >> below(&seed, 8), 256 * KIB);
        struct coalesce_rule rule =
            automatic(0.001 * (double)(1 + below(&seed, 100)), 1 + (unsigned)below(&seed, 10));
        struct ranges tried = {0}, reads = checked_plan(&wanted, &rule);
        double best = INFINITY;
        for (unsigned cuts = 0; cuts < 1U << 8; cuts++)
            if (cut_plan(&wanted, cuts, rule.max_span, &tried))
                best = fmin(best, coalesce_expected_seconds(&tried, &rule));
        double ratio = coalesce_expected_seconds(&reads, &rule) / best;
        assert_true(ratio < 1.25);
        excess += ratio - 1;
        array_free(&reads);
        array_free(&tried);
        array_free(&wanted);
    }
    assert_true(excess / ROUNDS < 0.01);
}

static void speed_is_learned_and_follows_change(void **state) {
    (void)state;
    struct link_speed speed = {0};
    link_speed_observe(&speed, 0.1, 0.1, 100);
    link_speed_observe(&speed, NAN, 1, MIB);
    link_speed_observe(&speed, 2, 1, MIB);
    assert_true(speed.latency == 0.1 && speed.bytes_per_second == 0);

    for (int i = 0; i < 100; i++)
        link_speed_observe(&speed, 0.002, 0.102, MIB);
    assert_true(fabs(speed.latency - 0.002) < 1e-4);
    assert_true(fabs(speed.bytes_per_second / MIB - 10) < 0.1);

    link_speed_observe(&speed, 5, 5, 100);
    assert_true(speed.latency < 0.003 && speed.usual_wait < 0.003);
    for (int i = 0; i < 60; i++)
        link_speed_observe(&speed, 0.05, 0.05, 100);
    assert_true(fabs(speed.usual_wait - 0.05) < 1e-3);
    for (int i = 0; i < 600; i++)
        link_speed_observe(&speed, 0.05, 0.05, 100);
    assert_true(fabs(speed.latency - 0.05) < 1e-3);
}

static void calls_that_queue_behind_each_other_do_not_raise_the_latency(void **state) {
    (void)state;
    struct link_speed speed = {0};
    for (int burst = 0; burst < 20; burst++)
        for (int ahead = 0; ahead < 32; ahead++)
            link_speed_observe(&speed, 0.002 + 0.0002 * ahead, 1, 100);
    assert_true(speed.usual_wait > 0.006);
    assert_true(speed.latency >= 0.002 && speed.latency < 0.003);
}

static void gaps_are_read_and_written(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"OFF", "off"},   {" cost ", "cost"}, {"Auto", "auto"},
                                           {"64k", "64KiB"}, {"0", "0"},         {"1kB", "1000"}};
    struct coalesce_rule rule = {0};
    struct err err = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(coalesce_parse_gap(bytes_str(cases[i][0]), &rule, &err), &err);
        assert_string_equal(coalesce_format_gap(&rule).text, cases[i][1]);
    }
    assert_false(coalesce_parse_gap(BYTES("-1"), &rule, &err));
    assert_err(&err, ERR_INVALID, "off, cost or auto");
    err_clear(&err);
    assert_false(coalesce_parse_max_span(BYTES("0"), &rule, &err));
    assert_err(&err, ERR_INVALID, "positive");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(limits_are_inclusive),
        cmocka_unit_test(zero_joins_touching_ranges_and_off_does_not),
        cmocka_unit_test(a_range_longer_than_the_span_stays_whole),
        cmocka_unit_test(every_mode_appends),
        cmocka_unit_test(random_plans_keep_the_rules),
        cmocka_unit_test(cost_equals_brute_force),
        cmocka_unit_test(cost_plans_a_million_ranges),
        cmocka_unit_test(auto_merges_only_where_reads_would_queue),
        cmocka_unit_test(expected_time_counts_waves),
        cmocka_unit_test(auto_is_near_the_best_of_all_plans),
        cmocka_unit_test(speed_is_learned_and_follows_change),
        cmocka_unit_test(calls_that_queue_behind_each_other_do_not_raise_the_latency),
        cmocka_unit_test(gaps_are_read_and_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
