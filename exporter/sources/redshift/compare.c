/*
 * Digests worked out by the warehouse. The earlier ones are loaded from the store into a temporary
 * table, so that the source keeps nothing between runs and they move only with the batch.
 */
#include "exporter/sources/redshift/redshift.h"

#include "common/batch/batch.h"
#include "common/batch/reader.h"
#include "common/db/quote.h"
#include "common/db/redshift_auth.h"
#include "exporter/sources/comparison.h"
#include "exporter/sources/redshift/values.h"

#include <string.h>

/* Both have key_digest and row_digest and, where needed, the key's columns as text. */
#define EARLIER "redferry_earlier"
#define LATER "redferry_later"
/* The row_digest of a row that fails the rule's `where`. */
#define OUTSIDE "'outside'"
#define JOINED " FROM " LATER " l LEFT JOIN " EARLIER " e ON e.key_digest = l.key_digest"
#define INSERTED "e.key_digest IS NULL"
#define UPDATED "e.row_digest <> l.row_digest"
#define CHANGED "(" INSERTED " OR " UPDATED ")"

enum { N_ROWS, N_KEYS, N_DISTINCT_KEYS, N_SURVIVING, N_INSERTS, N_UPDATES, N_LEAVERS };
static const char tally_sql[] =
    "SELECT COUNT(*), COUNT(l.key_digest), COUNT(DISTINCT l.key_digest), COUNT(e.key_digest),"
    " COUNT(CASE WHEN " INSERTED " AND l.row_digest <> " OUTSIDE " THEN 1 END),"
    " COUNT(CASE WHEN " UPDATED " AND l.row_digest <> " OUTSIDE " THEN 1 END),"
    " COUNT(CASE WHEN " CHANGED " AND l.row_digest = " OUTSIDE " THEN 1 END)" JOINED;

typedef struct {
    Sink sink;
    const Shape *shape;
    Stager *stager;
    Cell *cells;
} Tombstones;

static bool all_have_text(const Selection *selection)
{
    for (size_t i = 0; i < selection->column_count; i++)
        if (!values_have_text(&selected_column(selection, i)->column.type))
            return false;
    return true;
}

/* Strings go in as their own MD5, so no part can hold the separator or be taken for NULL. */
static void append_digest(GString *sql, const Selection *selection, const size_t *places,
                          size_t count, bool takes_null)
{
    g_string_append(sql, "MD5(");
    for (size_t i = 0; i < count; i++) {
        const Column *column = &selected_column(selection, places != NULL ? places[i] : i)->column;
        g_autofree char *name = sql_name(column->name);
        g_string_append_printf(sql, "%s%s%s(", i > 0 ? " || ',' || " : "",
                               takes_null ? "COALESCE(" : "",
                               values_are_strings(&column->type) ? "MD5" : "");
        values_append_text(sql, &column->type, name);
        g_string_append(sql, takes_null ? "), 'null')" : ")");
    }
    g_string_append(sql, ")");
}

static void append_row_digest(GString *sql, const Selection *selection)
{
    append_digest(sql, selection, NULL, selection->column_count, true);
}

/* NULL if any part of the key is. */
static void append_key_digest(GString *sql, const Comparison *comparison)
{
    const Shape *shape = comparison->shape;
    append_digest(sql, &comparison->selection, shape->key, shape->key_count, false);
}

bool redshift_fingerprint(Source *source, const Selection *selection, char **text, Error *err)
{
    if (!all_have_text(selection))
        return true;
    g_autoptr(GString) sql = g_string_new("SELECT COUNT(*), SUM(CAST(STRTOL(SUBSTRING(");
    append_row_digest(sql, selection);
    g_string_append(sql, ", 1, 15), 16) AS DECIMAL(38, 0)))");
    redshift_append_from(sql, selection);
    g_autoptr(PGresult) result = db_query(redshift_db(source), sql->str, err);
    if (result != NULL)
        *text = g_strconcat(PQgetvalue(result, 0, 0), " ", PQgetvalue(result, 0, 1), NULL);
    return result != NULL;
}

bool redshift_can_compare(Source *source G_GNUC_UNUSED, const Comparison *comparison)
{
    const Shape *shape = comparison->shape;
    for (size_t i = 0; i < shape->key_count; i++) {
        TypeKind kind = shape->columns[shape->key[i]].type.kind;
        if (kind == TYPE_REAL || kind == TYPE_DOUBLE)
            return false;
    }
    return store_identity(comparison->store) != NULL && all_have_text(&comparison->selection);
}

