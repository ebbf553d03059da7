/*
 * Calls the store, the queue and the credential chain for tests/transport. The argument is JSON
 * settings; each line of input is a JSON call, answered by one line of output.
 */
#include "common/aws/endpoint.h"
#include "common/aws/notify.h"
#include "common/aws/queue.h"
#include "common/aws/redshift_login.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "common/store/store_check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static Config config;
static Store *store;
static Queue *queue;

static char *text(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

static void describe(cJSON *out, const Error *err)
{
    static const char *const kinds[] = {"failed", "transient", "usage", "decision", "stopped"};
    g_autofree char *all = g_strjoin("\n", err->message, err->detail, err->hint, NULL);
    json_add_string(out, "kind", kinds[err->kind]);
    json_add_string(out, "text", all);
}

static void collect(void *problems, const Error *problem)
{
    describe(json_append_object(problems), problem);
}

static bool put(const cJSON *in, cJSON *out, Error *err)
{
    gsize size = 0;
    g_autofree guchar *data = g_base64_decode(text(in, "data"), &size);
    if (!json_flag(in, "conditional"))
        return store_put(store, text(in, "key"), data, size, text(in, "sha256"), err);
    bool written = false;
    bool done =
        store_put_if(store, text(in, "key"), data, size, text(in, "version"), &written, err);
    cJSON_AddBoolToObject(out, "written", written);
    return done;
}

static void add_data(cJSON *out, const GString *body)
{
    g_autofree char *data = g_base64_encode((const guchar *)body->str, body->len);
    json_add_string(out, "data", data);
}

static bool get(const cJSON *in, cJSON *out, Error *err)
{
    g_auto(StoreObject) object = {0};
    if (!store_get(store, text(in, "key"), (size_t)json_int(in, "limit", 1 << 26), &object, err))
        return false;
    if (object.body != NULL)
        add_data(out, object.body);
    json_add_string(out, "version", object.version);
    return true;
}

static bool gather(void *body, const char *data, size_t size, Error *err)
{
    if (body == NULL)
        return error_set(err, ERROR_TRANSIENT, "the consumer refused");
    g_string_append_len(body, data, (gssize)size);
    return true;
}

static bool stream(const cJSON *in, cJSON *out, Error *err)
{
    g_autoptr(GString) body = json_flag(in, "refuse") ? NULL : g_string_new(NULL);
    bool found = false;
    bool done = store_read(store, text(in, "key"), gather, body, &found, err);
    if (found && body != NULL)
        add_data(out, body);
    return done;
}

static bool list(const cJSON *in, cJSON *out, Error *err)
{
    g_autoptr(GPtrArray) entries = store_list(store, text(in, "prefix"), text(in, "after"),
                                              (size_t)json_int(in, "limit", 0), err);
    cJSON *items = cJSON_AddArrayToObject(out, "entries");
    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const StoreEntry *entry = entries->pdata[i];
        cJSON *item = json_append_object(items);
        json_add_string(item, "key", entry->key);
        json_add_string(item, "version", entry->version);
        json_add_int(item, "size", entry->size);
        json_add_int(item, "seconds", entry->modified / SECONDS);
    }
    return entries != NULL;
}

static bool remove_keys(const cJSON *in, G_GNUC_UNUSED cJSON *out, Error *err)
{
    g_auto(GStrv) keys = json_strings(in, "keys");
    return store_remove(store, (const char *const *)keys, g_strv_length(keys), err);
}

static bool increment(bool *written, Error *err)
{
    g_auto(StoreObject) object = {0};
    if (!store_get(store, "counter", 32, &object, err))
        return false;
    int64_t value = object.body == NULL ? 0 : g_ascii_strtoll(object.body->str, NULL, 10);
    g_autofree char *next = g_strdup_printf("%08" PRId64, value + 1);
    return store_put_if(store, "counter", next, strlen(next), object.version, written, err);
}

/* Raises a shared counter, while making and emptying a shared folder. Returns an Error, or NULL. */
static void *contend(void *rounds)
{
    g_autofree Error *err = g_new(Error, 1);
    g_autofree char *key = g_strdup_printf("shared/folder/%d", gettid());
    for (int done = 0; done < *(int *)rounds;) {
        bool written = false;
        if (!store_put(store, key, "x", 1, NULL, err) || !increment(&written, err) ||
            !store_remove(store, (const char *[]){key}, 1, err))
            return g_steal_pointer(&err);
        done += written;
    }
    return NULL;
}

static bool race(const cJSON *in, G_GNUC_UNUSED cJSON *out, Error *err)
{
    int rounds = (int)json_int(in, "rounds", 1);
    pthread_t threads[2];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = thread_start("contender", contend, &rounds);
    bool done = true;
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autofree void *failure = NULL;
        pthread_join(threads[i], &failure);
        if (failure != NULL)
            *err = *(Error *)failure;
        done = done && failure == NULL;
    }
    return done;
}

static bool locate(const cJSON *in, cJSON *out, G_GNUC_UNUSED Error *err)
{
    g_autofree char *url = store_url(store, text(in, "key"));
    json_add_string(out, "url", url);
    json_add_string(out, "region", store_region(store));
    return true;
}

static bool check(const cJSON *in, cJSON *out, G_GNUC_UNUSED Error *err)
{
    cJSON *problems = cJSON_AddArrayToObject(out, "problems");
    if (store != NULL)
        store_check(store, collect, problems);
    if (queue != NULL)
        queue_check(queue, json_flag(in, "importer") ? SIDE_IMPORT : SIDE_EXPORT, collect,
                    problems);
    return true;
}

