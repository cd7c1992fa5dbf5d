#include "proxy/http/s3_error.h"

#include <stdio.h>

#include "proxy/http/xml.h"

struct s3_name {
    unsigned status;
    const char *code;
};

static struct s3_name name_of_kind(enum err_kind kind) {
    switch (kind) {
    case ERR_INVALID:
        return (struct s3_name){400, "InvalidArgument"};
    case ERR_LIMIT:
        return (struct s3_name){413, "LimitExceeded"};
    case ERR_NOT_HFILE:
        return (struct s3_name){422, "NotAnHFile"};
    case ERR_CORRUPT:
        return (struct s3_name){422, "CorruptObject"};
    case ERR_UNSUPPORTED:
        return (struct s3_name){422, "UnsupportedFormat"};
    case ERR_STALE_INDEX:
        return (struct s3_name){409, "StaleIndex"};
    case ERR_DENIED:
        return (struct s3_name){403, "AccessDenied"};
    case ERR_NOT_FOUND:
        return (struct s3_name){404, "NoSuchKey"};
    case ERR_MEMORY:
        return (struct s3_name){503, "SlowDown"};
    case ERR_CHANGED:
        return (struct s3_name){502, "ObjectChanged"};
    case ERR_ORIGIN:
        return (struct s3_name){502, "BadGateway"};
    case ERR_TIMEOUT:
        return (struct s3_name){504, "GatewayTimeout"};
    default:
        return (struct s3_name){500, "InternalError"};
    }
}

unsigned s3_error_status(const struct err *err) {
    return err->status ? err->status : name_of_kind(err->kind).status;
}

void s3_error_write(struct text *out, const struct err *err, struct bytes resource,
                    const char *request_id) {
    text_puts(out, XML_DECLARATION "<Error>");
    xml_put(out, "Code", bytes_str(err->status ? err->code : name_of_kind(err->kind).code));
    xml_put(out, "Message", bytes_str(err->msg));
    xml_put(out, "Resource", resource);
    xml_put(out, "RequestId", bytes_str(request_id));
    text_puts(out, "</Error>\n");
}

static void take_field(void *context, const struct xml_element *element) {
    struct s3_error *error = context;
    if (strcmp(element->name, "Code") == 0)
        snprintf(error->code, sizeof error->code, "%.*s", BYTES_ARG(element->text));
    else if (strcmp(element->name, "Message") == 0)
        snprintf(error->message, sizeof error->message, "%.*s", BYTES_ARG(element->text));
    else if (strcmp(element->name, "Region") == 0)
        snprintf(error->region, sizeof error->region, "%.*s", BYTES_ARG(element->text));
}

static const char *usual_code(unsigned status) {
    switch (status) {
    case 403:
        return "AccessDenied";
    case 404:
        return "NoSuchKey";
    case 412:
        return "PreconditionFailed";
    case 416:
        return "InvalidRange";
    default:
        return "OriginError";
    }
}

struct s3_error s3_error_read(unsigned status, struct bytes body) {
    struct s3_error error = {.code = ""};
    snprintf(error.code, sizeof error.code, "%s", usual_code(status));
    snprintf(error.message, sizeof error.message, "the origin answered %u", status);
    struct err not_xml = {0};
    if (body.len)
        xml_visit(body, take_field, &error, &not_xml);
    return error;
}
