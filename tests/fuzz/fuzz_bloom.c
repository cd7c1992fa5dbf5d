/* Bloom filters. The input is a type code, then the filter before its Base64. */
#include "base/encode.h"
#include "seek/hfile/bloom.h"
#include "tests/fuzz/support/fuzz.h"

#define ROW "\xff\xff\xff\xff\0\0\0\3\1\0\0\0\x20\xff\x7f\xff\xfe"

void fuzz_seeds(void) {
    seed(BYTES("SIMPLE" PART ROW));
    seed(BYTES("DYNAMIC_V0" PART "\xff\xff\xff\xff\0\0\0\3\1\0\0\0\x20"
               "\0\0\0\x09\0\0\0\1\0\0\0\2" ROW ROW));
}

void fuzz_one(struct bytes input) {
    struct bytes type = take_part(&input);
    struct text base64 = {0};
    text_base64(&base64, input);
    struct err err = {0};
    struct bloom *bloom = bloom_decode(type, text_bytes(&base64), scratch.budget, &err);
    if (outcome(bloom, &err)) {
        require(bloom_may_hold(bloom, type) || bloom->row_count > 0);
        shared_release(&bloom->shared);
    }
    text_free(&base64);
}
