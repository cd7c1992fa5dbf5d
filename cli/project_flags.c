#include "cli/project_flags.h"

#include "base/escape.h"
#include "base/units.h"
#include "lake/hudi/index/record_fields.h"

#define AT(field) offsetof(struct project_flags, field)

const struct flag project_flags[] = {
    {"index", "NAME", flag_string, AT(index),
     "The table's index, such as record_index, files or column_stats."},
    {"csv", NULL, flag_switch, AT(spec.is_csv), "The source is the CSV files under a prefix."},
    {"by", "FIELD,...", flag_strings, AT(by),
     "Order by these fields of the records, or by these columns."},
    {"join-on", "COLUMN,...", flag_strings, AT(join_on),
     "With --csv and --buckets: store Spark's buckets of these columns, each sorted."},
    {"buckets", "N", flag_positive, AT(spec.buckets), "The number of buckets."},
    {"types", "NAME:TYPE,...", flag_string, AT(types), "With --csv: as in keyhole dataset."},
    {"header", "NAME", flag_string, AT(header), "With --csv: as in keyhole dataset."},
    {"retain", "TIME", flag_duration, AT(spec.retain),
     "How long superseded files stay for their readers. Default: 1h."},
    {"sort-memory", "SIZE", flag_size, AT(spec.sort_memory),
     "What is sorted in memory; the rest goes through $TMPDIR. Default: 128MiB."},
    {0},
};

struct project_flags project_flags_default(void) {
    return (struct project_flags){.spec = {.retain = SECOND * 60 * 60, .sort_memory = 128 * MIB}};
}

const char *project_flags_misuse(const struct project_flags *flags, bool needs_one) {
    bool is_bucketed = flags->join_on.count > 0 || flags->spec.buckets > 0;
    if (!flags->spec.is_csv && (is_bucketed || flags->types || flags->header))
        return "--join-on, --buckets, --types and --header are for a dataset: add --csv";
    if (!flags->spec.is_csv && needs_one && (!flags->index || !*flags->index))
        return "name an index, such as --index record_index, or give --csv for a dataset";
    if (flags->spec.is_csv && flags->index)
        return "--index and --csv do not go together";
    if (is_bucketed && flags->by.count > 0)
        return "a projection has --by or --join-on, not both: build one for each";
    if (is_bucketed && (flags->join_on.count == 0 || flags->spec.buckets == 0 ||
                        flags->spec.buckets > MAX_BUCKETS))
        return "--join-on goes with --buckets, from 1 to 4096";
    return NULL;
}

static bool read_fields(const struct strings *lists, const char *flag, struct projection_spec *spec,
                        struct arena *arena, struct err *err) {
    struct names *by = &spec->by;
    bool has_gap = false;
    for (size_t i = 0; i < lists->count; i++) {
        has_gap |= !*lists->items[i];
        if (!csv_list_parse(bytes_str(lists->items[i]), flag, arena, by, err))
            return false;
    }
    for (size_t i = 0; i < by->count; i++) {
        by->items[i] = spec->is_csv ? by->items[i] : record_field_name(by->items[i]);
        has_gap |= by->items[i].len == 0;
        for (size_t earlier = 0; !has_gap && earlier < i; earlier++)
            if (bytes_equal(by->items[earlier], by->items[i]))
                return err_set(err, ERR_INVALID, "%s names %s twice", flag,
                               quoted(by->items[i]).text);
    }
    return (!has_gap && by->count <= MAX_SORT_FIELDS) ||
           err_set(err, ERR_INVALID, "%s takes 1 to %d fields, with commas between", flag,
                   MAX_SORT_FIELDS);
}

bool project_flags_resolve(struct project_flags *flags, struct arena *arena, struct err *err) {
    struct projection_spec *spec = &flags->spec;
    spec->index = bytes_str(spec->is_csv ? CSV_INDEX : flags->index);
    spec->reading.header = bytes_str(flags->header);
    return (spec->buckets ? read_fields(&flags->join_on, "--join-on", spec, arena, err)
                          : read_fields(&flags->by, "--by", spec, arena, err)) &&
           csv_list_parse(bytes_str(flags->types), "--types", arena, &spec->reading.types, err);
}

void project_flags_free(struct project_flags *flags) {
    array_free(&flags->by);
    array_free(&flags->join_on);
}
