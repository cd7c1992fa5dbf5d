#include "tests/unit/support/check.h"

#include <math.h>

#include "audit/audit.h"
#include "audit/figures.h"

/* A dollar a call and a cent a byte. */
static const struct prices prices = {1000, 1000, 1000, .per_gb = 0.01 * (double)GIB};

/* Audits ledger lines given as their fields, with ' for ". */
static struct audit *audit_of(const char *const *records) {
    struct err err = {0};
    struct audit *audit = audit_new(&(struct audit_config){.prices = prices}, &err);
    assert_ok(audit, &err);
    struct text lines = {0};
    for (; *records; records++)
        text_printf(&lines,
                    "{'v':1,'time':'2025-01-01','bucket':'b','max_span':9999,"
                    "'calls':0,'bytes_transferred':0,%s}\n",
                    *records);
    for (size_t i = 0; i < lines.len; i++)
        lines.ptr[i] = lines.ptr[i] == '\'' ? '"' : lines.ptr[i];
    log_reader_begin(&audit->reader, "test");
    assert_ok(log_reader_feed(&audit->reader, text_bytes(&lines), &err), &err);
    assert_ok(audit->reader.bad_lines.count == 0, &audit->reader.bad_lines.first);
    assert_ok(audit_finish(audit, &err), &err);
    text_free(&lines);
    return audit;
}

#define AUDIT(...) audit_of((const char *[]){__VA_ARGS__, NULL})

static void assert_spent(const struct totals *totals, uint64_t calls, uint64_t bytes) {
    assert_int_equal(totals->tally.calls, calls);
    assert_int_equal(totals->tally.bytes_transferred, bytes);
}

static void assert_row(const struct breakdown *rows, const char *name, uint64_t calls,
                       uint64_t bytes) {
    const struct breakdown_row *row = breakdown_find(rows, bytes_str(name));
    assert_ok(row, &(struct err){.msg = "no such row"});
    assert_spent(&row->totals, calls, bytes);
}

static const struct totals *at_gap(const struct audit *audit, const char *gap) {
    for (size_t i = 0; i < audit->replay.gaps.count; i++)
        if (strcmp(coalesce_format_gap(&audit->replay.gaps.items[i].rule).text, gap) == 0)
            return &audit->replay.gaps.items[i].totals;
    check_fail(__FILE__, __LINE__, "no such threshold");
}

static void cost_goes_to_the_objects_that_were_read(void **state) {
    (void)state;
    struct audit *audit =
        AUDIT("'key':'t/p/early.parquet','calls':1,'bytes_transferred':1",
              "'key':'t2/x','calls':1,'bytes_transferred':2",
              ("'op':'Table','key':'t','calls':4,'bytes_transferred':600050,'rounds':["
               "{'key':'t/.hoodie/metadata/ri/a','read':[[0,100000]]},"
               "{'key':'t/.hoodie/metadata/ri/b','read':[[0,300000]]},"
               "{'key':'t/.hoodie/metadata/ri/a','read':[[0,200000]]}]"),
              "'key':'t/p/late.parquet','calls':1,'bytes_transferred':4");
    assert_row(&audit->by[BY_TABLE], "b/t", 6, 600055);
    assert_row(&audit->by[BY_TABLE], "", 1, 2);
    assert_row(&audit->by[BY_AREA], "timeline", 1, 50);
    assert_row(&audit->by[BY_INDEX], "b/t/.hoodie/metadata/ri", 3, 600000);
    assert_row(&audit->by[BY_OBJECT], "b/t/.hoodie/metadata/ri/a", 2, 300000);
    assert_true(fabs(audit->usd - 6007.57) < 1e-6);

    assert_int_equal(audit->findings.count, 1);
    assert_string_equal(audit->findings.items[0].detail,
                        "Each query of ri read 585.9 KiB from 2.0 files on average, over 1 query.");
    assert_non_null(strstr(audit->findings.items[0].advice, "project s3://b/t --index ri "));
    audit_free(audit);
}

