#include "proxy/origin/endpoint.h"

#include <stdio.h>

#include <curl/curl.h>

#include "base/encode.h"
#include "base/escape.h"
#include "proxy/http/address.h"

#define NO_EXPRESS "keyhole does not support directory buckets, so use a general purpose bucket"
#define USE_THE_ALIAS "use the access point's alias as the bucket name, at S3's usual endpoint"

/* Bounds what an origin can make us remember. */
enum { MAX_MOVED_BUCKETS = 100000 };

static bool is_host_label(const char *name, size_t longest) {
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return len > 0 && len <= longest && name[len] == '\0';
}

/* NULL if the URL lacks the part. */
static char *url_part(CURLU *url, CURLUPart part, unsigned flags, struct arena *arena) {
    char *found = NULL;
    CURLUcode code = curl_url_get(url, part, &found, flags);
    arena->failed |= code == CURLUE_OUT_OF_MEMORY;
    char *copy = found ? arena_string(arena, bytes_str(found)) : NULL;
    curl_free(found);
    return copy;
}

static bool take_url(struct endpoint *endpoint, CURLU *url, struct err *err) {
    struct arena *arena = &endpoint->arena;
    if (url_part(url, CURLUPART_USER, 0, arena))
        return err_set(err, ERR_INVALID,
                       "the origin's URL must not hold credentials: set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY");
    const char *name = url_part(url, CURLUPART_HOST, 0, arena);
    const char *port = url_part(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT, arena);
    char *path = url_part(url, CURLUPART_PATH, CURLU_URLDECODE, arena);
    endpoint->scheme = url_part(url, CURLUPART_SCHEME, 0, arena);
    if (!name || !path || !endpoint->scheme)
        return arena_ok(arena, err) && err_set(err, ERR_INVALID, "the origin's URL has no host");

    for (size_t len = strlen(path); len && path[len - 1] == '/';)
        path[--len] = '\0';
    endpoint->path = path;
    endpoint->host = port ? arena_printf(arena, "%s:%s", name, port) : name;
    endpoint->is_loopback = host_is_loopback(bytes_str(name));
    return arena_ok(arena, err);
}

static bool parse_url(struct endpoint *endpoint, const char *text, struct err *err) {
    struct bytes rest = bytes_str(text);
    struct bytes scheme = bytes_split(&rest, ':');
    if (!bytes_is_nocase(scheme, "http") && !bytes_is_nocase(scheme, "https"))
        return err_set(err, ERR_INVALID,
                       "the origin %s is no endpoint: give a URL such as "
                       "https://s3.eu-west-1.amazonaws.com, without a bucket, or a folder",
                       quoted(bytes_str(text)).text);
    CURLU *url = curl_url();
    if (!url)
        return err_no_memory(err);
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    bool ok = code == CURLUE_OK ? take_url(endpoint, url, err)
                                : err_set(err, ERR_INVALID, "the origin's URL is malformed: %s",
                                          curl_url_strerror(code));
    curl_url_cleanup(url);
    return ok;
}

/* Both have hosts and ways of signing of their own. */
static bool check_aws_host(struct bytes host, struct err *err) {
    if (bytes_find(host, BYTES("s3express-")) != BYTES_NOT_FOUND)
        return err_set(err, ERR_INVALID, "the origin is an S3 Express endpoint: " NO_EXPRESS);
    return bytes_find(host, BYTES("s3-accesspoint")) == BYTES_NOT_FOUND ||
           err_set(err, ERR_INVALID, "the origin is an access point: " USE_THE_ALIAS);
}

static bool choose_aws_host(struct endpoint *endpoint, struct aws_variant variant,
                            struct err *err) {
    if (variant.fips && !aws_has_fips_s3(endpoint->region))
        return err_set(err, ERR_INVALID,
                       "S3 has no FIPS endpoint in %s: unset AWS_USE_FIPS_ENDPOINT",
                       endpoint->region);
    endpoint->variant = variant;
    endpoint->host = aws_s3_host(&endpoint->arena, endpoint->region, variant);
    return arena_ok(&endpoint->arena, err);
}

