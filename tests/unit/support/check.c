#include "tests/unit/support/check.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void check_fail(const char *file, int line, const char *message) {
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void assert_bytes(struct bytes actual, const char *expected) {
    if (!bytes_is(actual, expected))
        fail_msg("got \"%.*s\", expected \"%s\"", BYTES_ARG(actual), expected);
}

void assert_err(const struct err *err, enum err_kind kind, const char *words) {
    if (err->kind != kind || !strstr(err->msg, words))
        fail_msg("got error %d \"%s\", expected %d with \"%s\"", err->kind, err->msg, kind, words);
}

const char *data_path(const char *name) {
    static char path[PATH_MAX];
    const char *folder = getenv("KEYHOLE_TEST_DATA");
    if (!folder)
        folder = DEFAULT_DATA_DIR;
    if (access(folder, R_OK) != 0) {
        if (getenv("CI"))
            fail_msg("CI needs the real files in %s", folder);
        print_message("skipped: no real files in %s\n", folder);
        skip();
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void read_file(const char *path, struct text *out) {
    FILE *file = fopen(path, "rb");
    if (!file)
        check_fail(__FILE__, __LINE__, path);
    char chunk[65536];
    for (size_t n; (n = fread(chunk, 1, sizeof chunk, file)) > 0;)
        text_put(out, bytes_of(chunk, n));
    fclose(file);
    assert_false(out->failed);
}
