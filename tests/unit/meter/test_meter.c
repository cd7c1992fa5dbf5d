#include "tests/unit/support/check.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <jansson.h>

#include "audit/recorder.h"
#include "meter/ledger.h"
#include "meter/meter.h"
#include "meter/referer.h"

static char path[64], rotated[72];

static int make_path(void **state) {
    (void)state;
    snprintf(path, sizeof path, "/tmp/keyhole-ledger-XXXXXX");
    close(mkstemp(path));
    snprintf(rotated, sizeof rotated, "%s.1", path);
    return 0;
}

static int remove_path(void **state) {
    (void)state;
    unlink(rotated);
    return unlink(path);
}

static struct meter *open_meter(void) {
    struct err err = {0};
    struct meter_config config = {.ledger = path,
                                  .publishes = true,
                                  .prices_name = "test",
                                  .prices = {.get_per_1000 = 1000},
                                  .rule = {.gap = 64 * KIB, .max_span = MIB},
                                  .cache_size = 5};
    struct meter *meter = meter_open(&config, &err);
    assert_ok(meter, &err);
    return meter;
}

static struct ledger *open_ledger(void) {
    struct err err = {0};
    struct ledger *ledger = ledger_open(path, &err);
    assert_ok(ledger, &err);
    return ledger;
}

static void wait_for_lines(struct ledger *ledger, uint64_t count) {
    for (struct ledger_counts seen = {0}; seen.written + seen.dropped < count; usleep(1000))
        seen = ledger_counts(ledger);
}

static void assert_file(const char *name, const char *expected) {
    struct text content = {0};
    read_file(name, &content);
    assert_bytes(text_bytes(&content), expected);
    text_free(&content);
}

static size_t count_json_lines(const char *name) {
    struct text content = {0};
    size_t count = 0;
    read_file(name, &content);
    for (struct bytes rest = text_bytes(&content); rest.len; count++) {
        struct bytes line = bytes_split(&rest, '\n');
        json_t *record = json_loadb((const char *)line.ptr, line.len, 0, NULL);
        assert_non_null(record);
        json_decref(record);
    }
    text_free(&content);
    return count;
}

static void assert_metric(struct meter *meter, const char *sample) {
    struct text page = {0};
    meter_write_metrics(meter, &page);
    if (!strstr(text_str(&page), sample))
        fail_msg("no %s in %s", sample, text_str(&page));
    text_free(&page);
}

static void a_line_holds_the_whole_bill(void **state) {
    (void)state;
    struct range wanted[] = {{10, 20}, {30, 40}}, read = {10, 40};
    struct bill_round round = {.bucket = "b",
                               .key = "other",
                               .object_size = 99,
                               .planned = true,
                               .wanted = {wanted, 2, 0},
                               .missing = {wanted, 2, 0},
                               .read = {&read, 1, 0}};
    struct bill bill = {.calls = {[CALL_GET] = 2, [CALL_LIST] = 1},
                        .free_calls = {[CALL_GET] = 1},
                        .refused_calls = {[CALL_LIST] = 1},
                        .retries = 1,
                        .transferred = 37,
                        .use = {.selected = 20, .blocks = 2, .fetched = 20, .gap = 10},
                        .rounds = {&round, 1, 0},
                        .id = "ID",
                        .time = 1369353600007000000,
                        .duration = 12034567,
                        .op = "Lookup",
                        .bucket = "b",
                        .key = "a\"\n\xff",
                        .referer = "http://h/hadoop/1/op_open/x/?op=op_open&ji=job_7&t0=1",
                        .status = 200,
                        .complete = true,
                        .object_size = UINT64_MAX,
                        .bytes_sent = 5};
    struct meter *meter = open_meter();
    meter_record(meter, &bill);
    meter_close(meter);

    json_t *actual = json_load_file(path, JSON_REJECT_DUPLICATES, NULL);
    json_t *expected = json_loads(
        "{\"v\":1,\"time\":\"2013-05-24T00:00:00.007Z\",\"id\":\"ID\",\"client\":\"\","
        "\"remote\":\"\",\"user_agent\":\"\",\"tag\":\"job_7\",\"op\":\"Lookup\",\"bucket\":\"b\","
        "\"referer\":\"http://h/hadoop/1/op_open/x/?op=op_open&ji=job_7&t0=1\","
        "\"key\":\"a\\\"\\n\\ufffd\",\"status\":200,\"ms\":12.034,\"calls\":3,"
        "\"calls_get\":2,\"calls_head\":0,\"calls_list\":1,\"calls_write\":0,\"retries\":1,"
        "\"calls_unbilled\":1,\"free_get\":1,\"refused_list\":1,\"bytes_disk\":0,"
        "\"bytes_transferred\":37,\"bytes_selected\":20,\"bytes_cached\":0,\"bytes_gap\":10,"
        "\"bytes_ahead\":0,\"bytes_index\":0,\"bytes_wasted\":7,\"blocks\":2,\"bytes_sent\":5,"
        "\"gap\":\"64KiB\",\"max_span\":1048576,\"cache_size\":5,"
        "\"rounds\":[{\"why\":\"data\",\"key\":\"other\",\"size\":99,\"planned\":true,"
        "\"wanted\":[[10,10],[30,10]],\"missing\":[[10,10],[30,10]],\"read\":[[10,30]]}]}",
        0, NULL);
    assert_true(json_equal(actual, expected));
    json_decref(actual);
    json_decref(expected);
}

