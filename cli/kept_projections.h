/* `keyhole serve --project`: each value is what would follow `keyhole project`. */
#pragma once

#include "cli/command.h"
#include "proxy/project/keeper.h"

/* Start it zeroed. */
struct kept_projections {
    struct strings texts;
    ARRAY_OF(struct kept_projection);
    struct arena arena;
};

extern const struct flag kept_projection_flags[];

/* Makes an item of each text. False means that it has said what is wrong, and set `*status`. */
bool kept_projections_parse(struct kept_projections *kept, const struct server_config *config,
                            int *status);
void kept_projections_free(struct kept_projections *kept);
