#include "proxy/auth/providers.h"

#include <jansson.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"

bool has_control_character(const char *string) {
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

enum { LONGEST_ROLE_CHAIN = 8 };

static bool from_profile(const struct search *search, const char *profile, unsigned depth,
                         struct lease *lease, struct err *err);

/* Records who was asked, for the start-up line and for errors. Always true. */
static bool asking(struct lease *lease, const char *provider, const char *name) {
    snprintf(lease->from, sizeof lease->from, "%s%s", provider,
             name ? quoted(bytes_str(name)).text : "");
    return true;
}

/* A variable set from a file or a Kubernetes secret often ends in a line break. */
static const char *trimmed_variable(const struct search *search, const char *variable) {
    return arena_string(&search->profiles->arena, bytes_trim(bytes_str(getenv(variable))));
}

static bool from_environment(const struct search *search, struct lease *lease, struct err *err) {
    asking(lease, "the environment", NULL);
    if (!environment_get("AWS_ACCESS_KEY_ID") || !environment_get("AWS_SECRET_ACCESS_KEY"))
        return err_set(err, ERR_INVALID, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return lease_fill(lease, trimmed_variable(search, "AWS_ACCESS_KEY_ID"),
                      trimmed_variable(search, "AWS_SECRET_ACCESS_KEY"),
                      trimmed_variable(search, "AWS_SESSION_TOKEN"), NULL, err);
}

static bool from_web_identity(const struct search *search, struct lease *lease, struct err *err) {
    struct role role = {
        .arn = profiles_setting(search->profiles, "AWS_ROLE_ARN", "role_arn"),
        .session_name = environment_get("AWS_ROLE_SESSION_NAME"),
        .token_file = environment_get("AWS_WEB_IDENTITY_TOKEN_FILE"),
    };
    return asking(lease, "web identity", NULL) && provider_role(search, &role, lease, err);
}

static bool from_container(const struct search *search, struct lease *lease, struct err *err) {
    return asking(lease, "the container endpoint", NULL) && provider_container(search, lease, err);
}

static bool from_instance(const struct search *search, struct lease *lease, struct err *err) {
    asking(lease, "instance metadata", NULL);
    if (!search->config->instance_metadata)
        return err_set(err, ERR_INVALID, "it is used only on request: add --instance-metadata");
    return provider_instance(search, lease, err);
}

static bool has_keys(const struct search *search, const char *profile) {
    return profiles_get(search->profiles, profile, "aws_access_key_id") != NULL;
}

static bool from_keys(const struct search *search, const char *profile, struct lease *lease,
                      struct err *err) {
    struct profiles *all = search->profiles;
    return asking(lease, "profile ", profile) &&
           lease_fill(lease, profiles_get(all, profile, "aws_access_key_id"),
                      profiles_get(all, profile, "aws_secret_access_key"),
                      profiles_get(all, profile, "aws_session_token"), NULL, err);
}

/* Whoever a profile says may assume its role. */
static bool find_caller(const struct search *search, const char *profile, unsigned depth,
                        struct lease *caller, struct err *err) {
    const char *parent = profiles_get(search->profiles, profile, "source_profile");
    if (parent && depth == LONGEST_ROLE_CHAIN)
        return err_set(err, ERR_INVALID, "source_profile goes round in a circle");
    if (parent)
        return has_keys(search, parent) ? from_keys(search, parent, caller, err)
                                        : from_profile(search, parent, depth + 1, caller, err);
    struct bytes source = bytes_str(profiles_get(search->profiles, profile, "credential_source"));
    if (bytes_is_nocase(source, "Environment"))
        return from_environment(search, caller, err);
    if (bytes_is_nocase(source, "EcsContainer"))
        return from_container(search, caller, err);
    return !bytes_is_nocase(source, "Ec2InstanceMetadata") || from_instance(search, caller, err);
}

static bool from_role(const struct search *search, const char *profile, unsigned depth,
                      struct lease *lease, struct err *err) {
    struct profiles *all = search->profiles;
    struct role role = {
        .arn = profiles_get(all, profile, "role_arn"),
        .session_name = profiles_get(all, profile, "role_session_name"),
        .external_id = profiles_get(all, profile, "external_id"),
        .duration = profiles_get(all, profile, "duration_seconds"),
        .token_file = profiles_get(all, profile, "web_identity_token_file"),
    };
    asking(lease, "the role of profile ", profile);
    if (role.token_file)
        return provider_role(search, &role, lease, err);
    struct lease caller = {0};
    if (!find_caller(search, profile, depth, &caller, err))
        return depth == 0 && *caller.from && err_wrap(err, "%s", caller.from);
    role.caller = caller.credentials;
    if (!role.caller)
        return err_set(err, ERR_INVALID,
                       "role_arn needs a source_profile that has credentials, a credential_source "
                       "or a web_identity_token_file");
    bool ok = provider_role(search, &role, lease, err);
    credentials_release(caller.credentials);
    return ok;
}

/* Succeeds without credentials if the profile names no way to get any. */
static bool from_profile(const struct search *search, const char *profile, unsigned depth,
                         struct lease *lease, struct err *err) {
    struct profiles *all = search->profiles;
    if (profiles_get(all, profile, "role_arn"))
        return from_role(search, profile, depth, lease, err);
    if (has_keys(search, profile))
        return from_keys(search, profile, lease, err);
    const char *command = profiles_get_verbatim(all, profile, "credential_process");
    if (command)
        return asking(lease, "the credential_process of profile ", profile) &&
               provider_process(search, command, lease, err);
    bool uses_sso =
        profiles_get(all, profile, "sso_session") || profiles_get(all, profile, "sso_start_url");
    if (!uses_sso && !profiles_get(all, profile, "login_session"))
        return true;
    return asking(lease, "profile ", profile) &&
           err_set(err, ERR_UNSUPPORTED,
                   "keyhole does not sign in with %s: use another profile that has "
                   "credential_process = aws configure export-credentials --profile %s",
                   uses_sso ? "SSO" : "aws login", profile);
}

static bool ask_in_order(const struct search *search, struct lease *lease, struct err *err) {
    struct profiles *all = search->profiles;
    /* A profile named by the flag outranks the variables; one named by AWS_PROFILE does not. */
    if (!search->config->profile) {
        if (environment_get("AWS_ACCESS_KEY_ID") || environment_get("AWS_SECRET_ACCESS_KEY"))
            return from_environment(search, lease, err);
        if (environment_get("AWS_WEB_IDENTITY_TOKEN_FILE") &&
            !profiles_get(all, all->current, "source_profile") &&
            !profiles_get(all, all->current, "credential_source"))
            return from_web_identity(search, lease, err);
    }
    if (!from_profile(search, all->current, 0, lease, err))
        return false;
    if (lease->credentials)
        return true;
    if (provider_container_is_configured())
        return from_container(search, lease, err);
    return !search->config->instance_metadata || from_instance(search, lease, err);
}

bool provider_chain(const struct search *search, struct lease *lease, struct err *err) {
    *lease = (struct lease){0};
    /* A setting that could not be copied reads as absent, and may have misled the search. */
    if (ask_in_order(search, lease, err) && arena_ok(&search->profiles->arena, err))
        return true;
    credentials_release(lease->credentials);
    lease->credentials = NULL;
    return err_wrap(err, "cannot get credentials from %s", lease->from);
}
