/* An aws-chunked body is a run of chunks, an empty chunk, and any trailers:
 *
 *     HEX-SIZE[;chunk-signature=HEX] CRLF content CRLF
 *     0[;chunk-signature=HEX] CRLF
 *     [x-amz-checksum-NAME:BASE64 CRLF [x-amz-trailer-signature:HEX CRLF]] CRLF
 */
#include "proxy/auth/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/encode.h"
#include "base/escape.h"

enum stage { PLAIN, CHUNK_HEADER, CHUNK_CONTENT, CHUNK_END, TRAILERS };

struct payload {
    enum stage stage;
    bool has_size;
    uint64_t size, received; /* Of the content. */
    bool authenticated;

    bool is_hashed;
    struct sha256 sha;          /* Of a plain body or of one chunk. */
    struct hex_digest expected; /* The hash of that body, or the signature of that chunk. */
    struct sigv4_chain chain;

    uint64_t chunk_left;
    uint8_t line[256];
    size_t line_length;

    struct checksum *checksum;
    bool checksum_seen, trailer_signature_due;
};

static bool malformed(const char *problem, struct err *err) {
    return err_set_s3(err, ERR_INVALID, 400, "InvalidRequest",
                      "the aws-chunked body is malformed: %s", problem);
}

static bool start_hash(struct payload *p, struct err *err) {
    p->is_hashed = true;
    return sha256_start(&p->sha, err);
}

static bool parse_digest(struct bytes hex, struct hex_digest *digest) {
    if (hex.len != sizeof digest->text - 1)
        return false;
    for (size_t i = 0; i < hex.len; i++) {
        if (hex_digit_value(hex.ptr[i]) < 0)
            return false;
        digest->text[i] = (char)(hex.ptr[i] | 0x20);
    }
    return true;
}

static bool start_plain(struct payload *p, struct bytes declared, const struct params *headers,
                        struct err *err) {
    p->has_size = !params_find(headers, "transfer-encoding") &&
                  bytes_to_u64(bytes_str(params_get(headers, "content-length")), &p->size);
    if (bytes_is(declared, SIGV4_UNSIGNED_PAYLOAD))
        return true;
    if (!parse_digest(declared, &p->expected))
        return err_set(err, ERR_INVALID,
                       "x-amz-content-sha256 is %s: send the body's SHA-256 in hex, "
                       "or " SIGV4_UNSIGNED_PAYLOAD,
                       quoted(declared).text);
    return start_hash(p, err);
}

static bool start_chunked(struct payload *p, const struct params *headers, struct err *err) {
    p->stage = CHUNK_HEADER;
    const char *size = params_get(headers, "x-amz-decoded-content-length");
    p->has_size = size != NULL;
    if (size && !bytes_to_u64(bytes_str(size), &p->size))
        return malformed("x-amz-decoded-content-length is not a number", err);
    const struct param *trailer = params_find(headers, "x-amz-trailer");
    return !trailer || (p->checksum = checksum_new(bytes_trim(trailer->value), err));
}

static bool start_chain(struct payload *p, const struct client *client,
                        const struct signature_fields *fields, struct err *err) {
    struct signable request = {.amz_date = fields->amz_date, .region = fields->region};
    p->trailer_signature_due = p->checksum != NULL;
    return start_hash(p, err) &&
           sigv4_chain_start(&p->chain, client_secret(client), &request, fields->signature, err);
}

static bool start(struct payload *p, const struct client *client,
                  const struct signed_request *request, struct err *err) {
    struct signature_fields fields = {.payload_hash = SIGV4_UNSIGNED_PAYLOAD};
    if (client && !signature_fields_parse(&fields, request, err))
        return false;
    p->authenticated = client != NULL;
    const char *header = params_get(request->headers, "x-amz-content-sha256");
    struct bytes declared = bytes_str(header ? header : fields.payload_hash);
    if (bytes_is(declared, SIGV4_UNSIGNED_CHUNKS))
        return start_chunked(p, request->headers, err);
    if (bytes_is(declared, "STREAMING-" SIGV4_ALGORITHM "-PAYLOAD") ||
        bytes_is(declared, "STREAMING-" SIGV4_ALGORITHM "-PAYLOAD-TRAILER"))
        return start_chunked(p, request->headers, err) &&
               (!client || start_chain(p, client, &fields, err));
    return start_plain(p, declared, request->headers, err);
}

