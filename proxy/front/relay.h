/* Passes a read to the origin as it is, and streams the reply back at the client's pace. */
#pragma once

#include "proxy/front/request.h"

bool relay_accept(struct request *request, struct err *err);
