#include "importer/plan/define.h"

#include "common/base/clock.h"
#include "importer/plan/alter.h"
#include "importer/plan/create.h"
#include "importer/plan/names.h"
#include "importer/plan/phrases.h"
#include "importer/targets/exact.h"

#define TOKEN_DIGITS 8

static const char *token(Plan *plan, const char *text)
{
    char hash[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), hash);
    return plan_text(plan, "%.*s", TOKEN_DIGITS, hash);
}

/* " name:type". Without a type, it finds the column whatever its type was. */
static const char *column_token(Plan *plan, const char *name, const char *type_name)
{
    return plan_text(plan, " %s:%s", token(plan, plan_fold(plan, name)),
                     type_name == NULL ? "" : token(plan, type_name));
}

static const char *wanted_type(Plan *plan, const Column *column)
{
    return plan_own(plan, exact_type_name(plan->engine, column));
}

static const char *identity_token(Plan *plan, const Shape *shape)
{
    List key = {.separator = ","};
    list_add(&key, "key");
    for (size_t i = 0; i < shape->key_count; i++)
        list_add(&key, "%s", plan_quote(plan, shape->columns[shape->key[i]].name));
    return plan_text(plan, "%d%s", shape->keep, token(plan, list_end(plan, &key)));
}

const char *define_signature(Plan *plan, const Shape *shape)
{
    List list = {.separator = ""};
    list_add(&list, "%s", identity_token(plan, shape));
    for (size_t i = 0; i < shape->column_count; i++) {
        const Column *column = &shape->columns[i];
        list_add(&list, "%s", column_token(plan, column->name, wanted_type(plan, column)));
    }
    return list_end(plan, &list);
}

bool define_key_changed(Plan *plan, const Shape *shape, Precedent before)
{
    return before.signature != NULL &&
           !g_str_has_prefix(before.signature, identity_token(plan, shape));
}

static bool had_column(Plan *plan, Precedent before, const char *name, const char *type_name)
{
    return before.signature != NULL &&
           strstr(before.signature, column_token(plan, name, type_name)) != NULL;
}

/*
 * A column keeps its type, which may be its user's choice, until the source's changes. Then it gets
 * one that holds both old values and new, unless the old ones are on their way out.
 */
static Redefinition choose_type(Plan *plan, const Column *column, const char *former_name,
                                TableColumn *actual, Precedent before, bool may_discard)
{
    Redefinition choice = {
        .column = actual, .type_name = actual->type_name, .not_null = actual->not_null};
    const char *name = wanted_type(plan, column);
    Type wanted = type_named(name);
    wanted.in_bytes = actual->type.in_bytes;
    const Type *has = &actual->type;
    if (before.signature == NULL || had_column(plan, before, former_name, name) ||
        actual->computed || (actual->known && type_widens(&wanted, has)))
        return choice;
    bool widens = actual->known && exact_holds(&wanted, has);
    if (widens || may_discard) {
        choice.type_name = name;
        choice.discards = !widens;
    } else if (!exact_holds(has, &wanted)) {
        bool numbers = has->kind == TYPE_NUMERIC && wanted.kind == TYPE_NUMERIC;
        Column roomy = {.type = type_named(numbers ? "numeric" : "text")};
        if (has->kind != TYPE_TEXT &&
            !(has->in_bytes && has->kind == TYPE_VARCHAR && has->size == REDSHIFT_MAX_STRING))
            choice.type_name = wanted_type(plan, &roomy);
    }
    return choice;
}

static const char *former_name(const Step *step, const char *name)
{
    for (guint i = 0; i < step->column_changes->len; i++) {
        const ColumnChange *change = step->column_changes->pdata[i];
        if (change->from != NULL && strcmp(change->to, name) == 0)
            return change->from;
    }
    return name;
}

/* A column that the source dropped stays, under another name if its own is needed. */
static void vacate(Plan *plan, Table *table, const char *name)
{
    TableColumn *leftover = table_column(table, name);
    for (unsigned n = 1; leftover != NULL; n++) {
        const char *spare = names_dropped(plan, name, n);
        if (table_column(table, spare) == NULL) {
            plan_rename_column(plan, table, leftover, spare);
            return;
        }
    }
}

static void rename_columns(Plan *plan, Table *table, const Step *step)
{
    guint count = step->column_changes->len;
    g_autofree TableColumn **moving = g_new0(TableColumn *, count + 1);
    /* Names may have been swapped, so all are freed before any is taken. */
    for (guint i = 0; i < count; i++) {
        const ColumnChange *change = step->column_changes->pdata[i];
        if (change->from != NULL &&
            strcmp(plan_fold(plan, change->from), plan_fold(plan, change->to)) != 0)
            moving[i] = table_column(table, plan_fold(plan, change->from));
        if (moving[i] != NULL && count > 1)
            plan_rename_column(plan, table, moving[i], plan_text(plan, "_redferry_%u", i));
    }
    for (guint i = 0; i < count; i++) {
        if (moving[i] == NULL)
            continue;
        const char *to =
            plan_fold(plan, ((const ColumnChange *)step->column_changes->pdata[i])->to);
        vacate(plan, table, to);
        plan_rename_column(plan, table, moving[i], to);
    }
}

static bool add_announced_columns(Plan *plan, Table *table, const Step *step, Precedent before,
                                  Error *err)
{
    for (guint i = 0; i < step->column_changes->len; i++) {
        const ColumnChange *change = step->column_changes->pdata[i];
        if (change->from != NULL)
            continue;
        const char *name = plan_fold(plan, change->to);
        const Column *column = &step->shape->columns[shape_find(step->shape, change->to)];
        if (before.made)
            vacate(plan, table, name);
        if (!plan_add_column(plan, table, name, wanted_type(plan, column), change->value, err))
            return false;
    }
    return true;
}

