/* SigV4 in headers and in queries. The input is a target, then lines of `name:value`. */
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/auth_fixture.h"

#define HOST "host:examplebucket.s3.amazonaws.com\n"

/* The two examples in AWS's guide. */
void fuzz_seeds(void) {
    seed(BYTES(
        "/test.txt" PART HOST "range:bytes=0-9\nx-amz-date:" EXAMPLE_DATE
        "\nx-amz-content-sha256:" SIGV4_EMPTY_PAYLOAD "\nauthorization:" //
        EXAMPLE_AUTHORIZATION("host;range;x-amz-content-sha256;x-amz-date",
                              "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41")));
    seed(BYTES("/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" EXAMPLE_KEY_ID
               "%2F20130524%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Date=" EXAMPLE_DATE
               "&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&X-Amz-Signature="
               "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404" PART HOST));
}

void fuzz_one(struct bytes input) {
    static void *state;
    if (!state)
        auth_setup(&state);
    struct auth_fixture *f = state;
    const char *target = take_string(&input);
    auth_request(f, "GET", target, take_string(&input));

    /* The fuzzer has no secret, so it can get in only with what the examples signed. */
    if (verify_request(f->signer, f->clients, &f->request, EXAMPLE_TIME, &f->err)) {
        require(bytes_is(f->request.path, "/test.txt"));
        for (size_t i = 0; i < f->query.count; i++)
            require(bytes_starts_with(f->query.items[i].name, BYTES("X-Amz-")));
    } else {
        require(f->err.status == 400 || f->err.status == 403);
    }
    arena_free(&f->arena);
}
