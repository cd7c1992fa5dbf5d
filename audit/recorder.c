#include "audit/recorder.h"

/* Going by way of a ledger line makes the result what `keyhole audit` would say of the ledger. */
static void on_settled(void *context, const struct bill *bill) {
    struct recorder *recorder = context;
    struct tally tally = bill_tally(bill);
    struct text line = {0};
    ledger_line_write(&line, bill, &tally, &recorder->settings);
    pthread_mutex_lock(&recorder->lock);
    if (recorder->err.kind == ERR_NONE && text_ok(&line, &recorder->err))
        log_reader_feed(&recorder->audit->reader, text_bytes(&line), &recorder->err);
    pthread_mutex_unlock(&recorder->lock);
    text_free(&line);
}

bool recorder_open(struct recorder *recorder, const struct server_config *config, struct err *err) {
    const struct fetch_config *fetch = &config->fetch;
    *recorder = (struct recorder){
        .listener = {on_settled, recorder},
        .settings = ledger_settings_of(&(struct meter_config){
            .rule = fetch->rule, .cache_size = fetch->cache_size, .observe = config->observe}),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    struct audit_config audit = {.prices_name = fetch->prices};
    if (prices_load(fetch->prices, &audit.prices, err))
        recorder->audit = audit_new(&audit, err);
    if (recorder->audit)
        log_reader_begin(&recorder->audit->reader, "the measurement");
    return recorder->audit != NULL;
}

bool recorder_finish(struct recorder *recorder, struct err *err) {
    const struct skipped *bad = &recorder->audit->reader.bad_lines;
    if (recorder->err.kind == ERR_NONE && bad->count == 0)
        return audit_finish(recorder->audit, err);
    *err = bad->count > 0 ? bad->first : recorder->err;
    return false;
}

void recorder_close(struct recorder *recorder) {
    audit_free(recorder->audit);
}
