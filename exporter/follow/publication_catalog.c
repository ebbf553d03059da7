/* Reads what the publications hold, and so which tables' changes reach the stream. */
#include "exporter/follow/publication.h"

#include "exporter/follow/publication_entry.h"

static const char publication_sql[] =
    "SELECT p.oid, p.xmin, coalesce(pg_has_role(pubowner, 'USAGE'),"
    " has_database_privilege(current_database(), 'CREATE')), puballtables,"
    " (to_json(p)->>'pubviaroot')::bool, to_json(p)->>'pubgencols' = 's',"
    " pubinsert::int + 2 * pubupdate::int + 4 * pubdelete::int + 8 * pubtruncate::int"
    " FROM (SELECT) AS always LEFT JOIN pg_publication p ON pubname = $1";

static void entry_free(void *data)
{
    g_free(((PublicationEntry *)data)->table);
    g_free(data);
}

static bool read_entries(Db *db, Publication *publication, Error *err)
{
    bool has_filters = db->version >= 150000;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql,
                    "SELECT r.oid, prrelid, format('%%I.%%I', nspname, relname), %s"
                    " FROM pg_publication_rel r JOIN pg_class c ON c.oid = prrelid"
                    " JOIN pg_namespace n ON n.oid = relnamespace WHERE prpubid = %u",
                    has_filters ? "prqual IS NOT NULL OR prattrs IS NOT NULL" : "false",
                    publication->id);
    if (has_filters)
        g_string_append_printf(sql,
                               " UNION ALL SELECT s.oid, NULL, nspname::text, false"
                               " FROM pg_publication_namespace s JOIN pg_namespace n"
                               " ON n.oid = pnnspid WHERE pnpubid = %u",
                               publication->id);
    g_autoptr(PGresult) result = db_query(db, sql->str, err);
    for (int row = 0; row < PQntuples(result); row++) {
        PublicationEntry *entry = g_new(PublicationEntry, 1);
        *entry = (PublicationEntry){db_int(result, row, 0), g_strdup(db_text(result, row, 2)),
                                    db_bool(result, row, 3)};
        if (db_text(result, row, 1) == NULL)
            g_hash_table_insert(publication->schemas, entry->table, entry);
        else
            g_hash_table_insert(publication->tables, GUINT_TO_POINTER(db_int(result, row, 1)),
                                entry);
    }
    return result != NULL;
}

static bool read_publication(Db *db, Publication *publication, Error *err)
{
    g_autoptr(PGresult) result =
        db_query_with(db, publication_sql, (const char *const *)&publication->name, 1, err);
    if (result == NULL)
        return false;
    publication->id = (uint32_t)db_int(result, 0, 0);
    publication->version = db_int(result, 0, 1);
    publication->owned = db_bool(result, 0, 2);
    publication->all_tables = db_bool(result, 0, 3);
    publication->via_root = db_bool(result, 0, 4);
    publication->has_generated = db_bool(result, 0, 5);
    publication->operations = (unsigned)db_int(result, 0, 6);
    return publication->id == 0 || read_entries(db, publication, err);
}

static Publication publication_named(char *name)
{
    return (Publication){.name = name,
                         .tables = g_hash_table_new_full(NULL, NULL, NULL, entry_free),
                         .schemas =
                             g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free)};
}

Publications *publications_read(Db *db, const Config *config, Error *err)
{
    const char *given = config->source.publication;
    g_autoptr(Publications) all = g_new(Publications, 1);
    *all = (Publications){
        .given = given != NULL,
        .server_version = db->version,
        .rows = publication_named(given != NULL ? g_strdup(given)
                                                : g_strconcat("redferry_", config->pipeline, NULL)),
        /* No pipeline's name has a dollar sign, so this is no other pipeline's first. */
        .inserts = publication_named(g_strconcat("redferry$", config->pipeline, NULL))};
    bool read = read_publication(db, &all->rows, err) &&
                (all->given || read_publication(db, &all->inserts, err));
    return read ? g_steal_pointer(&all) : NULL;
}

static void publication_clear(Publication *publication)
{
    g_free(publication->name);
    g_hash_table_unref(publication->tables);
    g_hash_table_unref(publication->schemas);
}

void publications_free(Publications *publications)
{
    if (publications == NULL)
        return;
    publication_clear(&publications->rows);
    publication_clear(&publications->inserts);
    g_free(publications);
}

const PublicationEntry *publication_entry(const Publication *publication, const SourceTable *table,
                                          const Heap *heap)
{
    static const PublicationEntry everything = {0};
    const PublicationEntry *ways[] = {
        publication->all_tables ? &everything : NULL,
        g_hash_table_lookup(publication->schemas, table->schema),
        g_hash_table_lookup(publication->schemas, heap->schema),
        g_hash_table_lookup(publication->tables, GUINT_TO_POINTER(table->id)),
        g_hash_table_lookup(publication->tables, GUINT_TO_POINTER(heap->id)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        if (ways[i] != NULL)
            return ways[i];
    return NULL;
}

void publications_annotate(const Publications *all, const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    for (guint i = 0; i < table->heaps->len; i++) {
        Heap *heap = &g_array_index(table->heaps, Heap, i);
        const Publication *by = &all->rows;
        if (publication_entry(by, table, heap) == NULL)
            by = &all->inserts;
        const PublicationEntry *entry = publication_entry(by, table, heap);
        heap->publication_version = entry == NULL ? 0 : by->version + entry->id;
        heap->pinned = g_hash_table_contains(by->tables, GUINT_TO_POINTER(heap->id));
    }
}

bool publications_second_carries(const Publications *all, const SourceTable *table)
{
    for (guint i = 0; i < table->heaps->len; i++)
        if (publication_entry(&all->rows, table, &g_array_index(table->heaps, Heap, i)) == NULL)
            return true;
    return false;
}
