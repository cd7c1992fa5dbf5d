/* cmocka with its prerequisites, and the helpers that every unit test uses. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "base/err.h"
#include "base/text.h"

/* Fails with the error's message unless `ok`. */
#define assert_ok(ok, err)                                                                         \
    do {                                                                                           \
        if (!(ok))                                                                                 \
            check_fail(__FILE__, __LINE__, (err)->msg);                                            \
    } while (0)

_Noreturn void check_fail(const char *file, int line, const char *message);

void assert_bytes(struct bytes actual, const char *expected);

/* The error has this kind, and its message contains `words`. */
void assert_err(const struct err *err, enum err_kind kind, const char *words);

/* The path of `name` among the real files ($KEYHOLE_TEST_DATA), valid until the next call.
 * Without them the test is skipped, or fails if $CI is set. */
const char *data_path(const char *name);

/* Appends a whole file to `out`, or fails the test. */
void read_file(const char *path, struct text *out);