struct payload *payload_new(const struct client *client, const struct signed_request *request,
                            struct err *err) {
    struct payload *payload = calloc(1, sizeof *payload);
    if (!payload) {
        (void)err_no_memory(err);
        return NULL;
    }
    if (start(payload, client, request, err))
        return payload;
    payload_free(payload);
    return NULL;
}

void payload_free(struct payload *payload) {
    if (!payload)
        return;
    checksum_free(payload->checksum);
    sha256_free(&payload->sha);
    sigv4_chain_free(&payload->chain);
    free(payload);
}

static bool wrong_size(const struct payload *p, const char *comparison, struct err *err) {
    return err_set_s3(err, ERR_INVALID, 400, "IncompleteBody",
                      "the body is %s than the %" PRIu64 " bytes that its headers announce",
                      comparison, p->size);
}

static bool take_content(struct payload *p, struct bytes content, struct text *out,
                         struct err *err) {
    p->received += content.len;
    if (p->has_size && p->received > p->size)
        return wrong_size(p, "longer", err);
    if (p->is_hashed && !sha256_add(&p->sha, content, err))
        return false;
    text_put(out, content);
    return text_ok(out, err) && (!p->checksum || checksum_add(p->checksum, content, err));
}

/* Checks what was hashed since the last link against the signature that came with it. */
static bool check_link(struct payload *p, enum sigv4_link link, struct bytes signature,
                       struct err *err) {
    if (!p->is_hashed)
        return true;
    struct hash hash;
    if (!sha256_finish(&p->sha, &hash, err) || !sigv4_chain_extend(&p->chain, link, hash, err) ||
        !start_hash(p, err))
        return false;
    return digest_matches(&p->chain.last, signature) ||
           err_denied(err, "SignatureDoesNotMatch",
                      "the signature of the %s at byte %" PRIu64
                      " does not match: the body was changed on the way",
                      link == SIGV4_CHUNK ? "chunk that ends" : "trailer", p->received);
}

static bool parse_chunk_size(struct bytes hex, uint64_t *size) {
    *size = 0;
    for (size_t i = 0; i < hex.len; i++) {
        int digit = hex_digit_value(hex.ptr[i]);
        if (digit < 0)
            return false;
        *size = *size << 4 | (uint64_t)digit;
    }
    return hex.len > 0 && hex.len <= 16;
}

static bool on_chunk_header(struct payload *p, struct bytes line, struct err *err) {
    if (!parse_chunk_size(bytes_split(&line, ';'), &p->chunk_left))
        return malformed("a chunk does not start with its size in hex", err);
    if (p->is_hashed &&
        !(bytes_strip(&line, BYTES("chunk-signature=")) && parse_digest(line, &p->expected)))
        return err_denied(err, "SignatureDoesNotMatch", "a chunk has no chunk-signature");
    p->stage = p->chunk_left ? CHUNK_CONTENT : TRAILERS;
    return p->chunk_left || check_link(p, SIGV4_CHUNK, bytes_str(p->expected.text), err);
}

static bool on_chunk_end(struct payload *p, struct bytes line, struct err *err) {
    if (line.len)
        return malformed("a chunk is longer than its size", err);
    p->stage = CHUNK_HEADER;
    return check_link(p, SIGV4_CHUNK, bytes_str(p->expected.text), err);
}

static bool on_checksum(struct payload *p, struct bytes value, struct err *err) {
    p->checksum_seen = true;
    if (!checksum_finish(p->checksum, err))
        return false;
    const char *name = checksum_header(p->checksum), *actual = checksum_value(p->checksum);
    if (!bytes_is(value, actual))
        return err_set_s3(err, ERR_INVALID, 400, "BadDigest",
                          "the body's %s is %s, not %s: send it again", name, actual,
                          quoted(value).text);
    char canonical[sizeof p->line];
    snprintf(canonical, sizeof canonical, "%s:%s\n", name, actual);
    return !p->is_hashed || sha256_add(&p->sha, bytes_str(canonical), err);
}

