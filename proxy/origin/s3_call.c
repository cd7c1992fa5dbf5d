#include "proxy/origin/s3_call.h"

#include <stdio.h>

#include "base/clock.h"
#include "proxy/auth/sigv4.h"
#include "proxy/http/curl_setup.h"
#include "proxy/http/headers.h"
#include "proxy/origin/dialer.h"

struct header_lines {
    struct curl_slist *first;
    struct arena *arena;
};

static void add_line(struct header_lines *lines, char *line) {
    struct curl_slist *node = arena_alloc(lines->arena, 1, sizeof *node);
    if (node && line) {
        *node = (struct curl_slist){.data = line, .next = lines->first};
        lines->first = node;
    }
}

/* To libcurl, `name:` removes a header and `name;` sends an empty one. */
static void add_header(struct header_lines *lines, struct bytes name, struct bytes value) {
    char *line = arena_alloc(lines->arena, name.len + value.len + sizeof ": ", 1);
    if (!line)
        return;
    char *end = mempcpy(line, name.ptr, name.len);
    if (value.len)
        memcpy(mempcpy(end, ": ", 2), value.ptr, value.len);
    else
        *end = ';';
    add_line(lines, line);
}

/* Gateways may rewrite these, so they are left out of the signature. */
static bool is_signed(struct bytes name) {
    return !bytes_is(name, "user-agent") && !bytes_is(name, "referer") &&
           !bytes_is(name, "accept-encoding");
}

static bool sign(struct header_lines *lines, struct signable *signable, struct params *headers,
                 struct signer *signer, const struct credentials *credentials, struct err *err) {
    header_add(headers, lines->arena, "x-amz-date", signable->amz_date);
    header_add(headers, lines->arena, "x-amz-security-token", credentials->token);
    signable->headers = headers;

    struct text authorization = {0};
    bool ok = arena_ok(lines->arena, err) &&
              sigv4_authorization(signer, credentials, signable, &authorization, err);
    if (ok)
        add_header(lines, BYTES("authorization"), text_bytes(&authorization));
    text_free(&authorization);
    return ok;
}

/* The list lives in `arena`. With NULL credentials the request goes unsigned. */
static struct curl_slist *build_headers(const struct origin_request *request,
                                        const struct address *address, struct signer *signer,
                                        const struct credentials *credentials, struct arena *arena,
                                        struct err *err) {
    struct header_lines lines = {.arena = arena};
    struct params headers = {0};
    header_add(&headers, arena, "host", address->host);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct param *header = &request->headers.items[i];
        if (is_signed(header->name))
            params_add(&headers, arena, header->name, header->value);
        else
            add_header(&lines, header->name, header->value);
    }

    struct timestamp now = format_amz_date(time(NULL));
    struct signable signable = {
        .method = request->method,
        .path = bytes_str(address->path),
        .query = &request->query,
        .payload_hash = request->upload ? request->upload->payload_hash : SIGV4_EMPTY_PAYLOAD,
        .amz_date = now.text,
        .region = address->region,
    };
    if (credentials || request->upload) /* It also says whether a body is in chunks. */
        header_add(&headers, arena, "x-amz-content-sha256", signable.payload_hash);
    if (credentials && !sign(&lines, &signable, &headers, signer, credentials, err))
        return NULL;

    /* Backwards, since lines are added in front and repeated headers must keep their order. */
    for (size_t i = headers.count; i-- > 0;)
        add_header(&lines, headers.items[i].name, headers.items[i].value);
    add_line(&lines, arena_string(arena, BYTES("Accept:")));
    if (request->upload)
        add_line(&lines, arena_string(arena, BYTES("Expect:")));
    return arena_ok(arena, err) ? lines.first : NULL;
}

static bool has_code(const struct s3_error *error, const char *code) {
    return strcmp(error->code, code) == 0;
}

static bool refusal_says_expired(const struct s3_error *error) {
    return has_code(error, "ExpiredToken") || has_code(error, "TokenRefreshRequired") ||
           has_code(error, "InvalidToken");
}

/* The region that a redirect names, or "". */
static const char *refusal_region(const struct reply *reply, const struct s3_error *error) {
    if (reply->status != 301 && reply->status != 307 && reply->status != 400)
        return "";
    const char *region = header_get(&reply->headers, "x-amz-bucket-region");
    return region ? region : error->region;
}

