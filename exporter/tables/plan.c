#include "exporter/tables/plan.h"

#include <string.h>

#define MASKED_TYPE "varchar(64)"

static bool lists_in_any_case(char *const *names, const char *name)
{
    for (; names != NULL && *names != NULL; names++)
        if (g_ascii_strcasecmp(*names, name) == 0)
            return true;
    return false;
}

Exposure rule_exposure(const TableRule *rule, const char *column)
{
    if (lists_in_any_case(rule->exclude_columns, column) ||
        (rule->columns != NULL && !lists_in_any_case(rule->columns, column)))
        return EXPOSURE_NONE;
    return lists_in_any_case(rule->mask_columns, column) ? EXPOSURE_MASKED : EXPOSURE_PLAIN;
}

Error *plan_refuse(TablePlan *plan)
{
    if (plan->problem == NULL)
        plan->problem = g_new0(Error, 1);
    return plan->problem;
}

/* The column of that spelling, or else the only one that differs from it in case alone. */
static const SourceColumn *find_column(const SourceTable *table, const char *name)
{
    const SourceColumn *found = source_table_column(table, name);
    size_t matches = 0;
    if (found != NULL)
        return found;
    for (size_t i = 0; i < table->column_count; i++)
        if (g_ascii_strcasecmp(table->columns[i].column.name, name) == 0) {
            found = &table->columns[i];
            matches++;
        }
    return matches == 1 ? found : NULL;
}

static int find_in_shape(const TablePlan *plan, const char *name)
{
    const SourceColumn *column = find_column(plan->table, name);
    return column == NULL ? -1 : shape_find(plan->shape, column->column.name);
}

static bool check_names(const SourceTable *table, const char *key, char *const *names, Error *err)
{
    for (; names != NULL && *names != NULL; names++)
        if (find_column(table, *names) == NULL) {
            error_set(err, ERROR_USAGE, "%s names \"%s\", which is not one of its columns", key,
                      *names);
            return error_hint(err, "Correct the name in this table's entry under tables. If the "
                                   "column was renamed, give its new name.");
        }
    return true;
}

static bool is_exported(const TablePlan *plan, const SourceColumn *column)
{
    return rule_exposure(&plan->table->rule, column->column.name) != EXPOSURE_NONE &&
           !(plan->mode == MODE_CDC && column->generated);
}

static bool add_column(TablePlan *plan, size_t index, Error *err)
{
    const SourceColumn *source = &plan->table->columns[index];
    const char *name = source->column.name;
    if (source->refusal != NULL) {
        error_set(err, ERROR_USAGE, "column \"%s\" %s", name, source->refusal);
        return error_hint(err, "Mend that, or leave the column out with exclude_columns.");
    }
    if (shape_find(plan->shape, name) >= 0) {
        error_set(err, ERROR_USAGE, "it has two columns named \"%s\"", name);
        return error_hint(err, "Rename one in the query, with AS.");
    }
    size_t place = plan->shape->column_count;
    plan->columns[place] = index;
    plan->masked[place] = rule_exposure(&plan->table->rule, name) == EXPOSURE_MASKED;
    plan->any_masked |= plan->masked[place];
    Column *column = shape_add_column(plan->shape, name, type_named(MASKED_TYPE));
    if (!plan->masked[place]) {
        char *own_name = column->name;
        *column = source->column;
        column->name = own_name;
        column->encoding = g_strdup(source->column.encoding);
    }
    return true;
}

static bool choose_columns(TablePlan *plan, Error *err)
{
    const SourceTable *table = plan->table;
    const TableRule *rule = &table->rule;
    if (!check_names(table, "columns", rule->columns, err) ||
        !check_names(table, "exclude_columns", rule->exclude_columns, err) ||
        !check_names(table, "mask_columns", rule->mask_columns, err) ||
        !check_names(table, "key", rule->key, err))
        return false;
    for (size_t i = 0; i < table->column_count; i++) {
        plan->any_hidden |= rule_exposure(rule, table->columns[i].column.name) != EXPOSURE_PLAIN;
        if (is_exported(plan, &table->columns[i]) && !add_column(plan, i, err))
            return false;
    }
    if (plan->shape->column_count > 0 && plan->shape->column_count <= SHAPE_MAX_COLUMNS)
        return true;
    error_set(err, ERROR_USAGE, "it has %zu columns to export, and a target table takes 1 to %d",
              plan->shape->column_count, SHAPE_MAX_COLUMNS);
    return error_hint(err, "Choose them with columns, or leave the table out with skip = true.");
}

