/* Notices when a capture instance no longer has the changes that a table needs. */
#include "exporter/sources/odbc/capture/follow.h"

#include "common/base/log.h"
#include "exporter/publish/rounds.h"

/* Whether the table's instance still has every change after this place. */
static bool is_retained(const Follow *follow, const Tracked *table, const Basis *basis,
                        LogPlace after)
{
    const char *start = g_hash_table_lookup(follow->starts, table->instance);
    return start != NULL && (log_place_compare(log_place(start), log_place_after(after)) <= 0 ||
                             log_place_compare(log_place(start), basis->floor) <= 0);
}

static bool refresh_starts(Follow *follow, Error *err)
{
    g_clear_pointer(&follow->starts, g_hash_table_unref);
    return (follow->starts = instance_starts(follow->odbc, err)) != NULL;
}

static bool meet_gap(Follow *follow, Tracked *table, const char *cause, Error *err)
{
    const char *label = table->plan->source_label;
    table->live = false;
    if (table->copying || rounds_want_copy(follow->export->rounds, table->plan, table->basis.round))
        return true;
    if (follow->export->config->source.on_slot_lost == SLOT_LOST_RESYNC) {
        log_warning("there is a gap in the changes of table %s, so it is copied again", label);
        return true;
    }
    error_set(err, ERROR_DECISION, "cannot follow table %s: there is a gap in its changes", label);
    error_detail(err, "The pipeline stands at LSN 0x%s, and %s.", follow->position.hex, cause);
    return error_hint(err,
                      "To copy the table again, run: redferry-export resync %s. To copy every "
                      "table again, run: redferry-import recover --yes",
                      label);
}

bool capture_gaps_check(Follow *follow, bool knows_position, Error *err)
{
    if (!refresh_starts(follow, err))
        return false;
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        if (table->copying && !is_retained(follow, table, &table->copy_basis, follow->copy_start))
            table->copying = false;
        if (table->live && rounds_forbid_merge(follow->export->rounds, table->basis.round))
            table->live = false;
        if (!table->live)
            continue;
        const char *cause = NULL;
        if (!is_retained(follow, table, &table->basis, follow->position))
            cause = "its capture instance begins later: the cleanup job has removed changes, or "
                    "the instance was made anew";
        else if (!knows_position)
            cause = "the source has no such commit: it was restored, or is another database";
        if (cause != NULL && !meet_gap(follow, table, cause, err))
            return false;
    }
    return true;
}

bool capture_gaps_check_again(Follow *follow, Error *err)
{
    if (!refresh_starts(follow, err))
        return false;
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        const Tracked *table = follow->roster.tables->pdata[i];
        if ((table->live && !is_retained(follow, table, &table->basis, follow->position)) ||
            (table->copying && !is_retained(follow, table, &table->copy_basis, follow->copy_start)))
            return ask_for_new_session(err);
    }
    return true;
}
