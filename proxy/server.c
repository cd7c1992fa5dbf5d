#include "proxy/server.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/pages.h"
#include "base/saved_text.h"
#include "base/thread.h"
#include "proxy/admission/admission.h"
#include "proxy/disk/disk.h"
#include "proxy/fetch/flights.h"
#include "proxy/fetch/freshness.h"
#include "proxy/fetch/namespace_check.h"
#include "proxy/front/admin.h"
#include "proxy/front/listener.h"
#include "proxy/project/keeper.h"

/* Workers mostly wait for the origin, so there are far more of them than cores. */
enum { MAX_WORKERS = 192 };

/* Large queries mostly compute, and more of them at once would only delay small requests. One
 * bucket gets half of the turns. With fewer than four, one client's share would be all of them. */
enum { TURNS_PER_THREAD = 3, LEAST_TURNS = 4 };

/* They run at a lower priority, so that small requests do not queue behind them for a core. */
enum { LARGE_NICENESS = 10 };

/* For the ledger, the admin listener, name lookups, credentials and the disk. */
enum { OTHER_DESCRIPTORS = 48 };

/* How long running requests get to finish. Orchestrators usually kill after 30 seconds. */
#define GRACE_PERIOD (20 * SECOND)

struct server {
    struct proxy proxy;
    struct loops loops;
    struct fetch fetch;
    struct front *fronts; /* One for each loop. */
    struct bound_socket socket, admin_socket;
    struct listener listener;
    struct admin admin;
    struct keeper *_Atomic keeper; /* Or NULL. It is set while the admin thread runs. */
    struct meter *meter;           /* NULL if nobody would read it. */
    struct bill_listener bill_listener;
    struct {
        ARRAY_OF(struct namespace_check *);
    } namespace_checks;
    struct text tls_certificate, tls_key, url, description;
};

static void on_settled(struct proxy *proxy, const struct bill *bill) {
    struct server *server = CONTAINER_OF(proxy, struct server, proxy);
    if (server->meter)
        meter_record(server->meter, bill);
    if (server->bill_listener.settled)
        server->bill_listener.settled(server->bill_listener.context, bill);
}

static void write_cache_metrics(const struct fetch *fetch, struct text *out) {
    struct cache_stats cache = cache_stats(fetch->cache);
    metric_counter(out, "cache_hits_total", cache.hits, "Cache lookups that hit.");
    metric_counter(out, "cache_misses_total", cache.misses, "Those that missed.");
    metric_counter(out, "cache_evictions_total", cache.evictions,
                   "Items dropped from the cache to make room.");
    metric_gauge(out, "cache_bytes", cache.bytes, "Memory held by the cache.");
    metric_gauge(out, "cache_limit_bytes", fetch->config->cache_size, "The --cache-size.");
    metric_gauge(out, "cache_items", cache.items, "Items in the cache.");
}

/* Runs on the admin thread. */
static void write_metrics(struct admin *admin, struct text *out) {
    struct server *server = CONTAINER_OF(admin, struct server, admin);
    struct fetch *fetch = &server->fetch;
    uint64_t connections = 0;
    for (unsigned i = 0; i < server->loops.count; i++)
        connections += atomic_load(&server->fronts[i].connections);
    write_cache_metrics(fetch, out);
    freshness_write_metrics(fetch, out);
    if (fetch->disk)
        disk_write_metrics(fetch->disk, out);
    admission_write_metrics(server->proxy.admission, out);
    if (server->keeper)
        keeper_write_metrics(server->keeper, out);
    metric_gauge(out, "memory_bytes", budget_used(&fetch->budget), "Memory held by requests.");
    metric_gauge(out, "memory_limit_bytes", fetch->budget.limit, "The --memory-limit.");
    metric_gauge(out, "connections", connections, "Open client connections.");
    metric_gauge(out, "reads_in_flight", flights_running(fetch->flights),
                 "Origin reads under way.");
}

