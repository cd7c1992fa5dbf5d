#include <curl/curl.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/saved_text.h"
#include "proxy/auth/providers.h"

enum { CONNECT_SECONDS = 3, CALL_SECONDS = 10 };

static bool has_control_character(const char *string) {
    for (; string && *string; string++)
        if ((uint8_t)*string < ' ')
            return true;
    return false;
}

bool lease_fill(struct lease *lease, const char *key_id, const char *secret, const char *token,
                const char *expiration, struct err *err) {
    if (!key_id || !*key_id)
        return err_set(err, ERR_INVALID, "the access key id is missing");
    if (!secret || !*secret)
        return err_set(err, ERR_INVALID, "the secret access key is missing");
    if (has_control_character(key_id) || has_control_character(token))
        return err_set(err, ERR_INVALID,
                       "the access key id or session token has a line break or "
                       "another control character in it");
    lease->expires = 0;
    if (expiration && !parse_iso_time(bytes_str(expiration), &lease->expires))
        return err_set(err, ERR_INVALID, "Expiration is not a time such as 2030-01-31T12:00:00Z");
    lease->credentials = credentials_new(key_id, secret, token, err);
    return lease->credentials != NULL;
}

static const char *member(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

/* Jansson's own message is left out because it quotes the text. */
bool lease_from_json(struct lease *lease, struct bytes json, struct err *err) {
    json_t *reply = json.len ? json_loadb((const char *)json.ptr, json.len, 0, NULL) : NULL;
    if (!reply)
        return err_set(err, ERR_INVALID, "the answer is not JSON");
    const char *token = member(reply, "SessionToken");
    bool ok = lease_fill(lease, member(reply, "AccessKeyId"), member(reply, "SecretAccessKey"),
                         token ? token : member(reply, "Token"), member(reply, "Expiration"), err);
    json_decref(reply);
    return ok;
}

const char *read_token_file(const struct search *search, const char *path, struct err *err) {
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

static bool perform(CURL *curl, const struct provider_call *call, struct err *err) {
    CURLcode result;
    if ((result = curl_easy_setopt(curl, CURLOPT_URL, call->url)) ||
        (result = curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method)) ||
        (result = curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https")) ||
        (call->body && (result = curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body))) ||
        (call->ca_file && (result = curl_easy_setopt(curl, CURLOPT_CAINFO, call->ca_file))) ||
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

bool provider_call(const struct search *search, const struct provider_call *call,
                   struct text *reply, struct err *err) {
    if (!arena_ok(&search->profiles->arena, err)) /* The callers build `call` in it. */
        return false;
    CURL *curl = curl_easy_init();
    if (!curl)
        return err_no_memory(err);
    struct curl_slist *headers = NULL;
    bool ok = list_headers(call, &headers, err);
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
