/* How writes and the origin's pages change a namespace. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/units.h"
#include "proxy/http/headers.h"
#include "proxy/namespace/names.h"

/* How long after its call failed a write is taken to be able to land. If it lands later still, the
 * check finds it as a foreign write. */
#define LATEST_LANDING (60 * SECOND)

enum { MALLOC_OVERHEAD = 16 };

static uint64_t entry_cost(struct bytes key) {
    return sizeof(struct name_entry) + key.len + MALLOC_OVERHEAD;
}

static struct name_entry *find(const struct object_namespace *space, struct bytes key) {
    return name_entry_of(tree_get(&space->entries, key));
}

static void remove_entry(struct object_namespace *space, struct name_entry *entry) {
    tree_remove(&space->entries, &entry->node);
    link_remove(&entry->held);
    space->stats.keys--;
    space->stats.bytes -= entry_cost(entry->node.key);
    free(entry);
}

static void set_bound(struct object_namespace *space, struct bytes key) {
    assert(key.ptr);
    space->bound_len = min_u64(key.len, LONGEST_KEY);
    memcpy(space->bound, key.ptr, space->bound_len);
}

/* Gives up this key and all after it. The bound never rises again, because the writes beyond it are
 * no longer followed. */
static void give_up_from(struct object_namespace *space, struct bytes key) {
    if (namespace_knows(space, key))
        set_bound(space, key);
    space->stats.state = NAMESPACE_FULL;
    for (struct tree_node *last;
         (last = tree_last(&space->entries)) && !namespace_knows(space, last->key);)
        remove_entry(space, name_entry_of(last));
}

static bool follows(const struct object_namespace *space, struct bytes key) {
    return space->stats.state == NAMESPACE_LOADING || namespace_knows(space, key);
}

/* The last keys make room, since those of a Hudi table's own .hoodie/ sort early. NULL if the key
 * is not followed, or is no longer. */
static struct name_entry *add_entry(struct object_namespace *space, struct bytes key) {
    assert(key.ptr);
    while (follows(space, key) && space->stats.bytes + entry_cost(key) > space->memory_limit) {
        const struct tree_node *last = tree_last(&space->entries);
        give_up_from(space, last && bytes_compare(last->key, key) > 0 ? last->key : key);
    }
    if (!follows(space, key))
        return NULL;
    struct name_entry *entry = calloc(1, sizeof *entry + key.len);
    if (!entry) {
        give_up_from(space, key);
        return NULL;
    }
    memcpy(entry->key, key.ptr, key.len);
    entry->node.key = bytes_of(entry->key, key.len);
    entry->state = namespace_knows(space, key) ? NAME_ABSENT : NAME_IN_DOUBT;
    tree_add(&space->entries, &entry->node);
    space->stats.keys++;
    space->stats.bytes += entry_cost(key);
    return entry;
}

static void drop_if_absent(struct object_namespace *space, struct name_entry *entry) {
    if (entry->state != NAME_ABSENT || entry->writes > 0)
        return;
    if (!space->is_checking)
        remove_entry(space, entry);
    else if (!link_is_listed(&entry->held))
        list_append(&space->held, &entry->held);
}

static bool copy_field(char *field, size_t size, const char *value) {
    if (strlen(value) >= size)
        return false;
    memcpy(field, value, strlen(value) + 1);
    return true;
}

/* `object` is NULL if there is none. */
static void set_object(struct name_entry *entry, const struct listed *object) {
    if (!object) {
        entry->state = NAME_ABSENT;
        return;
    }
    const char *storage_class = object->storage_class ? object->storage_class : "STANDARD";
    bool fits = object->etag && copy_field(entry->etag, sizeof entry->etag, object->etag) &&
                copy_field(entry->storage_class, sizeof entry->storage_class, storage_class);
    entry->state = fits ? NAME_PRESENT : NAME_IN_DOUBT;
    entry->size = object->size;
    entry->modified = object->modified;
}

/* Empty for a whole bucket. */
static struct bytes own_name(const struct object_namespace *space) {
    struct bytes prefix = bytes_str(space->folder.prefix);
    return bytes_head(prefix, prefix.len ? prefix.len - 1 : 0);
}

