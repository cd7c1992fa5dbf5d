#include "proxy/front/admin.h"

#include <pthread.h>
#include <signal.h>

#include <microhttpd.h>

#include "audit/recorder.h"
#include "proxy/http/address.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct admin_page {
    unsigned status;
    const char *content_type;
    struct text body;
};

static void refuse(struct admin_page *page, unsigned status, const char *reason) {
    text_free(&page->body);
    *page = (struct admin_page){.status = status, .content_type = PLAIN_TEXT};
    text_printf(&page->body, "%s\n", reason);
}

static void write_page(struct admin *admin, const char *path, struct admin_page *page) {
    if (strcmp(path, "/metrics") == 0) {
        page->content_type = "text/plain; version=0.0.4; charset=utf-8";
        meter_write_metrics(admin->meter, &page->body);
        admin->write_metrics(admin, &page->body);
    } else if (strcmp(path, "/") == 0 || strcmp(path, "/report") == 0) {
        struct err err = {0};
        page->content_type = "text/html; charset=utf-8";
        if (!report_recent_traffic(admin->meter, &page->body, &err))
            refuse(page, 500, err.msg);
    } else {
        refuse(page, 404, "There is /metrics, and the live report at /.");
    }
}

static bool names_another_host(struct MHD_Connection *connection) {
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    struct bytes port;
    return host && !host_is_loopback(split_host(bytes_str(host), &port));
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **slot) {
    (void)version, (void)data, (void)size, (void)slot;
    struct admin *admin = context;
    struct admin_page page = {.status = 200};
    if (admin->checks_host && names_another_host(connection))
        refuse(&page, 403, "The Host is not this machine: use --allow-anonymous.");
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        refuse(&page, 405, "Only GET and HEAD are served.");
    else
        write_page(admin, path, &page);

    struct MHD_Response *response =
        page.body.failed
            ? NULL
            : MHD_create_response_from_buffer(page.body.len, page.body.ptr, MHD_RESPMEM_MUST_COPY);
    text_free(&page.body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", page.content_type);
    enum MHD_Result result = MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return result;
}

bool admin_start(struct admin *admin, int fd, struct err *err) {
    /* Its thread inherits the mask, and must leave signals to the main thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    admin->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                     on_request, admin, MHD_OPTION_LISTEN_SOCKET, fd,
                                     MHD_OPTION_CONNECTION_TIMEOUT, 30U, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return admin->daemon || err_set(err, ERR_SYSTEM, "cannot start the admin listener");
}

void admin_stop(struct admin *admin) {
    if (admin->daemon)
        MHD_stop_daemon(admin->daemon);
}
