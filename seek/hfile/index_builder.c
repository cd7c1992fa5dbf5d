#include "seek/hfile/index_builder.h"

#include "seek/hfile/format.h"

void index_builder_add(struct index_builder *index, struct range child, struct bytes key) {
    text_be64(&index->entries, child.start);
    text_be32(&index->entries, (uint32_t)range_size(child));
    text_put(&index->entries, key);
    index->ends.failed |= index->entries.failed || index->entries.len > INT32_MAX;
    text_be32(&index->ends, (uint32_t)index->entries.len);
}

void index_builder_free(struct index_builder *index) {
    text_free(&index->entries);
    text_free(&index->ends);
}

size_t index_builder_count(const struct index_builder *index) {
    return index->ends.len / sizeof(uint32_t);
}

static size_t start_of(const struct index_builder *index, size_t entry) {
    if (entry == 0)
        return 0;
    struct cursor c =
        cursor_over(bytes_skip(text_bytes(&index->ends), (entry - 1) * sizeof(uint32_t)));
    return cursor_be32(&c);
}

static struct bytes entries_between(const struct index_builder *index, size_t first, size_t end) {
    return bytes_skip(bytes_head(text_bytes(&index->entries), start_of(index, end)),
                      start_of(index, first));
}

struct range index_builder_child(const struct index_builder *index, size_t entry) {
    struct cursor c = cursor_over(entries_between(index, entry, entry + 1));
    uint64_t start = cursor_be64(&c);
    return (struct range){start, start + cursor_be32(&c)};
}

struct bytes index_builder_key(const struct index_builder *index, size_t entry) {
    return bytes_skip(entries_between(index, entry, entry + 1), CHILD_SIZE);
}

size_t index_builder_size(const struct index_builder *index, size_t first, size_t end) {
    return (end - first + 2) * sizeof(uint32_t) + entries_between(index, first, end).len;
}

void index_builder_write_inner(const struct index_builder *index, size_t first, size_t end,
                               struct text *out) {
    text_be32(out, (uint32_t)(end - first));
    for (size_t entry = first; entry <= end; entry++)
        text_be32(out, (uint32_t)(start_of(index, entry) - start_of(index, first)));
    text_put(out, entries_between(index, first, end));
    out->failed |= index->ends.failed;
}

void index_builder_write_root(const struct index_builder *index, struct text *out) {
    for (size_t entry = 0; entry < index_builder_count(index); entry++) {
        struct bytes key = index_builder_key(index, entry);
        text_put(out, bytes_head(entries_between(index, entry, entry + 1), CHILD_SIZE));
        text_vlong(out, (int64_t)key.len);
        text_put(out, key);
    }
    out->failed |= index->ends.failed;
}