struct object_namespace *namespace_new(struct namespace_folder folder, uint64_t memory_limit,
                                       struct err *err) {
    struct object_namespace *space = malloc(sizeof *space);
    if (!space) {
        (void)err_no_memory(err);
        return NULL;
    }
    *space = (struct object_namespace){
        .folder = folder, .memory_limit = memory_limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&space->held);
    /* No listing of the folder shows this key, so it is in doubt until a client's read finds out.
     */
    if (own_name(space).len)
        add_entry(space, own_name(space));
    return space;
}

void namespace_turn_off(struct object_namespace *space) {
    pthread_mutex_lock(&space->lock);
    give_up_from(space, BYTES(""));
    space->stats.state = NAMESPACE_OFF;
    pthread_mutex_unlock(&space->lock);
}

void namespace_free(struct object_namespace *space) {
    namespace_turn_off(space);
    pthread_mutex_destroy(&space->lock);
    free(space);
}

struct namespace_folder namespace_folder_of(const struct object_namespace *space) {
    return space->folder;
}

struct namespace_stats namespace_stats(struct object_namespace *space) {
    pthread_mutex_lock(&space->lock);
    struct namespace_stats stats = space->stats;
    pthread_mutex_unlock(&space->lock);
    return stats;
}

bool namespace_covers_prefix(const struct object_namespace *space, const char *bucket,
                             struct bytes prefix) {
    return strcmp(bucket, space->folder.bucket) == 0 &&
           bytes_starts_with(prefix, bytes_str(space->folder.prefix));
}

bool namespace_covers_key(const struct object_namespace *space, const char *bucket,
                          struct bytes key) {
    return key.len > 0 && strcmp(bucket, space->folder.bucket) == 0 &&
           (bytes_starts_with(key, bytes_str(space->folder.prefix)) ||
            bytes_equal(key, own_name(space)));
}

void namespace_begin_write(struct object_namespace *space, struct bytes key, bool is_delete) {
    pthread_mutex_lock(&space->lock);
    struct name_entry *entry = find(space, key);
    if (entry || (entry = add_entry(space, key))) {
        /* Deletes alone have the same result in any order. */
        entry->is_contested |= is_delete ? entry->uploads > 0 : entry->writes > 0;
        entry->writes++;
        entry->uploads += !is_delete;
    }
    pthread_mutex_unlock(&space->lock);
}

static void apply_outcome(struct name_entry *entry, enum write_outcome outcome,
                          const struct listed *object, uint64_t now) {
    bool may_be_overtaken = entry->is_contested || entry->settled_at > now;
    if (outcome == WRITE_UNKNOWN || outcome == WRITE_OPAQUE || may_be_overtaken)
        entry->state = NAME_IN_DOUBT;
    else
        set_object(entry, outcome == WRITE_STORED ? object : NULL);
    entry->settled_at =
        max_u64(entry->settled_at, outcome == WRITE_UNKNOWN ? now + LATEST_LANDING : now);
}

void namespace_end_write(struct object_namespace *space, struct bytes key, bool is_delete,
                         enum write_outcome outcome, const struct listed *object, uint64_t now) {
    pthread_mutex_lock(&space->lock);
    struct name_entry *entry = find(space, key);
    if (entry) {
        assert(entry->writes > 0 && (is_delete || entry->uploads > 0));
        if (outcome != WRITE_REFUSED)
            apply_outcome(entry, outcome, object, now);
        entry->writes--;
        entry->uploads -= !is_delete;
        entry->is_contested &= entry->writes > 0;
        drop_if_absent(space, entry);
    }
    pthread_mutex_unlock(&space->lock);
}

/* Whether a call that was sent then saw every write to the key. */
static bool was_quiet(const struct name_entry *entry, uint64_t sent_at) {
    return entry->writes == 0 && entry->settled_at < sent_at;
}

void namespace_saw_missing(struct object_namespace *space, struct bytes key, uint64_t sent_at) {
    pthread_mutex_lock(&space->lock);
    struct name_entry *entry = find(space, key);
    if (entry && entry->state == NAME_IN_DOUBT && was_quiet(entry, sent_at)) {
        set_object(entry, NULL);
        drop_if_absent(space, entry);
    }
    pthread_mutex_unlock(&space->lock);
}

