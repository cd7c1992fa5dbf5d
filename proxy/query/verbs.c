/* Each table verb: its parameters as a request to lake/, and the result as lines. */
#include "base/escape.h"
#include "lake/hudi/verbs/candidates.h"
#include "lake/hudi/verbs/files.h"
#include "lake/hudi/verbs/locate.h"
#include "lake/hudi/verbs/records.h"
#include "lake/hudi/verbs/sync.h"
#include "proxy/query/hfile_answer.h"
#include "proxy/query/keys.h"
#include "proxy/query/parameters.h"
#include "proxy/query/table.h"

static bool read_files_request(struct table_query *query, struct files_request *request,
                               struct err *err) {
    const struct params *params = query->question->params;
    struct arena *arena = &query->table.arena;
    request->as_of = query->options.pin.as_of;
    return parameter_instant(params, "since", arena, &request->since, err) &&
           parameter_filter(params, arena, &request->filter, err) &&
           parameter_word(params, "stats", "off", &request->ignores_stats, err) &&
           parameter_partitions(params, arena, &request->partitions, err);
}

static void describe_pruning(const struct pruner *pruner, struct answer_facts *facts) {
    facts->pruned = pruner->filter ? pruner->dropped : NULL;
}

/* An index that lags the table is refused, unless the question says `stale=ok`. */
static const struct table_index *find_index(struct table_query *query, struct bytes name,
                                            struct err *err) {
    bool stale_ok;
    return parameter_word(query->question->params, "stale", "ok", &stale_ok, err)
               ? table_exact_index(&query->table, name, stale_ok, err)
               : NULL;
}

static void describe_keys(const struct table_query *query, const struct key_tally *tally,
                          bool are_record_keys, struct answer_facts *facts) {
    const struct table_config *config = &query->table.snapshot->config;
    bool are_named =
        are_record_keys && (config->key_fields.count > 1 || config->key_style == KEYS_NAMED);
    facts->selector = tally->selector;
    facts->tally = tally;
    if (query->has_ended)
        keys_hint(query->question, tally, are_named ? &config->key_fields : NULL, &facts->hint);
}

static const char *more_slice_columns(const struct table_query *query) {
    return query->lines.has_bootstrap_column ? ",bootstrap_file" : "";
}

/* hudi=partitions */

struct partitions_query {
    struct table_query query;
    struct partition_list list;
    size_t next;
};

static bool start_partitions(struct table_query *query, struct err *err) {
    struct partitions_query *self = (struct partitions_query *)query;
    struct files_request request = {0};
    return read_files_request(query, &request, err) &&
           partitions_find(&self->list, &query->catalog, &request, err);
}

static enum step next_partition(struct table_query *query, struct text *out, struct err *err) {
    (void)err;
    struct partitions_query *self = (struct partitions_query *)query;
    if (self->next == self->list.names.count)
        return STEP_END;
    lines_string(&query->lines, out, "partition", self->list.names.items[self->next++]);
    lines_end(&query->lines, out);
    return STEP_MORE;
}

static void describe_partitions(const struct table_query *query, struct answer_facts *facts) {
    describe_pruning(&((const struct partitions_query *)query)->list.pruner, facts);
}

const struct verb partitions_verb = {
    .name = "partitions",
    .parameters = " where stats ",
    .csv_columns = "partition",
    .size = sizeof(struct partitions_query),
    .start = start_partitions,
    .next = next_partition,
    .describe = describe_partitions,
};

/* hudi=files */

struct files_query {
    struct table_query query;
    struct files_cursor cursor;
};

static bool start_files(struct table_query *query, struct err *err) {
    struct files_request request = {0};
    return read_files_request(query, &request, err) &&
           files_open(&((struct files_query *)query)->cursor, &query->catalog, &request, err);
}

static enum step next_file(struct table_query *query, struct text *out, struct err *err) {
    const struct file_slice *slice;
    enum step step = files_next(&((struct files_query *)query)->cursor, &slice, err);
    if (slice) {
        lines_slice(&query->lines, out, slice);
        lines_end(&query->lines, out);
    }
    return step;
}

