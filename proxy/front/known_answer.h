/* Listings and 404s that need no call, because of --sole-writer or --max-staleness. */
#pragma once

#include "proxy/front/request.h"

/* Whether --max-staleness applies to this client at `path`, a key or a prefix. */
bool request_may_be_stale(const struct request *request, struct bytes path);

uint64_t request_timeline_ttl(const struct request *request);

/* Whether the request is for an object as it is now or for a page of a listing, with nothing that
 * only the origin can judge. Only then is a 404 or a page worth remembering. */
bool asks_for_current_object(const struct request *request);
bool asks_for_plain_page(struct request *request);

/* False, with S3's own error, if the object is known not to exist. */
bool object_may_exist(struct request *request, struct err *err);

/* Installs the handler of an authorised ListObjects or ListObjectsV2. */
bool list_objects_accept(struct request *request, struct err *err);
