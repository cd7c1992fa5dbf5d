#include "lake/projection/manifest.h"

#include <inttypes.h>

#include "base/escape.h"

/* `before` is the punctuation and the member's name. */
static void put_string(struct text *out, const char *before, const char *value) {
    text_puts(out, before);
    text_json_string(out, bytes_str(value));
}

static void put_names(struct text *out, const char *member, const struct names *names) {
    text_printf(out, ",\"%s\":[", member);
    for (size_t i = 0; i < names->count; i++) {
        text_puts(out, i ? "," : "");
        text_json_string(out, names->items[i]);
    }
    text_putc(out, ']');
}

static void put_file(struct text *out, const char *before, const struct pinned_file *file) {
    text_puts(out, before);
    put_string(out, "{\"name\":", file->name);
    put_string(out, ",\"etag\":", file->etag);
    text_printf(out, ",\"size\":%" PRIu64 "}", file->size);
}

static void put_group(struct text *out, const struct projected_group *group, size_t fields) {
    put_string(out, "{\"id\":", group->id);
    put_file(out, ",\"file\":", &group->file);
    text_printf(out, ",\"tail_size\":%" PRIu64 ",\"records\":%" PRIu64 ",\"tags\":[",
                group->tail_size, group->records);
    for (size_t i = 0; i < fields; i++)
        text_printf(out, "%s%u", i ? "," : "", group->tags[i]);
    text_puts(out, "],\"schemas\":[");
    for (size_t i = 0; i < group->schemas.count; i++)
        text_printf(out, "%s%zu", i ? "," : "", group->schemas.items[i]);
    text_puts(out, "],\"logs\":[");
    for (size_t i = 0; i < group->logs.count; i++)
        put_file(out, i ? "," : "", &group->logs.items[i]);
    text_putc(out, ']');
    if (group->base.name)
        put_file(out, ",\"base\":", &group->base);
    put_names(out, "applied", &group->applied);
    put_names(out, "skipped", &group->skipped);
    text_putc(out, '}');
}

void manifest_write(const struct manifest *manifest, struct text *out) {
    size_t start = out->len;
    text_printf(out, "{\"version\":%d,\"built\":%" PRIu64, MANIFEST_VERSION, manifest->built);
    put_string(out, ",\"table\":", manifest->table);
    text_puts(out, ",\"index\":");
    text_json_string(out, manifest->index);
    put_names(out, "by", &manifest->by);
    put_string(out, ",\"definition\":", manifest->definition);
    put_string(out, ",\"first_time\":", manifest->first_time);
    put_string(out, ",\"first_mark\":", manifest->first_mark);

    text_puts(out, ",\n\"groups\":[");
    for (size_t i = 0; i < manifest->groups.count; i++) {
        text_puts(out, i ? ",\n" : "\n");
        put_group(out, &manifest->groups.items[i], manifest->by.count);
    }
    text_puts(out, "],\n\"retired\":[");
    for (size_t i = 0; i < manifest->retired.count; i++) {
        put_string(out, i ? ",{\"name\":" : "{\"name\":", manifest->retired.items[i].name);
        text_printf(out, ",\"since\":%" PRIu64 "}", manifest->retired.items[i].since);
    }
    text_puts(out, "],\n\"schemas\":[");
    for (size_t i = 0; i < manifest->schemas.count; i++) {
        text_puts(out, i ? ",\n" : "");
        text_json_string(out, manifest->schemas.items[i]->text);
    }
    text_putc(out, ']');

    struct bytes content = bytes_skip(text_bytes(out), start);
    text_printf(out, CHECKSUM_MEMBER "\"%s\"}\n", digest_of(&content, 1).text);
}
