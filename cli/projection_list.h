/* `keyhole project --list`: columns on a terminal, JSON Lines in a pipe. */
#pragma once

#include "lake/projection/project.h"

bool print_projections(const struct projection_statuses *all, struct err *err);
