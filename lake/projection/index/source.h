/* An index of a Hudi table as the source of a projection: one group for each file group. */
#pragma once

#include "lake/projection/source.h"

struct projection_source *index_source_new(struct project *project, struct err *err);
