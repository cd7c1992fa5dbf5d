#include "audit/report/content.h"

#include <math.h>

#include "audit/figures.h"
#include "base/units.h"

static const char *or_empty(const char *sentence) {
    return sentence ? sentence : "";
}

#define say(arena, ...) or_empty(arena_printf((arena), __VA_ARGS__))

const char *say_period(const struct audit *audit, struct arena *arena) {
    const struct series *series = &audit->series;
    uint64_t requests = audit->total.requests;
    if (requests == 0)
        return audit->records_outside ? "No requests in that period." : "No requests.";
    uint64_t others = audit->reader.other_entries;
    const char *left_out =
        others == 0 ? ""
                    : say(arena, " Entries that are no requests to the store were left out: %s.",
                          human_count(others).text);
    return say(
        arena, "%s request%s from %.19sZ to %.19sZ (%s).%s", human_count(requests).text,
        plural(requests), format_iso_time(series->first).text, format_iso_time(series->last).text,
        human_seconds((double)(series->last - series->first) / (double)SECOND).text, left_out);
}

double per_month(const struct audit *audit, double usd) {
    return audit->usd > 0 ? usd * audit->usd_per_month / audit->usd : audit->usd_per_month;
}

const char *say_between(struct human low, struct human high, struct arena *arena) {
    return strcmp(low.text, high.text) == 0 ? say(arena, "%s", low.text)
                                            : say(arena, "%s to %s", low.text, high.text);
}

/* By the month, where the period allows it. */
static const char *say_amounts(const struct audit *audit, double low, double high,
                               struct arena *arena) {
    if (isnan(audit->usd_per_month))
        return say_between(human_usd(low), human_usd(high), arena);
    return say(
        arena, "%s a month",
        say_between(human_usd(per_month(audit, low)), human_usd(per_month(audit, high)), arena));
}

const char *say_explained(const struct audit *audit, struct arena *arena) {
    return say(arena, "These explain %.0f%% of the cost.",
               100 * share_of(audit->usd_explained, audit->usd));
}

const char *say_finding_cost(const struct audit *audit, const struct finding *finding,
                             struct arena *arena) {
    return say(arena, "%s, %.0f%%%s", say_amounts(audit, finding->usd, finding->usd, arena),
               100 * share_of(finding->usd, audit->usd),
               finding->overlaps ? ", which other findings may count too" : "");
}

const char *say_finding_saving(const struct audit *audit, const struct finding *finding,
                               struct arena *arena) {
    double least = finding->saves[AT_WORST], most = finding->saves[AT_BEST];
    if (most <= 0)
        return "At these prices that saves nothing.";
    return say(arena, "That saves %s%s.", least > 0 ? "" : "up to ",
               say_amounts(audit, least > 0 ? least : most, most, arena));
}

bool forecast_applies(const struct audit *audit, size_t setup) {
    return setup != SETUP_CONNECTOR || audit->prediction.metadata_reads > 0;
}

bool forecast_is_bounded(const struct forecast *forecast) {
    const struct tally *worst = &forecast->totals[AT_WORST].tally,
                       *best = &forecast->totals[AT_BEST].tally;
    return worst->calls != best->calls || worst->bytes_transferred != best->bytes_transferred;
}

static const char *say_forecast_limits(const struct audit *audit, struct arena *arena) {
    const char *obstacle = sole_writer_obstacle(&audit->prediction);
    bool has_bounds = false;
    for (enum setup setup = 0; setup < SETUPS; setup++)
        has_bounds |= forecast_is_bounded(&audit->prediction.forecasts[setup]);
    return say(
        arena, "%s%s%s%s",
        has_bounds ? " Two figures are bounds: a log has no ranges, so a further read of a file "
                     "may or may not repeat an earlier one."
                   : "",
        forecast_applies(audit, SETUP_CONNECTOR) ? " The connector's are bounds that assume a few "
                                                   "keys for each file, since no log has the keys."
                                                 : "",
        obstacle ? say(arena, " %s", obstacle) : "",
        audit->history.forgotten > 0
            ? " There were more names than the audit remembers, so repeats far apart were missed."
            : "");
}

const char *say_forecast(const struct audit *audit, struct arena *arena) {
    const struct prediction *prediction = &audit->prediction;
    const char *limits = say_forecast_limits(audit, arena);
    size_t best = SETUP_DEFAULT;
    for (size_t setup = 0; setup < SETUPS; setup++) {
        bool is_safe = setup != SETUP_SOLE_WRITER || !sole_writer_obstacle(prediction);
        /* A setup that asks more of the operator has to save more than a trifle. */
        if (is_safe && prediction->forecasts[setup].usd[AT_BEST] <
                           prediction->forecasts[best].usd[AT_BEST] - audit->usd / 50)
            best = setup;
    }
    const double *usd = prediction->forecasts[best].usd;
    if (audit->usd - usd[AT_BEST] <= audit->usd / 200)
        return say(arena, "keyhole's cache would save nothing on this traffic.%s", limits);
    const char *flags = or_empty(forecast_flags(prediction, best, arena));
    return say(arena, "With %s, keyhole would save %s. %s%s", *flags ? flags : "its default flags",
               say_amounts(audit, audit->usd - usd[AT_WORST], audit->usd - usd[AT_BEST], arena),
               forecast_conditions[best], limits);
}

const char *gap_flag(const struct replay_scenario *scenario, struct arena *arena) {
    return say(arena, "--coalesce-gap %s", coalesce_format_gap(&scenario->rule).text);
}

