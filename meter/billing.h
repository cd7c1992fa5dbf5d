/* Which calls a store bills, and as what kind. docs/billing.md gives the rules and their sources.
 * These functions are pure, and may be called on any thread. */
#pragma once

#include "base/params.h"

enum call_kind { CALL_GET, CALL_HEAD, CALL_LIST, CALL_WRITE, CALL_KINDS };

enum charge {
    CHARGE_BILLED,
    CHARGE_REFUSED, /* A 4xx that S3 bills and Google does not, such as a 404. */
    CHARGE_FREE,    /* At every store. */
};

/* The kind of a request in S3's protocol, which Google's XML API shares. */
enum call_kind call_kind_of(struct bytes method, bool has_key, const struct params *query);

/* Deletes and aborted uploads are free, whatever the answer. */
bool call_is_delete(struct bytes method, const struct params *query);

/* `code` is the error's, such as NoSuchKey, and may be empty. AccessDenied counts as sent by the
 * bucket's own account, from which S3 bills it. */
enum charge charge_of_reply(unsigned status, struct bytes code);

/* For a log that has codes and no statuses. It is 0 for a code that is not known. */
unsigned status_of_error_code(struct bytes code);
