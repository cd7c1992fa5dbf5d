/* The origin's XML: a page of a listing, or an error. The input is a prefix, then the document. */
#include "proxy/namespace/namespace.h"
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

/* Whatever a namespace loads, it must list again as a page. */
static void load_and_list(const char *prefix, struct bytes document) {
    struct params query = {0};
    struct seen_page page;
    struct text listed = {0};
    struct err err = {0};
    params_parse_query(&query, &scratch, BYTES("list-type=2&encoding-type=url"), false);
    params_add(&query, &scratch, BYTES("prefix"), bytes_str(prefix));
    struct object_namespace *space = namespace_new((struct namespace_folder){"b", ""}, 1024, &err);
    if (seen_page_read(&page, &query, document, &err) && space) {
        namespace_begin_check(space);
        namespace_end_check(space, &page, 1, &err);
        params_add(&query, &scratch, BYTES("delimiter"), BYTES("/"));
        if (namespace_list(space, &query, &listed))
            require(bytes_ends_with(text_bytes(&listed), BYTES("</ListBucketResult>")));
    }
    if (space)
        namespace_free(space);
    seen_page_free(&page);
    text_free(&listed);
}

void fuzz_one(struct bytes input) {
    const char *prefix = take_string(&input), *token;
    struct listed_entries entries = {0};
    struct err err = {0};
    if (outcome(listing_page_read(input, prefix, &scratch, &entries, &token, &err), &err))
        for (size_t i = 0; i < entries.count; i++)
            require(strlen(entries.items[i].name) < 2 * input.len);
    array_free(&entries);
    load_and_list(prefix, input);
    s3_error_read(500, input);
}
