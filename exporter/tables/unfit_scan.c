#include "exporter/tables/unfit_scan.h"

#include "common/batch/fit.h"
#include "exporter/tables/mask.h"

#include <inttypes.h>

#define KEY_SHOWN 100

typedef struct {
    Type type;
    int64_t count;
    Fit first;
    char *key; /* of the first such row */
} Tally;

typedef struct {
    Sink sink;
    const Shape *shape;
    Masker *masker;
    Tally *tallies;
} Scan;

static char *key_of(const Shape *shape, const Cell *cells)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < shape->key_count; i++) {
        Cell cell = cells[shape->key[i]];
        g_string_append_printf(text, "%s%s = %.*s", i == 0 ? " at " : ", ",
                               shape->columns[shape->key[i]].name, (int)MIN(cell.size, KEY_SHOWN),
                               cell.size == 0 ? "" : cell.data);
    }
    return g_string_free(text, false);
}

static bool take_row(Sink *sink, const Cell *plain, Error *err G_GNUC_UNUSED)
{
    Scan *scan = (Scan *)sink;
    const Cell *cells = masker_row(scan->masker, plain);
    for (size_t i = 0; i < scan->shape->column_count; i++) {
        Tally *tally = &scan->tallies[i];
        Fit fit = fit_value(&tally->type, cells[i]);
        if (fit >= UNFIT_TOO_LONG && tally->count++ == 0) {
            tally->first = fit;
            tally->key = key_of(scan->shape, cells);
        }
    }
    return true;
}

bool unfit_scan(Source *source, const TablePlan *plan, ProblemReport *report, void *context,
                Error *err)
{
    const Shape *shape = plan->shape;
    g_autoptr(Masker) masker = masker_new(plan);
    g_autofree Tally *tallies = g_new0(Tally, shape->column_count);
    for (size_t i = 0; i < shape->column_count; i++)
        tallies[i].type = type_on_redshift(column_target_type(&shape->columns[i]));
    Scan scan = {{.row = take_row}, shape, masker, tallies};
    Selection selection = plan_selection(plan);
    bool read = source->ops->begin(source, err) &&
                source->ops->read(source, &selection, &scan.sink, err) &&
                source->ops->end(source, err);
    for (size_t i = 0; i < shape->column_count; i++) {
        g_autofree char *key = tallies[i].key;
        if (tallies[i].count == 0)
            continue;
        Error problem;
        error_set(&problem, ERROR_DECISION,
                  "column \"%s\" of table %s is unfit for Redshift in %" PRId64 " of its rows",
                  shape->columns[i].name, plan->source_label, tallies[i].count);
        error_detail(&problem, "The first value%s %s.", key, fit_reason(tallies[i].first));
        error_hint(
            &problem,
            "Give the column a wider type with types, leave it out with exclude_columns, or set "
            "target.unfit = \"set_aside\". A PostgreSQL target needs none of these.");
        report(context, &problem);
    }
    return read || error_context(err, "could not scan table %s", plan->source_label);
}
