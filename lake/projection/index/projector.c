#include "lake/projection/index/projector.h"

#include "lake/projection/index/freshness.h"
#include "lake/projection/index/reader.h"

static bool has_projection(struct table *table, struct bytes index, bool *has, struct err *err) {
    struct projection_access access = table_projection_access(table);
    return inventory_has(&access, index, has, err);
}

static const struct file_slice *newer_logs(const struct cover *cover) {
    return &cover->newer;
}

const struct index_projector stored_projections = {
    .has_projection = has_projection,
    .find_covers = planner_cover,
    .newer_logs = newer_logs,
    .open = cover_reader_open,
    .next = cover_reader_next,
    .close = cover_reader_free,
};
