/* `init`: writes a configuration that runs as it is, from the source's catalog. */
#include "exporter/commands/commands.h"

#include "common/db/quote.h"
#include "exporter/follow/inspect.h"
#include "exporter/sources/postgres/postgres.h"

#include <string.h>

typedef struct {
    GString *out;
    unsigned entries;
    GString *comment; /* for the next entry */
    bool can_follow;  /* the server and the role allow mode "cdc" */
} Draft;

static void rule_out_capture(void *context, const Error *problem)
{
    Draft *draft = context;
    draft->can_follow = false;
    init_append_comment(draft->comment, problem->message);
    init_append_comment(draft->comment, problem->hint);
}

static void append_part(GString *pattern, const char *name)
{
    if (!g_ascii_isdigit(*name) && name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_")] == '\0')
        g_string_append(pattern, name);
    else
        sql_append_name(pattern, name);
}

/* With no name, every table of the schema. */
static void add_entry(Draft *draft, const char *schema, const char *name, const char *keys)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    if (*schema != '\0') {
        append_part(pattern, schema);
        g_string_append_c(pattern, '.');
    }
    if (name != NULL)
        append_part(pattern, name);
    else
        g_string_append_c(pattern, '*');
    g_string_append_printf(draft->out, "%s\n%s  { name = ", draft->entries++ > 0 ? "," : "",
                           draft->comment->str);
    g_string_truncate(draft->comment, 0);
    init_append_string(draft->out, pattern->str);
    g_string_append_printf(draft->out, ";%s }", keys);
}

static void add_exception(Draft *draft, const TablePlan *plan, const char *keys)
{
    init_append_comment(draft->comment, plan->problem->message);
    init_append_comment(draft->comment, plan->problem->hint);
    add_entry(draft, plan->table->schema, plan->table->name, keys);
}

/* Gives a problem to each plan that cannot be followed. */
static bool check_capture(Draft *draft, Source *source, const GPtrArray *plans, Error *err)
{
    Db *db = postgres_db(source);
    Capture capture = {.plugin = PLUGIN_PGOUTPUT, .server_version = db->version};
    draft->can_follow = true;
    if (!server_check(db, source->config, &(Slot){0}, rule_out_capture, draft, err))
        return false;
    g_autoptr(GPtrArray) followed =
        inspect_tables(db, source->config, &capture, plans, rule_out_capture, draft, err);
    if (!draft->can_follow)
        init_append_comment(
            draft->comment,
            "Until then, each table is copied whole; remove the mode to follow its changes.");
    return followed != NULL;
}

static void add_schemas(Draft *draft, const Source *source, const GPtrArray *plans)
{
    const char *keys = draft->can_follow ? "" : " mode = \"full\";";
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plans->len; i++) {
        const SourceTable *table = ((const TablePlan *)plans->pdata[i])->table;
        if (g_hash_table_add(seen, table->schema))
            add_entry(draft, table->schema, NULL, keys);
    }
    if (plans->len == 0)
        add_entry(draft, source->default_schema, NULL, keys);
}

static bool write_tables(const DatabaseConfig *database, GString *out, Error *err)
{
    TableEntry everything[] = {{.pattern = "*", .rule.operations = OPERATION_ALL},
                               {.pattern = "*.*", .rule.operations = OPERATION_ALL}};
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(everything); i++)
        g_ptr_array_add(entries, &everything[i]);
    Config config = {
        .pipeline = (char *)init_pipeline(), .source.database = *database, .tables = entries};
    g_autoptr(Source) source = source_open(&config, err);
    /* Where there are no schemas, the second pattern would take in the server's other databases. */
    if (source != NULL && *source->default_schema == '\0')
        g_ptr_array_set_size(entries, 1);
    g_autoptr(GPtrArray) tables = source == NULL ? NULL : source->ops->describe(source, err);
    g_autoptr(GString) comment = g_string_new(NULL);
    Draft draft = {.out = out, .comment = comment};
    if (tables == NULL)
        return false;
    g_autoptr(GPtrArray) plans = export_plan(source, tables);
    g_autoptr(GPtrArray) as_followed = export_plan(source, tables);
    if (source->kind == SOURCE_POSTGRES && !check_capture(&draft, source, as_followed, err))
        return false;

    g_string_append(
        out,
        "# Later entries refine earlier ones. A new table that matches is picked up by itself.\n"
        "tables = (");
    add_schemas(&draft, source, plans);
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i], *followed = as_followed->pdata[i];
        if (plan->problem != NULL)
            add_exception(&draft, plan, " skip = true;");
        else if (draft.can_follow && followed->problem != NULL)
            add_exception(&draft, followed,
                          plan->table->key != NULL ? " mode = \"hash\";" : " mode = \"full\";");
    }
    g_string_append(out, "\n);\n");
    return true;
}

static bool run(const Invocation *call, Error *err)
{
    return cli_init(call, write_tables, err);
}

const Command init_command = {
    .name = "init",
    .arguments = INIT_ARGUMENTS,
    .summary = "Write a commented configuration from the source's catalog",
    .options = init_options,
    .needs_no_config = true,
    .run = run,
};
