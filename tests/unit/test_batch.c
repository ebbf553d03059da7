#include "tests/unit/unit.h"

#include "common/batch/batch.h"

static Shape *sample_shape(void)
{
    Shape *shape = shape_new("My Schema", "orders\"; --", 2);
    Column *id = shape_add_column(shape, "id", type_named("bigint"));
    id->identity = true;
    id->identity_seed = INT64_MAX;
    id->identity_step = -1;
    id->encoding = g_strdup("az64");
    Column *note = shape_add_column(shape, "größe", type_named("text"));
    note->has_override = true;
    note->override = type_named("varchar(500)");
    shape->key[shape->key_count++] = 0;
    shape->keep = KEEP_HISTORY;
    shape->distkey = g_strdup("id");
    return shape;
}

static Batch *sample_batch(void)
{
    g_autoptr(Shape) shape = sample_shape();
    Step *merge = step_new(ACTION_MERGE, shape, NULL);
    merge->layout = LAYOUT_KEYED;
    merge->timed = merge->partial = true;
    merge->at = INT64_C(1706702400000001);
    merge->null_marker = g_strdup("abc123");
    merge->manifest = g_strdup("data/7/manifest.json");
    step_add_column_change(merge, NULL, "größe", "it's");
    StagedFile *file = step_add_file(merge, "data/7/1.csv.zst");
    file->bytes = INT64_C(5) << 30;
    file->rows = 3;
    sha256_hex("", 0, file->sha256);

    Batch *batch = batch_new();
    batch->pipeline = g_strdup("shop");
    batch->stream = g_strdup("f00d");
    batch->number = batch->data_floor = 7;
    batch->state = cJSON_Parse("{\"lsn\":\"0/1\"}");
    g_ptr_array_add(batch->steps, step_new(ACTION_REPLACE, shape, "c0ffee"));
    g_ptr_array_add(batch->steps, merge);
    return batch;
}

TEST(a_batch_comes_back_as_it_was)
{
    g_autoptr(Batch) batch = sample_batch();
    g_autofree char *text = batch_print(batch);
    Error err = {0};
    g_autoptr(Batch) read = batch_parse(text, strlen(text), &err);
    CHECK(read != NULL, err.message);
    assert_string_equal(read->hash, batch->hash);
    assert_text(batch_print(read), text);
    const Step *merge = read->steps->pdata[1];
    assert_ptr_equal(merge->shape, ((Step *)read->steps->pdata[0])->shape);
    assert_true(shape_equal(merge->shape, ((Step *)batch->steps->pdata[1])->shape));
    assert_int_equal(merge->shape->columns[0].identity_seed, INT64_MAX);
    assert_int_equal(step_field_count(merge), 6);
    assert_int_equal(step_rows(merge), 3);
}

TEST(any_altered_or_missing_byte_is_noticed)
{
    g_autoptr(Batch) batch = sample_batch();
    g_autofree char *text = batch_print(batch);
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++) {
        Error cut = {0};
        Error altered = {0};
        CHECK(batch_parse(text, i, &cut) == NULL && cut.kind == ERROR_DECISION, text + i);
        text[i] ^= 1;
        CHECK(batch_parse(text, size, &altered) == NULL && altered.kind == ERROR_DECISION,
              text + i);
        text[i] ^= 1;
    }
}

/* The sample with one change, and a checksum that fits it. */
static char *rewritten(const char *from, const char *to)
{
    g_autoptr(Batch) batch = sample_batch();
    g_autofree char *text = batch_print(batch);
    g_autoptr(GString) body = g_string_new(strchr(text + 1, '{'));
    g_string_truncate(body, body->len - strlen("}\n"));
    CHECK(g_string_replace(body, from, to, 1) == 1, from);
    char checksum[SHA256_HEX_SIZE];
    sha256_hex(body->str, body->len, checksum);
    return g_strdup_printf("{\"sha256\":\"%s\",\"batch\":%s}\n", checksum, body->str);
}

TEST(a_batch_that_breaks_the_format_is_refused)
{
    static const struct {
        const char *from, *to, *words;
    } rows[] = {
        {"\"format\":1", "\"format\":2", "Upgrade redferry"},
        {"\"number\":7", "\"number\":0", "numbers are not valid"},
        {"\"data_floor\":7", "\"data_floor\":99", "numbers are not valid"},
        {"data/7/1.csv.zst", "data/../../other/1.csv.zst", "outside the pipeline's data folder"},
        {"data/7/manifest.json", "checkpoint.json", "outside the pipeline's data folder"},
        {"\"rows\":3", "\"rows\":-3", "no valid size or hash"},
        {"\"bigint\"", "\"bigint); DROP TABLE t\"", "unknown type"},
        {"varchar(500)", "varchar(500) DEFAULT f()", "unknown type"},
        {"az64", "az64, x int", "unknown encoding"},
        {"\"name\":\"größe\"", "\"name\":\"id\"", "no name of its own"},
        {"\"key\":[\"id\"]", "\"key\":[\"other\"]", "key or settings"},
        {"\"key\":[\"id\"]", "\"key\":[]", "key or settings"},
        {"\"merge\"", "\"execute\"", "no known action"},
        {"\"shape\":0", "\"shape\":1", "names no table"},
        {"\"keyed\"", "\"counted\"", "contradicts itself"},
        {"abc123", "' || '", "contradicts itself"},
        {"c0ffee", "c0ffee;", "contradicts itself"},
    };
    EACH (row, rows) {
        g_autofree char *text = rewritten(row->from, row->to);
        Error err = {0};
        CHECK(batch_parse(text, strlen(text), &err) == NULL && err.kind == ERROR_DECISION, row->to);
        assert_says(&err, row->words, row->to);
    }
}

TEST(only_our_own_keys_have_a_number)
{
    assert_text(batch_key(42), "batches/00000000000000000042.json");
    assert_int_equal(batch_number_in_key("batches/00000000000000000042.json"), 42);
    assert_int_equal(batch_number_in_key("data/00000000000000000042/a/1.csv.zst"), 42);
    static const char *const strays[] = {"batches/42.json", "batches/00000000000000000042.json~",
                                         "data/00000000000000000042", "status/export.json"};
    EACH (key, strays)
        CHECK(batch_number_in_key(*key) == -1, *key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_comes_back_as_it_was),
        cmocka_unit_test(any_altered_or_missing_byte_is_noticed),
        cmocka_unit_test(a_batch_that_breaks_the_format_is_refused),
        cmocka_unit_test(only_our_own_keys_have_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
