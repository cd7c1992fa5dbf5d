#include "audit/findings.h"

#include <math.h>

#include "audit/figures.h"

/* Below these a pattern is ordinary. docs/auditing.md repeats them. */
enum {
    FEWEST_REQUESTS = 10,
    FEWEST_DEAR_REQUESTS = 2, /* If they weigh this much of the whole: */
    LEAST_DEAR_PERCENT = 3,
    FEWEST_LISTINGS_A_MINUTE = 100,
    FEWEST_LOST_BYTES = 64 * KIB,
    LEAST_GAP_PERCENT = 20,
    LEAST_WASTE_PERCENT = 5,
    HEAVY_QUERY_BYTES = 256 * KIB,
    HEAVY_QUERY_FILES = 4,
    MOST_CANDIDATES = 5,
};

const struct prices findings_yardstick = {
    .get_per_1000 = 0.0004, .list_per_1000 = 0.005, .put_per_1000 = 0.005, .per_gb = 0.002};

#define LARGER_FILES "hoodie.parquet.small.file.limit=104857600 and hoodie.clustering.inline=true"

/* Where no flag of keyhole helps, a setting of the reader may, or else only a change of habit. */
static const struct cause_text {
    const char *kind, *title;
    const char *what;   /* Follows the number of requests. */
    const char *remedy; /* For any reader. */
    const char *settings[ENGINES];
} cause_texts[CAUSES] = {
    [CAUSE_ERROR] = {"billed-errors", "Requests fail and are billed", "got a 4xx that S3 bills",
                     .remedy = "Mend the permission, name or condition that fails. The breakdowns "
                               "by status and by requester show who sends them."},
    [CAUSE_ABSENT_FILE] = {"absent-files", "Readers probe for files that do not exist", "got a 404",
                           .remedy = "Take the names from a listing or from the table's metadata "
                                     "instead of guessing them."},
    [CAUSE_FOLDER_PROBE] = {"folder-probes", "Listings only ask whether a folder exists",
                            "listed a key or two, each at the price of a full listing",
                            .remedy = "Open files by name, without checking their folders first."},
    [CAUSE_REPEATED_LISTING] =
        {"repeated-listings", "The same folders are listed again and again",
         "repeated an earlier listing",
         .remedy = "List once, and give the reader the files instead of a folder or a glob."},
    [CAUSE_FIRST_LISTING] = {"folder-walks",
                             "Files are found by listing",
                             "listed a folder or a page for the first time",
                             "Name the files or the partitions that a query needs, or keep them in "
                             "a table format that lists its files.",
                             {[ENGINE_HADOOP] = "hoodie.metadata.enable=true"}},
    [CAUSE_REPEATED_HEAD] = {"repeated-heads", "The same objects get HEAD after HEAD",
                             "asked about an object again",
                             .remedy = "Give the reader the sizes from its listing."},
    [CAUSE_HEAD_BEFORE_GET] = {"head-before-get", "A HEAD comes before the GET",
                               "asked for what the GET after them would have told",
                               .remedy = "Give the reader the sizes from its listing, or let it "
                                         "read the end of the file with a suffix range."},
    [CAUSE_DOWNLOAD] = {"whole-file-downloads",
                        "Metadata files are downloaded whole",
                        "took a whole HFile",
                        "Look keys up with ?key=, or with keyhole's connector for Spark.",
                        {[ENGINE_HADOOP] =
                             "hoodie.metadata.file.cache.max.size.mb=0 (from Hudi 1.2)"}},
    [CAUSE_REPEATED_FOOTER] =
        {"repeated-footers",
         "Footers are read again",
         "read the end of a file again",
         "Keep the reader's process and its open dataset alive between queries.",
         {[ENGINE_DUCKDB] = "SET parquet_metadata_cache = true"}},
    [CAUSE_REPEATED_READ] =
        {"repeated-reads", "The same bytes are read again", "read bytes that had been read before",
         .remedy = "Keep what is read more than once, in the reader or on a local disk."},
    [CAUSE_SMALL_FILE] = {"small-files",
                          "Files are small",
                          "read new bytes of a file under 1 MiB",
                          "Compact them into files of 100 MiB or more.",
                          {[ENGINE_HADOOP] = LARGER_FILES,
                           [ENGINE_DUCKDB] = "SET force_download_threshold = 1048576"}},
    [CAUSE_SPLIT_READ] =
        {"split-reads",
         "Files are read in many pieces",
         "read a further part of a file",
         "Write larger row groups, so that each column is read in fewer pieces.",
         {[ENGINE_HADOOP] = "fs.s3a.readahead.range=4M", [ENGINE_ARROW] = "pre_buffer=True"}},
    [CAUSE_SMALL_WRITE] = {"small-writes",
                           "Many small objects are written",
                           "wrote a marker, a commit or a file under 1 MiB",
                           "No proxy can spare a write. Commit less often, in larger batches.",
                           {[ENGINE_HADOOP] = "fs.s3a.directory.marker.retention=keep (if every "
                                              "reader has Hadoop 3.3.1 or later)"}},
    [CAUSE_COPY] = {"copies",
                    "Objects are copied, as a rename does",
                    "copied an object",
                    "Write each file under its final name.",
                    {[ENGINE_HADOOP] =
                         "fs.s3a.committer.name=magic (with Spark's cloud committer binding)"}},
};

