#include "audit/logs/reader.h"

#include <inttypes.h>

#include "audit/logs/json_scan.h"

enum { LONGEST_OPEN_ROW = 8 * KIB };

static bool unknown_format(struct err *err) {
    err_clear(err);
    return err_set(
        err, ERR_CORRUPT,
        "it is neither a keyhole ledger, an S3 server access log or Athena's CSV of one, "
        "CloudTrail events, a Google Cloud Storage usage log nor a MinIO audit log");
}

static bool skip_line(struct bytes line, struct record_scratch *scratch, struct log_record *record,
                      struct err *err) {
    (void)line, (void)scratch, (void)err;
    record->is_no_request = true;
    return true;
}

/* Goes by the first member that only one format has, since tools may reorder them. */
static line_parser *parser_for_json(struct bytes line, struct text *strings) {
    static const struct {
        const char *member;
        line_parser *parse;
    } signs[] = {
        {"v", ledger_record_parse},
        {"calls", ledger_record_parse},
        {"Records", cloudtrail_record_parse},
        {"eventVersion", cloudtrail_record_parse},
        {"eventSource", cloudtrail_record_parse},
        {"deploymentid", minio_record_parse},
        {"api", minio_record_parse},
        {"digestStartTime", skip_line}, /* CloudTrail delivers checksums beside its logs. */
    };
    struct json_scan scan = json_scan_over(line, strings);
    struct bytes name;
    for (bool first = true; json_scan_member(&scan, &first, &name); json_scan_skip(&scan))
        for (size_t i = 0; i < COUNT_OF(signs); i++)
            if (bytes_is(name, signs[i].member))
                return signs[i].parse;
    return NULL;
}

static bool start_record(struct record_scratch *scratch, size_t line_size,
                         struct log_record *record, struct err *err) {
    *record = (struct log_record){.object_size = UINT64_MAX, .totals.requests = 1};
    scratch->strings.len = scratch->ranges.count = scratch->rounds.count = 0;
    return (text_room(&scratch->strings, 2 * line_size) &&
            array_reserve(&scratch->ranges, line_size / strlen("[0,1]") + 1)) ||
           err_no_memory(err);
}

/* A line that is in no format of its own is a row of the CSV whose header came last. */
static bool parse_line(struct log_reader *reader, const struct line_of_text *line,
                       struct log_record *record, struct err *err) {
    struct record_scratch *scratch = &reader->scratch;
    struct bytes text = bytes_trim(line->text);
    if (line->is_too_long)
        return err_set(err, ERR_LIMIT, "longer than %s", human_size(LONGEST_LINE).text);
    if (!start_record(scratch, text.len, record, err))
        return false;
    if (text.ptr[0] == '{') {
        line_parser *parse = parser_for_json(text, &scratch->strings);
        return parse ? parse(text, scratch, record, err) : unknown_format(err);
    }
    if (access_record_parse(text, scratch, record, err))
        return true;
    if (err->kind != ERR_NOT_FOUND)
        return false;
    if (!reader->csv.format)
        return unknown_format(err);
    err_clear(err);
    return csv_log_parse(&reader->csv, line->text, line->is_unterminated, scratch, record, err);
}

/* A blank line, a comment, a spreadsheet's empty row, or the line in which it names its delimiter.
 */
static bool is_filler(struct bytes text) {
    size_t marks = 0;
    while (marks < text.len && text.ptr[marks] && strchr(",;\t|\" ", text.ptr[marks]))
        marks++;
    return marks == text.len || text.ptr[0] == '#' ||
           (text.len <= 5 && bytes_starts_with(text, BYTES("sep=")));
}

static void note_bad_line(struct log_reader *reader, const struct line_of_text *line,
                          const struct err *cause) {
    /* A bad last line without a newline, in a file that is otherwise ours, is a write that is
     * still under way or that a crash cut short. */
    reader->is_torn = line->is_unterminated &&
                      (reader->records > 0 || bytes_starts_with(line->text, BYTES("{\"v\"")));
    struct skipped *skipped = reader->is_torn ? &reader->torn_ends : &reader->bad_lines;
    if (skipped->count++ == 0)
        err_record(&skipped->first, ERR_CORRUPT, "%s, line %" PRIu64 ": %s", reader->name,
                   line->number, cause->msg);
}

static bool may_go_on(struct log_reader *reader, const struct line_of_text *line) {
    return !line->is_unterminated && line->text.len < LONGEST_OPEN_ROW &&
           csv_log_row_is_open(&reader->csv, line->text);
}

static bool take_whole_line(struct log_reader *reader, const struct line_of_text *line,
                            struct err *err) {
    struct log_record record;
    if (parse_line(reader, line, &record, err)) {
        ++*(record.is_no_request ? &reader->other_entries : &reader->records);
        return record.is_no_request || reader->sink(reader->context, &record, err);
    }
    if (err->kind == ERR_MEMORY)
        return false;
    if (may_go_on(reader, line)) {
        text_put(&reader->open_row, line->text);
        reader->open_row_number = line->number;
        err_clear(err);
        return text_ok(&reader->open_row, err);
    }
    if (!csv_log_take_header(&reader->csv, line->text))
        note_bad_line(reader, line, err);
    err_clear(err);
    return true;
}

static bool take_line(void *context, const struct line_of_text *line, struct err *err) {
    struct log_reader *reader = context;
    if (reader->open_row.len == 0)
        return (!line->is_too_long && is_filler(bytes_trim(line->text))) ||
               take_whole_line(reader, line, err);

    struct text row = reader->open_row;
    struct line_of_text joined = *line;
    reader->open_row = (struct text){0};
    text_putc(&row, '\n');
    text_put(&row, line->text);
    joined.text = text_bytes(&row);
    joined.number = reader->open_row_number;
    bool ok = text_ok(&row, err) && take_whole_line(reader, &joined, err);
    text_free(&row);
    return ok;
}

static bool take_text(void *context, struct bytes chunk, struct err *err) {
    struct log_reader *reader = context;
    return line_splitter_feed(&reader->lines, chunk, err);
}

static void forget_source(struct log_reader *reader) {
    unpacker_free(reader->unpacker);
    reader->unpacker = NULL;
    line_splitter_free(&reader->lines);
    csv_log_free(&reader->csv);
    text_free(&reader->open_row);
}

void log_reader_begin(struct log_reader *reader, const char *name) {
    forget_source(reader);
    reader->name = name;
    reader->is_torn = false;
    reader->lines = (struct line_splitter){.sink = take_line, .context = reader};
}

bool log_reader_feed(struct log_reader *reader, struct bytes chunk, struct err *err) {
    if (!reader->unpacker)
        reader->unpacker = unpacker_new(chunk, take_text, reader, err);
    return (reader->unpacker && unpacker_feed(reader->unpacker, chunk, err)) ||
           err_wrap(err, "%s", reader->name);
}

bool log_reader_end(struct log_reader *reader, struct err *err) {
    if (!line_splitter_finish(&reader->lines, err))
        return false;
    if (reader->open_row.len > 0 &&
        !take_line(reader, &(struct line_of_text){.is_unterminated = true}, err))
        return false;
    bool is_cut = reader->unpacker && !unpacker_is_whole(reader->unpacker);
    if (is_cut && !reader->is_torn && reader->torn_ends.count++ == 0)
        err_record(&reader->torn_ends.first, ERR_CORRUPT, "%s: its compressed data stops early",
                   reader->name);
    return true;
}

void log_reader_free(struct log_reader *reader) {
    forget_source(reader);
    text_free(&reader->scratch.strings);
    array_free(&reader->scratch.ranges);
    array_free(&reader->scratch.rounds);
}
