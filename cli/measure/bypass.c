#include "cli/measure/bypass.h"

#include <arpa/inet.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "base/saved_text.h"
#include "proxy/http/address.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443, LARGEST_TABLE = 64 * MIB };

struct proc_numbers {
    ARRAY_OF(uint64_t);
};

static unsigned port_of(const char *url) {
    struct bytes rest = bytes_str(url), digits = {0};
    bool is_plain = bytes_strip(&rest, BYTES("http://"));
    if (url && !is_plain && !bytes_strip(&rest, BYTES("https://")))
        return 0;
    uint64_t port;
    split_host(bytes_split(&rest, '/'), &digits);
    return bytes_to_u64(digits, &port) ? (unsigned)port : is_plain ? HTTP_PORT : HTTPS_PORT;
}

struct bypass_watch bypass_watch_of(const char *proxy_url, const char *origin) {
    return (struct bypass_watch){.proxy_port = port_of(proxy_url), .origin_port = port_of(origin)};
}

/* Processes and files come and go meanwhile, and a lack of memory only makes the look miss
 * something. So the functions below pass over every failure. */

static void add_children(const char *path, struct proc_numbers *processes) {
    struct text file = {0};
    uint64_t child;
    read_whole_file(path, MIB, &file, &(struct err){0});
    for (struct bytes rest = text_bytes(&file); rest.len > 0;)
        if (bytes_to_u64(bytes_split(&rest, ' '), &child))
            (void)array_push(processes, child);
    text_free(&file);
}

static void add_socket(const char *path, struct proc_numbers *sockets) {
    char target[64];
    ssize_t len = readlink(path, target, sizeof target);
    struct bytes rest = bytes_of(target, len > 0 ? (size_t)len : 0);
    uint64_t inode;
    if (bytes_strip(&rest, BYTES("socket:[")) && bytes_to_u64(bytes_split(&rest, ']'), &inode))
        (void)array_push(sockets, inode);
}

static void for_each_file(uint64_t process, const char *pattern,
                          void (*add)(const char *, struct proc_numbers *),
                          struct proc_numbers *numbers) {
    char path[64];
    glob_t found;
    snprintf(path, sizeof path, "/proc/%llu/%s", (unsigned long long)process, pattern);
    if (glob(path, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        add(found.gl_pathv[i], numbers);
    globfree(&found);
}

static struct proc_numbers sockets_of(pid_t command) {
    struct proc_numbers processes = {0}, sockets = {0};
    (void)array_push(&processes, (uint64_t)command);
    for (size_t i = 0; i < processes.count; i++) {
        for_each_file(processes.items[i], "task/*/children", add_children, &processes);
        for_each_file(processes.items[i], "fd/*", add_socket, &sockets);
    }
    array_free(&processes);
    return sockets;
}

static struct bytes next_word(struct bytes *line) {
    *line = bytes_trim_start(*line);
    return bytes_split(line, ' ');
}

static uint32_t hex_value(struct bytes digits) {
    char copy[9];
    snprintf(copy, sizeof copy, "%.*s", BYTES_ARG(digits));
    return (uint32_t)strtoul(copy, NULL, 16);
}

/* The kernel writes an address as words of 32 bits in the machine's own byte order. */
static void warn(struct bypass_watch *watch, struct bytes hex_address, unsigned port) {
    uint32_t words[4] = {0};
    char address[INET6_ADDRSTRLEN] = "";
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = hex_value(bytes_skip(hex_address, 8 * i));
    inet_ntop(hex_address.len > 8 ? AF_INET6 : AF_INET, words, address, sizeof address);
    log_line("WARNING: the command is connected to %s port %u, which %s. Requests that go around "
             "the proxy are not counted.",
             address, port,
             port == watch->origin_port && port != HTTPS_PORT ? "is the origin's port"
                                                              : "may be S3");
    bypass_log_remedies();
    watch->has_warned = true;
}

static void check_connection(struct bypass_watch *watch, struct bytes line,
                             const struct proc_numbers *sockets) {
    enum { REMOTE_COLUMN = 2, INODE_COLUMN = 9 };
    struct bytes columns[INODE_COLUMN + 1];
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = next_word(&line);
    struct bytes address = bytes_split(&columns[REMOTE_COLUMN], ':');
    unsigned port = hex_value(columns[REMOTE_COLUMN]);
    uint64_t inode;
    if (port == 0 || port == watch->proxy_port ||
        (port != HTTPS_PORT && port != watch->origin_port) ||
        !bytes_to_u64(columns[INODE_COLUMN], &inode))
        return;
    for (size_t i = 0; i < sockets->count && !watch->has_warned; i++)
        if (sockets->items[i] == inode)
            warn(watch, address, port);
}

void bypass_look(struct bypass_watch *watch, pid_t command) {
    if (watch->has_warned)
        return;
    struct proc_numbers sockets = sockets_of(command);
    struct text table = {0};
    if (sockets.count > 0) {
        read_whole_file("/proc/net/tcp", LARGEST_TABLE, &table, &(struct err){0});
        read_whole_file("/proc/net/tcp6", LARGEST_TABLE, &table, &(struct err){0});
    }
    for (struct bytes rest = text_bytes(&table); rest.len > 0;)
        check_connection(watch, bytes_split(&rest, '\n'), &sockets);
    text_free(&table);
    array_free(&sockets);
}

void bypass_log_remedies(void) {
    log_line("pyarrow needs: S3FileSystem(endpoint_override=os.environ[\"AWS_ENDPOINT_URL\"])");
    log_line("pyiceberg needs the property: \"s3.endpoint\": os.environ[\"AWS_ENDPOINT_URL\"]");
    log_line("An endpoint in a reader's own settings outranks the environment: remove it.");
}