static void no_projection_is_advised_for_scans_or_where_there_is_one(void **state) {
    (void)state;
#define QUERY(fields, size)                                                                        \
    "'op':'Table','key':'t'," fields "'rounds':[{'key':'t/.hoodie/metadata/ri/a','size':" size     \
    ",'wanted':[[0,2000000]],'missing':[[0,2000000]],'read':[[0,2000000]]}]"
    const char *const queries[] = {QUERY("", "9000000"), QUERY("", "2100000"),
                                   QUERY("'projection':'stale',", "9000000")};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct audit *audit = AUDIT(queries[i]);
        assert_int_equal(audit->findings.count, i == 0);
        audit_free(audit);
    }
}

static void thresholds_exchange_only_planned_reads(void **state) {
    (void)state;
#define THREE "'wanted':[[0,10],[60,10],[2000,10]],'missing':[[0,10],[60,10],[2000,10]]"
    struct audit *audit =
        AUDIT("'gap':'1MiB','calls':2,'bytes_transferred':2015," /* One call failed. */
              "'rounds':[{'planned':true," THREE ",'read':[[0,2010]]}]",
              "'gap':'1MiB','calls':1,'bytes_transferred':10," /* Another request read the rest. */
              "'rounds':[{'planned':true," THREE ",'read':[[0,10]]}]");
    assert_spent(at_gap(audit, "1MiB"), 3, 2025);
    assert_spent(at_gap(audit, "off"), 5, 45);
    assert_spent(at_gap(audit, "cost"), 4, 95);
    assert_spent(&scenarios_cheapest(&audit->replay.gaps)->totals, 4, 95);
    audit_free(audit);
}

/* The hole between two index blocks holds the first data block. */
static void index_holes_are_followed_both_ways(void **state) {
    (void)state;
#define INDEX "{'why':'index','planned':true,'wanted':[[0,5],[95,5]],'missing':[[0,5],[95,5]],"
#define DATA "{'planned':true,'wanted':[[50,20],[5000,20]],"
    const char *const runs[] = {
        ("'calls':4,'bytes_transferred':50,'rounds':[" INDEX "'read':[[0,5],[95,5]]}," DATA
         "'missing':[[50,20],[5000,20]],'read':[[50,20],[5000,20]]}]"),
        ("'calls':2,'bytes_transferred':120,'rounds':[" INDEX "'read':[[0,100]]}," DATA
         "'missing':[[5000,20]],'read':[[5000,20]]}]"),
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct audit *audit = AUDIT(runs[i]);
        assert_spent(at_gap(audit, "off"), 4, 50);
        assert_spent(at_gap(audit, "16KiB"), 2, 120);
        audit_free(audit);
    }
}

static void caches_are_replayed_smaller_and_larger(void **state) {
    (void)state;
#define USE(key, outcome)                                                                          \
    "'gap':'0','cache_size':3000000,'key':'" key "','rounds':[{'cacheable':true,"                  \
    "'wanted':[[0,3000000]]" outcome
#define MISS ",'missing':[[0,3000000]],'read':[[0,3000000]]}],'calls':1,'bytes_transferred':3000000"
    struct audit *audit = AUDIT(USE("a", MISS), USE("a", "}]"), USE("b", MISS), USE("a", MISS));
    const struct replay_scenario *caches = audit->replay.caches.items;
    const uint64_t expected[][2] = {{0, 4}, {3000000, 3}, {4 * MIB, 3}, {16 * MIB, 2}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(caches[i].cache_size, expected[i][0]);
        assert_spent(&caches[i].totals, expected[i][1], expected[i][1] * 3000000);
    }
    assert_true(caches[1].is_current && caches[0].saving < 0);
    assert_ptr_equal(scenarios_cheapest(&audit->replay.caches), &caches[3]);
    assert_int_equal(reuse_working_set(audit->replay.reuse), 6000000);
    audit_free(audit);
}

