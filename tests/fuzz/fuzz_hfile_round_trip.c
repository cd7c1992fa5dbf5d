/* A lookup in a sound HFile of any shape finds just what a filter of its records does. The input is
 * three bytes of options and a query, then keys, one a line. */
#include "base/arena_array.h"
#include "base/cursor.h"
#include "seek/hfile/writer.h"
#include "tests/fuzz/support/answers.h"

struct keys {
    ARRAY_OF(struct bytes);
};

void fuzz_seeds(void) {
#define KEYS PART "a\nab\nab\nab\nabc\nabd\nb\nb\xff\nb\xff\xff\nc\nlong key 1\nlong key 2\nz"
    seed(BYTES("\x10\x00\x00key=ab&key=b&key=y" KEYS));
    seed(BYTES("\x01\x03\x01key=ab&prefix=b%FF&prefix=long" KEYS));
    seed(BYTES("\x30\x02\x03key=z&from=abc&to=c" KEYS));
    seed(BYTES("\x01\x00\x05key=abd&key=q&to=ab" KEYS));
}

static struct hfile_options take_options(struct bytes *input) {
    struct cursor c = cursor_over(*input);
    struct hfile_options options = hfile_options_default();
    options.codec = CODEC_NONE;
    options.block_size = 1 + cursor_u8(&c);
    options.index_block_size = 64;
    options.index_levels = cursor_u8(&c) % 5;
    unsigned flags = cursor_u8(&c);
    options.split_duplicates = flags & 1;
    options.whole_index_keys = flags & 2;
    options.bloom_filter = flags == 5; /* Rarely, since a filter is large and slow to write. */
    *input = c.rest;
    return options;
}

static bool is_selected(const struct params *params, struct bytes key) {
    for (size_t i = 0; i < params->count; i++) {
        const struct param *p = &params->items[i];
        if ((bytes_is(p->name, "key") && bytes_equal(key, p->value)) ||
            (bytes_is(p->name, "prefix") && bytes_starts_with(key, p->value)))
            return true;
    }
    const struct param *from = params_find(params, "from"), *to = params_find(params, "to");
    return (from || to) && (!from || bytes_compare(key, from->value) >= 0) &&
           (!to || bytes_compare(key, to->value) < 0);
}

static int compare_keys(const void *a, const void *b) {
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}

/* Each value is its record's position, so that equal keys can be told apart. */
static bool write_file(struct hfile_options options, const struct keys *keys,
                       const struct params *params, struct text *file, struct text *expected) {
    struct err err = {0};
    struct hfile_writer *writer = hfile_writer_new(&options, sink_to_text(file), &err);
    bool ok = writer != NULL;
    for (size_t i = 0; ok && i < keys->count; i++) {
        struct bytes key = keys->items[i], value = bytes_of(&i, sizeof i);
        ok = hfile_writer_add(writer, key, value, &err);
        if (is_selected(params, key)) {
            text_be32(expected, (uint32_t)key.len);
            text_be32(expected, (uint32_t)value.len);
            text_put(expected, key);
            text_put(expected, value);
        }
    }
    ok = ok && hfile_writer_finish(writer, &err);
    hfile_writer_free(writer);
    return outcome(ok, &err);
}

void fuzz_one(struct bytes input) {
    struct hfile_options options = take_options(&input);
    struct bytes query = bytes_str(arena_printf(&scratch, "format=raw&%s", take_string(&input)));
    struct params params = {0};
    require(params_parse_query(&params, &scratch, query, true));
    if (params_find(&params, "key64") || params_find(&params, "prefix64"))
        return;
    struct keys keys = {0};
    while (input.len)
        require(arena_push(&scratch, &keys, bytes_split(&input, '\n')));
    array_sort(&keys, compare_keys);

    struct text file = {0}, expected = {0}, found = {0};
    if (write_file(options, &keys, &params, &file, &expected)) {
        if (look_up(text_bytes(&file), query, &found))
            require(bytes_equal(text_bytes(&found), text_bytes(&expected)));
        else /* Then the query was at fault, not the file. */
            require(look_up(text_bytes(&file), BYTES("prefix="), &found));
    }
    text_free(&found);
    text_free(&expected);
    text_free(&file);
}
