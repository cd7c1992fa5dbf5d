/* A dataset as the source of a projection. Each group is a sorted run of rows. A build after an
 * append sorts the new rows into a run, together with the last runs if those are not much longer,
 * so that the number of groups grows with the logarithm of the number of builds. */
#pragma once

#include "lake/projection/source.h"

struct projection_source *csv_source_new(struct project *project, struct err *err);
