#include "tests/unit/unit.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/config/checks.h"

#define SHARED "pipeline = \"shop\";\nstore = { url = \"/var/lib/redferry\"; };\n"
#define SOURCE "source = { url = \"postgresql:///shop\"; };\n"
#define TABLES "tables = [\"public.*\"];\n"
#define EXPORT SHARED SOURCE TABLES
#define WITH_SOURCE(keys) SHARED TABLES "source = { url = \"postgresql:///shop\"; " keys " };"
#define WITH_URL(url) SHARED TABLES "source = { url = \"" url "\"; };"
#define WITH_TABLES(entries) SHARED SOURCE "tables = (" entries ");"
#define WITH_STORE(url) SOURCE TABLES "pipeline = \"shop\"; store = { url = \"" url "\"; };"

static Config *valid(const char *text, Side side)
{
    Error err = {0};
    Config *config = config_of(text, side, &err);
    if (config == NULL)
        fail_msg("%s\n%s", text, err.message);
    return config;
}

TEST(defaults_are_the_safe_choices)
{
    const char *text = EXPORT "target = { url = \"host=wh\"; };";
    g_autoptr(Config) export = valid(text, SIDE_EXPORT);
    assert_int_equal(export->batch.interval, 10 * SECONDS);
    assert_int_equal(export->batch.size, 64 << 20);
    assert_string_equal(export->source.start, "snapshot");
    assert_int_equal(export->source.on_slot_lost, SLOT_LOST_STOP);
    assert_int_equal(export->metrics.export_port, 0);
    assert_string_equal(export->metrics.address, "127.0.0.1");
    g_autoptr(Config) import = valid(text, SIDE_IMPORT);
    assert_int_equal(import->target.existing, EXISTING_REFUSE);
    assert_int_equal(import->target.unfit, UNFIT_STOP);
    assert_int_equal(import->target.on_table_error, TABLE_ERROR_STOP);
}

TEST(a_side_needs_none_of_the_others_variables)
{
    g_autoptr(Config) config = valid(EXPORT "target = { url = \"${NOT_SET}\"; };", SIDE_EXPORT);
    assert_null(config->target.database.url);
}

TEST(every_way_of_saving_and_typing_reads_alike)
{
    static const char *const texts[] = {
        EXPORT "batch = { interval = \"90s\"; };\n",
        "\xEF\xBB\xBF" EXPORT "batch = { interval = \"90s\"; };",
        EXPORT "batch = {\r\n interval = \"90s\"; # why\r\n};\r\n",
        EXPORT "# why\rbatch = { interval = \"90s\"; };\r",
        EXPORT "batch = { interval = \"90s\"; }; # it's the \"last line",
        EXPORT "batch: { interval: \" 1 Minute 30 s \", }",
        EXPORT "batch\xC2\xA0=\xC2\xA0{ interval = \"1.5m\" /* ) */ }",
        SHARED SOURCE "tables = ({ name = \"public.*\"; }, );batch={interval=\"90s\"}",
        SHARED SOURCE "tables = \"public.*\"; batch = { interval = \"90s\"; };",
    };
    EACH (text, texts) {
        g_autoptr(Config) config = valid(*text, SIDE_EXPORT);
        CHECK(config->batch.interval == 90 * SECONDS && config->tables->len == 1, *text);
        assert_string_equal(config->pipeline, "shop");
    }
}

