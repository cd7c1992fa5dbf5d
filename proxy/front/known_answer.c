#include "proxy/front/known_answer.h"

#include "proxy/fetch/freshness.h"
#include "proxy/front/parse.h"
#include "proxy/front/relay.h"
#include "proxy/front/response.h"
#include "proxy/http/headers.h"

/* A writer's checks for conflicts need the truth. */
bool request_may_be_stale(const struct request *request, struct bytes path) {
    const struct server_config *config = request_config(request);
    if (config->fetch.max_staleness == 0 || config->observe)
        return false;
    return request->client ? !client_may_write_around(request->client, request->bucket, path)
                           : !config->pass_writes;
}

/* In a sole writer's folder the exact timeline costs no call. */
uint64_t request_timeline_ttl(const struct request *request) {
    const struct server_config *config = request_config(request);
    struct bytes table = bytes_str(request->key);
    if (config->timeline_ttl != UINT64_MAX)
        return config->timeline_ttl;
    bool may_be_stale = request_may_be_stale(request, table) &&
                        !freshness_namespace_of(request_fetch(request), request->bucket, table);
    return may_be_stale ? config->fetch.max_staleness : 0;
}

bool asks_for_current_object(const struct request *request) {
    for (size_t i = 0; i < request->query.count; i++) {
        struct bytes name = request->query.items[i].name;
        if (!is_signature_parameter(name) && !header_overridden_by(name) && !bytes_is(name, "x-id"))
            return false;
    }
    return *request->key && !request->headers.is_private && !request_config(request)->observe;
}

static bool is_plain_parameter(const struct params *query, const struct param *parameter) {
    struct bytes name = parameter->name;
    if (is_signature_parameter(name))
        return true;
    return is_listing_parameter(name) && !header_starts_with(name, "x-amz-") &&
           params_find(query, (const char *)name.ptr) == parameter;
}

bool asks_for_plain_page(struct request *request) {
    if (*request->key || !*request->bucket || request->is_head || request->headers.is_private ||
        request_config(request)->observe ||
        params_find(request_headers(request), "x-amz-optional-object-attributes"))
        return false;
    for (size_t i = 0; i < request->query.count; i++)
        if (!is_plain_parameter(&request->query, &request->query.items[i]))
            return false;
    return true;
}

bool object_may_exist(struct request *request, struct err *err) {
    return !asks_for_current_object(request) ||
           !freshness_knows_missing(request_fetch(request), request->bill, request->bucket,
                                    request->key,
                                    request_may_be_stale(request, bytes_str(request->key))) ||
           err_set_s3(err, ERR_NOT_FOUND, 404, "NoSuchKey", "The specified key does not exist.");
}

static void send_page(struct request *request) {
    response_begin(request, text_bytes(request->state));
    response_header(request, "Content-Type", "application/xml");
    response_send(request, 200);
}

static void free_page(struct request *request) {
    text_free(request->state);
    free(request->state);
}

static const struct handler_ops known_page_ops = {.start = send_page, .end = free_page};

bool list_objects_accept(struct request *request, struct err *err) {
    struct fetch *fetch = request_fetch(request);
    struct text page = {.budget = &fetch->budget};
    bool may_be_stale = request_may_be_stale(request, params_value(&request->query, "prefix"));
    if (!asks_for_plain_page(request) ||
        !freshness_knows_page(fetch, request->bill, request->bucket, &request->query, may_be_stale,
                              &page)) {
        namespace_translate_token(&request->query, request->arena);
        return arena_ok(request->arena, err) && relay_accept(request, err);
    }
    struct text *state = request_install(request, &known_page_ops, sizeof page, err);
    if (state)
        *state = page;
    else
        text_free(&page);
    return state != NULL;
}
