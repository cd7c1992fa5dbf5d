#include "meter/bill.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"

struct bill *bill_new(void) {
    struct bill *bill = malloc(sizeof *bill);
    if (bill)
        *bill = (struct bill){.references = 1, .object_size = UINT64_MAX};
    return bill;
}

struct bill *bill_new_background(const char *task, const char *bucket, const char *key) {
    struct bill *bill = bill_new();
    if (!bill)
        return NULL;
    bill->op = BACKGROUND_OP;
    bill->tag = task;
    bill->bucket = arena_string(&bill->arena, bytes_str(bucket));
    bill->key = arena_string(&bill->arena, bytes_str(key));
    bill->time = clock_wall();
    bill->status = 200;
    bill->complete = true;
    const uint64_t unique[] = {bill->time, (uintptr_t)bill};
    snprintf(bill->id, sizeof bill->id, "%016" PRIX64, map_hash(bytes_of(unique, sizeof unique)));
    if (!bill->arena.failed)
        return bill;
    bill_release(bill);
    return NULL;
}

bool bill_is_background(const struct bill *bill) {
    return bill->op && strcmp(bill->op, BACKGROUND_OP) == 0;
}

struct bill *bill_retain(struct bill *bill) {
    atomic_fetch_add_explicit(&bill->references, 1, memory_order_relaxed);
    return bill;
}

void bill_release(struct bill *bill) {
    if (!bill || atomic_fetch_sub_explicit(&bill->references, 1, memory_order_acq_rel) > 1)
        return;
    if (bill_is_background(bill))
        bill->duration = max_u64(clock_wall(), bill->time) - bill->time;
    if (bill->settle)
        bill->settle(bill->settle_context, bill);
    array_free(&bill->rounds);
    arena_free(&bill->arena);
    free(bill);
}

void bill_count_call(struct bill *bill, enum call_kind kind, bool is_retry) {
    atomic_fetch_add_explicit(&bill->calls[kind], 1, memory_order_relaxed);
    if (is_retry)
        atomic_fetch_add_explicit(&bill->retries, 1, memory_order_relaxed);
}

void bill_count_bytes(struct bill *bill, uint64_t received) {
    atomic_fetch_add_explicit(&bill->transferred, received, memory_order_relaxed);
}

void bill_count_upload(struct bill *bill, uint64_t size) {
    atomic_fetch_add_explicit(&bill->uploaded, size, memory_order_relaxed);
}

void bill_count_charge(struct bill *bill, enum call_kind kind, enum charge charge) {
    _Atomic uint64_t *calls = charge == CHARGE_FREE ? bill->free_calls : bill->refused_calls;
    if (charge != CHARGE_BILLED)
        atomic_fetch_add_explicit(&calls[kind], 1, memory_order_relaxed);
}

bool is_page_parameter(struct bytes name) {
    return bytes_is(name, "delimiter") || bytes_is(name, "max-keys") || bytes_is(name, "marker") ||
           bytes_is(name, "start-after") || bytes_is(name, "continuation-token");
}

void bill_describe_listing(struct bill *bill, const struct params *query) {
    struct text listing = {0};
    for (size_t i = 0; bill->keeps_rounds && i < query->count; i++) {
        const struct param *param = &query->items[i];
        if (is_page_parameter(param->name))
            text_printf(&listing, "%s%.*s=%.*s", listing.len ? "&" : "", BYTES_ARG(param->name),
                        BYTES_ARG(param->value));
    }
    if (listing.len > 0)
        bill->listing = arena_string(&bill->arena, text_bytes(&listing));
    text_free(&listing);
}

static struct ranges copy_ranges(struct arena *arena, const struct ranges *ranges) {
    struct ranges copy = {0};
    if (ranges->count)
        copy.items = arena_alloc(arena, ranges->count, sizeof *copy.items);
    if (copy.items) {
        memcpy(copy.items, ranges->items, ranges->count * sizeof *copy.items);
        copy.count = ranges->count;
    }
    return copy;
}

static const char *copy_name(struct bill *bill, const char *name, const char *known) {
    return known && strcmp(name, known) == 0 ? known : arena_string(&bill->arena, bytes_str(name));
}

/* A round that finds no memory is left out: the counters do not depend on it. */
void bill_add_round(struct bill *bill, const struct bill_round *round) {
    if (!bill->keeps_rounds)
        return;
    struct bill_round copy = *round;
    copy.bucket = copy_name(bill, round->bucket, bill->bucket);
    copy.key = copy_name(bill, round->key, bill->key);
    copy.wanted = copy_ranges(&bill->arena, &round->wanted);
    copy.missing = copy_ranges(&bill->arena, &round->missing);
    copy.read = copy_ranges(&bill->arena, &round->read);
    if (!bill->arena.failed)
        (void)array_push(&bill->rounds, copy);
}

void bill_discard(struct bill *bill) {
    bill->use = (struct bill_use){0};
    bill->rounds.count = 0;
}

void bill_unselect(struct bill *bill) {
    struct bill_use *use = &bill->use;
    use->ahead += use->fetched;
    use->selected = use->cached = use->disk = use->fetched = 0;
}

struct tally bill_tally(const struct bill *bill) {
    const struct bill_use *use = &bill->use;
    struct tally tally = {
        .bytes_transferred = atomic_load_explicit(&bill->transferred, memory_order_relaxed),
        .bytes_selected = max_u64(use->selected, use->cached + use->fetched),
        .bytes_cached = use->cached,
        .bytes_disk = min_u64(use->disk, use->cached),
        .bytes_uploaded = atomic_load_explicit(&bill->uploaded, memory_order_relaxed),
        .bytes_gap = use->gap,
        .bytes_ahead = use->ahead,
        .bytes_index = use->index,
        .blocks = use->blocks,
        .retries = atomic_load_explicit(&bill->retries, memory_order_relaxed),
    };
    tally.bytes_wasted =
        tally.bytes_transferred - use->fetched - use->gap - use->ahead - use->index;
    for (int kind = 0; kind < CALL_KINDS; kind++) {
        tally.calls_by_kind[kind] = atomic_load_explicit(&bill->calls[kind], memory_order_relaxed);
        tally.free_calls[kind] =
            atomic_load_explicit(&bill->free_calls[kind], memory_order_relaxed);
        tally.refused_calls[kind] =
            atomic_load_explicit(&bill->refused_calls[kind], memory_order_relaxed);
        tally.calls += tally.calls_by_kind[kind];
    }
    return tally;
}