static double weight_of(const struct totals *totals) {
    return totals_usd(totals, &findings_yardstick);
}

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
    if (!finding.overlaps)
        audit->usd_explained += finding.usd;
    if (!array_push(&audit->findings, finding))
        audit->arena.failed = true;
}

static bool is_worth_reporting(const struct audit *audit, enum cause cause) {
    const struct totals *totals = &audit->causes.of[cause].totals;
    if (cause == CAUSE_DOWNLOAD)
        return totals->requests > 0;
    return totals->requests >= FEWEST_REQUESTS ||
           (totals->requests >= FEWEST_DEAR_REQUESTS &&
            100 * weight_of(totals) >= LEAST_DEAR_PERCENT * weight_of(&audit->total));
}

/* The first setup, and so the one that asks least of the operator, that saves at least half of
 * the cost. Failing that, the first that saves a fifth. SETUPS if there is none. */
static enum setup choose_setup(const struct audit *audit, enum cause cause) {
    static const double shares[] = {0.5, 0.2};
    const struct prediction *prediction = &audit->prediction;
    double cost = price(audit, audit->causes.of[cause].totals.tally);
    /* A sole writer has to list the names too, if in fewer calls. */
    bool lists_as_much =
        cause == CAUSE_FIRST_LISTING &&
        audit->causes.of[cause].totals.requests < 4 * prediction_namespace_pages(prediction);
    enum setup end = lists_as_much || sole_writer_obstacle(prediction) ? SETUP_SOLE_WRITER : SETUPS;
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        for (enum setup setup = 0; setup < end; setup++)
            if (price(audit, prediction->savings[setup].of[cause][AT_BEST].tally) >
                shares[i] * cost)
                return setup;
    return SETUPS;
}

static void advise_setup(struct audit *audit, enum cause cause, enum setup setup,
                         struct finding *finding) {
    const char *flags = forecast_flags(&audit->prediction, setup, &audit->arena);
    if (!flags)
        return;
    finding->change = arena_printf(&audit->arena, "keyhole serve%s%s", *flags ? " " : "", flags);
    finding->advice =
        arena_printf(&audit->arena, "Go through keyhole serve%s%s. %s",
                     *flags ? " " : " with its default flags", flags, forecast_conditions[setup]);
    for (enum bound bound = 0; bound < BOUNDS; bound++)
        finding->saves[bound] =
            price(audit, audit->prediction.savings[setup].of[cause][bound].tally);
}

