/* The books' tables and copies. */
#include "importer/apply/registry.h"

#include "common/batch/words.h"
#include "common/db/quote.h"

#include <inttypes.h>

#define MAX_STALE_NOTE 240

static const char *const origin_words[] = {"made", "given", "adopted", NULL};

static void entry_clear(Entry *entry)
{
    g_clear_pointer(&entry->table, g_free);
    g_clear_pointer(&entry->signature, g_free);
    g_clear_pointer(&entry->stale, g_free);
}

static void entry_free(void *data)
{
    Entry *entry = data;
    entry_clear(entry);
    g_free(entry->source_schema);
    g_free(entry->source_name);
    g_free(entry);
}

static void copy_free(void *data)
{
    Copy *copy = data;
    g_free(copy->side);
    g_free(copy->source);
    g_free(copy);
}

void registry_start(Books *books)
{
    books->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
    books->copies = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, copy_free);
}

char *books_source(const char *schema, const char *name)
{
    return sql_table(schema, name);
}

Entry *books_entry(Books *books, const char *schema, const char *name)
{
    g_autofree char *source = books_source(schema, name);
    Entry *entry = g_hash_table_lookup(books->entries, source);
    if (entry == NULL) {
        entry = g_new(Entry, 1);
        *entry = (Entry){.source_schema = g_strdup(schema), .source_name = g_strdup(name)};
        g_hash_table_insert(books->entries, g_steal_pointer(&source), entry);
    }
    return entry;
}

static Copy *remember_copy(Books *books, const char *side, const char *source, int64_t touched)
{
    Copy *copy = g_new(Copy, 1);
    *copy = (Copy){.side = g_strdup(side), .source = g_strdup(source), .touched = touched};
    g_hash_table_replace(books->copies, copy->side, copy);
    return copy;
}

static PGresult *own_rows(Books *books, const char *selection, Error *err)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT %s WHERE pipeline = %s", selection, books->pipeline);
    return db_query(books->target->db, sql, err);
}

bool registry_read(Books *books, Error *err)
{
    g_hash_table_remove_all(books->entries);
    g_hash_table_remove_all(books->copies);
    g_autoptr(PGresult) tables = own_rows(
        books, "source_schema, source_name, target, origin, signature, stale FROM redferry.tables",
        err);
    if (tables == NULL)
        return false;
    for (int row = 0; row < PQntuples(tables); row++) {
        Entry *entry = books_entry(books, PQgetvalue(tables, row, 0), PQgetvalue(tables, row, 1));
        entry_clear(entry);
        entry->table = g_strdup(db_text(tables, row, 2));
        int origin = word_index(origin_words, db_text(tables, row, 3), -1);
        entry->origin = origin < 0 ? ORIGIN_ADOPTED : (Origin)origin;
        entry->signature = g_strdup(db_text(tables, row, 4));
        entry->stale = g_strdup(db_text(tables, row, 5));
    }
    g_autoptr(PGresult) copies =
        own_rows(books, "side, source, touched, spoiled FROM redferry.copies", err);
    for (int row = 0; copies != NULL && row < PQntuples(copies); row++)
        remember_copy(books, PQgetvalue(copies, row, 0), PQgetvalue(copies, row, 1),
                      db_int(copies, row, 2))
            ->spoiled = db_bool(copies, row, 3);
    return copies != NULL;
}

/* The pipeline, and then these. */
static char *literals(const Books *books, const char *const *values, size_t count)
{
    GString *sql = g_string_new(books->pipeline);
    for (size_t i = 0; i < count; i++) {
        g_string_append(sql, ", ");
        sql_append_literal(sql, books->target->engine, values[i]);
    }
    return g_string_free(sql, false);
}

static bool delete_entry(Books *books, const Entry *entry, Error *err)
{
    g_autofree char *schema = sql_literal(books->target->engine, entry->source_schema);
    g_autofree char *name = sql_literal(books->target->engine, entry->source_name);
    return target_run(books->target, err,
                      "DELETE FROM redferry.tables WHERE pipeline = %s AND source_schema = %s AND "
                      "source_name = %s",
                      books->pipeline, schema, name);
}

bool books_save(Books *books, const Entry *entry, Error *err)
{
    const char *const values[] = {entry->source_schema,        entry->source_name, entry->table,
                                  origin_words[entry->origin], entry->signature,   entry->stale};
    g_autofree char *row = literals(books, values, G_N_ELEMENTS(values));
    return delete_entry(books, entry, err) &&
           target_run(books->target, err,
                      "INSERT INTO redferry.tables (pipeline, source_schema, source_name, target,"
                      " origin, signature, stale) VALUES (%s)",
                      row);
}

bool books_strike(Books *books, Entry *entry, Error *err)
{
    entry_clear(entry);
    return delete_entry(books, entry, err);
}

