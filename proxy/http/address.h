/* Host names, URLs and socket addresses. */
#pragma once

#include <sys/socket.h>

#include "base/bytes.h"

/* Drops s3://, or Hadoop's s3a://, and says whether it was there. */
bool strip_s3_scheme(struct bytes *url);

/* Splits HOST:PORT or [IPV6]:PORT. The host loses its brackets; the port may be empty. */
struct bytes split_host(struct bytes authority, struct bytes *port);

/* By its spelling alone: localhost, a name under it, or a loopback address. */
bool host_is_loopback(struct bytes host);

bool address_is_loopback(const struct sockaddr *address);

struct address_text {
    char host[46];
    unsigned port;
};
struct address_text format_address(const struct sockaddr *address);
