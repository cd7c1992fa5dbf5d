/* Plugs projections into the reading of a Hudi table's indexes. */
#pragma once

#include "lake/hudi/index/projector.h"

extern const struct index_projector stored_projections;