static void reuse_distances_equal_a_plain_stack(void **state) {
    (void)state;
    enum { ITEMS = 64 };
    uint64_t stack[ITEMS];
    size_t depth = 0;
    unsigned seed = 1;
    struct reuse *reuse = reuse_new(ITEMS);
    for (int use = 0; use < 5000; use++) {
        uint64_t item = 1 + (uint64_t)rand_r(&seed) % ITEMS, distance = item;
        size_t at = 0;
        for (; at < depth && stack[at] != item; at++)
            distance += stack[at];
        assert_int_equal(reuse_touch(reuse, item * 48, item), at < depth ? distance : REUSE_NEVER);
        depth += at == depth;
        memmove(stack + 1, stack, at * sizeof *stack);
        stack[0] = item;
    }
    assert_int_equal(reuse_working_set(reuse), ITEMS * (ITEMS + 1) / 2);
    assert_false(reuse_has_forgotten(reuse));
    for (uint64_t other = 1; other <= 3 * ITEMS; other++)
        reuse_touch(reuse, other * 48 + 1, 1);
    assert_true(reuse_has_forgotten(reuse));
    assert_int_equal(reuse_touch(reuse, 48, 1), REUSE_NEVER);
    reuse_free(reuse);
}

static void a_full_breakdown_keeps_its_sum_and_its_dearest(void **state) {
    (void)state;
    struct breakdown rows = {.prices = &prices};
    struct totals sum = {0};
    for (uint64_t i = 0; i < 3 * MOST_ROWS; i++) {
        struct totals one = {.tally.bytes_transferred = i == 77 ? 1000 : 1};
        assert_true(breakdown_add(&rows, bytes_of(&i, sizeof i), &one));
    }
    assert_true(breakdown_rank(&rows));
    assert_true(rows.rows.count <= MOST_ROWS + 1);
    for (size_t i = 0; i < rows.rows.count; i++)
        totals_add(&sum, &rows.rows.items[i]->totals);
    assert_spent(&sum, 0, 3 * MOST_ROWS + 999);
    assert_spent(&rows.rows.items[0]->totals, 0, 1000);
    assert_true(row_is_others(rows.rows.items[rows.rows.count - 1]));
    breakdown_free(&rows);
}

static void bins_hold_their_own_times_in_any_order(void **state) {
    (void)state;
    static struct series series;
    uint64_t times[300];
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        uint64_t offset = (uint64_t)rand_r(&seed) % 1000 << i / 7;
        times[i] = 1700000000 * SECOND + (i % 2 ? offset : -offset);
        series_add(&series, times[i], &(struct totals){.requests = 1});
    }
    assert_in_range(series_count(&series), SERIES_BINS / 5, SERIES_BINS);
    for (size_t bin = 0; bin < series_count(&series); bin++) {
        uint64_t expected = 0;
        for (size_t i = 0; i < COUNT_OF(times); i++)
            expected += times[i] - series_bin_start(&series, bin) < series.width;
        assert_int_equal(series_bin(&series, bin)->requests, expected);
    }
}

static void dollars_are_legible_at_any_size(void **state) {
    (void)state;
    assert_string_equal(human_usd(0.0000004).text, "$0.000000400");
    assert_string_equal(human_usd(0.0099999).text, "$0.0100");
    assert_string_equal(human_usd(-0.25).text, "-$0.250");
    assert_string_equal(human_usd(1204.499).text, "$1,204.50");
    assert_string_equal(human_usd(-0.0).text, "$0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cost_goes_to_the_objects_that_were_read),
        cmocka_unit_test(no_projection_is_advised_for_scans_or_where_there_is_one),
        cmocka_unit_test(thresholds_exchange_only_planned_reads),
        cmocka_unit_test(index_holes_are_followed_both_ways),
        cmocka_unit_test(caches_are_replayed_smaller_and_larger),
        cmocka_unit_test(reuse_distances_equal_a_plain_stack),
        cmocka_unit_test(a_full_breakdown_keeps_its_sum_and_its_dearest),
        cmocka_unit_test(bins_hold_their_own_times_in_any_order),
        cmocka_unit_test(dollars_are_legible_at_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
