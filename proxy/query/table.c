#include "proxy/query/table.h"

#include <stdio.h>

#include "base/escape.h"
#include "lake/hudi/history.h"
#include "proxy/query/parameters.h"

static const struct verb *const verbs[] = {&partitions_verb, &files_verb, &locate_verb,
                                           &records_verb, &sync_verb};

/* Parameters that change an answer. Ignoring one would give another answer than was meant. */
static const struct {
    const char *name;
    bool repeats;
} narrowing[] = {
    {"where", false},      {"since", false},   {"index", false},    {"column", false},
    {"validate", false},   {"missing", false}, {"partition", true}, {"key", true},
    {"key64", true},       {"prefix", true},   {"prefix64", true},  {"from", true},
    {"to", true},          {"value", true},    {"as-of", false},    {"commits", false},
    {"candidates", false}, {"buckets", false}, {"stats", false},
};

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
        bool is_for_all = strcmp(name, "as-of") == 0 || strcmp(name, "commits") == 0;
        if (count > 0 && !is_for_all && !verb_takes(verb, name))
            return err_set(err, ERR_INVALID, "%s does not take %s; it takes:%.*s", verb->name, name,
                           (int)strlen(verb->parameters) - 1, verb->parameters);
        if (count > 1 && !narrowing[n].repeats)
            return err_set(err, ERR_INVALID, "%s is given %zu times: give it once", name, count);
    }
    return true;
}

static bool choose_format(struct table_query *query, struct err *err) {
    const struct verb *verb = query->verb;
    const struct param *asked = params_find(query->question->params, "format");
    struct bytes format = asked ? asked->value : BYTES("jsonl");
    query->lines.is_csv = verb->csv_columns && bytes_is_nocase(format, "csv");
    query->is_hfile = verb->has_hfile_form && bytes_is_nocase(format, "hfile");
    query->answer.content_type = query->lines.is_csv ? "text/csv; charset=utf-8"
                                 : query->is_hfile   ? "application/octet-stream"
                                                     : "application/x-ndjson";
    return query->lines.is_csv || query->is_hfile || bytes_is_nocase(format, "jsonl") ||
           err_set(err, ERR_INVALID, "the format of %s is jsonl%s%s, not %s", verb->name,
                   verb->csv_columns ? " or csv" : "", verb->has_hfile_form ? " or hfile" : "",
                   quoted(format).text);
}

static bool read_pin(struct table_query *query, struct err *err) {
    const struct params *params = query->question->params;
    struct table_pin *pin = &query->options.pin;
    const struct param *commits = params_find(params, "commits");
    if (commits && (commits->value.len != COMMITS_DIGITS ||
                    strspn((const char *)commits->value.ptr, "0123456789abcdef") != COMMITS_DIGITS))
        return err_set(
            err, ERR_INVALID,
            "commits=%s is not a SHA-256 in lower-case hex: send what x-keyhole-commits says",
            quoted(commits->value).text);
    pin->commits = params_get(params, "commits");
    return parameter_instant(params, "as-of", &query->arena, &pin->as_of, err);
}

bool table_query_looks_back(const struct table_query *query) {
    struct bytes as_of = query->options.pin.as_of;
    return as_of.len > 0 && history_goes_on_after(query->table.snapshot, as_of);
}

bool table_query_refuse_past(const struct table_query *query, struct err *err) {
    return err_set(err, ERR_INVALID,
                   "the table has changed since as-of=%.*s, and only files can look back, or "
                   "locate with candidates=true",
                   BYTES_ARG(query->options.pin.as_of));
}

/* For a verb that cannot look back, `as-of` pins the answer: it is the same, or refused. */
static bool check_pin(const struct table_query *query, struct err *err) {
    const struct table_pin *pin = &query->options.pin;
    const struct snapshot *snapshot = query->table.snapshot;
    if (pin->commits && strcmp(pin->commits, snapshot->commits) != 0)
        return err_set_s3(err, ERR_REFUSED, 412, "CommitsDiffer",
                          "the table's completed commits are not those that commits= names: read "
                          "its timeline again");
    return verb_takes(query->verb, "as-of") || !table_query_looks_back(query) ||
           table_query_refuse_past(query, err);
}

static enum step next_part(struct answer *answer, struct text *out, struct err *err) {
    /* A filter may pass nothing for a long time, and the caller should still get its turn. */
    enum { MAX_TURNS = 64 * 1024 };
    struct table_query *query = (struct table_query *)answer;
    if (query->has_ended)
        return STEP_END;
    size_t start = out->len;
    if (!query->has_begun && query->lines.is_csv)
        text_printf(out, "%s%s\n", query->verb->csv_columns,
                    query->verb->more_csv_columns ? query->verb->more_csv_columns(query) : "");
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

static void describe(const struct answer *answer, struct answer_facts *facts) {
    const struct table_query *query = (const struct table_query *)answer;
    facts->table = &query->table;
    facts->projections = &query->table.projections;
    query->verb->describe(query, facts);
}

static void free_query(struct answer *answer) {
    struct table_query *query = (struct table_query *)answer;
    if (query->verb->finish)
        query->verb->finish(query);
    catalog_close(&query->catalog);
    text_free(&query->lines.scratch);
    table_close(&query->table);
    arena_free(&query->arena);
    free(query);
}

static const struct answer_ops query_ops = {next_part, describe, free_query};

static bool start(struct table_query *query, struct store *store, struct err *err) {
    const struct question *question = query->question;
    if (!choose_format(query, err) || !read_pin(query, err) ||
        !table_open(&query->table, store, question->bucket, question->key, &query->options, err))
        return false;
    query->lines.has_bootstrap_column =
        query->lines.is_csv && query->table.snapshot->config.is_bootstrapped;
    if (check_pin(query, err) && catalog_open(&query->catalog, &query->table, err) &&
        query->verb->start(query, err))
        return true;
    table_note_failure(&query->table, err);
    return false;
}

struct answer *table_query_start(struct store *store, const struct question *question,
                                 struct err *err) {
    const struct verb *verb = find_verb(question->params, err);
    if (!verb || !check_parameters(verb, question->params, err))
        return NULL;
    struct table_query *query = calloc(1, verb->size);
    if (!query) {
        (void)err_no_memory(err);
        return NULL;
    }
    query->answer.ops = &query_ops;
    query->verb = verb;
    query->question = question;
    query->options = *question->table;
    query->lines.url = question->table->url;
    if (start(query, store, err))
        return &query->answer;
    free_query(&query->answer);
    return NULL;
}
