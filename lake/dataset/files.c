#include "lake/dataset/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/escape.h"
#include "base/path.h"
#include "base/shared_arena.h"
#include "base/text.h"

static void finish_list(struct shared *shared) {
    arena_free(&((struct file_list *)shared)->arena);
}

/* Empty objects mark folders, and hold no rows anyway. */
static bool is_data(const struct listed *entry) {
    for (struct bytes rest = bytes_str(entry->name); rest.len > 0;) {
        struct bytes segment = bytes_split(&rest, '/');
        if (bytes_starts_with(segment, BYTES("_")) || bytes_starts_with(segment, BYTES(".")))
            return false;
    }
    return entry->size > 0 && !bytes_ends_with(bytes_str(entry->name), BYTES("/"));
}

/* Where a store lists no ETags, the time of the last write stands in for one. */
static void add_file(struct file_list *list, const struct listed *entry) {
    struct bytes mark =
        entry->etag ? bytes_str(entry->etag) : bytes_of(&entry->modified, sizeof entry->modified);
    struct dataset_file file = {
        .name = arena_string(&list->arena, bytes_str(entry->name)),
        .etag = entry->etag ? arena_string(&list->arena, mark) : NULL,
        .size = entry->size,
        .modified = entry->modified,
        .version = XXH64(mark.ptr, mark.len, XXH64(entry->name, strlen(entry->name), entry->size))};
    (void)arena_push(&list->arena, &list->files, file);
}

static bool list_prefix(struct store *store, const char *bucket, struct file_list *list,
                        struct err *err) {
    struct arena arena = {.budget = store->budget};
    struct listing listing = {.bucket = bucket, .prefix = list->prefix, .recursive = true};
    bool ok = store_list(store, &listing, 1, &arena, err);
    for (size_t i = 0; ok && i < listing.count; i++)
        if (is_data(&listing.entries[i]))
            add_file(list, &listing.entries[i]);
    arena_free(&arena);
    return ok;
}

/* The key may name one file instead of a folder. */
static bool add_lone_object(struct store *store, const char *bucket, struct file_list *list,
                            struct err *err) {
    list->prefix = arena_string(&list->arena, path_without_last_slashes(bytes_str(list->prefix)));
    if (!arena_ok(&list->arena, err))
        return false;
    struct object *object = store_object(store, bucket, list->prefix, NULL, SIZE_UNKNOWN, err);
    struct want first = {object, {0, 1}, .why = PURPOSE_INDEX};
    if (object && store_read(store, &first, 1, err)) {
        wants_release(&first, 1);
        if (object->size > 0)
            add_file(list,
                     &(struct listed){.name = "", .etag = object->etag, .size = object->size});
    } else if (err->kind == ERR_NOT_FOUND || err->kind == ERR_DENIED) {
        err_clear(err);
    }
    return err->kind == ERR_NONE;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct dataset_file *)a)->name, ((const struct dataset_file *)b)->name);
}

static int compare_ages(const void *left, const void *right) {
    const struct dataset_file *a = left, *b = right;
    return a->modified != b->modified ? compare_u64(a->modified, b->modified) : compare_names(a, b);
}

/* A view is a count and a digest. Files are only appended, so the oldest so many are the view's,
 * whichever process lists them; the digest proves it. */
static void summarize(struct file_list *list, uint64_t count) {
    array_sort(&list->files, compare_ages);
    list->files.count = min_u64(list->files.count, count);
    uint64_t digest = 0;
    for (size_t i = 0; i < list->files.count; i++) {
        const struct dataset_file *file = &list->files.items[i];
        list->size += file->size;
        digest += file->version;
        if (i < OLDEST_FILES)
            list->oldest[list->oldest_count++] = *file;
    }
    snprintf(list->view, sizeof list->view, "%zu-%016" PRIx64, list->files.count, digest);
    array_sort(&list->files, compare_names);
}

static bool fill_list(struct store *store, const struct file_list_request *request,
                      struct file_list *list, struct err *err) {
    struct bytes key = path_without_last_slashes(bytes_str(request->key)), view = request->view;
    uint64_t count = UINT64_MAX;
    if (view.len > 0 && (!bytes_to_u64(bytes_split(&view, '-'), &count) || count == 0))
        return err_set(err, ERR_INVALID, "view=%s is not one that dataset=schema gave",
                       quoted(request->view).text);
    list->prefix = arena_printf(&list->arena, "%.*s%s", BYTES_ARG(key), key.len ? "/" : "");
    if (!arena_ok(&list->arena, err) || !list_prefix(store, request->bucket, list, err) ||
        (list->files.count == 0 && key.len > 0 &&
         !add_lone_object(store, request->bucket, list, err)) ||
        !arena_ok(&list->arena, err))
        return false;
    summarize(list, count);
    if (request->view.len > 0 && !bytes_is(request->view, list->view))
        return err_set_s3(
            err, ERR_REFUSED, 412, "PreconditionFailed",
            "a file of view=%s has changed or gone: ask dataset=schema for a new view",
            quoted(request->view).text);
    return list->files.count > 0 ||
           err_set(err, ERR_NOT_FOUND,
                   "the dataset %s has no files, leaving out empty ones and those whose names "
                   "start with _ or .",
                   quoted(key).text);
}

static struct file_list *make_list(struct store *store, const struct file_list_request *request,
                                   struct err *err) {
    struct file_list *list =
        shared_new(sizeof *list, sizeof *list, store->budget, finish_list, err);
    if (!list)
        return NULL;
    list->arena.budget = store->budget;
    list->listed_at = store->now;
    if (!fill_list(store, request, list, err)) {
        shared_release(&list->shared);
        return NULL;
    }
    shared_adopt_arena(&list->shared, &list->arena);
    return list;
}

static void put_cache_name(struct text *name, const struct file_list_request *request,
                           struct bytes view) {
    text_printf(name, "dataset/%s/%s", request->bucket, request->key);
    text_putc(name, '\0');
    text_put(name, view);
}

struct file_list *file_list_take(struct store *store, const struct file_list_request *request,
                                 struct err *err) {
    struct text name = {0};
    put_cache_name(&name, request, request->view);
    if (!text_ok(&name, err)) {
        text_free(&name);
        return NULL;
    }
    uint64_t ttl = request->view.len > 0 ? UINT64_MAX : request->ttl;
    struct file_list *list = (struct file_list *)store_get_named(store, text_bytes(&name));
    if (!list || list->spoiled || store->now - min_u64(store->now, list->listed_at) >= ttl) {
        shared_release(list ? &list->shared : NULL);
        list = make_list(store, request, err);
        if (list && ttl > 0)
            store_put_named(store, text_bytes(&name), &list->shared);
    }
    text_free(&name);
    return list;
}

void file_list_offer_view(struct store *store, const struct file_list_request *request,
                          struct file_list *list) {
    struct text name = {0};
    put_cache_name(&name, request, bytes_str(list->view));
    if (!name.failed)
        store_put_named(store, text_bytes(&name), &list->shared);
    text_free(&name);
}

const struct dataset_file *file_list_find(const struct file_list *list, const char *name) {
    return bsearch(&(struct dataset_file){.name = name}, list->files.items, list->files.count,
                   sizeof *list->files.items, compare_names);
}
