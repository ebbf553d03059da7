/* Works out what the publications lack or should not hold, and changes them. */
#include "exporter/follow/publication.h"

#include "common/base/log.h"
#include "common/db/quote.h"
#include "exporter/follow/publication_entry.h"
#include "exporter/follow/slot.h"

/* The first is long enough for autovacuum to give way. */
#define LOCK_TIMEOUT_TOGETHER "1500ms"
#define LOCK_TIMEOUT_ALONE "50ms"

/* Tables that one plan needs added to one publication. */
typedef struct {
    TablePlan *plan;
    const Publication *publication;
    char *tables;
} Addition;

static void addition_clear(void *addition)
{
    g_free(((Addition *)addition)->tables);
}

static const Publication *home_of(const Publications *all, const SourceTable *table)
{
    return all->given || table_has_identity(table, all->server_version) ? &all->rows
                                                                        : &all->inserts;
}

/* A root's later partitions are published at birth, which is safe only if they inherit a key. */
static bool may_publish_root(const Publications *all, const SourceTable *table)
{
    return !table->partitioned ||
           (all->server_version >= 130000 && (home_of(all, table) == &all->inserts ||
                                              (table->key != NULL && !table->key_deferrable)));
}

static void append_member(GString *list, const char *schema, const char *name)
{
    g_string_append(list, list->len > 0 ? ", ONLY " : "ONLY ");
    sql_append_table(list, schema, name);
}

static char *missing_members(const Publications *all, const SourceTable *table)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        if (publication_entry(home_of(all, table), table, heap) == NULL)
            append_member(list, heap->schema, heap->name);
    }
    bool bare_root =
        table->heaps->len == 0 && !all->given &&
        publication_entry(home_of(all, table), table, &(Heap){.schema = table->schema}) == NULL;
    if ((list->len > 0 || bare_root) && may_publish_root(all, table))
        append_member(g_string_truncate(list, 0), table->schema, table->name);
    return g_string_free(list, list->len == 0);
}

static bool has_generated_columns(const SourceTable *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].generated)
            return true;
    return false;
}

static const char *what_would_be_lost(const Publications *all, const SourceTable *table)
{
    const Publication *home = home_of(all, table);
    if (home->id == 0)
        return NULL;
    if ((table->rule.operations & ~home->operations) != 0)
        return "does not publish all of the table's operations";
    if (home->via_root && table->is_partition)
        return "publishes partitions under their root's name";
    if (all->server_version >= 180000 && !all->given && home == &all->rows &&
        !home->has_generated && has_generated_columns(table))
        return "lacks publish_generated_columns = stored";
    for (guint i = 0; i < table->heaps->len; i++) {
        const PublicationEntry *entry =
            publication_entry(home, table, &g_array_index(table->heaps, Heap, i));
        if (entry != NULL && entry->filtered)
            return "filters its rows or columns";
    }
    return NULL;
}

static GArray *find_additions(const Publications *all, GPtrArray *plans)
{
    GArray *additions = g_array_new(false, false, sizeof(Addition));
    g_array_set_clear_func(additions, addition_clear);
    for (guint i = 0; i < plans->len; i++) {
        TablePlan *plan = plans->pdata[i];
        if (plan->problem != NULL)
            continue;
        const char *loss = what_would_be_lost(all, plan->table);
        Addition addition = {plan, home_of(all, plan->table), NULL};
        if (loss != NULL) {
            error_set(plan_refuse(plan), ERROR_USAGE, "cannot follow table %s: publication %s %s",
                      plan->source_label, addition.publication->name, loss);
            error_hint(plan->problem, "Alter the publication to carry the whole table; operations, "
                                      "where and columns choose what is exported.");
        } else if ((addition.tables = missing_members(all, plan->table)) != NULL) {
            g_array_append_val(additions, addition);
        }
    }
    return additions;
}

static char *create_statement(const Publications *all, const Publication *publication)
{
    g_autofree char *name = sql_name(publication->name);
    const char *options = publication == &all->inserts ? " WITH (publish = 'insert, truncate')"
                          : all->server_version >= 180000
                              ? " WITH (publish_generated_columns = stored)"
                              : "";
    return g_strdup_printf("CREATE PUBLICATION %s%s;", name, options);
}