/* Clients differ in the blank lines that they put among trailers. */
static bool on_trailer(struct payload *p, struct bytes line, struct err *err) {
    if (line.len == 0)
        return true;
    struct bytes name = bytes_split(&line, ':'), value = bytes_trim(line);
    if (p->checksum && !p->checksum_seen && bytes_is_nocase(name, checksum_header(p->checksum)))
        return on_checksum(p, value, err);
    if (p->checksum_seen && bytes_is_nocase(name, "x-amz-trailer-signature")) {
        p->trailer_signature_due = false;
        return check_link(p, SIGV4_TRAILER, value, err);
    }
    return malformed("it has a trailer that x-amz-trailer does not announce", err);
}

/* Collects a line, which may arrive in pieces, and acts on it once it is whole. */
static bool take_line(struct payload *p, struct bytes *wire, struct err *err) {
    size_t end = bytes_find(*wire, BYTES("\n"));
    struct bytes piece = bytes_head(*wire, end);
    if (piece.len > sizeof p->line - p->line_length)
        return malformed("a line of its framing is too long", err);
    memcpy(p->line + p->line_length, piece.ptr, piece.len);
    p->line_length += piece.len;
    *wire = bytes_skip(*wire, piece.len + 1);
    if (end == BYTES_NOT_FOUND)
        return true;
    struct bytes line = bytes_of(p->line, p->line_length);
    line.len -= bytes_ends_with(line, BYTES("\r"));
    p->line_length = 0;
    if (p->stage == CHUNK_HEADER)
        return on_chunk_header(p, line, err);
    return p->stage == CHUNK_END ? on_chunk_end(p, line, err) : on_trailer(p, line, err);
}

static bool take_chunk(struct payload *p, struct bytes *wire, struct text *out, struct err *err) {
    struct bytes content = bytes_head(*wire, p->chunk_left);
    *wire = bytes_skip(*wire, content.len);
    p->chunk_left -= content.len;
    if (p->chunk_left == 0)
        p->stage = CHUNK_END;
    return take_content(p, content, out, err);
}

bool payload_feed(struct payload *payload, struct bytes wire, struct text *out, struct err *err) {
    if (payload->stage == PLAIN)
        return take_content(payload, wire, out, err);
    while (wire.len)
        if (!(payload->stage == CHUNK_CONTENT ? take_chunk(payload, &wire, out, err)
                                              : take_line(payload, &wire, err)))
            return false;
    return true;
}

static bool finish_plain(struct payload *p, struct err *err) {
    if (!p->is_hashed)
        return true;
    struct hash raw;
    if (!sha256_finish(&p->sha, &raw, err))
        return false;
    struct hex_digest hash = hash_in_hex(raw);
    /* Under a signature this is an altered request like any other. */
    return digest_matches(&p->expected, bytes_str(hash.text)) ||
           err_set_s3(err, p->authenticated ? ERR_DENIED : ERR_INVALID,
                      p->authenticated ? 403 : 400, "XAmzContentSHA256Mismatch",
                      "the body's SHA-256 is %s, which is not its x-amz-content-sha256", hash.text);
}

static bool finish_chunked(const struct payload *p, struct err *err) {
    if (p->stage != TRAILERS || p->line_length || (p->checksum && !p->checksum_seen))
        return err_set_s3(err, ERR_INVALID, 400, "IncompleteBody",
                          "the aws-chunked body stops before its last chunk or its trailer");
    return !p->trailer_signature_due ||
           err_denied(err, "SignatureDoesNotMatch", "the trailer has no x-amz-trailer-signature");
}

bool payload_finish(struct payload *payload, struct err *err) {
    if (payload->has_size && payload->received < payload->size)
        return wrong_size(payload, "shorter", err);
    return payload->stage == PLAIN ? finish_plain(payload, err) : finish_chunked(payload, err);
}

bool payload_size(const struct payload *payload, uint64_t *size) {
    *size = payload->size;
    return payload->has_size;
}

const char *payload_hash(const struct payload *payload) {
    return payload->stage == PLAIN && payload->is_hashed ? payload->expected.text : NULL;
}

const struct checksum *payload_trailer(const struct payload *payload) {
    return payload->checksum;
}
