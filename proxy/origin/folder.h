/* A local folder as an origin: its subfolders are buckets. It is read-only. */
#pragma once

#include "proxy/origin/origin.h"

struct origin *folder_origin_open(const struct origin_config *config, struct err *err);
