#include "lake/projection/index/projector.h"

#include "lake/projection/index/reader.h"
#include "lake/projection/inventory.h"

static const struct file_slice *newer_logs(const struct cover *cover) {
    return &cover->newer;
}

const struct index_projector stored_projections = {
    .has_projection = inventory_has,
    .find_covers = planner_cover,
    .newer_logs = newer_logs,
    .open = cover_reader_open,
    .next = cover_reader_next,
    .close = cover_reader_free,
};
