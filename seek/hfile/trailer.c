#include "seek/hfile/trailer.h"

#include <inttypes.h>

#include "base/units.h"
#include "seek/hfile/format.h"
#include "seek/hfile/protobuf.h"

#define VERSION_3_3 (3U << 24 | 3U)

enum { TRAILER_SIZE_V1 = 60, COMPARATOR_SIZE = 128, FIELD_COUNT = TRAILER_ENCRYPTION_KEY + 1 };

/* Either layout of the trailer, by protobuf field number. An absent field's `number` is 0. */
struct trailer_fields {
    struct protobuf_field at[FIELD_COUNT];
};

static bool read_protobuf(struct cursor *c, struct trailer_fields *fields) {
    struct cursor message = cursor_over(cursor_take(c, cursor_varint(c)));
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number < FIELD_COUNT)
            fields->at[field.number] = field;
    return !c->overrun && !message.overrun;
}

static bool read_fixed(struct cursor *c, struct trailer_fields *fields) {
    static const struct {
        enum trailer_field number;
        bool is_long;
    } layout[] = {
        {TRAILER_FILE_INFO_OFFSET, true}, {TRAILER_LOAD_ON_OPEN_OFFSET, true},
        {TRAILER_ROOT_COUNT, false},      {TRAILER_INDEX_SIZE, true},
        {TRAILER_META_COUNT, false},      {TRAILER_PLAIN_SIZE, true},
        {TRAILER_CELL_COUNT, true},       {TRAILER_CODEC, false},
        {TRAILER_INDEX_LEVELS, false},    {TRAILER_FIRST_DATA_OFFSET, true},
        {TRAILER_LAST_DATA_OFFSET, true},
    };
    for (size_t i = 0; i < COUNT_OF(layout); i++)
        fields->at[layout[i].number] =
            (struct protobuf_field){.number = layout[i].number,
                                    .value = layout[i].is_long ? cursor_be64(c) : cursor_be32(c)};
    struct bytes padded = cursor_take(c, COMPARATOR_SIZE);
    fields->at[TRAILER_COMPARATOR].bytes = bytes_split(&padded, '\0');
    return !c->overrun;
}

/* Leaves the trailer's body in `*body`. */
static bool find_trailer(struct bytes tail, uint64_t file_size, struct trailer *trailer,
                         struct cursor *body, struct err *err) {
    struct cursor version = cursor_over(bytes_skip(tail, tail.len - sizeof(uint32_t)));
    uint32_t word = cursor_be32(&version);
    trailer->minor = word >> 24;
    trailer->major = word & 0xffffff;

    size_t size = trailer->major == 1   ? TRAILER_SIZE_V1
                  : trailer->major == 2 ? TRAILER_SIZE_V2
                                        : TRAILER_SIZE;
    *body = cursor_over(bytes_skip(bytes_head(tail, tail.len - sizeof word), tail.len - size));
    if (!bytes_is(cursor_take(body, MAGIC_SIZE), MAGIC_TRAILER))
        return err_set(err, ERR_NOT_HFILE,
                       "it is not an HFile, or a truncated one: no trailer ends its %" PRIu64
                       " bytes; name a whole .hfile object, or a log block by offset and length",
                       file_size);
    if (trailer->major != 2 && trailer->major != 3)
        return err_set(err, ERR_UNSUPPORTED, "HFile version %u is not supported, only 2 and 3",
                       trailer->major);
    trailer->offset = file_size - size;
    return true;
}

static bool check_supported(const struct trailer_fields *fields, struct err *err) {
    if (fields->at[TRAILER_ENCRYPTION_KEY].bytes.len > 0)
        return err_set(err, ERR_UNSUPPORTED,
                       "it is encrypted by HBase, which is not supported: write it without "
                       "encryption, or let S3 encrypt it");
    uint64_t levels = fields->at[TRAILER_INDEX_LEVELS].value;
    if (levels > MAX_INDEX_LEVELS)
        return err_set(err, ERR_LIMIT, "it has %" PRIu64 " index levels, over the limit of %d",
                       levels, MAX_INDEX_LEVELS);
    return true;
}

/* The comparators of HBase's own catalog tables compare rows piece by piece. */
static bool is_byte_order(struct bytes comparator) {
    return bytes_find(comparator, BYTES("$Meta")) == BYTES_NOT_FOUND &&
           bytes_find(comparator, BYTES(".Meta")) == BYTES_NOT_FOUND;
}

