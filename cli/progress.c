#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define FIRST_DRAW (300 * MILLISECOND)
#define BETWEEN_DRAWS (100 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

enum { BAR_WIDTH = 20, LOOKS = 10000 };

void progress_start(struct progress *progress, const char *unit, uint64_t total) {
    const char *terminal = getenv("TERM");
    bool can_draw = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    uint64_t now = clock_monotonic();
    *progress = (struct progress){
        .unit = unit,
        .total = total,
        .started = now,
        .next_draw = now + FIRST_DRAW,
        .next_look = can_draw && total > 0 ? 0 : UINT64_MAX,
    };
}

static void draw(const struct progress *progress, uint64_t now) {
    uint64_t done = min_u64(progress->done, progress->total);
    double part = (double)done / (double)progress->total;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '.', BAR_WIDTH);
    memset(bar, '#', (size_t)(part * BAR_WIDTH));

    bool is_size = strcmp(progress->unit, "bytes") == 0;
    struct human (*human)(uint64_t) = is_size ? human_size : human_count;
    double seconds = (double)(now - progress->started) / (double)SECOND;
    fprintf(stderr, ERASE_LINE "[%s] %3.0f%%  %s of %s%s%s, %.0f s left", bar, 100 * part,
            human(done).text, human(progress->total).text, is_size ? "" : " ",
            is_size ? "" : progress->unit, seconds / part - seconds);
}

void progress_add(struct progress *progress, uint64_t amount) {
    progress->done += amount;
    if (progress->done <= progress->next_look)
        return;
    progress->next_look = progress->done + progress->total / LOOKS;
    uint64_t now = clock_monotonic();
    if (now < progress->next_draw)
        return;
    progress->next_draw = now + BETWEEN_DRAWS;
    progress->is_shown = true;
    draw(progress, now);
}

void progress_end(struct progress *progress) {
    if (progress->is_shown)
        fputs(ERASE_LINE, stderr);
    progress->is_shown = false;
    progress->next_look = UINT64_MAX;
}
