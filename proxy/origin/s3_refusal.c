#include "proxy/origin/s3_refusal.h"

#include "proxy/http/headers.h"

static bool has_code(const struct s3_error *error, const char *code) {
    return strcmp(error->code, code) == 0;
}

bool refusal_says_expired(const struct s3_error *error) {
    return has_code(error, "ExpiredToken") || has_code(error, "TokenRefreshRequired") ||
           has_code(error, "InvalidToken");
}

const char *refusal_region(const struct reply *reply, const struct s3_error *error) {
    if (reply->status != 301 && reply->status != 307 && reply->status != 400)
        return "";
    const char *region = header_get(&reply->headers, "x-amz-bucket-region");
    return region ? region : error->region;
}

const char *refusal_advice(const struct s3_error *error, bool was_signed) {
    if (!was_signed)
        return has_code(error, "AccessDenied")
                   ? "keyhole has no credentials for the origin: set AWS_ACCESS_KEY_ID and "
                     "AWS_SECRET_ACCESS_KEY, give --profile, or on EC2 --instance-metadata"
                   : NULL;
    if (has_code(error, "InvalidAccessKeyId") || has_code(error, "SignatureDoesNotMatch") ||
        refusal_says_expired(error))
        return "the origin refuses keyhole's own credentials: correct or renew AWS_ACCESS_KEY_ID "
               "and AWS_SECRET_ACCESS_KEY, or choose another --profile";
    if (has_code(error, "AuthorizationHeaderMalformed"))
        return "the origin refuses keyhole's signature: check --region";
    if (has_code(error, "RequestTimeTooSkewed"))
        return "keyhole's clock and the origin's differ: set the time of this machine";
    return NULL;
}
