#include "tests/fuzz/support/answers.h"

#include "proxy/query/lookup.h"

bool look_up(struct bytes file, struct bytes query, struct text *body) {
    struct memory_store *memory = memory_store_new();
    memory->budget.limit = FUZZ_MEMORY;
    memory->store.tail_size = 4 * KIB;
    memory_store_put(memory, MEMORY_BUCKET, "f", file);

    struct params params = {0};
    require(params_parse_query(&params, &scratch, query, true));
    struct question question = {.bucket = MEMORY_BUCKET, .key = "f", .params = &params};
    struct err err = {0};
    struct answer *answer = lookup_start(&memory->store, &question, &err);
    enum step step = answer ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE)
        step = answer_next(answer, body, &err);
    answer_free(answer);
    memory_store_free(memory);
    return outcome(step == STEP_END, &err);
}

static bool run(struct table_fixture *table, const char *query) {
    struct err err = {0};
    memory_store_next_request(table->memory);
    return outcome(fixture_run(table, query, &err), &err);
}

static bool asks_for_json(const char *query) {
    struct params params = {0};
    require(params_parse_query(&params, &scratch, bytes_str(query), false));
    return !params_find(&params, "format");
}

void query_table(struct table_fixture *table, const char *query) {
    table->memory->budget.limit = FUZZ_MEMORY;
    if (!run(table, query))
        return;
    struct bytes first = arena_bytes(&table->arena, text_bytes(&table->body));
    if (asks_for_json(query))
        require_json_lines(first);
    require(run(table, query));
    require(bytes_equal(text_bytes(&table->body), first));
}
