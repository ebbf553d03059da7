#include "importer/receive/receipt.h"

#include "common/db/db.h"

#define RECEIPT_FORMAT 1
#define RECEIPT_MAX_BYTES ((size_t)1 << 20)
/* A batch outstays `retain` by at most this part of it. */
#define STRETCHES 32

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

static char *receipt_key(const char *consumer)
{
    return consumer == NULL ? g_strdup("applied/target.json")
                            : g_strconcat("applied/target-", consumer, ".json", NULL);
}

/* The password is no part of it. */
static void identify_target(const Config *config, char hash[SHA256_HEX_SIZE])
{
    g_autoptr(PQconninfoOption) url = PQconninfoParse(config->target.database.url, NULL);
    g_autoptr(GString) place = g_string_new(NULL);
    static const char *const telling[] = {"service", "host", "hostaddr", "port", "dbname", NULL};
    for (const PQconninfoOption *option = url; option != NULL && option->keyword != NULL;
         option++) {
        const char *value =
            option->val != NULL ? option->val : g_getenv(option->envvar ? option->envvar : "");
        if (g_strv_contains(telling, option->keyword))
            g_string_append_printf(place, "%s ", value == NULL ? "" : value);
    }
    sha256_hex(place->str, place->len, hash);
}

void receipt_clear(Receipt *receipt)
{
    g_clear_pointer(&receipt->stretches, g_array_unref);
}

static void copy_string(const cJSON *json, const char *key, char *field, size_t size)
{
    const char *value = json_string(json, key);
    g_strlcpy(field, value == NULL ? "" : value, size);
}

bool receipt_read(Store *store, const char *consumer, Receipt *receipt, Error *err)
{
    receipt_clear(receipt);
    *receipt = (Receipt){.stretches = g_array_new(false, false, sizeof(Stretch))};
    g_autofree char *key = receipt_key(consumer);
    g_auto(StoreObject) object = {0};
    if (!store_get(store, key, RECEIPT_MAX_BYTES, &object, err))
        return err->kind == ERROR_DECISION;
    if (object.body == NULL)
        return true;
    g_autoptr(cJSON) json = json_parse(object.body->str, object.body->len, err);
    if (json_int(json, "format", 0) < 1)
        return true;
    if (!format_is_known(json, RECEIPT_FORMAT, err))
        return error_context(err, "cannot read %s", key);
    receipt->ledger.number = json_int(json, "batch", 0);
    copy_string(json, "stream", receipt->ledger.stream, sizeof receipt->ledger.stream);
    copy_string(json, "hash", receipt->ledger.hash, sizeof receipt->ledger.hash);
    copy_string(json, "target", receipt->target, sizeof receipt->target);
    receipt->sleeps = json_flag(json, "redshift");
    const cJSON *list = json_get(json, "stretches");
    for (const cJSON *item = list == NULL ? NULL : list->child; item != NULL; item = item->next) {
        Stretch stretch = {json_int(item, "batch", 0), json_int(item, "first", 0),
                           json_int(item, "last", 0)};
        g_array_append_val(receipt->stretches, stretch);
    }
    return true;
}

static void add_stretch(GArray *stretches, int64_t batch, int64_t retain)
{
    int64_t now = g_get_real_time();
    /* A restored target has gone back. */
    while (stretches->len > 0 &&
           g_array_index(stretches, Stretch, stretches->len - 1).batch >= batch)
        g_array_set_size(stretches, stretches->len - 1);
    while (stretches->len > 1 && g_array_index(stretches, Stretch, 1).last <= now - retain)
        g_array_remove_index(stretches, 0);
    Stretch *last =
        stretches->len == 0 ? NULL : &g_array_index(stretches, Stretch, stretches->len - 1);
    Stretch next = {.batch = batch, .first = now, .last = now};
    if (last != NULL && last->first > now - retain / STRETCHES)
        *last = (Stretch){.batch = batch, .first = last->first, .last = now};
    else
        g_array_append_val(stretches, next);
}

bool receipt_write(Store *store, const Config *config, Receipt *receipt, const Ledger *ledger,
                   Engine engine, Error *err)
{
    receipt->ledger = *ledger;
    receipt->sleeps = engine == ENGINE_REDSHIFT;
    identify_target(config, receipt->target);
    add_stretch(receipt->stretches, ledger->number, config->store.retain);

    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_int(json, "format", RECEIPT_FORMAT);
    json_add_int(json, "batch", ledger->number);
    json_add_string(json, "stream", ledger->stream);
    json_add_string(json, "hash", ledger->hash);
    json_add_string(json, "target", receipt->target);
    json_add_flag(json, "redshift", receipt->sleeps);
    cJSON *list = cJSON_AddArrayToObject(json, "stretches");
    for (guint i = 0; i < receipt->stretches->len; i++) {
        const Stretch *stretch = &g_array_index(receipt->stretches, Stretch, i);
        cJSON *item = json_append_object(list);
        json_add_int(item, "batch", stretch->batch);
        json_add_int(item, "first", stretch->first);
        json_add_int(item, "last", stretch->last);
    }
    g_autofree char *text = json_print(json);
    g_autofree char *key = receipt_key(config->target.name);
    return store_put(store, key, text, strlen(text), NULL, err);
}

bool receipt_is_for(const Receipt *receipt, const Config *config)
{
    char target[SHA256_HEX_SIZE];
    identify_target(config, target);
    return strcmp(target, receipt->target) == 0;
}

int64_t receipt_released(const Receipt *receipt, int64_t retain)
{
    if (retain == 0)
        return receipt->ledger.number;
    int64_t released = 0;
    for (guint i = 0; i < receipt->stretches->len; i++) {
        const Stretch *stretch = &g_array_index(receipt->stretches, Stretch, i);
        if (stretch->last <= g_get_real_time() - retain)
            released = stretch->batch;
    }
    return MIN(released, receipt->ledger.number);
}
