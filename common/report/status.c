#include "common/report/status.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <string.h>

#define STATUS_FORMAT 1
#define GONE_SHOWN_FOR (7 * (24 * HOURS))
#define STATUS_MAX_BYTES ((size_t)32 << 20)

const char *const run_state_names[] = {"starting", "running", "retrying",
                                       "stopped",  "failed",  NULL};
const char *const table_status_names[] = {"waiting", "copying", "current", "stale",
                                          "failed",  "gone",    NULL};
static const char *const counter_names[STATUS_COUNTERS] = {"batches", "rows", "bytes", "set_aside"};
static const char *const gauge_names[STATUS_GAUGES] = {"retained_wal_bytes", "unread_wal_bytes",
                                                       "backlog"};

static void table_free(void *item)
{
    TableReport *table = item;
    g_free(table->label);
    g_free(table->note);
    g_free(table->verdict);
    g_free(table);
}

static int compare_labels(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return strcmp(a, b);
}

Status *status_new(void)
{
    Status *status = g_new0(Status, 1);
    status->tables = g_tree_new_full(compare_labels, NULL, NULL, table_free);
    for (size_t i = 0; i < STATUS_GAUGES; i++)
        status->gauges[i] = STATUS_UNKNOWN;
    return status;
}

void status_free(Status *status)
{
    if (status == NULL)
        return;
    g_tree_unref(status->tables);
    g_free(status->host);
    g_free(status->position);
    g_free(status->error);
    g_free(status->hint);
    g_free(status);
}

char *status_label(const char *label)
{
    char *valid = g_utf8_make_valid(label, -1);
    for (char *c = valid; *c != '\0'; c++)
        if (g_ascii_iscntrl(*c))
            *c = '?';
    return valid;
}

void status_mark_gone(TableReport *table, int64_t time, const char *note)
{
    if (table->status == TABLE_GONE)
        return;
    table->status = TABLE_GONE;
    table->since = table->updated = MAX(time, table->updated + 1);
    status_set_text(&table->note, note);
}

TableReport *status_table(Status *status, const char *label)
{
    g_autofree char *valid = status_label(label);
    TableReport *table = g_tree_lookup(status->tables, valid);
    if (table == NULL) {
        table = g_new0(TableReport, 1);
        table->label = g_steal_pointer(&valid);
        table->status = TABLE_CURRENT;
        g_tree_insert(status->tables, table->label, table);
    }
    return table;
}

GPtrArray *status_tables(const Status *status)
{
    GPtrArray *tables = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(status->tables); node != NULL;
         node = g_tree_node_next(node))
        g_ptr_array_add(tables, g_tree_node_value(node));
    return tables;
}

void status_set_text(char **field, const char *text)
{
    g_free(*field);
    *field = text == NULL || *text == '\0' ? NULL : log_printable(text);
}

static void merge_table(TableReport *table, const TableReport *other)
{
    if (other->updated > table->updated) {
        table->status = other->status;
        table->since = other->since;
        table->updated = other->updated;
        table->copied_rows = other->copied_rows;
        table->expected_rows = other->expected_rows;
        status_set_text(&table->note, other->note);
    } else if (other->status == table->status && other->status != TABLE_COPYING &&
               other->status != TABLE_CURRENT) {
        table->since = MIN(table->since, other->since);
    }
    if (other->verified > table->verified) {
        table->verified = other->verified;
        table->equal = other->equal;
        status_set_text(&table->verdict, other->verdict);
    }
}

void status_merge(Status *status, const Status *other)
{
    bool is_twin = other->started != status->started && other->written > status->started;
    if (status->batch == STATUS_UNKNOWN || (is_twin && other->batch > status->batch)) {
        status->batch = other->batch;
        status_set_text(&status->position, other->position);
    }
    status->caught_up = MAX(status->caught_up, other->caught_up);
    for (size_t i = 0; i < STATUS_GAUGES; i++)
        if (status->gauges[i] == STATUS_UNKNOWN)
            status->gauges[i] = other->gauges[i];
    g_autoptr(GPtrArray) tables = status_tables(other);
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        merge_table(status_table(status, table->label), table);
    }
}

void status_learn(Status *importer, const Status *exporter)
{
    if (importer->batch != STATUS_UNKNOWN && exporter->batch > importer->batch)
        importer->gauges[GAUGE_BACKLOG] = exporter->batch - importer->batch;
    if (exporter->batch != importer->batch)
        return;
    importer->caught_up = MAX(importer->caught_up, exporter->caught_up);
    g_autoptr(GPtrArray) tables = status_tables(importer);
    for (guint i = 0; i < tables->len; i++) {
        TableReport *table = tables->pdata[i];
        const TableReport *exported = g_tree_lookup(exporter->tables, table->label);
        if (exported != NULL && exported->status == TABLE_GONE)
            status_mark_gone(table, exported->since, exported->note);
    }
}

char *status_key(Side side, const char *name)
{
    if (side == SIDE_EXPORT)
        return g_strdup(STATUS_PREFIX "export.json");
    return g_strconcat(STATUS_PREFIX "import", name != NULL ? "-" : "", name != NULL ? name : "",
                       ".json", NULL);
}

static void add_time(cJSON *json, const char *key, int64_t time)
{
    char text[TIME_TEXT_SIZE];
    json_add_string(json, key, time != 0 ? clock_format_iso(time, text) : NULL);
}

