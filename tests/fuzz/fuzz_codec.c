/* The framings of compressed blocks. The input is a codec, a decoded size and the stored bytes. */
#include "base/cursor.h"
#include "seek/codec/codec.h"
#include "tests/fuzz/support/fuzz.h"

static const enum codec codecs[] = {CODEC_GZ,  CODEC_NONE,  CODEC_SNAPPY,
                                    CODEC_LZ4, CODEC_BZIP2, CODEC_ZSTD};

void fuzz_seeds(void) {
    struct bytes plain = BYTES("a block, a block, and then another block, a block, a block");
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct err err = {0};
        struct text input = {0};
        text_putc(&input, (int)i);
        text_be16(&input, (uint16_t)plain.len);
        require(codec_encode(codecs[i], plain, &input, &err));
        seed_text(&input);
    }
}

void fuzz_one(struct bytes input) {
    struct cursor c = cursor_over(input);
    enum codec codec = codecs[cursor_u8(&c) % COUNT_OF(codecs)];
    size_t size = cursor_be16(&c);
    uint8_t *first = arena_alloc(&scratch, size, 1), *second = arena_alloc(&scratch, size, 1);
    struct err err = {0};
    if (c.overrun || !outcome(codec_decode(codec, c.rest, first, size, &err), &err))
        return;
    /* No byte of the output is left as it was found. */
    memset(second, 0xff, size);
    require(codec_decode(codec, c.rest, second, size, &err));
    require(memcmp(first, second, size) == 0);
}
