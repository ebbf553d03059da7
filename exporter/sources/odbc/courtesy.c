#include "exporter/sources/odbc/courtesy.h"

#include "common/base/clock.h"
#include "exporter/sources/odbc/connect.h"

#define PROBE_PERIOD (2 * SECONDS)

static bool give_way(Error *err)
{
    error_set(err, ERROR_TRANSIENT, "gave way to a statement that was waiting for the table");
    return error_hint(err, "The table is read again.");
}

static bool connect_probe(OdbcSource *odbc, Error *err)
{
    Courtesy *courtesy = &odbc->courtesy;
    if ((courtesy->link = odbc_connect(&odbc->source.config->source.database, err)) == NULL)
        return false;
    link_facts(courtesy->link)->wide = link_facts(odbc->link)->wide;
    return link_execute(courtesy->link, odbc->dialect->brief_wait_sql, err);
}

/* A probe that fails in any other way, such as for want of a connection, stops nothing. */
static bool someone_waits(OdbcSource *odbc)
{
    Courtesy *courtesy = &odbc->courtesy;
    Error err = {0};
    bool answered = courtesy->link != NULL || connect_probe(odbc, &err);
    GHashTableIter probes;
    g_hash_table_iter_init(&probes, courtesy->probes);
    for (void *sql; answered && g_hash_table_iter_next(&probes, &sql, NULL);)
        answered = link_execute(courtesy->link, sql, &err);
    if (!answered)
        g_clear_pointer(&courtesy->link, link_close);
    return !answered && g_str_has_suffix(err.code, odbc->dialect->waited_code);
}

bool courtesy_check(const Reading *reading, Error *err)
{
    OdbcSource *odbc = reading->odbc;
    Courtesy *courtesy = &odbc->courtesy;
    if (odbc->dialect->brief_wait_sql == NULL || courtesy->gave_way)
        return !courtesy->gave_way || give_way(err);
    int64_t now = g_get_monotonic_time();
    if (courtesy->probes == NULL) {
        courtesy->probes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        courtesy->due = now + PROBE_PERIOD;
    }
    GString *sql = g_string_new("SELECT 1");
    reading_append_from(reading, sql);
    g_hash_table_add(courtesy->probes, g_string_free(g_string_append(sql, " AND 1 = 0"), false));
    if (now < courtesy->due)
        return true;
    courtesy->gave_way = someone_waits(odbc);
    courtesy->due = g_get_monotonic_time() + PROBE_PERIOD;
    return !courtesy->gave_way || give_way(err);
}

void courtesy_after_read(OdbcSource *odbc)
{
    Courtesy *courtesy = &odbc->courtesy;
    Error ignored;
    if (courtesy->gave_way && !odbc->source.unsteady)
        link_execute(odbc->link, odbc->dialect->end[0], &ignored);
    if (courtesy->probes != NULL && !odbc->dialect->locks_until_commit)
        g_hash_table_remove_all(courtesy->probes);
}

void courtesy_reset(Courtesy *courtesy)
{
    link_close(courtesy->link);
    g_clear_pointer(&courtesy->probes, g_hash_table_unref);
    *courtesy = (Courtesy){0};
}
