/* GetObject and HeadObject. Where the cache, a shared read or a merge can help, the answer is put
 * together from the fetch layer, on the loop; anything else is relayed. */
#pragma once

#include "proxy/front/request.h"

bool get_object_accept(struct request *request, struct err *err);
