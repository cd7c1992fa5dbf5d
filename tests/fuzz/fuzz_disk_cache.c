/* The files of the disk cache. The input is taken as each kind in turn. */
#include "proxy/disk/format.h"
#include "tests/fuzz/support/fuzz.h"

#include <isa-l/crc64.h>

static const struct disk_id name = {{1, 2, 3}};

void fuzz_seeds(void) {
    struct text file = {0};
    marker_write(&file, name);
    seed_text(&file);

    struct param etag = {.name = BYTES("etag"), .value = BYTES("\"x\"")};
    description_write(&file, name, &(struct description){.size = 5, .headers = {&etag, 1, 1}});
    file.len -= sizeof(uint64_t); /* check_description() adds the checksum. */
    seed_text(&file);

    piece_entry_write(&file, (struct stored_piece){{100, 200}, 1});
    piece_entry_write(&file, (struct stored_piece){{0, 150}, 2});
    seed_text(&file);
}

/* With a checksum that holds, or the rest of the parser would never be reached. */
static void check_description(struct bytes input) {
    struct text file = {0}, again = {0};
    text_put(&file, input);
    uint64_t checksum = crc64_ecma_refl(0, name.raw, sizeof name.raw);
    text_be64(&file, input.len ? crc64_ecma_refl(checksum, input.ptr, input.len) : checksum);
    struct description first, second;
    if (description_read(text_bytes(&file), name, &first, &scratch)) {
        require(!description_read(text_bytes(&file), (struct disk_id){{9}}, &second, &scratch));
        description_write(&again, name, &first);
        require(description_read(text_bytes(&again), name, &second, &scratch));
        require(second.size == first.size && second.headers.count == first.headers.count);
    }
    text_free(&file);
    text_free(&again);
}

static void check_pieces(struct bytes input) {
    const struct range chunk = chunk_range(3, 3 * CHUNK_SIZE + 70000);
    struct stored_pieces pieces = {0};
    require(piece_entries_read(input, chunk, chunk, &pieces));
    for (size_t i = 0; i < pieces.count; i++) {
        struct range range = pieces.items[i].range;
        require(range.start < range.end && range_covers(chunk, range));
        require(i == 0 || pieces.items[i - 1].range.end <= range.start);
    }
    array_free(&pieces);
}

void fuzz_one(struct bytes input) {
    struct disk_id salt;
    marker_read(input, &salt);
    check_description(input);
    check_pieces(input);
}
