#include <regex.h>

#include "tests/unit/support/auth_fixture.h"
#include "tests/unit/support/check.h"

#define KEYS "aws_access_key_id = id\naws_secret_access_key = hunter2\n"

static struct clients *loaded;

static int unload(void **state) {
    (void)state;
    shared_release(loaded ? &loaded->shared : NULL);
    loaded = NULL;
    return 0;
}

/* The client whose key is "id", valid until the next call. */
static const struct client *load(struct bytes content) {
    struct err err = {0};
    unload(NULL);
    assert_ok((loaded = clients_from(content, &err)), &err);
    const struct client *client = clients_find(loaded, BYTES("id"));
    assert_non_null(client);
    return client;
}

static bool reads(const struct client *client, const char *bucket, const char *key) {
    return client_may_read(client, bucket, key, &(struct err){0});
}

static bool lists(const struct client *client, const char *bucket, const char *prefix) {
    return client_may_list(client, bucket, prefix, &(struct err){0});
}

static void scopes_end_at_slashes(void **state) {
    (void)state;
    const struct client *c = load(BYTES("[a]\n" KEYS "allow = lake/t, logs\nwrite = out/x/"));
    assert_true(reads(c, "lake", "t") && reads(c, "lake", "t/") && reads(c, "lake", "t//a..b/.c"));
    assert_false(reads(c, "lake", "t2") || reads(c, "lake", "") || reads(c, "lake", "/t/a"));
    assert_true(reads(c, "logs", "a") && lists(c, "logs", "") && lists(c, "logs", NULL));
    assert_false(reads(c, "logs2", "a") || reads(c, "lak", "e/t") || reads(c, "Lake", "t"));
    assert_true(lists(c, "lake", "t/") && lists(c, "lake", "t/.hood"));
    assert_false(lists(c, "lake", "t") || lists(c, "lake", "") || lists(c, "lake", "t/../"));
    assert_false(reads(c, "lake", "t/../u") || reads(c, "lake", "t/./a") ||
                 reads(c, "lake", "t/.."));
    assert_false(reads(c, "lake", "t/..\\u"));

    assert_true(client_may_write(c, "out", "x/a", &(struct err){0}));
    assert_false(client_may_write(c, "out", "x/../a", &(struct err){0}));
    assert_false(client_may_write(c, "lake", "t/a", &(struct err){0}) || reads(c, "out", "x/a"));
    assert_true(client_sees_bucket(c, "lake") && client_sees_bucket(c, "out"));
    assert_false(client_sees_bucket(c, "other"));

    assert_true(reads(load(BYTES("[a]\n" KEYS "allow = *")), "any", "thing"));
    assert_false(reads(load(BYTES("[a]\n" KEYS "allow =")), "any", "thing"));
    assert_true(reads(NULL, "any", "../thing"));
}

static void reads_the_file_however_it_was_typed(void **state) {
    static const char *const files[] = {
        "\xef\xbb\xbf[a]\r\naws_access_key_id=id\r\naws_secret_access_key=hunter2\r\nallow=b/x,c/y",
        "[a]\raws_access_key_id=id\raws_secret_access_key=hunter2\rallow=b/x,c/y\r",
        "# who\n\n [ a ] ; first\n\tAWS_Access_Key_ID: id # ours\n\taws_secret_access_key = "
        "'hunter2' ; old\n\tAllow = b/x, c/y,  # d/z, e\n",
        "[a]\n" KEYS "region = eu-west-1\nallow =\n  s3://b/x/*\n  # d/z\n\n  s3a://c/y/ ; d/z\n",
        "[a]\n" KEYS "allow = \"b/x\"\nallow = /c/y\n",
        "[a]\naws_access_key_id\u00a0=\u00a0id\u200b\naws_secret_access_key=hunter2\u00a0\nallow=b/"
        "x,c/y",
        "[a]\n" KEYS "allow = b/x; c/y;\n",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const struct client *c = load(bytes_str(files[i]));
        assert_string_equal(client_name(c), "a");
        assert_string_equal(client_secret(c), "hunter2");
        assert_true(reads(c, "b", "x/1") && reads(c, "c", "y/1"));
        assert_false(reads(c, "b", "y") || reads(c, "d", "z") || reads(c, "e", "z"));
    }
}