bool books_park(Books *books, const char *schema, const char *name, const char *why, Error *err)
{
    Entry *entry = books_entry(books, schema, name);
    g_autofree char *valid = g_utf8_make_valid(why, -1);
    g_free(entry->stale);
    entry->stale = g_utf8_substring(valid, 0, MIN(g_utf8_strlen(valid, -1), MAX_STALE_NOTE));
    return books_save(books, entry, err);
}

static bool check_own_entries(Books *books, const Entry *entry, const Table *table, Error *err)
{
    GHashTableIter entries;
    Entry *other = NULL;
    g_hash_table_iter_init(&entries, books->entries);
    while (g_hash_table_iter_next(&entries, NULL, (void **)&other)) {
        if (other == entry || g_strcmp0(other->table, table->sql) != 0)
            continue;
        if (!table->exists)
            return books_strike(books, other, err);
        g_autofree char *label = table_label(other->source_schema, other->source_name);
        error_set(err, ERROR_USAGE, "%s on the target already holds the table %s", table->sql,
                  label);
        return error_hint(err, "Give one of the two another name with `as`, and then run "
                               "`redferry-import recover --yes`.");
    }
    return true;
}

bool books_check_free(Books *books, const Entry *entry, const Table *table, Error *err)
{
    if (!check_own_entries(books, entry, table, err))
        return false;
    if (!books->stored)
        return true;
    g_autofree char *name = sql_literal(books->target->engine, table->sql);
    g_autofree char *others = g_strdup_printf(
        "FROM redferry.tables WHERE target = %s AND pipeline <> %s", name, books->pipeline);
    g_autofree char *sql = g_strconcat("SELECT pipeline ", others, NULL);
    g_autoptr(PGresult) owner = db_query(books->target->db, sql, err);
    if (owner == NULL || PQntuples(owner) == 0)
        return owner != NULL;
    if (!table->exists)
        return target_run(books->target, err, "DELETE %s", others);
    error_set(err, ERROR_DECISION, "%s on the target belongs to pipeline \"%s\"", table->sql,
              PQgetvalue(owner, 0, 0));
    return error_hint(err,
                      "Send this table elsewhere with target.schema or `as`. If that "
                      "pipeline is retired, run on the target: DELETE %s",
                      others);
}

char *books_side(const Books *books, const Step *step)
{
    g_autofree char *source = books_source(step->shape->schema, step->shape->name);
    g_autofree char *identity = g_strjoin(" ", books->pipeline, source, step->copy, NULL);
    char hash[SHA256_HEX_SIZE];
    sha256_hex(identity, strlen(identity), hash);
    return g_strdup_printf("side_%.24s", hash);
}

static bool delete_copy(Books *books, const char *table, const Copy *copy, Error *err)
{
    g_autofree char *name = sql_literal(books->target->engine, copy->side);
    return target_run(books->target, err, "DELETE FROM %s WHERE side = %s", table, name);
}

static bool store_copy(Books *books, const Copy *copy, Error *err)
{
    const char *const values[] = {copy->side, copy->source};
    g_autofree char *row = literals(books, values, G_N_ELEMENTS(values));
    return target_run(books->target, err,
                      "INSERT INTO redferry.copies (pipeline, side, source, touched, spoiled)"
                      " VALUES (%s, %" PRId64 ", %s)",
                      row, copy->touched, copy->spoiled ? "true" : "false");
}

static Copy *remember_step(Books *books, const Step *step, int64_t touched)
{
    g_autofree char *side = books_side(books, step);
    g_autofree char *source = books_source(step->shape->schema, step->shape->name);
    return remember_copy(books, side, source, touched);
}

bool books_save_copy(Books *books, const Step *step, int64_t touched, Error *err)
{
    const Copy *copy = remember_step(books, step, touched);
    return delete_copy(books, "redferry.copies", copy, err) && store_copy(books, copy, err);
}

bool books_end_copy(Books *books, Copy *copy, bool spoil, Error *err)
{
    Target *target = books->target;
    g_autofree char *table = sql_table(OWN_SCHEMA, copy->side);
    Table *described = g_hash_table_lookup(target->tables, table);
    if (described != NULL)
        table_forget(described);
    if (!target_run(target, err, "DROP TABLE IF EXISTS %s", table) ||
        !delete_copy(books, "redferry.copies", copy, err) ||
        (target->engine == ENGINE_POSTGRES && !delete_copy(books, COPY_FILES_TABLE, copy, err)))
        return false;
    copy->spoiled = spoil;
    return spoil ? store_copy(books, copy, err) : g_hash_table_remove(books->copies, copy->side);
}

bool books_spoil_copy(Books *books, const Step *step, Error *err)
{
    return books_end_copy(books, remember_step(books, step, 0), true, err);
}
