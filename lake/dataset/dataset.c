#include "lake/dataset/dataset.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/escape.h"
#include "base/shared_arena.h"
#include "lake/dataset/scan.h"

/* Types are inferred from the rows that start within so much text. */
#define SAMPLE_SIZE (512 * KIB)

bool dataset_open(struct dataset *dataset, struct store *store,
                  const struct file_list_request *location, const struct csv_reading *reading,
                  struct err *err) {
    *dataset = (struct dataset){store, *location, *reading, .arena.budget = store->budget};
    dataset->list = file_list_take(store, location, err);
    if (!dataset->list)
        return false;
    /* A lone object lies outside the prefix that the client was checked for, and its rows may come
     * from a projection without any read of it. Naming it to the store checks the scope. */
    const struct dataset_file *first = dataset->list->files.items;
    return *first->name || store_object(store, location->bucket, dataset->list->prefix, first->etag,
                                        first->size, err);
}

void dataset_close(struct dataset *dataset) {
    shared_release(dataset->list ? &dataset->list->shared : NULL);
    arena_free(&dataset->arena);
    *dataset = (struct dataset){0};
}

void dataset_note_failure(struct dataset *dataset, struct err *err) {
    if (!dataset->list || (err->kind != ERR_CHANGED && err->kind != ERR_NOT_FOUND))
        return;
    dataset->list->spoiled = true;
    err->kind = ERR_CHANGED;
    err->status = 0;
    err->code[0] = '\0';
}

/* Inferring */

uint64_t dataset_sample_digest(const struct dataset *dataset) {
    uint64_t digest = XXH64(dataset->reading.header.ptr, dataset->reading.header.len, 0);
    for (size_t i = 0; i < dataset->list->oldest_count; i++)
        digest = XXH64(&digest, sizeof digest, dataset->list->oldest[i].version);
    return digest;
}

/* In a file without a header, or whose header passed for a comment, the first row would be lost. */
static bool check_header_is_no_row(struct csv_scan *scan, const struct csv_columns *columns,
                                   struct err *err) {
    size_t typed = 0, fitting = 0;
    for (size_t i = 0; i < columns->count; i++) {
        const struct csv_column *column = &columns->items[i];
        struct value value;
        typed += column->type != CSV_STRING;
        fitting += column->type != CSV_STRING &&
                   csv_value_parse(column->name, column, csv_scan_has_decimal_comma(scan), &value);
    }
    const struct csv_header *header = &scan->header;
    bool is_doubtful =
        header->rival_line > 0 ? typed == 0 || fitting > 0 : typed > 0 && fitting == typed;
    if (!is_doubtful || scan->dataset->reading.header.len > 0)
        return true;
    if (header->rival_line > 0)
        err_record(err, ERR_INVALID,
                   "the header could be line %zu, which starts with \"# \", or line %zu: name one "
                   "of the columns with header=NAME",
                   header->rival_line, header->line);
    else
        err_record(err, ERR_INVALID,
                   "line %zu looks like a row and not like a header: add a header or, if it is "
                   "one, name one of its columns with header=NAME",
                   header->line);
    return csv_scan_blame(scan, err);
}

/* A spreadsheet's row of totals should fail to fit its column, and not turn it into text. */
static bool is_label_of_totals(struct bytes field) {
    return bytes_is_nocase(field, "total") || bytes_is_nocase(field, "grand total");
}

static bool weigh_sample(struct csv_scan *scan, struct type_evidence *evidence, bool *has_rows,
                         struct err *err) {
    enum step step = STEP_MORE;
    const struct value *row;
    for (uint64_t size = 0; size < SAMPLE_SIZE;) {
        step = csv_scan_next(scan, &row, err);
        if (step != STEP_MORE)
            break;
        if (!row)
            continue;
        size_t first = is_label_of_totals(csv_field(&scan->csv, 0));
        for (size_t i = first; i < scan->header.names.count; i++)
            type_evidence_add(&evidence[i], csv_field(&scan->csv, i),
                              csv_scan_has_decimal_comma(scan));
        size += scan->csv.values.len + scan->header.names.count;
        *has_rows = true;
    }
    return step != STEP_FAILED;
}