bool endpoint_init(struct endpoint *endpoint, const char *url, const char *region,
                   struct aws_variant variant, const char *addressing, struct err *err) {
    *endpoint = (struct endpoint){.scheme = "https", .path = "", .region = region};
    pthread_mutex_init(&endpoint->lock, NULL);
    if (strlen(region) >= REGION_SIZE || strpbrk(region, " /,") ||
        (!url && !is_host_label(region, REGION_SIZE)))
        return err_set(err, ERR_INVALID, "%s is not a region such as eu-west-1: check --region",
                       quoted(bytes_str(region)).text);
    if (url ? !parse_url(endpoint, url, err) : !choose_aws_host(endpoint, variant, err))
        return false;
    struct bytes host = bytes_str(endpoint->host);
    endpoint->is_aws = is_aws_host(host);
    if (endpoint->is_aws && !check_aws_host(host, err))
        return false;
    endpoint->follows_region = !url || is_regional_s3_host(host);
    endpoint->virtual_hosts =
        addressing ? strcmp(addressing, "virtual") == 0 : endpoint->follows_region;
    return true;
}

void endpoint_free(struct endpoint *endpoint) {
    map_free(&endpoint->regions);
    arena_free(&endpoint->arena);
    pthread_mutex_destroy(&endpoint->lock);
}

bool endpoint_check_bucket(const struct endpoint *endpoint, const char *bucket, struct err *err) {
    if (bytes_starts_with(bytes_str(bucket), BYTES("arn:")))
        return err_set_s3(err, ERR_INVALID, 400, "InvalidBucketName",
                          "keyhole takes no ARN as a bucket: " USE_THE_ALIAS);
    if (endpoint->is_aws && bytes_ends_with(bytes_str(bucket), BYTES("--x-s3")))
        return err_set_s3(err, ERR_REFUSED, 501, "NotImplemented",
                          "%s is an S3 Express bucket: " NO_EXPRESS,
                          quoted(bytes_str(bucket)).text);
    return true;
}

struct address endpoint_address(struct endpoint *endpoint, const struct origin_request *request,
                                struct arena *arena) {
    struct address address = {.host = endpoint->host};
    pthread_mutex_lock(&endpoint->lock);
    const char *moved = map_get(&endpoint->regions, bytes_str(request->bucket));
    const char *region = moved ? moved : endpoint->region;
    memcpy(address.region, region, strlen(region) + 1);
    pthread_mutex_unlock(&endpoint->lock);

    if (moved && endpoint->follows_region)
        address.host = aws_s3_host(arena, address.region, endpoint->variant);
    /* A name with dots would not match the wildcard certificate. */
    if (address.host && endpoint->virtual_hosts && is_host_label(request->bucket, 63)) {
        address.host = arena_printf(arena, "%s.%s", request->bucket, address.host);
        address.path = arena_printf(arena, "%s/%s", endpoint->path, request->key);
    } else {
        address.path = arena_printf(arena, "%s/%s%s%s", endpoint->path, request->bucket,
                                    *request->key ? "/" : "", request->key);
    }
    return address;
}

void endpoint_write_url(const struct endpoint *endpoint, const struct address *address,
                        const struct params *query, struct text *out) {
    text_puts(out, endpoint->scheme);
    text_puts(out, "://");
    text_puts(out, address->host);
    text_percent_encode_path(out, bytes_str(address->path));
    for (size_t i = 0; i < query->count; i++) {
        text_putc(out, i ? '&' : '?');
        text_percent_encode(out, query->items[i].name);
        text_putc(out, '=');
        text_percent_encode(out, query->items[i].value);
    }
}

static bool remember(struct endpoint *endpoint, struct bytes bucket, const char *region) {
    char *slot = map_get(&endpoint->regions, bucket);
    if (!slot && endpoint->regions.count < MAX_MOVED_BUCKETS) {
        struct bytes name = arena_bytes(&endpoint->arena, bucket);
        slot = name.ptr ? arena_alloc(&endpoint->arena, REGION_SIZE, 1) : NULL;
        if (slot && !map_put(&endpoint->regions, name, slot))
            return false;
    }
    if (slot)
        snprintf(slot, REGION_SIZE, "%s", region);
    return slot != NULL;
}

bool endpoint_move_bucket(struct endpoint *endpoint, const char *bucket, const char *region) {
    if (!is_host_label(region, REGION_SIZE - 1))
        return false;
    pthread_mutex_lock(&endpoint->lock);
    bool ok = remember(endpoint, bytes_str(bucket), region);
    pthread_mutex_unlock(&endpoint->lock);
    return ok;
}
