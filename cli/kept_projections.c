#include "cli/kept_projections.h"

#include <wordexp.h>

#include "base/escape.h"
#include "base/units.h"
#include "cli/project_flags.h"

#define SHORTEST_INTERVAL (10 * MILLISECOND)
#define LONGEST_INTERVAL (SECOND * 60 * 60 * 24)

const struct flag kept_projection_flags[] = {
    {"project", "'SOURCE FLAGS'", flag_strings, offsetof(struct kept_projections, texts),
     "Build a projection and keep it fresh: what follows keyhole project, with --every and "
     "--max-newer. Repeatable."},
    {0},
};

static const struct flag upkeep_flags[] = {
    {"every", "TIME", flag_duration, offsetof(struct kept_projection, interval),
     "How often to compare the projection with its source. Default: 1m."},
    {"max-newer", "N", flag_positive, offsetof(struct kept_projection, max_newer),
     "Build once a query may read so many logs or files on top of it. Default: 4."},
    {0},
};

/* Only for its help and its messages. */
static const struct command project_text = {
    .name = "serve --project",
    .usage = "'TABLE --index NAME|DATASET --csv [FLAG]...'",
    .description = "Has the server build a projection in --projections, and keep it fresh.\n",
    .examples = "  keyhole serve --projections /var/keyhole \\\n"
                "      --project 's3://lake/uploads --csv --by city,day --every 10s'\n",
};

/* The words, in the arena, after an empty one that stands for the command's name. */
static char **split_words(const char *text, struct arena *arena, int *count, struct err *err) {
    wordexp_t words = {0};
    if (wordexp(text, &words, WRDE_NOCMD | WRDE_UNDEF) != 0) {
        wordfree(&words);
        err_record(err, ERR_INVALID, "--project %s is not words as a shell would split them",
                   quoted(bytes_str(text)).text);
        return NULL;
    }
    char **argv = arena_alloc(arena, words.we_wordc + 2, sizeof *argv);
    for (size_t i = 0; argv && i <= words.we_wordc; i++)
        argv[i] = arena_string(arena, bytes_str(i > 0 ? words.we_wordv[i - 1] : ""));
    *count = (int)words.we_wordc + 1;
    wordfree(&words);
    return arena_ok(arena, err) ? argv : NULL;
}

static const char *find_misuse(const struct project_flags *flags,
                               const struct kept_projection *projection, size_t operands) {
    if (operands != 1)
        return "name one table or dataset: a folder or an s3:// URL";
    if (projection->interval < SHORTEST_INTERVAL || projection->interval > LONGEST_INTERVAL)
        return "--every is from 10ms to 24h";
    return project_flags_misuse(flags, true);
}

/* `flags` and `operands` are the caller's to free. */
static bool parse_text(struct kept_projections *kept, const char *text, struct project_flags *flags,
                       struct strings *operands, int *status) {
    struct kept_projection projection = {.interval = 60 * SECOND, .max_newer = 4};
    const struct flag_group groups[] = {
        {"Projection", project_flags, flags, false},
        {"Upkeep", upkeep_flags, &projection, false},
        {0},
    };
    struct err err = {0};
    int argc;
    char **argv = split_words(text, &kept->arena, &argc, &err);
    if (argv && !command_parse(&project_text, argc, argv, groups, operands, status))
        return false;
    const char *misuse = argv ? find_misuse(flags, &projection, operands->count) : NULL;
    if (misuse) {
        *status = command_misused(&project_text, "%s", misuse);
        return false;
    }
    if (argv && project_flags_resolve(flags, &kept->arena, &err)) {
        projection.source = operands->items[0];
        projection.spec = flags->spec;
        if (arena_push(&kept->arena, kept, projection) || arena_ok(&kept->arena, &err))
            return true;
    }
    *status = command_failed(&err);
    return false;
}

bool kept_projections_parse(struct kept_projections *kept, const struct server_config *config,
                            int *status) {
    if (kept->texts.count > 0 && !config->fetch.projections) {
        *status = command_misused(&project_text,
                                  "say where projections are kept, with --projections STORE");
        return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < kept->texts.count; i++) {
        struct project_flags flags = project_flags_default();
        struct strings operands = {0};
        ok = parse_text(kept, kept->texts.items[i], &flags, &operands, status);
        project_flags_free(&flags);
        array_free(&operands);
    }
    return ok;
}

void kept_projections_free(struct kept_projections *kept) {
    array_free(&kept->texts);
    arena_free(&kept->arena);
}
