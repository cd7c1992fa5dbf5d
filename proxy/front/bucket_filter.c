#include "proxy/front/bucket_filter.h"

#include "proxy/http/s3_xml.h"

struct bucket_filter {
    const struct client *client;
    struct bytes document;
    size_t copied;   /* How much of the document has been kept or cut so far. */
    bool is_visible; /* Whether the client may see the bucket that is being read. */
    struct text kept;
};

static void take_element(void *context, const struct xml_element *element) {
    struct bucket_filter *filter = context;
    if (strcmp(element->name, "Name") == 0) {
        filter->is_visible = client_sees_bucket(filter->client, (const char *)element->text.ptr);
    } else if (strcmp(element->name, "Bucket") == 0) {
        size_t end = filter->is_visible ? element->end : element->start;
        text_put(&filter->kept, bytes_skip(bytes_head(filter->document, end), filter->copied));
        filter->copied = element->end;
        filter->is_visible = false;
    }
}

bool filter_buckets(struct text *document, const struct client *client, struct err *err) {
    struct bucket_filter filter = {.client = client, .document = text_bytes(document)};
    struct err xml_err = {0};
    bool ok = xml_visit(filter.document, take_element, &filter, &xml_err) ||
              err_set(err, ERR_ORIGIN, "cannot read the origin's buckets: %s", xml_err.msg);
    text_put(&filter.kept, bytes_skip(filter.document, filter.copied));
    text_free(document);
    text_put(document, text_bytes(&filter.kept));
    ok = ok && text_ok(&filter.kept, err) && text_ok(document, err);
    text_free(&filter.kept);
    return ok;
}
