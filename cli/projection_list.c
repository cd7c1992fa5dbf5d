#include "cli/projection_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/escape.h"

static void put_json(struct text *out, const struct projection_status *status) {
    const struct manifest *manifest = status->manifest;
    text_puts(out, "{\"name\":");
    text_json_string(out, bytes_str(status->name));
    text_printf(out, ",\"state\":\"%s\"", projection_state_word(status));
    if (status->reason)
        text_printf(out, ",\"reason\":\"%s\"", mismatch_word(status->reason));
    if (manifest) {
        text_puts(out, ",\"index\":");
        text_json_string(out, manifest->index);
        text_puts(out, ",\"by\":[");
        for (size_t i = 0; i < manifest->by.count; i++) {
            text_puts(out, i ? "," : "");
            text_json_string(out, manifest->by.items[i]);
        }
        text_printf(out,
                    "],\"size\":%" PRIu64 ",\"records\":%" PRIu64 ",\"built\":\"%s\",\"groups\":%zu"
                    ",\"groups_stale\":%zu,\"groups_disabled\":%zu",
                    status->size, status->records, format_iso_time(status->manifest->built).text,
                    status->groups, status->behind, status->disabled);
        if (manifest_is_of_dataset(manifest))
            text_printf(out, ",\"buckets\":%u,\"files\":%zu,\"files_newer\":%" PRIu64,
                        manifest->dataset.buckets, manifest->dataset.files.count,
                        status->newer_files);
    }
    text_puts(out, "}\n");
}

#define COLUMNS "%-20.19s %10s %13s  "

static void put_row(struct text *out, const struct projection_status *status, int name_width) {
    size_t start = out->len;
    text_printable(out, bytes_str(status->name));
    text_printf(out, "%*s" COLUMNS "%s", name_width - (int)(out->len - start), "",
                status->manifest ? format_iso_time(status->manifest->built).text : "-",
                human_size(status->size).text, human_count(status->records).text,
                projection_state_word(status));
    if (status->reason)
        text_printf(out, ": %s", mismatch_word(status->reason));
    size_t affected = status->reason ? status->disabled : status->behind;
    if (affected > 0)
        text_printf(out, " (%zu of %zu groups)", affected, status->groups);
    else if (status->newer_files > 0)
        text_printf(out, " (%s newer files)", human_count(status->newer_files).text);
    text_putc(out, '\n');
}

bool print_projections(const struct projection_statuses *all, struct err *err) {
    bool for_people = isatty(STDOUT_FILENO);
    int name_width = sizeof "PROJECTION ";
    for (size_t i = 0; i < all->count; i++)
        name_width = (int)max_u64(name_width, strlen(all->items[i].name) + 2);
    struct text out = {0};
    if (for_people && all->count > 0)
        text_printf(&out, "%-*s" COLUMNS "STATE\n", name_width, "PROJECTION", "BUILT (UTC)", "SIZE",
                    "RECORDS");
    for (size_t i = 0; i < all->count; i++) {
        if (for_people)
            put_row(&out, &all->items[i], name_width);
        else
            put_json(&out, &all->items[i]);
    }
    bool ok = text_ok(&out, err);
    if (ok)
        fputs(text_str(&out), stdout);
    text_free(&out);
    return ok;
}
