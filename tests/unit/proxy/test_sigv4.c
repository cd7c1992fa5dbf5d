#include <openssl/hmac.h>
#include <stdio.h>

#include "tests/unit/support/auth_fixture.h"
#include "tests/unit/support/check.h"

#define COMMON_HEADERS                                                                             \
    "x-amz-date:" EXAMPLE_DATE                                                                     \
    "\nhost:examplebucket.s3.amazonaws.com\nx-amz-content-sha256:" SIGV4_EMPTY_PAYLOAD "\n"
#define RANGE_SIGNATURE "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"
#define RANGE_AUTHORIZATION                                                                        \
    EXAMPLE_AUTHORIZATION("host;range;x-amz-content-sha256;x-amz-date", RANGE_SIGNATURE)
#define RANGE_HEADERS COMMON_HEADERS "range:bytes=0-9\nauthorization:" RANGE_AUTHORIZATION "\n"
#define PRESIGNED_HOST "host:examplebucket.s3.amazonaws.com\n"
#define PRESIGNED                                                                                  \
    "/test.txt?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" EXAMPLE_KEY_ID                  \
    "%2F20130524%2Fus-east-1%2Fs3%2Faws4_request&X-Amz-Date=" EXAMPLE_DATE                         \
    "&X-Amz-Expires=86400&X-Amz-SignedHeaders=host&X-Amz-Signature="                               \
    "aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"
#define AWKWARD_SIGNATURE "dae57e5b63ff3411eab5a59b677d0a14200d995a8eec965fa9531c682d6a7b32"

static struct signable signable(const struct auth_fixture *f) {
    return (struct signable){.method = f->request.method,
                             .path = f->request.path,
                             .query = &f->query,
                             .headers = &f->headers,
                             .payload_hash = params_get(&f->headers, "x-amz-content-sha256"),
                             .amz_date = EXAMPLE_DATE,
                             .region = "us-east-1"};
}

static struct hex_digest sign(struct auth_fixture *f, const char *secret) {
    struct signable request = signable(f);
    struct hex_digest signature;
    assert_ok(sigv4_signature(f->signer, secret, &request, &signature, &f->err), &f->err);
    return signature;
}

static void a_reused_hmac_agrees_with_a_fresh_one(void **state) {
    (void)state;
    uint8_t noise[200];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)(i * 37 + 11);
    struct hmac hmac = {0};
    struct err err = {0};
    for (size_t length = 0; length <= sizeof noise; length++) {
        struct bytes message = bytes_of(noise + length, sizeof noise - length);
        struct hash reused, fresh;
        assert_ok(hmac_of(&hmac, bytes_of(noise, length), message, &reused, &err), &err);
        assert_non_null(
            HMAC(EVP_sha256(), noise, (int)length, message.ptr, message.len, fresh.raw, NULL));
        assert_memory_equal(reused.raw, fresh.raw, sizeof reused.raw);
    }
    hmac_free(&hmac);
}

