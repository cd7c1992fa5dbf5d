/* A projection's manifest. The input is all of it but the checksum, which is added here. */
#include "lake/projection/manifest.h"
#include "tests/fuzz/support/fuzz.h"

#define PINNED(name) "{\"name\":\"" name "\",\"etag\":\"\\\"e\\\"\",\"size\":10}"

void fuzz_seeds(void) {
    seed(BYTES(
        "{\"version\":1,\"built\":5,\"table\":\"s3://b/t\",\"index\":\"files\",\"by\":[\"a\"],"
        "\"definition\":\"d\",\"first_time\":\"10\",\"first_mark\":\"m\",\"groups\":["
        "{\"id\":\"g\",\"file\":" PINNED(
            "g.hfile") ",\"tail_size\":9,\"records\":3,"
                       "\"tags\":[1],\"schemas\":[0],\"logs\":[" PINNED(".g.log") "],\"base\":" //
        PINNED("b.hfile") ",\"applied\":[\"20\",\"10\"],\"skipped\":[\"30\"]}],"
                          "\"retired\":[{\"name\":\"old\",\"since\":4}],\"schemas\":["
                          "\"\\\"long\\\"\"]"));
    seed(BYTES(
        "{\"version\":1,\"built\":5,\"table\":\"s3://b/d\",\"index\":\"csv\",\"by\":[\"a\"],"
        "\"definition\":\"d\",\"first_time\":\"\",\"first_mark\":\"\",\"dataset\":{\"buckets\":2,"
        "\"columns\":[{\"name\":\"a\",\"inferred\":\"bigint\",\"declared\":\"string\"}],"
        "\"files\":[[\"x/1.csv\",\"ab\"]]},\"groups\":[],\"retired\":[],\"schemas\":[]"));
}

static bool rewrite(struct bytes file, struct text *out) {
    struct err err = {0};
    struct manifest *manifest = manifest_parse(file, scratch.budget, &err);
    if (!outcome(manifest, &err))
        return false;
    manifest_write(manifest, out);
    manifest_release(manifest);
    return true;
}

/* What was read once is written and read again without change. */
void fuzz_one(struct bytes input) {
    struct text file = {0}, first = {0}, second = {0};
    text_put(&file, input);
    text_printf(&file, CHECKSUM_MEMBER "\"%s\"}\n", digest_of(&input, 1).text);
    if (rewrite(text_bytes(&file), &first)) {
        require(rewrite(text_bytes(&first), &second));
        require(bytes_equal(text_bytes(&first), text_bytes(&second)));
    }
    text_free(&second);
    text_free(&first);
    text_free(&file);
}
