#include "cli/audit/save.h"

#include <stdio.h>
#include <sys/stat.h>

#include "audit/report/report.h"
#include "cli/output_file.h"

static bool ignore_record(void *context, struct log_record *record, struct err *err) {
    (void)context, (void)record, (void)err;
    return true;
}

static bool holds_records(const char *path) {
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    uint8_t start[64 * KIB];
    size_t len = fread(start, 1, sizeof start, file);
    fclose(file);

    struct log_reader reader = {.sink = ignore_record};
    log_reader_begin(&reader, path);
    log_reader_feed(&reader, bytes_of(start, len), &(struct err){0});
    log_reader_free(&reader);
    return reader.records > 0;
}

static bool spares_records(const char *path, struct err *err) {
    return strcmp(path, "-") == 0 || !holds_records(path) ||
           err_set(err, ERR_INVALID, "%s is a ledger or a log: give the report another name", path);
}

bool save_check(const char *path, const struct fetch_config *config, struct err *err) {
    return !path || (spares_records(path, err) && output_file_check(path, config, err));
}

static bool write_file(const char *path, struct bytes content, const struct fetch_config *config,
                       struct err *err) {
    struct output_file file = {0};
    bool ok = spares_records(path, err) && output_file_open(&file, path, config, err) &&
              output_file_write(&file, content, err) && output_file_commit(&file, err);
    output_file_close(&file);
    return ok;
}

bool save_report(const char *path, struct text *report, const struct fetch_config *config,
                 struct err *err) {
    bool ok = text_ok(report, err) && write_file(path, text_bytes(report), config, err);
    text_free(report);
    return ok;
}

bool save_html(const char *path, const struct audit *audit, size_t top, const char *title,
               const struct fetch_config *config, struct err *err) {
    struct text page = {0};
    report_html(audit, top, title, &page);
    return save_report(path, &page, config, err);
}
