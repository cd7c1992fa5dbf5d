#include "proxy/query/dataset.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "lake/projection/csv/rows.h"
#include "proxy/query/parameters.h"
#include "proxy/storage/scratch.h"

struct dataset_query {
    struct answer answer;
    const struct question *question;
    struct projected_dataset source;
    bool has_ended;

    /* For rows. */
    struct row_query request;
    struct names columns;
    struct row_reader *reader;
    bool is_csv, is_guarded, has_begun;
    struct bytes *members; /* For JSON, what comes before each column's value. */
    struct arena arena;
};

/* Parameters */

static const struct {
    const char *name;
    bool is_for_schema;
} known[] = {
    {"dataset", true}, {"types", true},    {"header", true},  {"view", true},
    {"where", false},  {"columns", false}, {"on", false},     {"buckets", false},
    {"bucket", false}, {"sorted", false},  {"format", false}, {"guard", false},
};

/* To ignore one of these would give another answer than was meant. */
static bool check_parameters(const struct question *question, bool is_schema, struct err *err) {
    const struct params *params = question->params;
    for (size_t n = 0; n < COUNT_OF(known); n++) {
        size_t count = 0;
        for (size_t i = 0; i < params->count; i++)
            count += bytes_is(params->items[i].name, known[n].name);
        if (count > 0 && is_schema && !known[n].is_for_schema)
            return err_set(err, ERR_INVALID, "schema does not take %s; it takes: types header view",
                           known[n].name);
        if (count > 1)
            return err_set(err, ERR_INVALID, "%s is given %zu times: give it once", known[n].name,
                           count);
    }
    return question->body.len == 0 ||
           err_set(err, ERR_INVALID, "a dataset query takes no body: use where");
}

static bool read_list(struct dataset_query *query, const char *name, struct names *out,
                      struct err *err) {
    return csv_list_parse(params_value(query->question->params, name), name, &query->arena, out,
                          err);
}

static bool read_bucket(struct dataset_query *query, struct err *err) {
    const struct params *params = query->question->params;
    struct row_query *request = &query->request;
    if (!params_find(params, "on") && !params_find(params, "buckets") &&
        !params_find(params, "bucket") && !params_find(params, "sorted"))
        return true;
    uint64_t buckets, bucket;
    if (!read_list(query, "on", &request->on, err) ||
        !parameter_switch(params, "sorted", &request->is_sorted, err))
        return false;
    if (request->on.count == 0 || request->on.count > MAX_SORT_FIELDS ||
        !bytes_to_u64(params_value(params, "buckets"), &buckets) || buckets > MAX_BUCKETS ||
        !bytes_to_u64(params_value(params, "bucket"), &bucket) || bucket >= buckets)
        return err_set(err, ERR_INVALID,
                       "a bucket takes on (1 to %d columns), buckets (1 to %d) and bucket (from 0, "
                       "below buckets)",
                       MAX_SORT_FIELDS, MAX_BUCKETS);
    request->buckets = (unsigned)buckets;
    request->bucket = (unsigned)bucket;
    request->is_sorted |= !params_find(params, "sorted");
    request->scratch = &temporary_files;
    return true;
}

/* Sets `*is_second` if the parameter is there. */
static bool read_choice(const struct params *params, const char *name, const char *first,
                        const char *second, bool *is_second, struct err *err) {
    const struct param *param = params_find(params, name);
    if (!param)
        return true;
    *is_second = bytes_is_nocase(param->value, second);
    return *is_second || bytes_is_nocase(param->value, first) ||
           err_set(err, ERR_INVALID, "%s is %s or %s, not %s", name, first, second,
                   quoted(param->value).text);
}

static bool read_row_parameters(struct dataset_query *query, struct err *err) {
    const struct params *params = query->question->params;
    query->is_guarded = !query->question->is_for_program;
    query->request.columns = params_find(params, "columns") ? &query->columns : NULL;
    return read_choice(params, "format", "jsonl", "csv", &query->is_csv, err) &&
           read_choice(params, "guard", "off", "on", &query->is_guarded, err) &&
           parameter_filter(params, &query->arena, &query->request.filter, err) &&
           read_list(query, "columns", &query->columns, err) && read_bucket(query, err);
}

/* Rows */

