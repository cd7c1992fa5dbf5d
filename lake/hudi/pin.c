#include "lake/hudi/pin.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/encode.h"
#include "base/text.h"
#include "base/units.h"
#include "lake/hudi/snapshot.h"

/* A client that names the cached commits has itself just listed the timeline. The limit is for what
 * changes without a commit, such as a new index. */
#define MATCHED_TRUST (60 * SECOND)

bool pin_name_commits(const struct timeline *timeline, char name[static COMMITS_DIGITS + 1],
                      struct err *err) {
    struct text times = {0};
    for (size_t i = 0; i < timeline->count; i++) {
        if (!instant_is_commit(&timeline->items[i]))
            continue;
        text_put(&times, timeline->items[i].time);
        text_putc(&times, '\n');
    }
    uint8_t digest[SHA256_DIGEST_LENGTH];
    bool ok = !times.failed && EVP_Digest(times.ptr, times.len, digest, NULL, EVP_sha256(), NULL);
    text_free(&times);
    if (!ok)
        return err_no_memory(err);
    hex_encode(name, bytes_of(digest, sizeof digest));
    return true;
}

/* Whether a commit up to `time` may have begun or completed since the timeline was listed. */
static bool may_have_grown(const struct timeline *timeline, struct bytes time) {
    const struct instant *latest = timeline_latest_commit(timeline);
    if (!latest || bytes_compare(latest->time, time) < 0)
        return true;
    for (size_t i = 0; i < timeline->count && bytes_compare(timeline->items[i].time, time) <= 0;
         i++)
        if (!instant_is_completed(&timeline->items[i]))
            return true;
    return false;
}

uint64_t pin_trust(const struct table_pin *pin, const struct snapshot *cached, uint64_t ttl) {
    if (pin->commits) {
        bool fits = strcmp(pin->commits, cached->commits) == 0 && cached->unsynced.count == 0 &&
                    cached->unfinished_undoing.len == 0;
        return fits ? max_u64(ttl, MATCHED_TRUST) : 0;
    }
    return pin->as_of.len > 0 && may_have_grown(&cached->data, pin->as_of) ? 0 : ttl;
}
