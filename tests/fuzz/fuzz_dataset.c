/* A CSV dataset. The input is a query and then two files. The answer is refused or is JSON Lines,
 * and is the same again from the cache. */
#include "base/units.h"
#include "lake/hudi/table.h"
#include "proxy/query/answer.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/memory_store.h"

void fuzz_seeds(void) {
    seed(BYTES("dataset=rows&where=a > 1 OR t IS NULL" PART "Title\n\na,b,t\n1,\"x\"\"\",\n"
               "2,y,2024-01-15 10:00:00.5Z\n" PART "sep=;\r\nT;b;a\r\n2024/01/15;=\"007\";3\r\n"));
    seed(BYTES("dataset=rows&on=x,d&buckets=2&bucket=1&types=x:double&header=d&columns=d" PART
               "x|d|\n1.5|2024-02-29|\nNaN||\n" PART "# note\nd , x\n2024-01-01 , -1e3\n"));
    seed(BYTES("dataset=schema" PART "\xff\xfe"
               "a\0\t\0b\0\n\0"
               "1\0\t\0x\0\n\0" PART ""));
}

static bool ask(struct memory_store *memory, const struct params *params, struct text *body) {
    struct table_options options = {.url = "s3://lake/d", .timeline_ttl = SECOND};
    struct question question = {QUERY_DATASET, MEMORY_BUCKET, "d", params, .table = &options};
    struct err err = {0};
    memory_store_next_request(memory);
    struct answer *answer = answer_start(&memory->store, &question, &err);
    enum step step = answer ? STEP_MORE : STEP_FAILED;
    while (step == STEP_MORE)
        step = answer_next(answer, body, &err);
    answer_free(answer);
    return outcome(step == STEP_END, &err);
}

void fuzz_one(struct bytes input) {
    struct params params = {0};
    require(params_parse_query(&params, &scratch, take_part(&input), false));
    struct memory_store *memory = memory_store_new();
    memory_store_put(memory, MEMORY_BUCKET, "d/1.csv", take_part(&input));
    memory_store_put(memory, MEMORY_BUCKET, "d/2.csv", take_part(&input));
    struct text first = {0}, second = {0};
    if (ask(memory, &params, &first)) {
        if (!params_find(&params, "format"))
            require_json_lines(text_bytes(&first));
        require(ask(memory, &params, &second));
        require(bytes_equal(text_bytes(&first), text_bytes(&second)));
    }
    text_free(&first);
    text_free(&second);
    memory_store_free(memory);
}
