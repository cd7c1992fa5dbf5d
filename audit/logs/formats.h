/* A parser for each format, and what they share. Only reader.c calls the parsers. It has emptied
 * the record, and made room in `scratch` for all that the line can hold, so nothing there moves.
 * A line that a parser cannot read gives an error other than ERR_MEMORY. */
#pragma once

#include "audit/logs/record.h"

/* Reused from line to line. Start it zeroed. */
struct record_scratch {
    struct text strings;
    struct ranges ranges;
    struct {
        ARRAY_OF(struct logged_round);
    } rounds;
};

typedef bool line_parser(struct bytes line, struct record_scratch *scratch,
                         struct log_record *record, struct err *err);

line_parser ledger_record_parse;
line_parser access_record_parse; /* ERR_NOT_FOUND means that it is no such line at all. */
line_parser cloudtrail_record_parse;
line_parser minio_record_parse;

/* A log in CSV. Its columns are found by their names, which are given here without underscores. */
enum { MOST_LOG_COLUMNS = 17 };
struct csv_log_format {
    const char *names[MOST_LOG_COLUMNS];  /* NULL for one that is not used. */
    size_t time_column, operation_column; /* A header must have these two. */
    /* A cell's `ptr` is NULL only if the file lacks that column. */
    bool (*parse)(const struct bytes *cells, struct record_scratch *, struct log_record *,
                  struct err *);
};

extern const struct csv_log_format athena_format, gcs_format;

/* What a store's log says of a request's outcome, beside the record's own fields. */
struct logged_outcome {
    struct bytes operation; /* As in an access log, REST.GET.OBJECT, or as in the API, GetObject. */
    struct bytes error_code;
    uint64_t bytes_out, bytes_in;
};

/* Names the operation as a ledger would and fills in the totals. Set the status and size first. */
void record_price(struct log_record *record, const struct logged_outcome *outcome);
void record_waive_refusal(
    struct log_record *record); /* After that, for one that S3 does not bill. */
bool operation_is_listing(struct bytes operation);

/* Takes in one parameter of a listing, decoded. The prefix becomes the record's key. */
void record_add_listing_parameter(struct log_record *record, struct bytes name, struct bytes value);

/* The same for each parameter of a URL's query. */
void record_add_listing_query(struct log_record *record, struct bytes query, struct text *strings);

/* An ARN without the session of an assumed role, so that all its sessions are one requester. */
struct bytes without_role_session(struct bytes arn);

struct bytes scratch_decode(struct text *strings, struct bytes encoded, bool plus_is_space);

/* `name` is the field's, for the message. An empty number leaves `*count` as it is. */
bool parse_logged_count(struct bytes text, const char *name, uint64_t *count, struct err *err);
bool parse_logged_time(struct bytes iso, const char *name, uint64_t *time, struct err *err);
