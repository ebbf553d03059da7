#include "exporter/verify/warehouse.h"

#include "common/checksum/form.h"
#include "common/checksum/sum_sql.h"
#include "common/db/quote.h"
#include "exporter/sources/redshift/redshift.h"

typedef struct {
    StoredRows rows;
    GPtrArray *names;
    GString *odd; /* a CASE that is 1 for the rows that a target may not store as they are */
} Survey;

static void survey_clear(Survey *survey)
{
    g_free(survey->rows.columns);
    g_clear_pointer(&survey->names, g_ptr_array_unref);
    if (survey->odd != NULL)
        g_string_free(survey->odd, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

static void append_odd_test(GString *sql, TypeKind kind, const char *name)
{
    if (kind == TYPE_REAL || kind == TYPE_DOUBLE)
        g_string_append_printf(sql,
                               " WHEN NOT (%s = 0 OR ABS(%s) BETWEEN CAST('1e-37' AS FLOAT8)"
                               " AND CAST('1e38' AS FLOAT8)) THEN 1",
                               name, name);
    else if (kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ)
        g_string_append_printf(sql, " WHEN %s NOT BETWEEN '1001-01-01' AND '9999-12-31' THEN 1",
                               name);
    else if (kind == TYPE_BINARY)
        g_string_append_printf(sql, " WHEN OCTET_LENGTH(%s) > %d THEN 1", name, CHUNK_BYTES);
}

/* False if a column that counts is changed on its way, or is spelt otherwise by PostgreSQL. */
static bool survey_columns(const Source *source, const TablePlan *plan, bool for_bucket,
                           Survey *survey)
{
    const Shape *shape = plan->shape;
    if (source->kind != SOURCE_REDSHIFT)
        return false;
    *survey = (Survey){{ENGINE_REDSHIFT, shape, g_new0(StoredColumn, shape->column_count)},
                       g_ptr_array_new_with_free_func(g_free),
                       g_string_new("CASE WHEN 1 = 0 THEN 1")};
    for (size_t i = 0; i < shape->column_count; i++) {
        const Column *column = &plan->table->columns[plan->columns[i]].column;
        if (for_bucket && !form_picks_bucket(shape, i))
            continue;
        if (plan->masked[i] || shape->columns[i].has_override || column->type.kind >= TYPE_JSON)
            return false;
        char *name = sql_name(column->name);
        g_ptr_array_add(survey->names, name);
        survey->rows.columns[i] = (StoredColumn){.sql = name, .type = column->type};
        append_odd_test(survey->odd, column->type.kind, name);
    }
    g_string_append(survey->odd, " ELSE 0 END");
    return true;
}

bool warehouse_sum(Source *source, const TablePlan *plan, Summer *summer, size_t bucket_count,
                   char **rest, Error *err)
{
    g_auto(Survey) survey = {0};
    if (!survey_columns(source, plan, false, &survey))
        return true;
    g_autofree char *ordinary = g_strconcat(survey.odd->str, " = 0", NULL);
    Selection selection = plan_selection(plan);
    selection.condition = ordinary;
    g_autoptr(GString) from = g_string_new(NULL);
    redshift_append_from(from, &selection);
    g_autofree Bucket *buckets =
        stored_sum(redshift_db(source), &survey.rows, from->str, bucket_count, err);
    if (buckets == NULL)
        return false;
    summer_add_buckets(summer, buckets);
    *rest = g_strconcat(survey.odd->str, " = 1", NULL);
    return true;
}

char *warehouse_narrow(const Source *source, const TablePlan *plan, const Scope *scope)
{
    g_auto(Survey) survey = {0};
    if (!survey_columns(source, plan, true, &survey))
        return NULL;
    g_autofree char *in_scope = stored_in_scope(&survey.rows, scope);
    return g_strdup_printf("%s = 1 OR %s", survey.odd->str, in_scope);
}
