#include "cli/storage.h"

#include <stdio.h>

void storage_print_cost(const struct storage *storage) {
    struct tally tally = bill_tally(storage->bill);
    fprintf(stderr, "%s call%s, %s bytes transferred", human_count(tally.calls).text,
            tally.calls == 1 ? "" : "s", human_count(tally.bytes_transferred).text);
    const struct {
        const char *name;
        uint64_t bytes;
    } parts[] = {
        {"selected", tally.bytes_selected}, {"cached", tally.bytes_cached},
        {"gap", tally.bytes_gap},           {"index", tally.bytes_index},
        {"wasted", tally.bytes_wasted},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (i == 0 || parts[i].bytes)
            fprintf(stderr, "%s%s %s", i ? ", " : " (", parts[i].name,
                    human_count(parts[i].bytes).text);
    fputs(")\n", stderr);
}
