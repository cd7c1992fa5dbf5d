/* What an origin charges, in US dollars. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"
#include "coalesce/coalesce.h"

/* Whose rules apply beside the rates. A prices file follows S3's. */
enum store_kind { STORE_S3, STORE_S3_EXPRESS, STORE_GCS, STORE_R2 };

struct prices {
    double get_per_1000; /* HEAD too. */
    double list_per_1000;
    double put_per_1000;
    double per_gb;        /* From the origin; a GB is 2^30 bytes. */
    double client_per_gb; /* From the proxy to its client. */
    double upload_per_gb;
    enum store_kind store;
    bool lacks_put; /* A prices file left `put_per_1000` out, so writes are priced at 0. */
};

/* A preset's name, or the path of a prices file. */
bool prices_load(const char *name_or_path, struct prices *prices, struct err *err);

/* The text of a prices file, as it was saved. */
bool prices_parse(struct bytes saved, struct prices *prices, struct err *err);

/* An amount such as 0.09 or $0.09. */
bool parse_dollars(struct bytes text, double *dollars, struct err *err);

bool prices_is_preset(const char *name);

/* Gives a rule what COALESCE_COST needs. */
void prices_apply(const struct prices *prices, struct coalesce_rule *rule);