static void tune_process(unsigned threads, uint64_t memory_limit) {
    /* Stream buffers should come from the heap and stay there, not be mapped and faulted
     * in for each request. Few arenas keep idle workers from each hoarding freed memory. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    mallopt(M_ARENA_MAX, (int)threads + 1);
    mallopt(M_MXFAST, 0); /* Each request's one larger allocation would sweep the fast bins. */
    pages_keep_spare(min_u64(memory_limit / 8, 64 * MIB));

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static bool bind_sockets(struct server *server, struct err *err) {
    const struct server_config *config = server->proxy.config;
    bool is_guarded = config->clients || config->allow_anonymous;
    return bind_socket(&server->socket, "--listen", config->listen,
                       is_guarded ? NULL : "give --clients FILE, or --allow-anonymous", err) &&
           (!config->admin_listen ||
            bind_socket(&server->admin_socket, "--admin-listen", config->admin_listen,
                        config->allow_anonymous || config->admin_is_public
                            ? NULL
                            : "it has no auth; give --admin-public or --allow-anonymous",
                        err));
}

static bool load_tls(struct server *server, struct err *err) {
    const struct server_config *config = server->proxy.config;
    if (!config->tls_certificate && !config->tls_key)
        return true;
    if (!config->tls_certificate || !config->tls_key)
        return err_set(err, ERR_INVALID, "--tls-cert and --tls-key go together");
    if (!read_whole_file(config->tls_certificate, MIB, &server->tls_certificate, err) ||
        !read_whole_file(config->tls_key, MIB, &server->tls_key, err))
        return false;
    server->proxy.tls_certificate = text_str(&server->tls_certificate);
    server->proxy.tls_key = text_str(&server->tls_key);
    return true;
}

static bool open_origin(struct server *server, struct err *err) {
    const struct server_config *config = server->proxy.config;
    if (!fetch_open(&server->fetch, &config->fetch, &server->loops, err))
        return false;
    const char *endpoint = server->fetch.main.origin->endpoint;
    return !endpoint || !bound_socket_is_at(&server->socket, endpoint) ||
           err_set(err, ERR_INVALID,
                   "the origin %s is this keyhole itself: name the real one with --origin, or "
                   "unset AWS_ENDPOINT_URL",
                   endpoint);
}

static bool open_meter(struct server *server, struct err *err) {
    const struct server_config *config = server->proxy.config;
    if (!config->ledger && !config->admin_listen)
        return true;
    server->meter = meter_open(&(struct meter_config){.ledger = config->ledger,
                                                      .publishes = config->admin_listen != NULL,
                                                      .prices_name = config->fetch.prices,
                                                      .prices = server->fetch.prices,
                                                      .rule = server->fetch.rule,
                                                      .cache_size = config->fetch.cache_size,
                                                      .observe = config->observe},
                               err);
    return server->meter || err_wrap(err, "--ledger");
}

static struct bill *new_background_bill(void *proxy, const char *task, const char *bucket,
                                        const char *key) {
    return proxy_background_bill(proxy, task, bucket, key);
}

static bool start_namespace_checks(struct server *server, struct err *err) {
    if (server->proxy.config->observe)
        return true;
    struct object_namespace *space;
    for (size_t i = 0; (space = freshness_namespace_at(&server->fetch, i)); i++) {
        if (!array_reserve(&server->namespace_checks, 1))
            return err_no_memory(err);
        struct namespace_check *check = namespace_check_start(
            &server->fetch, space, server->loops.items[i % server->loops.count],
            new_background_bill, &server->proxy, err);
        if (!check)
            return false;
        server->namespace_checks.items[server->namespace_checks.count++] = check;
    }
    return true;
}

static bool load_clients(struct server *server, struct err *err) {
    const char *path = server->proxy.config->clients;
    struct clients *clients = path ? clients_load(path, err) : NULL;
    if (!clients)
        return !path || err_wrap(err, "--clients");
    for (unsigned i = 0; i < server->loops.count; i++)
        front_set_clients(&server->fronts[i], clients);
    shared_release(&clients->shared);
    return true;
}

static bool open_admission(struct server *server, struct err *err) {
    uint64_t turns = max_u64(LEAST_TURNS, (uint64_t)TURNS_PER_THREAD * server->loops.count);
    server->proxy.admission =
        admission_new(&(struct admission_config){.budget = &server->fetch.budget,
                                                 .loop = server->loops.items[0],
                                                 .workers = MAX_WORKERS,
                                                 .turns = (unsigned)min_u64(turns, MAX_WORKERS / 2),
                                                 .patience = server->proxy.config->queue_timeout},
                      err);
    return server->proxy.admission != NULL;
}

static bool open_fronts(struct server *server, struct err *err) {
    server->proxy.keeps_rounds = server->meter || server->bill_listener.settled;
    server->proxy.front_count = server->loops.count;
    server->proxy.workers = pool_new("keyhole-work", MAX_WORKERS, 0, err);
    server->proxy.large_workers = pool_new("keyhole-large", MAX_WORKERS, LARGE_NICENESS, err);
    server->fronts = calloc(server->loops.count, sizeof *server->fronts);
    if (!server->proxy.workers || !server->proxy.large_workers || !server->fronts)
        return err_no_memory(err);
    for (unsigned i = 0; i < server->loops.count; i++)
        if (!front_open(&server->fronts[i], &server->proxy, server->loops.items[i], err))
            return false;
    return load_clients(server, err);
}

/* Each client may need a connection to the origin, and each loop may keep one for every slot of the
 * flights. If descriptors are few, the slots get a third of them. Returns the clients' number. */
static uint64_t divide_descriptors(struct server *server) {
    struct rlimit files = {.rlim_cur = UINT32_MAX};
    getrlimit(RLIMIT_NOFILE, &files);
    uint64_t loops = server->loops.count,
             others = OTHER_DESCRIPTORS + 4 * loops + (server->fetch.disk ? DISK_DESCRIPTORS : 0);
    uint64_t spare = max_u64(files.rlim_cur, others + 3 * loops) - others;
    server->fetch.slots = (unsigned)min_u64(server->fetch.slots, spare / 3 / loops);
    return (spare - server->fetch.slots * loops) / 2;
}

static bool start_listening(struct server *server, struct err *err) {
    const struct server_config *config = server->proxy.config;
    if (config->admin_listen) {
        server->admin = (struct admin){
            .meter = server->meter,
            .write_metrics = write_metrics,
            .checks_host = !config->allow_anonymous && !config->admin_is_public,
        };
        if (!admin_start(&server->admin, server->admin_socket.fd, err))
            return false;
        server->admin_socket.fd = -1;
    }
    int fd = server->socket.fd;
    server->socket.fd = -1;
    return listener_start(&server->listener, fd, server->fronts, server->loops.count,
                          divide_descriptors(server), err);
}

static bool describe(struct server *server, struct err *err) {
    text_printf(&server->url, "%s://%s", server->proxy.tls_key ? "https" : "http",
                server->socket.authority);
    text_printf(&server->description, "listening on %s, %s", text_str(&server->url),
                server->fetch.main.origin->description);
    if (server->proxy.config->admin_listen)
        text_printf(&server->description, ", admin on http://%s", server->admin_socket.authority);
    text_str(&server->description);
    return text_ok(&server->url, err) && text_ok(&server->description, err);
}

static bool is_idle(struct server *server) {
    for (unsigned i = 0; server->fronts && i < server->loops.count; i++)
        if (atomic_load_explicit(&server->fronts[i].open_bills, memory_order_acquire) > 0)
            return false;
    return true;
}

static void pause_for(uint64_t duration) {
    nanosleep(&(struct timespec){(time_t)(duration / SECOND), (long)(duration % SECOND)}, NULL);
}

static void wait_until_idle(struct server *server, uint64_t deadline) {
    do /* Even the first pause counts: a client that has just connected has not asked yet. */
        pause_for(10 * MILLISECOND);
    while (!is_idle(server) && clock_monotonic() < deadline);
}

static void free_server(struct server *server) {
    for (size_t i = 0; i < server->namespace_checks.count; i++)
        namespace_check_stop(server->namespace_checks.items[i]);
    array_free(&server->namespace_checks);
    listener_stop(&server->listener);
    wait_until_idle(server, clock_monotonic() + GRACE_PERIOD);
    admin_stop(&server->admin);
    keeper_stop(server->keeper);
    for (unsigned i = 0; server->fronts && i < server->loops.count; i++)
        front_close(&server->fronts[i]);
    /* With every client gone, what still runs has been cancelled and ends soon. */
    wait_until_idle(server, UINT64_MAX);
    pool_free(server->proxy.workers);
    pool_free(server->proxy.large_workers);
    fetch_close(&server->fetch, &server->loops);
    admission_free(server->proxy.admission);
    loops_free(&server->loops);
    meter_close(server->meter);

    const int sockets[] = {server->socket.fd, server->admin_socket.fd};
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        if (sockets[i] >= 0)
            close(sockets[i]);
    text_free(&server->tls_certificate);
    text_free(&server->tls_key);
    text_free(&server->url);
    text_free(&server->description);
    free(server->fronts);
    free(server);
}

struct server *server_start(const struct server_config *config,
                            const struct bill_listener *listener, struct err *err) {
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        (void)err_no_memory(err);
        return NULL;
    }
    server->proxy.config = config;
    server->proxy.fetch = &server->fetch;
    server->proxy.settled = on_settled;
    server->socket.fd = server->admin_socket.fd = -1;
    if (listener)
        server->bill_listener = *listener;

    unsigned threads = config->threads ? config->threads : cores_available();
    tune_process(threads, config->fetch.memory_limit);
    if (bind_sockets(server, err) && load_tls(server, err) &&
        loops_start(&server->loops, threads, err) && open_origin(server, err) &&
        open_meter(server, err) && open_admission(server, err) && open_fronts(server, err) &&
        start_namespace_checks(server, err) && describe(server, err) &&
        start_listening(server, err))
        return server;
    free_server(server);
    return NULL;
}

const char *server_url(const struct server *server) {
    return (const char *)server->url.ptr;
}

const char *server_describe(const struct server *server) {
    return (const char *)server->description.ptr;
}

bool server_keep_projections(struct server *server, const struct kept_projection *projections,
                             size_t count, struct err *err) {
    server->keeper = keeper_start(&server->proxy, projections, count, err);
    return server->keeper || err_wrap(err, "--project");
}

void server_reload(struct server *server) {
    struct err err = {0};
    if (server->meter)
        meter_reopen_ledger(server->meter);
    if (!load_clients(server, &err))
        log_line("kept the clients as they were: %s", err.msg);
    else if (server->proxy.config->clients)
        log_line("reloaded %s", server->proxy.config->clients);
}

void server_stop(struct server *server) {
    atomic_store(&server->proxy.is_draining, true);
    pause_for(server->proxy.config->drain_delay);
    free_server(server);
}