static const char *refusal_advice(const struct s3_error *error, bool was_signed) {
    if (!was_signed)
        return has_code(error, "AccessDenied")
                   ? "keyhole has no credentials for the origin: set AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY, give --profile, or on EC2 --instance-metadata"
                   : NULL;
    if (has_code(error, "InvalidAccessKeyId") || has_code(error, "SignatureDoesNotMatch") ||
        refusal_says_expired(error))
        return "the origin refuses keyhole's own credentials: correct or renew AWS_ACCESS_KEY_ID "
               "and AWS_SECRET_ACCESS_KEY, or choose another --profile";
    if (has_code(error, "AuthorizationHeaderMalformed"))
        return "the origin refuses keyhole's signature: check --region";
    if (has_code(error, "RequestTimeTooSkewed"))
        return "keyhole's clock and the origin's differ: set the time of this machine";
    return NULL;
}

enum { MAX_HEAD = 64 * 1024 };

struct s3_call {
    struct call base;
    struct s3_port *port;
    struct call_listener *listener; /* NULL once cancelled. */
    struct upload *upload;
    struct credentials *credentials;
    const char *bucket;
    struct address address;
    struct dialer dialer;
    struct link abandoned;
    int paused; /* CURLPAUSE_ bits. */
    bool is_write, was_sent, has_head;
    size_t head_size;
    struct reply reply;
    struct task cleanup;
    struct arena arena;
    char error[CURL_ERROR_SIZE];
};

static struct s3_call *s3_call_of(struct call *call) {
    return CONTAINER_OF(call, struct s3_call, base);
}

static void free_call(struct s3_call *call) {
    if (call->dialer.handle.easy)
        curl_easy_setopt(call->dialer.handle.easy, CURLOPT_ERRORBUFFER, NULL);
    dialer_end(&call->dialer);
    link_remove(&call->abandoned);
    credentials_release(call->credentials);
    arena_free(&call->arena);
    free(call);
}

/* A call whose lookup is under way stays until on_finished() hears of it again. */
static void dismiss(struct s3_call *call) {
    call->listener = NULL;
    dialer_abandon(&call->dialer);
    if (call->dialer.is_looking_up)
        list_append(&call->port->abandoned, &call->abandoned);
    else
        free_call(call);
}

static void run_cleanup(struct task *task) {
    dismiss(CONTAINER_OF(task, struct s3_call, cleanup));
}

/* libcurl forbids removing a handle inside any callback, so that is left to a task. */
static void cancel_call(struct call *base) {
    struct s3_call *call = s3_call_of(base);
    call->listener = NULL;
    dialer_abandon(&call->dialer);
    loop_post(call->port->driver.loop, &call->cleanup);
}

static void set_paused(struct s3_call *call, int direction, bool paused) {
    int bits = paused ? call->paused | direction : call->paused & ~direction;
    if (bits != call->paused) {
        call->paused = bits;
        curl_driver_mute(&call->dialer.handle, bits & CURLPAUSE_RECV);
        curl_easy_pause(call->dialer.handle.easy, bits);
    }
}

/* Unless both directions are paused, libcurl reads once more and keeps that in a second buffer. */
static void pause_call(struct call *base, bool paused) {
    struct s3_call *call = s3_call_of(base);
    set_paused(call, call->upload ? CURLPAUSE_RECV : CURLPAUSE_ALL, paused);
}

static void poll_call(struct call *base) {
    struct s3_call *call = s3_call_of(base);
    curl_driver_poll(&call->dialer.handle);
}

static void resume_upload(struct call *base) {
    set_paused(s3_call_of(base), CURLPAUSE_SEND, false);
}

static const struct call_ops s3_call_ops = {
    .pause = pause_call, .poll = poll_call, .resume_upload = resume_upload, .cancel = cancel_call};

/* libcurl sends a request again by itself when a reused connection turns out dead. This sees each
 * of them, and forbids repeating a write. */
static int before_request(void *context, char *remote, char *local, int remote_port,
                          int local_port) {
    (void)local, (void)remote_port, (void)local_port;
    struct s3_call *call = context;
    if (!call->listener || (call->is_write && call->was_sent))
        return CURL_PREREQFUNC_ABORT;
    dialer_note_connected(&call->dialer);
    snprintf(call->base.remote.host, sizeof call->base.remote.host, "%s", remote);
    call->was_sent = true;
    call->listener->events->sent(call->listener);
    return CURL_PREREQFUNC_OK;
}

static void end_head(struct s3_call *call) {
    struct reply *reply = &call->reply;
    if (header_get(&reply->headers, "transfer-encoding") ||
        !bytes_to_u64(bytes_str(header_get(&reply->headers, "content-length")), &reply->length))
        reply->length = LENGTH_UNKNOWN;
    call->has_head = true;
    call->listener->events->head(call->listener, reply);
}

