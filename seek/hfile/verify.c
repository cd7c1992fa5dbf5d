#include "seek/hfile/verify.h"

#include <inttypes.h>

#include "base/escape.h"
#include "seek/avro/json.h"
#include "seek/hfile/block.h"

static bool read_bloom(struct verification *verification, struct store *store,
                       const struct hfile *file, struct err *err) {
    struct want want = want_within(verification->window, file->bloom, PURPOSE_INDEX);
    if (!store_read(store, &want, 1, err))
        return false;
    verification->bloom = block_decode_bloom(store, file, want.got.bytes, err);
    slice_release(&want.got);
    return verification->bloom || hfile_blame_block(verification->window, "meta", file->bloom, err);
}

bool verification_start(struct verification *verification, struct store *store,
                        struct hfile_window window, struct err *err) {
    struct seek_target target = {window, selector_everything()};
    struct seek *seek = seek_new(store, &target, 1, IN_CHECKED_ORDER, err);
    *verification = (struct verification){.seek = seek, .window = window};
    if (!seek)
        return false;
    struct hfile *file = seek_file(seek, 0);
    if (!hfile_schema(store, file, &verification->schema, err))
        return hfile_blame(window, err);
    return range_size(file->bloom) == 0 || read_bloom(verification, store, file, err);
}

static bool check_record(struct verification *verification, const struct record *record,
                         struct err *err) {
    if (verification->bloom && !bloom_may_hold(verification->bloom, record->key))
        return err_set(err, ERR_CORRUPT, "its bloom filter denies its key %s",
                       quoted(record->key).text);
    verification->count++;
    verification->json.len = 0;
    if (verification->schema &&
        !avro_to_json(verification->schema, record->value, record->key, &verification->json, err))
        return err_wrap(err, "the value of %s", quoted(record->key).text);
    return text_ok(&verification->json, err);
}

static bool check_count(const struct verification *verification, struct err *err) {
    uint64_t stated = hfile_record_count(seek_file(verification->seek, 0));
    return verification->count == stated ||
           err_set(err, ERR_CORRUPT, "it holds %" PRIu64 " records, but its trailer says %" PRIu64,
                   verification->count, stated);
}

enum step verification_step(struct verification *verification, struct err *err) {
    struct record record;
    enum step step = seek_next(verification->seek, 0, &record, err);
    if (step == STEP_FAILED || (step == STEP_MORE ? check_record(verification, &record, err)
                                                  : check_count(verification, err)))
        return step;
    hfile_blame(verification->window, err);
    return STEP_FAILED;
}

void verification_free(struct verification *verification) {
    shared_release(verification->bloom ? &verification->bloom->shared : NULL);
    text_free(&verification->json);
    seek_free(verification->seek);
}
