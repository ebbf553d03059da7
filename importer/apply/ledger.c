/* The books' tables, and the ledger. */
#include "common/base/clock.h"
#include "common/db/quote.h"
#include "importer/apply/registry.h"

#include <inttypes.h>

#define BOOKS_FORMAT 1
#define LEDGER_COLUMNS                                                                             \
    "format int NOT NULL, revision bigint NOT NULL, batch bigint NOT NULL, stream varchar(64),"    \
    " hash varchar(64), recovery varchar(64), source_time timestamptz"

static const char unfit_table[] = UNFIT_TABLE_NAME
    " (pipeline varchar(256), table_name varchar(2048), column_name varchar(1024),"
    " row_key varchar(65535), batch bigint, value_id varchar(64), reason varchar(256),"
    " chunk integer, value varchar(65535))";

static const char *const postgres_tables[] = {
    "ledger (pipeline text PRIMARY KEY, " LEDGER_COLUMNS ")",
    "tables (pipeline text, source_schema text, source_name text, target text UNIQUE, origin text,"
    " signature text, stale text, PRIMARY KEY (pipeline, source_schema, source_name))",
    "copies (side text PRIMARY KEY, pipeline text, source text, touched bigint, spoiled boolean)",
    "checks (pipeline text, source text, id text, sums text, PRIMARY KEY (pipeline, source))",
    unfit_table,
    "copy_files (side text, file text, PRIMARY KEY (side, file))",
    NULL,
};

static const char *const redshift_tables[] = {
    "tables (pipeline varchar(256), source_schema varchar(1024), source_name varchar(1024),"
    " target varchar(1024), origin varchar(16), signature varchar(65535), stale varchar(1024))",
    "copies (side varchar(64), pipeline varchar(256), source varchar(4096), touched bigint,"
    " spoiled boolean)",
    "checks (pipeline varchar(256), source varchar(4096), id varchar(64), sums varchar(65535))",
    unfit_table,
    NULL,
};

static bool create_tables(Books *books, Error *err)
{
    Target *target = books->target;
    bool redshift = target->engine == ENGINE_REDSHIFT;
    if (!target_run(target, err, "BEGIN") || !target_exclude_others(target, "", err) ||
        !target_need_schema(target, OWN_SCHEMA, err))
        return false;
    for (const char *const *table = redshift ? redshift_tables : postgres_tables; *table; table++)
        if (!target_run(target, err, "CREATE TABLE IF NOT EXISTS " OWN_SCHEMA ".%s", *table))
            return false;
    return (!redshift ||
            target_run(target, err,
                       "CREATE TABLE IF NOT EXISTS %s (pipeline varchar(256), " LEDGER_COLUMNS ")",
                       books->ledger_table)) &&
           target_run(target, err, "COMMIT");
}

static void explain_refusal(Error *err)
{
    /* Another importer has just made the same schema or table. */
    if (error_has_code(err, "42P06") || error_has_code(err, "42P07") ||
        error_has_code(err, "23505"))
        err->kind = ERROR_TRANSIENT;
    if (error_has_code(err, "42501"))
        error_hint(
            err,
            "Grant this user CREATE on the database, or make it the owner of schema " OWN_SCHEMA
            " and its tables.");
    error_context(err, "could not use schema " OWN_SCHEMA);
}

Books *books_open(Target *target, Error *err)
{
    g_autoptr(Books) books = g_new0(Books, 1);
    books->target = target;
    books->pipeline = sql_literal(target->engine, target->config->pipeline);
    registry_start(books);
    /* Redshift locks only whole tables, so each pipeline there has a ledger of its own. */
    g_autofree char *spelt = target->engine == ENGINE_REDSHIFT
                                 ? g_strconcat("ledger_", target->config->pipeline, NULL)
                                 : g_strdup("ledger");
    g_autofree char *name = target_fold(target, spelt);
    const Table *ledger = target_table(target, OWN_SCHEMA, name, err);
    if (ledger == NULL)
        return NULL;
    books->ledger_table = g_strdup(ledger->sql);
    books->stored = ledger->exists || target->mode == TARGET_WRITE;
    if ((ledger->exists || create_tables(books, err)) && books_read(books, err))
        return g_steal_pointer(&books);
    explain_refusal(err);
    return NULL;
}

