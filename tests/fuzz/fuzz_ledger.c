/* A ledger, plain or compressed, from its bytes to the audit's reports. */
#include "seek/codec/codec.h"
#include "tests/fuzz/support/audits.h"

#define INDEX "t/.hoodie/metadata/files/x.hfile"
#define LINE(time, fields)                                                                         \
    "{\"v\":1,\"time\":\"2025-01-01T" time "Z\",\"id\":\"1\",\"remote\":\"[::1]:5\","              \
    "\"bucket\":\"b\",\"status\":200,\"ms\":1.5,\"gap\":\"1MiB\",\"max_span\":9999,"               \
    "\"cache_size\":4096," fields "}\n"
#define LOOKUP                                                                                     \
    LINE("00:00:01.250",                                                                           \
         "\"op\":\"Lookup\",\"key\":\"" INDEX "\",\"tag\":\"<script>\\u001b\",\"calls\":2,"        \
         "\"calls_get\":2,\"bytes_transferred\":300,\"bytes_selected\":30,\"bytes_gap\":170,"      \
         "\"bytes_index\":100,\"bytes_sent\":9,\"object_size\":1000,\"rounds\":["                  \
         "{\"why\":\"index\",\"cacheable\":true,\"wanted\":[[900,100]],\"read\":[[900,100]]},"     \
         "{\"why\":\"data\",\"planned\":true,\"size\":1000,\"wanted\":[[0,10],[180,20]],"          \
         "\"missing\":[[0,10],[180,20]],\"read\":[[0,200]]}]")
#define TABLE                                                                                      \
    LINE("09:30:00", "\"op\":\"Table\",\"key\":\"t\",\"client\":\"\\ud83d\\ude00\",\"calls\":1,"   \
                     "\"calls_list\":1,\"source\":\"listing\",\"projection\":\"disabled\","        \
                     "\"observe\":false,\"later\":{\"a\":[null,\"]}\"]}")

void fuzz_seeds(void) {
    seed(BYTES(LOOKUP));
    seed(BYTES(LOOKUP TABLE LOOKUP));
    static const enum codec codecs[] = {CODEC_GZ, CODEC_ZSTD};
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct err err = {0};
        struct text packed = {0};
        require(codec_encode(codecs[i], BYTES(TABLE), &packed, &err));
        seed_text(&packed);
    }
}

void fuzz_one(struct bytes input) {
    audit_source(input);
}
