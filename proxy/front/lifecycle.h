/* libmicrohttpd's callbacks for one request, which drive its handler. The context is the front. */
#pragma once

#include <microhttpd.h>

void *lifecycle_begin(void *context, const char *target, struct MHD_Connection *connection);

enum MHD_Result lifecycle_continue(void *context, struct MHD_Connection *connection,
                                   const char *url, const char *method, const char *version,
                                   const char *data, size_t *size, void **slot);

void lifecycle_end(void *context, struct MHD_Connection *connection, void **slot,
                   enum MHD_RequestTerminationCode code);