static void append_key_names(GString *sql, const Shape *shape, const char *prefix)
{
    for (size_t i = 0; i < shape->key_count; i++)
        g_string_append_printf(sql, "%s%skey_%zu", i > 0 ? ", " : "", prefix, i);
}

static void append_later_rows(GString *sql, const Comparison *comparison, bool outside)
{
    const Shape *shape = comparison->shape;
    Selection selection = comparison->selection;
    selection.outside = outside;
    g_string_append(sql, "SELECT CAST(");
    append_key_digest(sql, comparison);
    g_string_append(sql, " AS VARCHAR(32)) AS key_digest, CAST(");
    if (outside)
        g_string_append(sql, OUTSIDE);
    else
        append_row_digest(sql, &selection);
    g_string_append(sql, " AS VARCHAR(32)) AS row_digest");
    for (size_t i = 0; i < shape->key_count; i++) {
        const Column *column = &selected_column(&selection, shape->key[i])->column;
        g_autofree char *name = sql_name(column->name);
        g_string_append(sql, ", CAST(");
        values_append_text(sql, &column->type, name);
        g_string_append_printf(
            sql, " AS VARCHAR(%d)) AS key_%zu",
            values_are_strings(&column->type) ? type_on_redshift(&column->type).size : 128, i);
    }
    redshift_append_from(sql, &selection);
    if (outside) {
        g_string_append(sql, " AND ");
        append_key_digest(sql, comparison);
        g_string_append(sql, " IS NOT NULL");
    }
}

/* What is kept of the later table until the next run. */
static char *select_kept(const Comparison *comparison)
{
    GString *sql = g_string_new("SELECT key_digest, row_digest");
    if (comparison->finds_vanished)
        append_key_names(g_string_append(sql, ", "), comparison->shape, "");
    return g_string_free(g_string_append(sql, " FROM " LATER), false);
}

static bool create_tables(Db *db, const Comparison *comparison, Error *err)
{
    g_autoptr(GString) later = g_string_new("CREATE TEMP TABLE " LATER " AS ");
    append_later_rows(later, comparison, false);
    if (comparison->reads_outside)
        append_later_rows(g_string_append(later, " UNION ALL "), comparison, true);
    g_autofree char *kept = select_kept(comparison);
    g_autofree char *earlier =
        g_strdup_printf("CREATE TEMP TABLE " EARLIER " AS %s WHERE 1 = 0", kept);
    return db_execute(db, later->str, err) && db_execute(db, earlier, err);
}

/* Comes first, so that damage is found while the snapshot is still of use. */
static bool verify_earlier(const Comparison *comparison, Error *err)
{
    const GPtrArray *files = comparison->earlier->files;
    for (guint i = 0; i < files->len; i++)
        if (!reader_verify(comparison->store, files->pdata[i], err))
            return false;
    return true;
}

static bool load_earlier(Source *source, const Comparison *comparison, Error *err)
{
    const Step *earlier = comparison->earlier;
    if (earlier->files->len == 0)
        return true;
    g_autofree char *folder = g_path_get_dirname(((StagedFile *)earlier->files->pdata[0])->key);
    g_autofree char *key = g_strconcat(folder, "/manifest.json", NULL);
    g_autofree char *manifest = step_manifest(earlier, comparison->store);
    g_autofree char *url = store_url(comparison->store, key);
    g_autoptr(GString) sql = g_string_new("COPY " EARLIER " FROM ");
    sql_append_literal(sql, ENGINE_REDSHIFT, url);
    if (!store_put(comparison->store, key, manifest, strlen(manifest), NULL, err) ||
        !redshift_append_auth(sql, &source->config->source.database, "source", comparison->store,
                              err))
        return false;
    g_string_append(sql, " MANIFEST FORMAT AS CSV ZSTD COMPUPDATE OFF STATUPDATE OFF NULL AS ");
    sql_append_literal(sql, ENGINE_REDSHIFT, earlier->null_marker);
    Db *db = redshift_db(source);
    if (!db_execute(db, sql->str, err))
        return error_context(err, "COPY of the last run's digests from %s", url);
    g_autoptr(PGresult) count = db_query(db, "SELECT pg_last_copy_count()", err);
    return count != NULL &&
           (db_int(count, 0, 0) == step_rows(earlier) ||
            error_set(err, ERROR_TRANSIENT, "COPY did not load every digest that %s lists", url));
}

static Step *add_merge(const Comparison *comparison, Layout layout)
{
    Step *step = step_new(ACTION_MERGE, comparison->shape, NULL);
    step->layout = layout;
    g_ptr_array_add(comparison->steps, step);
    return step;
}

