#include "proxy/auth/verify.h"

#include <openssl/crypto.h>

#include "base/clock.h"
#include "base/escape.h"

enum { LONGEST_LIFETIME = 7 * 24 * 3600 };

static bool malformed(const struct signature_fields *fields, const char *problem, struct err *err) {
    return err_denied(err,
                      fields->presigned ? "AuthorizationQueryParametersError"
                                        : "AuthorizationHeaderMalformed",
                      "the signature is malformed: %s", problem);
}

static bool refuse_version_2(struct err *err) {
    return err_denied(err, "AccessDenied",
                      "this request uses Signature Version 2 (SigV2), and keyhole needs SigV4 "
                      "(" SIGV4_ALGORITHM "): in boto3 pass Config(signature_version='s3v4'); for "
                      "the AWS CLI run `aws configure set s3.signature_version s3v4`; in S3A unset "
                      "fs.s3a.signing-algorithm");
}

static bool parse_date(struct signature_fields *fields, struct bytes date, struct err *err) {
    /* The calendar is slow and takes a lock, and requests that arrive together name one second. */
    static _Thread_local char last_date[sizeof fields->amz_date];
    static _Thread_local time_t last_time;
    bool has_form =
        date.len == sizeof fields->amz_date - 1 && date.ptr[8] == 'T' && date.ptr[15] == 'Z';
    if (has_form && memcmp(date.ptr, last_date, sizeof last_date - 1) == 0)
        fields->signed_at = last_time;
    else if (!has_form || !parse_iso_time(date, &fields->signed_at))
        return malformed(fields, "X-Amz-Date must be a time such as 20130524T000000Z", err);
    memcpy(fields->amz_date, date.ptr, sizeof fields->amz_date - 1);
    memcpy(last_date, fields->amz_date, sizeof last_date);
    last_time = fields->signed_at;
    return true;
}

/* From the right, because a key id may hold slashes. */
static struct bytes take_last_part(struct bytes *rest) {
    const uint8_t *slash = rest->len ? memrchr(rest->ptr, '/', rest->len) : NULL;
    if (!slash)
        return (struct bytes){0};
    struct bytes part = bytes_skip(*rest, (size_t)(slash - rest->ptr) + 1);
    rest->len -= part.len + 1;
    return part;
}

/* Any region will do: the client talks to us, and need not know where the bucket is. */
static bool parse_credential(struct signature_fields *fields, struct bytes credential,
                             struct err *err) {
    struct bytes terminator = take_last_part(&credential), service = take_last_part(&credential);
    struct bytes region = take_last_part(&credential), date = take_last_part(&credential);
    if (!bytes_is(terminator, "aws4_request") || !bytes_is(service, "s3") ||
        region.len >= sizeof fields->region)
        return malformed(fields, "Credential must be KEY/DATE/REGION/s3/aws4_request", err);
    if (!bytes_equal(date, bytes_of(fields->amz_date, 8)))
        return malformed(fields, "the date in Credential is not that of X-Amz-Date", err);
    if (region.len)
        memcpy(fields->region, region.ptr, region.len);
    fields->key_id = credential;
    return true;
}

static bool parse_header_date(struct signature_fields *fields, const struct params *headers,
                              struct err *err) {
    struct bytes date = params_value(headers, "x-amz-date");
    if (date.len)
        return parse_date(fields, date, err);
    const char *http_date = params_get(headers, "date");
    time_t seconds;
    if (http_date && parse_http_date(http_date, &seconds))
        return parse_date(fields, bytes_str(format_amz_date(seconds).text), err);
    return parse_date(fields, bytes_str(http_date), err);
}

static bool parse_header(struct signature_fields *fields, struct bytes header,
                         const struct params *headers, struct err *err) {
    if (bytes_starts_with(header, BYTES("AWS ")))
        return refuse_version_2(err);
    if (!bytes_strip(&header, BYTES(SIGV4_ALGORITHM " ")))
        return malformed(fields, "Authorization must start with " SIGV4_ALGORITHM, err);
    struct bytes credential = {0};
    while (header.len) {
        struct bytes field = bytes_trim(bytes_split(&header, ','));
        if (bytes_strip(&field, BYTES("Credential=")))
            credential = field;
        else if (bytes_strip(&field, BYTES("SignedHeaders=")))
            fields->header_names = field;
        else if (bytes_strip(&field, BYTES("Signature=")))
            fields->signature = field;
    }
    fields->token = params_value(headers, "x-amz-security-token");
    /* curl before 8.0 signs the hash of its body without sending it. That is known if empty. */
    const char *hash = params_get(headers, "x-amz-content-sha256");
    fields->payload_hash = hash ? hash : SIGV4_EMPTY_PAYLOAD;
    return parse_header_date(fields, headers, err) && parse_credential(fields, credential, err);
}

/* X-Amz-Signature is outside the signed text, so a second one could carry anything. */
static bool has_one_signature(const struct params *query) {
    size_t count = 0;
    for (size_t i = 0; i < query->count; i++)
        count += bytes_is(query->items[i].name, "X-Amz-Signature");
    return count == 1;
}

static bool parse_query(struct signature_fields *fields, const struct params *query,
                        struct err *err) {
    if (!bytes_is(params_value(query, "X-Amz-Algorithm"), SIGV4_ALGORITHM))
        return malformed(fields, "X-Amz-Algorithm must be " SIGV4_ALGORITHM, err);
    if (!has_one_signature(query))
        return malformed(fields, "the URL must have one X-Amz-Signature", err);
    if (!bytes_to_u64(params_value(query, "X-Amz-Expires"), &fields->lifetime) ||
        fields->lifetime > LONGEST_LIFETIME)
        return malformed(fields, "X-Amz-Expires must be at most 604800 seconds, a week", err);
    fields->header_names = params_value(query, "X-Amz-SignedHeaders");
    fields->signature = params_value(query, "X-Amz-Signature");
    fields->token = params_value(query, "X-Amz-Security-Token");
    const char *hash = params_get(query, "X-Amz-Content-Sha256");
    fields->payload_hash = hash ? hash : SIGV4_UNSIGNED_PAYLOAD;
    return parse_date(fields, params_value(query, "X-Amz-Date"), err) &&
           parse_credential(fields, params_value(query, "X-Amz-Credential"), err);
}

