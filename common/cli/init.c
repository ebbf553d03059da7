/* The shared part of `init`: writes a configuration, or adds one side to the other side's. */
#include "common/base/log.h"
#include "common/cli/cli.h"
#include "common/config/checks.h"
#include "common/config/syntax.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The same on both sides, which may be set up on different machines. */
#define DEFAULT_PIPELINE "main"
#define DEFAULT_STORE "redferry-store"

static struct {
    char *source, *target, *store, *queue, *pipeline, *region, *endpoint;
} given;

const GOptionEntry init_options[] = {
    {"source", 0, 0, G_OPTION_ARG_STRING, &given.source, "The exporter's DATABASE_URL", "URL"},
    {"target", 0, 0, G_OPTION_ARG_STRING, &given.target, "The importer's DATABASE_URL", "URL"},
    {"store", 0, 0, G_OPTION_ARG_STRING, &given.store,
     "s3://bucket/path or a directory (default " DEFAULT_STORE ")", "URL"},
    {"queue", 0, 0, G_OPTION_ARG_STRING, &given.queue, "An SQS queue", "URL"},
    {"pipeline", 0, 0, G_OPTION_ARG_STRING, &given.pipeline,
     "The same name on both sides (default " DEFAULT_PIPELINE ")", "NAME"},
    {"region", 0, 0, G_OPTION_ARG_STRING, &given.region, "The bucket's region", "REGION"},
    {"endpoint", 0, 0, G_OPTION_ARG_STRING, &given.endpoint, "Another S3 service", "URL"},
    {0},
};