static void take_head_line(struct s3_call *call, struct bytes line) {
    struct reply *reply = &call->reply;
    uint64_t status;
    if (bytes_starts_with(line, BYTES("HTTP/"))) {
        bytes_split(&line, ' ');
        reply->status = bytes_to_u64(bytes_head(line, 3), &status) ? (unsigned)status : 0;
        reply->headers.count = 0;
    } else if (line.len) {
        struct bytes name = bytes_split(&line, ':');
        params_add(&reply->headers, &call->arena, name, bytes_trim(line));
    } else if (reply->status >= 200) {
        end_head(call);
    }
}

static size_t on_head_line(char *data, size_t size, size_t count, void *context) {
    struct s3_call *call = context;
    call->head_size += size * count;
    if (!call->listener || call->arena.failed || call->head_size > MAX_HEAD)
        return 0;
    if (!call->has_head) /* Otherwise it is a trailer. */
        take_head_line(call, bytes_trim(bytes_of(data, size * count)));
    return size * count;
}

static size_t on_body(char *data, size_t size, size_t count, void *context) {
    struct s3_call *call = context;
    if (!call->listener || !call->has_head)
        return 0;
    call->listener->events->body(call->listener, bytes_of(data, size * count));
    return size * count;
}

static size_t on_upload(char *out, size_t size, size_t count, void *context) {
    struct s3_call *call = context;
    if (!call->listener)
        return CURL_READFUNC_ABORT;
    if (!call->upload)
        return 0;
    call->listener->events->uploaded(call->listener);
    size_t n = call->upload->read(call->upload, (uint8_t *)out, size * count);
    if (n == UPLOAD_WAIT) {
        call->paused |= CURLPAUSE_SEND;
        return CURL_READFUNC_PAUSE;
    }
    return n == UPLOAD_FAILED ? CURL_READFUNC_ABORT : n;
}

static void explain(const struct s3_call *call, CURLcode result, struct err *err) {
    const char *host = call->address.host;
    const char *cause = call->error[0] ? call->error : curl_easy_strerror(result);
    if (result == CURLE_OUT_OF_MEMORY || call->arena.failed)
        (void)err_no_memory(err);
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        err_record_s3(err, ERR_ORIGIN, 502, "BadGateway",
                      "the certificate of %s is not trusted (%s): if a private CA signed it, give "
                      "that with --origin-ca",
                      host, cause);
    else if (result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT)
        err_record(err, ERR_ORIGIN, "cannot reach %s (%s): check --origin and --region", host,
                   cause);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        err_record(err, ERR_TIMEOUT, "cannot connect to %s (%s): check --origin and the network",
                   host, call->dialer.is_looking_up ? "DNS does not answer" : "no address answers");
    else if (result == CURLE_SSL_CONNECT_ERROR)
        err_record(err, ERR_ORIGIN, "no TLS with %s (%s): if it speaks plain HTTP, use http://",
                   host, cause);
    else
        err_record(err, ERR_ORIGIN, "the call to %s broke: %s", host, cause);
}

static void on_finished(struct dialer *dialer, CURLcode result) {
    struct s3_call *call = CONTAINER_OF(dialer, struct s3_call, dialer);
    if (!call->listener) {
        loop_unpost(call->port->driver.loop, &call->cleanup);
        free_call(call);
        return;
    }
    struct err failure = {0};
    if (result != CURLE_OK || !call->has_head)
        explain(call, result == CURLE_OK ? CURLE_GOT_NOTHING : result, &failure);
    call->listener->events->done(call->listener, failure.kind ? &failure : NULL);
    dismiss(call);
}

bool s3_call_learn(struct call *base, const struct reply *reply, const struct s3_error *error) {
    struct s3_call *call = s3_call_of(base);
    if (call->credentials && refusal_says_expired(error)) {
        credential_source_rejected(call->port->credentials, call->credentials);
        return true;
    }
    const char *region = refusal_region(reply, error);
    return strcmp(region, call->address.region) != 0 &&
           endpoint_move_bucket(call->port->endpoint, call->bucket, region);
}

const char *s3_call_advise(struct call *base, const struct s3_error *error) {
    return refusal_advice(error, s3_call_of(base)->credentials != NULL);
}

