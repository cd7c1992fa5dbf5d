#include "lake/projection/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

static void finish_manifest(struct shared *shared) {
    struct manifest *manifest = (struct manifest *)shared;
    for (size_t i = 0; i < manifest->schemas.count; i++)
        avro_schema_release(manifest->schemas.items[i]);
    arena_free(&manifest->arena);
}

struct manifest *manifest_new(struct budget *budget, struct err *err) {
    struct manifest *manifest =
        shared_new(sizeof *manifest, sizeof *manifest, budget, finish_manifest, err);
    if (manifest)
        manifest->arena.budget = budget;
    return manifest;
}

static int compare_id(const void *id, const void *group) {
    return bytes_compare(*(const struct bytes *)id,
                         bytes_str(((const struct projected_group *)group)->id));
}

const struct projected_group *manifest_group(const struct manifest *manifest, struct bytes id) {
    if (manifest->groups.count == 0)
        return NULL;
    return bsearch(&id, manifest->groups.items, manifest->groups.count,
                   sizeof *manifest->groups.items, compare_id);
}

size_t manifest_find_schema(const struct manifest *manifest, struct bytes text) {
    size_t position = 0;
    while (position < manifest->schemas.count &&
           !bytes_equal(manifest->schemas.items[position]->text, text))
        position++;
    return position;
}

bool manifest_add_schema(struct manifest *manifest, struct bytes text, size_t *position,
                         struct err *err) {
    *position = manifest_find_schema(manifest, text);
    if (*position < manifest->schemas.count)
        return true;
    struct avro_schema *schema = avro_schema_parse(text, manifest->shared.budget, err);
    if (!schema)
        return false;
    if (!arena_push(&manifest->arena, &manifest->schemas, schema))
        avro_schema_release(schema);
    return arena_ok(&manifest->arena, err);
}

struct digest digest_of(const struct bytes *parts, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = XXH64(parts[i].ptr, parts[i].len, hash);
    struct digest digest;
    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, hash);
    return digest;
}
