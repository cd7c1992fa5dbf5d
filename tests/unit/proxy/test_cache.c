#include "tests/unit/support/check.h"

#include <pthread.h>

#include "proxy/fetch/cache.h"
#include "tests/unit/support/dice.h"

enum { LIMIT = 256 * 1024, VALUE_SIZE = 2000 }; /* Room for some 110 values. */

static struct budget budget = {.limit = GIB};

static int make_cache(void **state) {
    *state = cache_new(LIMIT, &(struct err){0});
    return *state == NULL;
}

static int free_cache(void **state) {
    cache_free(*state);
    return budget.used != 0;
}

/* A value starts with its stamp, which is not 0. */
static void put(struct cache *cache, unsigned key, unsigned stamp, size_t size,
                enum retention retention) {
    struct buf *buf = buf_new(sizeof stamp + size, &budget, &(struct err){0});
    memcpy(buf->data, &stamp, sizeof stamp);
    cache_put(cache, bytes_of(&key, sizeof key), &buf->shared, retention);
    buf_release(buf);
}

static unsigned get(struct cache *cache, unsigned key) {
    struct buf *buf = (struct buf *)cache_get(cache, bytes_of(&key, sizeof key));
    unsigned stamp = 0;
    if (buf)
        memcpy(&stamp, buf->data, sizeof stamp);
    buf_release(buf);
    return stamp;
}

static unsigned count_held(struct cache *cache, unsigned first, unsigned end) {
    unsigned held = 0;
    for (unsigned key = first; key < end; key++)
        held += cache_has(cache, bytes_of(&key, sizeof key));
    return held;
}

/* Reads through the cache, as a request does. */
static void read_keys(struct cache *cache, unsigned first, unsigned end, enum retention retention) {
    for (unsigned key = first; key < end; key++)
        if (!get(cache, key))
            put(cache, key, 1, VALUE_SIZE, retention);
}

static void gives_the_latest_value_or_none_and_keeps_its_limit(void **state) {
    enum { KEYS = 200, STEPS = 20000 };
    struct cache *cache = *state;
    unsigned latest[KEYS] = {0}, hits = 0, misses = 0;
    struct dice dice = {1};
    for (unsigned step = 1; step <= STEPS; step++) {
        unsigned key = dice_roll(&dice, KEYS), action = dice_roll(&dice, 100);
        if (action < 50) {
            unsigned stamp = get(cache, key);
            assert_true(stamp == 0 || stamp == latest[key]);
            *(stamp ? &hits : &misses) += 1;
        } else if (action < 95) {
            put(cache, key, latest[key] = step, dice_roll(&dice, 3 * VALUE_SIZE), action % 2);
            assert_int_equal(count_held(cache, key, key + 1), 1);
        } else if (action < 99) {
            cache_remove(cache, bytes_of(&key, sizeof key));
            latest[key] = 0;
        } else { /* Too large to keep, yet it ends the old value. */
            put(cache, key, step, LIMIT, RETAIN_EAGERLY);
            latest[key] = 0;
        }
        assert_true(cache_stats(cache).bytes <= LIMIT);
        assert_int_equal(budget.used, 0);
    }
    struct cache_stats stats = cache_stats(cache);
    assert_int_equal(stats.items, count_held(cache, 0, KEYS));
    assert_true(stats.hits == hits && stats.misses == misses);
    assert_true(hits > STEPS / 10 && stats.evictions > STEPS / 10);
}

static void an_evicted_value_in_use_is_charged_again(void **state) {
    unsigned key = 0;
    put(*state, key, 7, VALUE_SIZE, RETAIN_IF_REUSED);
    struct shared *value = cache_get(*state, bytes_of(&key, sizeof key));
    assert_int_equal(budget.used, 0);
    cache_remove(*state, bytes_of(&key, sizeof key));
    assert_int_equal(budget.used, value->cost);
    shared_release(value);
}

static void a_scan_leaves_indexes_and_hot_data_alone(void **state) {
    read_keys(*state, 0, 30, RETAIN_EAGERLY);
    read_keys(*state, 30, 70, RETAIN_IF_REUSED);
    read_keys(*state, 30, 70, RETAIN_IF_REUSED);
    read_keys(*state, 1000, 6000, RETAIN_IF_REUSED);
    assert_int_equal(count_held(*state, 0, 70), 70);
}

static void a_new_working_set_displaces_the_old_one(void **state) {
    for (int round = 0; round < 4; round++)
        read_keys(*state, 0, 100, RETAIN_IF_REUSED);
    for (int round = 0; round < 6; round++)
        read_keys(*state, 1000, 1060, RETAIN_IF_REUSED);
    assert_in_range(count_held(*state, 1000, 1060), 55, 60); /* Some ghosts collide. */
}

static void a_limit_of_zero_keeps_nothing(void **state) {
    (void)state;
    struct cache *cache = cache_new(0, &(struct err){0});
    put(cache, 0, 1, 0, RETAIN_EAGERLY);
    assert_int_equal(get(cache, 0), 0);
    cache_free(cache);
}

struct user {
    pthread_t thread;
    struct cache *cache;
    struct dice dice;
    unsigned wrong;
};

static void *use_cache(void *context) {
    struct user *user = context;
    for (unsigned step = 0; step < 10000; step++) {
        unsigned key = 1 + dice_roll(&user->dice, 300), stamp = get(user->cache, key);
        user->wrong += stamp != 0 && stamp != key;
        if (stamp == 0 || step % 16 == 0)
            put(user->cache, key, key, VALUE_SIZE, step % 2);
    }
    return NULL;
}

static void threads_share_it(void **state) {
    struct user users[4];
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        users[i] = (struct user){.cache = *state, .dice = {i}};
        assert_int_equal(pthread_create(&users[i].thread, NULL, use_cache, &users[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(users); i++)
        pthread_join(users[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(users); i++)
        assert_int_equal(users[i].wrong, 0);
    assert_in_range(cache_stats(*state).bytes, LIMIT / 2, LIMIT);
}

#define cache_test(function) cmocka_unit_test_setup_teardown(function, make_cache, free_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        cache_test(gives_the_latest_value_or_none_and_keeps_its_limit),
        cache_test(an_evicted_value_in_use_is_charged_again),
        cache_test(a_scan_leaves_indexes_and_hot_data_alone),
        cache_test(a_new_working_set_displaces_the_old_one),
        cache_test(a_limit_of_zero_keeps_nothing),
        cache_test(threads_share_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