static CURL *new_handle(const struct s3_port *port) {
    CURL *easy = curl_easy_init();
    if (!easy)
        return NULL;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L); /* `..` and `//` belong to the key. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_request);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_head_line);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_upload);
    dialer_prepare(easy);
    if (curl_easy_setopt(easy, CURLOPT_SHARE, port->driver.tls_sessions) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "keyhole/" KEYHOLE_VERSION) ||
        (port->endpoint->is_loopback && curl_easy_setopt(easy, CURLOPT_PROXY, "")) ||
        !trust_authorities(easy, port->ca_file)) {
        curl_easy_cleanup(easy);
        return NULL;
    }
    return easy;
}

static bool set_method(CURL *easy, const struct origin_request *request, bool is_write) {
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L); /* Undoes the handle's last method. */
    if (strcmp(request->method, "HEAD") == 0)
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (request->upload) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->upload->size);
    }
    return curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, is_write ? request->method : NULL) ==
           CURLE_OK;
}

/* After 8.21, libcurl takes a connection that was used in the last second without checking that
 * it is still open. A write could not be sent again once that showed. */
static bool reuses_connections_blindly(void) {
    return libcurl_loaded()->version_num >= 0x081600;
}

/* Such a connection is not kept, or the idle ones would grow in number with each call. */
static void choose_connection(const struct s3_call *call, const struct origin_request *request) {
    long is_own = *request->avoid.host || (call->is_write && reuses_connections_blindly());
    curl_easy_setopt(call->dialer.handle.easy, CURLOPT_FRESH_CONNECT, is_own);
    curl_easy_setopt(call->dialer.handle.easy, CURLOPT_FORBID_REUSE, is_own);
}

static bool set_url(struct s3_call *call, const struct origin_request *request) {
    struct text url = {0};
    endpoint_write_url(call->port->endpoint, &call->address, &request->query, &url);
    bool ok = !url.failed &&
              curl_easy_setopt(call->dialer.handle.easy, CURLOPT_URL, text_str(&url)) == CURLE_OK;
    text_free(&url);
    return ok;
}

static bool start(struct s3_call *call, const struct origin_request *request, struct err *err) {
    struct s3_port *port = call->port;
    call->bucket = arena_string(&call->arena, bytes_str(request->bucket));
    call->address = endpoint_address(port->endpoint, request, &call->arena);
    if (!arena_ok(&call->arena, err))
        return false;
    struct curl_slist *headers =
        build_headers(request, &call->address, port->signer, call->credentials, &call->arena, err);
    if (!headers)
        return false;
    CURL *easy = curl_driver_take_spare(&port->driver);
    if (!easy && !(easy = new_handle(port)))
        return err_no_memory(err);
    call->dialer.handle.easy = easy;

    static const CURLoption contexts[] = {CURLOPT_PREREQDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA,
                                          CURLOPT_READDATA};
    for (size_t i = 0; i < COUNT_OF(contexts); i++)
        curl_easy_setopt(easy, contexts[i], call);
    /* After whole pages, the next buffer on the heap would start 16 bytes further into its page.
     * AMD's Zen 3 copies between two such buffers at a fifth of its speed. */
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)(step_of(request) - KIB));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->error);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    choose_connection(call, request);
    return (set_method(easy, request, call->is_write) && set_url(call, request) &&
            dialer_start(&call->dialer, &request->avoid)) ||
           err_no_memory(err);
}

struct call *s3_call_start(struct s3_port *port, const struct origin_request *request,
                           struct call_listener *listener, struct err *err) {
    struct s3_call *call = malloc(sizeof *call);
    if (!call) {
        (void)err_no_memory(err);
        return NULL;
    }
    *call = (struct s3_call){
        .base.ops = &s3_call_ops,
        .port = port,
        .listener = listener,
        .upload = request->upload,
        .credentials = credential_source_current(port->credentials),
        .is_write = strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0,
        .cleanup.run = run_cleanup,
        /* It gives up a little before the transfer would, since it can name the cause. */
        .dialer = {&port->driver, .timeout = port->timeout / 8 * 7, .finished = on_finished},
    };
    if (!endpoint_check_bucket(port->endpoint, request->bucket, err) ||
        !start(call, request, err)) {
        free_call(call);
        return NULL;
    }
    return &call->base;
}

bool s3_port_init(struct s3_port *port, struct loop *loop, struct err *err) {
    list_init(&port->abandoned);
    port->signer = signer_new(err);
    return port->signer && curl_driver_init(&port->driver, loop, err);
}

void s3_port_free(struct s3_port *port) {
    for (struct link *link; (link = list_pop(&port->abandoned));)
        free_call(CONTAINER_OF(link, struct s3_call, abandoned));
    curl_driver_free(&port->driver);
    signer_free(port->signer);
}
