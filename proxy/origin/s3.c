/* An S3 endpoint as an origin, over libcurl. */
#include <unistd.h>

#include "proxy/origin/s3_call.h"

struct s3_origin {
    struct origin base;
    struct credential_source *credentials;
    struct endpoint endpoint;
    unsigned port_count;
    struct s3_port ports[];
};

static struct s3_origin *s3_origin_of(struct origin *origin) {
    return CONTAINER_OF(origin, struct s3_origin, base);
}

static struct call *start_call(struct origin *origin, struct loop *loop,
                               const struct origin_request *request, struct call_listener *listener,
                               struct err *err) {
    return s3_call_start(&s3_origin_of(origin)->ports[loop_index(loop)], request, listener, err);
}

static void free_origin(struct origin *base) {
    struct s3_origin *origin = s3_origin_of(base);
    for (unsigned i = 0; i < origin->port_count; i++)
        s3_port_free(&origin->ports[i]);
    if (origin->credentials)
        endpoint_free(&origin->endpoint);
    credential_source_close(origin->credentials);
    free(origin);
    curl_global_cleanup();
}

static const struct origin_ops s3_ops = {
    .call = start_call, .learn = s3_call_learn, .advise = s3_call_advise, .free = free_origin};

static bool open_ports(struct s3_origin *origin, const struct origin_config *config,
                       const struct loops *loops, struct err *err) {
    const char *ca_file = credential_source_ca_file(origin->credentials);
    if (ca_file && (!*ca_file || strcmp(origin->endpoint.scheme, "https") != 0))
        ca_file = NULL;
    if (ca_file && access(ca_file, R_OK) != 0)
        return err_set(err, ERR_INVALID,
                       "cannot read the CA file %s (%m): check --origin-ca and AWS_CA_BUNDLE",
                       ca_file);
    for (unsigned i = 0; i < loops->count; i++) {
        struct s3_port *port = &origin->ports[origin->port_count++];
        port->endpoint = &origin->endpoint;
        port->credentials = origin->credentials;
        port->ca_file = ca_file;
        port->timeout = config->timeout;
        if (!s3_port_init(port, loops->items[i], err))
            return false;
    }
    return true;
}

static bool open_endpoint(struct s3_origin *origin, const struct origin_config *config,
                          struct err *err) {
    origin->credentials = credential_source_open(config, err);
    if (!origin->credentials)
        return false;
    struct endpoint *endpoint = &origin->endpoint;
    const char *url =
        config->location ? config->location : credential_source_endpoint(origin->credentials);
    if (!endpoint_init(endpoint, url, credential_source_region(origin->credentials),
                       credential_source_variant(origin->credentials), config->addressing, err))
        return false;
    origin->base.endpoint =
        arena_printf(&endpoint->arena, "%s://%s", endpoint->scheme, endpoint->host);
    origin->base.identity = arena_printf(&endpoint->arena, "%s%s", endpoint->host, endpoint->path);
    origin->base.description = arena_printf(
        &endpoint->arena, "origin %s://%s%s (%s), %s", endpoint->scheme, endpoint->host,
        endpoint->path, endpoint->region, credential_source_describe(origin->credentials));
    return arena_ok(&endpoint->arena, err);
}

struct origin *s3_origin_open(const struct origin_config *config, const struct loops *loops,
                              struct err *err) {
    struct s3_origin *origin = calloc(1, sizeof *origin + loops->count * sizeof origin->ports[0]);
    if (!origin || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(origin);
        (void)err_no_memory(err);
        return NULL;
    }
    origin->base.ops = &s3_ops;
    if (!open_endpoint(origin, config, err) || !open_ports(origin, config, loops, err)) {
        free_origin(&origin->base);
        return NULL;
    }
    return &origin->base;
}