static void put_time(struct text *out, const struct value *value) {
    enum { NANOS_PER_MICRO = 1000 };
    struct moment moment = {.seconds = (int64_t)((uint64_t)value->integer * SECONDS_PER_DAY)};
    if (value->kind == VALUE_TIMESTAMP)
        moment_from_ticks(value->integer, value->scale, &moment);
    struct tm fields = {0};
    gmtime_r(&(time_t){moment.seconds}, &fields);
    text_printf(out, "%04lld-%02d-%02d", fields.tm_year + 1900LL, fields.tm_mon + 1,
                fields.tm_mday);
    if (value->kind == VALUE_DATE)
        return;
    text_printf(out, "T%02d:%02d:%02d", fields.tm_hour, fields.tm_min, fields.tm_sec);
    if (moment.nanoseconds > 0)
        text_printf(out, ".%06" PRIu32, moment.nanoseconds / NANOS_PER_MICRO);
    text_putc(out, 'Z');
}

static void put_text(const struct dataset_query *query, struct text *out, struct bytes text) {
    if (!query->is_csv)
        text_json_string(out, text);
    else if (query->is_guarded)
        text_csv_field(out, text);
    else
        text_csv_field_exact(out, text);
}

static void put_value(const struct dataset_query *query, struct text *out,
                      const struct value *value) {
    const char *quote = query->is_csv ? "" : "\"";
    switch (value->kind) {
    case VALUE_NULL:
        text_puts(out, query->is_csv ? "" : "null");
        break;
    case VALUE_BOOLEAN:
        text_puts(out, value->integer ? "true" : "false");
        break;
    case VALUE_INTEGER:
        text_i64(out, value->integer);
        break;
    case VALUE_DOUBLE:
        if (query->is_csv && !isfinite(value->real))
            text_puts(out, isnan(value->real) ? "NaN" : value->real > 0 ? "Infinity" : "-Infinity");
        else
            text_json_real(out, value->real);
        break;
    case VALUE_STRING:
        put_text(query, out, value->bytes);
        break;
    default:
        text_puts(out, quote);
        put_time(out, value);
        text_puts(out, quote);
    }
}

static void put_row(const struct dataset_query *query, struct text *out, const struct value *row) {
    size_t count, start = out->len;
    const size_t *columns = row_reader_columns(query->reader, &count);
    text_puts(out, query->is_csv ? "" : "{");
    for (size_t i = 0; i < count; i++) {
        text_puts(out, i > 0 ? "," : "");
        if (!query->is_csv)
            text_put(out, query->members[i]);
        put_value(query, out, &row[columns[i]]);
    }
    /* Readers of CSV skip an empty line. */
    text_puts(out, !query->is_csv ? "}\n" : out->len == start ? "\"\"\n" : "\n");
}

static void put_csv_header(const struct dataset_query *query, struct text *out) {
    size_t count;
    const size_t *columns = row_reader_columns(query->reader, &count);
    for (size_t i = 0; i < count; i++) {
        text_puts(out, i > 0 ? "," : "");
        put_text(query, out, query->source.dataset.columns.items[columns[i]].name);
    }
    text_putc(out, '\n');
}

static bool name_members(struct dataset_query *query, struct err *err) {
    size_t count;
    const size_t *columns = row_reader_columns(query->reader, &count);
    query->members = arena_alloc(&query->arena, count + 1, sizeof *query->members);
    struct text member = {0};
    for (size_t i = 0; query->members && i < count; i++) {
        member.len = 0;
        text_json_string(&member, query->source.dataset.columns.items[columns[i]].name);
        text_putc(&member, ':');
        query->members[i] = arena_bytes(&query->arena, text_bytes(&member));
    }
    bool ok = text_ok(&member, err) && arena_ok(&query->arena, err);
    text_free(&member);
    return ok;
}

static enum step put_rows(struct dataset_query *query, struct text *out, struct err *err) {
    /* A filter may pass nothing for a long time, and the caller should still get its turn. */
    enum { MAX_TURNS = 4096 };
    size_t start = out->len;
    if (!query->has_begun && query->is_csv)
        put_csv_header(query, out);
    query->has_begun = true;
    enum step step = STEP_MORE;
    for (unsigned turn = 0; step == STEP_MORE && turn < MAX_TURNS; turn++) {
        const struct value *row;
        step = row_reader_next(query->reader, &row, err);
        if (step == STEP_MORE && row)
            put_row(query, out, row);
        if (out->failed || out->len - start >= ANSWER_STEP)
            break;
    }
    return step;
}

/* The schema */

static void put_projection(struct text *out, const struct manifest *manifest, bool is_behind) {
    text_puts(out, manifest->dataset.buckets ? "{\"on\":[" : "{\"by\":[");
    for (size_t i = 0; i < manifest->by.count; i++) {
        text_puts(out, i > 0 ? "," : "");
        text_json_string(out, manifest->by.items[i]);
    }
    text_putc(out, ']');
    if (manifest->dataset.buckets)
        text_printf(out, ",\"buckets\":%u", manifest->dataset.buckets);
    text_printf(out, ",\"state\":\"%s\"}", is_behind ? "stale" : "fresh");
}