static void every_byte_is_escaped_wherever_it_stands(void **state) {
    (void)state;
    enum { LENGTH = 19 };
    struct meter *meter = open_meter();
    for (int i = 0; i < 255 * LENGTH; i++) {
        char key[LENGTH + 1] = "qqqqqqqqqqqqqqqqqqq";
        key[i % LENGTH] = (char)(1 + i / LENGTH);
        meter_record(meter, &(struct bill){.key = key});
    }
    meter_close(meter);
    assert_int_equal(count_json_lines(path), 255 * LENGTH);
}

static void other_referers_lose_their_queries(void **state) {
    (void)state;
    assert_bytes(referer_without_secrets(BYTES("http://h/b/k?X-Amz-Signature=1")), "http://h/b/k");
    assert_bytes(referer_without_secrets(BYTES("http://h/k/@keyhole/key=a")), "http://h/k");
    assert_bytes(referer_without_secrets(BYTES("http://h/?key=/hadoop/1/")), "http://h/");
    assert_bytes(referer_without_secrets(BYTES("http://h/b/hadoop/1/k?key=a")),
                 "http://h/b/hadoop/1/k");
    assert_bytes(referer_without_secrets(BYTES("http://h/k/%40keyhole%2Fkey=a")), "http://h/k");
    assert_bytes(referer_job(BYTES("http://h/?ji=1")), "");
    assert_bytes(referer_job(BYTES("http://h/hadoop/1/op/?xji=1")), "");
}

enum { THREADS = 4, BILLS_EACH = 2500 };

static void *record_many(void *meter) {
    struct bill bill = {.op = "GetObject", .calls = {1}, .transferred = 3, .status = 206};
    for (int i = 0; i < BILLS_EACH; i++)
        meter_record(meter, &bill);
    return NULL;
}

static void threads_and_rotation_lose_nothing(void **state) {
    (void)state;
    struct meter *meter = open_meter();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_many, meter), 0);
    assert_int_equal(rename(path, rotated), 0);
    meter_reopen_ledger(meter);
    meter_reopen_ledger(meter);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    assert_metric(meter, "\nkeyhole_requests_total{op=\"GetObject\",status=\"2xx\"} 10000\n");
    assert_metric(meter, "\nkeyhole_transferred_bytes_total 30000\n");
    assert_metric(meter, "\nkeyhole_cost_usd_total 10000\n");
    struct text html = {0};
    struct err err = {0};
    assert_ok(report_recent_traffic(meter, &html, &err), &err);
    assert_non_null(strstr(text_str(&html), "10,000 requests"));
    text_free(&html);
    meter_close(meter);
    assert_int_equal(count_json_lines(path) + count_json_lines(rotated), THREADS * BILLS_EACH);
}