/* In the log, a row is known by its replica identity, which need not be the primary key. */
static char *const *key_names(const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    if (table->rule.key != NULL)
        return table->rule.key;
    if (plan->mode != MODE_CDC)
        return table->key;
    for (guint i = 0; i < table->heaps->len; i++)
        if (g_array_index(table->heaps, Heap, i).identity_columns != NULL)
            return g_array_index(table->heaps, Heap, i).identity_columns;
    return table->key_deferrable ? NULL : table->key;
}

static bool choose_key(TablePlan *plan, Error *err)
{
    Shape *shape = plan->shape;
    for (char *const *name = key_names(plan); name != NULL && *name != NULL; name++) {
        int column = find_in_shape(plan, *name);
        if (column < 0) {
            shape->key_count = 0;
            break;
        }
        if (!shape_is_key(shape, (size_t)column))
            shape->key[shape->key_count++] = (size_t)column;
    }
    if (shape->key_count > 0 || shape->keep == KEEP_CURRENT)
        return true;
    error_set(err, ERROR_USAGE, "keep needs a key among the exported columns, and it has none");
    return error_hint(err, "Name the columns that tell its rows apart, as in key = [\"id\"];");
}

/* `*own` gets the column's own spelling. */
static bool resolve(const TablePlan *plan, const char *key, const char *name, char **own,
                    Error *err)
{
    int column = find_in_shape(plan, name);
    if (column < 0) {
        error_set(err, ERROR_USAGE, "%s names \"%s\", which is not an exported column", key, name);
        return error_hint(err, "Correct the name in this table's entry under tables.");
    }
    *own = g_strdup(plan->shape->columns[column].name);
    return true;
}

static bool override_types(TablePlan *plan, Error *err)
{
    for (char *const *pair = plan->table->rule.types; pair != NULL && *pair != NULL; pair += 2) {
        g_autofree char *name = NULL;
        if (!resolve(plan, "types", pair[0], &name, err))
            return false;
        Column *column = &plan->shape->columns[shape_find(plan->shape, name)];
        column->has_override = type_parse(pair[1], &column->override);
        if (!column->has_override)
            return error_set(err, ERROR_USAGE, "types gives column \"%s\" the unknown type \"%s\"",
                             name, pair[1]);
        column->override.in_bytes = true;
    }
    return true;
}

/* The source's own choices hold as far as their columns are exported. */
static bool choose_layout(TablePlan *plan, Error *err)
{
    const SourceTable *table = plan->table;
    const TableRule *rule = &table->rule;
    Shape *shape = plan->shape;
    Error ignored;
    shape->diststyle = rule->distkey != NULL ? DIST_KEY : table->diststyle;
    if (rule->distkey != NULL && !resolve(plan, "distkey", rule->distkey, &shape->distkey, err))
        return false;
    if (rule->distkey == NULL && table->distkey != NULL &&
        !resolve(plan, "distkey", table->distkey, &shape->distkey, &ignored))
        shape->diststyle = DIST_DEFAULT;

    char **sortkey = rule->sortkey != NULL ? rule->sortkey : table->sortkey;
    if (sortkey == NULL)
        return true;
    shape->interleaved = rule->sortkey == NULL && table->interleaved;
    shape->sortkey = g_new0(char *, g_strv_length(sortkey) + 1);
    for (char **own = shape->sortkey; *sortkey != NULL; sortkey++)
        if (resolve(plan, "sortkey", *sortkey, own, rule->sortkey != NULL ? err : &ignored))
            own++;
        else if (rule->sortkey != NULL)
            return false;
    return true;
}

static bool suits_cursor(const Config *config, Mode mode, const Type *type)
{
    switch (type->kind) {
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return true;
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_NUMERIC:
        return mode == MODE_VERSION;
    case TYPE_VARCHAR:
    case TYPE_TEXT:
        /* SQLite has no other way to hold a time. */
        return mode == MODE_TIMESTAMP && g_str_has_prefix(config->source.database.url, "odbc:");
    default:
        return false;
    }
}

