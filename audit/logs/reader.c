#include "audit/logs/reader.h"

#include <inttypes.h>

static bool take_line(void *context, const struct line_of_text *line, struct err *err) {
    struct log_reader *reader = context;
    struct bytes text = bytes_trim(line->text);
    if (!line->is_too_long && (text.len == 0 || text.ptr[0] == '#'))
        return true;

    struct log_record record;
    if (line->is_too_long) {
        err_record(err, ERR_LIMIT, "longer than %s", human_size(LONGEST_LINE).text);
    } else if (record_parse(text, &reader->scratch, &record, err)) {
        reader->records++;
        return reader->sink(reader->context, &record, err);
    }
    if (err->kind == ERR_MEMORY)
        return false;

    /* A bad last line without a newline, in a file that is otherwise ours, is a write that is
     * still under way or that a crash cut short. */
    reader->is_torn =
        line->is_unterminated && (reader->records > 0 || bytes_starts_with(text, BYTES("{\"v\"")));
    struct skipped *skipped = reader->is_torn ? &reader->torn_ends : &reader->bad_lines;
    if (skipped->count++ == 0)
        err_record(&skipped->first, ERR_CORRUPT, "%s, line %" PRIu64 ": %s", reader->name,
                   line->number, err->msg);
    err_clear(err);
    return true;
}

static bool take_text(void *context, struct bytes chunk, struct err *err) {
    struct log_reader *reader = context;
    return line_splitter_feed(&reader->lines, chunk, err);
}

static void forget_source(struct log_reader *reader) {
    unpacker_free(reader->unpacker);
    reader->unpacker = NULL;
    line_splitter_free(&reader->lines);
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
    bool is_cut = reader->unpacker && !unpacker_is_whole(reader->unpacker);
    if (is_cut && !reader->is_torn && reader->torn_ends.count++ == 0)
        err_record(&reader->torn_ends.first, ERR_CORRUPT, "%s: its compressed data stops early",
                   reader->name);
    return true;
}

void log_reader_free(struct log_reader *reader) {
    forget_source(reader);
    record_scratch_free(&reader->scratch);
}
