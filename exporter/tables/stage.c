#include "exporter/tables/stage.h"

#include "common/report/report.h"
#include "exporter/tables/mask.h"
#include "exporter/verify/sieve.h"

#define ROWS_PER_REPORT 16384

typedef struct {
    Sink sink;
    Stager *stager;
    Masker *masker;
    Sieve *sieve;        /* may be NULL */
    const char *copying; /* the label to report progress under, if this is a copy */
    int64_t unreported;
} StepSink;

static bool count_row(StepSink *sink)
{
    if (++sink->unreported == ROWS_PER_REPORT && sink->copying != NULL) {
        report_copy_rows(sink->copying, sink->unreported);
        sink->unreported = 0;
    }
    return true;
}

static bool take_cells(Sink *base, const Cell *cells, Error *err)
{
    StepSink *sink = (StepSink *)base;
    const Cell *staged = masker_row(sink->masker, cells);
    return (sink->sieve != NULL && !sieve_passes(sink->sieve, staged)) ||
           (stager_write(sink->stager, staged, err) && count_row(sink));
}

static bool take_csv(Sink *base, const char *row, size_t size, Error *err)
{
    StepSink *sink = (StepSink *)base;
    return stager_write_csv(sink->stager, row, size, err) && count_row(sink);
}

bool stage_selection(Source *source, const TablePlan *plan, const Selection *selection,
                     Store *store, StagingArea *area, Step *step, Error *err)
{
    g_autoptr(Stager) stager = stager_new(area, step);
    g_autoptr(Masker) masker = masker_new(plan);
    g_autoptr(Sieve) sieve = sieve_new(plan->shape, step->scope);
    bool needs_cells = plan->any_masked || sieve != NULL;
    StepSink sink = {.sink = {take_cells, needs_cells ? NULL : take_csv, staging_null_marker(area)},
                     .stager = stager,
                     .masker = masker,
                     .sieve = sieve,
                     .copying = step->action == ACTION_GATHER ? plan->label : NULL};
    /* Masking in SQL would show the key to the source's logs. */
    bool unloads = source->ops->unload != NULL && !needs_cells && store_identity(store) != NULL;
    if (unloads
            ? !source->ops->unload(source, selection, store, area, step, err)
            : !source->ops->read(source, selection, &sink.sink, err) || !stager_finish(stager, err))
        return false;
    if (sink.copying != NULL)
        report_copy_rows(sink.copying, unloads ? step_rows(step) : sink.unreported);
    return true;
}