bool signature_fields_parse(struct signature_fields *fields, const struct signed_request *request,
                            struct err *err) {
    const struct param *header = params_find(request->headers, "authorization");
    *fields =
        (struct signature_fields){.presigned = params_find(request->query, "X-Amz-Signature") ||
                                               params_find(request->query, "X-Amz-Algorithm")};
    if (header && fields->presigned)
        return malformed(fields, "sign either the URL or the headers, not both", err);
    if (header)
        return parse_header(fields, header->value, request->headers, err);
    if (fields->presigned)
        return parse_query(fields, request->query, err);
    if (params_find(request->query, "AWSAccessKeyId"))
        return refuse_version_2(err);
    return err_denied(err, "AccessDenied",
                      "the request is not signed: give the client an access key from keyhole's "
                      "clients file");
}

enum { ALLOWED_SKEW = 15 * 60, MOST_SIGNED_HEADERS = 128 };

static bool check_time(const struct signature_fields *fields, time_t now, struct err *err) {
    time_t age = now - fields->signed_at;
    if (fields->presigned && age > (time_t)fields->lifetime)
        return err_denied(err, "AccessDenied", "Request has expired, at %s: presign a new URL",
                          format_amz_date(fields->signed_at + (time_t)fields->lifetime).text);
    if (age < -ALLOWED_SKEW || (!fields->presigned && age > ALLOWED_SKEW))
        return err_denied(err, "RequestTimeTooSkewed",
                          "the request was signed at %s and it is now %s: set the two clocks to "
                          "within 15 minutes",
                          fields->amz_date, format_amz_date(now).text);
    return true;
}

struct signed_names {
    struct bytes items[MOST_SIGNED_HEADERS];
    size_t count;
};

static bool is_listed(const struct signed_names *names, struct bytes name) {
    for (size_t i = 0; i < names->count; i++)
        if (bytes_equal(names->items[i], name))
            return true;
    return false;
}

/* Anyone on the path could have added an unsigned header, and these change what a request does.
 * The header form signs the date and the payload hash whether or not it lists them. */
static bool must_be_signed(const struct signature_fields *fields, struct bytes name) {
    if (bytes_is(name, "x-amz-content-sha256") || bytes_is(name, "x-amz-date"))
        return fields->presigned;
    return bytes_starts_with(name, BYTES("x-amz-"));
}

static bool too_many_headers(struct err *err) {
    return err_denied(err, "AccessDenied", "at most %d headers may be signed", MOST_SIGNED_HEADERS);
}

/* A listed header that is missing changes the canonical request, and so fails the signature. */
static bool pick_signed_headers(const struct signature_fields *fields, const struct params *all,
                                struct params *picked, struct err *err) {
    struct signed_names names;
    names.count = 0;
    for (struct bytes rest = fields->header_names; rest.len;) {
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
        } else if (must_be_signed(fields, name)) {
            return err_denied(err, "AccessDenied",
                              "the header %s is not signed: sign it or leave it out",
                              quoted(name).text);
        }
    }
    return true;
}

static bool mismatch(const struct signature_fields *fields, const struct signed_request *request,
                     struct err *err) {
    bool hash_unknown = !fields->presigned && strcmp(request->method, "GET") != 0 &&
                        !params_find(request->headers, "x-amz-content-sha256");
    return err_denied(err, "SignatureDoesNotMatch", "the signature does not match: %s",
                      hash_unknown
                          ? "check the secret key, and send x-amz-content-sha256 with the hash of "
                            "the body or " SIGV4_UNSIGNED_PAYLOAD
                          : "check the secret key, and that nothing on the way changes the host, "
                            "path, query or signed headers");
}

static bool check_signature(struct signer *signer, const char *secret,
                            const struct signature_fields *fields,
                            const struct signed_request *request, struct err *err) {
    struct param room[MOST_SIGNED_HEADERS];
    struct params headers = {.items = room, .capacity = COUNT_OF(room)};
    struct signable signable = {
        .method = request->method,
        .path = request->path,
        .query = request->query,
        .headers = &headers,
        .payload_hash = fields->payload_hash,
        .amz_date = fields->amz_date,
        .region = fields->region,
    };
    struct hex_digest expected;
    if (!pick_signed_headers(fields, request->headers, &headers, err) ||
        !sigv4_signature(signer, secret, &signable, &expected, err))
        return false;
    if (digest_matches(&expected, fields->signature))
        return true;
    signable.target = request->target;
    return sigv4_signature(signer, secret, &signable, &expected, err) &&
           (digest_matches(&expected, fields->signature) || mismatch(fields, request, err));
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
    struct signature_fields fields;
    if (!signature_fields_parse(&fields, request, err))
        return NULL;
    const struct client *client = clients_find(clients, fields.key_id);
    if (!client) {
        /* Not quoted: people swap the id and the secret, and messages reach logs. */
        (void)err_denied(err, "InvalidAccessKeyId",
                         "the access key id is not in keyhole's clients file: use a key from "
                         "that file, not one of the origin's");
        return NULL;
    }
    bool ok = check_time(&fields, now, err) &&
              check_signature(signer, client_secret(client), &fields, request, err) &&
              check_token(client, fields.token, err);
    return ok ? client : NULL;
}
