/* Keys as a POST has them, and as --keys reads them. The input is a column's name, or nothing for
 * a plain list, and then the list. */
#include <sys/mman.h>
#include <unistd.h>

#include "cli/key_list.h"
#include "proxy/query/keys.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES(PART "\xef\xbb\xbfk1\r\n\r\n k2\rk1\n"));
    seed(BYTES(PART "\xff\xfek\0001\0\r\0\n\0\x3d\xd8\x00\xde"));
    seed(BYTES(PART "{\"keys\":[\"b\",\"a\\u0000\"],\"prefixes\":[\"a\",\"ab\",\"\\u00e9\"]}"));
    seed(BYTES("id" PART "sep=;\r\ntitle\r\nn;ID\r\n1;\"a \"\"b\"\"\r\nc\"\r\n2; d \r\n3;\r\n"));
    seed(BYTES("2" PART "1,a,x\n2,\"b,c\",y\n"));
}

static void read_as_body(struct bytes body) {
    struct store store = {.budget = scratch.budget, .work_left = UINT64_MAX};
    struct question question = {.params = &(struct params){0},
                                .body = body,
                                .has_body = true,
                                .body_is_json = bytes_starts_with(body, BYTES("{"))};
    struct selector selector = selector_empty(store.budget);
    struct err err = {0};
    if (outcome(selector_from_question(&selector, &store, &question, &err), &err)) {
        for (size_t i = 0; i < selector.keys.count; i++)
            require(selector_find_key_after(&selector, selector.keys.count / 2,
                                            selector.keys.items[i]) == i);
        for (size_t i = 0; i < selector.ranges.count; i++)
            require(selector_matches(&selector, selector.ranges.items[i].from));
    }
    selector_free(&selector);
}

static void read_as_file(struct bytes content, const char *column) {
    int fd = memfd_create("keys", 0);
    require(write(fd, content.ptr, content.len) == (ssize_t)content.len);
    struct key_list list = {arena_printf(&scratch, "/proc/self/fd/%d", fd), column};
    struct params keys = {0};
    struct err err = {0};
    if (outcome(key_list_read(&list, "key", &keys, &scratch, &err), &err))
        for (size_t i = 0; i < keys.count; i++)
            require(keys.items[i].value.len > 0);
    close(fd);
}

void fuzz_one(struct bytes input) {
    const char *column = take_string(&input);
    read_as_file(input, *column ? column : NULL);
    if (!*column)
        read_as_body(input);
}
