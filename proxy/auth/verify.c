#include "proxy/auth/verify.h"

#include <openssl/crypto.h>

#include "base/clock.h"
#include "base/escape.h"

enum { ALLOWED_SKEW = 15 * 60, MOST_SIGNED_HEADERS = 128 };

static bool check_time(const struct claim *claim, time_t now, struct err *err) {
    time_t age = now - claim->signed_at;
    if (claim->presigned && age > (time_t)claim->lifetime)
        return err_denied(err, "AccessDenied", "Request has expired, at %s: presign a new URL",
                          format_amz_date(claim->signed_at + (time_t)claim->lifetime).text);
    if (age < -ALLOWED_SKEW || (!claim->presigned && age > ALLOWED_SKEW))
        return err_denied(err, "RequestTimeTooSkewed",
                          "the request was signed at %s and it is now %s: set the two clocks to "
                          "within 15 minutes",
                          claim->amz_date, format_amz_date(now).text);
    return true;
}

struct names {
    struct bytes items[MOST_SIGNED_HEADERS];
    size_t count;
};

static bool is_listed(const struct names *names, struct bytes name) {
    for (size_t i = 0; i < names->count; i++)
        if (bytes_equal(names->items[i], name))
            return true;
    return false;
}

/* Anyone on the path could have added an unsigned header, and these change what a request does.
 * The header form signs the date and the payload hash whether or not it lists them. */
static bool must_be_signed(const struct claim *claim, struct bytes name) {
    if (bytes_is(name, "x-amz-content-sha256") || bytes_is(name, "x-amz-date"))
        return claim->presigned;
    return bytes_starts_with(name, BYTES("x-amz-"));
}

static bool too_many_headers(struct err *err) {
    return err_denied(err, "AccessDenied", "at most %d headers may be signed", MOST_SIGNED_HEADERS);
}

/* A listed header that is missing changes the canonical request, and so fails the signature. */
static bool pick_signed_headers(const struct claim *claim, const struct params *all,
                                struct params *picked, struct err *err) {
    struct names names;
    names.count = 0;
    for (struct bytes rest = claim->header_names; rest.len;) {
        if (names.count == MOST_SIGNED_HEADERS)
            return too_many_headers(err);
        names.items[names.count++] = bytes_split(&rest, ';');
    }
    if (!is_listed(&names, BYTES("host")))
        return err_denied(err, "AccessDenied", "SignedHeaders must include host");
    for (size_t i = 0; i < all->count; i++) {
        struct bytes name = all->items[i].name;
        if (is_listed(&names, name)) {
            if (picked->count == picked->capacity)
                return too_many_headers(err);
            picked->items[picked->count++] = all->items[i];
        } else if (must_be_signed(claim, name)) {
            return err_denied(err, "AccessDenied",
                              "the header %s is not signed: sign it or leave it out",
                              quoted(name).text);
        }
    }
    return true;
}

static bool mismatch(const struct claim *claim, const struct signed_request *request,
                     struct err *err) {
    bool hash_unknown = !claim->presigned && strcmp(request->method, "GET") != 0 &&
                        !params_find(request->headers, "x-amz-content-sha256");
    return err_denied(err, "SignatureDoesNotMatch", "the signature does not match: %s",
                      hash_unknown
                          ? "check the secret key, and send x-amz-content-sha256 with the hash of "
                            "the body or " SIGV4_UNSIGNED_PAYLOAD
                          : "check the secret key, and that nothing on the way changes the host, "
                            "path, query or signed headers");
}

static bool check_signature(struct signer *signer, const char *secret, const struct claim *claim,
                            const struct signed_request *request, struct err *err) {
    struct param room[MOST_SIGNED_HEADERS];
    struct params headers = {.items = room, .capacity = COUNT_OF(room)};
    struct signable signable = {
        .method = request->method,
        .path = request->path,
        .query = request->query,
        .headers = &headers,
        .payload_hash = claim->payload_hash,
        .amz_date = claim->amz_date,
        .region = claim->region,
    };
    struct digest expected;
    if (!pick_signed_headers(claim, request->headers, &headers, err) ||
        !sigv4_signature(signer, secret, &signable, &expected, err))
        return false;
    if (digest_matches(&expected, claim->signature))
        return true;
    signable.target = request->target;
    return sigv4_signature(signer, secret, &signable, &expected, err) &&
           (digest_matches(&expected, claim->signature) || mismatch(claim, request, err));
}

static bool check_token(const struct client *client, struct bytes given, struct err *err) {
    struct bytes token = bytes_str(client_token(client));
    if (token.len == 0 ||
        (given.len == token.len && CRYPTO_memcmp(given.ptr, token.ptr, token.len) == 0))
        return true;
    return err_denied(err, "InvalidToken", "the session token is not the one in the clients file");
}

const struct client *verify_request(struct signer *signer, const struct clients *clients,
                                    const struct signed_request *request, time_t now,
                                    struct err *err) {
    struct claim claim;
    if (!claim_parse(&claim, request, err))
        return NULL;
    const struct client *client = clients_find(clients, claim.key_id);
    if (!client) {
        /* Not quoted: people swap the id and the secret, and messages reach logs. */
        (void)err_denied(err, "InvalidAccessKeyId",
                         "the access key id is not in keyhole's clients file: use a key from "
                         "that file, not one of the origin's");
        return NULL;
    }
    bool ok = check_time(&claim, now, err) &&
              check_signature(signer, client_secret(client), &claim, request, err) &&
              check_token(client, claim.token, err);
    return ok ? client : NULL;
}
