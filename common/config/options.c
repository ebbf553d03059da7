#include "common/config/options.h"

#include "common/base/clock.h"
#include "common/config/checks.h"

#define BOTH_SIDES (SIDE_EXPORT | SIDE_IMPORT)
#define CHOICES(...)                                                                               \
    .choices = (const Choice[])                                                                    \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }
#define FIELD(record, member) .offset = offsetof(record, member)

/* clang-format off */
static const Option top_options[] = {
    {"pipeline", OPTION_STRING, FIELD(Config, pipeline), .check = config_check_name,
     .help = "Required. Names the folder in the store, and the slot and publication "
             "`redferry_<pipeline>`. Up to 48 lower-case letters, digits and underscores."},
    {"verify_every", OPTION_DURATION, FIELD(Config, source.verify_every),
     .help = "The same as `source.verify_every`."},
    {0},
};

static const Option access_options[] = {
    {"region", OPTION_STRING, FIELD(AwsAccess, region), .check = check_region,
     .help = "The AWS region, where neither the URL nor `AWS_REGION` gives it."},
    {"endpoint", OPTION_STRING, FIELD(AwsAccess, endpoint), .check = check_http_url,
     .help = "Another address for the service, such as a VPC endpoint or MinIO."},
    {"role_arn", OPTION_STRING, FIELD(AwsAccess, role_arn),
     .help = "A role to assume, with the [credentials](aws.md#credentials) that the standard "
             "AWS chain finds."},
    {"external_id", OPTION_STRING, FIELD(AwsAccess, external_id),
     .help = "The external id that the role asks for."},
    {0},
};

static const Option store_options[] = {
    {"url", OPTION_STRING, FIELD(StoreConfig, url), .required = true, .check = check_store_url,
     .help = "`s3://bucket/path`, or a directory. A relative one starts at this file's folder."},
    {"kms_key", OPTION_STRING, FIELD(StoreConfig, kms_key),
     .help = "The KMS key that encrypts new objects, in place of the bucket's default."},
    {"retain", OPTION_DURATION, FIELD(StoreConfig, retain),
     .help = "How long applied batches stay, to replay into a restored target."},
    {0},
};

static const Option queue_options[] = {
    {"url", OPTION_STRING, FIELD(QueueConfig, url), .check = check_http_url,
     .help = "The SQS queue, standard or FIFO."},
    {0},
};

static const Option consumer_options[] = {
    {"name", OPTION_STRING, FIELD(ConsumerConfig, name), .required = true,
     .check = check_consumer_name, .help = "What that importer has as `target.name`."},
    {"queue", OPTION_STRING, FIELD(ConsumerConfig, queue), .check = check_http_url,
     .help = "Its queue's URL, reached with the `queue` group's access."},
    {0},
};

static const Option database_options[] = {
    {"url", OPTION_STRING, FIELD(DatabaseConfig, url), .required = true,
     .check = check_database_url,
     .help = "A libpq URL or connection string, so `.pgpass`, service files and `PG*` work. The "
             "engine is detected. A source may also be `odbc:<connection string>`."},
    {"password_command", OPTION_STRING, FIELD(DatabaseConfig, password_command),
     .help = "A shell command that prints the password, run for each new connection."},
    {"iam_login", OPTION_FLAG, FIELD(DatabaseConfig, iam_login), .fallback = "false",
     .help = "Log in to Redshift with short-lived credentials from AWS."},
    {"cluster", OPTION_STRING, FIELD(DatabaseConfig, cluster),
     .help = "For `iam_login`: the Redshift cluster, where the host name does not give it."},
    {"workgroup", OPTION_STRING, FIELD(DatabaseConfig, workgroup),
     .help = "The same for a Serverless workgroup."},
    {"region", OPTION_STRING, FIELD(DatabaseConfig, region), .check = check_region,
     .help = "The same for the region."},
    {"iam_role", OPTION_STRING, FIELD(DatabaseConfig, iam_role),
     .help = "The role with which Redshift reaches the bucket: an ARN or `\"default\"`. Without "
             "it, UNLOAD and COPY get the program's own credentials."},
    {"workers", OPTION_INTEGER, FIELD(DatabaseConfig, workers), .fallback = "4", .min = 1,
     .max = 64, .help = "Connections that copy tables at the same time."},
    {"before_sql", OPTION_STRINGS, FIELD(DatabaseConfig, before_sql),
     .help = "Your own statements, run before each run on a source and before each "
             "transaction on a target."},
    {"after_sql", OPTION_STRINGS, FIELD(DatabaseConfig, after_sql),
     .help = "The same, run after it has succeeded."},
    {0},
};

