/* Credentials that come over HTTP: from the agent of a container, from the metadata of an EC2
 * instance, or from STS for a role. */
#include <curl/curl.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/escape.h"
#include "base/saved_text.h"
#include "proxy/auth/providers.h"
#include "proxy/auth/sigv4.h"
#include "proxy/http/address.h"
#include "proxy/http/curl_setup.h"
#include "proxy/http/s3_xml.h"

enum { CONNECT_SECONDS = 3, CALL_SECONDS = 10 };

struct provider_call {
    const char *method;
    const char *url;
    const char *headers[6]; /* Whole lines, up to the first NULL. */
    const char *body;       /* May be NULL. */
    const char *ca_file;    /* May be NULL. */
    bool direct;            /* Never through an HTTP proxy. */
};

/* Reads a token that is rotated on disk, without the white space around it. */
static const char *read_token_file(const struct search *search, const char *path, struct err *err) {
    struct arena *arena = &search->profiles->arena;
    struct text saved = {0}, converted = {0};
    struct bytes text;
    const char *token = NULL;
    if (read_whole_file(path, PROVIDER_REPLY_LIMIT, &saved, err) &&
        saved_text_decode(text_bytes(&saved), &converted, &text, err))
        token = arena_string(arena, bytes_trim(text));
    text_free(&saved);
    text_free(&converted);
    return arena_ok(arena, err) ? token : NULL;
}

static size_t on_reply(char *data, size_t size, size_t count, void *context) {
    struct text *reply = context;
    text_put(reply, bytes_of(data, size * count));
    return reply->failed || reply->len > PROVIDER_REPLY_LIMIT ? 0 : size * count;
}

static int on_progress(void *cancelled, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent) {
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return atomic_load((const atomic_bool *)cancelled);
}

static bool list_headers(const struct provider_call *call, struct curl_slist **list,
                         struct err *err) {
    for (size_t i = 0; i < COUNT_OF(call->headers) && call->headers[i]; i++) {
        if (has_control_character(call->headers[i]))
            return err_set(err, ERR_INVALID, "its token has a line break in it");
        struct curl_slist *longer = curl_slist_append(*list, call->headers[i]);
        if (!longer)
            return err_no_memory(err);
        *list = longer;
    }
    return true;
}

static CURLcode allow_only_http(CURL *curl) {
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    return curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
}

static bool perform(CURL *curl, const struct provider_call *call, struct err *err) {
    CURLcode result;
    if ((result = curl_easy_setopt(curl, CURLOPT_URL, call->url)) ||
        (result = curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method)) ||
        (result = allow_only_http(curl)) ||
        (call->body && (result = curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body))) ||
        (call->direct && (result = curl_easy_setopt(curl, CURLOPT_NOPROXY, "*"))) ||
        (result = curl_easy_perform(curl)))
        return err_set(err, ERR_ORIGIN, "no answer from %s: %s", call->url,
                       curl_easy_strerror(result));
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    bool may_pass = status >= 500 || status == 429;
    return status == 200 || err_set(err, may_pass ? ERR_ORIGIN : ERR_DENIED,
                                    "%s answered with status %ld", call->url, status);
}

/* Succeeds on status 200. Appends the reply's body whatever its status. */
static bool provider_call(const struct search *search, const struct provider_call *call,
                          struct text *reply, struct err *err) {
    if (!arena_ok(&search->profiles->arena, err)) /* The callers build `call` in it. */
        return false;
    CURL *curl = curl_easy_init();
    if (!curl)
        return err_no_memory(err);
    struct curl_slist *headers = NULL;
    bool ok = list_headers(call, &headers, err) &&
              (trust_authorities(curl, call->ca_file) || err_no_memory(err));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)CALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, search->cancelled);
    ok = ok && perform(curl, call, err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return ok;
}

static const char relative_variable[] = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
static const char full_variable[] = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

bool provider_container_is_configured(void) {
    return environment_get(relative_variable) || environment_get(full_variable);
}

static bool is_container_host(const char *host) {
    static const char *const known[] = {"169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_is_nocase(bytes_str(host), known[i]))
            return true;
    return host_is_loopback(bytes_str(host));
}

/* The token and the credentials must not cross a network in the clear. */
static bool is_safe_container_url(const char *url) {
    CURLU *parts = curl_url();
    char *scheme = NULL, *host = NULL;
    bool safe =
        parts && !curl_url_set(parts, CURLUPART_URL, url, 0) &&
        !curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) &&
        !curl_url_get(parts, CURLUPART_HOST, &host, 0) &&
        (strcmp(scheme, "https") == 0 || (strcmp(scheme, "http") == 0 && is_container_host(host)));
    curl_free(scheme);
    curl_free(host);
    curl_url_cleanup(parts);
    return safe;
}

