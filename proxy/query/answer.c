#include "proxy/query/answer.h"

#include "proxy/query/dataset.h"
#include "proxy/query/keys.h"
#include "proxy/query/lookup.h"
#include "proxy/query/table.h"

enum query_kind query_kind_of(const struct params *params) {
    if (params_find(params, "hudi"))
        return QUERY_TABLE;
    if (params_find(params, "dataset"))
        return QUERY_DATASET;
    return keys_are_in(params) ? QUERY_LOOKUP : QUERY_NONE;
}

struct answer *answer_start(struct store *store, const struct question *question, struct err *err) {
    static struct answer *(*const starts[])(struct store *, const struct question *,
                                            struct err *) = {
        [QUERY_LOOKUP] = lookup_start,
        [QUERY_TABLE] = table_query_start,
        [QUERY_DATASET] = dataset_query_start,
    };
    assert(question->kind != QUERY_NONE);
    return starts[question->kind](store, question, err);
}