void init_append_string(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        if (text[0] == '$' && text[1] == '{')
            g_string_append_c(out, '$');
        if (g_ascii_iscntrl(*text))
            g_string_append_printf(out, "\\x%02x", (unsigned)*text);
        else
            g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

const char *init_pipeline(void)
{
    return given.pipeline != NULL ? given.pipeline : DEFAULT_PIPELINE;
}

void init_append_comment(GString *out, const char *text)
{
    g_autofree char *clean = log_printable(text);
    g_autoptr(GRegex) line = g_regex_new("(.{1,96}|\\S+)(?: +|$)", 0, 0, NULL);
    g_autofree char *lines = g_regex_replace(line, clean, -1, 0, "  # \\1\n", 0, NULL);
    g_string_append(out, lines);
}

static void append_setting(GString *out, const char *key, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_printf(out, "%s = ", key);
    init_append_string(out, value);
    g_string_append(out, ";\n");
}

static const char *database_group(Side side)
{
    return side == SIDE_EXPORT ? "source" : "target";
}

static bool check_given(const char *what, const char *value, bool (*check)(const char *, Error *),
                        Error *err)
{
    if (value == NULL)
        return true;
    if (*value == '\0' || !g_utf8_validate(value, -1, NULL))
        return error_set(err, ERROR_USAGE, "the %s is empty or not UTF-8", what);
    return check(value, err) || check_failed(err, "the ", what);
}

static bool take_arguments(const Invocation *call, Error *err)
{
    char **database = call->side == SIDE_EXPORT ? &given.source : &given.target;
    char **next = call->arguments;
    if (*database == NULL && *next != NULL)
        *database = g_strdup(*next++);
    if (given.store == NULL && *next != NULL)
        given.store = g_strdup(*next++);
    if (*database == NULL || *next != NULL) {
        error_set(err, ERROR_USAGE, "init takes the %s database's URL and the store's",
                  database_group(call->side));
        return error_hint(err, "For example: %s init postgresql://user@host/db s3://bucket/path",
                          cli_program(call->side));
    }
    if (given.target != NULL && g_str_has_prefix(given.target, ODBC_PREFIX))
        return error_set(err, ERROR_USAGE, "a target cannot be an ODBC string; only a source can");
    if (given.source != NULL && call->side == SIDE_IMPORT)
        return error_set(err, ERROR_USAGE, "--source belongs to redferry-export init");
    return check_given("source's URL", given.source, check_database_url, err) &&
           check_given("target's URL", given.target, check_database_url, err) &&
           check_given("store's URL", given.store, check_store_url, err) &&
           check_given("queue's URL", given.queue, check_http_url, err) &&
           check_given("endpoint", given.endpoint, check_http_url, err) &&
           check_given("region", given.region, check_region, err) &&
           check_given("pipeline's name", given.pipeline, config_check_name, err);
}

static char *absolute_store(const char *url)
{
    return url == NULL || *url == '~' || strstr(url, "://") != NULL
               ? g_strdup(url)
               : g_canonicalize_filename(url, NULL);
}

static void append_shared_groups(GString *out)
{
    g_autofree char *store = absolute_store(given.store != NULL ? given.store : DEFAULT_STORE);
    g_string_append(out, "# `redferry-export --help-config` describes every key.\n\n"
                         "# Both programs must name the same pipeline and store.\n");
    append_setting(out, "pipeline", init_pipeline());
    g_string_append(out, "store = {\n");
    append_setting(out, "  url", store);
    append_setting(out, "  region", given.region);
    append_setting(out, "  endpoint", given.endpoint);
    g_string_append(out, "};\n\n# With a queue the importer hears of a batch at once; without, it "
                         "watches the store.\n");
    if (given.queue == NULL) {
        g_string_append(out, "# queue = { url = \"https://sqs.REGION.amazonaws.com/ACCOUNT/NAME\"; "
                             "};\n");
        return;
    }
    g_string_append(out, "queue = {\n");
    append_setting(out, "  url", given.queue);
    g_string_append(out, "};\n");
}

static bool check_agrees(const config_t *tree, const char *key, const char *value, Error *err)
{
    const char *present = NULL;
    config_lookup_string(tree, key, &present);
    if (value == NULL || g_strcmp0(present, value) == 0)
        return true;
    error_set(err, ERROR_USAGE, "its %s is not the one given", key);
    return error_hint(err, "Leave that out to keep the file's, or name a new file with -c.");
}

/* Whether this side can be added to a file that exists. */
static bool check_existing(const Invocation *call, Error *err)
{
    g_auto(config_t) tree = {0};
    if (!syntax_read(call->config_path, &tree, err))
        return false;
    bool has_source = config_lookup(&tree, "source") != NULL;
    bool has_target = config_lookup(&tree, "target") != NULL;
    bool has_exporters = has_source || config_lookup(&tree, "tables") != NULL;
    bool can_add = call->side == SIDE_EXPORT ? has_target && !has_exporters && given.target == NULL
                                             : has_source && !has_target;
    if (!can_add) {
        error_set(err, ERROR_USAGE, "init never overwrites what is there");
        return error_hint(err, "Edit the file, or name a new one with -c.");
    }
    const char *pipeline = NULL;
    if (given.pipeline == NULL && config_lookup_string(&tree, "pipeline", &pipeline) == CONFIG_TRUE)
        given.pipeline = g_strdup(pipeline);
    g_autofree char *store = absolute_store(given.store);
    return check_agrees(&tree, "pipeline", given.pipeline, err) &&
           check_agrees(&tree, "store.url", store, err) &&
           check_agrees(&tree, "store.region", given.region, err) &&
           check_agrees(&tree, "store.endpoint", given.endpoint, err) &&
           check_agrees(&tree, "queue.url", given.queue, err);
}

/* What `init` is about to write. Nothing reaches the disk until all of it is known. */
typedef struct {
    const char *path;
    GString *text;
    GString *notes;       /* for the person who ran it */
    GPtrArray *passwords; /* path, password, path, password */
} Draft;

static void draft_clear(Draft *draft)
{
    g_string_free(draft->text, true);
    g_string_free(draft->notes, true);
    g_ptr_array_unref(draft->passwords);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* In a file of its own, so that the configuration runs as it is and can still be shared. */
static void append_password_command(Draft *draft, const char *group, const char *password)
{
    g_autofree char *config_path = g_canonicalize_filename(draft->path, NULL);
    char *path = g_strconcat(config_path, ".", group, "-password", NULL);
    g_ptr_array_add(draft->passwords, path);
    g_ptr_array_add(draft->passwords, g_strconcat(password, "\n", NULL));
    g_autofree char *quoted = g_shell_quote(path);
    g_autofree char *command = g_strconcat("cat ", quoted, NULL);
    append_setting(draft->text, "  password_command", command);
    g_string_append_printf(draft->notes, "The %s's password is in %s, which only you can read.\n",
                           group, path);
}

/* Leaves the group open. */
static void append_database(Draft *draft, Side side, const char *url)
{
    g_autofree char *password = NULL;
    g_autofree char *safe = database_url_split(url, &password);
    g_string_append_printf(draft->text, "\n%s = {\n", database_group(side));
    append_setting(draft->text, "  url", safe);
    if (password != NULL)
        append_password_command(draft, database_group(side), password);
    else if (!g_str_has_prefix(url, ODBC_PREFIX))
        g_string_append(draft->text,
                        "  # A password comes from PGPASSWORD, ~/.pgpass or password_command.\n");
}

static bool append_source(Draft *draft, InitTables *tables, Error *err)
{
    append_database(draft, SIDE_EXPORT, given.source);
    g_string_append(draft->text, "};\n\n# A batch is published at whichever limit comes first.\n"
                                 "# batch = { interval = \"10s\"; size = \"64MB\"; };\n\n");
    return tables(&(DatabaseConfig){.url = given.source, .workers = 1}, draft->text, err);
}

static void append_target(Draft *draft)
{
    append_database(draft, SIDE_IMPORT, given.target);
    g_string_append(draft->text,
                    "  # On Redshift, the role for COPY; without it, this program's credentials.\n"
                    "  # iam_role = \"default\";\n"
                    "  # Tables keep their schema unless this names another.\n"
                    "  # schema = \"replica\";\n"
                    "  # Apply on the clock, so that Redshift Serverless can sleep in between.\n"
                    "  # apply_every = \"15m\";\n};\n");
}

static bool write_file(const char *path, bool exists, const char *text, Error *err)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | (exists ? O_APPEND : O_CREAT | O_EXCL), 0600);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "a");
    bool written = file != NULL && fputs(text, file) >= 0;
    if (file != NULL && fclose(file) == 0 && written)
        return true;
    error_set(err, ERROR_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0 && !exists)
        unlink(path);
    return false;
}