const char *cache_flag(const struct replay_scenario *scenario, struct arena *arena) {
    return say(arena, "--cache-size %s", exact_size(scenario->cache_size).text);
}

static const char *say_saving(const struct audit *audit, const struct replay_scenario *best,
                              const char *flag, struct arena *arena) {
    if (best->saving <= 0 || audit->usd <= 0)
        return say(arena, "Nothing tried is cheaper than what ran. The best is %s.", flag);
    double share = best->saving / audit->usd;
    const char *monthly =
        isnan(audit->usd_per_month)
            ? ""
            : say(arena, ", or %s a month", human_usd(share * audit->usd_per_month).text);
    return say(arena, "Use %s to save %s (%.*f%%)%s.", flag, human_usd(best->saving).text,
               share < 0.1, 100 * share, monthly);
}

const char *say_gap_advice(const struct audit *audit, struct arena *arena) {
    const struct replay_scenario *cheapest = scenarios_cheapest(&audit->replay.gaps);
    const struct replay_scenario *fastest = scenarios_fastest(&audit->replay.gaps);
    const char *saving = say_saving(audit, cheapest, gap_flag(cheapest, arena), arena);
    if (fastest->seconds >= 0.95 * cheapest->seconds)
        return saving;
    return say(arena, "%s If time matters more, %s waits %.0f%% less than that, for %s more.",
               saving, gap_flag(fastest, arena), 100 * (1 - fastest->seconds / cheapest->seconds),
               human_usd(fastest->usd - cheapest->usd).text);
}

const char *say_cache_advice(const struct audit *audit, struct arena *arena) {
    const struct replay *replay = &audit->replay;
    const struct replay_scenario *best = scenarios_cheapest(&replay->caches);
    return say(arena, "The working set is %s%s as stored, and the cache is %s. %s",
               reuse_has_forgotten(replay->reuse) ? "over " : "",
               human_size(reuse_working_set(replay->reuse)).text,
               replay->settings.observe ? "off" : human_size(replay->settings.cache_size).text,
               say_saving(audit, best, cache_flag(best, arena), arena));
}

const char *say_downloads(const struct audit *audit, struct arena *arena) {
    const struct replay_scenario *downloads = &audit->replay.downloads;
    if (audit->replay.seeks == 0)
        return "";
    return say(arena,
               "Seeks took %s calls and %s. Downloading those files whole would take %s and %s, so "
               "seeking saves %s%s.",
               human_count(downloads->removed.calls).text,
               human_size(downloads->removed.bytes).text, human_count(downloads->added.calls).text,
               human_size(downloads->added.bytes).text, human_usd(-downloads->saving).text,
               downloads->saving > 0 ? ": at these prices its calls cost more than the bytes" : "");
}

/* In full and without an exponent: $0.00003. */
static const char *say_price(double usd, struct arena *arena) {
    char *price = arena_printf(arena, "$%.12f", usd);
    if (!price)
        return "";
    char *end = price + strlen(price);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return price;
}

const char *say_prices(const struct audit *audit, struct arena *arena) {
    const struct prices *prices = &audit->config.prices;
    const char *name = audit->config.prices_name;
    return say(
        arena,
        "Prices (%s): %s per 1,000 GET or HEAD, %s per 1,000 LIST, %s per 1,000 writes, %s "
        "per GB from the origin, %s per GB to it, %s per GB to clients. %s Not priced: storage, "
        "KMS, "
        "retrieval from colder classes, the proxy's machine.",
        name, say_price(prices->get_per_1000, arena), say_price(prices->list_per_1000, arena),
        say_price(prices->put_per_1000, arena), say_price(prices->per_gb, arena),
        say_price(prices->upload_per_gb, arena), say_price(prices->client_per_gb, arena),
        prices_is_preset(name) ? "These are US list prices: check them against your bill."
                               : "They are taken as list prices, with no tiers or discounts.");
}

struct warnings warnings_of(const struct audit *audit, struct arena *arena) {
    struct warnings warnings = {0};
    const char **next = warnings.items;
    const struct skipped *bad = &audit->reader.bad_lines, *torn = &audit->reader.torn_ends;
    if (bad->count > 0)
        *next++ = say(arena, "Skipped %s bad line%s. The first: %s", human_count(bad->count).text,
                      plural(bad->count), bad->first.msg);
    if (torn->count > 0)
        *next++ = say(arena, "Skipped the torn last line of %s source%s. The first: %s",
                      human_count(torn->count).text, plural(torn->count), torn->first.msg);
    if (audit->reader.records == 0)
        *next++ = "There were no records to read.";
    if (audit->records[LOG_LEDGER] > 0 && audit_logged_records(audit) > 0)
        *next++ = "Both ledgers and access logs were read: a call that is in both counts twice.";
    if (audit->doubts[DOUBT_WRITE_PRICE] > 0)
        *next++ = "There are writes, but the prices file has no put_per_1000, so they count as $0.";
    if (audit->doubts[DOUBT_OTHER_STORE] > 0)
        *next++ = say(arena, "The log is of another store than the prices: give --prices %s.",
                      audit->records[LOG_GCS] > 0 ? "gcs" : "s3-express");
    if (audit->replay.settings_varied)
        *next++ = "The proxy's settings changed within these records; \"current\" marks the first.";
    if (audit->by[BY_OBJECT].has_folded)
        *next++ = say(arena,
                      "There were over %s objects, so cheap ones were folded into " OTHERS_NAME
                      " and a row may fall short. Totals are exact.",
                      human_count(MOST_ROWS).text);
    return warnings;
}
