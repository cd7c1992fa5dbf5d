/* The expected buckets, of 997, are what BucketIdentifier gives in Hudi 0.15.0 and 1.2.0. */
#include "lake/hudi/bucket.h"
#include "tests/unit/support/check.h"

static void expect(size_t field_count, const char *key, uint32_t in_0_15, uint32_t in_1_2) {
    struct bytes fields[] = {BYTES("id"), BYTES("n")};
    struct table_config config = {.key_fields = {.items = fields, .count = field_count}};
    struct key_buckets buckets = buckets_of_key(&config, bytes_str(key), 997);
    assert_int_equal(buckets.either[0], in_0_15);
    assert_int_equal(buckets.either[1], in_1_2);
}

static void hashes_keys_as_hudi_does(void **state) {
    (void)state;
    expect(1, "k1", 406, 406);
    expect(1, "é😀", 849, 849);
    expect(1, "a,b", 992, 992);
    expect(1, "id:5", 84, 742);
    expect(2, "id:k7,n:1", 857, 857);
    expect(2, "id:é,n:-12", 157, 157);
}

static void a_key_that_splits_in_doubt_may_be_anywhere(void **state) {
    (void)state;
    expect(2, "id:2024-01-01 10:00,n:1", ANY_BUCKET, ANY_BUCKET);
    expect(2, "id:__empty__,n:1", ANY_BUCKET, ANY_BUCKET);
    expect(2, "id:a,b,n:1", ANY_BUCKET, ANY_BUCKET);
    expect(1, "10:00", ANY_BUCKET, ANY_BUCKET);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_keys_as_hudi_does),
        cmocka_unit_test(a_key_that_splits_in_doubt_may_be_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
