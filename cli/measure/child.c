#include "cli/measure/child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"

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
    const char *list = arena_printf(&environment->arena, "%.*s%s%s", BYTES_ARG(host),
                                    others && *others ? "," : "", others ? others : "");
    set(environment, "no_proxy", list ? list : "");
    set(environment, "NO_PROXY", list ? list : "");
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
    set(environment, "DUCKDB_S3_ENDPOINT", url + strlen(url) - address.len);
    set(environment, "DUCKDB_S3_USE_SSL", is_plain ? "false" : "true");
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
        bool is_replaced = false;
        for (size_t i = 0; i < ours; i++)
            is_replaced |= defines(environment->items[i], name);
        if (!is_replaced)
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
static int wait_for(pid_t child) {
    sigset_t signals = held_signals();
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        /* What a terminal sends has reached the child already. */
        siginfo_t info;
        int received = sigwaitinfo(&signals, &info);
        if (received > 0 && received != SIGCHLD && info.si_code != SI_KERNEL)
            kill(child, received);
    }
    return WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

bool child_run(char *const *argv, const char *url, bool needs_no_account, int *status,
               struct err *err) {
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
    *status = wait_for(child);
    return true;
}