TEST(a_refusal_says_what_and_where)
{
    static const struct {
        const char *text, *words;
    } rows[] = {
        {"", "pipeline is missing"},
        {SHARED TABLES, "source is missing"},
        {SHARED SOURCE, "tables is missing"},
        {SHARED TABLES "source = { };", ":4: source.url is missing"},
        {EXPORT "bacth = { };", ":5: unknown key \"bacth\"; the nearest known key is \"batch\""},
        {EXPORT "batch = {\nintervall = \"1s\"; };", ":6: unknown key \"batch.intervall\""},
        {EXPORT "interval = \"1s\";", "\"interval\" is a key of batch"},
        {WITH_SOURCE("password = \"x\";"), "password_command"},
        {EXPORT "batch = { interval = 10; };", "batch.interval must be a duration with its unit"},
        {EXPORT "batch = { interval = 10s; };", "durations in quotes"},
        {EXPORT "batch = { size = \"1,5 GB\"; };", "It is \"1,5 GB\""},
        {EXPORT "batch = { size = \"0\"; };", "more than zero"},
        {EXPORT "batch = \"10s\";", "batch must be a group"},
        {EXPORT "pipeline = \"again\";", ":5: duplicate"},
        {EXPORT "batch = { size = '1MB'; };", ":5: text must stand in straight double quotes"},
        {EXPORT "batch = { size = \xE2\x80\x9CMB\xE2\x80\x9D; };", "straight double quotes"},
        {EXPORT "batch = { size = \"1MB; };", "never closed"},
        {EXPORT "# caf\xE9", ":5: the file's encoding is not UTF-8"},
        {EXPORT "@include \"other.conf\"", "@include is not supported"},
        {EXPORT "x = ((((((((((1))))))))));", "nested too deeply"},
        {WITH_SOURCE("workers = 65;"), "source.workers must be from 1 to 64"},
        {WITH_SOURCE("workers = 4294967297;"), "number is too large"},
        {WITH_SOURCE("plugin = \"pgoutpt\";"), "Did you mean \"pgoutput\"?"},
        {WITH_SOURCE("start = \"yesterday\";"), "an LSN or a timestamp"},
        {WITH_SOURCE("slot = \"\";"), "source.slot is empty"},
        {WITH_SOURCE("slot = \"${NOT_SET}\";"), "NOT_SET, which is not set"},
        {WITH_SOURCE("slot = \"${open\";"), "does not begin a ${NAME}"},
        {WITH_URL("mysql://db/shop"), "not a valid database URL"},
        {WITH_STORE("https://bucket.s3.amazonaws.com"), "s3://bucket/path or a directory"},
        {WITH_STORE("s3://AKIA:se/cret@bucket"), "cannot hold credentials"},
        {SOURCE TABLES "pipeline = \"My-Shop\";", "Try \"my_shop\""},
        {EXPORT "metrics = { address = \"example.com\"; };", "must be an IP address"},
        {EXPORT "consumers = ({ name = \"a\"; }, { name = \"a\"; });", "two consumers"},
        {WITH_TABLES("\"a.b.c\""), "is not a table name"},
        {WITH_TABLES("{ mode = \"full\"; }"), "tables.name is missing"},
        {WITH_TABLES("{ name = \"t\"; operations = []; }"), "is an empty list"},
        {WITH_TABLES("{ name = \"t\"; mode = \"timestamp\"; }"), "but no cursor"},
        {WITH_TABLES("{ name = \"t\"; cursor = \"at\"; }"), "need a cursor mode"},
        {WITH_TABLES("{ name = \"t*\"; as = \"u\"; }"), "neither name can have a *"},
        {WITH_TABLES("{ name = \"t\"; mode = \"cdc\"; query = \"SELECT 1\"; }"), "a query cannot"},
        {WITH_TABLES("{ name = \"t\"; mask_columns = \"email\"; }"), "needs source.mask_key"},
        {WITH_TABLES(
             "{ name = \"*\"; exclude_columns = \"id\"; }, { name = \"t\"; key = \"id\"; }"),
         "both key and exclude_columns"},
    };
    EACH (row, rows) {
        Error err = {0};
        g_autoptr(Config) config = config_of(row->text, SIDE_EXPORT, &err);
        CHECK(config == NULL && err.kind == ERROR_USAGE, row->text);
        assert_says(&err, row->words, row->text);
    }
}

TEST(a_refusal_never_quotes_a_password)
{
    static const char *const texts[] = {
        WITH_URL("postgresql://me:hunter2@x@db/shop"),
        WITH_URL("postgresql://me:x@hunter2@db/shop"),
        WITH_URL("postgresql://me:hunter2/x@db/shop"),
        WITH_URL("postgresql://me:hunter2%@db/shop"),
        WITH_URL("host=db password=x hunter2"),
        WITH_URL("jdbc:redshift://db?PWD=hunter2"),
        WITH_SOURCE("mask_key = hunter2;"),
    };
    EACH (text, texts) {
        Error err = {0};
        g_autoptr(Config) config = config_of(*text, SIDE_EXPORT, &err);
        g_autofree char *all = g_strconcat(err.message, err.detail, err.hint, NULL);
        CHECK(config == NULL && strstr(all, "hunter2") == NULL, *text);
    }
}

TEST(passwords_are_found_in_every_form_of_url)
{
    static const struct {
        const char *url, *rest, *password;
    } rows[] = {
        {"postgresql://me@db/shop", "postgresql://me@db/shop", NULL},
        {"postgres://me:p%40ss1@db:5439/shop", "postgres://me@db:5439/shop", "p@ss1"},
        {"postgresql://db/shop?password=pass2&sslmode=require",
         "postgresql://db/shop?sslmode=require", "pass2"},
        {"host=db password='pa ss\\'3' user=me", "host=db user=me", "pa ss'3"},
        {"odbc:DSN=x;Pwd={a;}}4};UID=me", "odbc:DSN=x;UID=me", "a;}4"},
    };
    EACH (row, rows) {
        Error err = {0};
        CHECK(check_database_url(row->url, &err), row->url);
        g_autofree char *password = NULL;
        assert_text(database_url_split(row->url, &password), row->rest);
        CHECK(g_strcmp0(password, row->password) == 0, row->url);
        if (password != NULL)
            assert_text(log_redact(password), "***");
    }
}

