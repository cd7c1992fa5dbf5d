#include "proxy/origin/dialer.h"

#include "base/units.h"

/* Enough for a handshake across the world, even if one packet of it is lost. */
#define WAIT_FOR_ONE_ADDRESS (2 * SECOND)

static void wait_at_most(struct dialer *dialer, uint64_t delay) {
    struct loop *loop = dialer->driver->loop;
    uint64_t now = loop_now(loop);
    if (!dialer->deadline)
        dialer->deadline = now + dialer->timeout;
    timer_set(loop, &dialer->timer, min_u64(delay, max_u64(dialer->deadline, now) - now));
}

static int on_lookup(void *resolver, void *reserved, void *context) {
    (void)resolver, (void)reserved;
    struct dialer *dialer = context;
    if (dialer->is_abandoned)
        return 1;
    dialer->is_looking_up = true;
    wait_at_most(dialer, UINT64_MAX);
    return 0;
}

static bool was_tried(const struct dialer *dialer, const struct address_text *address) {
    for (size_t i = 0; i < dialer->tried_count; i++)
        if (strcmp(dialer->tried[i].host, address->host) == 0)
            return true;
    return false;
}

static void note_tried(struct dialer *dialer, const struct address_text *address) {
    if (dialer->tried_count < MAX_TRIED_ADDRESSES)
        dialer->tried[dialer->tried_count++] = *address;
}

/* Without a socket, libcurl goes on to the next address. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    (void)purpose;
    struct dialer *dialer = context;
    dialer->is_looking_up = false;
    struct address_text address = format_address(&to->addr);
    bool is_skipped = !dialer->is_last_pass && was_tried(dialer, &address);
    dialer->has_skipped |= is_skipped;
    if (is_skipped || dialer->is_abandoned)
        return CURL_SOCKET_BAD;
    note_tried(dialer, &address);
    wait_at_most(dialer, dialer->is_last_pass ? UINT64_MAX
                                              : min_u64(WAIT_FOR_ONE_ADDRESS, dialer->timeout / 4));
    return curl_driver_open_socket(dialer->driver, to);
}

static void start_again(struct dialer *dialer) {
    assert(!dialer->is_looking_up);
    curl_driver_stop(dialer->driver, &dialer->handle);
    dialer->has_skipped = false;
    if (curl_driver_start(dialer->driver, &dialer->handle))
        wait_at_most(dialer, UINT64_MAX);
    else
        dialer->finished(dialer, CURLE_OUT_OF_MEMORY);
}

static void on_timer(struct timer *timer) {
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, timer);
    if (loop_now(dialer->driver->loop) >= dialer->deadline)
        dialer->finished(dialer, CURLE_OPERATION_TIMEDOUT);
    else
        start_again(dialer);
}

static void on_finished(struct running_handle *handle, CURLcode result) {
    struct dialer *dialer = CONTAINER_OF(handle, struct dialer, handle);
    dialer->is_looking_up = false;
    if (result == CURLE_COULDNT_CONNECT && dialer->has_skipped && !dialer->is_abandoned) {
        dialer->is_last_pass = true;
        start_again(dialer);
    } else {
        dialer->finished(dialer, result);
    }
}

void dialer_prepare(CURL *easy) {
    /* S3 answers each lookup with other addresses, and libcurl shuffles none that it has kept. */
    curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(easy, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    curl_easy_setopt(easy, CURLOPT_RESOLVER_START_FUNCTION, on_lookup);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
}

bool dialer_start(struct dialer *dialer, const struct address_text *avoid) {
    if (*avoid->host)
        note_tried(dialer, avoid);
    dialer->timer.fire = on_timer;
    dialer->handle.finished = on_finished;
    curl_easy_setopt(dialer->handle.easy, CURLOPT_RESOLVER_START_DATA, dialer);
    curl_easy_setopt(dialer->handle.easy, CURLOPT_OPENSOCKETDATA, dialer);
    return curl_driver_start(dialer->driver, &dialer->handle);
}

void dialer_note_connected(struct dialer *dialer) {
    timer_cancel(&dialer->timer);
    dialer->deadline = 0;
    dialer->is_looking_up = dialer->has_skipped = false;
}

void dialer_abandon(struct dialer *dialer) {
    timer_cancel(&dialer->timer);
    dialer->is_abandoned = true;
}

void dialer_end(struct dialer *dialer) {
    timer_cancel(&dialer->timer);
    if (dialer->handle.easy)
        curl_driver_retire(dialer->driver, &dialer->handle);
}
