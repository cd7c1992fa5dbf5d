#include "proxy/query/table.h"

#include <stdio.h>

#include "base/escape.h"
#include "proxy/query/verb.h"
#include "lake/hudi/history.h"

static const struct verb *const verbs[] = {&partitions_verb, &files_verb, &locate_verb,
                                           &records_verb, &sync_verb};

/* Parameters that change an answer. Ignoring one would give another answer than was meant. */
static const struct {
    const char *name;
    bool repeats;
} narrowing[] = {
    {"where", false},    {"since", false},   {"index", false},    {"column", false},
    {"validate", false}, {"missing", false}, {"partition", true}, {"key", true},
    {"key64", true},     {"prefix", true},   {"prefix64", true},  {"from", true},
    {"to", true},        {"value", true},    {"as-of", false},
};

bool table_is_asked(const struct params *params) {
    return params_find(params, "hudi") != NULL;
}

static const struct verb *find_verb(const struct params *params, struct err *err) {
    struct bytes name = bytes_str(params_get(params, "hudi"));
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (bytes_is_nocase(name, verbs[i]->name))
            return verbs[i];
    err_record(err, ERR_INVALID,
               "a table query is partitions, files, locate, records or sync, not %s",
               quoted(name).text);
    return NULL;
}

static bool verb_takes(const struct verb *verb, const char *name) {
    char word[16];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(verb->parameters, word) != NULL;
}

static bool check_parameters(const struct verb *verb, const struct params *params,
                             struct err *err) {
    for (size_t n = 0; n < COUNT_OF(narrowing); n++) {
        const char *name = narrowing[n].name;
        size_t count = 0;
        for (size_t i = 0; i < params->count; i++)
            count += bytes_is(params->items[i].name, name);
        bool is_for_all = strcmp(name, "as-of") == 0; /* See check_as_of(). */
        if (count > 0 && !is_for_all && !verb_takes(verb, name))
            return err_set(err, ERR_INVALID, "%s does not take %s; it takes:%.*s", verb->name, name,
                           (int)strlen(verb->parameters) - 1, verb->parameters);
        if (count > 1 && !narrowing[n].repeats)
            return err_set(err, ERR_INVALID, "%s is given %zu times: give it once", name, count);
    }
    return true;
}

static bool choose_format(struct query *query, struct err *err) {
    const struct param *format = params_find(query->question->params, "format");
    bool has_csv = query->verb->csv_columns != NULL;
    query->lines.is_csv = format && has_csv && bytes_is_nocase(format->value, "csv");
    query->answer.content_type =
        query->lines.is_csv ? "text/csv; charset=utf-8" : "application/x-ndjson";
    return !format || query->lines.is_csv || bytes_is_nocase(format->value, "jsonl") ||
           err_set(err, ERR_INVALID, "the format of %s is jsonl%s, not %s", query->verb->name,
                   has_csv ? " or csv" : "", quoted(format->value).text);
}

/* Only files can look back. For the others `as-of` pins an answer: it is the same, or refused. */
static bool check_as_of(struct query *query, struct err *err) {
    struct bytes as_of;
    if (verb_takes(query->verb, "as-of"))
        return true;
    if (!history_time(query->question->params, "as-of", &query->table.arena, &as_of, err))
        return false;
    return as_of.len == 0 || !history_goes_on_after(query->table.snapshot, as_of) ||
           err_set(err, ERR_INVALID,
                   "the table has changed since as-of=%.*s, and only files can look back",
                   BYTES_ARG(as_of));
}

static enum step next_part(struct answer *answer, struct text *out, struct err *err) {
    /* A filter may pass nothing for a long time, and the caller should still get its turn. */
    enum { MAX_TURNS = 64 * 1024 };
    struct query *query = (struct query *)answer;
    if (query->has_ended)
        return STEP_END;
    size_t start = out->len;
    if (!query->has_begun && query->lines.is_csv)
        text_printf(out, "%s\n", query->verb->csv_columns);
    query->has_begun = true;
    enum step step = STEP_MORE;
    for (unsigned turn = 0; step == STEP_MORE && turn < MAX_TURNS; turn++) {
        step = query->verb->next(query, out, err);
        if (out->failed || out->len - start >= ANSWER_STEP)
            break;
    }
    if (step == STEP_FAILED || !text_ok(out, err)) {
        table_note_failure(&query->table, err);
        return STEP_FAILED;
    }
    query->has_ended = step == STEP_END;
    return step;
}

/* A header is ASCII, and the reason may quote any name. */
static void note_reason(struct notes *notes, const char *reason) {
    char text[256];
    snprintf(text, sizeof text, "%s", reason);
    for (char *c = text; *c; c++)
        if ((uint8_t)*c < ' ' || (uint8_t)*c > '~')
            *c = '?';
    notes->add(notes, "x-keyhole-fallback-reason", text);
}

static void describe(const struct answer *answer, struct notes *notes) {
    static const char *const sources[] = {[SOURCE_METADATA] = "metadata",
                                          [SOURCE_REPAIRED] = "metadata+timeline",
                                          [SOURCE_STORAGE] = "listing"};
    const struct query *query = (const struct query *)answer;
    const struct table *table = &query->table;
    notes->add(notes, "x-keyhole-source", sources[table->source]);
    projection_usage_describe(&table->projections, notes);
    if (table->fallback_reason)
        note_reason(notes, table->fallback_reason);
    if (table->is_stale)
        notes->add(notes, "x-keyhole-stale", "true");
    const struct instant *latest = timeline_latest_commit(&table->snapshot->data);
    if (latest) {
        char time[32];
        snprintf(time, sizeof time, "%.*s", BYTES_ARG(latest->time));
        notes->add(notes, "x-keyhole-instant", time);
    }
    query->verb->describe(query, notes);
}

static void free_query(struct answer *answer) {
    struct query *query = (struct query *)answer;
    if (query->verb->finish)
        query->verb->finish(query);
    catalog_close(&query->catalog);
    text_free(&query->lines.scratch);
    table_close(&query->table);
    free(query);
}

static const struct answer_ops query_ops = {next_part, describe, free_query};

static bool start(struct query *query, struct store *store, struct err *err) {
    const struct question *question = query->question;
    if (!choose_format(query, err) ||
        !table_open(&query->table, store, question->bucket, question->key, &query->options, err))
        return false;
    if (check_as_of(query, err) && catalog_open(&query->catalog, &query->table, err) &&
        query->verb->start(query, err))
        return true;
    table_note_failure(&query->table, err);
    return false;
}

struct answer *table_query_start(struct store *store, const struct question *question,
                                 const struct table_options *options, struct err *err) {
    const struct verb *verb = find_verb(question->params, err);
    if (!verb || !check_parameters(verb, question->params, err))
        return NULL;
    struct query *query = calloc(1, verb->size);
    if (!query) {
        (void)err_no_memory(err);
        return NULL;
    }
    query->answer.ops = &query_ops;
    query->verb = verb;
    query->question = question;
    query->options = *options;
    query->lines.url = options->url;
    if (start(query, store, err))
        return &query->answer;
    free_query(&query->answer);
    return NULL;
}
