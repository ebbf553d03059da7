/*
 * The configuration, read once and then immutable. Absent strings and lists are NULL; durations are
 * microseconds and sizes are bytes. Each program gets its own groups; the other's stay zero.
 */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

typedef enum { SIDE_EXPORT = 1, SIDE_IMPORT = 2 } Side;

typedef struct {
    char *endpoint;
    char *region;
    char *role_arn;
    char *external_id;
} AwsAccess;

typedef struct {
    char *url;
    AwsAccess access;
    char *kms_key;
    int64_t retain;
} StoreConfig;

typedef struct {
    char *url;
    AwsAccess access;
} QueueConfig;

/* One of several targets that an export feeds. */
typedef struct {
    char *name;
    char *queue; /* its queue's URL, reached with the `queue` group's access; may be NULL */
} ConsumerConfig;

typedef struct {
    char *url;
    char *iam_role;
    char *password_command;
    bool iam_login;
    char *cluster;   /* for IAM logins, where the host name does not give it */
    char *workgroup; /* the same on Serverless */
    char *region;
    int64_t workers;
    char **before_sql; /* a string or a list of them */
    char **after_sql;
} DatabaseConfig;

typedef enum { PLUGIN_PGOUTPUT, PLUGIN_WAL2JSON } Plugin;
typedef enum { SLOT_LOST_STOP, SLOT_LOST_RESYNC } SlotLostPolicy;

typedef struct {
    DatabaseConfig database;
    Plugin plugin;
    char *slot;        /* NULL: redferry makes and owns redferry_<pipeline> */
    char *publication; /* likewise */
    char *start;       /* "snapshot", "now", an LSN or a timestamp */
    SlotLostPolicy on_slot_lost;
    char *mask_key;
    int64_t verify_every;
} SourceConfig;

typedef enum { EXISTING_REFUSE, EXISTING_REPLACE, EXISTING_ADOPT } ExistingPolicy;
typedef enum { UNFIT_STOP, UNFIT_SET_ASIDE } UnfitPolicy;
typedef enum { TABLE_ERROR_STOP, TABLE_ERROR_PARK } TableErrorPolicy;

typedef struct {
    DatabaseConfig database;
    char *name; /* which of `consumers` this importer is */
    char *schema;
    int64_t apply_every;
    ExistingPolicy existing;
    UnfitPolicy unfit;
    TableErrorPolicy on_table_error;
} TargetConfig;

typedef struct {
    char *queue;
    AwsAccess access;
    char *group, *project, *version, *environment, *job;
    Side from; /* which program posts; a bit for each */
} NotifyConfig;

typedef enum { MODE_DEFAULT, MODE_CDC, MODE_FULL, MODE_TIMESTAMP, MODE_VERSION, MODE_HASH } Mode;
typedef enum { KEEP_CURRENT, KEEP_DELETED, KEEP_HISTORY } Keep;
typedef enum {
    OPERATION_INSERT = 1,
    OPERATION_UPDATE = 2,
    OPERATION_DELETE = 4,
    OPERATION_TRUNCATE = 8,
    OPERATION_ALL = 15,
} Operation;

/* Every `tables` entry that matches one table, folded in order. It borrows from the Config. */
typedef struct {
    Mode mode;
    char **key;
    char *cursor;
    int64_t every, lookback, reconcile_every;
    Keep keep;
    unsigned operations;
    char *as_schema, *as_name; /* `as`, parsed; the schema may be NULL */
    bool skip;
    char *query, *where;
    char **columns, **exclude_columns, **mask_columns;
    char **types; /* column, type, column, type, ... */
    char *distkey;
    char **sortkey;
} TableRule;

typedef struct {
    char *pattern;       /* `name` as it was written */
    char *schema, *name; /* parsed, if it has no wildcard; the schema is NULL if it gave none */
    char *place;         /* "file:line", for messages */
    TableRule rule;
    uint64_t given; /* which keys the entry sets */
} TableEntry;

typedef struct {
    char *address;
    int64_t export_port, import_port; /* 0: not served */
} MetricsConfig;

typedef struct {
    char *path;
    char *pipeline;
    StoreConfig store;
    QueueConfig queue;
    GPtrArray *consumers; /* ConsumerConfig; empty when there is one target */
    SourceConfig source;
    struct {
        int64_t interval, size;
    } batch;
    GPtrArray *tables; /* TableEntry */
    TargetConfig target;
    NotifyConfig notify;
    MetricsConfig metrics;
    GPtrArray *memory;           /* owns every string and list above */
    GHashTable *entries_by_name; /* places in `tables`, so that a lookup need not try them all */
    GHashTable *unions;          /* lists that config_table_rule has joined */
} Config;

#define CONFIG_MAX_BYTES ((size_t)4 << 20)

/* Every failure is ERROR_USAGE. The log masks the secrets that it finds from then on. */
Config *config_load(const char *path, Side side, Error *err);
/* The same, but `pipeline` and `store` may be absent. */
Config *config_load_without_pipeline(const char *path, Side side, Error *err);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

/*
 * Whether a pattern such as `public.*` or `"My Schema".Orders_*` names this table. As in SQL, an
 * unquoted part stands for its lower-case form (and also for its exact spelling, which is how
 * other engines name tables), and `*` is literal inside quotes. A pattern with no schema matches in
 * `default_schema`, and "" is the schema of a database that has none.
 */
bool table_pattern_matches(const char *pattern, const char *default_schema, const char *schema,
                           const char *name);
/* False if no entry matches the table or the last word on it is `skip`. */
bool config_table_rule(const Config *config, const char *default_schema, const char *schema,
                       const char *name, TableRule *rule);

/* Refuses a name that would be unsafe in a slot's name or a store key. */
bool config_check_name(const char *name, Error *err);

bool parse_duration(const char *text, int64_t *microseconds);
bool parse_size(const char *text, int64_t *bytes);
/* For people, such as "3m 20s" and "1.5 GB"; the caller frees them. */
char *format_duration(int64_t microseconds);
char *format_size(int64_t bytes);

/* The reference page, in Markdown; the caller frees it. */
char *config_reference(void);
