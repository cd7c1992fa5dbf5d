/* libmicrohttpd's callbacks for one request, which drive its handler. The context is the front. */
#pragma once

#include <microhttpd.h>

void *lifecycle_begin(void *context, const char *target, struct MHD_Connection *handle);

enum MHD_Result lifecycle_continue(void *context, struct MHD_Connection *handle, const char *url,
                                   const char *method, const char *version, const char *data,
                                   size_t *size, void **slot);

void lifecycle_end(void *context, struct MHD_Connection *handle, void **slot,
                   enum MHD_RequestTerminationCode code);
