/* The floor for a proxy on libmicrohttpd and libcurl: one loop that signs, checks, counts and
 * caches nothing. `floor PORT ORIGIN [CA_FILE]` relays each GET to the origin. `floor PORT FILE`
 * answers each with that file's bytes, under an object's usual headers.
 *
 * It copies a body once, which is the least that the two libraries allow: from libcurl's buffer to
 * its own if the body is short, and otherwise straight to libmicrohttpd's. */
#include <arpa/inet.h>
#include <assert.h>
#include <curl/curl.h>
#include <malloc.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { STEP = 512 * 1024, MAX_EVENTS = 128, MAX_SOCKETS = 4096 };

/* A client's connection, which keeps its handle and its buffer from one request to the next. */
struct client {
    struct MHD_Connection *connection;
    CURL *easy;
    curl_socket_t origin_socket;
    char *out; /* libmicrohttpd's buffer, while it asks for more. */
    size_t given, room;
    size_t filled, sent;
    bool is_fetching, is_streaming, is_suspended;
    char buffer[2 * STEP];
};

static const char *origin, *ca_file;
static CURLM *multi;
static int poller;
static struct client *user_of[MAX_SOCKETS];
static bool is_watched[MAX_SOCKETS];
static bool curl_is_due, daemon_is_due;
static char object[64 * 1024];
static size_t object_size;

static void suspend(struct client *client) {
    client->is_suspended = true;
    MHD_suspend_connection(client->connection);
}

static void resume(struct client *client) {
    if (client->is_suspended)
        MHD_resume_connection(client->connection);
    client->is_suspended = false;
    daemon_is_due = true;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t receive(char *data, size_t size, size_t count, void *context) {
    struct client *client = context;
    size_t direct = least(size * count, client->room - client->given), rest = size * count - direct;
    if (direct)
        memcpy(client->out + client->given, data, direct);
    client->given += direct;
    assert(client->filled + rest <= sizeof client->buffer);
    memcpy(client->buffer + client->filled, data + direct, rest);
    client->filled += rest;
    if (client->filled + client->given >= STEP / 2) {
        client->is_streaming = true;
        curl_easy_pause(client->easy, CURLPAUSE_ALL);
        resume(client);
    }
    return size * count;
}

static void run_curl(curl_socket_t fd, int ready) {
    int running, queued;
    curl_multi_socket_action(multi, fd, ready, &running);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &queued));) {
        struct client *client;
        assert(message->data.result == CURLE_OK);
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &client);
        curl_multi_remove_handle(multi, client->easy);
        resume(client);
    }
}

static ssize_t give(void *context, uint64_t position, char *out, size_t room) {
    (void)position;
    struct client *client = context;
    size_t n = least(client->filled - client->sent, room);
    memcpy(out, client->buffer + client->sent, n);
    client->sent += n;
    if (n > 0)
        return (ssize_t)n;
    client->sent = client->filled = 0;
    client->out = out;
    client->room = room;
    curl_easy_pause(client->easy, CURLPAUSE_CONT);
    run_curl(client->origin_socket, CURL_CSELECT_IN);
    curl_easy_pause(client->easy, CURLPAUSE_ALL);
    n = client->given;
    client->given = client->room = 0;
    if (n == 0)
        suspend(client);
    return (ssize_t)n;
}

