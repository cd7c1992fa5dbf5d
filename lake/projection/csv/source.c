#include "lake/projection/csv/source.h"

#include "base/escape.h"
#include "lake/dataset/scan.h"
#include "lake/projection/build.h"
#include "lake/projection/csv/planner.h"
#include "lake/projection/sorter.h"

/* A longer run is cut into groups of this size, each of which is one temporary file and one PUT. */
#define GROUP_SIZE (256 * MIB)

struct csv_source {
    struct projection_source source;
    struct projected_dataset files;
    struct row_order order;
};

static struct csv_source *csv_source_of(struct projection_source *source) {
    return CONTAINER_OF(source, struct csv_source, source);
}

static struct file_list_request location_of(const struct workspace *workspace) {
    return (struct file_list_request){.bucket = workspace->source.bucket,
                                      .key = workspace->source.key};
}

/* Building */

static bool open_for_build(struct dataset *dataset, const struct build *build, struct err *err) {
    const struct projection_spec *spec = build->project->spec;
    struct workspace *workspace = build->project->workspace;
    struct file_list_request location = location_of(workspace);
    const struct manifest *previous = spec->force ? NULL : build->before.manifest;
    return dataset_open(dataset, workspace->ops->renew_source(workspace), &location, &spec->reading,
                        err) &&
           dataset_settle_columns(dataset, columns_known_from(previous, dataset), err);
}

static bool describe(struct projection_source *base, struct build *build, struct err *err) {
    struct csv_source *source = csv_source_of(base);
    struct manifest *manifest = build->manifest;
    const struct projection_spec *spec = base->project->spec;
    struct dataset *dataset = &source->files.dataset;
    if (!open_for_build(dataset, build, err) ||
        !row_order_init(&source->order, &dataset->columns, &spec->by, spec->buckets, err))
        return false;
    /* The projection's name holds these, so each must have one spelling. */
    for (size_t i = 0; i < spec->by.count; i++) {
        struct bytes name = dataset->columns.items[source->order.columns[i]].name;
        if (!bytes_equal(name, spec->by.items[i]))
            return err_set(err, ERR_INVALID, "write the column %s as the files do: %s",
                           quoted(spec->by.items[i]).text, quoted(name).text);
    }
    manifest->index = spec->index;
    manifest->by = spec->by;
    manifest->definition =
        arena_string(&manifest->arena, bytes_str(sample_definition(dataset).text));
    manifest->first_time = manifest->first_mark = "";
    manifest->dataset =
        (struct projected_files){spec->buckets, dataset->inferred, .columns = dataset->columns};
    return arena_ok(&manifest->arena, err);
}

/* The rows that one build sorts and writes. */
struct new_run {
    struct csv_source *source;
    struct build *build;
    const struct manifest *previous; /* NULL if nothing of it can stay. */
    bool is_previous_damaged;
    struct sorter *sorter;
    uint64_t records, records_written;
    struct projected_group *group; /* That is being written. */
    struct text key, value;
    struct arena arena;
};

static bool may_extend(const struct build *build, const struct dataset *dataset) {
    const struct manifest *previous = build->before.manifest;
    bool may = projection_has_types(dataset, previous, NULL);
    for (size_t i = 0; may && i < previous->groups.count; i++)
        may = build_may_keep(build, &previous->groups.items[i]);
    return may;
}

