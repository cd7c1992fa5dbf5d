/* Fails each allocation of a request in turn, in the real server. The client gets the right answer,
 * a refusal or a closed connection; the next request gets the right answer; and nothing leaks. */
#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <curl/curl.h>

#include "base/units.h"
#include "proxy/http/headers.h"
#include "proxy/server.h"
#include "tests/fuzz/starve/faults.h"
#include "tests/fuzz/starve/hooks.h"
#include "tests/fuzz/starve/lake.h"
#include "tests/unit/support/check.h"

struct scenario {
    const char *target; /* After the bucket. */
    long status;
    const char *holds; /* Part of the right body. */
    const char *header;
    const char *body;
    const char *method; /* Of a write. */
    bool is_warm;       /* Whatever can be cached is. */
};

#define RECORD(key) "{\"key\":\"" key "\",\"value\":{\"n\":42}}\n"

/* Each kind of call to an origin. */
static const struct scenario reads[] = {
    {LAKE_PLAIN, 200, .holds = "0038399\n"},
    {LAKE_PLAIN, 206, .holds = "0038399\n", .header = "Range: bytes=0-7,80-87,-8"},
    {LAKE_HFILE, 200, .holds = "TRABLK"},
    {LAKE_HFILE "?gap=off&key=k0007&key=k1900", 200, .holds = RECORD("k1900")},
    {LAKE_TABLE "?hudi=partitions", 200, .holds = "city=b"},
    {"absent", 404, .holds = "NoSuchKey"},
    {"?delimiter=%2F&list-type=2", 200, .holds = "<Key>" LAKE_PLAIN "</Key>"},
    {0},
};

static const struct scenario plain_requests[] = {
    {LAKE_PLAIN, 200, .holds = "0038399\n"},
    {LAKE_PLAIN, 206, .holds = "0000002\n", .header = "Range: bytes=16-23"},
    {LAKE_PLAIN, 412, .holds = "PreconditionFailed", .header = "If-Match: \"other\""},
    {LAKE_HFILE, 200, .holds = "TRABLK", .is_warm = true},
    {LAKE_HFILE "?response-content-type=a%2Fb", 206, "DATABLK", .header = "Range: bytes=0-99"},
    {LAKE_HFILE, 206, .holds = "TRABLK", .header = "Range: bytes=0-99,-4096"},
    {"?delimiter=%2F&list-type=2", 200, .holds = "<Key>" LAKE_PLAIN "</Key>"},
    {0},
};

static const struct scenario lookups[] = {
    {LAKE_HFILE "?lookup&prefix=k100", 200, .holds = RECORD("k1500"), .body = "k0001\r\nk1500\r\n"},
    {LAKE_HFILE "?key=k0007", 200, .holds = RECORD("k0007"), .is_warm = true},
    {LAKE_HFILE "?format=hfile&key=k0500", 200, .holds = "TRABLK", .is_warm = true},
    {LAKE_HFILE "?format=plan&gap=cost&key=k0001&key=k0500", 200, "\"reads\":[[0,",
     .is_warm = true},
    {LAKE_HFILE "?prefix=k01", 200, .holds = RECORD("k0199"), .is_warm = true},
    {LAKE_HFILE "/@keyhole/key=k0042&format=blocks", 200, .holds = "DATABLK", .is_warm = true},
    {0},
};

static const struct scenario table_queries[] = {
    {LAKE_TABLE "?hudi=locate&key=k1&key=k3", 200, .holds = "\"file_id\":\"f\""},
    {LAKE_TABLE "?hudi=files&where=fare%3E100", 200, "\"file_id\":\"h\"", .is_warm = true},
    {LAKE_TABLE "?hudi=records&index=record_index&key=k2", 200, "\"fileId\":\"g\"",
     .is_warm = true},
    {LAKE_TABLE "?hudi=records&index=record_index&key=k2&format=hfile&codec=none", 200,
     .holds = "DATABLK", .is_warm = true},
    {LAKE_TABLE "?hudi=locate&key=k1&candidates=true&as-of=20250101", 200,
     .holds = "\"certain\":false", .is_warm = true},
    {LAKE_TABLE "?hudi=sync&validate=true", 200, .holds = "g_0_10.parquet", .is_warm = true},
    {0},
};

static const struct scenario projected_queries[] = {
    {LAKE_TABLE "?hudi=records&index=record_index&key=k2&key=k3", 200,
     .holds = "projection: stale"},
    {LAKE_TABLE "?hudi=records&index=record_index&where=partition%3D%27city%3Da%27", 200,
     "\"fileId\":\"g\"", .is_warm = true},
    {0},
};

static const struct scenario dataset_queries[] = {
    {LAKE_DATASET "?dataset=rows&on=id&buckets=1&bucket=0&where=id%3E1&format=csv", 200,
     .holds = "id,name\n2,b\n3,\"c,d\"\n"},
    {LAKE_DATASET "?dataset=schema&types=id:double", 200, .holds = "\"double\"", .is_warm = true},
    {0},
};

