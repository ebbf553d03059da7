/* `status`: what the store says of both sides, and whether that is within limits. */
#include "common/cli/cli.h"
#include "common/db/db.h"
#include "common/report/survey.h"

#include <stdio.h>

static gboolean as_json;
static char *max_lag_text;
static char *max_wal_text;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print JSON", NULL},
    {"max-lag", 0, 0, G_OPTION_ARG_STRING, &max_lag_text,
     "Fail if a target or a stale table is further behind, such as 30m", "TIME"},
    {"max-wal", 0, 0, G_OPTION_ARG_STRING, &max_wal_text,
     "Fail if the slot holds more log on the source, such as 10GB", "SIZE"},
    {0},
};

static bool check_lag(const Survey *survey, const Program *program, int64_t limit, Error *err)
{
    if (program->lag == STATUS_UNKNOWN)
        return error_set(err, ERROR_FAILED, "the lag is unknown, as the exporter has never run");
    g_autofree char *lag = format_duration(program->lag);
    if (program->lag > limit)
        return error_set(err, ERROR_FAILED, "the %s (%s) has a lag of %s, over the limit of %s",
                         program->title, program->state, lag, max_lag_text);
    g_autoptr(GPtrArray) tables = program->status != NULL ? status_tables(program->status) : NULL;
    for (guint i = 0; tables != NULL && i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        if ((table->status == TABLE_STALE || table->status == TABLE_FAILED) &&
            survey->now - table->since > limit)
            return error_set(err, ERROR_FAILED, "table %s has been stale for longer than %s",
                             table->label, max_lag_text);
    }
    return true;
}

/* A slot grows fastest when no exporter is there to report on it. */
static bool measure_slot(const Config *config, int64_t *bytes, Error *err)
{
    g_autoptr(Db) db = db_connect(&config->source.database, "source", DB_ORDINARY, err);
    if (db == NULL)
        return false;
    g_autofree char *own = g_strconcat("redferry_", config->pipeline, NULL);
    const char *slot = config->source.slot != NULL ? config->source.slot : own;
    g_autoptr(PGresult) result = db_query_with(
        db,
        "SELECT coalesce(max(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() "
        "ELSE pg_current_wal_lsn() END - restart_lsn), 0)::bigint "
        "FROM pg_catalog.pg_replication_slots WHERE slot_name = $1",
        &slot, 1, err);
    if (result != NULL)
        *bytes = db_int(result, 0, 0);
    return result != NULL;
}

static bool check_wal(const Invocation *call, const Program *exporter, int64_t limit, Error *err)
{
    if (exporter->status == NULL)
        return error_set(err, ERROR_FAILED,
                         "the retained WAL is unknown, as the exporter has never run");
    int64_t *bytes = &exporter->status->gauges[GAUGE_RETAINED_WAL];
    if (*bytes != STATUS_UNKNOWN && !exporter->alive) {
        if (call->side == SIDE_EXPORT && !measure_slot(call->config, bytes, err))
            return error_context(err, "the retained WAL is unknown");
        if (call->side == SIDE_IMPORT && exporter->status->state != RUN_STOPPED)
            return error_set(err, ERROR_FAILED,
                             "the retained WAL is unknown, as the exporter is %s", exporter->state);
    }
    g_autofree char *size = format_size(*bytes);
    return *bytes <= limit ||
           error_set(err, ERROR_FAILED, "the slot retains %s of WAL, over the limit of %s", size,
                     max_wal_text);
}

static void print_survey(const Config *config, const Survey *survey, const Error *problem)
{
    if (!as_json) {
        g_autoptr(GString) out = g_string_new(NULL);
        survey_print(survey, out);
        printf("pipeline %s\n\n%s", config->pipeline, out->str);
        return;
    }
    g_autoptr(cJSON) json = survey_to_json(survey);
    g_autofree char *message = NULL;
    status_set_text(&message, problem != NULL ? problem->message : NULL);
    json_add_string(json, "pipeline", config->pipeline);
    json_add_string(json, "problem", message);
    g_autofree char *text = json_print(json);
    puts(text);
}

static bool run(const Invocation *call, Error *err)
{
    int64_t max_lag = 0;
    int64_t max_wal = 0;
    if (!cli_duration("--max-lag", max_lag_text, &max_lag, err) ||
        !cli_size("--max-wal", max_wal_text, &max_wal, err))
        return false;
    g_autoptr(Survey) survey = survey_take(call->config, call->side, call->store, err);
    if (survey == NULL)
        return false;
    bool within = max_wal_text == NULL || check_wal(call, survey->programs->pdata[0], max_wal, err);
    for (guint i = 0; within && max_lag_text != NULL && i < survey->programs->len; i++)
        within = check_lag(survey, survey->programs->pdata[i], max_lag, err);
    print_survey(call->config, survey, within ? NULL : err);
    return within;
}

const Command status_command = {
    .name = "status",
    .summary = "Show position, lag, backlog, each table's state and the last error",
    .options = options,
    .run = run,
};