static bool write_draft(const Draft *draft, bool exists, Error *err)
{
    for (guint i = 0; i < draft->passwords->len; i += 2) {
        const char *path = draft->passwords->pdata[i];
        /* One left by an earlier configuration of this name may have other permissions. */
        unlink(path);
        if (!write_file(path, false, draft->passwords->pdata[i + 1], err))
            return false;
    }
    return write_file(draft->path, exists, draft->text->str, err);
}

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == file->st_dev &&
           output.st_ino == file->st_ino;
}

bool cli_init(const Invocation *call, InitTables *tables, Error *err)
{
    const char *path = call->config_path;
    struct stat file = {0};
    bool exists = stat(path, &file) == 0;
    /* mktemp and the shell's > leave an empty file. */
    bool adds = file.st_size > 0;
    if (!take_arguments(call, err))
        return false;
    if (adds && !check_existing(call, err))
        return error_context(err, "%s already exists", path);

    g_auto(Draft) draft = {path, g_string_new(NULL), g_string_new(NULL),
                           g_ptr_array_new_with_free_func(g_free)};
    if (!adds)
        append_shared_groups(draft.text);
    if (given.source != NULL && !append_source(&draft, tables, err))
        return false;
    if (given.target != NULL)
        append_target(&draft);
    if (!write_draft(&draft, exists, err))
        return false;
    const char *program = cli_program(call->side);
    (void)fprintf(is_standard_output(&file) ? stderr : stdout,
                  "%s %s.\n%sNext:\n  %s check -c %s\n  %s run -c %s\n",
                  adds ? "Added to" : "Wrote", path, draft.notes->str, program, path, program,
                  path);
    return true;
}
