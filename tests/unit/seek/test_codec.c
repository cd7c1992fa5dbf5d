#include <stdio.h>
#include <stdlib.h>

#include "seek/codec/codec.h"
#include "tests/unit/support/check.h"

static const enum codec all_codecs[] = {CODEC_GZ,  CODEC_NONE,  CODEC_SNAPPY,
                                        CODEC_LZ4, CODEC_BZIP2, CODEC_ZSTD};

/* The buffer has the exact size, so that the sanitizer sees a byte too many. */
static bool decodes_to(enum codec codec, struct bytes stored, struct bytes plain) {
    uint8_t *out = malloc(max_u64(plain.len, 1));
    struct err err = {0};
    bool ok = out && codec_decode(codec, stored, out, plain.len, &err);
    if (ok)
        assert_true(bytes_equal(bytes_of(out, plain.len), plain));
    else
        assert_err(&err, ERR_CORRUPT, codec_name(codec));
    free(out);
    return ok;
}

static void reads_what_hadoop_wrote(void **state) {
    (void)state;
    static const char *const names[] = {"snappy", "lz4", "zstd"};
    static const size_t sizes[] = {0, 1000, MIB};
    struct text plain = {0}, stored = {0};
    read_file(data_path("codec/plain"), &plain);
    for (size_t i = 0; i < COUNT_OF(names) * COUNT_OF(sizes); i++) {
        char name[64];
        size_t size = sizes[i % COUNT_OF(sizes)];
        snprintf(name, sizeof name, "codec/%s_%zu", names[i / COUNT_OF(sizes)], size);
        stored.len = 0;
        read_file(data_path(name), &stored);
        enum codec codec;
        struct err err = {0};
        assert_ok(codec_from_name(bytes_str(names[i / COUNT_OF(sizes)]), &codec, &err), &err);
        assert_true(decodes_to(codec, text_bytes(&stored), bytes_head(text_bytes(&plain), size)));
    }
    text_free(&plain);
    text_free(&stored);
}

static void reads_zstd_in_hbase_framing(void **state) {
    (void)state;
    struct text framed = {0}, chunk = {0};
    struct err err = {0};
    text_be32(&framed, 10);
    for (int i = 0; i < 2; i++) {
        chunk.len = 0;
        assert_ok(codec_encode(CODEC_ZSTD, i ? BYTES("world") : BYTES("hello"), &chunk, &err),
                  &err);
        text_be32(&framed, (uint32_t)chunk.len);
        text_put(&framed, text_bytes(&chunk));
    }
    text_be32(&framed, 0);
    assert_true(decodes_to(CODEC_ZSTD, text_bytes(&framed), BYTES("helloworld")));
    text_free(&framed);
    text_free(&chunk);
}

static void only_the_stated_size_decodes(void **state) {
    (void)state;
    struct text numbers = {0}, stored = {0};
    for (uint64_t i = 0; numbers.len < 300 * KIB; i++)
        text_u64(&numbers, i * i);
    const size_t sizes[] = {0, 1, 1000, numbers.len - 1};
    for (size_t i = 0; i < COUNT_OF(all_codecs) * COUNT_OF(sizes); i++) {
        enum codec codec = all_codecs[i / COUNT_OF(sizes)];
        struct bytes plain = bytes_head(text_bytes(&numbers), sizes[i % COUNT_OF(sizes)]);
        struct err err = {0};
        stored.len = 0;
        assert_ok(codec_encode(codec, plain, &stored, &err), &err);
        assert_true(decodes_to(codec, text_bytes(&stored), plain));
        assert_false(decodes_to(codec, text_bytes(&stored), bytes_of(plain.ptr, plain.len + 1)));
        if (plain.len == 0)
            continue;
        assert_false(decodes_to(codec, text_bytes(&stored), bytes_head(plain, plain.len - 1)));
        assert_false(decodes_to(codec, bytes_of(stored.ptr, stored.len / 2), plain));
    }
    text_free(&numbers);
    text_free(&stored);
}

static void refuses_other_codecs_by_name(void **state) {
    (void)state;
    static const char *const names[] = {[0] = "LZO", [7] = "LZMA", [8] = "BROTLI", [9] = "9"};
    for (size_t id = 0; id < COUNT_OF(names); id++) {
        enum codec codec;
        struct err err = {0};
        assert_int_equal(codec_from_id(id, &codec, &err), !names[id]);
        if (names[id])
            assert_err(&err, ERR_UNSUPPORTED, names[id]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_hadoop_wrote),
        cmocka_unit_test(reads_zstd_in_hbase_framing),
        cmocka_unit_test(only_the_stated_size_decodes),
        cmocka_unit_test(refuses_other_codecs_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
