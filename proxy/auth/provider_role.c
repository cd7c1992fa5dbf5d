/* Temporary credentials for a role, from STS. */
#include "base/clock.h"
#include "base/encode.h"
#include "base/escape.h"
#include "proxy/auth/providers.h"
#include "proxy/auth/sigv4.h"
#include "proxy/http/xml.h"

enum field { KEY_ID, SECRET, TOKEN, EXPIRATION, ERROR_CODE, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT] = {"AccessKeyId", "SecretAccessKey",
                                                     "SessionToken", "Expiration", "Code"};

struct fields {
    struct arena *arena;
    const char *values[FIELD_COUNT]; /* NULL where absent. */
};

static void take_field(void *context, const struct xml_element *element) {
    struct fields *fields = context;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (strcmp(element->name, field_names[i]) == 0)
            fields->values[i] = arena_string(fields->arena, bytes_trim(element->text));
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

    struct digest hash = hash_in_hex(sha256_of(bytes_str(call->body)));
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
    bool china = bytes_starts_with(bytes_str(search->region), BYTES("cn-"));
    if (!call.url)
        call.url = arena_printf(&search->profiles->arena, "https://sts.%s.amazonaws.com%s/",
                                search->region, china ? ".cn" : "");
    return call;
}

/* Of an error only the code is reported, since its message may quote the token. */
static bool exchange(const struct search *search, const struct provider_call *call,
                     struct lease *lease, struct err *err) {
    struct arena *arena = &search->profiles->arena;
    struct text reply = {0};
    struct fields fields = {.arena = arena};
    const char **values = fields.values;
    bool answered = provider_call(search, call, &reply, err);
    bool parsed = xml_visit(text_bytes(&reply), take_field, &fields, &(struct err){0});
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
         exchange(search, &call, lease, err);
    text_free(&form);
    return ok;
}
