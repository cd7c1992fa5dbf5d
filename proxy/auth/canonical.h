/* SigV4's canonical request: the one spelling of a request that both sides hash. */
#pragma once

#include "base/array.h"
#include "proxy/auth/sigv4.h"

/* Start it zeroed. Its memory is reused from one request to the next. */
struct canonical {
    struct text request;
    struct text header_names; /* As in "host;range". */
    struct {
        ARRAY_OF(const struct param *);
    } order;
};

bool canonical_build(struct canonical *canonical, const struct signable *request, struct err *err);
void canonical_free(struct canonical *canonical);
