/* A picture of where one request's bytes lay in one object. Of all the visits offered it keeps the
 * one with the most gap bytes, or else with the most calls. Start it zeroed. */
#pragma once

#include "audit/visit.h"

enum { MAP_CELLS = 320 };
enum map_band { BAND_SELECTED, BAND_GAP, BAND_INDEX, BANDS };

struct object_map {
    struct text path; /* Empty while there is none. */
    uint64_t size;
    struct tally tally;
    uint64_t cells[BANDS][MAP_CELLS]; /* Bytes in each equal part, read or cached. */
};

void object_map_offer(struct object_map *map, struct bytes path, const struct visit *visit,
                      const struct tally *tally);

struct range object_map_cell(const struct object_map *map, size_t cell);
