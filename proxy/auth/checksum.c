#include "proxy/auth/checksum.h"

#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <pthread.h>

#include "base/cursor.h"
#include "base/escape.h"

struct algorithm {
    const char *header;
    size_t size;
    uint64_t (*crc)(uint64_t so_far, struct bytes content); /* One of these two. */
    const EVP_MD *(*digest)(void);
};

struct checksum {
    const struct algorithm *algorithm;
    uint64_t crc;
    EVP_MD_CTX *hasher;
    char value[2 * EVP_MAX_MD_SIZE];
};

static uint64_t add_crc32(uint64_t so_far, struct bytes content) {
    return crc32_gzip_refl((uint32_t)so_far, content.ptr, content.len);
}

static uint64_t add_crc32c(uint64_t so_far, struct bytes content) {
    uint32_t crc = ~(uint32_t)so_far;
    for (; content.len; content = bytes_skip(content, GIB)) /* ISA-L takes an int. */
        crc = crc32_iscsi((uint8_t *)content.ptr, (int)min_u64(content.len, GIB), crc);
    return ~crc;
}

/* ISA-L has this polynomial only from 2.31. Table k advances a byte through k further zero bytes,
 * which lets one step take eight. */
static uint64_t nvme_tables[8][256];

static void fill_nvme_tables(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (unsigned bit = 1; bit <= 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x9a6c9329ac4bc9b5 : 0);
            if (bit % 8 == 0)
                nvme_tables[bit / 8 - 1][byte] = crc;
        }
    }
}

static uint64_t add_crc64_nvme(uint64_t so_far, struct bytes content) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_nvme_tables);
    uint64_t crc = ~so_far;
    struct cursor cursor = cursor_over(content);
    while (cursor.rest.len >= 8) {
        uint64_t word = crc ^ cursor_le64(&cursor);
        crc = 0;
        for (unsigned i = 0; i < 8; i++)
            crc ^= nvme_tables[7 - i][word >> 8 * i & 0xff];
    }
    while (cursor.rest.len)
        crc = crc >> 8 ^ nvme_tables[0][(crc ^ cursor_u8(&cursor)) & 0xff];
    return ~crc;
}

static const struct algorithm algorithms[] = {
    {"x-amz-checksum-crc32", 4, .crc = add_crc32},
    {"x-amz-checksum-crc32c", 4, .crc = add_crc32c},
    {"x-amz-checksum-crc64nvme", 8, .crc = add_crc64_nvme},
    {"x-amz-checksum-md5", 16, .digest = EVP_md5},
    {"x-amz-checksum-sha1", 20, .digest = EVP_sha1},
    {"x-amz-checksum-sha256", 32, .digest = EVP_sha256},
    {"x-amz-checksum-sha512", 64, .digest = EVP_sha512},
};

static const struct algorithm *find_algorithm(struct bytes header, struct err *err) {
    for (size_t i = 0; i < COUNT_OF(algorithms); i++)
        if (bytes_is_nocase(header, algorithms[i].header))
            return &algorithms[i];
    err_record_s3(err, ERR_INVALID, 400, "InvalidRequest",
                  "the trailer %s is not a checksum that keyhole knows: use CRC32, CRC32C, "
                  "CRC64NVME, SHA1 or SHA256",
                  quoted(header).text);
    return NULL;
}

static bool hash_failed(struct err *err) {
    return err_set(err, ERR_MEMORY, "OpenSSL could not compute a checksum");
}

struct checksum *checksum_new(struct bytes header, struct err *err) {
    const struct algorithm *algorithm = find_algorithm(header, err);
    if (!algorithm)
        return NULL;
    struct checksum *checksum = calloc(1, sizeof *checksum);
    if (checksum) {
        checksum->algorithm = algorithm;
        if (algorithm->crc || ((checksum->hasher = EVP_MD_CTX_new()) &&
                               EVP_DigestInit_ex2(checksum->hasher, algorithm->digest(), NULL)))
            return checksum;
    }
    checksum_free(checksum);
    hash_failed(err);
    return NULL;
}

void checksum_free(struct checksum *checksum) {
    if (checksum)
        EVP_MD_CTX_free(checksum->hasher);
    free(checksum);
}

bool checksum_add(struct checksum *checksum, struct bytes content, struct err *err) {
    if (checksum->hasher)
        return EVP_DigestUpdate(checksum->hasher, content.ptr, content.len) || hash_failed(err);
    checksum->crc = checksum->algorithm->crc(checksum->crc, content);
    return true;
}

bool checksum_finish(struct checksum *checksum, struct err *err) {
    uint8_t raw[EVP_MAX_MD_SIZE];
    size_t size = checksum->algorithm->size;
    if (checksum->hasher && !EVP_DigestFinal_ex(checksum->hasher, raw, NULL))
        return hash_failed(err);
    for (size_t i = 0; !checksum->hasher && i < size; i++)
        raw[i] = (uint8_t)(checksum->crc >> 8 * (size - 1 - i));
    EVP_EncodeBlock((uint8_t *)checksum->value, raw, (int)size);
    return true;
}

const char *checksum_header(const struct checksum *checksum) {
    return checksum->algorithm->header;
}

const char *checksum_value(const struct checksum *checksum) {
    return checksum->value;
}

size_t checksum_value_length(const struct checksum *checksum) {
    return (checksum->algorithm->size + 2) / 3 * 4;
}