TEST(variables_expand_once_and_a_password_may_hold_anything)
{
    g_setenv("SECRET", "a@b/c${d}", true);
    g_autoptr(Config) config =
        valid(SHARED TABLES "source = { url = \"postgresql://me:${SECRET}@db/shop\";"
                            "before_sql = [\"$1 $$ $${X} ${SECRET}\"]; };",
              SIDE_EXPORT);
    g_autofree char *password = NULL;
    g_free(database_url_split(config->source.database.url, &password));
    assert_string_equal(password, "a@b/c${d}");
    assert_string_equal(config->source.database.before_sql[0], "$1 $$ ${X} a@b/c${d}");
}

TEST(a_relative_store_starts_at_the_files_folder)
{
    g_autoptr(Config) config = valid(WITH_STORE("./batches"), SIDE_EXPORT);
    assert_text(g_canonicalize_filename("batches", g_get_tmp_dir()), config->store.url);
}

TEST(later_entries_refine_earlier_ones)
{
    g_autoptr(Config) config =
        valid(WITH_TABLES(
                  "{ name = \"Orders\"; every = \"1m\"; keep = \"deleted\"; },"
                  "{ name = \"*.*\"; exclude_columns = \"ssn\"; keep = \"history\"; },"
                  "{ name = \"public.orders\"; exclude_columns = [\"card\"]; as = \"Dw.\\\"O\\\"\";"
                  "  operations = [\"insert\", \"update\"]; types = { note = \"text\"; }; },"
                  "{ name = \"tmp_*\"; skip = true; },"
                  "{ name = \"tmp_kept\"; skip = false; exclude_columns = []; }"),
              SIDE_EXPORT);
    TableRule rule;
    assert_true(config_table_rule(config, "public", "public", "orders", &rule));
    assert_int_equal(rule.every, MINUTES);
    assert_int_equal(rule.keep, KEEP_HISTORY);
    assert_int_equal(rule.operations, OPERATION_INSERT | OPERATION_UPDATE);
    assert_text(g_strjoinv(",", rule.exclude_columns), "ssn,card");
    assert_text(g_strjoinv(",", rule.types), "note,text");
    assert_text(g_strjoin(".", rule.as_schema, rule.as_name, NULL), "dw.O");
    assert_true(config_table_rule(config, "public", "public", "Orders", &rule));
    assert_int_equal(rule.every, MINUTES);
    assert_true(config_table_rule(config, "public", "other", "orders", &rule));
    assert_int_equal(rule.operations, OPERATION_ALL);
    assert_false(config_table_rule(config, "public", "public", "tmp_1", &rule));
    assert_true(config_table_rule(config, "public", "public", "tmp_kept", &rule));
    assert_null(rule.exclude_columns[0]);
}

static Config *config_of_many(int entries, Error *err)
{
    g_autoptr(GString) text = g_string_new(SHARED SOURCE "tables = (");
    for (int i = 0; i < entries; i++)
        g_string_append_printf(text, "{ name = \"t%d\"; mode = \"full\"; },\n", i);
    return config_of(g_string_append(text, ");")->str, SIDE_EXPORT, err);
}

TEST(the_stated_limits_hold)
{
    Error err = {0};
    g_autoptr(Config) most = config_of_many(10000, &err);
    assert_non_null(most);
    assert_null(config_of_many(10001, &err));
    assert_says(&err, "more than 10000 entries", "entries");
    assert_null(config_load("/dev/zero", SIDE_EXPORT, &err));
    assert_says(&err, "larger than the limit of 4 MB", "an endless file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_safe_choices),
        cmocka_unit_test(a_side_needs_none_of_the_others_variables),
        cmocka_unit_test(every_way_of_saving_and_typing_reads_alike),
        cmocka_unit_test(a_refusal_says_what_and_where),
        cmocka_unit_test(a_refusal_never_quotes_a_password),
        cmocka_unit_test(passwords_are_found_in_every_form_of_url),
        cmocka_unit_test(variables_expand_once_and_a_password_may_hold_anything),
        cmocka_unit_test(a_relative_store_starts_at_the_files_folder),
        cmocka_unit_test(later_entries_refine_earlier_ones),
        cmocka_unit_test(the_stated_limits_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
