#include "audit/object_map.h"

static bool is_better_example(const struct tally *a, const struct tally *b) {
    if (a->bytes_gap != b->bytes_gap)
        return a->bytes_gap > b->bytes_gap;
    if (a->calls != b->calls)
        return a->calls > b->calls;
    return a->bytes_transferred > b->bytes_transferred;
}

static uint64_t cell_edge(uint64_t size, size_t edge) {
    return size / MAP_CELLS * edge + size % MAP_CELLS * edge / MAP_CELLS;
}

struct range object_map_cell(const struct object_map *map, size_t cell) {
    return (struct range){cell_edge(map->size, cell), cell_edge(map->size, cell + 1)};
}

static void paint(struct object_map *map, const struct logged_round *round) {
    for (size_t cell = 0; cell < MAP_CELLS; cell++) {
        struct range part = object_map_cell(map, cell);
        uint64_t read = ranges_size_within(&round->read, part);
        if (round->why == PURPOSE_INDEX) {
            map->cells[BAND_INDEX][cell] += max_u64(read, ranges_size_within(&round->wanted, part));
        } else if (round->why == PURPOSE_DATA) {
            map->cells[BAND_SELECTED][cell] += ranges_size_within(&round->wanted, part);
            map->cells[BAND_GAP][cell] +=
                read - min_u64(read, ranges_size_within(&round->missing, part));
        }
    }
}

void object_map_offer(struct object_map *map, struct bytes path, const struct visit *visit,
                      const struct tally *tally) {
    uint64_t size = visit_object_size(visit);
    if (size == 0 || size == UINT64_MAX || !is_better_example(tally, &map->tally))
        return;
    map->path.len = 0;
    text_put(&map->path, path);
    map->size = size;
    map->tally = *tally;
    memset(map->cells, 0, sizeof map->cells);
    for (size_t i = 0; i < visit->count; i++)
        paint(map, &visit->rounds[i]);
}