static const Option source_options[] = {
    {"plugin", OPTION_CHOICE, FIELD(SourceConfig, plugin), .fallback = "pgoutput",
     CHOICES({"pgoutput", PLUGIN_PGOUTPUT}, {"wal2json", PLUGIN_WAL2JSON}),
     .help = "The logical decoding plugin."},
    {"slot", OPTION_STRING, FIELD(SourceConfig, slot),
     .help = "Use this existing replication slot."},
    {"publication", OPTION_STRING, FIELD(SourceConfig, publication),
     .help = "Use this existing publication."},
    {"start", OPTION_STRING, FIELD(SourceConfig, start), .fallback = "snapshot",
     .check = check_start,
     .help = "`\"snapshot\"` copies, then follows; `\"now\"` only follows. On an existing slot, "
             "also an LSN or a timestamp."},
    {"on_slot_lost", OPTION_CHOICE, FIELD(SourceConfig, on_slot_lost), .fallback = "stop",
     CHOICES({"stop", SLOT_LOST_STOP}, {"resync", SLOT_LOST_RESYNC}),
     .help = "What to do when the slot is gone or invalidated."},
    {"mask_key", OPTION_STRING, FIELD(SourceConfig, mask_key), .check = check_secret,
     .help = "The secret with which `mask_columns` are hashed."},
    {"verify_every", OPTION_DURATION, FIELD(SourceConfig, verify_every),
     .help = "How often the daemon sends checksums for the importer to compare."},
    {0},
};

static const Option batch_options[] = {
    {"interval", OPTION_DURATION, FIELD(Config, batch.interval), .fallback = "10s",
     .help = "How long changes gather."},
    {"size", OPTION_SIZE, FIELD(Config, batch.size), .fallback = "64MB", .min = 1,
     .help = "How much may gather, before compression."},
    {0},
};

#define RULE(member) FIELD(TableEntry, rule.member)

