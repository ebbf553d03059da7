/* Connections and snapshots. */
#include "exporter/sources/postgres/postgres.h"

#include "common/base/log.h"
#include "common/db/quote.h"

/* give_way is called twice a second, and most pieces end by themselves within one. */
#define PATIENT_ROUNDS 2

bool postgres_begin_in(Source *source, const char *snapshot, Error *err)
{
    PostgresSource *postgres = (PostgresSource *)source;
    g_autoptr(GString) sql = g_string_new("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;");
    if (snapshot != NULL) {
        g_string_append(sql, "SET TRANSACTION SNAPSHOT ");
        sql_append_literal(sql, ENGINE_POSTGRES, snapshot);
    }
    g_string_append(sql, ";SELECT pg_catalog.pg_export_snapshot(), "
                         "(extract(epoch FROM clock_timestamp()) * 1000000)::int8");
    g_autoptr(PGresult) result = db_query(postgres->db, sql->str, err);
    if (result == NULL)
        return false;
    g_free(postgres->snapshot);
    postgres->snapshot = g_strdup(db_text(result, 0, 0));
    source->snapshot_time = db_int(result, 0, 1);
    return true;
}

static bool begin(Source *source, Error *err)
{
    return postgres_begin_in(source, NULL, err);
}

static bool end(Source *source, Error *err)
{
    g_clear_pointer(&((PostgresSource *)source)->snapshot, g_free);
    return db_execute(postgres_db(source), "ROLLBACK", err);
}

static bool run_hook(Source *source, const char *key, char *const *statements, Error *err)
{
    return db_run_hook(postgres_db(source), key, statements, err);
}

static void free_source(Source *source)
{
    PostgresSource *postgres = (PostgresSource *)source;
    db_free(postgres->db);
    g_free(postgres->snapshot);
    g_free(postgres->tag);
    g_free(postgres);
}

static Source *join(const Source *source, Error *err)
{
    const PostgresSource *leader = (const PostgresSource *)source;
    Db *db = db_connect(&source->config->source.database, "source", DB_ORDINARY, err);
    if (db == NULL)
        return NULL;
    g_autoptr(Source) joined = postgres_source_new(source->config, db);
    joined->snapshot_time = source->snapshot_time;
    ((PostgresSource *)joined)->joined = true;
    ((PostgresSource *)joined)->snapshot = g_strdup(leader->snapshot);
    /* The workers are the parallelism, and each must scan its own range from the start. */
    g_autofree char *sql = g_strdup_printf("SET application_name = '%s';"
                                           "SET max_parallel_workers_per_gather = 0",
                                           leader->tag);
    return db_execute(db, sql, err) ? g_steal_pointer(&joined) : NULL;
}

/* A cancel would not reach a server that is waiting to send. */
static bool give_way(Source *source, Error *err)
{
    PostgresSource *postgres = (PostgresSource *)source;
    bool insist = postgres->blocked_rounds >= PATIENT_ROUNDS;
    g_autofree char *sql = g_strdup_printf(
        "SELECT pg_stat_clear_snapshot();"
        "SELECT %s FROM pg_stat_activity WHERE application_name = '%s' AND pid IN"
        " (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)"
        " AND pid IN (SELECT pid FROM pg_locks WHERE granted AND locktype = 'relation')",
        insist ? "pg_terminate_backend(pid)" : "pid", postgres->tag);
    g_autoptr(PGresult) result = db_query(postgres->db, sql, err);
    if (result == NULL)
        return false;
    if (insist && PQntuples(result) > 0)
        log_info("a copy is giving way to a session that waits for its table");
    postgres->blocked_rounds = PQntuples(result) > 0 ? postgres->blocked_rounds + 1 : 0;
    return true;
}

static const SourceOps postgres_ops = {
    .describe = postgres_describe,
    .begin = begin,
    .end = end,
    .read = postgres_read,
    .run_hook = run_hook,
    .free = free_source,
    .append_name = postgres_append_name,
    .append_value = postgres_append_value,
    .open_transactions = postgres_open_transactions,
    .mark = postgres_mark,
    .append_written_since = postgres_append_written_since,
    .fingerprint = postgres_fingerprint,
    .join = join,
    .split = postgres_split,
    .give_way = give_way,
};

Source *postgres_source_new(const Config *config, Db *db)
{
    g_autofree char *noise = random_hex(6);
    PostgresSource *postgres = g_new0(PostgresSource, 1);
    postgres->source = (Source){.ops = &postgres_ops,
                                .config = config,
                                .kind = SOURCE_POSTGRES,
                                .default_schema = "public"};
    postgres->db = db;
    postgres->tag = g_strconcat("redferry copy ", noise, NULL);
    return &postgres->source;
}