/* Leaves `*out` as it is if the file has no header either. */
static bool infer_from(struct dataset *dataset, const struct dataset_file *file,
                       struct arena *arena, struct csv_columns *out, bool *has_rows,
                       struct err *err) {
    struct csv_scan scan = {.dataset = dataset, .files = &file, .file_count = 1};
    struct type_evidence *evidence = calloc(MAX_CSV_COLUMNS, sizeof *evidence);
    bool ok = evidence ? weigh_sample(&scan, evidence, has_rows, err) : err_no_memory(err);
    if (ok && scan.header.line > 0) {
        out->count = 0;
        for (size_t i = 0; i < scan.header.names.count; i++)
            (void)arena_push(arena, out,
                             (struct csv_column){arena_bytes(arena, scan.header.names.items[i]),
                                                 .type = type_evidence_verdict(&evidence[i])});
        ok = arena_ok(arena, err) && check_header_is_no_row(&scan, out, err);
    }
    free(evidence);
    csv_scan_free(&scan);
    return ok;
}

static bool infer(struct dataset *dataset, struct arena *arena, struct csv_columns *out,
                  struct err *err) {
    bool has_rows = false;
    for (size_t i = 0; !has_rows && i < dataset->list->oldest_count; i++)
        if (!infer_from(dataset, &dataset->list->oldest[i], arena, out, &has_rows, err))
            return false;
    return out->count > 0 || err_set_s3(err, ERR_INVALID, 422, MALFORMED_CSV,
                                        "the dataset's oldest files are blank, without a header");
}

/* Requests share what one of them has inferred. */
struct shared_columns {
    struct shared shared;
    struct csv_columns columns;
    struct arena arena;
};

static void finish_columns(struct shared *shared) {
    arena_free(&((struct shared_columns *)shared)->arena);
}

static struct shared_columns *take_inferred(struct dataset *dataset, struct err *err) {
    struct store *store = dataset->store;
    struct bytes name = bytes_str(arena_printf(&dataset->arena, "columns/%016" PRIx64 "/%s/%s",
                                               dataset_sample_digest(dataset),
                                               dataset->location.bucket, dataset->list->prefix));
    if (!arena_ok(&dataset->arena, err))
        return NULL;
    struct shared_columns *found = (struct shared_columns *)store_get_named(store, name);
    if (found)
        return found;
    found = shared_new(sizeof *found, sizeof *found, store->budget, finish_columns, err);
    if (!found)
        return NULL;
    found->arena.budget = store->budget;
    if (!infer(dataset, &found->arena, &found->columns, err)) {
        shared_release(&found->shared);
        return NULL;
    }
    shared_adopt_arena(&found->shared, &found->arena);
    store_put_named(store, name, &found->shared);
    return found;
}

/* Declaring */

static bool declare_type(struct csv_columns *columns, struct bytes item, struct err *err) {
    size_t colon = bytes_find_last(item, BYTES(":")), position;
    enum csv_type type;
    if (colon == BYTES_NOT_FOUND ||
        !csv_type_of_name(bytes_trim(bytes_skip(item, colon + 1)), &type))
        return err_set(err, ERR_INVALID,
                       "types has %s: write a column, a colon, and bigint, double, boolean, date, "
                       "timestamp or string",
                       quoted(item).text);
    if (!csv_columns_find(columns, bytes_trim(bytes_head(item, colon)), &position, err))
        return false;
    struct csv_column *column = &columns->items[position];
    if (column->is_declared && column->type != type)
        return err_set(err, ERR_INVALID, "types gives %s two types", quoted(column->name).text);
    *column = (struct csv_column){column->name, type, .is_declared = true};
    return true;
}

static bool adopt_columns(struct dataset *dataset, const struct csv_columns *inferred,
                          struct err *err) {
    for (size_t i = 0; i < inferred->count; i++) {
        struct csv_column column = inferred->items[i];
        column.name = arena_bytes(&dataset->arena, column.name);
        (void)arena_push(&dataset->arena, &dataset->inferred, column);
        (void)arena_push(&dataset->arena, &dataset->columns, column);
    }
    bool ok = arena_ok(&dataset->arena, err);
    for (size_t i = 0; ok && i < dataset->reading.types.count; i++)
        ok = declare_type(&dataset->columns, dataset->reading.types.items[i], err);
    return ok;
}

bool dataset_settle_columns(struct dataset *dataset, const struct csv_columns *known,
                            struct err *err) {
    assert(dataset->columns.count == 0);
    if (known)
        return adopt_columns(dataset, known, err);
    struct shared_columns *inferred = take_inferred(dataset, err);
    bool ok = inferred && adopt_columns(dataset, &inferred->columns, err);
    shared_release(inferred ? &inferred->shared : NULL);
    return ok;
}