static bool fetch_lease(const struct search *search, const struct provider_call *call,
                        struct lease *lease, struct err *err) {
    struct text reply = {0};
    bool ok =
        provider_call(search, call, &reply, err) && lease_from_json(lease, text_bytes(&reply), err);
    text_free(&reply);
    return ok;
}

bool provider_container(const struct search *search, struct lease *lease, struct err *err) {
    struct arena *arena = &search->profiles->arena;
    const char *relative = environment_get(relative_variable);
    const char *url = relative ? arena_printf(arena, "http://169.254.170.2%s", relative)
                               : environment_get(full_variable);
    if (!arena_ok(arena, err))
        return false;
    if (!url || !is_safe_container_url(url))
        return err_set(err, ERR_INVALID,
                       "%s must be an https URL, or an http URL on loopback or on the address of "
                       "the ECS or EKS agent",
                       full_variable);
    const char *token = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    const char *token_file = environment_get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (token_file && !(token = read_token_file(search, token_file, err)))
        return false;
    struct provider_call call = {
        .method = "GET",
        .url = url,
        .headers = {token ? arena_printf(arena, "Authorization: %s", token) : NULL},
        .ca_file = profiles_setting(search->profiles, "AWS_CA_BUNDLE", "ca_bundle"),
        .direct = true,
    };
    return fetch_lease(search, &call, lease, err);
}

