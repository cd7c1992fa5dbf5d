/* Host names at AWS. Nothing is called. The expected names are those that botocore 1.45.8 resolves
 * from the endpoint rules of S3 and STS. */
#include "proxy/auth/profiles.h"
#include "proxy/origin/endpoint.h"
#include "tests/unit/support/check.h"

static const struct aws_variant usual = {0}, fips = {.fips = true},
                                dual_stack = {.dual_stack = true}, both = {true, true};

static void each_partition_and_variant_has_its_hosts(void **state) {
    (void)state;
    const struct {
        const char *region;
        struct aws_variant variant;
        const char *s3, *sts;
    } cases[] = {
        {"eu-west-1", usual, "s3.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com"},
        {"us-east-1", fips, "s3-fips.us-east-1.amazonaws.com", "sts-fips.us-east-1.amazonaws.com"},
        {"eu-west-1", dual_stack, "s3.dualstack.eu-west-1.amazonaws.com", "sts.eu-west-1.api.aws"},
        {"us-east-1", both, "s3-fips.dualstack.us-east-1.amazonaws.com",
         "sts-fips.us-east-1.api.aws"},
        {"cn-north-1", usual, "s3.cn-north-1.amazonaws.com.cn", "sts.cn-north-1.amazonaws.com.cn"},
        {"cn-north-1", dual_stack, "s3.dualstack.cn-north-1.amazonaws.com.cn",
         "sts.cn-north-1.api.amazonwebservices.com.cn"},
        {"eusc-de-east-1", usual, "s3.eusc-de-east-1.amazonaws.eu",
         "sts.eusc-de-east-1.amazonaws.eu"},
        {"us-gov-west-1", fips, "s3-fips.us-gov-west-1.amazonaws.com",
         "sts.us-gov-west-1.amazonaws.com"},
        {"us-gov-west-1", both, "s3-fips.dualstack.us-gov-west-1.amazonaws.com",
         "sts-fips.us-gov-west-1.api.aws"},
        {"us-iso-east-1", usual, "s3.us-iso-east-1.c2s.ic.gov", "sts.us-iso-east-1.c2s.ic.gov"},
        {"us-isob-east-1", dual_stack, "s3.dualstack.us-isob-east-1.sc2s.sgov.gov",
         "sts.us-isob-east-1.api.aws.scloud"},
        {"eu-isoe-west-1", usual, "s3.eu-isoe-west-1.cloud.adc-e.uk",
         "sts.eu-isoe-west-1.cloud.adc-e.uk"},
        {"us-isof-south-1", fips, "s3-fips.us-isof-south-1.csp.hci.ic.gov",
         "sts-fips.us-isof-south-1.csp.hci.ic.gov"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(aws_s3_host(&arena, cases[i].region, cases[i].variant), cases[i].s3);
        assert_string_equal(aws_sts_host(&arena, cases[i].region, cases[i].variant), cases[i].sts);
    }
    arena_free(&arena);
}

static void assert_host_after_move(const char *url, const char *region, struct aws_variant variant,
                                   const char *moved_to, const char *expected) {
    struct endpoint endpoint;
    struct arena arena = {0};
    struct err err = {0};
    assert_ok(endpoint_init(&endpoint, url, region, variant, NULL, &err), &err);
    assert_true(endpoint_move_bucket(&endpoint, "lake", moved_to));
    const struct origin_request request = {.bucket = "lake", .key = "a"};
    assert_string_equal(endpoint_address(&endpoint, &request, &arena).host, expected);
    arena_free(&arena);
    endpoint_free(&endpoint);
}

static void a_bucket_in_another_region_keeps_the_variant_and_a_given_host_stays(void **state) {
    (void)state;
    assert_host_after_move(NULL, "us-east-1", both, "us-west-2",
                           "lake.s3-fips.dualstack.us-west-2.amazonaws.com");
    assert_host_after_move("https://s3.us-iso-east-1.c2s.ic.gov", "us-iso-east-1", usual,
                           "us-iso-west-1", "lake.s3.us-iso-west-1.c2s.ic.gov");
    assert_host_after_move("http://127.0.0.1:9000", "us-east-1", fips, "us-west-2",
                           "127.0.0.1:9000");
}

static void the_variables_choose_the_variant(void **state) {
    (void)state;
    struct profiles profiles = {.current = "default"};
    setenv("AWS_USE_FIPS_ENDPOINT", "True", 1);
    setenv("AWS_USE_DUALSTACK_ENDPOINT", "false", 1);
    assert_true(profiles_variant(&profiles).fips && !profiles_variant(&profiles).dual_stack);
    setenv("AWS_USE_DUALSTACK_ENDPOINT", "true", 1);
    assert_true(profiles_variant(&profiles).dual_stack);
    profiles_free(&profiles);
}

static void assert_refused(const char *url, const char *region, struct aws_variant variant,
                           const char *words) {
    struct endpoint endpoint;
    struct err err = {0};
    assert_false(endpoint_init(&endpoint, url, region, variant, NULL, &err));
    assert_err(&err, ERR_INVALID, words);
    endpoint_free(&endpoint);
}

static void endpoints_that_keyhole_cannot_use_are_refused_by_name(void **state) {
    (void)state;
    assert_refused(NULL, "cn-north-1", fips, "no FIPS endpoint");
    assert_refused("https://s3express-use1-az4.us-east-1.amazonaws.com", "us-east-1", usual,
                   "S3 Express");
    assert_refused("https://trips-123456789012.s3-accesspoint.us-east-1.amazonaws.com", "us-east-1",
                   usual, "alias");
}

static void a_directory_bucket_is_refused_only_at_aws(void **state) {
    (void)state;
    struct endpoint aws, other;
    struct err err = {0};
    assert_ok(endpoint_init(&aws, NULL, "us-east-1", usual, NULL, &err), &err);
    assert_ok(endpoint_init(&other, "http://127.0.0.1:9000", "us-east-1", usual, NULL, &err), &err);
    assert_ok(endpoint_check_bucket(&other, "lake--use1-az4--x-s3", &err), &err);
    assert_ok(endpoint_check_bucket(&aws, "trips-abcdef-s3alias", &err), &err);
    assert_false(endpoint_check_bucket(&aws, "lake--use1-az4--x-s3", &err));
    assert_err(&err, ERR_REFUSED, "S3 Express");
    endpoint_free(&aws);
    endpoint_free(&other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_partition_and_variant_has_its_hosts),
        cmocka_unit_test(a_bucket_in_another_region_keeps_the_variant_and_a_given_host_stays),
        cmocka_unit_test(the_variables_choose_the_variant),
        cmocka_unit_test(endpoints_that_keyhole_cannot_use_are_refused_by_name),
        cmocka_unit_test(a_directory_bucket_is_refused_only_at_aws),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