void books_free(Books *books)
{
    if (books == NULL)
        return;
    g_hash_table_unref(books->entries);
    g_hash_table_unref(books->copies);
    g_free(books->pipeline);
    g_free(books->ledger_table);
    g_free(books);
}

static bool read_ledger(Books *books, Ledger *ledger, Error *err)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT format, revision, batch, stream, hash, recovery FROM %s WHERE pipeline = %s",
        books->ledger_table, books->pipeline);
    g_autoptr(PGresult) row = db_query(books->target->db, sql, err);
    *ledger = (Ledger){0};
    if (row == NULL || PQntuples(row) == 0)
        return row != NULL;
    if (db_int(row, 0, 0) > BOOKS_FORMAT) {
        error_set(err, ERROR_DECISION,
                  "the ledger has format version %s, and this program reads up to %d",
                  PQgetvalue(row, 0, 0), BOOKS_FORMAT);
        return error_hint(err, "Upgrade redferry on this host.");
    }
    ledger->revision = db_int(row, 0, 1);
    ledger->number = db_int(row, 0, 2);
    g_strlcpy(ledger->stream, PQgetvalue(row, 0, 3), sizeof ledger->stream);
    g_strlcpy(ledger->hash, PQgetvalue(row, 0, 4), sizeof ledger->hash);
    g_strlcpy(ledger->recovery, PQgetvalue(row, 0, 5), sizeof ledger->recovery);
    return true;
}

/* The ledger is read first, so anything newer in the registry fails the check in books_begin. */
bool books_read(Books *books, Error *err)
{
    target_forget_tables(books->target);
    return !books->stored || (read_ledger(books, &books->ledger, err) && registry_read(books, err));
}

bool books_begin(Books *books, Error *err)
{
    Target *target = books->target;
    /* On Redshift the lock must come first, or the snapshot would be older than it. */
    bool locked = target_run(target, err, "BEGIN") &&
                  (target->engine == ENGINE_REDSHIFT
                       ? target_run(target, err, "LOCK %s", books->ledger_table)
                       : target_exclude_others(target, target->config->pipeline, err));
    Ledger now = books->ledger;
    if (!locked || (target->mode == TARGET_WRITE && !read_ledger(books, &now, err)))
        return false;
    return ledger_equal(&now, &books->ledger) ||
           error_set(err, ERROR_TRANSIENT, "another importer has just changed the ledger");
}

void ledger_advance(Ledger *ledger, const Batch *batch)
{
    ledger->number = batch->number;
    g_strlcpy(ledger->stream, batch->stream, sizeof ledger->stream);
    g_strlcpy(ledger->hash, batch->hash, sizeof ledger->hash);
}

bool books_commit(Books *books, const Batch *batch, Error *err)
{
    Target *target = books->target;
    Ledger next = books->ledger;
    next.revision++;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "UPDATE %s SET revision = %" PRId64 ", recovery = ", books->ledger_table,
                    next.revision);
    sql_append_literal(sql, target->engine, next.recovery);
    if (batch != NULL) {
        char time[TIME_TEXT_SIZE];
        ledger_advance(&next, batch);
        g_string_append_printf(
            sql, ", batch = %" PRId64 ", stream = '%s', hash = '%s', source_time = '%s'",
            next.number, next.stream, next.hash, clock_format(batch->source_time, time));
    }
    if (books->ledger.revision == 0 &&
        !target_run(target, err,
                    "INSERT INTO %s (pipeline, format, revision, batch) VALUES (%s, %d, 0, 0)",
                    books->ledger_table, books->pipeline, BOOKS_FORMAT))
        return false;
    if (!target_run(target, err, "%s WHERE pipeline = %s", sql->str, books->pipeline) ||
        !target_commit(target, err))
        return false;
    books->ledger = next;
    return true;
}