static void describe_files(const struct table_query *query, struct answer_facts *facts) {
    describe_pruning(&((const struct files_query *)query)->cursor.pruner, facts);
}

static void finish_files(struct table_query *query) {
    files_close(&((struct files_query *)query)->cursor);
}

const struct verb files_verb = {
    .name = "files",
    .parameters = " partition where as-of since stats ",
    .csv_columns = SLICE_COLUMNS,
    .more_csv_columns = more_slice_columns,
    .size = sizeof(struct files_query),
    .start = start_files,
    .next = next_file,
    .describe = describe_files,
    .finish = finish_files,
};

/* hudi=locate */

struct locate_query {
    struct table_query query;
    struct selector keys;
    bool allows_candidates;
    bool is_certain; /* The record index answers. It says which of the cursors is in use. */
    struct locate_cursor cursor;
    struct candidates_cursor candidates;
};

static bool read_record_keys(struct locate_query *self, struct err *err) {
    const struct question *question = self->query.question;
    struct table *table = &self->query.table;
    const struct param *column = params_find(question->params, "column");
    bool has_value = params_find(question->params, "value");
    bool has_keys = selector_is_asked(question->params) || question->has_body;
    bool has_list = params_find(question->params, "lookup"); /* It may be empty. */
    struct names values;
    if (column && (has_value || has_list) && !has_keys)
        return parameter_list(question->params, "value", &table->arena, &values, err) &&
               locate_keys_by_value(table, column->value, &values, &self->keys, err);
    if (column || has_value || !(has_keys || has_list))
        return err_set(err, ERR_INVALID,
                       "locate takes either record keys, or a column and a value");
    if (!selector_from_question(&self->keys, table->store, question, err))
        return false;
    return self->keys.ranges.count == 0 ||
           err_set(err, ERR_INVALID, "locate takes whole keys: for prefixes, use hudi=records");
}

/* Sets `*index` to the record index, or leaves it NULL where candidates must stand in for it. */
static bool choose_record_index(struct locate_query *self, const struct table_index **index,
                                struct err *err) {
    struct table_query *query = &self->query;
    const struct snapshot *snapshot = query->table.snapshot;
    bool has_index = snapshot_index(snapshot, BYTES(RECORD_INDEX));
    bool may_guess = self->allows_candidates && !params_find(query->question->params, "column");
    if (may_guess && (!has_index || table_query_looks_back(query)))
        return true;
    if (table_query_looks_back(query))
        return table_query_refuse_past(query, err);
    *index = find_index(query, BYTES(RECORD_INDEX), err);
    if (may_guess && err->kind == ERR_STALE_INDEX)
        err_clear(err);
    if (!has_index && !self->allows_candidates)
        err_add_context(err, "without candidates=true, which gives the slices that may hold each "
                             "key, locate needs the record index");
    return err->kind == ERR_NONE;
}

static bool start_locate(struct table_query *query, struct err *err) {
    enum { MOST_BUCKETS = 100 * 1000 * 1000 }; /* A file id has eight digits for one. */
    struct locate_query *self = (struct locate_query *)query;
    const struct params *params = query->question->params;
    self->keys = selector_empty(query->table.store->budget);
    const struct table_index *index = NULL;
    struct files_request files = {0};
    bool wants_missing;
    uint64_t buckets = 0;
    if (!parameter_switch(params, "candidates", &self->allows_candidates, err) ||
        !choose_record_index(self, &index, err) || !read_files_request(query, &files, err) ||
        !parameter_switch(params, "missing", &wants_missing, err) ||
        !parameter_number(params, "buckets", 1, MOST_BUCKETS, &buckets, err))
        return false;
    if (buckets > 0 && !self->allows_candidates)
        return err_set(err, ERR_INVALID, "buckets narrows candidates: add candidates=true");
    self->is_certain = index != NULL;
    if (!index) {
        struct candidates_request request = {files, &self->keys, (uint32_t)buckets, wants_missing};
        return read_record_keys(self, err) &&
               candidates_open(&self->candidates, &query->catalog, &request, err);
    }
    struct locate_request request = {index, &self->keys, files.partitions, wants_missing};
    return catalog_expect_slices(&query->catalog, err) && read_record_keys(self, err) &&
           locate_open(&self->cursor, &query->catalog, &request, err);
}

