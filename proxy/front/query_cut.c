#include "proxy/front/query_cut.h"

#include <microhttpd.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"

/* Accepting, reading and parsing may each take the daemon a turn. */
enum { PROBE_TURNS = 8 };

struct buffer_probe {
    const char *query; /* Where the URI callback saw it. */
    bool is_parsed_in_place;
};

static void *note_query(void *context, const char *target, struct MHD_Connection *connection) {
    (void)connection;
    struct buffer_probe *probe = context;
    const char *mark = target ? strchr(target, '?') : NULL;
    probe->query = mark ? mark + 1 : NULL;
    return NULL;
}

static size_t note_unescape(void *context, struct MHD_Connection *connection, char *text) {
    (void)connection;
    struct buffer_probe *probe = context;
    probe->is_parsed_in_place |= text == probe->query;
    return MHD_http_unescape(text);
}

static enum MHD_Result hang_up(void *context, struct MHD_Connection *connection, const char *url,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **slot) {
    (void)context, (void)connection, (void)url, (void)method, (void)version, (void)data, (void)slot;
    *size = 0;
    return MHD_NO;
}

static void send_probe(struct MHD_Daemon *daemon) {
    static const char request[] = "GET /probe?name HTTP/1.0\r\n\r\n";
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    /* The daemon takes over its end, even when it fails. */
    struct sockaddr address = {.sa_family = AF_UNIX};
    if (MHD_add_connection(daemon, ends[0], &address, sizeof address) == MHD_YES &&
        send(ends[1], request, sizeof request - 1, MSG_NOSIGNAL) > 0)
        for (int turn = 0; turn < PROBE_TURNS; turn++)
            MHD_run(daemon);
    close(ends[1]);
}

static bool is_cut_allowed;

static void probe_library(void) {
    struct buffer_probe probe = {0};
    /* clang-format off */
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL, hang_up, NULL,
                         MHD_OPTION_URI_LOG_CALLBACK, note_query, &probe,
                         MHD_OPTION_UNESCAPE_CALLBACK, note_unescape, &probe, MHD_OPTION_END);
    /* clang-format on */
    if (daemon) {
        send_probe(daemon);
        MHD_stop_daemon(daemon);
    }
    is_cut_allowed = probe.is_parsed_in_place;
    if (!is_cut_allowed)
        log_line("with libmicrohttpd %s, a URL with hundreds of keys may be refused: POST them",
                 MHD_get_version());
}

bool query_may_be_cut(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, probe_library);
    return is_cut_allowed;
}

void cut_query(const char *target) {
    char *mark = strchr(target, '?');
    if (mark && mark[1])
        mark[1] = '\0';
}