/* Names all files in the new manifest, and sets the scan to those that the previous one lacks. */
static bool choose_files(struct new_run *run, struct csv_scan *scan, struct err *err) {
    struct dataset *dataset = &run->source->files.dataset;
    const struct file_list *list = dataset->list;
    struct manifest *manifest = run->build->manifest;
    struct file_coverage coverage = {0};
    if (run->previous && !coverage_check(dataset, run->previous, &coverage, err))
        return false;
    if (run->previous && (coverage.mismatch || !may_extend(run->build, dataset)))
        run->previous = NULL;
    const struct manifest *previous = run->previous;
    assert(!previous || list->files.count == 0 || coverage.positions);

    manifest->dataset.files.count = 0;
    for (size_t i = 0; previous && i < previous->dataset.files.count; i++)
        (void)arena_push(&manifest->arena, &manifest->dataset.files,
                         previous->dataset.files.items[i]);
    const struct dataset_file **files = arena_alloc(&run->arena, list->files.count, sizeof *files);
    bool *is_wanted = arena_alloc(&run->arena, dataset->columns.count, sizeof *is_wanted);
    if (!arena_ok(&run->arena, err))
        return false;
    memset(is_wanted, true, dataset->columns.count);
    *scan = (struct csv_scan){dataset, files, .is_wanted = is_wanted};
    for (size_t i = 0; i < list->files.count; i++) {
        const struct dataset_file *file = &list->files.items[i];
        if (previous && coverage.positions[i] != NOT_COVERED)
            continue;
        if (!bytes_are_utf8(bytes_str(file->name)))
            return err_set(err, ERR_INVALID,
                           "the name %s is not UTF-8, as a manifest needs: rename it",
                           quoted(bytes_str(file->name)).text);
        files[scan->file_count++] = file;
        (void)arena_push(&manifest->arena, &manifest->dataset.files,
                         (struct source_file){file->name, file->version});
    }
    return arena_ok(&manifest->arena, err);
}

static bool add_row(struct new_run *run, const struct csv_scan *scan, struct err *err) {
    size_t earlier_files = run->build->manifest->dataset.files.count - scan->file_count;
    struct row_origin origin = {(uint32_t)(earlier_files + scan->files_begun - 1),
                                (uint32_t)scan->row_number};
    row_key_write(&run->key, &run->source->order, scan->row, origin);
    row_value_write(&run->value, scan->row, scan->dataset->columns.count);
    if (run->key.len > MAX_KEY_SIZE) {
        err_record(
            err, ERR_LIMIT,
            "line %zu: the ordering columns are over the limit of %d bytes: use shorter ones",
            scan->csv.line, MAX_KEY_SIZE);
        return csv_scan_blame(scan, err);
    }
    run->records++;
    return text_ok(&run->key, err) && text_ok(&run->value, err) &&
           sorter_add(run->sorter, text_bytes(&run->key), text_bytes(&run->value), err);
}

static bool sort_new_files(struct new_run *run, struct err *err) {
    struct csv_scan scan = {0};
    enum step step = choose_files(run, &scan, err) ? STEP_MORE : STEP_FAILED;
    run->build->has_changed |= !run->previous || scan.file_count > 0;
    for (const struct value *row; step == STEP_MORE;) {
        step = csv_scan_next(&scan, &row, err);
        if (step == STEP_MORE &&
            !(row ? add_row(run, &scan, err)
                  : build_report_progress(run->build, "files", scan.files_begun, scan.file_count,
                                          err)))
            step = STEP_FAILED;
    }
    csv_scan_free(&scan);
    if (step == STEP_FAILED && (err->kind == ERR_CHANGED || err->kind == ERR_NOT_FOUND))
        return err_wrap(err, "a file changed or went during the build, so run it again");
    return step == STEP_END;
}

/* How many of the previous groups stay as they are. */
static size_t count_kept_groups(const struct new_run *run) {
    size_t kept = run->previous ? run->previous->groups.count : 0;
    for (uint64_t records = run->records; kept > 0; kept--) {
        const struct projected_group *last = &run->previous->groups.items[kept - 1];
        if (last->records > 2 * records || last->file.size >= GROUP_SIZE / 2)
            break;
        records += last->records;
    }
    return kept;
}

static bool sort_old_groups(struct new_run *run, size_t first, struct err *err) {
    struct workspace *workspace = run->build->project->workspace;
    const struct manifest *previous = run->previous;
    if (!previous || first == previous->groups.count)
        return true;
    struct group_merge merge = {0};
    bool ok =
        group_merge_open(&merge, workspace->ops->renew_target(workspace), workspace->target.bucket,
                         run->build->before.files.prefix, &previous->groups.items[first],
                         previous->groups.count - first, selector_everything(), err);
    enum step step = ok ? STEP_MORE : STEP_FAILED;
    for (struct record record; ok && (step = group_merge_next(&merge, &record, err)) == STEP_MORE;)
        ok = sorter_add(run->sorter, record.key, record.value, err) &&
             (++run->records % RECORDS_A_REPORT > 0 || build_carry_on(run->build, err));
    run->is_previous_damaged = step == STEP_FAILED && mismatch_of_failure(err) == MISMATCH_DAMAGED;
    group_merge_free(&merge);
    return ok && step == STEP_END;
}

