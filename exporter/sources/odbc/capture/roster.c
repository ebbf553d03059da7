#include "exporter/sources/odbc/capture/roster.h"

#include "common/base/log.h"
#include "common/batch/batch.h"
#include "common/report/report.h"

#define CAPTURE_FORMAT 1

static void tracked_free(void *data)
{
    Tracked *table = data;
    plan_unref(table->plan);
    errand_free(table->repair);
    g_free(table->instance);
    g_free(table);
}

bool roster_init(Roster *roster, const Export *export, Error *err)
{
    *roster =
        (Roster){.tables = g_ptr_array_new_with_free_func(tracked_free),
                 .stored = cJSON_Duplicate(json_get(export->origin->state, CAPTURE_SECTION), true)};
    return roster->stored == NULL || format_is_known(roster->stored, CAPTURE_FORMAT, err) ||
           error_context(err, "cannot read the state of change capture");
}

void roster_clear(Roster *roster)
{
    g_ptr_array_unref(roster->tables);
    cJSON_Delete(roster->stored);
}

static void print_plan(const TablePlan *plan, char print[SHA256_HEX_SIZE])
{
    g_autoptr(cJSON) shape = shape_to_json(plan->shape);
    g_autofree char *shape_text = json_print(shape);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s", plan->definition, plan->source_label, shape_text);
    for (size_t i = 0; i < plan->shape->column_count; i++) {
        const SourceColumn *column = &plan->table->columns[plan->columns[i]];
        g_string_append_printf(text, " %d %s", column->number, column->declared);
    }
    sha256_hex(text->str, text->len, print);
}

void roster_fail(Roster *roster, Tracked *table, const Error *problem)
{
    log_failure(LOG_ERROR, problem);
    report_table(table->plan->label, TABLE_FAILED, problem->message);
    table->failed = true;
    table->live = table->copying = false;
    if (problem->kind != ERROR_USAGE)
        roster->gravest = problem->kind;
}

/* Returns whether the table was live under another plan. */
static bool recall(const Roster *roster, Tracked *table)
{
    const cJSON *stored = json_get(json_get(roster->stored, "tables"), table->plan->label);
    table->live = g_strcmp0(json_string(stored, "print"), table->print) == 0;
    table->basis = (Basis){.round = json_int(stored, "round", 0),
                           .floor = log_place(json_string(stored, "floor"))};
    return stored != NULL && !table->live;
}

static bool track(Roster *roster, Tracked *table, Tracked *earlier, OdbcSource *odbc, Error *err)
{
    const TablePlan *plan = table->plan;
    if (plan->problem != NULL) {
        roster_fail(roster, table, plan->problem);
        return true;
    }
    if ((table->instance = instance_choose(odbc, plan->table, err)) == NULL) {
        /* It was vetted a moment ago. */
        err->kind = err->kind == ERROR_USAGE ? ERROR_TRANSIENT : err->kind;
        return error_context(err, "could not follow table %s", plan->source_label);
    }
    print_plan(plan, table->print);
    if (earlier != NULL && strcmp(earlier->print, table->print) == 0) {
        table->live = earlier->live;
        table->basis = earlier->basis;
        table->copying = earlier->copying;
        table->copy = earlier->copy;
        table->copy_basis = earlier->copy_basis;
        table->repair = g_steal_pointer(&earlier->repair);
        table->gathered_at = earlier->gathered_at;
    } else if (roster->planned ? earlier != NULL && earlier->live : recall(roster, table)) {
        log_info("table %s or its settings have changed, so it is copied again",
                 plan->source_label);
    }
    if (!table->copying)
        report_table(plan->label, table->live ? TABLE_CURRENT : TABLE_WAITING, NULL);
    return true;
}

bool roster_plan(Roster *roster, Export *export, OdbcSource *odbc, Error *err)
{
    g_autoptr(GPtrArray) plans = export_plan_tables(export, &odbc->source, err);
    if (plans == NULL)
        return false;
    g_autoptr(GPtrArray) earlier = roster->tables;
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < earlier->len; i++)
        g_hash_table_insert(by_label, ((Tracked *)earlier->pdata[i])->plan->label,
                            earlier->pdata[i]);
    roster->tables = g_ptr_array_new_with_free_func(tracked_free);
    roster->gravest = ERROR_USAGE;
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        if (plan->mode != MODE_CDC)
            continue;
        Tracked *table = g_new0(Tracked, 1);
        table->plan = plan_ref(plan);
        g_ptr_array_add(roster->tables, table);
        if (!track(roster, table, g_hash_table_lookup(by_label, plan->label), odbc, err))
            return false;
        g_hash_table_remove(by_label, plan->label);
    }
    roster->planned = true;
    GHashTableIter gone;
    g_hash_table_iter_init(&gone, by_label);
    for (void *label; g_hash_table_iter_next(&gone, &label, NULL);)
        report_table(label, TABLE_GONE, NULL);
    return true;
}

void roster_pack(Roster *roster, Parcel *parcel)
{
    g_autoptr(cJSON) section = cJSON_CreateObject();
    json_add_int(section, "format", CAPTURE_FORMAT);
    cJSON *tables = cJSON_AddObjectToObject(section, "tables");
    for (guint i = 0; i < roster->tables->len; i++) {
        const Tracked *table = roster->tables->pdata[i];
        if (!table->live)
            continue;
        cJSON *stored = cJSON_AddObjectToObject(tables, table->plan->label);
        json_add_string(stored, "print", table->print);
        json_add_int(stored, "round", table->basis.round);
        json_add_string(stored, "floor", table->basis.floor.hex);
    }
    if (roster->stored == NULL ? tables->child == NULL
                               : cJSON_Compare(section, roster->stored, true))
        return;
    parcel->section = CAPTURE_SECTION;
    parcel->state = cJSON_Duplicate(section, true);
    cJSON_Delete(roster->stored);
    roster->stored = g_steal_pointer(&section);
}
