#include "cli/print_answer.h"

#include <unistd.h>

#include "cli/aligned.h"
#include "cli/output_file.h"
#include "cli/progress.h"

static bool print_body(struct answer *answer, const struct bill *bill, bool *has_printed,
                       struct err *err) {
    struct output_file out = {.location = "-", .stream = stdout};
    struct progress progress;
    /* Records on the terminal show progress themselves, and a bar would be mixed into them. */
    progress_start(&progress, "bytes", isatty(STDOUT_FILENO) ? 0 : bill->use.selected);
    struct text part = {0};
    enum step step;
    do {
        part.len = 0;
        step = answer_next(answer, &part, err);
        if (step != STEP_FAILED && !output_file_write(&out, text_bytes(&part), err))
            step = STEP_FAILED;
        *has_printed |= step != STEP_FAILED && part.len > 0;
        progress_add(&progress, bill->use.fetched + bill->use.cached - progress.done);
    } while (step == STEP_MORE);
    progress_end(&progress);
    text_free(&part);
    return step == STEP_END && output_file_commit(&out, err);
}

static bool ask(struct storage *storage, const struct question *question, struct asking *asking,
                struct err *err) {
    for (int restarts = 0;; restarts++) {
        bool has_printed = false;
        struct answer *answer = answer_start(storage->store, question, err);
        if (asking->is_aligned)
            answer = aligned_answer(answer, err);
        bool ok = answer && print_body(answer, storage->bill, &has_printed, err);
        if (ok) {
            struct answer_facts facts = answer_describe(answer);
            asking->report(asking, &facts);
        }
        answer_free(answer);
        if (err->kind != ERR_CHANGED || has_printed || restarts == MAX_RESTARTS)
            return ok;
        err_clear(err);
        bill_discard(storage->bill);
        storage_renew(storage);
    }
}

bool print_answer(struct storage *storage, struct asking *asking, struct err *err) {
    struct arena arena = {0};
    struct table_options table = {.url = storage->url};
    if (asking->kind != QUERY_LOOKUP)
        table.projections = storage_projections(storage, &arena);
    struct question question = {.kind = asking->kind,
                                .bucket = storage->bucket,
                                .key = storage->key,
                                .params = asking->params,
                                .table = &table};
    bool ok = arena_ok(&arena, err) && ask(storage, &question, asking, err);
    arena_free(&arena);
    if (ok)
        storage_print_cost(storage);
    return ok;
}
