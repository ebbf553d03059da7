/* Starts copies, on a connection of their own, and watches them. */
#include "exporter/sources/odbc/capture/follow.h"

#include "common/base/log.h"
#include "exporter/publish/rounds.h"
#include "exporter/sources/odbc/odbc.h"

/* A repair copies the whole table. */
bool capture_copies_needed(const Follow *follow, const Tracked *table)
{
    if (table->failed || table->copying)
        return false;
    g_autoptr(Errand) errand = verifier_errand(follow->export->verifier, table->plan);
    return !table->live || (errand != NULL && errand->scope != NULL) ||
           rounds_want_copy(follow->export->rounds, table->plan, table->basis.round);
}

Source *capture_open_snapshot(const Follow *follow, Error *err)
{
    g_autoptr(Source) source = odbc_source_open(follow->export->config, err);
    bool begun = source != NULL && source->ops->begin(source, err) &&
                 (!source->unsteady || ask_for_new_session(err));
    return begun ? g_steal_pointer(&source) : NULL;
}

bool capture_copies_ready(const Follow *follow, const Tracked *table)
{
    return table->copying && table->gathered_at != 0 &&
           follow->log.captured_until > table->gathered_at;
}

void capture_copies_end(Follow *follow)
{
    g_clear_pointer(&follow->copier, copier_free);
    g_clear_pointer(&follow->copy_source, source_free);
}

static void warn_of_computed_columns(const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (c->generated && rule_exposure(&table->rule, c->column.name) != EXPOSURE_NONE)
            log_warning("column \"%s\" of table %s is left out: it is computed, and SQL Server "
                        "does not capture its values",
                        c->column.name, plan->source_label);
}

static bool start_copies(Follow *follow, Error *err)
{
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        const char *start =
            table->failed ? NULL : g_hash_table_lookup(follow->starts, table->instance);
        if (start == NULL || !capture_copies_needed(follow, table))
            continue;
        warn_of_computed_columns(table->plan);
        table->copying = true;
        table->copy = plans->len;
        table->copy_basis = (Basis){rounds_current(follow->export->rounds), log_place(start)};
        table->gathered_at = 0;
        errand_free(table->repair);
        table->repair = verifier_errand(follow->export->verifier, table->plan);
        g_ptr_array_add(plans, table->plan);
    }
    if (plans->len == 0)
        return true;
    if ((follow->copy_source = capture_open_snapshot(follow, err)) == NULL)
        return false;
    follow->copy_start = follow->log.end;
    follow->copy_count = plans->len;
    follow->copier = copier_start(follow->export, follow->copy_source, plans);
    return true;
}

/* A statement that named a column which has just gone is no lasting failure. */
bool capture_catalog_changed(Follow *follow)
{
    Error ignored;
    g_autofree char *stamp = instance_catalog_stamp(follow->odbc, &ignored);
    return g_strcmp0(stamp, follow->stamp) != 0;
}

bool capture_copies_watch(Follow *follow, GPtrArray *gathered, Error *err)
{
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        if (!table->copying || table->gathered_at != 0)
            continue;
        CopyProgress progress = copier_progress(follow->copier, table->copy, err);
        if (progress == COPY_GATHERED)
            g_ptr_array_add(gathered, table);
        if (progress != COPY_FAILED)
            continue;
        if (err->kind == ERROR_TRANSIENT || err->kind == ERROR_STOPPED)
            return false;
        if (capture_catalog_changed(follow))
            table->copying = false;
        else
            roster_fail(&follow->roster, table, err);
    }
    return true;
}

bool capture_copies_tend(Follow *follow, Error *err)
{
    if (follow->copier == NULL)
        return start_copies(follow, err);
    g_autofree bool *wanted = g_new0(bool, follow->copy_count);
    bool any = false;
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        const Tracked *table = follow->roster.tables->pdata[i];
        if (table->copying)
            any = wanted[table->copy] = true;
    }
    for (size_t i = 0; i < follow->copy_count; i++)
        if (!wanted[i])
            copier_abandon(follow->copier, i);
    if (any || !copier_wait(follow->copier, 0))
        return true;
    capture_copies_end(follow);
    return start_copies(follow, err);
}
