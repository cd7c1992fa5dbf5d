/* Credentials that the platform serves over HTTP: to a container, or to an EC2 instance. */
#include <curl/curl.h>

#include "proxy/auth/providers.h"
#include "proxy/http/address.h"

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
