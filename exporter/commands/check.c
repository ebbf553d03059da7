/* `check`: lists every problem that a run would meet on this side, and changes nothing. */
#include "exporter/commands/commands.h"

#include "exporter/follow/follower.h"
#include "exporter/follow/inspect.h"
#include "exporter/modes/check.h"
#include "exporter/publish/rounds.h"
#include "exporter/sources/odbc/odbc.h"
#include "exporter/tables/privacy.h"
#include "exporter/tables/unfit_scan.h"

static gboolean scan;

static void add_finding(void *findings, const Error *problem)
{
    findings_add(findings, problem);
}

/* A table that before_sql makes cannot be there yet. */
static void note_finding(void *context G_GNUC_UNUSED, const Error *problem)
{
    findings_note("%s, unless source.before_sql makes it; check does not run that",
                  problem->message);
}

/* What only the pipeline's stored state can show. */
static void check_past(const Invocation *call, Source *source, const Origin *origin,
                       GPtrArray *plans, Findings *findings)
{
    Export export = {.config = call->config, .store = call->store, .origin = origin};
    export.rounds = rounds_new(&export);
    export.privacy = privacy_new(&export);
    privacy_guard(export.privacy, source, plans);
    Error gap;
    if (source->kind == SOURCE_ODBC && plans_have_mode(plans, MODE_CDC) &&
        !odbc_check_continuity(&export, source, &gap))
        findings_add(findings, &gap);
    privacy_free(export.privacy);
    rounds_free(export.rounds);
}

static bool check_tables(const Invocation *call, Source *source, const Origin *origin,
                         Findings *findings, Error *err)
{
    g_autoptr(GPtrArray) tables = source->ops->describe(source, err);
    if (tables == NULL)
        return false;
    g_autoptr(GPtrArray) plans = export_plan(source, tables);
    const cJSON *state = origin == NULL ? NULL : origin->state;
    bool has_hook = call->config->source.database.before_sql != NULL;
    cJSON_Delete(entries_check(source, plans, json_get(state, ENTRIES_SECTION),
                               has_hook ? note_finding : add_finding, findings));
    if (origin != NULL)
        check_past(call, source, origin, plans, findings);
    if (source->kind == SOURCE_POSTGRES && plans_have_mode(plans, MODE_CDC) &&
        !inspect_capture(source, call->store, plans, add_finding, findings, err))
        return false;
    modes_check(findings, source, call->store, plans);
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        if (plan->problem != NULL)
            findings_add(findings, plan->problem);
        else if (scan && !unfit_scan(source, plan, add_finding, findings, err))
            return false;
    }
    return true;
}

static bool run(const Invocation *call, Error *err)
{
    Findings findings = {0};
    findings_check_transport(&findings, call);
    Error problem;
    g_autoptr(Origin) origin = NULL;
    if (findings.problems == 0 &&
        (origin = origin_read(call->config, call->store, &problem)) == NULL)
        findings_add(&findings, &problem);
    g_autoptr(Source) source = source_open(call->config, &problem);
    if (source == NULL || !check_tables(call, source, origin, &findings, &problem))
        findings_add(&findings, &problem);
    return findings_conclude(&findings, err);
}

static const GOptionEntry options[] = {
    {"scan", 0, 0, G_OPTION_ARG_NONE, &scan,
     "Also read every row, for values that Redshift cannot hold", NULL},
    {0},
};

const Command check_command = {
    .name = "check",
    .summary = "List every problem that a run would meet, each with its fix",
    .options = options,
    .run = run,
};
