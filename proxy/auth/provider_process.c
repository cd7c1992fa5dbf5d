/* A profile's credential_process: a command that prints credentials as JSON. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "proxy/auth/providers.h"

enum { PATIENCE_SECONDS = 60, POLL_MILLISECONDS = 20 };

struct child {
    pid_t pid;
    int output; /* -1 after its end. */
};

/* The command keeps our standard error, for prompts, but neither our input nor the signals that
 * a server blocks and ignores. Returns an errno. */
static int spawn(const char *command, int output, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    const char *arguments[] = {"sh", "-c", command, NULL};
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn(pid, "/bin/sh", &actions, &attributes, (char **)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start(struct child *child, const char *command, struct err *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return err_set(err, ERR_SYSTEM, "cannot make a pipe: %m");
    int error = spawn(command, ends[1], &child->pid);
    close(ends[1]);
    child->output = ends[0];
    if (!error)
        return true;
    close(ends[0]);
    return err_set(err, ERR_SYSTEM, "cannot run /bin/sh: %s", strerror(error));
}

/* Waits a moment for output, and says whether any came. */
static bool read_some(struct child *child, struct text *out) {
    struct pollfd watched = {.fd = child->output, .events = POLLIN};
    if (poll(&watched, 1, POLL_MILLISECONDS) <= 0)
        return false;
    uint8_t piece[4096];
    ssize_t n = read(child->output, piece, sizeof piece);
    if (n > 0) {
        text_put(out, bytes_of(piece, (size_t)n));
    } else if (n == 0 || errno != EINTR) {
        close(child->output);
        child->output = -1;
    }
    return n > 0;
}

/* Goes by the command's exit and not by the end of its output, which an agent that it leaves
 * running may hold open. */
static bool collect(const struct search *search, struct child *child, struct text *out, int *status,
                    struct err *err) {
    uint64_t deadline = clock_monotonic() + PATIENCE_SECONDS * SECOND;
    for (;;) {
        if (child->pid && waitpid(child->pid, status, WNOHANG) != 0)
            child->pid = 0;
        if (!child->pid && child->output < 0)
            return text_ok(out, err);
        if (!read_some(child, out) && !child->pid)
            return text_ok(out, err);
        if (out->len > PROVIDER_REPLY_LIMIT)
            return err_set(err, ERR_LIMIT, "the command prints far more than credentials");
        if (atomic_load(search->cancelled) || clock_monotonic() > deadline)
            return err_set(err, ERR_TIMEOUT, "the command did not finish in %d seconds",
                           PATIENCE_SECONDS);
    }
}

static void finish(struct child *child) {
    if (child->output >= 0)
        close(child->output);
    if (child->pid) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
}

static bool check_exit(int status, struct err *err) {
    if (WIFSIGNALED(status))
        return err_set(err, ERR_SYSTEM, "the command died of signal %d", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ||
           err_set(err, ERR_SYSTEM, "the command exited with status %d", WEXITSTATUS(status));
}

bool provider_process(const struct search *search, const char *command, struct lease *lease,
                      struct err *err) {
    struct child child = {0};
    if (!start(&child, command, err))
        return false;
    struct text output = {0};
    int status = 0;
    bool ok = collect(search, &child, &output, &status, err) && check_exit(status, err) &&
              lease_from_json(lease, text_bytes(&output), err);
    finish(&child);
    text_free(&output);
    return ok;
}
