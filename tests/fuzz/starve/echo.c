#include "tests/fuzz/starve/echo.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>

#include <microhttpd.h>
#include <xxhash.h>

#include "base/text.h"

static enum MHD_Result put_pair(void *out, enum MHD_ValueKind kind, const char *name,
                                const char *value) {
    (void)kind;
    bool varies = bytes_is_nocase(bytes_str(name), "authorization") ||
                  bytes_is_nocase(bytes_str(name), "x-amz-date");
    text_printf(out, "%s: %s\n", name, value && !varies ? value : "");
    return MHD_YES;
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *part,
                                  size_t *part_size, void **state) {
    (void)unused, (void)version;
    struct text *body = *state;
    if (!body)
        return (*state = calloc(1, sizeof *body)) ? MHD_YES : MHD_NO;
    if (*part_size > 0) {
        text_put(body, bytes_of(part, *part_size));
        *part_size = 0;
        return MHD_YES;
    }
    struct text out = {0};
    text_printf(&out, "%s %s\n", method, path);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND | MHD_HEADER_KIND, put_pair, &out);
    text_printf(&out, "%zu bytes, %016" PRIx64 "\n", body->len,
                (uint64_t)XXH3_64bits(body->ptr, body->len));
    struct MHD_Response *response =
        MHD_create_response_from_buffer(out.len, out.ptr, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, "ETag", "\"echo\"");
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static void on_end(void *unused, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode reason) {
    (void)unused, (void)connection, (void)reason;
    if (*state)
        text_free(*state);
    free(*state);
}

unsigned echo_start(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, on_request, NULL, MHD_OPTION_SOCK_ADDR,
        &address, MHD_OPTION_NOTIFY_COMPLETED, on_end, NULL, MHD_OPTION_END);
    return daemon ? MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port : 0;
}
