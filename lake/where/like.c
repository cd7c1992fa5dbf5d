#include "lake/where/like.h"

enum { ANY_RUN = -1, ANY_ONE = -2 };

bool like_compile(struct like *like, struct bytes pattern, int escape, struct arena *arena) {
    int16_t *steps = arena_alloc(arena, pattern.len + 1, sizeof *steps);
    uint8_t *prefix = arena_alloc(arena, pattern.len + 1, 1);
    if (!steps || !prefix)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < pattern.len; i++) {
        uint8_t c = pattern.ptr[i];
        if (c == escape && i + 1 < pattern.len)
            steps[count++] = pattern.ptr[++i];
        else if (c != '%')
            steps[count++] = (int16_t)(c == '_' ? ANY_ONE : c);
        else if (count == 0 || steps[count - 1] != ANY_RUN)
            steps[count++] = ANY_RUN;
    }
    size_t fixed = 0;
    for (; fixed < count && steps[fixed] >= 0; fixed++)
        prefix[fixed] = (uint8_t)steps[fixed];
    *like = (struct like){.steps = steps,
                          .count = count,
                          .prefix = bytes_of(prefix, fixed),
                          .prefix_decides = fixed + 1 == count && steps[fixed] == ANY_RUN};
    return true;
}

static size_t character_size(struct bytes text, size_t at) {
    return max_u64(1, utf8_sequence_length(bytes_skip(text, at)));
}

/* On a mismatch only the latest % needs to take more, so the time is at most quadratic. */
bool like_matches(const struct like *like, struct bytes text) {
    if (like->prefix_decides)
        return bytes_starts_with(text, like->prefix);
    size_t step = 0, at = 0;
    size_t retry_step = 0, retry_at = 0;
    while (at < text.len) {
        bool more = step < like->count;
        if (more && like->steps[step] == ANY_RUN) {
            retry_step = ++step;
            retry_at = at;
        } else if (more && like->steps[step] == ANY_ONE) {
            step++;
            at += character_size(text, at);
        } else if (more && like->steps[step] == text.ptr[at]) {
            step++;
            at++;
        } else if (retry_step > 0) {
            step = retry_step;
            at = retry_at += character_size(text, retry_at);
        } else {
            return false;
        }
    }
    return step == like->count || (step + 1 == like->count && like->steps[step] == ANY_RUN);
}
