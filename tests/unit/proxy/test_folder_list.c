/* A folder's listing is whole or it fails: one that is short would hide commits. */
#include "tests/unit/support/check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proxy/origin/folder_list.h"

enum { NOBODY = 65534 };

static char path[64];
static struct folder_root root;

static int make_folder(void **state) {
    (void)state;
    snprintf(path, sizeof path, "/tmp/keyhole-folder-XXXXXX");
    struct err err = {0};
    assert_non_null(mkdtemp(path));
    assert_int_equal(chmod(path, 0755), 0);
    assert_ok(folder_root_open(&root, path, &err), &err);
    umask(022);
    return mkdirat(root.fd, "lake", 0755) || mkdirat(root.fd, "lake/t", 0755) ||
           mknodat(root.fd, "lake/t/file", S_IFREG, 0) || symlinkat("file", root.fd, "lake/t/link");
}

static int remove_folder(void **state) {
    (void)state;
    bool failed = fchmodat(root.fd, "lake/t", 0755, 0) || unlinkat(root.fd, "lake/t/link", 0) ||
                  unlinkat(root.fd, "lake/t/file", 0) ||
                  unlinkat(root.fd, "lake/t", AT_REMOVEDIR) ||
                  unlinkat(root.fd, "lake", AT_REMOVEDIR) || rmdir(path);
    folder_root_close(&root);
    return failed;
}

/* How many keys are listed, or -1. Permissions do not bind root, who lists as someone else. */
static int count_keys(struct err *err) {
    struct text page = {0};
    err_clear(err);
    setfsuid(geteuid() == 0 ? NOBODY : geteuid());
    bool ok = folder_list_objects(&root, "lake", &(struct params){0}, &page, err);
    setfsuid(geteuid());
    int count = 0;
    for (const char *at = text_str(&page); (at = strstr(at, "<Key>")); at++)
        count++;
    text_free(&page);
    return ok ? count : -1;
}

static void a_file_that_may_not_be_read_is_listed_under_each_name(void **state) {
    (void)state;
    struct err err;
    assert_int_equal(count_keys(&err), 2);
}

static void a_folder_that_may_not_be_read_or_searched_is_a_refusal(void **state) {
    (void)state;
    const mode_t modes[] = {0111, 0444};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct err err;
        assert_int_equal(fchmodat(root.fd, "lake/t", modes[i], 0), 0);
        assert_int_equal(count_keys(&err), -1);
        assert_err(&err, ERR_DENIED, "cannot list lake/t/");
    }
}

static void a_lack_of_descriptors_never_shortens_a_listing(void **state) {
    (void)state;
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    struct err err;
    int count = -1;
    for (rlim_t limit = 0; count < 0 && limit < before.rlim_cur; limit++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, before.rlim_max});
        count = count_keys(&err);
        setrlimit(RLIMIT_NOFILE, &before);
        assert_int_equal(err.kind, count < 0 ? ERR_ORIGIN : ERR_NONE);
    }
    assert_int_equal(count, 2);
}

#define with_folder(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        with_folder(a_file_that_may_not_be_read_is_listed_under_each_name),
        with_folder(a_folder_that_may_not_be_read_or_searched_is_a_refusal),
        with_folder(a_lack_of_descriptors_never_shortens_a_listing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
