/* A refusal that stands in for table queries until those are linked in. */
#include "seek/table/query.h"

__attribute__((weak)) bool table_is_asked(const struct params *params) {
    return params_find(params, "hudi") != NULL;
}

__attribute__((weak)) struct answer *table_query_start(struct store *store,
                                                       const struct question *question,
                                                       const struct table_options *options,
                                                       struct err *err) {
    (void)store, (void)question, (void)options;
    (void)err_set_s3(err, ERR_REFUSED, 501, "NotImplemented", "table queries are not built yet");
    return NULL;
}
