#pragma once

#include "proxy/front/request.h"

/* Parses and authorises a request whose head has arrived. Installs its handler, or answers. */
void route(struct request *request);