static void advise_reader(struct audit *audit, enum cause cause, struct finding *finding) {
    const struct cause_text *text = &cause_texts[cause];
    const uint64_t *by_engine = audit->causes.of[cause].by_engine;
    enum engine commonest = ENGINE_OTHER;
    for (enum engine engine = 0; engine < ENGINES; engine++)
        commonest = by_engine[engine] > by_engine[commonest] ? engine : commonest;
    const char *setting = text->settings[commonest];
    finding->change = setting ? setting : text->remedy;
    finding->advice =
        !setting ? text->remedy
                 : arena_printf(&audit->arena, "%s In this reader, use %s.", text->remedy, setting);
    finding->saves[AT_BEST] = finding->usd;
}

/* The example is one that the advice applies to. */
static const char *describe_cause(struct audit *audit, enum cause cause, enum setup setup) {
    const struct cause_sum *sum = &audit->causes.of[cause];
    const struct cause_example *example = setup == SETUP_DEFAULT ? &sum->worst_cached : &sum->worst;
    struct text detail = {0};
    text_printf(&detail, "%s request%s %s, such as %.*s", human_count(sum->totals.requests).text,
                plural(sum->totals.requests), cause_texts[cause].what,
                BYTES_ARG(text_bytes(&example->path)));
    if (example->requests > 1)
        text_printf(&detail, ", %s times", human_count(example->requests).text);
    text_putc(&detail, '.');
    if (sum->guessed > 0)
        text_printf(
            &detail,
            " The log has no ranges, so %s of them count for having the length of an earlier read.",
            human_count(sum->guessed).text);
    const char *copy = arena_string(&audit->arena, text_bytes(&detail));
    audit->arena.failed |= detail.failed;
    text_free(&detail);
    return copy;
}

static void find_causes(struct audit *audit) {
    for (enum cause cause = 0; cause < CAUSES; cause++) {
        if (!is_worth_reporting(audit, cause))
            continue;
        enum setup setup = choose_setup(audit, cause);
        struct finding finding = {
            .kind = cause_texts[cause].kind,
            .title = cause_texts[cause].title,
            .detail = describe_cause(audit, cause, setup),
            .usd = totals_usd(&audit->causes.of[cause].totals, &audit->config.prices),
        };
        if (setup < SETUPS)
            advise_setup(audit, cause, setup, &finding);
        else
            advise_reader(audit, cause, &finding);
        report(audit, finding);
    }
}

/* A storm gets the advice of the commonest cause of listings, and that cause's share of saving. */
static void advise_on_storms(struct audit *audit, uint64_t calls, struct finding *finding) {
    enum cause commonest = CAUSE_FOLDER_PROBE;
    for (enum cause cause = commonest; cause <= CAUSE_FIRST_LISTING; cause++)
        if (audit->causes.of[cause].totals.requests > audit->causes.of[commonest].totals.requests)
            commonest = cause;
    const struct totals *listings = &audit->causes.of[commonest].totals;
    enum setup setup = listings->requests > calls / 4 ? choose_setup(audit, commonest) : SETUPS;
    if (setup == SETUPS)
        return;
    advise_setup(audit, commonest, setup, finding);
    for (enum bound bound = 0; bound < BOUNDS; bound++)
        finding->saves[bound] =
            finding->usd * share_of(finding->saves[bound], price(audit, listings->tally));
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
    double usd = price(audit, (struct tally){.calls_by_kind[CALL_LIST] = calls});
    struct finding finding = {
        .kind = "listing-storm",
        .title = "Listings come in storms",
        .detail = detail,
        .advice = "List files from the metadata table (hoodie.metadata.enable=true, "
                  "or ?hudi=files). For table queries, set --timeline-ttl.",
        .change = "hoodie.metadata.enable=true",
        .usd = usd,
        .saves[AT_BEST] = usd,
        .overlaps = true,
    };
    advise_on_storms(audit, calls, &finding);
    report(audit, finding);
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
    finding.overlaps = true;
    report(audit, finding);
}

