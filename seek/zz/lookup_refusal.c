/* Refusals that stand in for lookups and table queries until those are linked in. */
#include "seek/lookup.h"

__attribute__((weak)) bool lookup_is_asked(const struct params *params) {
    return params_find(params, "key") != NULL;
}

__attribute__((weak)) struct answer *
lookup_start(struct store *store, const struct question *question, struct err *err) {
    (void)store, (void)question;
    (void)err_set_s3(err, ERR_REFUSED, 501, "NotImplemented", "lookups are not built yet");
    return NULL;
}