/* Leaves it to plan_bind to complain of a column that its user left out or dropped. */
static bool add_other_columns(Plan *plan, Table *table, const Step *step, Precedent before,
                              Error *err)
{
    const Shape *shape = step->shape;
    for (size_t i = 0; before.signature != NULL && i < shape->column_count; i++) {
        const Column *column = &shape->columns[i];
        const char *name = plan_fold(plan, column->name);
        if (table_column(table, name) == NULL &&
            (step->copy != NULL || !had_column(plan, before, column->name, NULL)) &&
            !plan_add_column(plan, table, name, wanted_type(plan, column), NULL, err))
            return false;
    }
    char since[TIME_TEXT_SIZE];
    clock_format(step->at, since);
    for (const char *const *mark = create_marks(shape->keep); *mark != NULL; mark++)
        if (table_column(table, *mark) == NULL &&
            !plan_add_column(plan, table, *mark, "timestamptz",
                             strcmp(*mark, VALID_FROM) == 0 ? since : NULL, err))
            return false;
    return true;
}

static bool redefine_columns(Plan *plan, Table *table, const Step *step, Precedent before,
                             Error *err)
{
    const Shape *shape = step->shape;
    bool may_discard = step->copy != NULL && shape_is_mirror(shape);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < shape->column_count; i++) {
        TableColumn *actual = table_column(table, plan_fold(plan, shape->columns[i].name));
        if (actual == NULL)
            return true;
        g_hash_table_insert(places, actual, &shape->columns[i]);
    }
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Redefinition));
    bool empties = false;
    for (guint i = 0; i < table->columns->len; i++) {
        TableColumn *actual = table->columns->pdata[i];
        const Column *column = g_hash_table_lookup(places, actual);
        Redefinition change = {
            .column = actual, .type_name = actual->type_name, .not_null = actual->not_null};
        if (column != NULL)
            change = choose_type(plan, column, former_name(step, column->name), actual, before,
                                 may_discard);
        if (column != NULL && before.made)
            change.not_null &=
                column->not_null || shape_is_key(shape, (size_t)(column - shape->columns));
        else if (column == NULL && (before.made || had_column(plan, before, actual->name, NULL)))
            change.not_null &= actual->has_default;
        empties |= change.discards;
        if (change.not_null != actual->not_null || strcmp(change.type_name, actual->type_name) != 0)
            g_array_append_val(changes, change);
    }
    if (empties)
        plan_add(plan, "DELETE FROM %s", table->sql);
    return plan_redefine(plan, table, shape, changes, before.made, err);
}

static bool check_keep(const Shape *shape, Precedent before, Error *err)
{
    int kept = before.signature == NULL ? KEEP_CURRENT : *before.signature - '0';
    if (kept == KEEP_CURRENT || kept == (int)shape->keep)
        return true;
    error_set(err, ERROR_DECISION, "it holds %s, which its new `keep` would lose or misread",
              kept == KEEP_HISTORY ? "history" : "deleted rows");
    return error_hint(err, "Rename or drop the table on the target, and run again.");
}

bool plan_define(Plan *plan, Table *table, const Step *step, Precedent before, Error *err)
{
    if (!check_keep(step->shape, before, err))
        return false;
    if (step->copy != NULL && before.made && define_key_changed(plan, step->shape, before))
        plan_drop_key(plan, table);
    rename_columns(plan, table, step);
    return add_announced_columns(plan, table, step, before, err) &&
           add_other_columns(plan, table, step, before, err) &&
           redefine_columns(plan, table, step, before, err);
}

static bool refuse_side(const TableColumn *column, Error *err)
{
    error_set(err, ERROR_DECISION, "column \"%s\" changed on the target while it was being copied",
              column->name);
    return error_hint(err, "Run `redferry-import recover --yes` to copy the table again.");
}

/* Whether a cast keeps every value, when the table is no longer what the copy was begun for. */
static bool side_can_become(Plan *plan, const Column *column, const TableColumn *side,
                            const TableColumn *final)
{
    if (final->type.kind == TYPE_TEXT || exact_holds(&final->type, &side->type))
        return true;
    bool casts = side->type.kind == final->type.kind ||
                 (side->type.kind == TYPE_TEXT && final->type.kind != TYPE_BINARY);
    return casts && strcmp(final->type_name, wanted_type(plan, column)) == 0 &&
           !column->has_override && plan->engine == ENGINE_POSTGRES;
}

bool plan_define_side(Plan *plan, Table *side, const Table *table, const Shape *shape,
                      Precedent before, Error *err)
{
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Redefinition));
    for (size_t i = 0; i < shape->column_count; i++) {
        const Column *column = &shape->columns[i];
        const char *name = plan_fold(plan, column->name);
        TableColumn *actual = table_column(table, name);
        TableColumn final = {0};
        table_set_type(&final, plan->engine,
                       actual == NULL ? wanted_type(plan, column)
                                      : choose_type(plan, column, column->name, actual, before,
                                                    shape_is_mirror(shape))
                                            .type_name);
        Redefinition change = {.column = table_column(side, name),
                               .type_name = plan_own(plan, final.type_name)};
        if (!side->exists) {
            create_column(plan, side, shape, i, change.type_name);
        } else if (change.column != NULL && !type_equal(&change.column->type, &final.type)) {
            if (!side_can_become(plan, column, change.column, &final))
                return refuse_side(change.column, err);
            change.not_null = change.column->not_null;
            g_array_append_val(changes, change);
        }
    }
    if (!side->exists)
        plan_create(plan, side, shape, CREATE_SIDE);
    return plan_redefine(plan, side, shape, changes, true, err);
}
