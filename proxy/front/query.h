/* Lookups and table queries. Each runs first on its loop against the cache alone; if that would
 * block, it starts again on a worker. It holds no worker while its client is slow. */
#pragma once

#include "proxy/front/request.h"
#include "proxy/query/answer.h"

bool query_accept(struct request *request, enum query_kind kind, struct err *err);