const Option table_options[] = {
    {"name", OPTION_STRING, FIELD(TableEntry, pattern), .required = true,
     .help = "`table` or `schema.table`, with `*` for any run of characters. As in SQL, a part in "
             "double quotes is taken as it is."},
    {"mode", OPTION_CHOICE, RULE(mode),
     CHOICES({"cdc", MODE_CDC}, {"full", MODE_FULL}, {"timestamp", MODE_TIMESTAMP},
             {"version", MODE_VERSION}, {"hash", MODE_HASH}),
     .help = "How changes are found: `cdc` by default on PostgreSQL, `full` elsewhere."},
    {"key", OPTION_STRINGS, RULE(key), .min = 1,
     .help = "Key columns, when the catalog has none."},
    {"cursor", OPTION_STRING, RULE(cursor),
     .help = "The column that `timestamp` and `version` follow."},
    {"every", OPTION_DURATION, RULE(every), .fallback = "5m", .min = MILLISECONDS,
     .help = "How often a mode other than `cdc` runs in the daemon. `--once` always runs it."},
    {"lookback", OPTION_DURATION, RULE(lookback),
     .help = "Cursor modes: how far each run reaches back, for applications' clocks and late "
             "commits. [Modes](modes.md#timestamp-and-version) gives the defaults."},
    {"reconcile_every", OPTION_DURATION, RULE(reconcile_every),
     .help = "Cursor modes: how often to look for deleted rows. Without it, deletes are not seen."},
    {"keep", OPTION_CHOICE, RULE(keep), .fallback = "current",
     CHOICES({"current", KEEP_CURRENT}, {"deleted", KEEP_DELETED}, {"history", KEEP_HISTORY}),
     .help = "`current` is a mirror. `deleted` adds `_deleted_at`. `history` adds `_valid_from` "
             "and `_valid_to`, which is NULL in the current version."},
    {"operations", OPTION_CHOICES, RULE(operations), .fallback = "all", .min = 1,
     CHOICES({"insert", OPERATION_INSERT}, {"update", OPERATION_UPDATE},
             {"delete", OPERATION_DELETE}, {"truncate", OPERATION_TRUNCATE},
             {"all", OPERATION_ALL}),
     .help = "Which changes reach the target. Resync and repair respect it."},
    {"as", OPTION_STRING, FIELD(TableDraft, as),
     .help = "The name on the target: `table` or `schema.table`."},
    {"skip", OPTION_FLAG, RULE(skip), .fallback = "false",
     .help = "Leave the table out, until a later entry says `skip = false`."},
    {"query", OPTION_STRING, RULE(query), .help = "Export this SELECT under `name`."},
    {"where", OPTION_STRING, RULE(where), .help = "An SQL condition; only these rows are sent."},
    {"columns", OPTION_STRINGS, RULE(columns), .min = 1,
     .help = "Only these columns reach the store."},
    {"exclude_columns", OPTION_STRINGS, RULE(exclude_columns), .accumulates = true,
     .help = "These never do."},
    {"mask_columns", OPTION_STRINGS, RULE(mask_columns), .accumulates = true,
     .help = "These do only as a hash, keyed with `source.mask_key`."},
    {"types", OPTION_PAIRS, RULE(types),
     .help = "Column types on the target: `{ note = \"varchar(500)\"; }` or, for any column name, "
             "`([\"Unit Price\", \"numeric(12,2)\"])`."},
    {"distkey", OPTION_STRING, RULE(distkey), .help = "Redshift's distribution column."},
    {"sortkey", OPTION_STRINGS, RULE(sortkey), .help = "Redshift's sort columns."},
    {0},
};

static const Option target_options[] = {
    {"name", OPTION_STRING, FIELD(TargetConfig, name), .check = check_consumer_name,
     .help = "Which of `consumers` this importer is."},
    {"schema", OPTION_STRING, FIELD(TargetConfig, schema),
     .help = "Put tables here, not in a schema named as on the source."},
    {"apply_every", OPTION_DURATION, FIELD(TargetConfig, apply_every),
     .help = "Gather batches and apply them on the clock, disconnected in between."},
    {"existing", OPTION_CHOICE, FIELD(TargetConfig, existing), .fallback = "refuse",
     CHOICES({"refuse", EXISTING_REFUSE}, {"replace", EXISTING_REPLACE},
             {"adopt", EXISTING_ADOPT}),
     .help = "What to do with a table holding rows that this pipeline did not load."},
    {"unfit", OPTION_CHOICE, FIELD(TargetConfig, unfit), .fallback = "stop",
     CHOICES({"stop", UNFIT_STOP}, {"set_aside", UNFIT_SET_ASIDE}),
     .help = "For a value that Redshift cannot hold. `set_aside` loads NULL and keeps the value "
             "in `redferry.unfit_values`."},
    {"on_table_error", OPTION_CHOICE, FIELD(TargetConfig, on_table_error), .fallback = "stop",
     CHOICES({"stop", TABLE_ERROR_STOP}, {"park", TABLE_ERROR_PARK}),
     .help = "`park` marks a failing table stale and skips it until a resync."},
    {0},
};

static const Option notify_options[] = {
    {"queue", OPTION_STRING, FIELD(NotifyConfig, queue), .required = true,
     .check = check_http_url, .help = "The SQS queue's URL."},
    {"from", OPTION_CHOICE, FIELD(NotifyConfig, from), .fallback = "both",
     CHOICES({"export", SIDE_EXPORT}, {"import", SIDE_IMPORT}, {"both", BOTH_SIDES}),
     .help = "Which program posts."},
    {"group", OPTION_STRING, FIELD(NotifyConfig, group), .help = "Copied into the message."},
    {"project", OPTION_STRING, FIELD(NotifyConfig, project), .help = "Likewise."},
    {"version", OPTION_STRING, FIELD(NotifyConfig, version), .help = "Likewise."},
    {"environment", OPTION_STRING, FIELD(NotifyConfig, environment), .help = "Likewise."},
    {"job", OPTION_STRING, FIELD(NotifyConfig, job), .help = "Likewise."},
    {0},
};

