#include <pthread.h>
#include <signal.h>

#include "base/log.h"
#include "cli/config_flags.h"
#include "cli/kept_projections.h"
#include "proxy/server.h"

extern const struct command serve_command;

static int serve(const struct server_config *config, const struct kept_projections *kept) {
    /* Blocked from before the first request, so that none of them can end the process rudely. */
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct err err = {0};
    struct server *server = server_start(config, NULL, &err);
    if (!server)
        return command_failed(&err);
    if (kept->count > 0 && !server_keep_projections(server, kept->items, kept->count, &err)) {
        server_stop(server);
        return command_failed(&err);
    }
    log_line("%s", server_describe(server));
    for (int received; sigwait(&awaited, &received) == 0 && received == SIGHUP;)
        server_reload(server);

    /* Someone at a terminal may not want to wait for the last requests. */
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    pthread_sigmask(SIG_UNBLOCK, &awaited, NULL);
    server_stop(server);
    return EXIT_DONE;
}

static int run(int argc, char **argv) {
    struct server_config config = server_config_default();
    struct kept_projections kept = {0};
    const struct flag_group groups[] = {
        {"Serving", server_flags, &config, true},
        {"Storage", storage_flags, &config.fetch, true},
        {"Projections", kept_projection_flags, &kept, true},
        {0},
    };
    struct strings operands = {0};
    int status;
    if (command_parse(&serve_command, argc, argv, groups, &operands, &status) &&
        kept_projections_parse(&kept, &config, &status))
        status = operands.count ? command_misused(&serve_command,
                                                  "unexpected %s: an origin goes after --origin",
                                                  operands.items[0])
                                : serve(&config, &kept);
    array_free(&operands);
    kept_projections_free(&kept);
    server_config_free(&config);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the proxy",
    .usage = "[FLAG]...",
    .description =
        "Serves S3 reads, key lookups and table queries from an origin, and says in x-keyhole-*\n"
        "headers what each one cost. SIGTERM finishes running requests and then stops.\n"
        "Each flag is also KEYHOLE_<FLAG> in the environment, such as KEYHOLE_CACHE_SIZE.\n",
    .examples = "  keyhole serve --origin ./data\n"
                "  keyhole serve --region eu-west-1 --coalesce-gap 64KiB --ledger ledger.jsonl\n"
                "  curl -i 'http://127.0.0.1:7430/lake/index.hfile?key=rider-A'\n",
    .run = run,
};