static bool send_message(const cJSON *in, G_GNUC_UNUSED cJSON *out, Error *err)
{
    return queue_send(queue, text(in, "body"), text(in, "group"), text(in, "unique"), err);
}

static bool receive(const cJSON *in, cJSON *out, Error *err)
{
    g_autoptr(GPtrArray) messages = queue_receive(queue, (int)json_int(in, "wait", 0), 60, err);
    cJSON *items = cJSON_AddArrayToObject(out, "messages");
    for (guint i = 0; messages != NULL && i < messages->len; i++) {
        cJSON *item = json_append_object(items);
        json_add_string(item, "body", ((QueueMessage *)messages->pdata[i])->body);
        json_add_string(item, "receipt", ((QueueMessage *)messages->pdata[i])->receipt);
    }
    return messages != NULL;
}

static bool settle(const cJSON *in, G_GNUC_UNUSED cJSON *out, Error *err)
{
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    for (const cJSON *item = json_get(in, "messages")->child; item != NULL; item = item->next) {
        QueueMessage message = {.receipt = text(item, "receipt")};
        g_ptr_array_add(messages, g_memdup2(&message, sizeof message));
    }
    int seconds = (int)json_int(in, "hide", -1);
    return seconds < 0 ? queue_delete(queue, messages, err)
                       : queue_hide(queue, messages, seconds, err);
}

static bool notify(const cJSON *in, G_GNUC_UNUSED cJSON *out, Error *err)
{
    config.notify =
        (NotifyConfig){config.queue.url, config.queue.access, "Analytics", "Warehouse", NULL,
                       "Production",     "After load",        SIDE_IMPORT};
    g_auto(GStrv) manifests = json_strings(in, "manifests");
    g_auto(GStrv) tables = json_strings(in, "tables");
    g_autoptr(Notifier) notifier = notifier_open(&config, err);
    return notifier != NULL &&
           notifier_post(notifier, json_int(in, "batch", 0), manifests, tables, err);
}

static bool login(const cJSON *in, cJSON *out, Error *err)
{
    DatabaseConfig database = {.cluster = text(in, "cluster"),
                               .workgroup = text(in, "workgroup"),
                               .region = text(in, "region")};
    g_autofree char *user = NULL;
    g_autofree char *password = NULL;
    bool done =
        redshift_login(&database, text(in, "host"), "dev", text(in, "user"), &user, &password, err);
    json_add_string(out, "user", user);
    json_add_string(out, "password", password);
    return done;
}

static bool keys(G_GNUC_UNUSED const cJSON *in, cJSON *out, Error *err)
{
    g_auto(AwsKeys) found = {0};
    bool done = aws_identity_keys(store_identity(store), &found, err);
    json_add_strings(out, "keys",
                     (char *[]){found.access_key, found.secret_key, found.token, NULL});
    return done;
}

static bool address(const cJSON *in, cJSON *out, G_GNUC_UNUSED Error *err)
{
    g_autofree char *url =
        aws_base_url(text(in, "service"), text(in, "region"), NULL, text(in, "bucket"));
    json_add_string(out, "url", url);
    return true;
}

static bool trusts(const cJSON *in, cJSON *out, G_GNUC_UNUSED Error *err)
{
    cJSON_AddBoolToObject(out, "trusted", aws_may_carry_keys(text(in, "url")));
    return true;
}

static const struct {
    const char *name;
    bool (*run)(const cJSON *in, cJSON *out, Error *err);
} calls[] = {
    {"put", put},         {"get", get},       {"stream", stream},
    {"list", list},       {"race", race},     {"remove", remove_keys},
    {"locate", locate},   {"check", check},   {"send", send_message},
    {"receive", receive}, {"settle", settle}, {"notify", notify},
    {"login", login},     {"keys", keys},     {"address", address},
    {"trusts", trusts},
};

static bool open_transport(const cJSON *settings, Error *err)
{
    AwsAccess access = {text(settings, "endpoint"), text(settings, "region"),
                        text(settings, "role_arn"), text(settings, "external_id")};
    config.pipeline = text(settings, "pipeline");
    config.store = (StoreConfig){
        .url = text(settings, "store"), .access = access, .kms_key = text(settings, "kms_key")};
    config.queue = (QueueConfig){.url = text(settings, "queue"), .access = access};
    if (store == NULL && config.store.url != NULL) {
        store = config.pipeline != NULL ? store_open(&config, err)
                                        : store_open_url(config.store.url, &config.store, err);
        if (store == NULL)
            return false;
    }
    if (queue == NULL && config.queue.url != NULL)
        return (queue = queue_open(config.queue.url, &access, err)) != NULL;
    return true;
}

static void answer(const cJSON *settings, const char *line)
{
    Error err;
    g_autoptr(cJSON) in = json_parse(line, strlen(line), &err);
    g_autoptr(cJSON) out = cJSON_CreateObject();
    size_t i = 0;
    while (strcmp(calls[i].name, text(in, "call")) != 0)
        g_assert_true(++i < G_N_ELEMENTS(calls));
    if (!open_transport(settings, &err) || !calls[i].run(in, out, &err))
        describe(cJSON_AddObjectToObject(out, "error"), &err);
    g_autofree char *reply = json_print(out);
    puts(reply);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    Error err;
    g_autoptr(cJSON) settings = json_parse(argv[argc - 1], strlen(argv[argc - 1]), &err);
    stop_install_handlers();
    log_configure(LOG_DEBUG, false);
    retry_set_patience(json_int(settings, "patience", 30) * SECONDS);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0)
        answer(settings, line);
    free(line);
    store_free(store);
    queue_free(queue);
    return 0;
}
