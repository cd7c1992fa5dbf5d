#include "lake/hudi/index/sources.h"

#include "base/escape.h"
#include "lake/hudi/index/blocks.h"

/* The base file or a projection, then the log blocks that apply. */
static bool add_slice(struct table *table, const struct index_query *query,
                      const struct group_query *group, const struct cover *cover,
                      const struct applied_blocks *blocks, struct arena *arena, struct sources *out,
                      struct err *err) {
    if (query->must_be_complete && blocks->cancels_commit)
        return err_set(err, ERR_CORRUPT, "the index %s has rolled back a commit that the table has",
                       quoted(query->index->name).text);
    if (cover) {
        (void)arena_push(arena, out, (struct source){SOURCE_PROJECTED, .cover = cover});
    } else if (group->slice->base) {
        struct object *base = table_index_object(table, query->index, group->slice->base, err);
        if (!base)
            return false;
        struct source source = {SOURCE_HFILE, whole_object(base), group->selector, NULL};
        (void)arena_push(arena, out, source);
    }
    for (size_t i = 0; i < blocks->count; i++) {
        const struct log_block *block = blocks->items[i].block;
        struct source source = {
            block->kind == BLOCK_HFILE ? SOURCE_HFILE : SOURCE_DELETES,
            {blocks->items[i].object, block->content.start, range_size(block->content)},
            group->selector,
            NULL};
        if (source.window.length > 0) /* Hudi writes no content for a block without records. */
            (void)arena_push(arena, out, source);
    }
    return arena_ok(arena, err);
}

bool sources_choose(struct table *table, const struct index_query *query, struct arena *arena,
                    struct sources *out, struct err *err) {
    size_t count = query->groups.count;
    const struct file_slice **slices = arena_alloc(arena, count, sizeof *slices);
    struct applied_blocks *blocks = arena_alloc(arena, count, sizeof *blocks);
    const struct cover **covers = arena_alloc(arena, count, sizeof *covers);
    if (!slices || !blocks || !covers)
        return arena_ok(arena, err);
    const struct index_projector *projector = table_projector(table);
    if (projector && !projector->find_covers(table, query, arena, covers, err))
        return false;
    for (size_t i = 0; i < count; i++)
        slices[i] = projector && covers[i] ? projector->newer_logs(covers[i])
                                           : query->groups.items[i].slice;
    bool ok = blocks_find(table, query->index, slices, count, arena, blocks, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = add_slice(table, query, &query->groups.items[i], covers[i], &blocks[i], arena, &out[i],
                       err);
    return ok;
}
