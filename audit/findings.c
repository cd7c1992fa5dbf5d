#include "audit/findings.h"

#include "audit/figures.h"

/* Below these a pattern is ordinary. docs/auditing.md repeats them. */
enum {
    FEWEST_REPEATED_HEADS = 10,
    FEWEST_LISTINGS_A_MINUTE = 100,
    FEWEST_LOST_BYTES = 64 * KIB,
    LEAST_GAP_PERCENT = 20,
    LEAST_WASTE_PERCENT = 5,
    HEAVY_QUERY_BYTES = 256 * KIB,
    HEAVY_QUERY_FILES = 4,
    MOST_CANDIDATES = 5,
};

static double price(const struct audit *audit, struct tally tally) {
    return totals_usd(&(struct totals){.tally = tally}, &audit->config.prices);
}

static struct totals sum_of(const struct breakdown *breakdown) {
    struct totals sum = {0};
    for (size_t i = 0; i < breakdown->rows.count; i++)
        totals_add(&sum, &breakdown->rows.items[i]->totals);
    return sum;
}

static void report(struct audit *audit, struct finding finding) {
    if (!array_push(&audit->findings, finding))
        audit->arena.failed = true;
}

static void find_downloads(struct audit *audit) {
    const struct breakdown *files = &audit->clues[CLUE_DOWNLOADS];
    if (files->rows.count == 0)
        return;
    struct totals sum = sum_of(files);
    const char *detail =
        arena_printf(&audit->arena, "%s GET%s took a whole HFile, %s in all. The dearest is %.*s.",
                     human_count(sum.requests).text, plural(sum.requests),
                     human_size(sum.bytes_sent).text, BYTES_ARG(files->rows.items[0]->name));
    report(audit,
           (struct finding){
               "whole-file-downloads", "Metadata files are downloaded whole", detail,
               "Look keys up with ?key=, or let keyhole's cache serve the repeats. Hudi's "
               "Java reader downloads any file under hoodie.metadata.file.cache.max.size.mb.",
               totals_usd(&sum, &audit->config.prices)});
}

static uint64_t heads_of(const struct breakdown_row *row) {
    return row->totals.tally.calls_by_kind[CALL_HEAD];
}

static void find_repeated_heads(struct audit *audit) {
    const struct breakdown *objects = &audit->by[BY_OBJECT];
    const struct breakdown_row *worst = NULL;
    uint64_t repeats = 0;
    for (size_t i = 0; i < objects->rows.count; i++) {
        const struct breakdown_row *row = objects->rows.items[i];
        if (row_is_others(row) || heads_of(row) < 2)
            continue;
        repeats += heads_of(row) - 1;
        worst = worst && heads_of(worst) >= heads_of(row) ? worst : row;
    }
    if (!worst || repeats < FEWEST_REPEATED_HEADS)
        return;
    const char *detail = arena_printf(
        &audit->arena, "%s HEADs asked about an object again. %.*s was asked about %s times.",
        human_count(repeats).text, BYTES_ARG(worst->name), human_count(heads_of(worst)).text);
    report(audit,
           (struct finding){"repeated-heads", "The same objects get HEAD after HEAD", detail,
                            "Give the reader the sizes from its listing, or name objects "
                            "that never change in --cache-pattern.",
                            price(audit, (struct tally){.calls_by_kind[CALL_HEAD] = repeats})});
}

static void find_listing_storms(struct audit *audit) {
    const struct breakdown *minutes = &audit->clues[CLUE_LISTINGS];
    uint64_t count = 0, calls = 0, peak = 0, peak_time = 0;
    for (size_t i = 0; i < minutes->rows.count; i++) {
        const struct breakdown_row *row = minutes->rows.items[i];
        uint64_t listings = row->totals.tally.calls;
        if (row_is_others(row) || listings < FEWEST_LISTINGS_A_MINUTE)
            continue;
        count++;
        calls += listings;
        if (listings > peak)
            memcpy(&peak_time, row->name.ptr, sizeof peak_time);
        peak = max_u64(peak, listings);
    }
    if (count == 0)
        return;
    const char *detail =
        arena_printf(&audit->arena, "%s LIST calls came in %s busy minute%s, at most %s at %.16sZ.",
                     human_count(calls).text, human_count(count).text, plural(count),
                     human_count(peak).text, format_iso_time(peak_time).text);
    report(audit,
           (struct finding){"listing-storm", "Listings come in storms", detail,
                            "List files from the metadata table (hoodie.metadata.enable, or "
                            "?hudi=files). For table queries, set --timeline-ttl.",
                            price(audit, (struct tally){.calls_by_kind[CALL_LIST] = calls})});
}

