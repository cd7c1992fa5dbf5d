/* What the audit remembers of each object and listing, to tell a repeat from a first time and to
 * predict what a cache would hold. Memory is bounded: the names used longest ago are forgotten.
 * Start it with history_init(). */
#pragma once

#include "audit/logs/record.h"
#include "base/list.h"
#include "base/map.h"

/* The ways to run keyhole that the audit simulates. */
enum setup { SETUP_DEFAULT, SETUP_DISK, SETUP_STALENESS, SETUP_SOLE_WRITER, SETUPS };

/* Where a log leaves open whether a read repeats an earlier one, both cases are simulated. */
enum bound { AT_WORST, AT_BEST, BOUNDS };

/* What each setup would spare the origin of one request. */
enum relief { SPARES_NOTHING, SPARES_BYTES, SPARES_CALL };
struct reliefs {
    uint8_t of[SETUPS][BOUNDS];
};

/* What one simulated proxy knows of a name. Times are 0 until they happen. */
struct simulated_copy {
    uint64_t confirmed_at; /* When the origin last vouched for it, be it in a listing. */
    uint64_t read_at;      /* When it last did so by answering a read or a write. */
    uint64_t admitted;     /* The bytes that the cache had taken in when this was last used. */
    uint64_t evicted;      /* Bytes of it that must be read again before it can hit. */
};

/* Why a request was sent. Each has at most one cause, so that the findings' dollars add up. */
enum cause {
    CAUSE_ERROR,
    CAUSE_ABSENT_FILE,
    CAUSE_FOLDER_PROBE,
    CAUSE_REPEATED_LISTING,
    CAUSE_FIRST_LISTING,
    CAUSE_REPEATED_HEAD,
    CAUSE_HEAD_BEFORE_GET,
    CAUSE_DOWNLOAD,
    CAUSE_REPEATED_FOOTER,
    CAUSE_REPEATED_READ,
    CAUSE_SMALL_FILE,
    CAUSE_SPLIT_READ,
    CAUSE_SMALL_WRITE,
    CAUSE_COPY,
    CAUSES,
    NO_CAUSE = CAUSES
};

enum { RECENT_LENGTHS = 8 };

struct past {
    struct link use;   /* In the history's list. */
    struct bytes name; /* bucket/key, with more after a NUL for a listing. */
    uint32_t requests[CAUSES];

    /* The rest is cleared when the object is written. */
    uint64_t size; /* UINT64_MAX if unknown. For a listing, that of its last answer. */
    uint64_t reads, bytes_read, bytes_read_again;
    struct ranges read, read_again;   /* As far as ranges are known. Those that touch are joined. */
    uint64_t lengths[RECENT_LENGTHS]; /* Of the last reads whose ranges are not. */
    uint64_t listed_at;               /* For a folder. */
    /* A folder was written to, since its last listing, in a way whose reply lacks the new key's
     * size, ETag or exact time. */
    bool has_unsettled_key;
    bool was_written, has_had_head;
    bool awaits_folder_probe;    /* It was just found absent. */
    bool awaits_get;             /* It just had its first HEAD, */
    struct reliefs head_reliefs; /* which would have fared so. */
    struct simulated_copy copies[SETUPS][BOUNDS];
};

enum { MOST_FILES_SHOWN = 100 };

struct history {
    struct map by_name;
    struct link by_use; /* The oldest first. */
    size_t ranges;      /* The capacity of all lists of ranges. */
    uint64_t forgotten;
    struct text name; /* Scratch. */

    /* The files that were read again most, or else read most. In that order after
     * history_finish(), and until then only those that the history has dropped. */
    struct past *files[MOST_FILES_SHOWN];
    size_t file_count;
};

void history_init(struct history *history);
void history_free(struct history *history);

/* Both add a name that is new, and are NULL when memory runs out. A listing's `page` is as in the
 * record. What they return lasts until history_trim(). */
struct past *history_of_object(struct history *history, struct bytes path);
struct past *history_of_listing(struct history *history, struct bytes path, uint64_t page);

struct past *history_find(const struct history *history, struct bytes path); /* Or NULL. */

/* Notes a read, of `length` bytes somewhere if `range` is empty. False when memory runs out. */
bool history_add_read(struct history *history, struct past *past, struct range range,
                      uint64_t length);
void history_add_write(struct history *history, struct past *past);

/* Whether a read of unknown range has the length of a recent one, and so probably its range. */
bool past_has_length(const struct past *past, uint64_t length);

void history_trim(struct history *history); /* Between requests. */
void history_finish(struct history *history);
