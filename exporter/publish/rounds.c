#include "exporter/publish/rounds.h"

#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/batch/request.h"
#include "exporter/verify/verifier.h"

#define SECTION "rounds"

struct Rounds {
    const Export *export;
    pthread_mutex_t lock; /* guards all below */
    int64_t current;
    int64_t all;   /* the last round that asked for every table */
    int64_t base;  /* the last that began with a base batch */
    cJSON *tables; /* for each label, the last round that asked for it */
};

Rounds *rounds_new(const Export *export)
{
    const cJSON *stored = json_get(export->origin->state, SECTION);
    const cJSON *tables = json_get(stored, "tables");
    Rounds *rounds = g_new(Rounds, 1);
    *rounds =
        (Rounds){.export = export,
                 .current = json_int(stored, "current", 0),
                 .all = json_int(stored, "all", 0),
                 .base = json_int(stored, "base", 0),
                 .tables = tables != NULL ? cJSON_Duplicate(tables, true) : cJSON_CreateObject()};
    pthread_mutex_init(&rounds->lock, NULL);
    return rounds;
}

void rounds_free(Rounds *rounds)
{
    if (rounds == NULL)
        return;
    cJSON_Delete(rounds->tables);
    g_free(rounds);
}

int64_t rounds_current(Rounds *rounds)
{
    LOCKED(&rounds->lock);
    return rounds->current;
}

bool rounds_want_copy(Rounds *rounds, const TablePlan *plan, int64_t copied_in)
{
    LOCKED(&rounds->lock);
    return copied_in < rounds->current &&
           (copied_in < rounds->all || copied_in < json_int(rounds->tables, plan->label, 0) ||
            copied_in < json_int(rounds->tables, plan->source_label, 0));
}

bool rounds_forbid_merge(Rounds *rounds, int64_t copied_in)
{
    LOCKED(&rounds->lock);
    return copied_in < rounds->base;
}

bool ask_for_new_session(Error *err)
{
    error_set(err, ERROR_TRANSIENT, "starting anew");
    g_strlcpy(err->code, NEW_SESSION, sizeof err->code);
    return false;
}

static void open_round(Rounds *rounds, const Request *request)
{
    rounds->current++;
    if (request->kind == REQUEST_RECOVER)
        rounds->base = rounds->current;
    if (request->kind == REQUEST_RECOVER || request->tables == NULL) {
        log_info("copying every table again, as was asked");
        rounds->all = rounds->current;
        cJSON_Delete(rounds->tables);
        rounds->tables = cJSON_CreateObject();
        return;
    }
    for (char **label = request->tables; *label != NULL; label++) {
        cJSON_DeleteItemFromObjectCaseSensitive(rounds->tables, *label);
        json_add_int(rounds->tables, *label, rounds->current);
    }
}

/* Under the lock, so that no table's state can name a round before the round is published. */
static int64_t submit_rounds(Rounds *rounds, const GPtrArray *requests)
{
    LOCKED(&rounds->lock);
    for (guint i = 0; i < requests->len; i++)
        open_round(rounds, requests->pdata[i]);
    Parcel *parcel = parcel_new(rounds->export->publisher);
    parcel->section = SECTION;
    parcel->state = cJSON_CreateObject();
    json_add_int(parcel->state, "current", rounds->current);
    json_add_int(parcel->state, "all", rounds->all);
    json_add_int(parcel->state, "base", rounds->base);
    cJSON_AddItemToObject(parcel->state, "tables", cJSON_Duplicate(rounds->tables, true));
    return publisher_submit(rounds->export->publisher, parcel);
}

bool rounds_take_requests(Rounds *rounds, Error *err)
{
    const Export *export = rounds->export;
    g_autoptr(GPtrArray) requests = request_list(export->store, err);
    if (requests == NULL)
        return false;
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < requests->len; i++) {
        Request *request = requests->pdata[i];
        const char *const *answered = (const char *const *)export->origin->recovers;
        /* Only a session's first batch can be a base. */
        if (request->kind == REQUEST_RECOVER &&
            (answered == NULL || !g_strv_contains(answered, request->id)))
            return ask_for_new_session(err);
        if (request->kind == REQUEST_RECOVER || request->kind == REQUEST_RESYNC) {
            g_ptr_array_add(taken, request);
            g_ptr_array_add(keys, request_key(request->id));
        }
    }
    if (!verifier_take_requests(export->verifier, requests, err))
        return false;
    return taken->len == 0 ||
           (publisher_wait(export->publisher, submit_rounds(rounds, taken), err) &&
            store_remove(export->store, (const char *const *)keys->pdata, keys->len, err));
}
