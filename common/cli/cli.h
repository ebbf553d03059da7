/* What both programs' command lines share: options, help, the configuration and exit statuses. */
#pragma once

#include "common/store/store.h"

typedef struct {
    Side side;
    const char *config_path;
    const Config *config; /* NULL for a command that needs none */
    Store *store;         /* likewise */
    char **arguments;     /* what is left after the options; never NULL */
} Invocation;

typedef struct {
    const char *name;
    const char *arguments; /* as help shows them; NULL if the command takes none */
    const char *summary;
    const GOptionEntry *options; /* may be NULL */
    bool needs_no_config;
    bool needs_no_pipeline; /* then the store is NULL if the configuration has none */
    bool (*run)(const Invocation *call, Error *err);
} Command;

/* `commands` ends with NULL. Logs a command's error, and returns the exit status. */
int cli_main(Side side, const Command *const *commands, int argc, char **argv);

/*
 * The frame of `run`: reports, and calls `session` again with backoff after each ERROR_TRANSIENT,
 * for ever in a daemon and for a while with `once`. A session starts from what is stored.
 * A stop on request is success.
 */
typedef bool Session(const Invocation *call, Error *err);
bool cli_run_sessions(const Invocation *call, bool once, Session *session, Error *err);

const char *cli_program(Side side);

/* Read an option's value, naming the option in the error. NULL leaves the result as it is. */
bool cli_duration(const char *option, const char *text, int64_t *microseconds, Error *err);
bool cli_size(const char *option, const char *text, int64_t *bytes, Error *err);

/*
 * For the exporter's `init`: appends the `tables` setting, with comments, for this source. Strings
 * go through init_append_string.
 */
typedef bool InitTables(const DatabaseConfig *source, GString *out, Error *err);
/* Both `init` commands use these options and arguments; the importer passes no `tables`. */
extern const GOptionEntry init_options[];
#define INIT_ARGUMENTS "[DATABASE_URL [STORE_URL]]"
bool cli_init(const Invocation *call, InitTables *tables, Error *err);
/* While InitTables runs: the name that the pipeline will have. */
const char *init_pipeline(void);
/* Appends the text as indented comment lines. */
void init_append_comment(GString *out, const char *text);
/* Appends the text in quotes, so that the configuration reads it back as it is. */
void init_append_string(GString *out, const char *text);

/* Both programs have these. */
extern const Command status_command;

/* Collects the problems that a `check` finds, printing each with its fix on standard output. */
typedef struct {
    unsigned problems;
    ErrorKind worst;
} Findings;

void findings_add(Findings *findings, const Error *problem);
/* Something to know that stops no run. */
void findings_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* Checks the store and the queues, which both sides need. */
void findings_check_transport(Findings *findings, const Invocation *call);
/* Prints the verdict, and fails if there were problems. */
bool findings_conclude(const Findings *findings, Error *err);
