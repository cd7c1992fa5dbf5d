#include "tests/unit/support/check.h"

#include <math.h>

#include "meter/prices.h"

/* The break-even holes that follow from the providers' list prices, in KiB. */
static void presets_give_the_known_break_even_holes(void **state) {
    (void)state;
    static const struct {
        const char *name;
        double kib;
    } cases[] = {
        {"s3-cross-region", 21}, {"S3-NAT", 9.3}, {"s3-internet", 4.7}, {"s3-express", 52}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct prices prices;
        struct coalesce_rule rule = {0};
        struct err err = {0};
        assert_ok(prices_load(cases[i].name, &prices, &err), &err);
        prices_apply(&prices, &rule);
        assert_true(fabs(rule.usd_per_call / rule.usd_per_byte / 1024 / cases[i].kib - 1) < 0.01);
    }
}

static void files_as_people_save_them_give_the_same_prices(void **state) {
    (void)state;
    static const char *const files[] = {
        "get_per_1000=0.0004\nlist_per_1000=0.005\nper_gb=0.09",
        ("\xef\xbb\xbf# ours\r\n\r\n[Prices]\r\n  GET_PER_1000 = $0.0004 ; a = b\r\n"
         "  List_Per_1000: .005 USD\r\nper_gb = \"$ 0.09\" # egress\r\n"),
        "per_gb = 0,09\rget_per_1000 = 4e-4\rlist_per_1000 = 0.005$\r",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct prices prices;
        struct err err = {0};
        assert_ok(prices_parse(bytes_str(files[i]), &prices, &err), &err);
        assert_true(prices.get_per_1000 == 0.0004 && prices.list_per_1000 == 0.005);
        assert_true(prices.per_gb == 0.09 && prices.client_per_gb == 0);
    }
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\nper_tb = 1", "line 2: \"per_tb\" is not a price"},
        {"per_gb = 1,000", "line 1: \"1,000\" is not a price"},
        {"per_gb = -1", "line 1"},
        {"per_gb = nan", "line 1"},
        {"per_gb = 1e999", "line 1"},
        {"per_gb = 9 cents", "line 1"},
        {"per_gb =", "line 1"},
        {"per_gb = 1\nPER_GB = 2", "line 2: per_gb is set twice"},
        {"per_gb = 1\nget_per_1000 = 1", "list_per_1000 is missing"},
    };
    struct prices prices;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct err err = {0};
        assert_false(prices_parse(bytes_str(cases[i][0]), &prices, &err));
        assert_err(&err, ERR_INVALID, cases[i][1]);
    }
    struct err err = {0};
    assert_false(prices_load("s3-standrad", &prices, &err));
    assert_err(&err, ERR_INVALID, "one of s3-standard, s3-cross-region");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_give_the_known_break_even_holes),
        cmocka_unit_test(files_as_people_save_them_give_the_same_prices),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
