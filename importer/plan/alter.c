#include "importer/plan/alter.h"

#include "importer/plan/create.h"
#include "importer/plan/phrases.h"
#include "importer/plan/views.h"
#include "importer/targets/exact.h"

#define INTERIM "_redferry_new"

bool plan_add_column(Plan *plan, Table *table, const char *name, const char *type_name,
                     const char *value, Error *err)
{
    TableColumn *column = table_column(table, name);
    bool is_new = column == NULL;
    if (is_new)
        column = table_add_column(table, plan->engine, name, type_name);
    Fit fit = value == NULL ? FIT : exact_fit(plan->engine, column, cell_of(value, strlen(value)));
    if (fit != FIT && fit != AWKWARD_EMPTY_BINARY) {
        error_set(err, ERROR_DECISION, "new column \"%s\" cannot hold its default: the value %s",
                  name, fit_reason(fit));
        return error_hint(err, "Run `redferry-import recover --yes` to copy the table again.");
    }
    const char *quoted = plan_quote(plan, name);
    const char *constant = phrase_value(plan, column, value);
    /* A default spares PostgreSQL a rewrite. Redshift could never take it off again. */
    bool by_default = is_new && value != NULL && plan->engine == ENGINE_POSTGRES;
    if (is_new)
        plan_add(plan, "ALTER TABLE %s ADD COLUMN %s %s%s", table->sql, quoted, type_name,
                 by_default ? plan_text(plan, " DEFAULT %s", constant) : "");
    if (by_default)
        plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", table->sql, quoted);
    else if (!column->computed && (value != NULL || (!is_new && !column->not_null)))
        plan_add(plan, "UPDATE %s SET %s = %s", table->sql, quoted, constant);
    table->redefined = true;
    return true;
}

void plan_rename_column(Plan *plan, Table *table, TableColumn *column, const char *name)
{
    plan_add(plan, "ALTER TABLE %s RENAME COLUMN %s TO %s", table->sql,
             plan_quote(plan, column->name), plan_quote(plan, name));
    table_rename_column(table, column, name);
    table->redefined = true;
}

/* The column's value in its new type, which holds it as it is or else is text. */
static const char *converted(Plan *plan, const Redefinition *change)
{
    const TableColumn *column = change->column;
    const char *cell = plan_quote(plan, column->name);
    if (strcmp(change->type_name, column->type_name) == 0)
        return cell;
    if (change->discards)
        return plan_text(plan, "NULL::%s", change->type_name);
    Type type;
    bool to_text = type_parse(change->type_name, &type) &&
                   (type.kind == TYPE_TEXT || type.kind == TYPE_VARCHAR);
    if (to_text && column->type.kind != TYPE_VARCHAR)
        return phrase_as_text(plan, column, cell);
    return plan_text(plan, "%s::%s", cell, change->type_name);
}

static void redefine_on_postgres(Plan *plan, const Table *table, const Redefinition *change)
{
    const char *name = plan_quote(plan, change->column->name);
    if (strcmp(change->type_name, change->column->type_name) != 0)
        plan_around_views(plan, table,
                          plan_text(plan, "ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s",
                                    table->sql, name, change->type_name, converted(plan, change)));
    if (change->column->not_null && !change->not_null)
        plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s DROP NOT NULL", table->sql, name);
}

/* A statement outside the transaction sees only what has been committed. */
static bool can_resize(const Table *table, const Redefinition *change)
{
    const TableColumn *column = change->column;
    Type type;
    return !table->redefined && !column->rigid && column->not_null == change->not_null &&
           column->type.kind == TYPE_VARCHAR && type_parse(change->type_name, &type) &&
           type.kind == TYPE_VARCHAR && type.size > column->type.size;
}

static void swap_column(Plan *plan, Table *table, const Redefinition *change)
{
    const char *name = plan_quote(plan, change->column->name);
    plan_add(plan, "ALTER TABLE %s ADD COLUMN " INTERIM " %s", table->sql, change->type_name);
    plan_add(plan, "UPDATE %s SET " INTERIM " = %s", table->sql, converted(plan, change));
    plan_add(plan, "ALTER TABLE %s DROP COLUMN %s", table->sql, name);
    plan_add(plan, "ALTER TABLE %s RENAME COLUMN " INTERIM " TO %s", table->sql, name);
    change->column->not_null = change->column->has_default = change->column->rigid = false;
}