static char streamed_body[300 * KIB + 1];

static const struct scenario writes[] = {
    {"new?partNumber=1&uploadId=u", 200, .holds = "\n3 bytes", .header = "Content-Encoding: br",
     .body = "abc", .method = "PUT"},
    {"new", 200, .holds = "\n307200 bytes", .body = streamed_body, .method = "PUT"},
    {"new", 200, .holds = "source: a/b%20c", .header = "x-amz-copy-source: /a/b%20c", .body = "",
     .method = "PUT"},
    {"?delete=", 200, .holds = "\n46 bytes",
     .body = "<Delete><Object><Key>k</Key></Object></Delete>", .method = "POST"},
    {0},
};

static struct lake lake;

struct caller {
    CURL *curl;
    const char *server;
};

struct received {
    CURLcode result;
    long status;
    struct text text; /* Its headers and body, less what differs from one request to the next. */
};

static size_t on_body(char *data, size_t size, size_t count, void *text) {
    text_put(text, bytes_of(data, size * count));
    return size * count;
}

static size_t on_header(char *data, size_t size, size_t count, void *text) {
    static const char *const varying[] = {"date:",
                                          "x-amz-request-id:",
                                          "x-keyhole-origin-request-id:",
                                          "x-keyhole-calls:",
                                          "x-keyhole-blocks:",
                                          "x-keyhole-bytes-",
                                          "content-length:",
                                          "content-encoding:",
                                          "vary:"};
    for (size_t i = 0; i < COUNT_OF(varying); i++)
        if (header_starts_with(bytes_of(data, size * count), varying[i]))
            return size * count;
    return on_body(data, size, count, text);
}

/* Overwrites each copy of `word`, and the `more` bytes after it. */
static void blot(struct text *text, struct bytes word, size_t more) {
    for (size_t at = 0, found;
         (found = bytes_find(bytes_skip(text_bytes(text), at), word)) != BYTES_NOT_FOUND;) {
        at += found;
        memset(text->ptr + at, '#', min_u64(word.len + more, text->len - at));
    }
}

static struct received ask(const struct caller *caller, const struct scenario *request) {
    enum { ID_SIZE = 16 };
    struct received reply = {0};
    char url[256];
    snprintf(url, sizeof url, "%s/%s/%s", caller->server, lake.bucket, request->target);
    struct curl_slist more = {(char *)request->header, NULL};
    struct curl_slist headers = {(char *)"x-amz-content-sha256: UNSIGNED-PAYLOAD",
                                 request->header ? &more : NULL};
    CURL *curl = caller->curl;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    curl_easy_setopt(curl, CURLOPT_POST, (long)(request->body != NULL));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply.text);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.text);
    reply.result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    blot(&reply.text, bytes_str(lake.bucket), 0);
    blot(&reply.text, BYTES("<RequestId>"), ID_SIZE);
    blot(&reply.text, BYTES("boundary=keyhole-"), ID_SIZE);
    blot(&reply.text, BYTES("--keyhole-"), ID_SIZE);
    return reply;
}

static bool is_same(const struct received *a, const struct received *b) {
    return a->result == b->result && bytes_equal(text_bytes(&a->text), text_bytes(&b->text));
}

/* An error that was due anyway may have lost its message. */
static bool is_refusal(const struct received *reply, const struct received *right) {
    if (reply->result != CURLE_OK)
        return reply->result != CURLE_OPERATION_TIMEDOUT;
    return reply->status >= 503 || (reply->status >= 400 && reply->status == right->status);
}

/* The origin's timeout is so short that a busy machine may pass it. */
static struct received ask_patiently(const struct caller *caller, const struct scenario *request) {
    for (unsigned tries = 1;; tries++) {
        struct received reply = ask(caller, request);
        bool is_cut =
            request->method ? reply.result != CURLE_OK : reply.result == CURLE_PARTIAL_FILE;
        if (tries == 10 || (!is_cut && reply.status != 504))
            return reply;
        text_free(&reply.text);
        usleep(tries * 100000); /* Or one pause of the origin could use up every try. */
    }
}

static unsigned report(const char *what, uintptr_t place, const struct received *reply) {
    print_error("%s the failure at %#" PRIxPTR ": %s\n%.*s\n", what, place,
                curl_easy_strerror(reply->result),
                BYTES_ARG(bytes_head(text_bytes(&reply->text), 900)));
    return 1;
}

/* Returns how many answers were wrong. */
static unsigned sweep(const struct caller *caller, const struct scenario *request,
                      const struct received *right, enum fault_span span) {
    unsigned wrong = 0;
    uint64_t nth = 0;
    for (uintptr_t place = 1; place != 0 && wrong < 5;) {
        if (!request->is_warm)
            lake_rename(&lake);
        faults_begin(++nth, span);
        struct received during = ask(caller, request);
        place = faults_end();
        if (!is_same(&during, right) && !is_refusal(&during, right))
            wrong += report("during", place, &during);
        text_free(&during.text);

        struct received after = ask_patiently(caller, request);
        if (!is_same(&after, right))
            wrong += report("after", place, &after);
        text_free(&after.text);
    }
    print_message("%5" PRIu64 " %s %s %s\n", nth - 1, span == FAIL_ONCE ? "once" : "then on",
                  request->target, request->header ? request->header : "");
    /* So few mean that no fault was injected. An assertion here would leave the server running,
     * and its descriptors and memory would fail the tests that follow. */
    return wrong + (nth <= 5);
}