static void find_lost_bytes(struct audit *audit) {
    const struct replay_scenario *best = scenarios_cheapest(&audit->replay.gaps);
    struct human gap = coalesce_format_gap(&best->rule);
    report_lost_bytes(audit, audit->total.tally.bytes_gap, LEAST_GAP_PERCENT,
                      (struct finding){
                          .kind = "gap-bytes",
                          .title = "Bytes are lost to gaps",
                          .detail = "was read only to join two ranges.",
                          .advice = arena_printf(&audit->arena,
                                                 "A smaller gap trades these bytes for calls. At "
                                                 "your prices the cheapest is --coalesce-gap %s.",
                                                 gap.text),
                          .change = arena_printf(&audit->arena, "--coalesce-gap %s", gap.text),
                          .saves = {fmax(best->saving, 0), fmax(best->saving, 0)},
                      });
    uint64_t wasted = audit->total.tally.bytes_wasted;
    report_lost_bytes(
        audit, wasted, LEAST_WASTE_PERCENT,
        (struct finding){
            .kind = "wasted-bytes",
            .title = "Bytes are fetched and thrown away",
            .detail = "went to failed, losing or abandoned calls.",
            .advice =
                "Look for an origin that fails, and for readers that ask for the rest of a file "
                "and hang up. S3A stops that with fs.s3a.experimental.input.fadvise=random.",
            .change = "fs.s3a.experimental.input.fadvise=random",
            .saves[AT_BEST] = price(audit, (struct tally){.bytes_transferred = wasted}),
        });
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
        const char *change = arena_printf(
            &audit->arena, "keyhole project s3://%.*s --index %.*s --projections STORE",
            BYTES_ARG(table), BYTES_ARG(index));
        if (!change)
            return;
        double usd = price(audit, row->totals.tally);
        struct tally projected = {.calls_by_kind[CALL_GET] = queries,
                                  .bytes_transferred = queries * 8 * KIB};
        report(audit,
               (struct finding){
                   .kind = "projection-candidate",
                   .title = "An index would gain from a projection",
                   .detail = detail,
                   .advice = arena_printf(&audit->arena,
                                          "From a projection a key costs one call of about 8 KiB. "
                                          "Run %s, serve with that STORE, and query with ?hudi=.",
                                          change),
                   .change = change,
                   .usd = usd,
                   .saves[AT_BEST] = fmax(usd - price(audit, projected), 0),
               });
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
    finding.saves[AT_BEST] = finding.usd = totals_usd(&sum, &audit->config.prices);
    finding.overlaps = true;
    report(audit, finding);
}

static void find_degraded_tables(struct audit *audit) {
    report_tables(audit, CLUE_FALLBACKS,
                  (struct finding){.kind = "listing-fallback",
                                   .title = "Table queries fall back to listing",
                                   .change = "hoodie.metadata.enable=true",
                                   .advice = "Enable or repair the metadata table. `keyhole table "
                                             "sync` shows its state."});
    report_tables(audit, CLUE_PROJECTIONS,
                  (struct finding){.kind = "disabled-projection",
                                   .title = "A projection no longer describes its table",
                                   .change = "keyhole project",
                                   .advice = "Build it again with `keyhole project`."});
}

static int dearest_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = (a->usd < b->usd) - (a->usd > b->usd);
    return order ? order : strcmp(a->detail, b->detail);
}

bool findings_collect(struct audit *audit) {
    find_causes(audit);
    find_listing_storms(audit);
    find_lost_bytes(audit);
    find_projection_candidates(audit);
    find_degraded_tables(audit);
    if (audit->arena.failed)
        return false;
    array_sort(&audit->findings, dearest_first);
    return true;
}
