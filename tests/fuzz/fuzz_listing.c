/* The origin's XML: a page of a listing, or an error. The input is a prefix, then the document. */
#include "proxy/http/s3_xml.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES("t/" PART XML_DECLARATION "<ListBucketResult xmlns=\"" S3_NAMESPACE "\">"
               "<IsTruncated>true</IsTruncated><NextContinuationToken>n</NextContinuationToken>"
               "<Contents><Key>t/a%20b+c</Key><ETag>&quot;e&quot;</ETag><Size>12</Size>"
               "<LastModified>2013-05-24T00:00:00.000Z</LastModified></Contents>"
               "<CommonPrefixes><Prefix>t/d/</Prefix></CommonPrefixes>"
               "<EncodingType>url</EncodingType></ListBucketResult>"));
    seed(BYTES(PART "<Error><Code>SlowDown</Code><Message>a<![CDATA[<b]]></Message>"
                    "<Region>eu-west-1</Region></Error>"));
}

void fuzz_one(struct bytes input) {
    const char *prefix = take_string(&input), *token;
    struct listed_entries entries = {0};
    struct err err = {0};
    if (outcome(listing_page_read(input, prefix, &scratch, &entries, &token, &err), &err))
        for (size_t i = 0; i < entries.count; i++)
            require(strlen(entries.items[i].name) < 2 * input.len);
    array_free(&entries);
    s3_error_read(500, input);
}
