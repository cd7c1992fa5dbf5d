#include "proxy/origin/folder_list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "proxy/http/listing.h"

/* Is shown the files of a bucket in the byte order of their keys. */
struct folder_walker {
    /* Whether any key that starts with `folder`, which ends with a slash, is still of interest. */
    bool (*enters)(struct folder_walker *, struct bytes folder);
    bool (*wants)(struct folder_walker *, struct bytes key);
    void (*visit)(struct folder_walker *, struct bytes key, const struct stat *);
    bool is_done; /* Set by the walker to end the walk. */
};

struct folder_walk {
    const struct folder_root *root;
    const char *bucket;
    struct folder_walker *walker;
    struct text key; /* Of the entry at hand. */
};

/* The folders that the walk is inside, to notice links that lead in a circle. */
struct ancestor {
    const struct ancestor *parent;
    struct stat status;
};

struct entry_names {
    ARRAY_OF(struct bytes);
    struct arena arena;
};

/* A listing that passed over what it could not look at would hide commits. */
static bool cannot_list(struct folder_walk *walk, struct err *err) {
    return folder_failure("list", walk->bucket, text_str(&walk->key), err);
}

/* Leaves the mode 0 if the entry at hand has gone, or is a link to nothing in the root. */
static bool stat_entry(struct folder_walk *walk, DIR *folder, const char *name, struct stat *status,
                       struct err *err) {
    bool found = fstatat(dirfd(folder), name, status, AT_SYMLINK_NOFOLLOW) == 0;
    bool is_link = found && S_ISLNK(status->st_mode);
    if (is_link)
        found = folder_root_stat(walk->root, walk->bucket, text_str(&walk->key), status);
    if (!found)
        status->st_mode = 0;
    return found || errno == ENOENT || (is_link && errno == EACCES) || cannot_list(walk, err);
}

/* A folder's name gains a slash, so that it sorts as its keys do. */
static bool add_name(struct folder_walk *walk, DIR *folder, const struct dirent *found,
                     struct entry_names *names, struct err *err) {
    size_t folder_len = walk->key.len;
    text_puts(&walk->key, found->d_name);
    struct stat status = {.st_mode = DTTOIF(found->d_type)};
    if ((found->d_type == DT_LNK || found->d_type == DT_UNKNOWN) &&
        !stat_entry(walk, folder, found->d_name, &status, err))
        return false;
    if (S_ISDIR(status.st_mode))
        text_putc(&walk->key, '/');
    struct bytes name = arena_bytes(&names->arena, bytes_skip(text_bytes(&walk->key), folder_len));
    walk->key.len = folder_len;
    return (name.ptr && !walk->key.failed && array_push(names, name)) || err_no_memory(err);
}

static bool read_names(struct folder_walk *walk, DIR *folder, struct entry_names *names,
                       struct err *err) {
    for (const struct dirent *found; errno = 0, (found = readdir(folder));)
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0 &&
            !add_name(walk, folder, found, names, err))
            return false;
    if (errno)
        return cannot_list(walk, err);
    array_sort(names, bytes_order);
    return true;
}

static bool visit_file(struct folder_walk *walk, DIR *folder, struct bytes name, struct err *err) {
    struct stat status;
    if (!stat_entry(walk, folder, (const char *)name.ptr, &status, err))
        return false;
    if (S_ISREG(status.st_mode))
        walk->walker->visit(walk->walker, text_bytes(&walk->key), &status);
    return true;
}

static bool is_circular(const struct ancestor *folder) {
    for (const struct ancestor *above = folder->parent; above; above = above->parent)
        if (above->status.st_ino == folder->status.st_ino &&
            above->status.st_dev == folder->status.st_dev)
            return true;
    return false;
}

/* Opens the folder that the key at hand names. Leaves `*folder` NULL if there is none to walk. */
static bool open_folder(struct folder_walk *walk, struct ancestor *self, DIR **folder,
                        struct err *err) {
    size_t len = walk->key.len;
    if (len == 1)
        return true; /* No key starts with a slash. */
    walk->key.len -= len > 0;
    int fd = folder_root_open_path(walk->root, walk->bucket, text_str(&walk->key), &self->status);
    text_puts(&walk->key, len > 0 ? "/" : "");
    if (fd < 0)
        return errno == ENOENT || cannot_list(walk, err);
    bool is_walkable = S_ISDIR(self->status.st_mode) && !is_circular(self);
    *folder = is_walkable ? fdopendir(fd) : NULL;
    if (!*folder)
        close(fd);
    return *folder || !is_walkable || err_no_memory(err);
}

