/* The orderings of writes and listings that a real origin seldom produces. */
#include "tests/unit/support/check.h"

#include "base/units.h"
#include "proxy/namespace/namespace.h"

static struct object_namespace *space;
static uint64_t now;

static uint64_t tick(void) {
    return ++now;
}

static int set_up(void **state) {
    (void)state;
    space = namespace_new((struct namespace_folder){"b", "t/"}, MIB, &(struct err){0});
    return space == NULL;
}

static int tear_down(void **state) {
    (void)state;
    namespace_free(space);
    return 0;
}

static uint64_t send_check(void) {
    namespace_begin_check(space);
    return tick();
}

/* `keys` are separated by spaces. Each object has the ETag "e" and one byte. */
static bool land_check(uint64_t sent_at, const char *keys, bool is_truncated) {
    struct seen_page page = {.query = {.prefix = BYTES("t/"), .max_keys = LISTING_PAGE_SIZE},
                             .is_truncated = is_truncated};
    for (struct bytes rest = bytes_str(keys); rest.len;) {
        const char *name = arena_string(&page.arena, bytes_split(&rest, ' '));
        assert_true(
            array_push(&page.entries, (struct listed){.name = name, .etag = "e", .size = 1}));
    }
    bool agrees = namespace_end_check(space, &page, sent_at, &(struct err){0});
    seen_page_free(&page);
    return agrees;
}

static bool check(const char *keys) {
    return land_check(send_check(), keys, false);
}

static void begin(const char *key, bool is_delete) {
    namespace_begin_write(space, bytes_str(key), is_delete);
}

static void end(const char *key, bool is_delete, enum write_outcome outcome) {
    namespace_end_write(space, bytes_str(key), is_delete, outcome,
                        &(struct listed){.etag = "e", .size = 1}, tick());
}

static void write_key(const char *key, enum write_outcome outcome) {
    begin(key, outcome == WRITE_DELETED);
    end(key, outcome == WRITE_DELETED, outcome);
}

static bool holds(const char *key) {
    return namespace_holds(space, bytes_str(key), "e", 1);
}

static bool lacks(const char *key) {
    return namespace_lacks(space, bytes_str(key));
}

static bool is_in_doubt(const char *key) {
    return !holds(key) && !lacks(key);
}

static bool lists(const char *query) {
    struct arena arena = {0};
    struct params params = {0};
    struct text out = {0};
    assert_true(params_parse_query(&params, &arena, bytes_str(query), false));
    bool is_answered = namespace_list(space, &params, &out);
    text_free(&out);
    arena_free(&arena);
    return is_answered;
}

static void only_what_has_been_loaded_is_known(void **state) {
    (void)state;
    assert_true(is_in_doubt("t/a"));
    assert_true(land_check(send_check(), "t/a/1 t/c/1", true));
    assert_true(holds("t/c/1") && lacks("t/b") && is_in_doubt("t/c/2"));
    assert_true(lists("prefix=t/a/"));
    assert_false(lists("prefix=t/c/"));
    assert_false(lists("prefix=t/d/"));
}

static void writes_outweigh_a_page_that_was_under_way(void **state) {
    (void)state;
    uint64_t sent_at = send_check();
    write_key("t/a", WRITE_DELETED);
    write_key("t/b", WRITE_STORED);
    assert_true(land_check(sent_at, "t/a t/c", false));
    assert_true(lacks("t/a") && holds("t/b") && holds("t/c"));

    sent_at = send_check();
    write_key("t/c", WRITE_DELETED);
    begin("t/d", false);
    assert_true(land_check(sent_at, "t/b t/c t/d", false));
    end("t/d", false, WRITE_STORED);
    assert_true(check("t/b t/d"));
    assert_false(check("t/b t/c t/d"));
}

static void only_deletes_may_overlap(void **state) {
    (void)state;
    assert_true(check("t/a"));
    begin("t/a", true);
    write_key("t/a", WRITE_DELETED);
    end("t/a", true, WRITE_DELETED);
    assert_true(lacks("t/a"));

    begin("t/a", true);
    assert_true(lacks("t/a"));
    write_key("t/a", WRITE_STORED);
    end("t/a", true, WRITE_DELETED);
    assert_true(is_in_doubt("t/a"));
    assert_true(check("t/a") && holds("t/a"));
}

static void a_lost_write_stays_in_doubt_while_it_may_land(void **state) {
    (void)state;
    assert_true(check(""));
    write_key("t/a", WRITE_UNKNOWN);
    assert_true(check("") && is_in_doubt("t/a"));
    write_key("t/a", WRITE_DELETED);
    assert_true(is_in_doubt("t/a"));
    now += 120 * SECOND;
    assert_true(check("t/a") && holds("t/a"));
}

static void one_certain_object_proves_its_folder(void **state) {
    (void)state;
    assert_true(check("t/p/b t/q/a"));
    begin("t/p/a", false);
    assert_true(lists("prefix=t/&delimiter=/"));
    assert_false(lists("prefix=t/p/&delimiter=/"));
    write_key("t/p/b", WRITE_DELETED);
    assert_false(lists("prefix=t/&delimiter=/"));
    end("t/p/a", false, WRITE_REFUSED);
    assert_true(lists("prefix=t/&delimiter=/"));
}

static void memory_is_bounded_by_giving_up_the_last_keys(void **state) {
    (void)state;
    assert_true(check("t/z"));
    struct arena arena = {0};
    for (unsigned n = 0; n < 10000; n++)
        write_key(arena_printf(&arena, "t/%05u", n), WRITE_STORED);
    arena_free(&arena);
    assert_in_range(namespace_stats(space).bytes, MIB / 2, MIB);
    assert_true(holds("t/00000") && is_in_doubt("t/09999") && is_in_doubt("t/z"));
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(only_what_has_been_loaded_is_known),
        TEST(writes_outweigh_a_page_that_was_under_way),
        TEST(only_deletes_may_overlap),
        TEST(a_lost_write_stays_in_doubt_while_it_may_land),
        TEST(one_certain_object_proves_its_folder),
        TEST(memory_is_bounded_by_giving_up_the_last_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
