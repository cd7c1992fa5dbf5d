#include "cli/print_answer.h"

#include <unistd.h>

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

bool print_answer(struct storage *storage, const struct asking *asking, struct err *err) {
    const struct question question = {
        .bucket = storage->bucket, .key = storage->key, .params = asking->params};
    for (int restarts = 0;; restarts++) {
        bool has_printed = false;
        struct answer *answer = asking->start(asking->context, storage->store, &question, err);
        bool ok = answer && print_body(answer, storage->bill, &has_printed, err);
        if (ok)
            answer_describe(answer, asking->notes);
        answer_free(answer);
        if (err->kind != ERR_CHANGED || has_printed || restarts == MAX_RESTARTS)
            return ok;
        err_clear(err);
        bill_discard(storage->bill);
        storage_renew(storage);
    }
}
