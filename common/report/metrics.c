#include "common/report/metrics.h"

#include "common/base/clock.h"

typedef struct {
    GString *out;
    const char *labels; /* that every sample has */
    const char *name;   /* of the metric being written */
} Page;

static void begin(Page *page, const char *name, const char *help)
{
    page->name = name;
    g_string_append_printf(page->out, "# HELP redferry_%s %s\n# TYPE redferry_%s %s\n", name, help,
                           name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* `label` and `text` are one more label, or NULL. */
static void sample(Page *page, const char *label, const char *text, double value)
{
    g_string_append_printf(page->out, "redferry_%s{%s", page->name, page->labels);
    if (label != NULL) {
        g_autoptr(GString) escaped = g_string_new(text);
        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        g_string_append_printf(page->out, ",%s=\"%s\"", label, escaped->str);
    }
    g_string_append_printf(page->out, "} %.15g\n", value);
}

static void single(Page *page, const char *name, int64_t value, const char *help)
{
    if (value == STATUS_UNKNOWN)
        return;
    begin(page, name, help);
    sample(page, NULL, NULL, (double)value);
}

static void print_tables(Page *page, const GPtrArray *tables)
{
    begin(page, "tables", "Tables in each state.");
    for (TableStatus state = 0; state < TABLE_GONE; state++) {
        unsigned count = 0;
        for (guint i = 0; i < tables->len; i++)
            count += ((TableReport *)tables->pdata[i])->status == state;
        sample(page, "state", table_status_names[state], count);
    }
    begin(page, "table_stale", "1 for each table that is stale or has failed.");
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        if (table->status == TABLE_STALE || table->status == TABLE_FAILED)
            sample(page, "table", table->label, 1);
    }
}

static void print_verifications(Page *page, const GPtrArray *tables)
{
    g_autoptr(GString) times = g_string_new(NULL);
    Page time_page = {.out = times, .labels = page->labels};
    begin(page, "verification_equal", "1 if the table's last verification found no difference.");
    begin(&time_page, "verification_timestamp_seconds", "When the table was last verified.");
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        if (table->verified == 0 || table->status == TABLE_GONE)
            continue;
        sample(page, "table", table->label, table->equal);
        sample(&time_page, "table", table->label, (double)table->verified / SECONDS);
    }
    g_string_append(page->out, times->str);
}

void metrics_print(GString *out, const Config *config, Side side, const Status *status)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    g_string_printf(labels, "pipeline=\"%s\",side=\"%s\"", config->pipeline,
                    side == SIDE_EXPORT ? "export" : "import");
    if (config->target.name != NULL)
        g_string_append_printf(labels, ",consumer=\"%s\"", config->target.name);
    Page page = {.out = out, .labels = labels->str};

    begin(&page, "build_info", "The program's version.");
    sample(&page, "version", REDFERRY_VERSION, 1);
    int64_t since = status->caught_up != 0 ? status->caught_up : status->started;
    begin(&page, "lag_seconds", "Age of the source state that this side has caught up with.");
    sample(&page, NULL, NULL, (double)MAX(g_get_real_time() - since, 0) / SECONDS);
    single(&page, "healthy", status->state == RUN_RUNNING, "0 while starting or retrying.");
    single(&page, "last_batch", MAX(status->batch, 0), "The newest batch published or applied.");
    single(&page, "batches_total", status->counters[COUNT_BATCHES], "Batches handled.");
    single(&page, "rows_total", status->counters[COUNT_ROWS], "Rows handled.");
    single(&page, "bytes_total", status->counters[COUNT_BYTES], "Bytes of data files handled.");
    single(&page, "retries_total", status->retries, "Operations tried again after a fault.");
    if (side == SIDE_EXPORT) {
        single(&page, "retained_wal_bytes", status->gauges[GAUGE_RETAINED_WAL],
               "Log that the slot holds on the source.");
        single(&page, "unread_wal_bytes", status->gauges[GAUGE_UNREAD_WAL],
               "Log that the exporter has yet to read.");
    } else {
        single(&page, "backlog_batches", MAX(status->gauges[GAUGE_BACKLOG], 0),
               "Batches published but not applied.");
        single(&page, "values_set_aside_total", status->counters[COUNT_SET_ASIDE],
               "Values loaded as NULL and kept in redferry.unfit_values.");
    }
    g_autoptr(GPtrArray) tables = status_tables(status);
    print_tables(&page, tables);
    print_verifications(&page, tables);
}
