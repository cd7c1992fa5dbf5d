/* Request bodies, plain and aws-chunked. The input is lines of `name:value`, then the body. There
 * is no client, so chunks are parsed whatever their signatures. */
#include "proxy/auth/payload.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/auth_fixture.h"

#define HASH "x-amz-content-sha256:"
#define SIGNATURE ";chunk-signature=" SIGV4_EMPTY_PAYLOAD "\r\n"
#define NINE_BYTES "x-amz-decoded-content-length:9\ncontent-encoding:aws-chunked\n"

void fuzz_seeds(void) {
    seed(BYTES(HASH SIGV4_EMPTY_PAYLOAD "\ncontent-length:0" PART));
    seed(BYTES(HASH SIGV4_UNSIGNED_PAYLOAD "\ncontent-length:3" PART "abc"));
    seed(BYTES(NINE_BYTES HASH "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" PART "5" SIGNATURE
                               "12345\r\n4" SIGNATURE "6789\r\n0" SIGNATURE "\r\n"));
    seed(BYTES(NINE_BYTES HASH SIGV4_UNSIGNED_CHUNKS
               "\nx-amz-trailer:x-amz-checksum-crc32" PART
               "9\r\n123456789\r\n0\r\nx-amz-checksum-crc32:y/Q5Jg==\r\n\r\n"));
    seed(BYTES(NINE_BYTES HASH "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\n"
                               "x-amz-trailer:x-amz-checksum-crc32c" PART "9" SIGNATURE
                               "123456789\r\n0" SIGNATURE "x-amz-checksum-crc32c:AAAAAA==\r\n"
                               "x-amz-trailer-signature:" SIGV4_EMPTY_PAYLOAD "\r\n\r\n"));
}

static bool receive(struct auth_fixture *f, struct bytes wire, size_t piece, struct text *out) {
    struct payload *payload = payload_new(NULL, &f->request, &f->err);
    bool ok = payload != NULL;
    for (; ok && wire.len; wire = bytes_skip(wire, piece))
        ok = payload_feed(payload, bytes_head(wire, piece), out, &f->err);
    ok = ok && payload_finish(payload, &f->err);
    uint64_t size;
    if (ok && payload_size(payload, &size))
        require(out->len == size);
    payload_free(payload);
    return outcome(ok, &f->err);
}

void fuzz_one(struct bytes input) {
    static void *state;
    if (!state)
        auth_setup(&state);
    struct auth_fixture *f = state;
    auth_request(f, "PUT", "/b/k", take_string(&input));

    struct text whole = {0}, cut = {0};
    bool ok = receive(f, input, SIZE_MAX, &whole);
    require(receive(f, input, 1 + input.len % 7, &cut) == ok);
    require(!ok || bytes_equal(text_bytes(&whole), text_bytes(&cut)));
    text_free(&cut);
    text_free(&whole);
    arena_free(&f->arena);
}
