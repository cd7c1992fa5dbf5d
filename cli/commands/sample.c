#include "base/units.h"
#include "cli/config_flags.h"
#include "cli/output_file.h"
#include "cli/progress.h"
#include "cli/sample/single_file.h"
#include "cli/sample/table_command.h"
#include "seek/avro/hudi_schema.h"
#include "seek/hfile/writer.h"

extern const struct command sample_command;

struct sample_options {
    struct sample sample;
    struct hfile_options file;
    bool no_bloom_filter;
    const char *keys_out;
    struct fetch_config fetch;
};

static bool parse_codec(void *codec, const char *text, struct err *err) {
    return codec_from_name(bytes_trim(bytes_str(text)), codec, err);
}

#define AT(field) offsetof(struct sample_options, field)

static const struct flag flags[] = {
    {"count", "N", flag_count, AT(sample.count), "Records to write. Default: 100,000."},
    {"seed", "N", flag_count, AT(sample.seed), "The same seed gives the same file. Default: 1."},
    {"block-size", "SIZE", flag_size, AT(file.block_size),
     "Of a data block, before compression. Default: 1MiB."},
    {"codec", "NAME", parse_codec, AT(file.codec),
     "One of gz, none, zstd, snappy, lz4 and bzip2. Default: gz."},
    {"index-levels", "N", flag_positive, AT(file.index_levels),
     "From 1 to 8. Default: as many as needed."},
    {"index-block-size", "SIZE", flag_size, AT(file.index_block_size),
     "Of an index block. Default: 128KiB."},
    {"no-bloom-filter", NULL, flag_switch, AT(no_bloom_filter), "Leave Hudi's bloom filter out."},
    {"keys-out", "FILE", flag_string, AT(keys_out), "Also write the keys, one a line."},
    {0},
};

/* `keys` may be NULL. */
static bool write_records(const struct sample *sample, struct hfile_writer *writer,
                          struct output_file *keys, struct err *err) {
    struct text key = {0}, value = {0};
    struct progress progress;
    progress_start(&progress, "records", sample->count);
    bool ok = true;
    for (uint64_t number = 0; ok && number < sample->count; number++) {
        key.len = value.len = 0;
        sample_key(sample, number, &key);
        sample_value(sample, number, &value);
        ok = text_ok(&key, err) && text_ok(&value, err) &&
             hfile_writer_add(writer, text_bytes(&key), text_bytes(&value), err);
        text_putc(&key, '\n');
        ok = ok && (!keys || output_file_write(keys, text_bytes(&key), err));
        progress_add(&progress, 1);
    }
    progress_end(&progress);
    text_free(&key);
    text_free(&value);
    return ok && hfile_writer_finish(writer, err);
}

static bool write_sample(const char *location, struct sample_options *options, struct err *err) {
    options->file.schema = bytes_str(hudi_metadata_schema);
    options->file.bloom_filter = !options->no_bloom_filter;
    struct output_file out = {0}, keys_file = {0};
    struct output_file *keys = options->keys_out ? &keys_file : NULL;
    struct hfile_writer *writer =
        hfile_writer_new(&options->file, (struct sink){output_file_write, &out}, err);
    bool ok = writer && output_file_open(&out, location, &options->fetch, err) &&
              (!keys || output_file_open(keys, options->keys_out, &options->fetch, err)) &&
              write_records(&options->sample, writer, keys, err) && output_file_commit(&out, err) &&
              (!keys || output_file_commit(keys, err));
    if (ok)
        fprintf(stderr, "wrote %s records in %s\n", human_count(options->sample.count).text,
                human_size(hfile_writer_size(writer)).text);
    hfile_writer_free(writer);
    output_file_close(&out);
    output_file_close(&keys_file);
    return ok;
}

static int sample(const struct strings *operands, struct sample_options *options) {
    if (operands->count != 1)
        return command_misused(&sample_command, "name one file to write");
    if (options->sample.count > MAX_SAMPLE_COUNT)
        return command_misused(&sample_command, "--count is at most %s",
                               human_count(MAX_SAMPLE_COUNT).text);
    if (options->keys_out && strcmp(options->keys_out, operands->items[0]) == 0)
        return command_misused(&sample_command, "--keys-out needs a file of its own");
    struct err err = {0};
    return write_sample(operands->items[0], options, &err) ? EXIT_DONE : command_failed(&err);
}

static int run(int argc, char **argv) {
    if (sample_table_is_asked(argc, argv))
        return sample_table_run(argc, argv);
    struct sample_options options = {
        .sample = {.count = 100 * 1000, .seed = 1},
        .file = hfile_options_default(),
        .fetch = fetch_config_default(),
    };
    const struct flag_group groups[] = {
        {"Sample", flags, &options, false},
        {"Storage", storage_flags, &options.fetch, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&sample_command, argc, argv, groups, &operands, &status))
        status = sample(&operands, &options);
    array_free(&operands);
    return status;
}

const struct command sample_command = {
    .name = "sample",
    .summary = "Write a made-up record index to try things on",
    .usage = "OUT [FLAG]...",
    .description =
        "Writes an HFile like those of Hudi's record index: UUID keys, Hudi's schema and\n"
        "bloom filter, GZ and 1 MiB blocks. OUT is a path, an s3:// URL or -.\n"
        "With --table it writes a whole table's metadata: see keyhole sample --table --help.\n",
    .examples = "  keyhole sample data/lake/index.hfile --count 1000000 --keys-out keys.txt\n"
                "  keyhole sample small-blocks.hfile --block-size 16KiB --codec zstd\n",
    .mode = "--table",
    .run = run,
};
