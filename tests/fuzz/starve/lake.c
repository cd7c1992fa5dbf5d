#include "tests/fuzz/starve/lake.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "lake/projection/layout.h"
#include "proxy/server.h"
#include "proxy/storage/local_file.h"
#include "seek/hfile/writer.h"
#include "tests/fuzz/starve/echo.h"
#include "tests/unit/support/sample_table.h"

static void put_file(const struct lake *lake, const char *key, struct bytes content) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s/%s", lake->folder, lake->bucket, key);
    if (access(path, F_OK) == 0)
        return;
    make_parent_folders(path);
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(fd, content.ptr, content.len), content.len);
    close(fd);
}

/* A file that is there already keeps its ETag. */
static void put_new_files(const struct lake *lake, struct table_fixture *t) {
    struct err err = {0};
    struct listing all = {.bucket = MEMORY_BUCKET, .prefix = "", .recursive = true};
    assert_ok(store_list(&t->memory->store, &all, 1, &t->arena, &err), &err);
    for (size_t i = 0; i < all.count; i++)
        put_file(lake, all.entries[i].name,
                 memory_store_get(t->memory, MEMORY_BUCKET, all.entries[i].name));
}

static const char *source_path(const struct lake *lake, const char *source, struct arena *arena) {
    return arena_printf(arena, "%s/%s/%s", lake->folder, lake->bucket, source);
}

extern const struct command project_command;

static void project(const struct lake *lake, struct arena *arena) {
    const char *argv[] = {"project",
                          source_path(lake, LAKE_TABLE, arena),
                          "--index=record_index",
                          "--projections",
                          lake->projections,
                          "--by=partition"};
    assert_int_equal(project_command.run(COUNT_OF(argv), (char **)argv), EXIT_DONE);
    assert_int_equal(project_command.run(COUNT_OF(argv) - 1, (char **)argv), EXIT_DONE);
}

static void put_table(const struct lake *lake) {
    struct table_fixture *t = sample_table(9);
    put_new_files(lake, t);
    project(lake, &t->arena);
    struct text log = {0};
    append_delete_block(&log, "20", "k3");
    fixture_put_log(t, "record_index", "record-index-0000-0", "20", &log);
    put_new_files(lake, t);
    fixture_free(t);
}

static void put_dataset(const struct lake *lake) {
    struct arena arena = {0};
    put_file(lake, LAKE_DATASET "/1.csv", BYTES("Title\n\nid,name\n1,a\n3,\"c,d\"\n"));
    const char *argv[] = {"project",        source_path(lake, LAKE_DATASET, &arena),
                          "--csv",          "--join-on=id",
                          "--buckets=1",    "--projections",
                          lake->projections};
    assert_int_equal(project_command.run(COUNT_OF(argv), (char **)argv), EXIT_DONE);
    put_file(lake, LAKE_DATASET "/2.csv", BYTES("name;id\nb;2\n"));
    arena_free(&arena);
}

static void put_hfile(const struct lake *lake) {
    struct err err = {0};
    struct text file = {0};
    struct hfile_options options = hfile_options_default();
    options.block_size = options.index_block_size = 512;
    options.schema = BYTES("{\"type\":\"map\",\"values\":\"long\"}");
    struct hfile_writer *writer = hfile_writer_new(&options, sink_to_text(&file), &err);
    assert_ok(writer, &err);
    for (unsigned i = 0; i < 2000; i++) {
        char key[16];
        snprintf(key, sizeof key, "k%04u", i);
        assert_ok(hfile_writer_add(writer, bytes_str(key), BYTES("\2\2n\x54\0"), &err), &err);
    }
    assert_ok(hfile_writer_finish(writer, &err), &err);
    hfile_writer_free(writer);
    put_file(lake, LAKE_HFILE, text_bytes(&file));
    text_free(&file);
}

/* Large enough to be streamed. */
static void put_plain(const struct lake *lake) {
    struct text content = {0};
    for (unsigned line = 0; content.len < 300 * KIB; line++)
        text_printf(&content, "%07u\n", line);
    put_file(lake, LAKE_PLAIN, text_bytes(&content));
    text_free(&content);
}

static _Noreturn void serve(const char *folder, int lifeline) {
    struct server_config config = server_config_default();
    config.fetch.origin.location = folder;
    config.listen = "127.0.0.1:0";
    config.observe = true;
    config.threads = 1;
    struct err err = {0};
    struct server *server = server_start(&config, NULL, &err);
    unsigned echo_port = echo_start();
    char ignored;
    _exit(!server || !echo_port || dprintf(lifeline, "%s", server_url(server)) < 0 ||
          dprintf(lifeline, "http://127.0.0.1:%u", echo_port) < 0 ||
          read(lifeline, &ignored, 1) != 0);
}

void lake_open(struct lake *lake) {
    *lake = (struct lake){.bucket = "b000000"};
    const char *temporary = getenv("TMPDIR");
    char *without_links = realpath(temporary ? temporary : "/tmp", NULL);
    assert_non_null(without_links);
    snprintf(lake->folder, sizeof lake->folder, "%s/keyhole-XXXXXX", without_links);
    free(without_links);
    assert_non_null(mkdtemp(lake->folder));
    snprintf(lake->projections, sizeof lake->projections, "%s/.projections", lake->folder);
    put_table(lake);
    put_dataset(lake);
    put_hfile(lake);
    put_plain(lake);

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    lake->server = fork();
    close(ends[lake->server != 0]);
    if (lake->server == 0)
        serve(lake->folder, ends[1]);
    lake->lifeline = ends[0];
    assert_true(read(lake->lifeline, lake->url, sizeof lake->url - 1) > 0);
    assert_true(read(lake->lifeline, lake->echo_url, sizeof lake->echo_url - 1) > 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void lake_close(struct lake *lake) {
    close(lake->lifeline);
    waitpid(lake->server, NULL, 0);
    nftw(lake->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* It is named after the source's path. */
static const char *projections_folder(const struct lake *lake, const char *source,
                                      struct arena *arena) {
    struct projection_store place = {.prefix = lake->projections,
                                     .table = source_path(lake, source, arena)};
    struct bytes manifests = bytes_str(manifests_folder(&place, arena));
    return arena_string(arena, bytes_head(manifests, manifests.len - strlen("manifests/")));
}

void lake_rename(struct lake *lake) {
    struct arena arena = {0};
    const char *bucket = arena_printf(&arena, "%s/%s", lake->folder, lake->bucket);
    const char *of_table = projections_folder(lake, LAKE_TABLE, &arena);
    const char *of_dataset = projections_folder(lake, LAKE_DATASET, &arena);
    snprintf(lake->bucket, sizeof lake->bucket, "b%06u", ++lake->renames);
    assert_int_equal(rename(bucket, arena_printf(&arena, "%s/%s", lake->folder, lake->bucket)), 0);
    assert_int_equal(rename(of_table, projections_folder(lake, LAKE_TABLE, &arena)), 0);
    assert_int_equal(rename(of_dataset, projections_folder(lake, LAKE_DATASET, &arena)), 0);
    arena_free(&arena);
}