static bool choose_cursor(const Config *config, TablePlan *plan, Error *err)
{
    Shape *shape = plan->shape;
    const char *name = plan->table->rule.cursor;
    if (plan->mode != MODE_TIMESTAMP && plan->mode != MODE_VERSION)
        return true;
    if (name == NULL) {
        error_set(err, ERROR_USAGE, "it has a cursor mode but no cursor");
        return error_hint(err, "Name the column that grows with each change, as in "
                               "cursor = \"updated_at\";");
    }
    if (!resolve(plan, "cursor", name, &shape->cursor, err))
        return false;
    int column = shape_find(shape, shape->cursor);
    if (plan->masked[column]) {
        error_set(err, ERROR_USAGE, "its cursor \"%s\" is in mask_columns", name);
        return error_hint(err, "A cursor's value is stored, so follow another column or set "
                               "mode = \"hash\".");
    }
    if (!suits_cursor(config, plan->mode, &shape->columns[column].type)) {
        error_set(err, ERROR_USAGE, "its cursor \"%s\" has the type %s", name,
                  plan->table->columns[plan->columns[column]].declared);
        return error_hint(err, "Mode \"timestamp\" follows a date or timestamp and \"version\" an "
                               "integer or decimal; \"hash\" needs no cursor.");
    }
    if (shape->key_count > 0)
        return true;
    error_set(err, ERROR_USAGE, "a cursor needs a key among the exported columns, and it has none");
    return error_hint(err, "Name the columns that tell its rows apart, as in key = [\"id\"]; or "
                           "set mode = \"full\".");
}

static void define(TablePlan *plan)
{
    const TableRule *rule = &plan->table->rule;
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_int(json, "keep", rule->keep);
    json_add_int(json, "operations", rule->operations);
    json_add_string(json, "query", rule->query);
    json_add_string(json, "where", rule->where);
    json_add_strings(json, "key", rule->key);
    json_add_strings(json, "columns", rule->columns);
    json_add_strings(json, "exclude", rule->exclude_columns);
    json_add_strings(json, "mask", rule->mask_columns);
    json_add_strings(json, "types", rule->types);
    g_autofree char *text = json_print(json);
    sha256_hex(text, strlen(text), plan->definition);
}

static bool fill_in(const Config *config, TablePlan *plan, Error *err)
{
    if (plan->table->problem != NULL) {
        *err = *plan->table->problem;
        return false;
    }
    return choose_columns(plan, err) && choose_key(plan, err) && override_types(plan, err) &&
           choose_layout(plan, err) && choose_cursor(config, plan, err);
}

TablePlan *plan_new(const Config *config, const SourceTable *table, Mode mode)
{
    const TableRule *rule = &table->rule;
    TablePlan *plan = g_atomic_rc_box_new0(TablePlan);
    plan->table = source_table_ref(table);
    plan->mode = mode;
    plan->mask_key = config->source.mask_key;
    plan->columns = g_new0(size_t, table->column_count);
    plan->masked = g_new0(bool, table->column_count);
    plan->shape =
        shape_new(rule->as_schema != NULL ? rule->as_schema : table->schema,
                  rule->as_name != NULL ? rule->as_name : table->name, table->column_count);
    plan->shape->schema_chosen = rule->as_schema != NULL;
    plan->shape->keep = rule->keep;
    plan->shape->operations = rule->operations;
    plan->label = shape_label(plan->shape);
    plan->source_label = table_label(table->schema, table->name);
    define(plan);
    Error problem;
    if (!fill_in(config, plan, &problem)) {
        *plan_refuse(plan) = problem;
        error_context(plan->problem, "cannot export table %s", plan->source_label);
    }
    return plan;
}

TablePlan *plan_ref(const TablePlan *plan)
{
    return g_atomic_rc_box_acquire((TablePlan *)plan);
}

static void plan_clear(void *data)
{
    TablePlan *plan = data;
    source_table_unref(plan->table);
    shape_unref(plan->shape);
    g_free(plan->label);
    g_free(plan->source_label);
    g_free(plan->problem);
    g_free(plan->columns);
    g_free(plan->masked);
}

void plan_unref(TablePlan *plan)
{
    if (plan != NULL)
        g_atomic_rc_box_release_full(plan, plan_clear);
}

Selection plan_selection(const TablePlan *plan)
{
    return (Selection){
        .table = plan->table, .columns = plan->columns, .column_count = plan->shape->column_count};
}