static char *add_statement(const Publication *publication, const char *tables)
{
    g_autofree char *name = sql_name(publication->name);
    return g_strdup_printf("ALTER PUBLICATION %s ADD TABLE %s;", name, tables);
}

static bool may_add(const Publications *all, const Addition *addition)
{
    return !all->given && addition->publication->owned && addition->plan->table->owned;
}

/* The fixes can be pasted one after another, so `shown` has each publication made only once. */
static void refuse_addition(const Publications *all, const Addition *addition, bool shown[2])
{
    const Publication *publication = addition->publication;
    bool *made = &shown[publication == &all->inserts];
    g_autofree char *create =
        publication->id == 0 && !*made ? create_statement(all, publication) : NULL;
    *made = true;
    g_autofree char *add = add_statement(publication, addition->tables);
    Error *problem = plan_refuse(addition->plan);
    error_set(problem, ERROR_USAGE, "cannot follow table %s: it is not in publication %s, %s",
              addition->plan->source_label, publication->name,
              all->given ? "which source.publication names" : "and this role may not add it");
    error_hint(problem, "Have the table's owner run: %s%s%s", create != NULL ? create : "",
               create != NULL ? " " : "", add);
}

void publications_check(const Publications *all, GPtrArray *plans, ProblemReport *report,
                        void *context)
{
    bool shown[2] = {all->rows.id == 0 && (all->given || !all->rows.owned)};
    if (shown[0]) {
        g_autofree char *create = create_statement(all, &all->rows);
        Error problem;
        error_set(&problem, ERROR_USAGE, "there is no publication %s, %s", all->rows.name,
                  all->given ? "which source.publication names" : "and this role may not make it");
        error_hint(&problem, "Have the database's owner run: %s", create);
        report(context, &problem);
    }
    g_autoptr(GArray) additions = find_additions(all, plans);
    for (guint i = 0; i < additions->len; i++)
        if (!may_add(all, &g_array_index(additions, Addition, i)))
            refuse_addition(all, &g_array_index(additions, Addition, i), shown);
}

/* Until these releases, a write that spanned ADD TABLE could hide later ones from the stream. */
static bool needs_writers_out(int version)
{
    return server_is_older_than(version, (const int[]){130021, 140018, 150013, 160009, 170005, 0});
}

/* Several statements in one string are one transaction. */
static bool change(Db *db, const char *timeout, const char *statements, Error *err)
{
    g_autofree char *sql = g_strdup_printf(
        "SET TRANSACTION READ WRITE; SET LOCAL lock_timeout = '%s'; %s", timeout, statements);
    return db_execute(db, sql, err);
}

static bool add(Db *db, const Addition *additions, size_t count, const char *timeout, Error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (const Addition *addition = additions; addition < additions + count; addition++) {
        const SourceTable *table = addition->plan->table;
        g_autofree char *name = sql_table(table->schema, table->name);
        g_autofree char *statement = add_statement(addition->publication, addition->tables);
        if (needs_writers_out(db->version) && addition->publication->id != 0)
            g_string_append_printf(sql, "LOCK %s%s IN SHARE ROW EXCLUSIVE MODE;",
                                   table->partitioned ? "" : "ONLY ", name);
        g_string_append(sql, statement);
    }
    return change(db, timeout, sql->str, err);
}

/* Fails only if the connection does. */
static bool add_all(Db *db, const GArray *additions, bool *changed, Error *err)
{
    const Addition *first = (const Addition *)additions->data;
    if (additions->len == 0 || add(db, first, additions->len, LOCK_TIMEOUT_TOGETHER, err)) {
        *changed |= additions->len > 0;
        return true;
    }
    for (const Addition *addition = first; addition < first + additions->len; addition++) {
        if (err->kind == ERROR_STOPPED || PQstatus(db->conn) != CONNECTION_OK)
            return false;
        if (add(db, addition, 1, LOCK_TIMEOUT_ALONE, err)) {
            *changed = true;
            continue;
        }
        /* Mostly a lock, or a table that has just gone. */
        err->kind = err->kind == ERROR_STOPPED ? ERROR_STOPPED : ERROR_TRANSIENT;
        *plan_refuse(addition->plan) = *err;
        error_context(addition->plan->problem, "could not publish table %s",
                      addition->plan->source_label);
    }
    return err->kind != ERROR_STOPPED;
}

