#include "proxy/auth/credentials.h"

#include <openssl/crypto.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "proxy/auth/providers.h"

/* The strings follow the struct in one allocation. */
static void wipe(struct shared *shared) {
    struct credentials *credentials = CONTAINER_OF(shared, struct credentials, shared);
    OPENSSL_cleanse(credentials + 1, shared->cost - sizeof *credentials);
}

static const char *append(char **next, const char *string) {
    const char *copy = *next;
    *next = mempcpy(*next, string, strlen(string) + 1);
    return copy;
}

struct credentials *credentials_new(const char *key_id, const char *secret, const char *token,
                                    struct err *err) {
    size_t size =
        sizeof(struct credentials) + strlen(key_id) + strlen(secret) + bytes_str(token).len + 3;
    struct credentials *credentials = shared_new(size, size, NULL, wipe, err);
    if (!credentials)
        return NULL;
    char *next = (char *)(credentials + 1);
    credentials->key_id = append(&next, key_id);
    credentials->secret = append(&next, secret);
    credentials->token = token && *token ? append(&next, token) : NULL;
    return credentials;
}

#define RENEWAL_MARGIN (15 * 60 * SECOND)
#define LONGEST_PAUSE (30 * SECOND)
#define NEVER UINT64_MAX

enum { ATTEMPTS_AT_START = 3 };

struct credential_source {
    /* Fixed once it is open. */
    struct origin_config config;
    struct profiles profiles; /* As they were then. Owns the strings below. */
    const char *region, *endpoint, *ca_file, *description;
    struct aws_variant variant;
    pthread_t thread;
    bool has_thread;

    atomic_bool closing;

    pthread_mutex_t lock; /* Never held while asking a provider. */
    pthread_cond_t changed;
    struct credentials *current;
    uint64_t renew_at;   /* By the wall clock, which goes on while a laptop sleeps. */
    uint64_t not_before; /* Keeps a provider that fails, or repeats itself, from being hammered. */
    uint64_t pause;
};

/* Well before the end, but not at once if the credentials are short-lived. */
static uint64_t renewal_time(time_t expires, uint64_t now) {
    if (expires == 0 || expires > (time_t)(NEVER / SECOND))
        return NEVER;
    uint64_t end = expires > 0 ? (uint64_t)expires * SECOND : 0;
    return end <= now ? now : end - min_u64(RENEWAL_MARGIN, (end - now) / 2);
}

static bool search_with(struct credential_source *source, struct profiles *profiles,
                        struct lease *lease, struct err *err) {
    struct search search = {.config = &source->config,
                            .region = source->region,
                            .profiles = profiles,
                            .cancelled = &source->closing};
    return provider_chain(&search, lease, err);
}

/* Reads the files again, since tools that rotate keys rewrite them. */
static struct lease search_again(struct credential_source *source) {
    struct profiles profiles = {0};
    struct lease lease = {0};
    struct err err = {0};
    if (profiles_load(&profiles, source->config.profile, &err) &&
        search_with(source, &profiles, &lease, &err) && !lease.credentials)
        err_record(&err, ERR_NOT_FOUND, "the origin's credentials are no longer configured");
    if (!lease.credentials && !atomic_load(&source->closing))
        log_line("%s; keeping the old ones and trying again", err.msg);
    profiles_free(&profiles);
    return lease;
}

static bool are_same(const struct credentials *a, const struct credentials *b) {
    return strcmp(a->key_id, b->key_id) == 0 && strcmp(a->secret, b->secret) == 0 &&
           bytes_equal(bytes_str(a->token), bytes_str(b->token));
}

/* With the lock held. Takes over the lease's reference. */
static void adopt(struct credential_source *source, const struct lease *lease) {
    uint64_t now = clock_wall();
    bool is_new = lease->credentials && !are_same(lease->credentials, source->current);
    source->pause = is_new ? SECOND : min_u64(max_u64(2 * source->pause, SECOND), LONGEST_PAUSE);
    source->not_before = now + source->pause;
    if (!lease->credentials)
        return;
    credentials_release(source->current);
    source->current = lease->credentials;
    source->renew_at = renewal_time(lease->expires, now);
}

