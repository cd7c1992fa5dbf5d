/* The pictures of the HTML report, as inline SVG that takes its colours from the page. */
#pragma once

#include "audit/audit.h"

void chart_thresholds(const struct replay *replay, struct text *out);
void chart_traffic(const struct series *series, const struct prices *prices, struct text *out);
void chart_object_map(const struct object_map *map, struct text *out);

/* The ranges read, and read again. Nothing if they are not known. */
void chart_file(const struct past *file, struct text *out);