static bool fill_group(void *context, struct hfile_writer *writer, struct err *err) {
    struct new_run *run = context;
    while (run->records_written < run->records && hfile_writer_size(writer) < GROUP_SIZE) {
        struct bytes key, value;
        if (sorter_next(run->sorter, &key, &value, err) != STEP_MORE ||
            !hfile_writer_add(writer, key, value, err))
            return false;
        run->group->records++;
        if (++run->records_written % RECORDS_A_REPORT == 0 &&
            !build_report_progress(run->build, "rows", run->records_written, run->records, err))
            return false;
    }
    return true;
}

static bool write_groups(struct new_run *run, size_t kept, struct err *err) {
    struct manifest *manifest = run->build->manifest;
    bool ok = sorter_finish(run->sorter, err);
    for (size_t i = 0; ok && i < kept; i++)
        ok = build_keep_group(run->build, &run->previous->groups.items[i], err);
    while (ok && run->records_written < run->records) {
        struct projected_group group = {
            .id = arena_printf(&manifest->arena, "%08zu", manifest->groups.count)};
        run->group = &group;
        ok = arena_ok(&manifest->arena, err) &&
             build_write_group(run->build, &group, fill_group, run, err);
        run->group = NULL;
    }
    return ok;
}

static bool make_run(struct new_run *run, struct err *err) {
    const struct project *project = run->build->project;
    run->sorter = sorter_new(project->workspace->scratch, project->spec->sort_memory, NULL, err);
    bool ok = run->sorter && sort_new_files(run, err);
    size_t kept = count_kept_groups(run);
    ok = ok && sort_old_groups(run, kept, err) && write_groups(run, kept, err);
    sorter_free(run->sorter);
    text_free(&run->key);
    text_free(&run->value);
    arena_free(&run->arena);
    return ok;
}

static bool add_groups(struct projection_source *base, struct build *build, struct err *err) {
    const struct manifest *previous = base->project->spec->force ? NULL : build->before.manifest;
    struct new_run run = {csv_source_of(base), build, .previous = previous};
    if (make_run(&run, err))
        return true;
    if (!run.is_previous_damaged)
        return false;
    err_clear(err);
    return make_run(&(struct new_run){csv_source_of(base), .build = build}, err);
}

/* Surveying */

static bool open_for_survey(struct projection_source *base, struct projection_access *access,
                            struct err *err) {
    struct csv_source *source = csv_source_of(base);
    struct workspace *workspace = base->project->workspace;
    struct file_list_request location = location_of(workspace);
    bool ok =
        projected_dataset_open(&source->files, workspace->ops->renew_source(workspace), &location,
                               &base->project->spec->reading, &workspace->source.place, err);
    *access = source->files.access;
    return ok;
}

static bool compare(struct projection_source *base, struct projection_status *status,
                    struct err *err) {
    struct dataset *dataset = &csv_source_of(base)->files.dataset;
    struct file_coverage coverage;
    if (!coverage_check(dataset, status->manifest, &coverage, err))
        return false;
    status->reason = coverage.mismatch;
    if (coverage.mismatch) {
        status->disabled = status->groups;
    } else {
        status->newer_files = coverage.newer_files;
        status->newer_bytes = coverage.newer_bytes;
        status->has_other_types = !projection_has_types(dataset, status->manifest, NULL);
    }
    return true;
}

static void free_source(struct projection_source *base) {
    projected_dataset_close(&csv_source_of(base)->files);
}

struct projection_source *csv_source_new(struct project *project, struct err *err) {
    static const struct projection_source_ops ops = {describe, add_groups, open_for_survey, compare,
                                                     free_source};
    struct csv_source *source = arena_alloc(&project->arena, 1, sizeof *source);
    if (!arena_ok(&project->arena, err))
        return NULL;
    source->source = (struct projection_source){&ops, project};
    return &source->source;
}
