#include "importer/apply/claim.h"

#include "importer/plan/alter.h"
#include "importer/plan/names.h"

#define ELSEWHERE "or send the table elsewhere with target.schema or `as`."

static char *stored_schema(const Target *target, const char *schema, bool chosen)
{
    const char *configured = target->config->target.schema;
    if (configured != NULL && !chosen)
        schema = configured;
    return target_fold(target, *schema == '\0' ? target->default_schema : schema);
}

Table *claim_locate(Target *target, const char *schema, const char *name, bool schema_chosen,
                    Error *err)
{
    g_autofree char *in = stored_schema(target, schema, schema_chosen);
    g_autofree char *as = target_fold(target, name);
    return names_check_table(target->engine, in, as, err) ? target_table(target, in, as, err)
                                                          : NULL;
}

void claim_expect(Books *books, const Step *step)
{
    Target *target = books->target;
    g_autofree char *in = stored_schema(target, step->shape->schema, step->shape->schema_chosen);
    g_autofree char *as = target_fold(target, step->shape->name);
    g_autofree char *side = step->copy == NULL ? NULL : books_side(books, step);
    target_expect(target, in, as);
    if (side != NULL)
        target_expect(target, OWN_SCHEMA, side);
}

static bool check_writable(const Target *target, const Table *table, Error *err)
{
    if (table->is_view) {
        error_set(err, ERROR_DECISION, "%s on the target is not a table", table->sql);
        return error_hint(err, "Rename it, " ELSEWHERE);
    }
    if (!table->cascades || target->may_skip_links)
        return true;
    error_set(err, ERROR_USAGE,
              "a foreign key on the target passes deletes from %s on to other rows", table->sql);
    return error_hint(err, "Drop it, or let this user set session_replication_role.");
}

/* A merge into any table but the one that has the earlier rows would leave a part for the whole. */
static bool check_continuity(const Step *step, const Claim *claim, Error *err)
{
    if (claim->entry->table == NULL || step->copy != NULL)
        return true;
    if (strcmp(claim->entry->table, claim->table->sql) == 0)
        error_set(err, ERROR_DECISION, "%s is gone from the target", claim->table->sql);
    else
        error_set(err, ERROR_DECISION, "it was loaded into %s, and would now go to %s",
                  claim->entry->table, claim->table->sql);
    return error_hint(err, RECOPY_HINT);
}

bool claim_examine(Books *books, const Step *step, Claim *claim, Error *err)
{
    Target *target = books->target;
    const Shape *shape = step->shape;
    *claim = (Claim){
        .table = claim_locate(target, shape->schema, shape->name, shape->schema_chosen, err),
        .entry = books_entry(books, shape->schema, shape->name)};
    const Table *table = claim->table;
    if (table == NULL || !check_writable(target, table, err))
        return false;
    claim->first = !table->exists || g_strcmp0(claim->entry->table, table->sql) != 0;
    claim->before.made = claim->first ? !table->exists : claim->entry->origin == ORIGIN_MADE;
    if (!claim->first) {
        claim->before.signature = claim->entry->signature;
        return true;
    }
    if (!check_continuity(step, claim, err) || !books_check_free(books, claim->entry, table, err) ||
        (table->exists && !target_has_rows(target, table, &claim->foreign_rows, err)))
        return false;
    if (!claim->foreign_rows || target->config->target.existing != EXISTING_REFUSE)
        return true;
    error_set(err, ERROR_DECISION, "%s on the target holds rows that this pipeline did not load",
              table->sql);
    return error_hint(err, "Set target.existing to \"replace\" to discard them or to \"adopt\" to "
                           "keep them, " ELSEWHERE);
}

bool claim_record(Books *books, Plan *plan, const Step *step, const Claim *claim, Error *err)
{
    Entry *entry = claim->entry;
    const char *signature = define_signature(plan, step->shape);
    if (!claim->first && entry->stale == NULL && g_strcmp0(signature, entry->signature) == 0)
        return true;
    if (claim->first) {
        bool adopted = books->target->config->target.existing == EXISTING_ADOPT;
        entry->origin = claim->before.made ? ORIGIN_MADE : adopted ? ORIGIN_ADOPTED : ORIGIN_GIVEN;
        g_free(entry->table);
        entry->table = g_strdup(claim->table->sql);
    }
    g_free(entry->signature);
    entry->signature = g_strdup(signature);
    g_clear_pointer(&entry->stale, g_free);
    return books_save(books, entry, err);
}

/* What stands in the way of a rename keeps its rows, under another name. */
static bool move_aside(Target *target, Plan *plan, Table *table, Error *err)
{
    for (unsigned n = 1;; n++) {
        Table *spare =
            target_table(target, table->schema, names_dropped(plan, table->name, n), err);
        if (spare == NULL)
            return false;
        if (!spare->exists) {
            plan_move(plan, table, spare, NULL);
            return true;
        }
    }
}

static bool make_room(Books *books, Plan *plan, const Entry *entry, Table *table, Error *err)
{
    Target *target = books->target;
    bool own = g_strcmp0(entry->table, table->sql) == 0;
    if (!own && !books_check_free(books, entry, table, err))
        return false;
    if (!table->exists)
        return target_need_schema(target, table->schema, err);
    if (!own && (table->is_view || target->config->target.existing != EXISTING_REPLACE)) {
        error_set(err, ERROR_DECISION, "it was renamed, and the target already has a %s",
                  table->sql);
        return error_hint(err, "Rename or drop that table, or set target.existing = \"replace\" to "
                               "have it moved aside.");
    }
    return move_aside(target, plan, table, err);
}

bool claim_rename(Books *books, Plan *plan, const Step *step, Error *err)
{
    Target *target = books->target;
    const Shape *shape = step->shape;
    Entry *old = books_entry(books, step->old_schema, step->old_name);
    Entry *entry = books_entry(books, shape->schema, shape->name);
    if (old->table == NULL || old == entry)
        return true;
    Table *from = claim_locate(target, step->old_schema, step->old_name, shape->schema_chosen, err);
    Table *to = from == NULL
                    ? NULL
                    : claim_locate(target, shape->schema, shape->name, shape->schema_chosen, err);
    if (to == NULL)
        return false;
    if (!from->exists || strcmp(from->sql, old->table) != 0) {
        error_set(err, ERROR_DECISION, "it was renamed, and %s is gone from the target",
                  old->table);
        return error_hint(err, RECOPY_HINT);
    }
    if (from != to) {
        if (!make_room(books, plan, entry, to, err))
            return false;
        plan_move(plan, from, to, shape);
    }
    if (!books_strike(books, entry, err))
        return false;
    entry->table = g_strdup(to->sql);
    entry->origin = old->origin;
    entry->signature = g_strdup(old->signature);
    return books_strike(books, old, err) && books_save(books, entry, err);
}
