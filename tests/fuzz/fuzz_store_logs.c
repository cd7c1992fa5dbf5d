/* The logs in JSON and CSV, from their bytes to the audit's reports. */
#include "tests/fuzz/support/audits.h"

#define EVENT                                                                                      \
    "{\"userIdentity\":{\"arn\":\"arn:aws:sts::1:assumed-role/r/s\",\"accountId\":\"1\"},"         \
    "\"eventTime\":\"2025-01-01T00:00:00Z\",\"eventSource\":\"s3.amazonaws.com\","                 \
    "\"eventName\":\"GetObject\",\"userAgent\":\"[<script>]\",\"errorCode\":\"AccessDenied\","     \
    "\"requestParameters\":{\"bucketName\":\"b\",\"key\":\"k\"},\"additionalEventData\":"          \
    "{\"bytesTransferredOut\":1.5E3},\"resources\":[{\"accountId\":\"2\"}]}"
#define MINIO                                                                                      \
    "{\"deploymentid\":\"\",\"time\":\"2025-01-01T00:00:00.5Z\",\"trigger\":\"incoming\","         \
    "\"api\":{\"name\":\"GetObject\",\"bucket\":\"b\",\"object\":\"k\",\"statusCode\":206,"        \
    "\"rx\":-1,\"tx\":5},\"requestQuery\":{\"prefix\":\"t/\"},"                                    \
    "\"responseHeader\":{\"Content-Range\":\"bytes 0-4/9\"}}\n"

void fuzz_seeds(void) {
    seed(BYTES("{\"Records\":[" EVENT ",\n" EVENT "]}"));
    seed(BYTES(MINIO MINIO));
    seed(BYTES("requestdatetime,operation,key,request_uri,httpstatus,bytessent\n"
               "06/Feb/2019:01:00:38 +0100,REST.GET.BUCKET,-,\"\"\"GET /?prefix=a "
               "HTTP/1.1\"\"\",200,5\n"));
    seed(BYTES("time_micros;cs_method;cs_uri;sc_status;sc_bytes;cs_bucket;cs_object\r\n"
               "1741597200000000;GET;/storage/v1/b/b/o/a%2Fb?alt=media;404;9;b;\r\n"
               "1741597200000000;PUT;/b/k;200;0;b;\"two\nlines\"\r\n"));
}

void fuzz_one(struct bytes input) {
    audit_source(input);
}
