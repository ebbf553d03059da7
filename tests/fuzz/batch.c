/* The input is a batch's body. It gets a true checksum, or no input would pass that first test. */
#include "tests/fuzz/fuzz.h"

#include "common/batch/batch.h"

static void check_key(const char *key)
{
    g_assert(key == NULL || (g_str_has_prefix(key, DATA_PREFIX) && store_key_is_safe(key)));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    Error err;
    batch_free(batch_parse(data, size, &err));

    char checksum[SHA256_HEX_SIZE];
    sha256_hex(data, size, checksum);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "{\"sha256\":\"%s\",\"batch\":", checksum);
    g_string_append(g_string_append_len(text, data, (gssize)size), "}\n");
    g_autoptr(Batch) batch = batch_parse(text->str, text->len, &err);
    if (batch == NULL)
        return 0;

    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        g_assert(step_rows(step) >= 0 && step_raw_bytes(step) >= 0);
        check_key(step->manifest);
        for (guint f = 0; f < step->files->len; f++)
            check_key(((const StagedFile *)step->files->pdata[f])->key);
        for (size_t c = 0; c < step->shape->column_count; c++) {
            Type on_redshift = type_on_redshift(column_target_type(&step->shape->columns[c]));
            g_autofree char *type = type_text(&on_redshift);
            g_assert(strpbrk(type, ";'") == NULL);
        }
    }
    g_autofree char *printed = batch_print(batch);
    g_autoptr(Batch) again = batch_parse(printed, strlen(printed), &err);
    g_assert(again != NULL);
    return 0;
}
