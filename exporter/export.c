#include "exporter/export.h"

#include "exporter/tables/privacy.h"

static void refuse_twins(TablePlan *plan, const TablePlan *twin)
{
    error_set(plan_refuse(plan), ERROR_USAGE, "cannot export table %s: %s would also become %s",
              plan->source_label, twin->source_label, plan->label);
    error_hint(plan->problem, "Give one of them another name with as, or skip it.");
}

GPtrArray *export_plan(const Source *source, const GPtrArray *tables)
{
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_unref);
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < tables->len; i++) {
        const SourceTable *table = tables->pdata[i];
        bool has_no_log = table->is_view && table->rule.mode == MODE_DEFAULT;
        TablePlan *plan = plan_new(source->config, table,
                                   has_no_log ? MODE_FULL : source_mode(source, &table->rule));
        TablePlan *twin = g_hash_table_lookup(by_label, plan->label);
        if (twin != NULL) {
            refuse_twins(plan, twin);
            refuse_twins(twin, plan);
        }
        g_hash_table_insert(by_label, plan->label, plan);
        g_ptr_array_add(plans, plan);
    }
    return plans;
}

GPtrArray *export_plan_tables(Export *export, Source *source, Error *err)
{
    g_autoptr(GPtrArray) tables = source->ops->describe(source, err);
    if (tables == NULL)
        return NULL;
    GPtrArray *plans = export_plan(source, tables);
    privacy_guard(export->privacy, source, plans);
    return plans;
}

bool plans_have_mode(const GPtrArray *plans, Mode mode)
{
    for (guint i = 0; i < plans->len; i++)
        if (((const TablePlan *)plans->pdata[i])->mode == mode)
            return true;
    return false;
}