static bool put_projections(struct projected_dataset *source, struct text *out, struct err *err) {
    size_t listed = 0;
    enum mismatch reason = MISMATCH_NONE;
    for (size_t i = 0; i < source->projections.count; i++) {
        const struct manifest *manifest = source->projections.items[i].manifest;
        struct file_coverage coverage = {.mismatch = source->projections.items[i].problem};
        if (manifest && !coverage_check(&source->dataset, manifest, &coverage, err))
            return false;
        reason = reason ? reason : coverage.mismatch;
        if (!manifest || coverage.mismatch ||
            !projection_has_types(&source->dataset, manifest, NULL))
            continue;
        text_puts(out, listed++ > 0 ? "," : "");
        put_projection(out, manifest, coverage.newer_files > 0);
        projection_usage_note(&source->usage,
                              coverage.newer_files ? PROJECTION_STALE : PROJECTION_USED);
    }
    if (listed == 0 && reason)
        projection_usage_disable(&source->usage, reason);
    return true;
}

static enum step put_schema(struct dataset_query *query, struct text *out, struct err *err) {
    struct dataset *dataset = &query->source.dataset;
    text_puts(out, "{\"columns\":[");
    for (size_t i = 0; i < dataset->columns.count; i++) {
        text_puts(out, i > 0 ? ",{\"name\":" : "{\"name\":");
        text_json_string(out, dataset->columns.items[i].name);
        text_printf(out, ",\"type\":\"%s\"}", csv_type_name(dataset->columns.items[i].type));
    }
    text_printf(out, "],\"files\":%zu,\"size\":%" PRIu64 ",\"view\":\"%s\",\"projections\":[",
                dataset->list->files.count, dataset->list->size, dataset->list->view);
    if (!put_projections(&query->source, out, err))
        return STEP_FAILED;
    text_puts(out, "]}\n");
    file_list_offer_view(dataset->store, &dataset->location, dataset->list);
    return STEP_END;
}

/* The answer */

static enum step next_part(struct answer *answer, struct text *out, struct err *err) {
    struct dataset_query *query = (struct dataset_query *)answer;
    if (query->has_ended)
        return STEP_END;
    enum step step = query->reader ? put_rows(query, out, err) : put_schema(query, out, err);
    query->has_ended = step == STEP_END;
    return step != STEP_FAILED && text_ok(out, err) ? step : STEP_FAILED;
}

static void describe(const struct answer *answer, struct answer_facts *facts) {
    facts->projections = &((const struct dataset_query *)answer)->source.usage;
}

static void free_query(struct answer *answer) {
    struct dataset_query *query = (struct dataset_query *)answer;
    row_reader_free(query->reader);
    projected_dataset_close(&query->source);
    arena_free(&query->arena);
    free(query);
}

static bool start(struct dataset_query *query, struct store *store, struct err *err) {
    const struct question *question = query->question;
    const struct params *params = question->params;
    struct file_list_request location = {question->bucket, question->key,
                                         question->table->timeline_ttl,
                                         params_value(params, "view")};
    struct csv_reading reading = {.header = params_value(params, "header")};
    bool is_schema = false;
    if (!read_choice(params, "dataset", "rows", "schema", &is_schema, err) ||
        !check_parameters(question, is_schema, err) ||
        !read_list(query, "types", &reading.types, err) || !read_row_parameters(query, err) ||
        !projected_dataset_open(&query->source, store, &location, &reading,
                                &question->table->projections, err))
        return false;
    query->answer.content_type = is_schema       ? "application/json"
                                 : query->is_csv ? "text/csv; charset=utf-8"
                                                 : "application/x-ndjson";
    if (is_schema)
        return true;
    query->reader = row_reader_new(&query->source, &query->request, err);
    return query->reader && name_members(query, err);
}

struct answer *dataset_query_start(struct store *store, const struct question *question,
                                   struct err *err) {
    static const struct answer_ops ops = {next_part, describe, free_query};
    struct dataset_query *query = malloc(sizeof *query);
    if (!query) {
        (void)err_no_memory(err);
        return NULL;
    }
    *query = (struct dataset_query){{.ops = &ops}, question, .arena.budget = store->budget};
    if (start(query, store, err))
        return &query->answer;
    free_query(&query->answer);
    return NULL;
}
