#include "cli/measure/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/clock.h"

#define SHORTEST_PAUSE (10 * MILLISECOND) /* Between looks at the command's connections. */

#define CATALOG_PREFIX "PYICEBERG_CATALOG__"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNALLED = 128 };

/* The proxy's threads read our own environment, so the child's is built apart. */
struct environment {
    ARRAY_OF(char *);
    struct arena arena;
};

static bool defines(const char *entry, struct bytes name) {
    struct bytes rest = bytes_str(entry);
    return bytes_equal(bytes_split(&rest, '='), name);
}

static void append(struct environment *environment, char *entry) {
    if (!array_push(environment, entry))
        environment->arena.failed = true;
}

static void set(struct environment *environment, const char *name, const char *value) {
    append(environment, arena_printf(&environment->arena, "%s=%s", name, value));
}

static bool is_set(const char *name) {
    const char *value = getenv(name);
    return value && *value;
}

/* An HTTP proxy elsewhere could not reach ours. Clients differ in which spelling they read. */
static void bypass_http_proxies(struct environment *environment, struct bytes address) {
    const char *others = getenv(is_set("no_proxy") ? "no_proxy" : "NO_PROXY");
    struct bytes host = bytes_head(address, bytes_find_last(address, BYTES(":")));
    if (others && strcmp(others, "*") == 0)
        return;
    bool has_proxy = is_set("http_proxy") || is_set("HTTP_PROXY");
    const char *list = arena_printf(&environment->arena, "%.*s%s%s%s", BYTES_ARG(host),
                                    has_proxy ? ",localhost" : "", others && *others ? "," : "",
                                    others ? others : "");
    set(environment, "no_proxy", list ? list : "");
    set(environment, "NO_PROXY", list ? list : "");
}

/* DuckDB puts the bucket before the host's name, and no variable tells it otherwise. That works
 * with localhost, under which every name is loopback, but not with an address. */
static void point_duckdb_at(struct environment *environment, struct bytes address, bool is_plain) {
    const char *host = is_plain && bytes_strip(&address, BYTES("127.0.0.1:")) ? "localhost:" : "";
    append(environment, arena_printf(&environment->arena, "DUCKDB_S3_ENDPOINT=%s%.*s", host,
                                     BYTES_ARG(address)));
    set(environment, "DUCKDB_S3_USE_SSL", is_plain ? "false" : "true");
}

/* Spark takes its settings from its driver's system properties too. */
static void point_spark_at(struct environment *environment, const char *url) {
    const char *others = getenv("SPARK_SUBMIT_OPTS");
    append(environment, arena_printf(&environment->arena,
                                     "SPARK_SUBMIT_OPTS=%s%s-Dspark.hadoop.fs.s3a.endpoint=%s "
                                     "-Dspark.hadoop.fs.s3a.path.style.access=true",
                                     others ? others : "", others ? " " : "", url));
}

static bool is_ours(const struct environment *environment, size_t count, struct bytes name) {
    for (size_t i = 0; i < count; i++)
        if (defines(environment->items[i], name))
            return true;
    return false;
}

static void set_catalog_property(struct environment *environment, struct bytes catalog,
                                 const char *property, const char *value) {
    const char *name =
        arena_printf(&environment->arena, CATALOG_PREFIX "%.*s__%s", BYTES_ARG(catalog), property);
    if (name && !is_ours(environment, environment->count, bytes_str(name)))
        set(environment, name, value);
}

/* Without a region, pyiceberg would ask AWS itself where the bucket is. The proxy takes any. */
static void point_catalog_at(struct environment *environment, struct bytes catalog,
                             const char *url) {
    set_catalog_property(environment, catalog, "S3__ENDPOINT", url);
    set_catalog_property(environment, catalog, "S3__REGION",
                         is_set("AWS_REGION") ? getenv("AWS_REGION") : "us-east-1");
}

/* pyiceberg has variables only for a catalog by name, so this sets them for the names in sight. */
static void point_pyiceberg_at(struct environment *environment, const char *url) {
    const char *usual =
        is_set("PYICEBERG_DEFAULT_CATALOG") ? getenv("PYICEBERG_DEFAULT_CATALOG") : "DEFAULT";
    point_catalog_at(environment, bytes_str(usual), url);
    for (char **entry = environ; *entry; entry++) {
        struct bytes rest = bytes_str(*entry), name = bytes_split(&rest, '=');
        if (bytes_strip(&name, BYTES(CATALOG_PREFIX)))
            point_catalog_at(environment, bytes_head(name, bytes_find(name, BYTES("__"))), url);
    }
}

