/* A Survey as tables for people and as JSON for scripts. */
#include "common/base/clock.h"
#include "common/report/grid.h"
#include "common/report/survey.h"
#include "common/report/terminal.h"

#include <inttypes.h>
#include <string.h>

static char *format_age(const Survey *survey, int64_t time)
{
    g_autofree char *age = format_duration(MAX(survey->now - time, 0));
    return g_strconcat(age, " ago", NULL);
}

static char *describe_backlog(const Program *program, bool is_exporter)
{
    if (!is_exporter)
        return g_strdup_printf("%" PRId64 " batch%s", program->backlog,
                               program->backlog == 1 ? "" : "es");
    if (program->status == NULL || program->status->gauges[GAUGE_RETAINED_WAL] == STATUS_UNKNOWN)
        return g_strdup("-");
    g_autofree char *size = format_size(program->status->gauges[GAUGE_RETAINED_WAL]);
    return g_strconcat(size, " of WAL", NULL);
}

static void print_programs(const Survey *survey, GString *out)
{
    g_autoptr(GPtrArray) grid = grid_new();
    grid_add(grid, "program", "state", "batch", "position", "lag", "backlog", "reported", NULL);
    for (guint i = 0; i < survey->programs->len; i++) {
        const Program *program = survey->programs->pdata[i];
        const Status *status = program->status;
        g_autofree char *batch = g_strdup_printf("%" PRId64, status != NULL ? status->batch : 0);
        g_autofree char *lag = program->lag < 0 ? g_strdup("-") : format_duration(program->lag);
        g_autofree char *backlog = describe_backlog(program, i == 0);
        g_autofree char *age = status != NULL ? format_age(survey, status->written) : g_strdup("-");
        grid_add(grid, program->title, program->state, batch,
                 status != NULL && status->position != NULL ? status->position : "-", lag, backlog,
                 age, NULL);
    }
    grid_print(grid, out);
}

static char *describe_table(const Survey *survey, const TableReport *table)
{
    GString *text = g_string_new(table_status_names[table->status]);
    if (table->status == TABLE_COPYING && table->copied_rows > 0) {
        g_autofree char *rows = format_count(table->copied_rows);
        g_string_append_printf(text, ", %s rows", rows);
    }
    if (table->verified != 0) {
        g_autofree char *age = format_age(survey, table->verified);
        g_string_append_printf(text, ", %s %s", table->equal ? "verified" : "found to differ", age);
    }
    if (table->verified != 0 && !table->equal && table->verdict != NULL)
        g_string_append_printf(text, ": %s", table->verdict);
    if (table->note != NULL)
        g_string_append_printf(text, " (%s)", table->note);
    return g_string_free(text, false);
}

static void print_details(const Survey *survey, const Program *program, GString *out)
{
    const Status *status = program->status;
    g_autoptr(GPtrArray) tables = status_tables(status);
    g_autoptr(GPtrArray) grid = grid_new();
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        g_autofree char *state = describe_table(survey, table);
        grid_add(grid, "", table->label, state, NULL);
    }
    g_string_append_printf(out, "\n%s on %s\n", program->title,
                           status->host != NULL ? status->host : "an unknown host");
    grid_print(grid, out);
    if (status->counters[COUNT_SET_ASIDE] > 0)
        g_string_append_printf(out, "  values set aside: %" PRId64 "\n",
                               status->counters[COUNT_SET_ASIDE]);
    if (status->error != NULL) {
        g_autofree char *age = format_age(survey, status->error_time);
        g_string_append_printf(out, "  last error, %s: %s\n", age, status->error);
    }
    if (status->hint != NULL)
        g_string_append_printf(out, "  hint: %s\n", status->hint);
}

void survey_print(const Survey *survey, GString *out)
{
    print_programs(survey, out);
    for (guint i = 0; i < survey->programs->len; i++) {
        const Program *program = survey->programs->pdata[i];
        if (program->status != NULL)
            print_details(survey, program, out);
    }
}

static void add_lag(cJSON *json, int64_t lag)
{
    int64_t milliseconds = lag / MILLISECONDS;
    if (lag == STATUS_UNKNOWN)
        cJSON_AddNullToObject(json, "lag_seconds");
    else
        cJSON_AddNumberToObject(json, "lag_seconds", (double)milliseconds / 1000);
}

static cJSON *program_to_json(const Program *program)
{
    cJSON *json = program->status != NULL ? status_to_json(program->status) : cJSON_CreateObject();
    static const char *const replaced[] = {"format", "heartbeat", "state", "backlog"};
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(json, replaced[i]);
    json_add_string(json, "name", program->name);
    json_add_string(json, "state", program->state);
    add_lag(json, program->lag);
    return json;
}

cJSON *survey_to_json(const Survey *survey)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "exporter", program_to_json(survey->programs->pdata[0]));
    cJSON *importers = cJSON_AddArrayToObject(json, "importers");
    int64_t lag = STATUS_UNKNOWN;
    int64_t backlog = 0;
    for (guint i = 1; i < survey->programs->len; i++) {
        const Program *program = survey->programs->pdata[i];
        cJSON *importer = program_to_json(program);
        json_add_int(importer, "backlog", program->backlog);
        cJSON_AddItemToArray(importers, importer);
        lag = MAX(lag, program->lag);
        backlog = MAX(backlog, program->backlog);
    }
    add_lag(json, lag);
    json_add_int(json, "backlog", backlog);
    return json;
}