static bool walk_folder(struct folder_walk *walk, const struct ancestor *parent, struct err *err) {
    struct ancestor self = {.parent = parent};
    DIR *folder = NULL;
    if (!text_ok(&walk->key, err) || !open_folder(walk, &self, &folder, err))
        return false;
    if (!folder)
        return true;

    struct folder_walker *walker = walk->walker;
    size_t folder_len = walk->key.len;
    struct entry_names names = {0};
    bool ok = read_names(walk, folder, &names, err);
    for (size_t i = 0; ok && !walker->is_done && i < names.count; i++) {
        struct bytes name = names.items[i];
        walk->key.len = folder_len;
        text_put(&walk->key, name);
        if (bytes_ends_with(name, BYTES("/")))
            ok = !walker->enters(walker, text_bytes(&walk->key)) || walk_folder(walk, &self, err);
        else if (walker->wants(walker, text_bytes(&walk->key)))
            ok = visit_file(walk, folder, name, err);
    }
    array_free(&names);
    arena_free(&names.arena);
    closedir(folder);
    return ok;
}

/* Starts in the deepest folder that `prefix` names; a missing one holds no files. */
static bool folder_walk(const struct folder_root *root, const char *bucket, struct bytes prefix,
                        struct folder_walker *walker, struct err *err) {
    struct folder_walk walk = {.root = root, .bucket = bucket, .walker = walker};
    size_t slash = bytes_find_last(prefix, BYTES("/"));
    if (slash != BYTES_NOT_FOUND)
        text_put(&walk.key, bytes_head(prefix, slash + 1));
    bool ok = walk_folder(&walk, NULL, err) && text_ok(&walk.key, err);
    text_free(&walk.key);
    return ok;
}

struct folder_page {
    struct folder_walker walker;
    struct page_writer writer;
};

static struct page_writer *writer_of(struct folder_walker *walker) {
    return &CONTAINER_OF(walker, struct folder_page, walker)->writer;
}

static bool wants(struct folder_walker *walker, struct bytes key) {
    return page_writer_wants(writer_of(walker), key);
}

static bool enters(struct folder_walker *walker, struct bytes folder) {
    return page_writer_wants_within(writer_of(walker), folder);
}

static uint64_t modified_at(const struct stat *status) {
    return status->st_mtime > 0 ? (uint64_t)status->st_mtime * SECOND : 0;
}

static void visit(struct folder_walker *walker, struct bytes key, const struct stat *status) {
    walker->is_done = !page_writer_add(writer_of(walker), key,
                                       &(struct listed){.etag = folder_etag(status).text,
                                                        .size = (uint64_t)status->st_size,
                                                        .modified = modified_at(status)});
}

bool folder_list_objects(const struct folder_root *root, const char *bucket,
                         const struct params *query, struct text *out, struct err *err) {
    struct folder_page page = {.walker = {enters, wants, visit, false}};
    bool ok = page_writer_open(&page.writer, query, "", err) &&
              folder_walk(root, bucket, page.writer.query.prefix, &page.walker, err) &&
              page_writer_finish(&page.writer, bucket, out, err);
    page_writer_free(&page.writer);
    return ok;
}

static bool write_bucket(const struct folder_root *root, const char *name, struct text *out,
                         struct err *err) {
    struct stat status;
    if (name[0] == '.')
        return true;
    if (!folder_root_stat(root, name, "", &status)) /* Only a link can lead where we may not go. */
        return errno == ENOENT || errno == EACCES || folder_failure("list", name, "", err);
    if (!S_ISDIR(status.st_mode))
        return true;
    text_puts(out, "<Bucket>");
    xml_put(out, "Name", bytes_str(name));
    xml_put(out, "CreationDate", bytes_str(format_iso_time(modified_at(&status)).text));
    text_puts(out, "</Bucket>");
    return true;
}

bool folder_list_buckets(const struct folder_root *root, struct text *out, struct err *err) {
    struct dirent **entries;
    int count = scandir(root->path, &entries, NULL, alphasort);
    if (count < 0)
        return folder_failure("list", "", "", err);
    text_puts(out, XML_DECLARATION "<ListAllMyBucketsResult xmlns=\"" S3_NAMESPACE "\">"
                                   "<Owner><ID>keyhole</ID><DisplayName>keyhole</DisplayName>"
                                   "</Owner><Buckets>");
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && write_bucket(root, entries[i]->d_name, out, err);
        free(entries[i]);
    }
    free(entries);
    text_puts(out, "</Buckets></ListAllMyBucketsResult>");
    return ok;
}
