#include "proxy/http/address.h"

#include <arpa/inet.h>
#include <stdio.h>

bool strip_s3_scheme(struct bytes *url) {
    return bytes_strip(url, BYTES("s3://")) || bytes_strip(url, BYTES("s3a://"));
}

struct bytes split_host(struct bytes authority, struct bytes *port) {
    bool is_bracketed = bytes_strip(&authority, BYTES("["));
    struct bytes host = bytes_split(&authority, is_bracketed ? ']' : ':');
    if (is_bracketed)
        bytes_strip(&authority, BYTES(":"));
    *port = authority;
    return host;
}

static bool is_loopback_v4(const struct in_addr *address) {
    return ntohl(address->s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool is_loopback_v6(const struct in6_addr *address) {
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool host_is_loopback(struct bytes host) {
    if (bytes_is(host, "127.0.0.1"))
        return true;
    size_t dot = bytes_find_last(host, BYTES("."));
    if (bytes_is_nocase(dot == BYTES_NOT_FOUND ? host : bytes_skip(host, dot + 1), "localhost"))
        return true;
    if (bytes_strip(&host, BYTES("[")))
        host = bytes_split(&host, ']');
    char text[INET6_ADDRSTRLEN + 1];
    snprintf(text, sizeof text, "%.*s", BYTES_ARG(host));
    struct in_addr v4;
    struct in6_addr v6;
    return (inet_pton(AF_INET, text, &v4) == 1 && is_loopback_v4(&v4)) ||
           (inet_pton(AF_INET6, text, &v6) == 1 && is_loopback_v6(&v6));
}

bool address_is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return is_loopback_v4(&((const struct sockaddr_in *)address)->sin_addr);
    return address->sa_family == AF_INET6 &&
           is_loopback_v6(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

struct address_text format_address(const struct sockaddr *address) {
    struct address_text text = {.host = ""};
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        inet_ntop(AF_INET, &v4->sin_addr, text.host, sizeof text.host);
        text.port = ntohs(v4->sin_port);
    } else if (address->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        inet_ntop(AF_INET6, &v6->sin6_addr, text.host, sizeof text.host);
        text.port = ntohs(v6->sin6_port);
    }
    return text;
}