static void signs_the_published_examples(void **state) {
    struct auth_fixture *f = *state;
    auth_request(f, "GET", "/?prefix=J&max-keys=2", COMMON_HEADERS);
    assert_string_equal(sign(f, EXAMPLE_SECRET).text,
                        "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
    auth_request(f, "GET", "/?lifecycle", COMMON_HEADERS);
    assert_string_equal(sign(f, EXAMPLE_SECRET).text,
                        "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");

    auth_request(f, "GET", "/test.txt", COMMON_HEADERS "range:bytes=0-9");
    struct credentials *credentials = credentials_new(EXAMPLE_KEY_ID, EXAMPLE_SECRET, "", &f->err);
    struct signable request = signable(f);
    struct text header = {0};
    assert_ok(sigv4_authorization(f->signer, credentials, &request, &header, &f->err), &f->err);
    assert_string_equal(text_str(&header), RANGE_AUTHORIZATION);
    assert_null(credentials->token);
    text_free(&header);
    credentials_release(credentials);
}

/* The signature is botocore's. Names sort as encoded, and repeated headers stay in order. */
static void orders_and_encodes_as_botocore_does(void **state) {
    struct auth_fixture *f = *state;
    auth_request(f, "GET", "/b/a b+=//../%c3%a9%7E?a=2&a=10&a-b&a:b=/&a0=~&%C3%A9=z&a={",
                 "x-amz-meta-a:z\nx-amz-meta-a-b: 1   2 \nx-amz-meta-a:y\nhost:h:1\n"
                 "x-amz-content-sha256:UNSIGNED-PAYLOAD\nx-amz-date:" EXAMPLE_DATE);
    assert_string_equal(sign(f, EXAMPLE_SECRET).text, AWKWARD_SIGNATURE);
}

static void keeps_secrets_apart_when_its_key_cache_overflows(void **state) {
    struct auth_fixture *f = *state;
    auth_request(f, "GET", "/test.txt", COMMON_HEADERS "range:bytes=0-9");
    for (int i = 0; i < 200; i++) {
        char secret[32];
        snprintf(secret, sizeof secret, "secret %d", i);
        assert_string_not_equal(sign(f, secret).text, RANGE_SIGNATURE);
        assert_string_equal(sign(f, EXAMPLE_SECRET).text, RANGE_SIGNATURE);
    }
}

static const struct client *verify(struct auth_fixture *f, time_t age) {
    err_clear(&f->err);
    return verify_request(f->signer, f->clients, &f->request, EXAMPLE_TIME + age, &f->err);
}

static void assert_refused(struct auth_fixture *f, time_t age, const char *code,
                           const char *words) {
    assert_null(verify(f, age));
    assert_err(&f->err, ERR_DENIED, words);
    assert_int_equal(f->err.status, 403);
    assert_string_equal(f->err.code, code);
}

static void allows_fifteen_minutes_of_skew(void **state) {
    struct auth_fixture *f = *state;
    auth_request(f, "GET", "/test.txt", RANGE_HEADERS "user-agent:unsigned");
    assert_ok(verify(f, 900), &f->err);
    assert_string_equal(client_name(verify(f, -900)), "example");
    assert_refused(f, 901, "RequestTimeTooSkewed", "20130524T001501Z");
    assert_refused(f, -901, "RequestTimeTooSkewed", "clocks");
}

static void honours_a_presigned_url_until_it_expires(void **state) {
    struct auth_fixture *f = *state;
    auth_request(f, "GET", PRESIGNED, PRESIGNED_HOST "range:bytes=1-2");
    assert_ok(verify(f, 86400), &f->err);
    assert_refused(f, 86401, "AccessDenied", "expired, at 20130525T000000Z");
    assert_refused(f, -901, "RequestTimeTooSkewed", "clocks");
}

static void refuses_what_was_not_signed(void **state) {
    static const struct {
        const char *method, *target, *headers, *code, *words;
    } cases[] = {
        {"HEAD", "/test.txt", RANGE_HEADERS, "SignatureDoesNotMatch", "secret key"},
        {"GET", "/test.txt?key=a", RANGE_HEADERS, "SignatureDoesNotMatch", "query"},
        {"GET", "/test.txt", RANGE_HEADERS "range:bytes=10-", "SignatureDoesNotMatch", "headers"},
        {"GET", "/test.txt", RANGE_HEADERS "x-amz-acl:public-read", "AccessDenied", "x-amz-acl"},
        {"HEAD", PRESIGNED, PRESIGNED_HOST, "SignatureDoesNotMatch", "secret key"},
        {"GET", PRESIGNED "&key=a", PRESIGNED_HOST, "SignatureDoesNotMatch", "query"},
        {"GET", PRESIGNED, PRESIGNED_HOST "x-amz-copy-source:a/b", "AccessDenied", "not signed"},
        {"GET", PRESIGNED "&X-Amz-Signature=a", PRESIGNED_HOST, "AuthorizationQueryParametersError",
         "one X-Amz-Signature"},
        {"GET", PRESIGNED, RANGE_HEADERS, "AuthorizationQueryParametersError", "not both"},
        {"GET", "/a", "", "AccessDenied", "not signed"},
        {"GET", "/a", "authorization:AWS id:c2ln", "AccessDenied", "signature_version='s3v4'"},
        {"GET", "/a?AWSAccessKeyId=a&Signature=b&Expires=1", "", "AccessDenied", "s3v4"},
        {"GET", "/a", "authorization:Bearer x", "AuthorizationHeaderMalformed", "must start"},
        {"GET", "/a", COMMON_HEADERS "authorization:" EXAMPLE_AUTHORIZATION("x-amz-date", "0"),
         "AccessDenied", "include host"},
    };
    struct auth_fixture *f = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auth_request(f, cases[i].method, cases[i].target, cases[i].headers);
        assert_refused(f, 0, cases[i].code, cases[i].words);
    }
}

static void refuses_every_changed_byte_and_every_cut(void **state) {
    struct auth_fixture *f = *state;
    for (size_t i = 0; i < 2 * (sizeof RANGE_HEADERS - 2); i++) {
        char headers[] = RANGE_HEADERS;
        headers[i / 2] = (char)(i % 2 ? headers[i / 2] ^ 1 : 0);
        auth_request(f, "GET", "/test.txt", headers);
        assert_null(verify(f, 0));
        assert_int_equal(f->err.status, 403);
    }
    for (size_t i = 0; i < 2 * (sizeof PRESIGNED - 1); i++) {
        char target[] = PRESIGNED;
        target[i / 2] = (char)(i % 2 ? target[i / 2] ^ 1 : 0);
        auth_request(f, "GET", target, PRESIGNED_HOST);
        assert_null(verify(f, 0));
        assert_int_equal(f->err.status, 403);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_hmac_agrees_with_a_fresh_one),
        auth_test(signs_the_published_examples),
        auth_test(orders_and_encodes_as_botocore_does),
        auth_test(keeps_secrets_apart_when_its_key_cache_overflows),
        auth_test(allows_fifteen_minutes_of_skew),
        auth_test(honours_a_presigned_url_until_it_expires),
        auth_test(refuses_what_was_not_signed),
        auth_test(refuses_every_changed_byte_and_every_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