static const Option metrics_options[] = {
    {"export_port", OPTION_INTEGER, FIELD(MetricsConfig, export_port), .min = 1, .max = 65535,
     .help = "Where the exporter serves `/metrics` and `/health`."},
    {"import_port", OPTION_INTEGER, FIELD(MetricsConfig, import_port), .min = 1, .max = 65535,
     .help = "Where the importer does."},
    {"address", OPTION_STRING, FIELD(MetricsConfig, address), .fallback = "127.0.0.1",
     .check = check_ip_address,
     .help = "The IP address to listen on. There is no authentication."},
    {0},
};

#define AT(options, member) {options, offsetof(Config, member)}

const Group config_groups[] = {
    {"", GROUP_TOP, BOTH_SIDES, "pipeline = \"shop\";", "", {{top_options, 0}}},
    {"store", GROUP_PLAIN, BOTH_SIDES, "store = { url = \"s3://acme-transfer/redferry\"; };",
     "Where batches wait between the two programs.",
     {AT(store_options, store), AT(access_options, store.access)}},
    {"queue", GROUP_PLAIN, BOTH_SIDES,
     "queue = { url = \"https://sqs.eu-west-1.amazonaws.com/123456789012/shop.fifo\"; };",
     "Optional. With no queue, the importer watches the store.",
     {AT(queue_options, queue), AT(access_options, queue.access)}},
    {"source", GROUP_PLAIN, SIDE_EXPORT,
     "source = { url = \"postgresql://redferry@db.internal/shop\"; };", "The database to read.",
     {AT(database_options, source.database), AT(source_options, source)}},
    {"batch", GROUP_PLAIN, SIDE_EXPORT, "batch = { interval = \"10s\"; size = \"64MB\"; };",
     "A batch is published at whichever limit comes first.", {{batch_options, 0}}},
    {"tables", GROUP_TABLES, SIDE_EXPORT, "tables = ( { name = \"public.*\"; } );",
     "Every entry that matches a table applies, in order, and a later key replaces an earlier "
     "one. `exclude_columns` and `mask_columns` add up instead; `[]` clears them.",
     {{table_options, 0}}},
    {"target", GROUP_PLAIN, SIDE_IMPORT,
     "target = { url = \"postgresql://loader@wh.example.com:5439/dev\"; };",
     "The database to write.",
     {AT(database_options, target.database), AT(target_options, target)}},
    {"consumers", GROUP_CONSUMERS, BOTH_SIDES,
     "consumers = ( { name = \"eu\"; }, { name = \"us\"; } );",
     "Optional. The targets that one export feeds; a batch stays until all have applied it.",
     {{consumer_options, 0}}},
    {"notify", GROUP_PLAIN, BOTH_SIDES,
     "notify = { queue = \"https://sqs.eu-west-1.amazonaws.com/123456789012/jobs\"; };",
     "Optional. A message that starts the next job, in the form that a Matillion ETL listener "
     "takes.",
     {AT(notify_options, notify), AT(access_options, notify.access)}},
    {"metrics", GROUP_PLAIN, BOTH_SIDES, "metrics = { export_port = 9811; import_port = 9812; };",
     "Optional. Prometheus metrics and a health check; see [operations](operations.md).",
     {AT(metrics_options, metrics)}},
    {0},
};
/* clang-format on */

bool option_next(OptionCursor *cursor)
{
    for (; cursor->section < GROUP_SECTIONS; cursor->section++, cursor->option = NULL) {
        const Section *section = &cursor->group->sections[cursor->section];
        cursor->option = cursor->option == NULL ? section->options : cursor->option + 1;
        if (cursor->option != NULL && cursor->option->key != NULL) {
            cursor->offset = section->base + cursor->option->offset;
            return true;
        }
    }
    return false;
}
