/* A request's target and headers. The input is the target, then lines of `name:value`. */
#include <microhttpd.h>

#include "proxy/front/parse.h"
#include "proxy/http/s3_xml.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES("/lake/t/x%20y.hfile?key=a+b&prefix=%ff&lookup" PART "Host:127.0.0.1:7430"));
    seed(BYTES("/x.hfile/@keyhole/key=a%2526&gap=1k" PART "host:lake.s3.test\nRange:bytes=0-"));
    seed(BYTES("http://h/?list-type=2" PART "Host:[::1]:80\nx-amz-request-payer:requester\n"
               "If-Match:W/\"a\", \"e\"\nIf-Modified-Since:Fri, 24 May 2013 00:00:00 GMT"));
    seed(BYTES("/.b%00/k" PART "Host:localhost"));
}

/* These two stand in for the library's, with the header lines for a connection. */

int MHD_get_connection_values_n(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                MHD_KeyValueIteratorN iterator, void *iterator_cls) {
    int count = 0;
    for (struct bytes rest = bytes_str((const char *)connection); rest.len; count++) {
        struct bytes value = bytes_split(&rest, '\n'), name = bytes_split(&value, ':');
        iterator(iterator_cls, kind, arena_string(&scratch, name), name.len,
                 arena_string(&scratch, value), value.len);
    }
    return count;
}

const union MHD_ConnectionInfo *MHD_get_connection_info(struct MHD_Connection *connection,
                                                        enum MHD_ConnectionInfoType info_type,
                                                        ...) {
    (void)connection, (void)info_type;
    return NULL;
}

static void ignore_element(void *context, const struct xml_element *element) {
    (void)context, (void)element;
}

/* Whatever a client sent, it can read the error that quotes it. */
static void require_xml_error(const struct err *err, struct bytes resource) {
    struct text body = {0};
    struct err malformed = {0};
    s3_error_write(&body, err, resource, "id");
    require(xml_visit(text_bytes(&body), ignore_element, NULL, &malformed));
    text_free(&body);
}

void fuzz_one(struct bytes input) {
    struct server_config config = {.domains = {(const char *[]){"s3.test"}, 1, 1}};
    struct proxy proxy = {.config = &config};
    struct front front = {.proxy = &proxy};
    struct request request = {.front = &front, .arena = &scratch, .method = "GET"};
    request.target = bytes_str(take_string(&input));
    request.connection = (struct MHD_Connection *)take_string(&input);

    struct err err = {0};
    bool ok = request_parse(&request, &err);
    if (!ok)
        require_xml_error(&err, request.path);
    if (!outcome(ok, &err))
        return;
    /* A scope is checked on these two, so they must be all that names the object. */
    require(!strchr(request.bucket, '/') && request.bucket[0] != '.');
    require(request.bucket[0] || !request.key[0]);
    require(request.is_virtual || bytes_ends_with(request.path, bytes_str(request.key)));
    request_has_own_host(&request);
    request_as_signed(&request);
    conditions_evaluate(&request.headers.conditions, "\"e\"", 1369353600);
}
