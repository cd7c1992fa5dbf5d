/* An S3 endpoint as an origin, over libcurl. */
#pragma once

#include "proxy/origin/origin.h"

struct origin *s3_origin_open(const struct origin_config *config, const struct loops *loops,
                              struct err *err);