static bool check_layout(const struct trailer *trailer, struct err *err) {
    if (trailer->load_on_open_offset >= trailer->file_info_offset ||
        trailer->file_info_offset >= trailer->offset)
        return err_set(err, ERR_CORRUPT, "the offsets in its trailer do not fit the file");
    if ((trailer->root_count > 0) != (trailer->cell_count > 0) ||
        (trailer->root_count > 0 && trailer->index_levels == 0))
        return err_set(err, ERR_CORRUPT, "the counts in its trailer contradict each other");
    if (trailer->offset - trailer->load_on_open_offset > MAX_STORED_BLOCK_SIZE)
        return err_set(err, ERR_LIMIT, "its root index is over the limit of %s for a block",
                       human_size(MAX_BLOCK_SIZE).text);
    return true;
}

bool trailer_parse(struct bytes tail, uint64_t file_size, struct trailer *trailer,
                   struct err *err) {
    struct cursor body;
    if (!find_trailer(tail, file_size, trailer, &body, err))
        return false;
    struct trailer_fields fields = {.at[TRAILER_CODEC].value = CODEC_NONE};
    bool is_fixed = trailer->major == 2 && trailer->minor < 2;
    if (!(is_fixed ? read_fixed(&body, &fields) : read_protobuf(&body, &fields)))
        return err_set(err, ERR_CORRUPT, "its trailer is malformed");
    if (!check_supported(&fields, err) ||
        !codec_from_id(fields.at[TRAILER_CODEC].value, &trailer->wrapping.codec, err))
        return false;

    trailer->wrapping.has_checksums = trailer->major > 2 || trailer->minor > 0;
    trailer->file_info_offset = fields.at[TRAILER_FILE_INFO_OFFSET].value;
    trailer->load_on_open_offset = fields.at[TRAILER_LOAD_ON_OPEN_OFFSET].value;
    trailer->root_count = fields.at[TRAILER_ROOT_COUNT].value;
    trailer->meta_count = fields.at[TRAILER_META_COUNT].value;
    trailer->cell_count = fields.at[TRAILER_CELL_COUNT].value;
    trailer->index_levels = (unsigned)fields.at[TRAILER_INDEX_LEVELS].value;
    trailer->is_native = fields.at[TRAILER_PLAIN_SIZE].number == 0;
    trailer->claims_byte_order = is_byte_order(fields.at[TRAILER_COMPARATOR].bytes);
    return check_layout(trailer, err);
}

void trailer_write(const struct trailer *trailer, const struct trailer_extras *extras,
                   struct text *out) {
    struct text message = {0};
    protobuf_put_number(&message, TRAILER_FILE_INFO_OFFSET, trailer->file_info_offset);
    protobuf_put_number(&message, TRAILER_LOAD_ON_OPEN_OFFSET, trailer->load_on_open_offset);
    protobuf_put_number(&message, TRAILER_INDEX_SIZE, extras->index_size);
    protobuf_put_number(&message, TRAILER_PLAIN_SIZE, extras->blocks_size + TRAILER_SIZE);
    protobuf_put_number(&message, TRAILER_ROOT_COUNT, trailer->root_count);
    protobuf_put_number(&message, TRAILER_META_COUNT, trailer->meta_count);
    protobuf_put_number(&message, TRAILER_CELL_COUNT, trailer->cell_count);
    protobuf_put_number(&message, TRAILER_INDEX_LEVELS, trailer->index_levels);
    protobuf_put_number(&message, TRAILER_FIRST_DATA_OFFSET, trailer->cell_count ? 0 : UINT64_MAX);
    protobuf_put_number(&message, TRAILER_LAST_DATA_OFFSET, extras->last_data_offset);
    /* No comparator is named. HBase would load it as a class, and Hudi's bundles have moved HBase's
     * classes to another package. Without a name, every reader takes its default. */
    protobuf_put_number(&message, TRAILER_CODEC, trailer->wrapping.codec);

    size_t version_at = out->len + TRAILER_SIZE - sizeof(uint32_t);
    text_puts(out, MAGIC_TRAILER);
    protobuf_put_delimited(out, &message);
    text_free(&message);
    while (!out->failed && out->len < version_at)
        text_putc(out, 0);
    text_be32(out, VERSION_3_3);
}