static const char *more_locate_columns(const struct table_query *query) {
    if (!((const struct locate_query *)query)->allows_candidates)
        return more_slice_columns(query);
    return query->lines.has_bootstrap_column ? ",bootstrap_file,certain" : ",certain";
}

static enum step next_location(struct table_query *query, struct text *out, struct err *err) {
    struct locate_query *self = (struct locate_query *)query;
    const struct located_key *row;
    enum step step = self->is_certain ? locate_next(&self->cursor, &row, err)
                                      : candidates_next(&self->candidates, &row, err);
    if (row) {
        lines_key(&query->lines, out, self->keys.keys.items[row->key]);
        lines_slice(&query->lines, out, row->slice);
        if (self->allows_candidates)
            lines_boolean(&query->lines, out, "certain", self->is_certain || !row->slice);
        lines_end(&query->lines, out);
    }
    return step;
}

static void describe_locate(const struct table_query *query, struct answer_facts *facts) {
    const struct locate_query *self = (const struct locate_query *)query;
    describe_keys(query, self->is_certain ? &self->cursor.tally : &self->candidates.tally, true,
                  facts);
    facts->are_candidates = !self->is_certain;
}

static void finish_locate(struct table_query *query) {
    struct locate_query *self = (struct locate_query *)query;
    locate_close(&self->cursor);
    candidates_close(&self->candidates);
    selector_free(&self->keys);
}

const struct verb locate_verb = {
    .name = "locate",
    .parameters = " key key64 column value partition missing as-of candidates buckets ",
    .csv_columns = "key," SLICE_COLUMNS,
    .size = sizeof(struct locate_query),
    .more_csv_columns = more_locate_columns,
    .start = start_locate,
    .next = next_location,
    .describe = describe_locate,
    .finish = finish_locate,
};

/* hudi=records */

struct records_query {
    struct table_query query;
    struct selector selector;
    struct records_cursor cursor;
    bool is_merged; /* The cursor has ended. */
    struct merged_hfile hfile;
};

static bool read_selector(struct records_query *self, const struct where *filter, struct err *err) {
    const struct question *question = self->query.question;
    if (question->has_body || keys_are_in(question->params))
        return selector_from_question(&self->selector, self->query.table.store, question, err);
    if (!filter)
        return err_set(err, ERR_INVALID,
                       "records needs key, prefix, from, to or where; an empty prefix selects all");
    return records_select_by_filter(&self->selector, filter, err);
}

static bool start_records(struct table_query *query, struct err *err) {
    struct records_query *self = (struct records_query *)query;
    struct table *table = &query->table;
    const struct params *params = query->question->params;
    const struct param *name = params_find(params, "index");
    self->selector = selector_empty(table->store->budget);
    if (!name)
        return err_set(err, ERR_INVALID, "records needs an index; the table's are: %s",
                       names_join(&table->snapshot->config.indexes).text);
    struct records_request request = {.index = find_index(query, name->value, err),
                                      .selector = &self->selector};
    self->hfile = (struct merged_hfile){.store = table->store, .codec = CODEC_GZ};
    return request.index && parameter_filter(params, &table->arena, &request.filter, err) &&
           parameter_partitions(params, &table->arena, &request.partitions, err) &&
           (!query->is_hfile || hfile_answer_codec(params, &self->hfile.codec, err)) &&
           read_selector(self, request.filter, err) &&
           records_open(&self->cursor, table, &request, err);
}

static enum step next_for_hfile(struct records_query *self, struct text *out, struct err *err) {
    if (self->is_merged)
        return merged_hfile_write(&self->hfile, out, err);
    const struct merged_record *record;
    enum step step = records_next(&self->cursor, &record, err);
    if (step == STEP_FAILED || (record && !merged_hfile_hold(&self->hfile, record, err)))
        return STEP_FAILED;
    self->is_merged = step == STEP_END;
    return STEP_MORE;
}