static void keeps_long_and_awkward_values_whole(void **state) {
    (void)state;
    struct text file = {0};
    text_printf(&file, "[%0150d]\naws_access_key_id=id\naws_secret_access_key=a;b#c=d:%0300d\n", 1,
                2);
    text_puts(&file, "allow = \"b/x, y #1;\", b/dt=1/h:2, b/my table");
    for (int i = 0; i < 1000; i++)
        text_printf(&file, ", lake/table-%d", i);
    const struct client *c = load(text_bytes(&file));
    assert_int_equal(strlen(client_name(c)), 150);
    assert_int_equal(strlen(client_secret(c)), 308);
    assert_true(reads(c, "b", "x, y #1;/a") && reads(c, "b", "dt=1/h:2/a"));
    assert_true(reads(c, "b", "my table/a") && reads(c, "lake", "table-999/a"));
    assert_false(reads(c, "b", "x/a") || reads(c, "b", "my/a") || reads(c, "lake", "table-1000"));
    text_free(&file);
}

static void errors_name_the_line_and_hide_the_secret(void **state) {
    static const char *const cases[][2] = {
        {"# nobody\n", "has no clients"},
        {KEYS, "line 1: put a [name]"},
        {"[a\n" KEYS, "line 1: expected [name]"},
        {"[a]\naws_secret_access_key hunter2\n", "line 2: expected"},
        {"[a]\nhunter2==\n", "line 2: unknown setting"},
        {"[a]\n" KEYS "allow = *\ndeny = b/x", "line 5: unknown setting"},
        {"\n[a]\n" KEYS, "line 2: client \"a\" needs allow"},
        {"[a]\nallow = *\naws_access_key_id = id", "needs aws_secret_access_key"},
        {"[a]\naws_secret_access_key =\n", "line 2: aws_secret_access_key is empty"},
        {"[a]\n" KEYS "  allow = *", "line 4: remove the indentation"},
        {"[a]\nallow = b\n  aws_secret_access_key = hunter2", "line 3: scope 1: does not start"},
        {"[a]\n" KEYS KEYS, "line 4: remove this repeat"},
        {"[a]\n" KEYS "allow=*\n[b]\n" KEYS "allow=*",
         "line 5: client \"b\" has the access key id"},
        {"[a]\n" KEYS "allow=*\n[a]\nallow=*", "line 5: client \"a\" is on line 1 too"},
        {"[a]\n" KEYS "allow = b, c/t*", "line 4: scope 2: is a pattern"},
        {"[a]\n" KEYS "allow = b/../c", "has a . or .."},
        {"[a]\n" KEYS "allow = b/x;c", "has a semicolon"},
        {"[a]\n" KEYS "allow = s3://", "bucket name"},
        {"[a]\n" KEYS "allow = /*", "is a pattern"},
        {"[a]\n" KEYS "allow = \"b/x, c/y\"", "a comma inside quotes"},
        {"[a]\n" KEYS "allow = \"b/x", "closing quote"},
        {"[a]\n" KEYS "allow = b/caf\xe9", "save the file as UTF-8"},
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct err err = {0};
        assert_null(clients_from(bytes_str(cases[i][0]), &err));
        assert_err(&err, ERR_INVALID, cases[i][1]);
        assert_null(strstr(err.msg, "hunter2"));
    }
    struct err err = {0};
    assert_null(clients_from(BYTES("[a]\n" KEYS "allow = b\0/x"), &err));
    assert_err(&err, ERR_INVALID, "line 4");
}

static void dot_segments_are_those_that_a_regular_expression_finds(void **state) {
    (void)state;
    enum { LENGTH = 6 };
    regex_t pattern;
    assert_int_equal(regcomp(&pattern, "(^|[/\\])[.][.]?([/\\]|$)", REG_EXTENDED | REG_NOSUB), 0);
    for (unsigned choice = 0; choice < 1 << 2 * LENGTH; choice++) {
        char path[LENGTH + 1] = "";
        for (unsigned i = 0; i < LENGTH; i++) {
            path[i] = "./\\a"[choice >> 2 * i & 3];
            assert_int_equal(has_dot_segment(bytes_str(path)),
                             regexec(&pattern, path, 0, NULL, 0) == 0);
        }
    }
    regfree(&pattern);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dot_segments_are_those_that_a_regular_expression_finds),
        cmocka_unit_test(scopes_end_at_slashes),
        cmocka_unit_test(reads_the_file_however_it_was_typed),
        cmocka_unit_test(keeps_long_and_awkward_values_whole),
        cmocka_unit_test(errors_name_the_line_and_hide_the_secret),
    };
    return cmocka_run_group_tests(tests, NULL, unload);
}
