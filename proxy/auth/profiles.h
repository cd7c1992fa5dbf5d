/* The settings that AWS tools share: environment variables, and the profiles in ~/.aws. */
#pragma once

#include "proxy/auth/aws_ini.h"
#include "proxy/http/aws_hosts.h"

/* Start it zeroed. Strings that it gives out live until profiles_free(). */
struct profiles {
    const char *current; /* The name of the profile in use. */
    struct aws_ini credentials, config;
    struct arena arena;
};

/* `chosen` overrides AWS_PROFILE, and may be NULL. Neither file need exist, but a profile that
 * was asked for by name must. */
bool profiles_load(struct profiles *profiles, const char *chosen, struct err *err);
void profiles_free(struct profiles *profiles);

/* These give NULL for a setting that is absent or empty. */
const char *environment_get(const char *variable);
const char *profiles_get(struct profiles *profiles, const char *profile, const char *name);

/* As written, for a command line, whose quotes and # are the shell's business. */
const char *profiles_get_verbatim(struct profiles *profiles, const char *profile, const char *name);

/* The variable, or else the current profile's setting. */
const char *profiles_setting(struct profiles *profiles, const char *variable, const char *name);

/* The URL configured for a service: ("s3", "AWS_ENDPOINT_URL_S3"). */
const char *profiles_endpoint(struct profiles *profiles, const char *service, const char *variable);

struct aws_variant profiles_variant(struct profiles *profiles);