static unsigned sweep_all(const char *server, const struct scenario *requests) {
    struct caller caller = {curl_easy_init(), server};
    curl_easy_setopt(caller.curl, CURLOPT_PROXY, "");
    curl_easy_setopt(caller.curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(caller.curl, CURLOPT_TIMEOUT, 30L);
    curl_easy_setopt(caller.curl, CURLOPT_AWS_SIGV4, "aws:amz:us-east-1:s3");
    curl_easy_setopt(caller.curl, CURLOPT_USERPWD, "id:secret");
    curl_easy_setopt(caller.curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(caller.curl, CURLOPT_WRITEFUNCTION, on_body);
    unsigned wrong = 0;
    for (const struct scenario *request = requests; request->target; request++) {
        lake_rename(&lake);
        struct received right = ask_patiently(&caller, request);
        if (right.status != request->status ||
            bytes_find(text_bytes(&right.text), bytes_str(request->holds)) == BYTES_NOT_FOUND)
            wrong += report("before", 0, &right);
        wrong += sweep(&caller, request, &right, FAIL_ONCE);
        wrong += sweep(&caller, request, &right, FAIL_FROM_THEN_ON);
        text_free(&right.text);
    }
    curl_easy_cleanup(caller.curl);
    return wrong;
}

static unsigned count_open_files(void) {
    unsigned count = 0;
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* With signatures checked and a ledger kept, since those allocate too. */
static void starve(const char *origin, const char *projections, const struct scenario *requests) {
    int clients = memfd_create("clients", 0);
    dprintf(clients, "[c]\naws_access_key_id=id\naws_secret_access_key=secret\nallow=*\nwrite=*\n");
    char clients_path[64];
    snprintf(clients_path, sizeof clients_path, "/proc/self/fd/%d", clients);
    struct server_config config = server_config_default();
    config.fetch.origin.location = origin;
    /* A socket that cannot be watched stalls its call until then. */
    config.fetch.origin.timeout = origin == lake.folder ? 3600 * SECOND : 200 * MILLISECOND;
    config.fetch.tail_size = 4 * KIB;
    config.fetch.cache_ttl = UINT64_MAX / 4;
    config.fetch.projections = projections;
    config.pass_writes = origin == lake.echo_url;
    config.listen = "127.0.0.1:0";
    config.clients = clients_path;
    config.ledger = "/dev/null";
    config.threads = 1;

    unsigned open_files = count_open_files();
    struct err err = {0};
    struct server *server = server_start(&config, NULL, &err);
    assert_ok(server, &err);
    unsigned wrong = sweep_all(server_url(server), requests);
    server_stop(server);
    assert_int_equal(wrong, 0);
    assert_int_equal(charged_at_stop(), 0);
    assert_int_equal(count_open_files(), open_files);
    close(clients);
}

static void from_a_folder(void **requests) {
    starve(lake.folder, NULL, *requests);
}

static void from_s3(void **requests) {
    starve(lake.url, NULL, *requests);
}

static void from_projections(void **requests) {
    starve(lake.folder, lake.projections, *requests);
}

static void to_s3(void **requests) {
    starve(lake.echo_url, NULL, *requests);
}

static int open_lake(void **state) {
    (void)state;
    static const char *const environment[][2] = {
        {"AWS_EC2_METADATA_DISABLED", "true"}, {"AWS_REGION", "us-east-1"},
        {"AWS_ACCESS_KEY_ID", "id"},           {"AWS_SECRET_ACCESS_KEY", "secret"},
        {"AWS_CONFIG_FILE", "/dev/null"},      {"AWS_SHARED_CREDENTIALS_FILE", "/dev/null"},
    };
    for (size_t i = 0; i < COUNT_OF(environment); i++)
        setenv(environment[i][0], environment[i][1], true);
    unsetenv("AWS_PROFILE");
    signal(SIGPIPE, SIG_IGN);
    memset(streamed_body, 'x', sizeof streamed_body - 1);
    lake_open(&lake);
    return 0;
}

static int close_lake(void **state) {
    (void)state;
    lake_close(&lake);
    return 0;
}

#define STARVE(requests, origin)                                                                   \
    { .name = #requests "_" #origin, .test_func = (origin), .initial_state = (void *)(requests) }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        STARVE(reads, from_s3),
        STARVE(plain_requests, from_a_folder),
        STARVE(lookups, from_a_folder),
        STARVE(table_queries, from_a_folder),
        STARVE(projected_queries, from_projections),
        STARVE(dataset_queries, from_projections),
        STARVE(writes, to_s3),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_lake, close_lake);
}
