#include "meter/billing.h"

/* Each code is followed by a space. The free ones are those of the S3 User Guide's "Billing for
 * Amazon S3 error responses". The others are here only for their status. */
static const struct error_codes {
    unsigned status;
    bool are_free;
    const char *codes;
} error_codes[] = {
    {304, false, "NotModified "},
    {400, false,
     "BadDigest EntityTooLarge EntityTooSmall IncompleteBody InvalidPart InvalidPartOrder "
     "RequestTimeout "},
    {403, false, "AccessDenied AllAccessDisabled InvalidObjectState "},
    {404, false, "NoSuchBucket NoSuchKey NoSuchVersion NotFound "},
    {409, false, "BucketNotEmpty ConditionalRequestConflict "},
    {412, false, "PreconditionFailed "},
    {301, true, "PermanentRedirect PermanentRedirectControlError "},
    {307, true, "TemporaryRedirect "},
    {400, true,
     "AuthorizationHeaderMalformed AuthorizationQueryParametersError "
     "ConnectionClosedByRequester DeviceNotActiveError EndpointNotFound ExpiredToken "
     "IllegalLocationConstraintException IncorrectEndpoint InvalidArgument "
     "InvalidBucketOwnerAWSAccountID InvalidDigest InvalidEncryptionAlgorithmError "
     "InvalidHostHeader InvalidHttpMethod InvalidRequest InvalidSessionException "
     "InvalidSignature InvalidSOAPRequest InvalidStorageClass InvalidTag InvalidToken "
     "InvalidURI KeyTooLongError KMS.DisabledException KMS.InvalidKeyUsageException "
     "KMS.KMSInvalidStateException KMS.NotFoundException LambdaInvalidResponse "
     "LambdaInvocationFailed MalformedACLError MalformedPOSTRequest MalformedXML "
     "MaxPostPreDataLengthExceededError MetadataTooLarge MissingAttachment "
     "MissingRequestBodyError MissingSecurityHeader NoLoggingStatusForKey NotDeviceOwnerError "
     "RequestHeaderSectionTooLarge ResponseInterrupted TokenCodeInvalidError UnexpectedContent "
     "UnsupportedArgument UnsupportedSignature UserKeyMustBeSpecified ValidationError "},
    {403, true,
     "AccountProblem InvalidAccessKeyId InvalidPayer InvalidSecurity LambdaPermissionError "
     "MissingAuthenticationToken NotSignedUp RequestTimeTooSkewed SignatureDoesNotMatch "
     "UnauthorizedAccessError UnexpectedIPError "},
    {404, true,
     "LambdaNotFound NoSuchAsyncRequest NoSuchObjectLockConfiguration NoSuchUpload "
     "NoSuchWebsiteConfiguration NoTransformationDefined ObjectLockConfigurationNotFoundError "},
    {405, true, "MethodNotAllowed "},
    {409, true, "BucketAlreadyExists InvalidBucketState OperationAborted "},
    {411, true, "MissingContentLength "},
    {412, true, "RequestIsNotMultiPartContent "},
    {416, true, "InvalidRange "},
    {500, true, "InternalError "},
    {501, true, "NotImplemented "},
    {503, true, "Busy ServiceUnavailable SlowDown "},
};

static const struct error_codes *find_code(struct bytes code) {
    for (size_t i = 0; code.len > 0 && i < COUNT_OF(error_codes); i++)
        for (struct bytes rest = bytes_str(error_codes[i].codes); rest.len > 0;)
            if (bytes_equal(bytes_split(&rest, ' '), code))
                return &error_codes[i];
    return NULL;
}

unsigned status_of_error_code(struct bytes code) {
    const struct error_codes *found = find_code(code);
    return found ? found->status : 0;
}

enum charge charge_of_reply(unsigned status, struct bytes code) {
    /* Every code of these statuses is free, so a reply without one, such as a HEAD's, is too. */
    if (status >= 500 || status == 301 || status == 307 || status == 405 || status == 411 ||
        status == 416)
        return CHARGE_FREE;
    if (status < 400)
        return CHARGE_BILLED;
    const struct error_codes *found = find_code(code);
    return found && found->are_free ? CHARGE_FREE : CHARGE_REFUSED;
}

static bool asks_for_a_setting(const struct params *query) {
    static const char *const settings[] = {
        "accelerate",        "acl",
        "billing",           "cors",
        "encryption",        "lifecycle",
        "location",          "logging",
        "notification",      "object-lock",
        "ownershipControls", "policy",
        "policyStatus",      "publicAccessBlock",
        "replication",       "requestPayment",
        "storageClass",      "tagging",
        "versioning",        "website",
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (params_find(query, settings[i]))
            return true;
    return false;
}

enum call_kind call_kind_of(struct bytes method, bool has_key, const struct params *query) {
    if (bytes_is(method, "HEAD"))
        return CALL_HEAD;
    if (!bytes_is(method, "GET"))
        return CALL_WRITE;
    if (has_key)
        return params_find(query, "uploadId") ? CALL_LIST : CALL_GET;
    return asks_for_a_setting(query) ? CALL_GET : CALL_LIST;
}

bool call_is_delete(struct bytes method, const struct params *query) {
    return bytes_is(method, "DELETE") || (bytes_is(method, "POST") && params_find(query, "delete"));
}
