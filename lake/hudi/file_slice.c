#include "lake/hudi/file_slice.h"

#include "base/encode.h"
#include "base/path.h"

/* Cuts `*text` at its last `separator`, and returns what followed. */
static struct bytes cut_last(struct bytes *text, struct bytes separator) {
    size_t at = bytes_find_last(*text, separator);
    if (at == BYTES_NOT_FOUND)
        return BYTES("");
    struct bytes after = bytes_skip(*text, at + separator.len);
    text->len = at;
    return after;
}

/* <file id>_<time>.log.<version>_<token>. A further suffix marks a checksum or change data. */
static bool parse_log_name(struct bytes name, struct table_file *out) {
    out->write_token = cut_last(&name, BYTES(".log."));
    out->time = cut_last(&name, BYTES("_"));
    out->file_id = name;
    return bytes_to_u64(bytes_split(&out->write_token, '_'), &out->log_version) &&
           bytes_find(out->write_token, BYTES(".")) == BYTES_NOT_FOUND;
}

/* <file id>_<token>_<time>.<format> */
static bool parse_base_name(struct bytes name, struct table_file *out) {
    struct bytes format = cut_last(&name, BYTES("."));
    out->time = cut_last(&name, BYTES("_"));
    out->write_token = cut_last(&name, BYTES("_"));
    out->file_id = name;
    return out->write_token.len && (bytes_is(format, "parquet") || bytes_is(format, "hfile") ||
                                    bytes_is(format, "orc") || bytes_is(format, "lance"));
}

bool table_file_parse(struct bytes name, uint64_t size, struct table_file *out) {
    *out = (struct table_file){.name = name, .size = size};
    if (name.len == 0 || memchr(name.ptr, '/', name.len) || memchr(name.ptr, '\0', name.len))
        return false;
    out->is_log = bytes_strip(&name, BYTES("."));
    return (out->is_log ? parse_log_name(name, out) : parse_base_name(name, out)) &&
           out->file_id.len && is_instant_time(out->time);
}

/* <name>_<time>[_fg%3D<escaped subfolder>]_hudiext, which is how an index or a commit names a file
 * that another format wrote. Its path from the partition is its file id. */
static bool parse_external_name(struct bytes name, struct arena *arena, struct table_file *out) {
    name.len -= strlen(EXTERNAL_SUFFIX);
    struct bytes folder = cut_last(&name, BYTES("_fg%3D"));
    out->time = cut_last(&name, BYTES("_"));
    uint8_t *path = arena_alloc(arena, folder.len + 1 + name.len, 1);
    if (!path || name.len == 0)
        return false;
    size_t len = percent_decode(path, folder, false);
    if (len > 0)
        path[len++] = '/';
    memcpy(path + len, name.ptr, name.len);
    out->name = out->file_id = bytes_of(path, len + name.len);
    out->is_external = true;
    return is_instant_time(out->time) && path_is_safe(out->name);
}

bool table_file_copy(struct bytes name, uint64_t size, struct arena *arena,
                     struct table_file *out) {
    name = arena_bytes(arena, name);
    *out = (struct table_file){.size = size};
    return bytes_ends_with(name, BYTES(EXTERNAL_SUFFIX)) ? parse_external_name(name, arena, out)
                                                         : table_file_parse(name, size, out);
}

bool table_files_add_listed(struct table_files *files, const struct listing *folder,
                            struct arena *arena, struct err *err) {
    for (size_t i = 0; i < folder->count && !arena->failed; i++) {
        const struct listed *entry = &folder->entries[i];
        struct table_file file;
        if (!table_file_parse(arena_bytes(arena, bytes_str(entry->name)), entry->size, &file))
            continue;
        if (entry->etag)
            file.etag = arena_string(arena, bytes_str(entry->etag));
        (void)arena_push(arena, files, file);
    }
    return arena_ok(arena, err);
}

int table_file_compare(const void *left, const void *right) {
    const struct table_file *a = left, *b = right;
    int order = bytes_compare(a->file_id, b->file_id);
    if (!order)
        order = a->is_log - b->is_log;
    if (!order)
        order = bytes_compare(a->time, b->time);
    if (!order)
        order = compare_u64(a->log_version, b->log_version);
    if (!order)
        order = bytes_compare(a->write_token, b->write_token);
    return order ? order : bytes_compare(a->name, b->name);
}

void table_files_sort(struct table_files *files) {
    array_sort(files, table_file_compare);
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct table_file next = files->items[i];
        struct table_file *last = kept ? &files->items[kept - 1] : NULL;
        if (!last || table_file_compare(last, &next) != 0)
            files->items[kept++] = next;
        else if (last->is_gone || (!next.is_gone && next.size > last->size))
            *last = next;
    }
    files->count = kept;
}

size_t table_files_group_end(const struct table_files *files, size_t first) {
    size_t end = first;
    while (end < files->count &&
           bytes_equal(files->items[end].file_id, files->items[first].file_id))
        end++;
    return end;
}

bool table_file_is_committed(const struct table_file *file, const struct slice_rules *rules) {
    if (rules->as_of.len && bytes_compare(file->time, rules->as_of) > 0)
        return false;
    if (timeline_committed(rules->timeline, file->time))
        return true;
    /* A version 6 log is named after its slice, whose base file may still be in the making. */
    const struct instant *instant = timeline_find(rules->timeline, file->time);
    return file->is_log && rules->table_version <= 6 && instant &&
           instant->action == ACTION_COMPACTION;
}

/* From version 8, a log that was begun before the base file but completed after it is not in it. */
static bool log_follows(const struct table_file *log, const struct table_file *base,
                        const struct slice_rules *rules) {
    struct bytes time =
        rules->table_version <= 6 ? log->time : timeline_completion(rules->timeline, log->time);
    return !base || bytes_compare(time, base->time) >= 0;
}

/* Moves the logs that apply next to each other. */
static struct file_slice select_slice(struct table_file *group, size_t count,
                                      const struct slice_rules *rules) {
    struct file_slice slice = {.file_id = group->file_id};
    size_t i = 0;
    for (; i < count && !group[i].is_log; i++)
        if (table_file_is_committed(&group[i], rules))
            slice.base = &group[i];
    struct table_file *logs = &group[i];
    for (; i < count; i++)
        if (table_file_is_committed(&group[i], rules) &&
            (log_follows(&group[i], slice.base, rules) ||
             (group[i].is_late && slice.base == group)))
            logs[slice.log_count++] = group[i];
    slice.logs = logs;
    if (slice_file_count(&slice))
        slice.instant = slice_file(&slice, 0)->time;
    return slice;
}

bool slices_select(struct table_files *files, struct bytes partition,
                   const struct slice_rules *rules, struct arena *arena, struct file_slices *out,
                   struct err *err) {
    for (size_t first = 0, end; first < files->count; first = end) {
        end = table_files_group_end(files, first);
        struct file_slice slice = select_slice(&files->items[first], end - first, rules);
        slice.partition = partition;
        if (slice_file_count(&slice) && !arena_push(arena, out, slice))
            return arena_ok(arena, err);
    }
    return true;
}
