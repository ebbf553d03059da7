/* `redferry-import load`: users' own files, into a table of theirs. */
#include "common/base/log.h"
#include "common/db/redshift_auth.h"
#include "importer/commands/commands.h"
#include "importer/load/intake.h"
#include "importer/load/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct {
    char *table, *newer, *delimiter, *encoding, *date_format, *decimal;
    char **keys, **nulls, **ignored;
    gboolean delete_missing, rounds;
} given;

static const GOptionEntry options[] = {
    {"table", 't', 0, G_OPTION_ARG_STRING, &given.table, "The table to load into", "TABLE"},
    {"key", 'k', 0, G_OPTION_ARG_STRING_ARRAY, &given.keys,
     "Update the rows that match in these columns, and insert the rest", "COLUMN,..."},
    {"newer", 0, 0, G_OPTION_ARG_STRING, &given.newer,
     "Replace a row only by one with a greater value here", "COLUMN"},
    {"delete-missing", 0, 0, G_OPTION_ARG_NONE, &given.delete_missing,
     "Delete the rows whose key is in none of the files", NULL},
    {"ignore", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.ignored,
     "Leave this column of the files out; may be repeated", "NAME"},
    {"delimiter", 0, 0, G_OPTION_ARG_STRING, &given.delimiter,
     "What parts the fields, if not a comma, semicolon, tab or bar", "CHARACTER"},
    {"encoding", 0, 0, G_OPTION_ARG_STRING, &given.encoding,
     "Such as windows-1252 or utf-16 (default utf-8)", "NAME"},
    {"null", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given.nulls,
     "What stands for no value, such as NA; may be repeated", "TEXT"},
    {"date-format", 0, 0, G_OPTION_ARG_STRING, &given.date_format,
     "The order in a date, such as DD/MM/YYYY or MM/DD/YY", "FORMAT"},
    {"decimal", 0, 0, G_OPTION_ARG_STRING, &given.decimal, "The decimal mark: point or comma",
     "MARK"},
    {"round", 0, 0, G_OPTION_ARG_NONE, &given.rounds,
     "Let numbers and times lose the digits that their column lacks", NULL},
    {0},
};

static bool is_either(const char *text, const char *one, const char *other)
{
    return g_strcmp0(text, one) == 0 || g_strcmp0(text, other) == 0;
}

static bool read_file_options(FileOptions *file, Error *err)
{
    *file = (FileOptions){.nulls = given.nulls, .ignored = given.ignored, .rounds = given.rounds};
    const char *delimiter = is_either(given.delimiter, "tab", "\\t") ? "\t" : given.delimiter;
    if (delimiter != NULL) {
        if (strlen(delimiter) != 1 || strchr("\"\r\n", *delimiter) != NULL || *delimiter & 0x80)
            return error_set(err, ERROR_USAGE, "--delimiter must be one ASCII character, or tab");
        file->delimiter = *delimiter;
    }
    if (given.date_format != NULL && !date_format_parse(given.date_format, &file->date_format))
        return error_set(err, ERROR_USAGE,
                         "--date-format must have a day, a month and a year, as in DD/MM/YYYY");
    if (is_either(given.decimal, "point", "."))
        file->decimal = HABIT_DECIMAL_POINT;
    else if (is_either(given.decimal, "comma", ","))
        file->decimal = HABIT_DECIMAL_COMMA;
    else if (given.decimal != NULL)
        return error_set(err, ERROR_USAGE, "--decimal must be point or comma");
    return true;
}

static bool check_usage(const Invocation *call, Error *err)
{
    if (given.table == NULL || *call->arguments == NULL)
        return error_set(err, ERROR_USAGE, "load needs --table TABLE and at least one file");
    if (given.keys == NULL && (given.newer != NULL || given.delete_missing))
        return error_set(err, ERROR_USAGE, "%s needs --key",
                         given.delete_missing ? "--delete-missing" : "--newer");
    return true;
}

static bool open_inputs(const Invocation *call, GPtrArray *inputs, Error *err)
{
    const char *encoding = given.encoding != NULL ? given.encoding : "UTF-8";
    for (char **name = call->arguments; *name != NULL; name++) {
        Input *input = input_open(*name, encoding, &call->config->store, err);
        if (input == NULL)
            return false;
        g_ptr_array_add(inputs, input);
    }
    return true;
}

static int find_column(const LoadTable *table, const char *option, const char *name, Error *err)
{
    int column = load_table_match(table, NULL, name);
    if (column == COLUMN_UNKNOWN) {
        load_table_unknown(table, name, ERROR_USAGE, err);
        error_context(err, "%s", option);
    }
    return column;
}

