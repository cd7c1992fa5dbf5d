/* An S3 access log, from its bytes to the audit's reports. */
#include "tests/fuzz/support/audits.h"

#define LINE(time, request)                                                                        \
    "owner b [06/Feb/2019:" time " +0100] 192.0.2.3 arn:aws:iam::1:user/u ID " request "\r\n"
#define GET                                                                                        \
    LINE("01:00:38", "REST.GET.OBJECT t/.hoodie/metadata/files/x%253D.hfile \"GET /t HTTP/1.1\" "  \
                     "200 - 999 999 7 6 \"http://h/hadoop/1/o/?ji=job_1\" \"<script>\x1b\" -")
#define LIST                                                                                       \
    LINE("09:10:00", "REST.GET.BUCKET - \"GET /?list-type=2&prefix=t%2F.hoodie%2F HTTP/1.1\" "     \
                     "200 - 50 - 7 - - - - host-id SigV4 TLS AuthHeader host TLSv1.3")

void fuzz_seeds(void) {
    seed(BYTES(GET));
    seed(BYTES(GET LIST GET));
    struct text utf16 = {0};
    text_be16(&utf16, 0xfeff);
    for (const char *c = LIST; *c; c++)
        text_be16(&utf16, (uint8_t)*c);
    seed_text(&utf16);
}

void fuzz_one(struct bytes input) {
    audit_source(input);
}
