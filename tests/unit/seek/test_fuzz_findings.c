/* What the fuzz targets have found in seek/, each in its smallest form. */
#include "proxy/query/lookup.h"
#include "seek/hfile/writer.h"
#include "tests/unit/support/sample_table.h"

/* Looks up in a file whose keys are the letters a to h, each in a block of its own. */
static void assert_finds(unsigned index_levels, const char *query, const char *keys) {
    struct err err = {0};
    struct text file = {0}, body = {0}, expected = {0};
    struct hfile_options options = hfile_options_default();
    options.block_size = 1;
    options.index_block_size = 64;
    options.index_levels = index_levels;
    struct hfile_writer *writer = hfile_writer_new(&options, sink_to_text(&file), &err);
    for (const char *key = "abcdefgh"; *key; key++)
        assert_ok(hfile_writer_add(writer, bytes_of(key, 1), BYTES("v"), &err), &err);
    assert_ok(hfile_writer_finish(writer, &err), &err);
    hfile_writer_free(writer);
    struct memory_store *memory = memory_store_new();
    memory_store_put(memory, MEMORY_BUCKET, "f", text_bytes(&file));

    struct arena arena = {0};
    struct params params = {0};
    assert_true(params_parse_query(&params, &arena, bytes_str(query), true));
    struct question question = {.bucket = MEMORY_BUCKET, .key = "f", .params = &params};
    struct answer *answer = lookup_start(&memory->store, &question, &err);
    assert_ok(answer, &err);
    while (answer_next(answer, &body, &err) == STEP_MORE)
        continue;
    for (; *keys; keys++)
        text_printf(&expected, "{\"key\":\"%c\",\"value\":\"v\"}\n", *keys);
    assert_string_equal(text_str(&body), text_str(&expected));

    answer_free(answer);
    memory_store_free(memory);
    arena_free(&arena);
    text_free(&expected);
    text_free(&body);
    text_free(&file);
}

static void a_later_key_does_not_hide_a_range(void **state) {
    (void)state;
    for (unsigned levels = 1; levels <= 3; levels++) {
        assert_finds(levels, "from=b&to=f&key=h", "bcdeh");
        assert_finds(levels, "from=b&to=f&key=z", "bcde");
        assert_finds(levels, "prefix=c&key=z", "c");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_key_does_not_hide_a_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
