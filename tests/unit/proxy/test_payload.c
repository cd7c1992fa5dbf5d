/* The signed bodies are the two examples in AWS's guide to chunked uploads. */
#include "proxy/auth/payload.h"
#include "tests/unit/support/auth_fixture.h"
#include "tests/unit/support/check.h"

enum { CONTENT_SIZE = 65536 + 1024 };

struct example {
    const char *headers;
    const char *signatures[3];
    const char *trailer;
};

#define CHUNKED_HEADERS                                                                            \
    "host:s3.amazonaws.com\ncontent-encoding:aws-chunked\nx-amz-date:" EXAMPLE_DATE                \
    "\nx-amz-decoded-content-length:66560\nx-amz-storage-class:REDUCED_REDUNDANCY\n"
#define AMZ_NAMES "x-amz-content-sha256;x-amz-date;x-amz-decoded-content-length;x-amz-storage-class"

static const struct example examples[] = {
    {CHUNKED_HEADERS "content-length:66824\n"
                     "x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD\n"
                     "authorization:" EXAMPLE_AUTHORIZATION(
                         "content-encoding;content-length;host;" AMZ_NAMES,
                         "4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9"),
     {"ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
      "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
      "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9"},
     ""},
    {CHUNKED_HEADERS "x-amz-trailer:x-amz-checksum-crc32c\n"
                     "x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\n"
                     "authorization:" EXAMPLE_AUTHORIZATION(
                         "content-encoding;host;" AMZ_NAMES ";x-amz-trailer",
                         "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"),
     {"b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
      "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
      "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992"},
     "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
     "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n"},
};

static const struct client *start_example(struct auth_fixture *f, const struct example *example,
                                          struct text *wire) {
    static const size_t sizes[] = {65536, 1024, 0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        text_printf(wire, "%zx;chunk-signature=%s\r\n", sizes[i], example->signatures[i]);
        for (size_t n = 0; n < sizes[i]; n++)
            text_putc(wire, 'a');
        text_printf(wire, "%s\r\n", sizes[i] ? "" : example->trailer);
    }
    auth_request(f, "PUT", "/examplebucket/chunkObject.txt", example->headers);
    const struct client *client =
        verify_request(f->signer, f->clients, &f->request, EXAMPLE_TIME, &f->err);
    assert_ok(client, &f->err);
    return client;
}

/* The content, or NULL if the body is refused. */
static const char *receive(struct auth_fixture *f, const struct client *client, struct bytes wire,
                           size_t piece) {
    err_clear(&f->err);
    struct text out = {0};
    struct payload *payload = payload_new(client, &f->request, &f->err);
    bool ok = payload != NULL;
    for (; ok && wire.len; wire = bytes_skip(wire, piece))
        ok = payload_feed(payload, bytes_head(wire, piece), &out, &f->err);
    ok = ok && payload_finish(payload, &f->err);
    const char *content = ok ? arena_string(&f->arena, text_bytes(&out)) : NULL;
    payload_free(payload);
    text_free(&out);
    return content;
}

static void decodes_signed_chunks_in_pieces_of_any_size(void **state) {
    static const size_t pieces[] = {1, 2, 87, 4096, SIZE_MAX};
    struct auth_fixture *f = *state;
    for (size_t e = 0; e < COUNT_OF(examples); e++) {
        struct text wire = {0};
        const struct client *client = start_example(f, &examples[e], &wire);
        for (size_t i = 0; i < 2 * COUNT_OF(pieces); i++) {
            const char *content =
                receive(f, i % 2 ? client : NULL, text_bytes(&wire), pieces[i / 2]);
            assert_ok(content, &f->err);
            assert_int_equal(strspn(content, "a"), CONTENT_SIZE);
            assert_int_equal(strlen(content), CONTENT_SIZE);
        }
        text_free(&wire);
    }
}

