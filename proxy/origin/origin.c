#include "proxy/origin/origin.h"

struct origin *origin_open(const struct origin_config *config, const struct loops *loops,
                           struct err *err) {
    if (config->location && !strstr(config->location, "://"))
        return folder_origin_open(config, err);
    return s3_origin_open(config, loops, err);
}
