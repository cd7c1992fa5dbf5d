#include "audit/recorder.h"

#include "audit/report/report.h"

static struct audit *begin_audit(const struct meter_config *config, struct err *err) {
    struct audit *audit = audit_new(
        &(struct audit_config){.prices_name = config->prices_name, .prices = config->prices}, err);
    if (audit)
        log_reader_begin(&audit->reader, "the proxy's traffic");
    return audit;
}

void recorder_add(struct recorder *recorder, const struct bill *bill) {
    struct tally tally = bill_tally(bill);
    struct text line = {0};
    ledger_line_write(&line, bill, &tally, &recorder->settings);
    pthread_mutex_lock(&recorder->lock);
    if (recorder->err.kind == ERR_NONE && text_ok(&line, &recorder->err))
        log_reader_feed(&recorder->audit->reader, text_bytes(&line), &recorder->err);
    if (recorder->traces && !trace_add(&recorder->trace, bill, &tally))
        (void)err_no_memory(&recorder->err);
    pthread_mutex_unlock(&recorder->lock);
    text_free(&line);
}

bool recorder_open(struct recorder *recorder, const struct meter_config *config, struct err *err) {
    *recorder = (struct recorder){
        .audit = begin_audit(config, err),
        .settings = ledger_settings_of(config),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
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
    trace_free(&recorder->trace);
}

bool report_recent_traffic(struct meter *meter, struct text *html, struct err *err) {
    struct text lines = {0};
    meter_copy_recent(meter, &lines);
    struct audit *audit = text_ok(&lines, err) ? begin_audit(meter_config(meter), err) : NULL;
    bool ok = audit && log_reader_feed(&audit->reader, text_bytes(&lines), err) &&
              audit_finish(audit, err);
    text_free(&lines);
    if (ok)
        report_html(audit, USUAL_TOP, "recent traffic", html);
    audit_free(audit);
    return ok && text_ok(html, err);
}
