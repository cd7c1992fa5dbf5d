#include "cli/sample/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    FIRST_DAY = 946684800,      /* 2000-01-01 */
    FIRST_INSTANT = 1704067200, /* 2024-01-01 */
    SECONDS_PER_INSTANT = 60,
    SECONDS_PER_PARTITION = 24 * 60 * 60,
    FILES_PER_CHANGE = 8,
    ONE_DELETE_IN = 10,
};

/* Keeps the random numbers of different facts apart. Change commits follow the last. */
enum random_stream { FILE_HIGH, FILE_LOW, FILE_SIZE, FARE, KEY_HIGH, KEY_LOW, KEY_FILE, CHANGES };

const char *const column_names[COLUMN_COUNT] = {"ts", "fare"};

const char model_schema[] = "{\"type\":\"record\",\"name\":\"trip\",\"fields\":["
                            "{\"name\":\"id\",\"type\":\"string\"},"
                            "{\"name\":\"ts\",\"type\":\"long\"},"
                            "{\"name\":\"fare\",\"type\":\"double\"},"
                            "{\"name\":\"day\",\"type\":\"string\"}]}";

/* The finaliser of SplitMix64. */
static uint64_t scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static uint64_t random_at(const struct model *model, unsigned stream, uint64_t index) {
    const uint64_t step = 0x9e3779b97f4a7c15;
    return scramble(scramble(scramble(model->seed) + (stream + 1) * step) + index * step);
}

uint64_t model_compaction(const struct model *model) {
    return (model->files + FILES_PER_LOAD - 1) / FILES_PER_LOAD;
}

uint64_t instant_milliseconds(uint64_t instant) {
    return (FIRST_INSTANT + instant * SECONDS_PER_INSTANT) * 1000;
}

struct name instant_name(uint64_t instant, unsigned seconds_later) {
    time_t seconds = (time_t)(instant_milliseconds(instant) / 1000 + seconds_later);
    struct name name;
    strftime(name.text, sizeof name.text, "%Y%m%d%H%M%S000", gmtime_r(&seconds, &(struct tm){0}));
    return name;
}

struct name partition_name(uint64_t partition) {
    time_t seconds = (time_t)(FIRST_DAY + partition * SECONDS_PER_PARTITION);
    struct name name;
    strftime(name.text, sizeof name.text, "day=%Y-%m-%d", gmtime_r(&seconds, &(struct tm){0}));
    return name;
}

/* Sets the version and variant bits, which leaves the first 48 alone. */
static struct uuid uuid_version_4(uint64_t high, uint64_t low) {
    return (struct uuid){(high & ~(uint64_t)0xf000) | 0x4000, low >> 2 | (uint64_t)1 << 63};
}

/* By hand, because printf would be most of the time of writing ten million keys. */
struct name uuid_name(struct uuid uuid) {
    struct name name = {"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"};
    for (char *c = name.text; *c; c++) {
        if (*c == '-')
            continue;
        *c = "0123456789abcdef"[uuid.high >> 60];
        uuid = (struct uuid){uuid.high << 4 | uuid.low >> 60, uuid.low << 4};
    }
    return name;
}

uint64_t model_changed_partition(const struct model *model, unsigned commit) {
    return model->partitions - 1 - (commit - 1) % model->partitions;
}

uint64_t model_files_written(const struct model *model, uint64_t partition, unsigned commit) {
    uint64_t all = (model->files - partition + model->partitions - 1) / model->partitions;
    return commit == 0 ? all : min_u64(all, FILES_PER_CHANGE);
}

struct uuid model_file_uuid(const struct model *model, uint64_t file) {
    return uuid_version_4(random_at(model, FILE_HIGH, file), random_at(model, FILE_LOW, file));
}

struct name model_file_id(const struct model *model, uint64_t file) {
    struct name id;
    snprintf(id.text, sizeof id.text, "%s-0", uuid_name(model_file_uuid(model, file)).text);
    return id;
}

struct name model_file_name(const struct model *model, uint64_t file, unsigned commit) {
    uint64_t instant = commit == 0 ? file / FILES_PER_LOAD : model_instant(model, commit);
    struct name name;
    snprintf(name.text, sizeof name.text, "%s_%" PRIu64 "-1-0_%s.parquet",
             model_file_id(model, file).text, file % FILES_PER_LOAD, instant_name(instant, 0).text);
    return name;
}

uint64_t model_file_size(const struct model *model, uint64_t file) {
    return 100 * MIB + random_at(model, FILE_SIZE, file) % (20 * MIB);
}

/* A partition's files share its day between them; each has a narrow band of fares. */
struct column_range model_range(const struct model *model, uint64_t file,
                                enum sample_column column) {
    int64_t values = (int64_t)max_u64(1, model->keys / model->files);
    if (column == COLUMN_FARE) {
        int64_t cents = (int64_t)(random_at(model, FARE, file) % 9500);
        return (struct column_range){cents, cents + 500, values};
    }
    uint64_t partition = file % model->partitions;
    uint64_t share = SECONDS_PER_PARTITION * 1000 / model_files_written(model, partition, 0);
    uint64_t start =
        (FIRST_DAY + partition * SECONDS_PER_PARTITION) * 1000 + file / model->partitions * share;
    return (struct column_range){(int64_t)start, (int64_t)(start + share - 1), values};
}

/* Each key takes a random place in its own equal share of the first 48 bits. */
struct name model_key(const struct model *model, uint64_t key) {
    uint64_t share = ((uint64_t)1 << 48) / model->keys;
    uint64_t random = random_at(model, KEY_HIGH, key);
    uint64_t high = (key * share + (random >> 16) % share) << 16 | (random & 0xffff);
    return uuid_name(uuid_version_4(high, random_at(model, KEY_LOW, key)));
}

/* Likewise, each of a commit's changes falls on a random key of its own share. */
struct placement model_placement(const struct model *model, unsigned commit, uint64_t nth) {
    if (commit == 0) {
        uint64_t file = random_at(model, KEY_FILE, nth) % model->files;
        return (struct placement){.key = nth, .file = file, .instant = file / FILES_PER_LOAD};
    }
    uint64_t share = model->keys / model->changes;
    uint64_t random = random_at(model, CHANGES + commit, nth), other = scramble(random);
    uint64_t partition = model_changed_partition(model, commit);
    uint64_t choices = model_files_written(model, partition, commit);
    return (struct placement){.key = nth * share + random % share,
                              .file = model_file(model, partition, (other >> 32) % choices),
                              .instant = model_instant(model, commit),
                              .deleted = (uint32_t)other % ONE_DELETE_IN == 0};
}

struct placement model_final_placement(const struct model *model, uint64_t key) {
    uint64_t nth = key / (model->keys / model->changes);
    for (unsigned commit = model->commits; commit > 0 && nth < model->changes; commit--) {
        struct placement change = model_placement(model, commit, nth);
        if (change.key == key)
            return change;
    }
    return model_placement(model, 0, key);
}
