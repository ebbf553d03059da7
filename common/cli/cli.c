/* Parses the command line and runs one command. */
#include "common/cli/cli.h"

#include "common/base/log.h"
#include "common/base/nearest.h"
#include "common/base/stop.h"
#include "common/report/report.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_CONFIG "redferry.conf"

typedef struct {
    char *config_path;
    char *log_format;
    gboolean verbose, help, help_config, version;
} CommonOptions;

static CommonOptions common;

static const GOptionEntry common_options[] = {
    {"config", 'c', 0, G_OPTION_ARG_FILENAME, &common.config_path,
     "The configuration (default " DEFAULT_CONFIG ")", "FILE"},
    {"log-format", 0, 0, G_OPTION_ARG_FILENAME, &common.log_format,
     "Log lines on standard error: plain (default) or json", "FORMAT"},
    {"verbose", 'v', 0, G_OPTION_ARG_NONE, &common.verbose, "Log every step", NULL},
    {"help", 'h', 0, G_OPTION_ARG_NONE, &common.help, "Show help; with a command, its own", NULL},
    {"help-config", 0, 0, G_OPTION_ARG_NONE, &common.help_config,
     "Describe every key of the configuration", NULL},
    {"version", 'V', 0, G_OPTION_ARG_NONE, &common.version, "Show the version", NULL},
    {0},
};

const char *cli_program(Side side)
{
    return side == SIDE_EXPORT ? "redferry-export" : "redferry-import";
}

static void print_options(const GOptionEntry *option)
{
    for (; option != NULL && option->long_name != NULL; option++) {
        if ((option->flags & G_OPTION_FLAG_HIDDEN) != 0)
            continue;
        g_autoptr(GString) form = g_string_new(NULL);
        if (option->short_name != 0)
            g_string_printf(form, "-%c, ", option->short_name);
        g_string_append_printf(form, "--%s %s", option->long_name,
                               option->arg_description != NULL ? option->arg_description : "");
        printf("  %-24s %s\n", form->str, option->description);
    }
}

static void print_help(Side side, const Command *const *commands, const Command *command)
{
    if (command != NULL) {
        printf("Usage: %s %s [OPTION...]%s%s\n\n%s\n", cli_program(side), command->name,
               command->arguments != NULL ? " " : "",
               command->arguments != NULL ? command->arguments : "", command->summary);
    } else {
        printf("Usage: %s COMMAND [OPTION...]\n\n%s\n\nCommands:\n", cli_program(side),
               side == SIDE_EXPORT ? "Publishes a database's tables and changes to the store."
                                   : "Applies what redferry-export published to the target.");
        for (; *commands != NULL; commands++)
            printf("  %-10s %s\n", (*commands)->name, (*commands)->summary);
    }
    printf("\nOptions:\n");
    print_options(command != NULL ? command->options : NULL);
    print_options(common_options);
    printf("\nExit status: 0 done, 1 failed, 2 wrong usage or configuration, 3 a person must "
           "decide.\n");
}

static bool takes_value(const GOptionEntry *option, const char *word)
{
    for (; option != NULL && option->long_name != NULL; option++) {
        bool named = word[1] == '-' ? strcmp(word + 2, option->long_name) == 0
                                    : word[strlen(word) - 1] == option->short_name;
        if (named && option->arg != G_OPTION_ARG_NONE)
            return true;
    }
    return false;
}

/* The place of the first word that is neither an option nor its value, or 0. */
static size_t find_command_word(const Command *const *commands, char *const *words)
{
    for (size_t i = 1; words[i] != NULL; i++) {
        if (words[i][0] != '-')
            return i;
        bool has_value = takes_value(common_options, words[i]);
        for (const Command *const *command = commands; *command != NULL; command++)
            has_value = has_value || takes_value((*command)->options, words[i]);
        i += has_value && words[i + 1] != NULL;
    }
    return 0;
}

static const Command *find_command(const Command *const *commands, const char *name, Error *err)
{
    Nearest nearest = {.typed = name};
    for (; *commands != NULL; commands++) {
        if (strcmp((*commands)->name, name) == 0)
            return *commands;
        nearest_offer(&nearest, (*commands)->name);
    }
    /* A stray word may be a URL with a password. */
    error_set(err, ERROR_USAGE, "unknown command \"%.*s\"", (int)strcspn(name, ":="), name);
    error_hint(err, "Did you mean \"%s\"? --help lists the commands.", nearest.best);
    return NULL;
}

static void add_options(GOptionContext *context, const GOptionEntry *option)
{
    for (; option != NULL && option->long_name != NULL; option++) {
        GOptionEntry bytes[] = {*option, {0}};
        /* GLib converts strings from the locale's encoding, but leaves file names as they are. */
        if (option->arg == G_OPTION_ARG_STRING)
            bytes[0].arg = G_OPTION_ARG_FILENAME;
        if (option->arg == G_OPTION_ARG_STRING_ARRAY)
            bytes[0].arg = G_OPTION_ARG_FILENAME_ARRAY;
        g_option_context_add_main_entries(context, bytes, NULL);
    }
}

