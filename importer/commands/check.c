/* `check`: rehearses a run, changing nothing. */
#include "importer/commands/commands.h"

#include "common/db/quote.h"
#include "importer/apply/applier.h"
#include "importer/apply/claim.h"
#include "importer/apply/steps.h"
#include "importer/apply/validate.h"
#include "importer/receive/backlog.h"

typedef struct {
    Findings findings;
    Target *target;
    GHashTable *asked; /* the privileges that have been looked at */
} Checkup;

/* `kind` is "database", "schema" or "table". */
static void need_right(Checkup *check, const char *kind, const char *object, const char *quoted,
                       const char *right)
{
    if (!g_hash_table_add(check->asked, g_strjoin(" ", kind, quoted, right, NULL)))
        return;
    Db *db = check->target->db;
    Error err = {0};
    g_autofree char *name = sql_literal(db->engine, object);
    g_autofree char *sql = g_strdup_printf("SELECT has_%s_privilege(%s, '%s')", kind, name, right);
    g_autoptr(PGresult) result = db_query(db, sql, &err);
    if (result != NULL && db_bool(result, 0, 0))
        return;
    g_autofree char *user = sql_name(PQuser(db->conn));
    g_autofree char *keyword = g_ascii_strup(kind, -1);
    if (result != NULL) {
        error_set(&err, ERROR_FAILED, "user %s lacks %s on %s %s", user, right, kind, quoted);
        error_hint(&err, "GRANT %s ON %s %s TO %s;", right, keyword, quoted, user);
    }
    findings_add(&check->findings, &err);
}

static void need_on_database(Checkup *check, const char *right)
{
    const char *database = PQdb(check->target->db->conn);
    g_autofree char *quoted = sql_name(database);
    need_right(check, "database", database, quoted, right);
}

static void need_schema(Checkup *check, const char *schema, bool creates)
{
    Error err = {0};
    bool exists = false;
    g_autofree char *quoted = sql_name(schema);
    if (!target_has_schema(check->target, schema, &exists, &err))
        findings_add(&check->findings, &err);
    else if (!exists)
        need_on_database(check, "CREATE");
    if (exists)
        need_right(check, "schema", schema, quoted, "USAGE");
    if (exists && creates)
        need_right(check, "schema", schema, quoted, "CREATE");
}

static void check_table_rights(Checkup *check, const Shape *shape)
{
    static const char *const rights[] = {"SELECT", "INSERT", "UPDATE", "DELETE"};
    Error reported_later;
    const Table *table = claim_locate(check->target, shape->schema, shape->name,
                                      shape->schema_chosen, &reported_later);
    if (table == NULL)
        return;
    need_schema(check, table->schema, !table->exists);
    for (size_t i = 0; table->exists && i < G_N_ELEMENTS(rights); i++)
        need_right(check, "table", table->sql, table->sql, rights[i]);
}

/* Each table's first problem is its last, since what follows would depend on it. */
static void rehearse(Checkup *check, Books *books, const GPtrArray *batches)
{
    g_autoptr(GArray) tasks = schedule_tasks(books, batches, NULL);
    g_autoptr(GHashTable) failed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Transaction) transaction = transaction_start(books);
    for (guint i = 0; i < tasks->len; i++)
        check_table_rights(check, g_array_index(tasks, Task, i).step->shape);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        g_autofree char *label = shape_label(task->step->shape);
        Error err = {0};
        if (g_hash_table_contains(failed, label) ||
            (validate_task(check->target->store, task, &err) &&
             steps_apply(&transaction, task, &err)))
            continue;
        applier_describe_failure(task, &err);
        findings_add(&check->findings, &err);
        if (err.kind == ERROR_STOPPED || err.kind == ERROR_TRANSIENT)
            return;
        g_hash_table_add(failed, g_steal_pointer(&label));
    }
}

static void note_parked(const Books *books)
{
    g_autoptr(GList) entries = g_hash_table_get_values(books->entries);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const Entry *entry = item->data;
        g_autofree char *label = table_label(entry->source_schema, entry->source_name);
        if (entry->stale != NULL)
            findings_note("table %s is parked until `redferry-export resync` copies it: %s", label,
                          entry->stale);
    }
}

static void check_target(Checkup *check, Applier *applier, const Invocation *call)
{
    const Config *config = call->config;
    need_on_database(check, "TEMP");
    need_schema(check, OWN_SCHEMA, true);
    if (config->target.schema != NULL) {
        g_autofree char *schema = target_fold(check->target, config->target.schema);
        need_schema(check, schema, false);
    }
    if (check->target->engine == ENGINE_REDSHIFT && config->target.database.iam_role == NULL)
        findings_note("with no target.iam_role, COPY is given this program's own AWS keys");
    note_parked(applier->books);

    Error err = {0};
    Backlog backlog = {.config = config, .store = call->store};
    size_t waiting = 0;
    g_autoptr(GPtrArray) batches = backlog_read(&backlog, &applier->books->ledger, &waiting, &err);
    if (batches == NULL) {
        findings_add(&check->findings, &err);
        return;
    }
    rehearse(check, applier->books, batches);
    if (waiting == 0 && applier->books->ledger.number == 0)
        findings_note(
            "tables can be checked against the target once the exporter has published them");
    else if (batches->len < waiting)
        findings_note("only the next %u of the waiting batches were checked", batches->len);
}

static bool run(const Invocation *call, Error *err)
{
    g_autoptr(GHashTable) asked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Checkup check = {.asked = asked};
    findings_check_transport(&check.findings, call);
    g_autoptr(Applier) applier = applier_open(call->config, call->store, TARGET_REHEARSE, err);
    if (applier == NULL) {
        findings_add(&check.findings, err);
    } else {
        check.target = applier->target;
        check_target(&check, applier, call);
    }
    return findings_conclude(&check.findings, err);
}

const Command check_command = {
    .name = "check",
    .summary = "List every problem that a run would meet, changing nothing",
    .run = run,
};
