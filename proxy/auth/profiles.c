#include "proxy/auth/profiles.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"

const char *environment_get(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static const char *home_folder(struct arena *arena) {
    const char *home = environment_get("HOME");
    if (home)
        return home;
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    return found ? arena_string(arena, bytes_str(found->pw_dir)) : NULL;
}

static bool load_file(struct aws_ini *ini, const char *variable, const char *usual_path,
                      struct arena *arena, struct err *err) {
    const char *path = environment_get(variable);
    if (!path)
        path = usual_path;
    if (bytes_starts_with(bytes_str(path), BYTES("~/"))) {
        const char *home = home_folder(arena);
        path = home ? arena_printf(arena, "%s%s", home, path + 1) : NULL;
    }
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return arena_ok(arena, err);
    return aws_ini_load(ini, path, err);
}

/* Whether a section is "KIND NAME". */
static bool is_section(const struct setting *setting, const char *kind, const char *name) {
    struct bytes section = bytes_str(setting->section);
    return bytes_strip(&section, bytes_str(kind)) && bytes_strip(&section, BYTES(" ")) &&
           bytes_is(aws_ini_bare_value(bytes_trim(section)), name);
}

static bool in_profile(const struct setting *setting, bool in_config, const char *profile) {
    if (in_config && is_section(setting, "profile", profile))
        return true;
    return (!in_config || strcmp(profile, "default") == 0) &&
           strcmp(setting->section, profile) == 0;
}

/* The last with this name, or with any name for NULL. The credentials file overrides the config. */
static const struct setting *find(const struct profiles *profiles, const char *profile,
                                  const char *name) {
    const struct aws_ini *files[] = {&profiles->credentials, &profiles->config};
    for (size_t f = 0; f < COUNT_OF(files); f++) {
        for (size_t i = files[f]->count; i-- > 0;) {
            const struct setting *setting = &files[f]->items[i];
            if (!setting->continued && (!name || strcmp(setting->name, name) == 0) &&
                in_profile(setting, files[f] == &profiles->config, profile))
                return setting;
        }
    }
    return NULL;
}

bool profiles_load(struct profiles *profiles, const char *chosen, struct err *err) {
    if (!chosen && !(chosen = environment_get("AWS_PROFILE")))
        chosen = environment_get("AWS_DEFAULT_PROFILE");
    profiles->current = chosen ? chosen : "default";
    if (!load_file(&profiles->credentials, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials",
                   &profiles->arena, err) ||
        !load_file(&profiles->config, "AWS_CONFIG_FILE", "~/.aws/config", &profiles->arena, err))
        return false;
    if (strcmp(profiles->current, "default") == 0 || find(profiles, profiles->current, NULL))
        return true;
    return err_set(err, ERR_INVALID,
                   "the AWS profile %s is in neither the credentials file nor the config file: "
                   "check its name, AWS_SHARED_CREDENTIALS_FILE and AWS_CONFIG_FILE",
                   quoted(bytes_str(profiles->current)).text);
}

void profiles_free(struct profiles *profiles) {
    aws_ini_free(&profiles->credentials);
    aws_ini_free(&profiles->config);
    arena_free(&profiles->arena);
}

const char *profiles_get_verbatim(struct profiles *profiles, const char *profile,
                                  const char *name) {
    const struct setting *setting = find(profiles, profile, name);
    return setting && *setting->value ? setting->value : NULL;
}

static const char *bare_copy(struct profiles *profiles, struct bytes written) {
    struct bytes value = aws_ini_bare_value(written);
    return value.len ? arena_string(&profiles->arena, value) : NULL;
}

const char *profiles_get(struct profiles *profiles, const char *profile, const char *name) {
    return bare_copy(profiles, bytes_str(profiles_get_verbatim(profiles, profile, name)));
}

const char *profiles_setting(struct profiles *profiles, const char *variable, const char *name) {
    const char *value = environment_get(variable);
    return value ? value : profiles_get(profiles, profiles->current, name);
}

static bool is_true(struct profiles *profiles, const char *variable, const char *name) {
    return bytes_is_nocase(bytes_str(profiles_setting(profiles, variable, name)), "true");
}

struct aws_variant profiles_variant(struct profiles *profiles) {
    return (struct aws_variant){
        .fips = is_true(profiles, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
        .dual_stack = is_true(profiles, "AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint"),
    };
}

/* From the section that the profile's `services` names:
 *
 *     [services local]
 *     s3 =
 *       endpoint_url = http://localhost:9000
 */
static const char *service_endpoint(struct profiles *profiles, const char *service) {
    const char *services = profiles_get(profiles, profiles->current, "services");
    for (size_t i = 0; services && i < profiles->config.count; i++) {
        const struct setting *setting = &profiles->config.items[i];
        struct bytes value = bytes_str(setting->value);
        if (is_section(setting, "services", services) && strcmp(setting->name, service) == 0 &&
            bytes_is_nocase(bytes_trim(bytes_split(&value, '=')), "endpoint_url"))
            return bare_copy(profiles, bytes_trim(value));
    }
    return NULL;
}

const char *profiles_endpoint(struct profiles *profiles, const char *service,
                              const char *variable) {
    if (is_true(profiles, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls"))
        return NULL;
    const char *url;
    if ((url = environment_get(variable)) || (url = environment_get("AWS_ENDPOINT_URL")) ||
        (url = service_endpoint(profiles, service)))
        return url;
    return profiles_get(profiles, profiles->current, "endpoint_url");
}