/* `changes` may be NULL. */
static void rebuild(Plan *plan, Table *from, Table *to, const Shape *shape, const GArray *changes)
{
    List values = {.separator = ", "};
    for (guint i = 0; i < from->columns->len; i++) {
        TableColumn *old = from->columns->pdata[i];
        Redefinition change = {
            .column = old, .type_name = old->type_name, .not_null = old->not_null};
        for (guint j = 0; changes != NULL && j < changes->len; j++)
            if (g_array_index(changes, Redefinition, j).column == old)
                change = g_array_index(changes, Redefinition, j);
        table_add_column(to, plan->engine, old->name, change.type_name)->not_null = change.not_null;
        list_add(&values, "%s", converted(plan, &change));
    }
    plan_create(plan, to, shape, CREATE_TARGET);
    plan_add(plan, "INSERT INTO %s SELECT %s FROM %s", to->sql, list_end(plan, &values), from->sql);
    plan_copy_grants(plan, from, to);
    to->found_in = g_strdup(from->found_in);
    to->found_as = g_strdup(from->found_as);
    plan_add(plan, "DROP TABLE %s", from->sql);
    table_forget(from);
}

static bool rebuild_in_place(Plan *plan, Table *table, const Shape *shape, const GArray *changes)
{
    g_autoptr(Table) interim =
        table_new(table->schema, plan_text(plan, "redferry_new_%s", plan_own(plan, random_hex(6))));
    rebuild(plan, table, interim, shape, changes);
    plan_move(plan, interim, table, shape);
    return true;
}

static bool refuse_rebuild(const Redefinition *change, Error *err)
{
    error_set(err, ERROR_DECISION,
              "column \"%s\" must become %s%s, and Redshift cannot alter a key column",
              change->column->name, change->type_name, change->not_null ? "" : " NULL");
    return error_hint(err, "redferry did not make this table, so make it anew with that "
                           "definition, keeping its rows, and run again.");
}

bool plan_redefine(Plan *plan, Table *table, const Shape *shape, const GArray *changes,
                   bool may_rebuild, Error *err)
{
    bool redshift = plan->engine == ENGINE_REDSHIFT;
    for (guint i = 0; redshift && i < changes->len; i++) {
        const Redefinition *change = &g_array_index(changes, Redefinition, i);
        if (change->column->pinned && !can_resize(table, change))
            return may_rebuild ? rebuild_in_place(plan, table, shape, changes)
                               : refuse_rebuild(change, err);
    }
    for (guint i = 0; i < changes->len; i++) {
        const Redefinition *change = &g_array_index(changes, Redefinition, i);
        if (!redshift)
            redefine_on_postgres(plan, table, change);
        else if (can_resize(table, change))
            plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s TYPE %s", table->sql,
                     plan_quote(plan, change->column->name), change->type_name)
                ->outside = true;
        else
            swap_column(plan, table, change);
        table_set_type(change->column, plan->engine, change->type_name);
        change->column->not_null &= change->not_null;
    }
    table->redefined |= changes->len > 0;
    return true;
}

void plan_move(Plan *plan, Table *from, Table *to, const Shape *shape)
{
    const char *name = plan_quote(plan, to->name);
    const char *schema = plan_quote(plan, to->schema);
    if (strcmp(from->schema, to->schema) == 0) {
        plan_add(plan, "ALTER TABLE %s RENAME TO %s", from->sql, name);
    } else if (plan->engine == ENGINE_REDSHIFT) {
        rebuild(plan, from, to, shape, NULL);
        return;
    } else {
        /* Either name may be taken in the other schema. */
        const char *interim = plan_text(plan, "redferry_new_%s", plan_own(plan, random_hex(6)));
        plan_add(plan,
                 "ALTER TABLE %s RENAME TO %s; ALTER TABLE %s.%s SET SCHEMA %s; "
                 "ALTER TABLE %s.%s RENAME TO %s",
                 from->sql, interim, plan_quote(plan, from->schema), interim, schema, schema,
                 interim, name);
    }
    table_move(from, to);
}