static void refuses_signed_chunks_that_are_changed_or_cut(void **state) {
    struct auth_fixture *f = *state;
    for (size_t e = 0; e < COUNT_OF(examples); e++) {
        struct text wire = {0};
        const struct client *client = start_example(f, &examples[e], &wire);
        /* Every byte near the framing, and a few in the long chunk. */
        for (size_t at = 0; at<wire.len; at += at> 100 && at < 60000 ? 5950 : 1) {
            wire.ptr[at] ^= 0x40;
            assert_null(receive(f, client, text_bytes(&wire), SIZE_MAX));
            wire.ptr[at] ^= 0x40;
            if (at < wire.len - 2) /* The last line is blank, and says nothing. */
                assert_null(receive(f, client, bytes_of(wire.ptr, at), SIZE_MAX));
        }
        text_free(&wire);
    }
}

/* The usual check values of "123456789", from the CRC catalogue and from sha*sum. */
static void verifies_each_trailing_checksum(void **state) {
    static const char *const checksums[][2] = {
        {"crc32", "y/Q5Jg=="},
        {"crc32c", "4waSgw=="},
        {"crc64nvme", "rosUhgp5mIg="},
        {"sha1", "98O8HYCOBHMq32eZZczDTKeuNEE="},
        {"sha256", "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU="},
    };
    struct auth_fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(checksums); i++) {
        auth_request(f, "PUT", "/b/k",
                     arena_printf(&f->arena,
                                  "x-amz-content-sha256:%s\nx-amz-trailer:x-amz-checksum-%s",
                                  SIGV4_UNSIGNED_CHUNKS, checksums[i][0]));
        char *wire = arena_printf(&f->arena, "9\r\n123456789\r\n0\r\nx-amz-checksum-%s:%s\r\n\r\n",
                                  checksums[i][0], checksums[i][1]);
        assert_ok(receive(f, NULL, bytes_str(wire), 5), &f->err);
        assert_string_equal(receive(f, NULL, bytes_str(wire), SIZE_MAX), "123456789");
        wire[4] = 'x';
        assert_null(receive(f, NULL, bytes_str(wire), SIZE_MAX));
        assert_string_equal(f->err.code, "BadDigest");
    }
}

#define ABC_HASH                                                                                   \
    "x-amz-content-sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad\n"
#define CHUNKS "x-amz-content-sha256:" SIGV4_UNSIGNED_CHUNKS "\n"

static void names_what_is_wrong_with_a_body(void **state) {
    static const char *const cases[][3] = {
        {ABC_HASH, "abd", "not its x-amz-content-sha256"},
        {"content-length:4", "abc", "shorter than the 4 bytes"},
        {"x-amz-content-sha256:abc", "abc", "SHA-256 in hex"},
        {CHUNKS "x-amz-decoded-content-length:2", "3\r\nabc\r\n0\r\n\r\n", "longer than the 2"},
        {CHUNKS "x-amz-decoded-content-length:-1", "", "not a number"},
        {CHUNKS, "2\r\nabc\r\n0\r\n\r\n", "longer than its size"},
        {CHUNKS, "10000000000000003\r\nabc\r\n0\r\n\r\n", "size in hex"},
        {CHUNKS, "3\r\nabc\r\n", "stops before"},
        {CHUNKS, "0\r\nx-amz-acl:public-read\r\n\r\n", "does not announce"},
        {CHUNKS "x-amz-trailer:x-amz-checksum-crc32", "0\r\n\r\n", "stops before"},
        {CHUNKS "x-amz-trailer:x-amz-acl", "", "not a checksum"},
    };
    struct auth_fixture *f = *state;
    auth_request(f, "PUT", "/b/k", ABC_HASH);
    assert_string_equal(receive(f, NULL, BYTES("abc"), 1), "abc");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auth_request(f, "PUT", "/b/k", cases[i][0]);
        assert_null(receive(f, NULL, bytes_str(cases[i][1]), 2));
        assert_err(&f->err, ERR_INVALID, cases[i][2]);
    }
    auth_request(f, "PUT", "/b/k", CHUNKS);
    assert_null(receive(f, NULL, bytes_str(arena_printf(&f->arena, "3;%300s\r\n", "")), 7));
    assert_err(&f->err, ERR_INVALID, "too long");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        auth_test(decodes_signed_chunks_in_pieces_of_any_size),
        auth_test(refuses_signed_chunks_that_are_changed_or_cut),
        auth_test(verifies_each_trailing_checksum),
        auth_test(names_what_is_wrong_with_a_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
