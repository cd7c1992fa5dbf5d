#include "meter/meter.h"

#include <pthread.h>

#include "meter/ledger.h"
#include "meter/ledger_line.h"

/* Recent lines fill one of two buffers; when it is full, the other is emptied and takes over. */
enum { RECENT_HALF = 4 * MIB };

struct meter {
    struct meter_config config; /* Its strings are borrowed. */
    struct ledger_settings settings;
    struct ledger *ledger; /* Or NULL. */

    pthread_mutex_t lock; /* Guards the rest. */
    struct metrics metrics;
    struct text older, newer;
};

struct meter *meter_open(const struct meter_config *config, struct err *err) {
    struct meter *meter = calloc(1, sizeof *meter);
    if (!meter) {
        (void)err_no_memory(err);
        return NULL;
    }
    meter->config = *config;
    meter->settings = ledger_settings_of(config);
    pthread_mutex_init(&meter->lock, NULL);
    if (config->ledger)
        meter->ledger = ledger_open(config->ledger, err);
    bool ok = !config->ledger || meter->ledger;
    if (ok && config->publishes)
        ok = (text_room(&meter->older, RECENT_HALF) && text_room(&meter->newer, RECENT_HALF)) ||
             err_no_memory(err);
    if (ok)
        return meter;
    meter_close(meter);
    return NULL;
}

void meter_close(struct meter *meter) {
    if (!meter)
        return;
    ledger_close(meter->ledger);
    text_free(&meter->older);
    text_free(&meter->newer);
    pthread_mutex_destroy(&meter->lock);
    free(meter);
}

static void add_to_recent(struct meter *meter, struct bytes line) {
    if (line.len > RECENT_HALF)
        return;
    if (meter->newer.len + line.len > RECENT_HALF) {
        struct text spare = meter->older;
        meter->older = meter->newer;
        meter->newer = spare;
        meter->newer.len = 0;
    }
    line_buffer_put(&meter->newer, line);
}

void meter_record(struct meter *meter, const struct bill *bill) {
    if (!meter->ledger && !meter->config.publishes)
        return;
    struct tally tally = bill_tally(bill);
    struct text text = {0};
    ledger_line_write(&text, bill, &tally, &meter->settings);
    struct bytes line = bytes_head(text_bytes(&text), text.failed ? 0 : text.len);
    if (meter->ledger)
        ledger_append(meter->ledger, line);
    if (meter->config.publishes) {
        pthread_mutex_lock(&meter->lock);
        metrics_count(&meter->metrics, bill, &tally);
        add_to_recent(meter, line);
        pthread_mutex_unlock(&meter->lock);
    }
    text_free(&text);
}

void meter_reopen_ledger(struct meter *meter) {
    if (meter->ledger)
        ledger_reopen(meter->ledger);
}

void meter_write_metrics(struct meter *meter, struct text *out) {
    pthread_mutex_lock(&meter->lock);
    struct metrics metrics = meter->metrics;
    pthread_mutex_unlock(&meter->lock);
    struct ledger_counts counts =
        meter->ledger ? ledger_counts(meter->ledger) : (struct ledger_counts){0};
    metrics_write(&metrics, &meter->config.prices, counts, out);
}

void meter_copy_recent(struct meter *meter, struct text *lines) {
    (void)text_room(lines, 2 * RECENT_HALF); /* So that nothing is allocated under the lock. */
    pthread_mutex_lock(&meter->lock);
    text_put(lines, text_bytes(&meter->older));
    text_put(lines, text_bytes(&meter->newer));
    pthread_mutex_unlock(&meter->lock);
}

const struct meter_config *meter_config(const struct meter *meter) {
    return &meter->config;
}
