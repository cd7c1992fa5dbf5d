/* Which keys are wanted: a union of exact keys, prefixes and ranges, ordered as unsigned bytes.
 * Start with selector_empty(), add to it, then seal it. A sealed selector is only read, so any
 * number of files may share one. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

enum { MAX_KEYS = 1000 * 1000, MAX_KEY_SIZE = 32767 };

/* The keys from `from` up to, but without, `to`. */
struct key_range {
    struct bytes from;
    struct bytes to;
    bool endless; /* There is no `to`. */
};

struct selector {
    struct {
        ARRAY_OF(struct bytes);
    } keys; /* Once sealed: sorted, each once. One that a range covers stays. */
    struct {
        ARRAY_OF(struct key_range);
    } ranges;               /* Once sealed: sorted and apart. Prefixes are among them. */
    struct bytes first_key; /* Once sealed: the exact key that was added first, for messages. */
    struct arena arena;     /* A good place for keys that have no other owner. */
};

/* Selects nothing. `budget` may be NULL. */
static inline struct selector selector_empty(struct budget *budget) {
    return (struct selector){.arena.budget = budget};
}

/* These borrow the bytes, which must outlive the selector. They fail only for lack of memory. */
bool selector_add_key(struct selector *selector, struct bytes key, struct err *err);
bool selector_add_prefix(struct selector *selector, struct bytes prefix, struct err *err);
bool selector_add_range(struct selector *selector, struct key_range range, struct err *err);

void selector_seal(struct selector *selector);
void selector_free(struct selector *selector); /* Leaves it empty and usable. */

/* Sealed, and selects every key. */
const struct selector *selector_everything(void);

/* The rest take a sealed selector. */

static inline bool selector_is_empty(const struct selector *selector) {
    return selector->keys.count == 0 && selector->ranges.count == 0;
}

bool selector_matches(const struct selector *selector, struct bytes key);

/* Whether one range holds every key from `low` to `high`, and no exact key lies among them. */
bool selector_spans(const struct selector *selector, struct bytes low, struct bytes high);

/* The position of `key` in `keys`, or NOT_A_KEY. */
#define NOT_A_KEY SIZE_MAX
size_t selector_find_key(const struct selector *selector, struct bytes key);

/* The same for any `earlier`, but quick if the key comes soon after that position. */
size_t selector_find_key_after(const struct selector *selector, size_t earlier, struct bytes key);

/* Which of a selector's exact keys have been found so far. */
struct key_tally {
    const struct selector *selector;
    bool *is_found; /* For each key. */
    size_t found;
};

static inline bool tally_open(struct key_tally *tally, const struct selector *selector,
                              struct arena *arena, struct err *err) {
    *tally =
        (struct key_tally){selector, arena_alloc(arena, selector->keys.count, sizeof(bool)), 0};
    return arena_ok(arena, err);
}

/* `key` is a position in `keys`. NOT_A_KEY is ignored. */
static inline void tally_mark(struct key_tally *tally, size_t key) {
    if (key == NOT_A_KEY || tally->is_found[key])
        return;
    tally->is_found[key] = true;
    tally->found++;
}

/* Steps through a selector beside an ascending run of keys. Start it zeroed. */
struct selector_walk {
    size_t key;
    size_t range;
    bool on_key; /* The last step landed on keys.items[key] itself. */
};

enum selected {
    SELECTED_HERE,  /* The key is selected. */
    SELECTED_LATER, /* It is not; `*next` is the least key after it that is. */
    SELECTED_NEVER, /* Neither it nor any key after it is. */
};

/* `key` must not be less than the one before it on this walk. */
enum selected selector_step(const struct selector *selector, struct selector_walk *walk,
                            struct bytes key, struct bytes *next);
