#include "lake/projection/layout.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/encode.h"
#include "base/path.h"

enum { MAX_READABLE_PART = 48 };

static const char *move_to_arena(struct text *text, struct arena *arena) {
    arena->failed |= text->failed;
    const char *string = text->failed ? NULL : arena_string(arena, text_bytes(text));
    text_free(text);
    return string;
}

const char *projection_name(struct bytes index, const struct names *by, unsigned buckets,
                            struct arena *arena) {
    struct text name = {0};
    text_percent_encode(&name, index);
    for (size_t i = 0; i < by->count; i++) {
        text_putc(&name, i == 0 ? '@' : ',');
        text_percent_encode(&name, by->items[i]);
    }
    if (buckets > 0)
        text_printf(&name, "@%u", buckets);
    return move_to_arena(&name, arena);
}

/* The table's folder is named for people, and told from its namesakes by a hash. */
static const char *path_of(const struct projection_store *place, const char *folder,
                           const char *name, const char *suffix, struct arena *arena) {
    struct bytes table = bytes_str(place->table);
    struct text path = {0};
    text_printf(&path, "%s%s", place->prefix, *place->prefix ? "/" : "");
    text_percent_encode(&path, bytes_head(path_file_name(table), MAX_READABLE_PART));
    text_printf(&path, "-%016" PRIx64 "/%s/%s%s", (uint64_t)XXH64(table.ptr, table.len, 0), folder,
                name, suffix);
    return move_to_arena(&path, arena);
}

const char *manifests_folder(const struct projection_store *place, struct arena *arena) {
    return path_of(place, "manifests", "", "", arena);
}

const char *manifest_key(const struct projection_store *place, const char *projection,
                         struct arena *arena) {
    return path_of(place, "manifests", projection, MANIFEST_SUFFIX, arena);
}

const char *data_folder(const struct projection_store *place, const char *projection,
                        struct arena *arena) {
    return path_of(place, "data", projection, "/", arena);
}

#define BUILD_ID_FORMAT "%" PRIu64 "-%" PRIu64 "-%" PRIu64

const char *data_file_name(const struct build_id *build, uint64_t number, struct arena *arena) {
    return arena_printf(arena, BUILD_ID_FORMAT "-%04" PRIu64 ".hfile", build->started,
                        build->machine, build->process, number);
}

const char *lease_key(const struct projection_store *place, const char *projection,
                      const struct build_id *build, struct arena *arena) {
    const char *name = arena_printf(arena, "/" BUILD_ID_FORMAT LEASE_SUFFIX, build->started,
                                    build->machine, build->process);
    return name ? path_of(place, "data", projection, name, arena) : NULL;
}

bool build_of_data_file(struct bytes name, struct build_id *out) {
    return bytes_to_u64(bytes_split(&name, '-'), &out->started) &&
           bytes_to_u64(bytes_split(&name, '-'), &out->machine) &&
           bytes_to_u64(bytes_split(&name, '-'), &out->process) &&
           (bytes_find(name, BYTES(".hfile")) != BYTES_NOT_FOUND ||
            bytes_starts_with(name, BYTES("lease")));
}

bool build_id_equal(const struct build_id *a, const struct build_id *b) {
    return a->started == b->started && a->machine == b->machine && a->process == b->process;
}
