/* What a namespace tells readers. */
#include "base/path.h"
#include "proxy/http/headers.h"
#include "proxy/namespace/names.h"

#define TOKEN_MARK "keyhole-"
#define LAST_CHARACTER "\xF4\x8F\xBF\xBF" /* U+10FFFF */

/* Stores refuse or rewrite other keys, each in its own way. */
static bool is_ordinary(struct bytes path) {
    if (path.len > 1 && bytes_ends_with(path, BYTES("/")))
        path.len--;
    return path.len < LONGEST_KEY && path_is_safe(path) && bytes_are_utf8(path);
}

bool namespace_lacks(struct object_namespace *space, struct bytes key) {
    if (!is_ordinary(key))
        return false;
    pthread_mutex_lock(&space->lock);
    const struct name_entry *entry = name_entry_of(tree_get(&space->entries, key));
    bool lacks = namespace_knows(space, key) &&
                 (!entry || (name_is_certain(entry) && entry->state == NAME_ABSENT));
    space->stats.answers += lacks;
    pthread_mutex_unlock(&space->lock);
    return lacks;
}

bool namespace_holds(struct object_namespace *space, struct bytes key, const char *etag,
                     uint64_t size) {
    pthread_mutex_lock(&space->lock);
    const struct name_entry *entry = name_entry_of(tree_get(&space->entries, key));
    bool holds = entry && namespace_knows(space, key) && name_is_certain(entry) &&
                 entry->state == NAME_PRESENT && entry->size == size && *etag &&
                 etags_equal(entry->etag, etag);
    space->stats.answers += holds;
    pthread_mutex_unlock(&space->lock);
    return holds;
}

/* Owners are not kept. Stores differ over an empty page and over a start inside a common prefix,
 * and MinIO's own markers end with a note in brackets that is no part of a key. */
static bool is_answerable(const struct page_writer *page) {
    const struct listing_query *query = &page->query;
    struct bytes start = text_bytes(&page->last), group = listing_group_of(query, start);
    return is_ordinary(query->prefix) && query->max_keys > 0 &&
           !bytes_is_nocase(params_value(query->params, "fetch-owner"), "true") &&
           (query->is_v2 || !params_find(query->params, "list-type")) &&
           (start.len == 0 || bytes_starts_with(start, query->prefix)) &&
           (group.len == 0 || group.len == start.len) &&
           (query->is_v2 || !bytes_ends_with(start, BYTES("]")));
}

static const struct name_entry *next_wanted(const struct object_namespace *space,
                                            const struct page_writer *page) {
    struct bytes last = text_bytes(&page->last);
    if (last.len == 0)
        return name_entry_of(tree_seek(&space->entries, TREE_FROM, page->query.prefix));
    bool is_group = listing_group_of(&page->query, last).len > 0;
    return name_entry_of(tree_seek(&space->entries, is_group ? TREE_PAST : TREE_AFTER, last));
}

static bool knows_all_with(const struct object_namespace *space, struct bytes prefix) {
    return namespace_knows(space, prefix) && (space->stats.state == NAMESPACE_COMPLETE ||
                                              !bytes_starts_with(namespace_bound(space), prefix));
}

/* Moves `*entry` on to the next object that the page shows, or to NULL at the listing's end. One
 * certain object proves its common prefix, whatever else in there is in doubt. */
static bool find_certain_object(const struct object_namespace *space,
                                const struct listing_query *query,
                                const struct name_entry **entry) {
    struct bytes unproven = {0};
    for (; *entry && bytes_starts_with((*entry)->node.key, query->prefix);
         *entry = name_entry_of(tree_seek(&space->entries, TREE_AFTER, (*entry)->node.key))) {
        struct bytes key = (*entry)->node.key;
        if (!namespace_knows(space, key) || !bytes_starts_with(key, unproven))
            return false;
        if (!name_is_certain(*entry)) {
            unproven = listing_group_of(query, key);
            if (unproven.len == 0)
                return false;
        } else if ((*entry)->state == NAME_PRESENT) {
            return true;
        }
    }
    *entry = NULL;
    return unproven.len == 0 && knows_all_with(space, query->prefix);
}

static bool fill_page(const struct object_namespace *space, struct page_writer *page) {
    while (!page->last.failed) {
        const struct name_entry *entry = next_wanted(space, page);
        if (!find_certain_object(space, &page->query, &entry))
            return false;
        if (!entry || !page_writer_add(page, entry->node.key,
                                       &(struct listed){.etag = entry->etag,
                                                        .size = entry->size,
                                                        .modified = entry->modified,
                                                        .storage_class = entry->storage_class}))
            return true;
    }
    return false;
}

bool namespace_list(struct object_namespace *space, const struct params *query, struct text *out) {
    struct page_writer page;
    struct err ignored = {0};
    bool ok = page_writer_open(&page, query, TOKEN_MARK, &ignored) && is_answerable(&page);
    if (ok) {
        pthread_mutex_lock(&space->lock);
        ok = fill_page(space, &page);
        space->stats.answers += ok;
        pthread_mutex_unlock(&space->lock);
    }
    ok = ok && page_writer_finish(&page, space->folder.bucket, out, &ignored);
    page_writer_free(&page);
    return ok;
}

void namespace_translate_token(struct params *query, struct arena *arena) {
    if (!bytes_starts_with(params_value(query, "continuation-token"), BYTES(TOKEN_MARK)))
        return;
    struct page_writer page;
    struct err ignored = {0};
    if (page_writer_open(&page, query, TOKEN_MARK, &ignored) && page.query.is_v2) {
        /* A page that ended with a common prefix has shown all that is in it. */
        if (listing_group_of(&page.query, text_bytes(&page.last)).len)
            text_puts(&page.last, LAST_CHARACTER);
        size_t kept = 0;
        for (size_t i = 0; i < query->count; i++)
            if (!bytes_is(query->items[i].name, "continuation-token") &&
                !bytes_is(query->items[i].name, "start-after"))
                query->items[kept++] = query->items[i];
        query->count = kept;
        params_add(query, arena, BYTES("start-after"), text_bytes(&page.last));
    }
    arena->failed |= page.last.failed;
    page_writer_free(&page);
}