static GHashTable *rightful_members(const Publications *all, const Publication *publication,
                                    const GPtrArray *plans)
{
    GHashTable *ids = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plans->len; i++) {
        const SourceTable *table = ((const TablePlan *)plans->pdata[i])->table;
        if (home_of(all, table) != publication)
            continue;
        if (may_publish_root(all, table) || !table->owned)
            g_hash_table_add(ids, GUINT_TO_POINTER(table->id));
        for (guint j = 0; j < table->heaps->len; j++)
            g_hash_table_add(ids, GUINT_TO_POINTER(g_array_index(table->heaps, Heap, j).id));
    }
    return ids;
}

/* Above all, a table that has lost its identity must leave before the application next writes. */
static bool remove_strangers(Db *db, const Publications *all, const Publication *publication,
                             const GPtrArray *plans, bool *changed, Error *err)
{
    g_autoptr(GHashTable) rightful = rightful_members(all, publication, plans);
    g_autofree char *name = sql_name(publication->name);
    GHashTableIter members;
    g_hash_table_iter_init(&members, publication->tables);
    for (void *id, *entry; g_hash_table_iter_next(&members, &id, &entry);) {
        if (g_hash_table_contains(rightful, id))
            continue;
        g_autofree char *sql = g_strdup_printf("ALTER PUBLICATION %s DROP TABLE ONLY %s;", name,
                                               ((PublicationEntry *)entry)->table);
        if (!publication->owned)
            log_warning(
                "a published table is not being followed, and if it has no replica identity "
                "its updates fail; have the publication's owner run: %s",
                sql);
        else if (change(db, LOCK_TIMEOUT_TOGETHER, sql, err))
            *changed = true;
        else if (err->kind == ERROR_STOPPED || PQstatus(db->conn) != CONNECTION_OK)
            return false;
        else
            log_warning("could not run %s %s", sql, err->message);
    }
    return true;
}

static bool create_if_absent(Db *db, const Publications *all, const Publication *publication,
                             bool *changed, Error *err)
{
    if (publication->id != 0 || !publication->owned)
        return true;
    g_autofree char *sql = create_statement(all, publication);
    *changed = true;
    log_info("making publication %s", publication->name);
    return change(db, LOCK_TIMEOUT_TOGETHER, sql, err);
}

bool publications_mend(Db *db, const Publications *all, GPtrArray *plans, bool *changed, Error *err)
{
    g_autoptr(GArray) additions = find_additions(all, plans);
    bool needs_second = false, shown[2] = {0};
    for (guint i = additions->len; i-- > 0;) {
        const Addition *addition = &g_array_index(additions, Addition, i);
        if (may_add(all, addition)) {
            needs_second |= addition->publication == &all->inserts;
        } else {
            refuse_addition(all, addition, shown);
            g_array_remove_index(additions, i);
        }
    }
    return all->given ||
           (remove_strangers(db, all, &all->rows, plans, changed, err) &&
            remove_strangers(db, all, &all->inserts, plans, changed, err) &&
            create_if_absent(db, all, &all->rows, changed, err) &&
            (!needs_second || create_if_absent(db, all, &all->inserts, changed, err)) &&
            add_all(db, additions, changed, err));
}

bool publications_drop(Db *db, const Publications *all, GPtrArray *dropped, Error *err)
{
    const Publication *both[] = {&all->rows, &all->inserts};
    for (size_t i = 0; !all->given && i < G_N_ELEMENTS(both); i++) {
        g_autofree char *name = sql_name(both[i]->name);
        g_autofree char *sql = g_strdup_printf("DROP PUBLICATION %s;", name);
        if (both[i]->id == 0)
            continue;
        if (!both[i]->owned)
            log_warning("this role does not own the publication; have its owner run: %s", sql);
        else if (change(db, "10s", sql, err))
            g_ptr_array_add(dropped, both[i]->name);
        else
            return false;
    }
    return true;
}