static struct bytes instance_endpoint(struct profiles *profiles) {
    struct bytes url = bytes_str(profiles_setting(profiles, "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                                  "ec2_metadata_service_endpoint"));
    url.len -= bytes_ends_with(url, BYTES("/"));
    if (url.len)
        return url;
    const char *mode = profiles_setting(profiles, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                        "ec2_metadata_service_endpoint_mode");
    return bytes_is_nocase(bytes_str(mode), "ipv6") ? BYTES("http://[fd00:ec2::254]")
                                                    : BYTES("http://169.254.169.254");
}

static const char *fetch_line(const struct search *search, const struct provider_call *call,
                              struct err *err) {
    struct arena *arena = &search->profiles->arena;
    struct text reply = {0};
    const char *line = NULL;
    if (provider_call(search, call, &reply, err)) {
        struct bytes rest = text_bytes(&reply);
        line = arena_string(arena, bytes_trim(bytes_split(&rest, '\n')));
    }
    text_free(&reply);
    return arena_ok(arena, err) ? line : NULL;
}

/* IMDSv2: a session token, then the name of the instance's role, then that role's credentials. */
bool provider_instance(const struct search *search, struct lease *lease, struct err *err) {
    if (bytes_is_nocase(bytes_str(environment_get("AWS_EC2_METADATA_DISABLED")), "true"))
        return err_set(err, ERR_INVALID, "AWS_EC2_METADATA_DISABLED forbids it: unset that");
    struct arena *arena = &search->profiles->arena;
    struct bytes endpoint = instance_endpoint(search->profiles);
    struct provider_call call = {
        .method = "PUT",
        .url = arena_printf(arena, "%.*s/latest/api/token", BYTES_ARG(endpoint)),
        .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 300"},
        .body = "",
        .direct = true,
    };
    const char *token = fetch_line(search, &call, err);
    if (!token)
        return false;
    call = (struct provider_call){
        .method = "GET",
        .url = arena_printf(arena, "%.*s/latest/meta-data/iam/security-credentials/",
                            BYTES_ARG(endpoint)),
        .headers = {arena_printf(arena, "X-aws-ec2-metadata-token: %s", token)},
        .direct = true,
    };
    const char *role = fetch_line(search, &call, err);
    if (!role)
        return false;
    call.url = arena_printf(arena, "%s%s", call.url, role);
    return fetch_lease(search, &call, lease, err);
}

enum sts_field { KEY_ID, SECRET, TOKEN, EXPIRATION, ERROR_CODE, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT] = {"AccessKeyId", "SecretAccessKey",
                                                     "SessionToken", "Expiration", "Code"};

struct sts_reply {
    struct arena *arena;
    const char *values[FIELD_COUNT]; /* NULL where absent. */
};

static void take_field(void *context, const struct xml_element *element) {
    struct sts_reply *found = context;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (strcmp(element->name, field_names[i]) == 0)
            found->values[i] = arena_string(found->arena, bytes_trim(element->text));
}

static void add_field(struct text *form, const char *name, const char *value) {
    if (!value)
        return;
    text_printf(form, "&%s=", name);
    text_percent_encode(form, bytes_str(value));
}

static bool write_form(const struct search *search, const struct role *role, struct text *form,
                       struct err *err) {
    const char *token = NULL;
    if (role->token_file && !(token = read_token_file(search, role->token_file, err)))
        return false;
    text_printf(form, "Action=AssumeRole%s&Version=2011-06-15", token ? "WithWebIdentity" : "");
    add_field(form, "RoleArn", role->arn);
    add_field(form, "RoleSessionName", role->session_name ? role->session_name : "keyhole");
    add_field(form, "ExternalId", role->external_id);
    add_field(form, "DurationSeconds", role->duration);
    add_field(form, "WebIdentityToken", token);
    return text_ok(form, err);
}

static bool add_header(struct provider_call *call, struct params *signed_headers,
                       struct arena *arena, const char *name, struct bytes value) {
    call->headers[signed_headers->count] = arena_printf(arena, "%s: %.*s", name, BYTES_ARG(value));
    return params_add(signed_headers, arena, bytes_str(name), value);
}

static bool hash_body(const struct provider_call *call, struct hex_digest *digest,
                      struct err *err) {
    struct sha256 sha = {0};
    struct hash hash;
    bool ok = sha256_of(&sha, bytes_str(call->body), &hash, err);
    sha256_free(&sha);
    if (ok)
        *digest = hash_in_hex(hash);
    return ok;
}

static bool sign_call(const struct search *search, const struct credentials *caller,
                      struct provider_call *call, struct err *err) {
    struct arena *arena = &search->profiles->arena;
    struct bytes rest = bytes_str(call->url);
    size_t scheme = bytes_find(rest, BYTES("://"));
    rest = bytes_skip(rest, scheme == BYTES_NOT_FOUND ? 0 : scheme + 3);
    size_t slash = bytes_find(rest, BYTES("/"));
    struct timestamp now = format_amz_date(time(NULL));
    struct params headers = {0};
    if (!add_header(call, &headers, arena, "host", bytes_head(rest, slash)) ||
        !add_header(call, &headers, arena, "x-amz-date", bytes_str(now.text)) ||
        (caller->token &&
         !add_header(call, &headers, arena, "x-amz-security-token", bytes_str(caller->token))))
        return err_no_memory(err);

    struct hex_digest hash;
    if (!hash_body(call, &hash, err))
        return false;
    struct signable request = {.method = call->method,
                               .path = bytes_skip(rest, slash),
                               .headers = &headers,
                               .payload_hash = hash.text,
                               .amz_date = now.text,
                               .region = search->region,
                               .service = "sts"};
    struct text authorization = {0};
    struct signer *signer = signer_new(err);
    bool ok = signer && sigv4_authorization(signer, caller, &request, &authorization, err);
    call->headers[headers.count] =
        arena_printf(arena, "Authorization: %s", text_str(&authorization));
    signer_free(signer);
    text_free(&authorization);
    return ok;
}

static struct provider_call call_to_sts(const struct search *search, const char *form) {
    struct provider_call call = {
        .method = "POST",
        .url = profiles_endpoint(search->profiles, "sts", "AWS_ENDPOINT_URL_STS"),
        .body = form,
        .ca_file = profiles_setting(search->profiles, "AWS_CA_BUNDLE", "ca_bundle"),
    };
    /* A store with a private CA, such as MinIO, is its own STS. */
    if (call.url && search->config->ca_file)
        call.ca_file = search->config->ca_file;
    if (!call.url) {
        struct arena *arena = &search->profiles->arena;
        const char *host = aws_sts_host(arena, search->region, profiles_variant(search->profiles));
        call.url = host ? arena_printf(arena, "https://%s/", host) : NULL;
    }
    return call;
}

/* Of an error only the code is reported, since its message may quote the token. */
static bool ask_sts(const struct search *search, const struct provider_call *call,
                    struct lease *lease, struct err *err) {
    struct arena *arena = &search->profiles->arena;
    struct text reply = {0};
    struct sts_reply found = {.arena = arena};
    const char **values = found.values;
    bool answered = provider_call(search, call, &reply, err);
    bool parsed = xml_visit(text_bytes(&reply), take_field, &found, &(struct err){0});
    text_free(&reply);
    if (!answered && values[ERROR_CODE])
        return err_wrap(err, "refused as %s", quoted(bytes_str(values[ERROR_CODE])).text);
    return answered && arena_ok(arena, err) &&
           (parsed || err_set(err, ERR_INVALID, "the answer of %s is not XML", call->url)) &&
           lease_fill(lease, values[KEY_ID], values[SECRET], values[TOKEN], values[EXPIRATION],
                      err);
}

bool provider_role(const struct search *search, const struct role *role, struct lease *lease,
                   struct err *err) {
    if (!role->arn)
        return err_set(err, ERR_INVALID, "no role is named: set AWS_ROLE_ARN");
    struct text form = {0};
    bool ok = write_form(search, role, &form, err);
    struct provider_call call = call_to_sts(search, text_str(&form));
    ok = ok && (!role->caller || sign_call(search, role->caller, &call, err)) &&
         ask_sts(search, &call, lease, err);
    text_free(&form);
    return ok;
}