static bool stage_upserts(Source *source, const Comparison *comparison, const PGresult *tally,
                          Error *err)
{
    int64_t inserts = comparison->sent & OPERATION_INSERT ? db_int(tally, 0, N_INSERTS) : 0;
    int64_t updates = comparison->sent & OPERATION_UPDATE ? db_int(tally, 0, N_UPDATES) : 0;
    if (inserts + updates == 0)
        return true;
    Selection selection = comparison->selection;
    g_autoptr(GString) condition = g_string_new(NULL);
    if (selection.condition != NULL)
        g_string_printf(condition, "(%s) AND ", selection.condition);
    append_key_digest(condition, comparison);
    g_string_append_printf(condition, " IN (SELECT l.key_digest" JOINED " WHERE %s OR %s)",
                           inserts > 0 ? INSERTED : "1 = 0", updates > 0 ? UPDATED : "1 = 0");
    selection.condition = condition->str;
    Step *step = add_merge(comparison, LAYOUT_PLAIN);
    return redshift_unload(source, &selection, comparison->store, comparison->area, step, err) &&
           (step_rows(step) == inserts + updates || redshift_refuse_unsteady(err));
}

static bool stage_tombstone(Sink *sink, const Cell *key, Error *err)
{
    Tombstones *tombstones = (Tombstones *)sink;
    for (size_t i = 0; i < tombstones->shape->key_count; i++)
        tombstones->cells[tombstones->shape->key[i]] = key[i];
    return stager_write(tombstones->stager, tombstones->cells, err);
}

static bool stage_deletes(Db *db, const Comparison *comparison, Error *err)
{
    const Shape *shape = comparison->shape;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    append_key_names(sql, shape, comparison->finds_vanished ? "e." : "l.");
    g_string_append(sql, comparison->finds_vanished
                             ? " FROM " EARLIER " e LEFT JOIN " LATER
                               " l ON l.key_digest = e.key_digest WHERE l.key_digest IS NULL"
                             : JOINED " WHERE " CHANGED " AND l.row_digest = " OUTSIDE);
    g_autofree Cell *cells = g_new(Cell, shape->column_count + 1);
    for (size_t i = 0; i < shape->column_count; i++)
        cells[i] = NULL_CELL;
    cells[shape->column_count] = cell_of(&(char){ROW_DELETE}, 1);
    g_autoptr(Stager) stager = stager_new(comparison->area, add_merge(comparison, LAYOUT_KEYED));
    Tombstones tombstones = {{.row = stage_tombstone}, shape, stager, cells};
    return redshift_stream(db, sql->str, &tombstones.sink, err) && stager_finish(stager, err);
}

static bool act_on_tally(Source *source, Comparison *comparison, const PGresult *tally, Error *err)
{
    if (db_int(tally, 0, N_KEYS) < db_int(tally, 0, N_ROWS))
        return comparison_refuse_key(KEY_HAS_NULL, err);
    if (db_int(tally, 0, N_DISTINCT_KEYS) < db_int(tally, 0, N_KEYS))
        return comparison_refuse_key(KEY_REPEATS, err);
    int64_t upserts = db_int(tally, 0, N_INSERTS) + db_int(tally, 0, N_UPDATES);
    int64_t surviving = db_int(tally, 0, N_SURVIVING);
    bool left = db_int(tally, 0, N_LEAVERS) > 0;
    bool vanished = comparison->finds_vanished && surviving < step_rows(comparison->earlier);
    comparison->differs = upserts > 0 || left || vanished;
    if (!comparison->differs)
        return true;
    bool deletes = left || (vanished && comparison_deletes(comparison, surviving));
    if (comparison->steps != NULL &&
        ((deletes && !stage_deletes(redshift_db(source), comparison, err)) ||
         !stage_upserts(source, comparison, tally, err)))
        return false;
    g_autofree char *kept = select_kept(comparison);
    comparison->later->null_marker = g_strdup(staging_null_marker(comparison->area));
    return redshift_unload_query(source, kept, comparison->store, comparison->folder,
                                 comparison->later, err);
}

bool redshift_compare(Source *source, Comparison *comparison, Error *err)
{
    Db *db = redshift_db(source);
    if (!verify_earlier(comparison, err) || !create_tables(db, comparison, err) ||
        !load_earlier(source, comparison, err))
        return false;
    g_autoptr(PGresult) tally = db_query(db, tally_sql, err);
    return tally != NULL && act_on_tally(source, comparison, tally, err) &&
           db_execute(db, "DROP TABLE " EARLIER, err) && db_execute(db, "DROP TABLE " LATER, err);
}
