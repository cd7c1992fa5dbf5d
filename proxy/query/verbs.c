/* hudi=partitions */
#include "proxy/query/verb.h"
#include "lake/hudi/prune/pruner.h"

struct partitions_query {
    struct query query;
    struct pruner pruner;
    struct names partitions;
    size_t next;
};

static bool start(struct query *query, struct err *err) {
    struct partitions_query *self = (struct partitions_query *)query;
    return pruner_open(&self->pruner, &query->catalog, query->question->params, false, err) &&
           catalog_partitions(&query->catalog, &query->table.arena, &self->partitions, err) &&
           prune_partitions(&self->pruner, &self->partitions, err);
}

static enum step next(struct query *query, struct text *out, struct err *err) {
    (void)err;
    struct partitions_query *self = (struct partitions_query *)query;
    if (self->next == self->partitions.count)
        return STEP_END;
    lines_string(&query->lines, out, "partition", self->partitions.items[self->next++]);
    lines_end(&query->lines, out);
    return STEP_MORE;
}

static void describe(const struct query *query, struct notes *notes) {
    pruner_describe(&((const struct partitions_query *)query)->pruner, notes);
}

const struct verb partitions_verb = {
    .name = "partitions",
    .parameters = " where ",
    .csv_columns = "partition",
    .size = sizeof(struct partitions_query),
    .start = start,
    .next = next,
    .describe = describe,
};
