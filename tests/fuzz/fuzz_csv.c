/* The CSV reader. The input's first byte picks the delimiter and the size of the pieces; the rest
 * is read whole and as a stream, which must give the same rows. */
#include "base/csv.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_seeds(void) {
    seed(BYTES("\x04\xef\xbb\xbf"
               "a,b\r\n\"x\"\"\r\ny\", =\"007\"\r\n\r\n1,2"));
    seed(BYTES("\x01sep=;\ra; \"b\"c ;\r\"open"));
}

static bool next_streamed(struct csv *stream, struct bytes *unfed, size_t size, struct err *err) {
    while (!csv_next_row(stream, err)) {
        if (err->kind != ERR_NONE || !stream->has_more ||
            !csv_feed(stream, bytes_head(*unfed, size), unfed->len <= size, err))
            return false;
        *unfed = bytes_skip(*unfed, size);
    }
    return true;
}

static void require_same_row(const struct csv *a, const struct csv *b) {
    require(a->line == b->line && a->ends.count == b->ends.count);
    require(a->stray_quote == b->stray_quote);
    for (size_t i = 0; i < a->ends.count; i++)
        require(bytes_equal(csv_field(a, i), csv_field(b, i)));
}

void fuzz_one(struct bytes input) {
    if (input.len == 0)
        return;
    uint8_t delimiter = CSV_DELIMITERS.ptr[input.ptr[0] % CSV_DELIMITERS.len];
    size_t piece_size = 1 + input.ptr[0] / 8;
    struct bytes unfed = bytes_skip(input, 1);
    struct csv whole = csv_over(unfed, delimiter), stream = csv_stream(delimiter, NULL);
    whole.keeps_spaces = stream.keeps_spaces = input.ptr[0] & 4;
    struct err whole_err = {0}, stream_err = {0};
    for (bool has_row = true; has_row;) {
        has_row = csv_next_row(&whole, &whole_err);
        require(next_streamed(&stream, &unfed, piece_size, &stream_err) == has_row);
        if (has_row)
            require_same_row(&whole, &stream);
    }
    require(strcmp(whole_err.msg, stream_err.msg) == 0);
    csv_free(&whole);
    csv_free(&stream);
}
