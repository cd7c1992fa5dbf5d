#include "tests/fuzz/support/audits.h"

#include "audit/report/report.h"

static struct audit *audit_in_pieces(struct bytes source, size_t piece) {
    struct err err = {0};
    struct audit_config config = {.prices_name = "test",
                                  .prices = {0.4, 5, 5, 0.01, .client_per_gb = 0.02}};
    struct audit *audit = audit_new(&config, &err);
    require(audit);
    log_reader_begin(&audit->reader, "input");
    bool ok = true;
    for (; ok && source.len; source = bytes_skip(source, piece))
        ok = log_reader_feed(&audit->reader, bytes_head(source, piece), &err);
    if (outcome(ok && log_reader_end(&audit->reader, &err) && audit_finish(audit, &err), &err))
        return audit;
    audit_free(audit);
    return NULL;
}

static void check_reports(const struct audit *audit) {
    struct text out = {0};
    report_json(audit, USUAL_TOP, "", &out);
    require_json(text_bytes(&out));
    report_csv(audit, USUAL_TOP, &out);
    out.len = 0;
    report_text(audit, USUAL_TOP, &out);
    require(bytes_find(text_bytes(&out), BYTES("\x1b")) == BYTES_NOT_FOUND);
    out.len = 0;
    report_html(audit, USUAL_TOP, "title", &out);
    require(bytes_find(text_bytes(&out), BYTES("<script")) == BYTES_NOT_FOUND);
    text_free(&out);
}

void audit_source(struct bytes source) {
    struct audit *whole = audit_in_pieces(source, SIZE_MAX);
    struct audit *cut = whole ? audit_in_pieces(source, 4 + source.len % 61) : NULL;
    if (cut) {
        require(cut->reader.records == whole->reader.records);
        require(cut->total.tally.bytes_transferred == whole->total.tally.bytes_transferred);
        check_reports(whole);
    }
    audit_free(cut);
    audit_free(whole);
}