static void *keep_fresh(void *context) {
    struct credential_source *source = context;
    pthread_mutex_lock(&source->lock);
    while (!atomic_load(&source->closing)) {
        uint64_t now = clock_wall(), due = max_u64(source->renew_at, source->not_before);
        if (now < due) {
            struct timespec until = {(time_t)(due / SECOND), (long)(due % SECOND)};
            pthread_cond_timedwait(&source->changed, &source->lock, &until);
            continue;
        }
        pthread_mutex_unlock(&source->lock);
        struct lease lease = search_again(source);
        pthread_mutex_lock(&source->lock);
        adopt(source, &lease);
    }
    pthread_mutex_unlock(&source->lock);
    return NULL;
}

/* A platform's agent may come up a moment after the container that it serves. */
static bool first_search(struct credential_source *source, struct lease *lease, struct err *err) {
    for (int attempt = 1; !search_with(source, &source->profiles, lease, err); attempt++) {
        if (err->kind != ERR_ORIGIN || attempt == ATTEMPTS_AT_START)
            return false;
        err_clear(err);
        nanosleep(&(struct timespec){.tv_nsec = attempt * 200 * (long)MILLISECOND}, NULL);
    }
    return true;
}

static bool find_credentials(struct credential_source *source, struct err *err) {
    source->description = "unsigned requests";
    if (source->config.anonymous)
        return true;
    struct lease lease;
    if (!first_search(source, &lease, err))
        return false;
    source->description = "unsigned requests, as no AWS credentials were found";
    if (!lease.credentials)
        return true;
    source->current = lease.credentials;
    source->renew_at = renewal_time(lease.expires, clock_wall());
    source->description = arena_printf(&source->profiles.arena, "credentials from %s", lease.from);
    source->has_thread = arena_ok(&source->profiles.arena, err) &&
                         thread_start(&source->thread, "credentials", keep_fresh, source, err);
    return source->has_thread;
}

static bool find_settings(struct credential_source *source, struct err *err) {
    struct profiles *profiles = &source->profiles;
    if (!profiles_load(profiles, source->config.profile, err))
        return false;
    if (!(source->region = source->config.region) &&
        !(source->region = environment_get("AWS_REGION")) &&
        !(source->region = profiles_setting(profiles, "AWS_DEFAULT_REGION", "region")))
        source->region = "us-east-1";
    source->endpoint = profiles_endpoint(profiles, "s3", "AWS_ENDPOINT_URL_S3");
    source->variant = profiles_variant(profiles);
    if (!(source->ca_file = source->config.ca_file))
        source->ca_file = profiles_setting(profiles, "AWS_CA_BUNDLE", "ca_bundle");
    return arena_ok(&profiles->arena, err);
}

struct credential_source *credential_source_open(const struct origin_config *config,
                                                 struct err *err) {
    struct credential_source *source = malloc(sizeof *source);
    if (!source) {
        (void)err_no_memory(err);
        return NULL;
    }
    *source = (struct credential_source){
        .config = *config, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (find_settings(source, err) && find_credentials(source, err))
        return source;
    credential_source_close(source);
    return NULL;
}

void credential_source_close(struct credential_source *source) {
    if (!source)
        return;
    pthread_mutex_lock(&source->lock);
    atomic_store(&source->closing, true);
    pthread_cond_signal(&source->changed);
    pthread_mutex_unlock(&source->lock);
    if (source->has_thread)
        pthread_join(source->thread, NULL);
    pthread_cond_destroy(&source->changed);
    pthread_mutex_destroy(&source->lock);
    credentials_release(source->current);
    profiles_free(&source->profiles);
    free(source);
}

struct credentials *credential_source_current(struct credential_source *source) {
    pthread_mutex_lock(&source->lock);
    struct credentials *credentials = source->current;
    if (credentials)
        shared_retain(&credentials->shared);
    pthread_mutex_unlock(&source->lock);
    return credentials;
}

void credential_source_rejected(struct credential_source *source, const struct credentials *stale) {
    pthread_mutex_lock(&source->lock);
    if (stale && stale == source->current) {
        source->renew_at = 0;
        pthread_cond_signal(&source->changed);
    }
    pthread_mutex_unlock(&source->lock);
}

const char *credential_source_describe(const struct credential_source *source) {
    return source->description;
}

const char *credential_source_region(const struct credential_source *source) {
    return source->region;
}

const char *credential_source_endpoint(const struct credential_source *source) {
    return source->endpoint;
}

struct aws_variant credential_source_variant(const struct credential_source *source) {
    return source->variant;
}

const char *credential_source_ca_file(const struct credential_source *source) {
    return source->ca_file;
}