static bool find_key(const LoadTable *table, bool *is_key, Error *err)
{
    for (char **list = given.keys; list != NULL && *list != NULL; list++) {
        /* A name may itself hold a comma. */
        bool whole = **list == '\0' || load_table_match(table, NULL, *list) >= 0;
        g_auto(GStrv) names =
            whole ? g_strdupv((char *[]){*list, NULL}) : g_strsplit(*list, ",", 0);
        for (char **name = names; *name != NULL; name++) {
            int column = find_column(table, "--key", *name, err);
            if (column == COLUMN_UNKNOWN)
                return false;
            is_key[column] = true;
        }
    }
    return true;
}

static bool check_rows(const Rows *rows, int newer, Error *err)
{
    if (rows->count == 0 && given.delete_missing) {
        error_set(err, ERROR_FAILED, "the files hold no rows, so --delete-missing would empty %s",
                  rows->table->label);
        return error_hint(err, "If that is meant, delete them with SQL.");
    }
    if (memchr(rows->named, true, rows->table->column_count) == NULL)
        return error_set(err, ERROR_FAILED, "the files name no column of %s", rows->table->label);
    return newer < 0 || rows->named[newer] ||
           error_set(err, ERROR_FAILED, "the files lack column \"%s\", which --newer names",
                     rows->table->columns[newer]->name);
}

static bool commit(Target *target, bool *in_doubt, Error *err)
{
    bool done = target_run(target, err, "COMMIT");
    *in_doubt = !done && *err->code == '\0';
    return done;
}

static bool load_rows(Target *target, Rows *rows, bool *in_doubt, Error *err)
{
    const LoadTable *table = rows->table;
    int newer = COLUMN_UNKNOWN;
    if (given.newer != NULL && (newer = find_column(table, "--newer", given.newer, err)) < 0)
        return false;
    Merge merge = {.target = target,
                   .rows = rows,
                   .keyed = given.keys != NULL,
                   .newer = newer >= 0 ? table->columns[newer] : NULL,
                   .delete_missing = given.delete_missing};
    bool appended = false;
    if (!intake_run(target, rows, !merge.keyed, &appended, err) || !check_rows(rows, newer, err) ||
        !(appended || merge_run(&merge, err)) || !commit(target, in_doubt, err))
        return false;
    int64_t inserted = appended ? rows->count : merge.inserted;
    if (merge.superseded > 0)
        log_info("%" PRId64 " of the files' rows gave way to another with the same key",
                 merge.superseded);
    g_autofree char *label = log_printable(table->label);
    printf("%s: %" PRId64 " inserted, %" PRId64 " updated, %" PRId64 " deleted, %" PRId64
           " unchanged\n",
           label, inserted, merge.updated, merge.deleted,
           rows->count - merge.superseded - inserted - merge.updated);
    return true;
}

static bool load(const Invocation *call, bool *in_doubt, Error *err)
{
    FileOptions file_options;
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)input_free);
    if (!check_usage(call, err) || !read_file_options(&file_options, err) ||
        !open_inputs(call, inputs, err))
        return false;
    g_autoptr(Target) target = target_connect(call->config, call->store, TARGET_WRITE, err);
    if (target == NULL ||
        (target->engine == ENGINE_REDSHIFT && !redshift_reaches(call->store, "target", err)))
        return false;
    g_autoptr(LoadTable) table = load_table_open(target, given.table, err);
    if (table == NULL)
        return false;
    g_autofree bool *is_key = g_new0(bool, table->column_count);
    g_autofree bool *named = g_new0(bool, table->column_count);
    Rows rows = {.table = table,
                 .options = &file_options,
                 .inputs = inputs,
                 .is_key = is_key,
                 .named = named};
    return find_key(table, is_key, err) && load_rows(target, &rows, in_doubt, err);
}

static bool run(const Invocation *call, Error *err)
{
    bool in_doubt = false;
    if (load(call, &in_doubt, err))
        return true;
    /* Unlike a daemon, a load that was stopped has not done its job. */
    if (err->kind == ERROR_STOPPED)
        err->kind = ERROR_FAILED;
    if (err->kind != ERROR_USAGE)
        error_detail(err, "%s%s%s", err->detail, *err->detail != '\0' ? " " : "",
                     in_doubt ? "The commit was not confirmed: all rows are loaded, or none."
                              : "Nothing was loaded.");
    return false;
}

const Command load_command = {
    .name = "load",
    .arguments = "--table TABLE FILE...",
    .summary = "Merges CSV or JSON Lines files, local or s3://, into a table.",
    .options = options,
    .needs_no_pipeline = true,
    .run = run,
};