static bool agrees(const struct name_entry *entry, const struct listed *object) {
    if (entry->state != NAME_PRESENT)
        return entry->state == NAME_IN_DOUBT || !object;
    return object && object->etag && object->size == entry->size &&
           etags_equal(object->etag, entry->etag);
}

static bool foreign_write(struct bytes key, const char *what, struct err *err) {
    return err_set(err, ERR_CHANGED, "%s was %s by another writer", quoted(key).text, what);
}

/* Takes from the page what it says of each entry: that settles doubts and corrects estimated times.
 * False at the first entry that it contradicts. */
static bool update_entries(struct object_namespace *space, const struct seen_page *page,
                           uint64_t sent_at, struct err *err) {
    struct tree_node *node = tree_seek(&space->entries, TREE_FROM, seen_page_start(page));
    while (node && !seen_page_has_ended(page, node->key)) {
        struct name_entry *entry = name_entry_of(node);
        const struct listed *object = NULL;
        enum presence presence = seen_page_find(page, node->key, &object);
        node = presence == KEY_IN_GROUP ? tree_seek(&space->entries, TREE_PAST,
                                                    listing_group_of(&page->query, node->key))
                                        : tree_seek(&space->entries, TREE_AFTER, node->key);
        if (presence == KEY_UNCOVERED || presence == KEY_IN_GROUP || !was_quiet(entry, sent_at))
            continue;
        if (!agrees(entry, object))
            return foreign_write(entry->node.key, object ? "written" : "deleted", err);
        set_object(entry, object);
        drop_if_absent(space, entry);
    }
    return true;
}

/* A contradiction is left for the check to find, since stores have quirks in the forms of listing
 * that it does not use. */
void namespace_saw_page(struct object_namespace *space, const struct seen_page *page,
                        uint64_t sent_at) {
    struct err ignored = {0};
    pthread_mutex_lock(&space->lock);
    update_entries(space, page, sent_at, &ignored);
    pthread_mutex_unlock(&space->lock);
}

static void extend_bound(struct object_namespace *space, struct bytes key) {
    if (space->stats.state != NAMESPACE_LOADING || namespace_knows(space, key))
        return;
    set_bound(space, key);
    space->bound[space->bound_len++] = '\0'; /* That makes it the very next name. */
}

static bool add_listed_objects(struct object_namespace *space, const struct seen_page *page,
                               struct err *err) {
    for (size_t i = 0; i < page->entries.count; i++) {
        const struct listed *object = &page->entries.items[i];
        struct bytes key = bytes_str(object->name);
        if (!find(space, key)) {
            if (namespace_knows(space, key))
                return foreign_write(key, "written", err);
            struct name_entry *entry = add_entry(space, key);
            if (entry)
                set_object(entry, object);
        }
        extend_bound(space, key);
    }
    if (space->stats.state == NAMESPACE_LOADING && !page->is_truncated)
        space->stats.state = NAMESPACE_COMPLETE;
    return true;
}

void namespace_begin_check(struct object_namespace *space) {
    pthread_mutex_lock(&space->lock);
    assert(!space->is_checking);
    space->is_checking = true;
    pthread_mutex_unlock(&space->lock);
}

/* The check cannot see this key, so the next client's read checks it. */
static void doubt_own_name(struct object_namespace *space) {
    struct bytes key = own_name(space);
    if (key.len == 0)
        return;
    struct name_entry *entry = find(space, key);
    if (entry || (entry = add_entry(space, key)))
        entry->state = NAME_IN_DOUBT;
}

bool namespace_end_check(struct object_namespace *space, const struct seen_page *page,
                         uint64_t sent_at, struct err *err) {
    pthread_mutex_lock(&space->lock);
    bool ok = !page ||
              (update_entries(space, page, sent_at, err) && add_listed_objects(space, page, err));
    doubt_own_name(space);
    space->is_checking = false;
    for (struct link *link; (link = list_pop(&space->held));)
        drop_if_absent(space, CONTAINER_OF(link, struct name_entry, held));
    pthread_mutex_unlock(&space->lock);
    return ok;
}

bool namespace_goes_beyond(struct object_namespace *space, struct bytes key) {
    pthread_mutex_lock(&space->lock);
    bool goes_beyond = follows(space, key);
    pthread_mutex_unlock(&space->lock);
    return goes_beyond;
}
