/* Requests that would change something at the origin. */
#pragma once

#include "proxy/front/request.h"

/* Installs the handler of an authenticated write, or refuses it. */
bool write_accept(struct request *request, struct err *err);