static void table_to_json(const TableReport *table, cJSON *json)
{
    json_add_string(json, "name", table->label);
    json_add_string(json, "state", table_status_names[table->status]);
    json_add_string(json, "note", table->note);
    add_time(json, "since", table->since);
    add_time(json, "updated", table->updated);
    if (table->status == TABLE_COPYING) {
        json_add_int(json, "copied_rows", table->copied_rows);
        json_add_int(json, "expected_rows", table->expected_rows);
    }
    if (table->verified != 0) {
        cJSON *verification = cJSON_AddObjectToObject(json, "verification");
        cJSON_AddBoolToObject(verification, "equal", table->equal);
        add_time(verification, "time", table->verified);
        json_add_string(verification, "note", table->verdict);
    }
}

cJSON *status_to_json(const Status *status)
{
    cJSON *json = cJSON_CreateObject();
    json_add_int(json, "format", STATUS_FORMAT);
    json_add_string(json, "state", run_state_names[status->state]);
    json_add_string(json, "host", status->host);
    add_time(json, "started", status->started);
    add_time(json, "written", status->written);
    json_add_int(json, "heartbeat", status->heartbeat);
    json_add_int(json, "batch", MAX(status->batch, 0));
    json_add_string(json, "position", status->position);
    add_time(json, "caught_up", status->caught_up);
    json_add_int(json, "retries", status->retries);
    for (size_t i = 0; i < STATUS_COUNTERS; i++)
        json_add_int(json, counter_names[i], status->counters[i]);
    for (size_t i = 0; i < STATUS_GAUGES; i++)
        if (status->gauges[i] != STATUS_UNKNOWN)
            json_add_int(json, gauge_names[i], status->gauges[i]);
    if (status->error != NULL) {
        cJSON *error = cJSON_AddObjectToObject(json, "last_error");
        json_add_string(error, "message", status->error);
        json_add_string(error, "hint", status->hint);
        add_time(error, "time", status->error_time);
    }
    cJSON *array = cJSON_AddArrayToObject(json, "tables");
    g_autoptr(GPtrArray) tables = status_tables(status);
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        if (table->status != TABLE_GONE || status->written - table->since < GONE_SHOWN_FOR)
            table_to_json(table, json_append_object(array));
    }
    return json;
}

/* Within a range where sums and differences cannot overflow. */
static int64_t amount(const cJSON *json, const char *key, int64_t fallback)
{
    int64_t value = json_int(json, key, fallback);
    return value < 0 || value > INT64_MAX / 8 ? fallback : value;
}

static int64_t time_at(const cJSON *json, const char *key)
{
    const char *text = json_string(json, key);
    int64_t time = 0;
    return text != NULL && clock_parse(text, &time) ? MAX(time, 0) : 0;
}

static unsigned state_named(const cJSON *json, const char *const *names, unsigned fallback)
{
    for (unsigned i = 0; names[i] != NULL; i++)
        if (g_strcmp0(names[i], json_string(json, "state")) == 0)
            return i;
    return fallback;
}

static void table_from_json(TableReport *table, const cJSON *json)
{
    table->status = state_named(json, table_status_names, TABLE_FAILED);
    status_set_text(&table->note, json_string(json, "note"));
    table->since = time_at(json, "since");
    table->updated = time_at(json, "updated");
    table->copied_rows = amount(json, "copied_rows", 0);
    table->expected_rows = amount(json, "expected_rows", 0);
    const cJSON *verification = json_get(json, "verification");
    table->verified = time_at(verification, "time");
    table->equal = json_flag(verification, "equal");
    status_set_text(&table->verdict, json_string(verification, "note"));
}

static Status *status_from_json(const cJSON *json)
{
    Status *status = status_new();
    status->state = state_named(json, run_state_names, RUN_FAILED);
    status_set_text(&status->host, json_string(json, "host"));
    status->started = time_at(json, "started");
    status->written = time_at(json, "written");
    status->heartbeat = amount(json, "heartbeat", 0);
    status->batch = amount(json, "batch", 0);
    status_set_text(&status->position, json_string(json, "position"));
    status->caught_up = time_at(json, "caught_up");
    status->retries = amount(json, "retries", 0);
    for (size_t i = 0; i < STATUS_COUNTERS; i++)
        status->counters[i] = amount(json, counter_names[i], 0);
    for (size_t i = 0; i < STATUS_GAUGES; i++)
        status->gauges[i] = amount(json, gauge_names[i], STATUS_UNKNOWN);
    const cJSON *error = json_get(json, "last_error");
    status_set_text(&status->error, json_string(error, "message"));
    status_set_text(&status->hint, json_string(error, "hint"));
    status->error_time = time_at(error, "time");
    const cJSON *tables = json_get(json, "tables");
    for (const cJSON *item = tables != NULL ? tables->child : NULL; item != NULL; item = item->next)
        if (json_string(item, "name") != NULL)
            table_from_json(status_table(status, json_string(item, "name")), item);
    return status;
}

bool status_fetch(Store *store, const char *key, Status **status, Error *err)
{
    *status = NULL;
    g_auto(StoreObject) object = {0};
    if (!store_get(store, key, STATUS_MAX_BYTES, &object, err))
        return false;
    if (object.body == NULL)
        return true;
    g_autoptr(cJSON) json = json_parse(object.body->str, object.body->len, err);
    if (json == NULL)
        return error_context(err, "cannot read %s", key);
    if (json_int(json, "format", 0) != STATUS_FORMAT)
        return error_set(err, ERROR_FAILED, "cannot read %s: its format is not known to version %s",
                         key, REDFERRY_VERSION);
    *status = status_from_json(json);
    return true;
}