static void a_full_disk_keeps_whole_lines_and_recovers(void **state) {
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    struct ledger *ledger = open_ledger();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, before.rlim_max});
    ledger_append(ledger, BYTES("first\n"));
    ledger_append(ledger, BYTES("second\n"));
    ledger_append(ledger, BYTES("third\n"));
    wait_for_lines(ledger, 3);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(ledger_counts(ledger).dropped, 2);
    ledger_append(ledger, BYTES("fourth\n"));
    ledger_close(ledger);
    assert_file(path, "first\nfourth\n");
}

static void a_line_torn_by_a_crash_does_not_swallow_the_next(void **state) {
    (void)state;
    int fd = open(path, O_WRONLY);
    assert_int_equal(write(fd, "old\nto", 6), 6);
    close(fd);
    struct ledger *ledger = open_ledger();
    ledger_append(ledger, BYTES("new\n"));
    ledger_close(ledger);
    assert_file(path, "old\nto\nnew\n");
}

static void a_pipe_that_nobody_reads_costs_only_lines(void **state) {
    (void)state;
    assert_int_equal(unlink(path) | mkfifo(path, 0600), 0);
    static char line[1000];
    memset(line, 'x', sizeof line - 1);
    line[sizeof line - 1] = '\n';
    struct ledger *ledger = open_ledger();
    for (int i = 0; i < 40000; i++)
        ledger_append(ledger, bytes_of(line, sizeof line));
    assert_true(ledger_counts(ledger).dropped > 5000);
    ledger_close(ledger);
}

static void labels_are_bounded_and_escaped(void **state) {
    (void)state;
    struct meter *meter = open_meter();
    meter_record(meter, &(struct bill){.op = "a\"\\\n", .duration = 2500000, .source = "listing"});
    for (int i = 0; i < 1000; i++) {
        char op[16];
        snprintf(op, sizeof op, "Op%d", i);
        meter_record(meter, &(struct bill){.op = op, .status = 503});
    }
    assert_metric(meter, "_bucket{op=\"a\\\"\\\\\\\\x0a\",le=\"0.001\"} 0\n");
    assert_metric(meter, "_bucket{op=\"a\\\"\\\\\\\\x0a\",le=\"0.0025\"} 1\n");
    assert_metric(meter, "keyhole_requests_total{op=\"(other)\",status=\"5xx\"} 970\n");
    assert_metric(meter, "keyhole_table_queries_total{source=\"listing\"} 1\n");
    meter_close(meter);
}

static void record_bill(void *meter, const struct bill *bill) {
    meter_record(meter, bill);
}

static void background_work_costs_money_and_is_no_request(void **state) {
    (void)state;
    struct meter *meter = open_meter();
    struct bill *bill = bill_new_background("check", "b", "t/");
    bill->settle = record_bill;
    bill->settle_context = meter;
    bill_count_call(bill, CALL_GET, false);
    bill_release(bill);
    assert_metric(meter, "\nkeyhole_cost_usd_total 1\n");
    assert_metric(meter, "\nkeyhole_origin_background_calls_total 1\n");
    assert_metric(meter, "# TYPE keyhole_requests_total counter\n# HELP");
    struct text html = {0};
    struct err err = {0};
    assert_ok(report_recent_traffic(meter, &html, &err), &err);
    assert_non_null(strstr(text_str(&html), "No requests."));
    assert_non_null(strstr(text_str(&html), "$1.00"));
    text_free(&html);
    meter_close(meter);
}

#define with_ledger(test) cmocka_unit_test_setup_teardown(test, make_path, remove_path)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_ledger(a_line_holds_the_whole_bill),
        with_ledger(every_byte_is_escaped_wherever_it_stands),
        cmocka_unit_test(other_referers_lose_their_queries),
        with_ledger(threads_and_rotation_lose_nothing),
        with_ledger(a_full_disk_keeps_whole_lines_and_recovers),
        with_ledger(a_line_torn_by_a_crash_does_not_swallow_the_next),
        with_ledger(a_pipe_that_nobody_reads_costs_only_lines),
        with_ledger(background_work_costs_money_and_is_no_request),
        with_ledger(labels_are_bounded_and_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
