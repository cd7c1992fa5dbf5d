/* The bytes of the disk cache's files, version 1. These functions do no I/O.
 *
 *     format           "keyhole-cache 1 SALT\n"
 *     XX/NAME          an object's description; NAME is a hash of SALT, origin, bucket and key
 *     XX/ID.N          chunk N of the version whose description has this ID
 *
 * A chunk file has each byte of its chunk at its own offset, with holes for those never read. After
 * the chunk's length follows a list of the pieces that are there, each with a checksum. A piece is
 * written before its entry and nothing is overwritten, so a crash needs no repair. */
#pragma once

#include "base/params.h"
#include "base/range.h"
#include "base/text.h"

enum { DISK_FORMAT = 1, ENTRY_SIZE = 16, MAX_ENTRIES = 8192, MAX_DESCRIPTION = 128 * 1024 };

#define CHUNK_SIZE MIB
#define PIECE_SIZE (16 * KIB) /* No piece crosses a multiple of it. */

struct disk_id {
    uint8_t raw[16];
};

enum marker_kind { MARKER_UNREADABLE, MARKER_CURRENT, MARKER_NEWER };

void marker_write(struct text *out, struct disk_id salt);
enum marker_kind marker_read(struct bytes file, struct disk_id *salt);

/* One version of an object. */
struct description {
    struct disk_id id; /* Random, so that the chunks of a forgotten version can never be found. */
    uint64_t size;
    uint64_t confirmed_at;   /* In nanoseconds since 1970; 0 if it must be confirmed again. */
    bool has_estimated_time; /* Its Last-Modified is the Date of the reply to a PUT. */
    struct params headers;
};

/* The checksum also covers `name`, so a file that was moved is no description of its new place. */
void description_write(struct text *out, struct disk_id name,
                       const struct description *description);

/* False if it is damaged, or if `arena`, which gets the headers, fails. */
bool description_read(struct bytes file, struct disk_id name, struct description *description,
                      struct arena *arena);

static inline struct range chunk_range(uint64_t number, uint64_t object_size) {
    return range_overlap((struct range){number * CHUNK_SIZE, (number + 1) * CHUNK_SIZE},
                         (struct range){0, object_size});
}

struct stored_piece {
    struct range range; /* Of the object. */
    uint64_t checksum;
};

struct stored_pieces {
    ARRAY_OF(struct stored_piece);
};

/* It also covers the version and the offset, so no bytes pass for those of another place. */
uint64_t piece_checksum(struct disk_id id, uint64_t offset, struct bytes content);

void piece_entry_write(struct text *out, struct stored_piece piece);

/* Appends, in order, those pieces of a chunk's list that meet `wanted`. It leaves out entries that
 * make no sense or overlap another. False when memory runs out. */
bool piece_entries_read(struct bytes list, struct range chunk, struct range wanted,
                        struct stored_pieces *pieces);