static void report_lost_bytes(struct audit *audit, uint64_t lost, uint64_t least_percent,
                              struct finding finding) {
    uint64_t all = audit->total.tally.bytes_transferred - audit->total.bytes_logged;
    if (lost < FEWEST_LOST_BYTES || lost < all / 100 * least_percent)
        return;
    finding.detail =
        arena_printf(&audit->arena, "%s, or %s of the transfer, %s", human_size(lost).text,
                     human_share(lost, all).text, finding.detail);
    finding.usd = price(audit, (struct tally){.bytes_transferred = lost});
    report(audit, finding);
}

static void find_lost_bytes(struct audit *audit) {
    report_lost_bytes(audit, audit->total.tally.bytes_gap, LEAST_GAP_PERCENT,
                      (struct finding){"gap-bytes", "Bytes are lost to gaps",
                                       "was read only to join two ranges.",
                                       "A smaller --coalesce-gap trades these bytes for calls. The "
                                       "replay shows whether that pays at your prices.",
                                       0});
    report_lost_bytes(audit, audit->total.tally.bytes_wasted, LEAST_WASTE_PERCENT,
                      (struct finding){"wasted-bytes", "Bytes are fetched and thrown away",
                                       "went to failed, losing or abandoned calls.",
                                       "Look for readers that ask for the rest of a file and hang "
                                       "up (S3A's sequential mode), and for an origin that fails.",
                                       0});
}

static void find_projection_candidates(struct audit *audit) {
    const struct breakdown *indexes = &audit->clues[CLUE_QUERIES];
    for (size_t i = 0, found = 0; i < indexes->rows.count && found < MOST_CANDIDATES; i++) {
        const struct breakdown_row *row = indexes->rows.items[i];
        uint64_t queries = max_u64(row->totals.requests, 1), files = row->totals.tally.blocks;
        uint64_t bytes = row->totals.tally.bytes_transferred / queries;
        if (row_is_others(row) ||
            (bytes < HEAVY_QUERY_BYTES && files / queries < HEAVY_QUERY_FILES))
            continue;
        found++;
        struct bytes table = object_place_of(row->name).table;
        struct bytes index = bytes_skip(row->name, bytes_find_last(row->name, BYTES("/")) + 1);
        const char *detail = arena_printf(
            &audit->arena, "Each query of %.*s read %s from %.1f files on average, over %s %s.",
            BYTES_ARG(index), human_size(bytes).text, (double)files / (double)queries,
            human_count(queries).text, queries == 1 ? "query" : "queries");
        const char *advice = arena_printf(
            &audit->arena,
            "From a projection a key costs one call of about 8 KiB. Run keyhole project s3://%.*s "
            "--index %.*s --projections STORE, serve with that STORE, and query with ?hudi=.",
            BYTES_ARG(table), BYTES_ARG(index));
        report(audit,
               (struct finding){"projection-candidate", "An index would gain from a projection",
                                detail, advice, row->usd});
    }
}

static void report_tables(struct audit *audit, enum clue clue, struct finding finding) {
    const struct breakdown *tables = &audit->clues[clue];
    if (tables->rows.count == 0)
        return;
    struct totals sum = sum_of(tables);
    finding.detail =
        arena_printf(&audit->arena, "This affected %s request%s. The dearest table is %.*s.",
                     human_count(sum.requests).text, plural(sum.requests),
                     BYTES_ARG(tables->rows.items[0]->name));
    finding.usd = totals_usd(&sum, &audit->config.prices);
    report(audit, finding);
}

static void find_degraded_tables(struct audit *audit) {
    report_tables(audit, CLUE_FALLBACKS,
                  (struct finding){.kind = "listing-fallback",
                                   .title = "Table queries fall back to listing",
                                   .advice = "Enable or repair the metadata table. `keyhole table "
                                             "sync` shows its state."});
    report_tables(audit, CLUE_PROJECTIONS,
                  (struct finding){.kind = "disabled-projection",
                                   .title = "A projection no longer describes its table",
                                   .advice = "Build it again with `keyhole project`."});
}

static int dearest_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = (a->usd < b->usd) - (a->usd > b->usd);
    return order ? order : strcmp(a->detail, b->detail);
}

bool findings_collect(struct audit *audit) {
    find_downloads(audit);
    find_repeated_heads(audit);
    find_listing_storms(audit);
    find_lost_bytes(audit);
    find_projection_candidates(audit);
    find_degraded_tables(audit);
    if (audit->arena.failed)
        return false;
    array_sort(&audit->findings, dearest_first);
    return true;
}