static bool parse_options(const Command *command, char ***words, Error *err)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    add_options(context, common_options);
    add_options(context, command != NULL ? command->options : NULL);
    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse_strv(context, words, &failure)) {
        error_set(err, ERROR_USAGE, "%c%.*s", g_ascii_tolower(failure->message[0]),
                  (int)strcspn(failure->message + 1, "="), failure->message + 1);
        return error_hint(err, "--help lists the options.");
    }
    bool json = common.log_format != NULL && g_ascii_strcasecmp(common.log_format, "json") == 0;
    if (common.log_format != NULL && !json && g_ascii_strcasecmp(common.log_format, "plain") != 0)
        return error_set(err, ERROR_USAGE, "--log-format must be plain or json");
    log_configure(common.verbose ? LOG_DEBUG : LOG_INFO, json);
    return true;
}

static int conclude(bool done, Error *err)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && done)
        done = error_set(err, ERROR_FAILED, "could not write to standard output");
    if (done)
        return 0;
    /* Only `run` ends well by being stopped; no script may take any other command for done. */
    if (err->kind == ERROR_STOPPED)
        err->kind = ERROR_FAILED;
    log_failure(LOG_ERROR, err);
    return error_exit_status(err);
}

static bool run_command(Side side, const Command *command, char **arguments, Error *err)
{
    if (command->arguments == NULL && *arguments != NULL) {
        error_set(err, ERROR_USAGE, "%s takes no arguments", command->name);
        return error_hint(err, "Name the configuration with -c FILE.");
    }
    Invocation call = {
        .side = side,
        .config_path = common.config_path != NULL ? common.config_path : DEFAULT_CONFIG,
        .arguments = arguments,
    };
    g_autoptr(Config) config = NULL;
    g_autoptr(Store) store = NULL;
    if (!command->needs_no_config) {
        call.config = config = command->needs_no_pipeline
                                   ? config_load_without_pipeline(call.config_path, side, err)
                                   : config_load(call.config_path, side, err);
        if (config == NULL)
            return false;
        if (config->store.url != NULL && (call.store = store = store_open(config, err)) == NULL)
            return false;
    }
    stop_install_handlers();
    bool done = command->run(&call, err);
    if (report_is_stuck())
        _exit(conclude(done, err));
    return done;
}

static bool dispatch(Side side, const Command *const *commands, char ***words, Error *err)
{
    size_t place = find_command_word(commands, *words);
    const Command *command = NULL;
    if (place > 0 && strcmp((*words)[place], "help") == 0) {
        const char *topic = (*words)[place + 1];
        if (topic != NULL && (command = find_command(commands, topic, err)) == NULL)
            return false;
        print_help(side, commands, command);
        return true;
    }
    if (place > 0 && (command = find_command(commands, (*words)[place], err)) == NULL)
        return false;
    if (!parse_options(command, words, err))
        return false;

    if (common.help) {
        print_help(side, commands, command);
    } else if (common.version) {
        printf("%s %s\n", cli_program(side), REDFERRY_VERSION);
    } else if (common.help_config) {
        g_autofree char *page = config_reference();
        printf("%s", page);
    } else if (command == NULL) {
        error_set(err, ERROR_USAGE, "no command given");
        return error_hint(err, "Try \"%s --help\".", cli_program(side));
    } else {
        char **arguments = *words + 2;
        /* GLib leaves the separator where an argument after it begins with a hyphen. */
        arguments += *arguments != NULL && strcmp(*arguments, "--") == 0;
        return run_command(side, command, arguments, err);
    }
    return true;
}

int cli_main(Side side, const Command *const *commands, int argc G_GNUC_UNUSED, char **argv)
{
    /* GLib fills these caches under locks that ThreadSanitizer cannot see. */
    g_get_home_dir();
    g_get_tmp_dir();
    g_auto(GStrv) words = g_strdupv(argv);
    Error err = {0};
    return conclude(dispatch(side, commands, &words, &err), &err);
}

bool cli_duration(const char *option, const char *text, int64_t *microseconds, Error *err)
{
    return text == NULL || parse_duration(text, microseconds) ||
           error_set(err, ERROR_USAGE, "%s must be a duration with its unit, such as 30s, 5m or 2h",
                     option);
}

bool cli_size(const char *option, const char *text, int64_t *bytes, Error *err)
{
    return text == NULL || parse_size(text, bytes) ||
           error_set(err, ERROR_USAGE, "%s must be a size with its unit, such as 500MB or 10GB",
                     option);
}
