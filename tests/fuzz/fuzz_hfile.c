/* Lookups in a damaged HFile. The input is a query, then the file without its trailer's padding. */
#include "seek/hfile/format.h"
#include "seek/hfile/writer.h"
#include "tests/fuzz/support/answers.h"

/* Nearly all of a trailer is zeros, on which mutations would be wasted. */
enum { VERSION_SIZE = 4, PADDING = TRAILER_SIZE - TRAILER_SIZE_V2 };

#define SCHEMA                                                                                     \
    "{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"key\",\"type\":\"string\"},"      \
    "{\"name\":\"n\",\"type\":[\"null\",\"long\"]}]}"

static void seed_file(struct hfile_options options, const char *format) {
    struct err err = {0};
    struct text input = {0};
    text_printf(&input, "key=k03&key=k07&key=none&prefix=k1&format=%s" PART, format);
    struct hfile_writer *writer = hfile_writer_new(&options, sink_to_text(&input), &err);
    require(writer);
    for (int i = 0; i < 14; i++)
        require(hfile_writer_add(writer, bytes_str(arena_printf(&scratch, "k%02d", i - (i == 8))),
                                 BYTES("\x00\x02\x54"), &err));
    require(hfile_writer_finish(writer, &err));
    hfile_writer_free(writer);

    uint8_t *version = input.ptr + input.len - VERSION_SIZE;
    memcpy(version - PADDING, version, VERSION_SIZE);
    input.len -= PADDING;
    seed_text(&input);
}

void fuzz_seeds(void) {
    static const char *const formats[] = {"jsonl", "raw", "blocks", "hfile", "plan"};
    struct hfile_options options = hfile_options_default();
    options.codec = CODEC_NONE;
    options.block_size = 64;
    options.split_duplicates = true;
    for (unsigned i = 0; i < 2 * COUNT_OF(formats); i++) {
        options.index_levels = 1 + i % 3;
        options.schema = i < COUNT_OF(formats) ? BYTES(SCHEMA) : BYTES("");
        seed_file(options, formats[i % COUNT_OF(formats)]);
    }
    options.codec = CODEC_SNAPPY; /* It has no checksum, and leaves most bytes as they are. */
    seed_file(options, "jsonl");
}

static struct text padded(struct bytes file) {
    struct text out = {0};
    size_t body = file.len - min_u64(file.len, VERSION_SIZE);
    text_put(&out, bytes_head(file, body));
    if (bytes_ends_with(file, BYTES("\0\0\3")))
        text_put(&out, bytes_of(arena_alloc(&scratch, PADDING, 1), PADDING));
    text_put(&out, bytes_skip(file, body));
    return out;
}

static struct bytes take_raw_record(struct cursor *c) {
    struct bytes start = c->rest;
    uint64_t key_size = cursor_be32(c);
    cursor_take(c, key_size + cursor_be32(c));
    require(!c->overrun);
    return bytes_head(start, start.len - c->rest.len);
}

/* A damaged index may hide records, but a lookup never gives one that a scan does not. */
static void require_within_scan(struct bytes file, struct bytes found) {
    struct text scan = {0};
    if (look_up(file, BYTES("prefix=&format=raw"), &scan)) {
        struct cursor all = cursor_over(text_bytes(&scan));
        for (struct cursor some = cursor_over(found); some.rest.len;)
            for (struct bytes record = take_raw_record(&some);
                 !bytes_equal(take_raw_record(&all), record);)
                continue;
    }
    text_free(&scan);
}

void fuzz_one(struct bytes input) {
    struct bytes query = take_part(&input);
    struct params params = {0};
    require(params_parse_query(&params, &scratch, query, true));
    struct bytes format = bytes_str(params_get(&params, "format"));
    struct text file = padded(input), body = {0}, copy = {0};
    if (look_up(text_bytes(&file), query, &body)) {
        if (bytes_is(format, "jsonl") || bytes_is(format, "plan"))
            require_json_lines(text_bytes(&body));
        else if (bytes_is(format, "raw"))
            require_within_scan(text_bytes(&file), text_bytes(&body));
        else if (bytes_is(format, "hfile"))
            require(look_up(text_bytes(&body), BYTES("prefix=&format=raw"), &copy));
    }
    text_free(&copy);
    text_free(&body);
    text_free(&file);
}