static void point_at(struct environment *environment, const char *url) {
    struct bytes address = bytes_str(url);
    bool is_plain = bytes_strip(&address, BYTES("http://"));
    bytes_strip(&address, BYTES("https://"));
    set(environment, "AWS_ENDPOINT_URL", url);
    set(environment, "AWS_ENDPOINT_URL_S3", url);
    set(environment, "AWS_ENDPOINT", url); /* object_store's older name. */
    set(environment, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false");
    set(environment, "AWS_ALLOW_HTTP", "true");
    set(environment, "RCLONE_S3_ENDPOINT", url);
    point_duckdb_at(environment, address, is_plain);
    point_spark_at(environment, url);
    point_pyiceberg_at(environment, url);
    bypass_http_proxies(environment, address);
}

/* Without these, clients refuse to start or go looking for an instance's metadata service. */
static void add_placeholders(struct environment *environment) {
    if (is_set("AWS_PROFILE"))
        return;
    if (!is_set("AWS_ACCESS_KEY_ID")) {
        set(environment, "AWS_ACCESS_KEY_ID", "keyhole");
        set(environment, "AWS_SECRET_ACCESS_KEY", "keyhole");
    }
    if (!is_set("AWS_REGION") && !is_set("AWS_DEFAULT_REGION")) {
        set(environment, "AWS_REGION", "us-east-1");
        set(environment, "AWS_DEFAULT_REGION", "us-east-1");
    }
}

static void inherit_the_rest(struct environment *environment) {
    size_t ours = environment->count;
    for (char **entry = environ; *entry; entry++) {
        struct bytes rest = bytes_str(*entry), name = bytes_split(&rest, '=');
        if (!is_ours(environment, ours, name))
            append(environment, *entry);
    }
    append(environment, NULL);
}

static sigset_t held_signals(void) {
    static const int held[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(held); i++)
        sigaddset(&signals, held[i]);
    return signals;
}

void child_hold_signals(void) {
    sigset_t signals = held_signals();
    signal(SIGCHLD, SIG_DFL); /* If our parent ignored it, there would be no status to wait for. */
    signal(SIGPIPE, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

void child_release_signals(void) {
    sigset_t signals = held_signals();
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* Returns an errno. The child inherits none of what we did to signals. */
static int spawn(char *const *argv, char *const *environment, pid_t *child) {
    sigset_t none, ignored;
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int failure = posix_spawnp(child, argv[0], NULL, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* The child decides what a signal means, so an interrupted run still gets its report. */
static int wait_for(pid_t child, struct bypass_watch *watch) {
    sigset_t signals = held_signals();
    int status = 0;
    uint64_t pause = SHORTEST_PAUSE;
    while (waitpid(child, &status, WNOHANG) == 0) {
        /* What a terminal sends has reached the child already. */
        siginfo_t info;
        int received = sigtimedwait(&signals, &info, &(struct timespec){.tv_nsec = (long)pause});
        if (received < 0) {
            /* Looking must not take more than a fiftieth of a core from what is measured. */
            uint64_t start = clock_monotonic();
            bypass_look(watch, child);
            pause = min_u64(max_u64(SHORTEST_PAUSE, 50 * (clock_monotonic() - start)), SECOND - 1);
        }
        if (received > 0 && received != SIGCHLD && info.si_code != SI_KERNEL)
            kill(child, received);
    }
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

bool child_run(char *const *argv, const char *url, bool needs_no_account,
               struct bypass_watch *watch, int *status, struct err *err) {
    struct environment environment = {0};
    point_at(&environment, url);
    if (needs_no_account)
        add_placeholders(&environment);
    inherit_the_rest(&environment);

    pid_t child;
    int failure = environment.arena.failed ? ENOMEM : spawn(argv, environment.items, &child);
    array_free(&environment);
    arena_free(&environment.arena);
    if (failure) {
        *status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        return err_set(err, ERR_SYSTEM, "cannot run %s: %s", argv[0], strerror(failure));
    }
    *status = wait_for(child, watch);
    return true;
}
