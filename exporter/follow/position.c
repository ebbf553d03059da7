#include "exporter/follow/position.h"

Lsn lsn_parse(const char *text)
{
    g_auto(GStrv) halves = g_strsplit(text == NULL ? "" : text, "/", 0);
    guint64 high = 0, low = 0;
    bool valid = g_strv_length(halves) == 2 &&
                 g_ascii_string_to_unsigned(halves[0], 16, 0, UINT32_MAX, &high, NULL) &&
                 g_ascii_string_to_unsigned(halves[1], 16, 0, UINT32_MAX, &low, NULL);
    return valid ? high << 32 | low : 0;
}

bool log_barrier(Db *db, Lsn *lsn, Error *err)
{
    g_autoptr(PGresult) result =
        db_query(db,
                 "BEGIN READ WRITE; SET LOCAL synchronous_commit = local;"
                 "SELECT pg_logical_emit_message(true, 'redferry', ''::text); COMMIT;"
                 "SELECT pg_current_wal_flush_lsn()",
                 err);
    if (result != NULL)
        *lsn = lsn_parse(db_text(result, 0, 0));
    return result != NULL;
}

void snapshot_clear(Snapshot *snapshot)
{
    g_clear_pointer(&snapshot->running, g_array_unref);
    *snapshot = (Snapshot){0};
}

void snapshot_parse(Snapshot *snapshot, const char *text)
{
    snapshot_clear(snapshot);
    char *at = NULL;
    snapshot->xmin = g_ascii_strtoull(text, &at, 10);
    snapshot->xmax = g_ascii_strtoull(at + 1, &at, 10);
    snapshot->running = g_array_new(false, false, sizeof(uint32_t));
    while (at[0] != '\0' && at[1] != '\0') {
        uint32_t xid = (uint32_t)g_ascii_strtoull(at + 1, &at, 10);
        g_array_append_val(snapshot->running, xid);
    }
}

void snapshot_copy(Snapshot *to, const Snapshot *from)
{
    snapshot_clear(to);
    *to = *from;
    g_array_ref(to->running);
}

/* The log has only the low half of an id, but a slot keeps ids from wrapping around. */
bool snapshot_sees(const Snapshot *snapshot, uint32_t xid)
{
    if (snapshot->running == NULL || (int32_t)(xid - (uint32_t)snapshot->xmax) >= 0)
        return false;
    if ((int32_t)(xid - (uint32_t)snapshot->xmin) < 0)
        return true;
    for (guint i = 0; i < snapshot->running->len; i++)
        if (g_array_index(snapshot->running, uint32_t, i) == xid)
            return false;
    return true;
}
