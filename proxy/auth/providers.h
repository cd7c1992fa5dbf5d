/* The places that credentials come from. Everything here may block, for a bounded time. */
#pragma once

#include <time.h>

#include "base/text.h"
#include "proxy/auth/credentials.h"
#include "proxy/auth/profiles.h"
#include "proxy/config.h"

/* One attempt to obtain credentials. */
struct search {
    const struct origin_config *config;
    const char *region;
    struct profiles *profiles;
    const atomic_bool *cancelled; /* Another thread may set it to cut a wait short. */
};

struct lease {
    struct credentials *credentials; /* The holder's reference. NULL if there are none to find. */
    time_t expires;                  /* 0 for never. */
    char from[200];                  /* Such as "the environment". */
};

/* Asks the first provider that is configured, in the order of AWS tools. If that one fails, so
 * does this: falling through would sign as someone whom the operator did not choose. */
bool provider_chain(const struct search *search, struct lease *lease, struct err *err);

/* The providers that the chain calls. Each fills in `credentials` and `expires`. */
bool provider_process(const struct search *search, const char *command, struct lease *lease,
                      struct err *err);
bool provider_container_is_configured(void);
bool provider_container(const struct search *search, struct lease *lease, struct err *err);
bool provider_instance(const struct search *search, struct lease *lease, struct err *err);

struct role {
    const char *arn;
    const char *session_name, *external_id, *duration; /* Each may be NULL. */
    const char *token_file;                            /* Either a web identity, */
    const struct credentials *caller;                  /* or whoever may assume the role. */
};
bool provider_role(const struct search *search, const struct role *role, struct lease *lease,
                   struct err *err);

/* What the providers share. */

/* Checks that the parts are present and fit for a header. The last two may be NULL. */
bool lease_fill(struct lease *lease, const char *key_id, const char *secret, const char *token,
                const char *expiration, struct err *err);
bool lease_from_json(struct lease *lease, struct bytes json, struct err *err);

bool has_control_character(const char *string); /* Accepts NULL. */

enum { PROVIDER_REPLY_LIMIT = 256 * 1024 };