static enum MHD_Result send_response(struct MHD_Connection *connection,
                                     struct MHD_Response *response) {
    static const char *const headers[][2] = {
        {"ETag", "\"6b2f0c1e-400\""},
        {"Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT"},
        {"Content-Type", "application/octet-stream"},
        {"Accept-Ranges", "bytes"},
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_buffer(struct MHD_Connection *connection, char *body, size_t size) {
    return send_response(connection,
                         MHD_create_response_from_buffer(size, body, MHD_RESPMEM_PERSISTENT));
}

static enum MHD_Result send_fetched(struct client *client) {
    curl_off_t length;
    curl_easy_getinfo(client->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    client->is_fetching = false;
    if ((size_t)length == client->filled)
        return send_buffer(client->connection, client->buffer, client->filled);
    return send_response(client->connection,
                         MHD_create_response_from_callback(length, STEP, give, client, NULL));
}

static void fetch(struct client *client, const char *path) {
    char url[1024];
    snprintf(url, sizeof url, "%s%s", origin, path);
    curl_easy_setopt(client->easy, CURLOPT_URL, url);
    client->filled = client->sent = 0;
    client->is_fetching = true;
    client->is_streaming = false;
    curl_multi_add_handle(multi, client->easy);
    suspend(client);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    (void)context, (void)method, (void)version, (void)upload, (void)upload_size;
    if (!*state) { /* An answer to the first call would close the connection. */
        *state = connection;
        return MHD_YES;
    }
    if (!origin)
        return send_buffer(connection, object, object_size);
    struct client *client =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (client->is_fetching)
        return send_fetched(client);
    fetch(client, path);
    return MHD_YES;
}

static int close_socket(void *context, curl_socket_t fd) {
    (void)context;
    is_watched[fd] = false;
    return close(fd);
}

static struct client *new_client(struct MHD_Connection *connection) {
    struct client *client = calloc(1, sizeof *client);
    assert(client);
    client->connection = connection;
    client->easy = curl_easy_init();
    curl_easy_setopt(client->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(client->easy, CURLOPT_PROXY, "");
    curl_easy_setopt(client->easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(client->easy, CURLOPT_BUFFERSIZE, (long)STEP);
    curl_easy_setopt(client->easy, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, client);
    curl_easy_setopt(client->easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(client->easy, CURLOPT_PRIVATE, client);
    return client;
}

static void follow_client(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event) {
    (void)context;
    struct client *client = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = new_client(connection);
    } else {
        curl_multi_remove_handle(multi, client->easy);
        curl_easy_cleanup(client->easy);
        if (user_of[client->origin_socket] == client)
            user_of[client->origin_socket] = NULL;
        free(client);
    }
}

/* A socket stays watched until it is closed, which saves two system calls a request. */
static int follow_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned) {
    (void)context, (void)assigned;
    assert(fd < MAX_SOCKETS);
    if (what == CURL_POLL_REMOVE)
        return 0;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &user_of[fd]);
    user_of[fd]->origin_socket = fd;
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.fd = fd};
    if (!is_watched[fd])
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    is_watched[fd] = true;
    return 0;
}

/* Timeouts are of no interest here, only libcurl's wish to go on at once. */
static int follow_timer(CURLM *handle, long milliseconds, void *context) {
    (void)handle, (void)context;
    curl_is_due |= milliseconds == 0;
    return 0;
}

static void take_turn(struct MHD_Daemon *daemon, int daemon_fd) {
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(poller, events, MAX_EVENTS, curl_is_due || daemon_is_due ? 0 : -1);
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        if (fd == daemon_fd)
            daemon_is_due = true;
        else if (user_of[fd] && user_of[fd]->is_streaming)
            resume(user_of[fd]);
        else
            run_curl(fd, events[i].events & EPOLLIN ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
    }
    if (daemon_is_due) {
        MHD_UNSIGNED_LONG_LONG wait;
        daemon_is_due = false;
        MHD_run(daemon);
        daemon_is_due |= MHD_get_timeout(daemon, &wait) == MHD_YES && wait == 0;
    }
    if (curl_is_due) {
        curl_is_due = false;
        run_curl(CURL_SOCKET_TIMEOUT, 0);
    }
}

static struct MHD_Daemon *start_daemon(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_TURBO | MHD_ALLOW_SUSPEND_RESUME, port, NULL,
                            NULL, answer, NULL,
                            MHD_OPTION_SOCK_ADDR, &address,
                            MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
                            MHD_OPTION_NOTIFY_CONNECTION, follow_client, NULL,
                            MHD_OPTION_END);
    /* clang-format on */
}

static void load_object(const char *path) {
    FILE *file = fopen(path, "rb");
    assert(file);
    object_size = fread(object, 1, sizeof object, file);
    fclose(file);
}

int main(int argc, char **argv) {
    assert(argc > 2);
    ca_file = argv[3];
    if (strstr(argv[2], "://"))
        origin = argv[2];
    else
        load_object(argv[2]);
    signal(SIGPIPE, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, 8 * STEP); /* libcurl allocates its buffer anew for each call. */
    mallopt(M_TRIM_THRESHOLD, 128 * STEP);
    poller = epoll_create1(0);
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, follow_timer);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 1024L);
    struct MHD_Daemon *daemon = start_daemon((uint16_t)strtoul(argv[1], NULL, 10));
    assert(daemon);
    int daemon_fd = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    epoll_ctl(poller, EPOLL_CTL_ADD, daemon_fd,
              &(struct epoll_event){.events = EPOLLIN, .data.fd = daemon_fd});
    for (;;)
        take_turn(daemon, daemon_fd);
}