static enum step next_record(struct table_query *query, struct text *out, struct err *err) {
    if (query->is_hfile)
        return next_for_hfile((struct records_query *)query, out, err);
    const struct merged_record *record;
    enum step step = records_next(&((struct records_query *)query)->cursor, &record, err);
    return !record || record_to_json(record->schema, record->key, record->value, out, err)
               ? step
               : STEP_FAILED;
}

static void describe_records(const struct table_query *query, struct answer_facts *facts) {
    const struct records_cursor *cursor = &((const struct records_query *)query)->cursor;
    describe_keys(query, &cursor->tally, bytes_is(cursor->request.index->name, RECORD_INDEX),
                  facts);
}

static void finish_records(struct table_query *query) {
    struct records_query *self = (struct records_query *)query;
    merged_hfile_free(&self->hfile);
    records_close(&self->cursor);
    selector_free(&self->selector);
}

const struct verb records_verb = {
    .name = "records",
    .parameters = " index key key64 prefix prefix64 from to where partition ",
    .has_hfile_form = true,
    .size = sizeof(struct records_query),
    .start = start_records,
    .next = next_record,
    .describe = describe_records,
    .finish = finish_records,
};

/* hudi=sync */

struct sync_query {
    struct table_query query;
    bool validates;
    struct sync_report report;
    enum sync_finding finding; /* With `next`, what is to be written next. */
    size_t next;
};

static bool start_sync(struct table_query *query, struct err *err) {
    struct sync_query *self = (struct sync_query *)query;
    return parameter_switch(query->question->params, "validate", &self->validates, err) &&
           sync_check(&self->report, &query->catalog, self->validates, err);
}

static bool is_written(const struct sync_query *self, enum sync_finding finding) {
    return finding == SYNC_UNSYNCED || self->report.found[finding].count > 0 ||
           (self->validates && finding != SYNC_RESIZED);
}

/* One object of arrays in JSON, and a row for each finding in CSV. */
static enum step next_finding(struct table_query *query, struct text *out, struct err *err) {
    static const char *const names[SYNC_FINDINGS] = {"unsynced", "missing", "extra", "resized"};
    (void)err;
    struct sync_query *self = (struct sync_query *)query;
    struct lines *lines = &query->lines;
    const struct names *list = &self->report.found[self->finding];
    const char *name = names[self->finding];
    bool is_json = !lines->is_csv && is_written(self, self->finding);
    if (is_json && self->next == 0)
        text_printf(out, "%c\"%s\":[", self->finding == SYNC_UNSYNCED ? '{' : ',', name);
    if (self->next == list->count) {
        text_puts(out, is_json ? "]" : "");
        self->next = 0;
        if (++self->finding < SYNC_FINDINGS)
            return STEP_MORE;
        text_puts(out, lines->is_csv ? "" : "}\n");
        out->failed |= lines->scratch.failed;
        return STEP_END;
    }
    struct bytes item = list->items[self->next];
    if (self->finding != SYNC_UNSYNCED)
        item = lines_url(lines, BYTES(""), item);
    if (is_json) {
        text_puts(out, self->next ? "," : "");
        text_json_string(out, item);
    } else {
        lines_string(lines, out, "finding", bytes_str(name));
        lines_string(lines, out, "name", item);
        lines_end(lines, out);
    }
    self->next++;
    return STEP_MORE;
}

static void describe_sync(const struct table_query *query, struct answer_facts *facts) {
    facts->sync =
        sync_holds(&((const struct sync_query *)query)->report) ? SYNC_HOLDS : SYNC_BROKEN;
}

const struct verb sync_verb = {
    .name = "sync",
    .parameters = " validate ",
    .csv_columns = "finding,name",
    .size = sizeof(struct sync_query),
    .start = start_sync,
    .next = next_finding,
    .describe = describe_sync,
};
