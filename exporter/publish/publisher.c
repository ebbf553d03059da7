#include "exporter/publish/publisher.h"

#include "common/base/clock.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "exporter/publish/handoff.h"

#include <inttypes.h>

/* Patient parcels of this much raw data are worth a batch, which the importer can start on. */
#define WORTH_A_BATCH (INT64_C(16) << 20)
/* Keeps the batch object far below its limit. */
#define ENOUGH_STEPS 4000

struct Publisher {
    const Config *config;
    Handoff *handoff;
    StagingArea *area;
    pthread_t thread;
    cJSON *state; /* the thread's own, as are the next two */
    char *position;
    int64_t source_time;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    GPtrArray *unpublished; /* every Parcel that is in no batch yet */
    GQueue waiting;         /* those that have been submitted */
    cJSON *notes;
    int64_t due; /* when the waiting parcels go */
    int64_t waiting_bytes;
    int64_t open_number; /* of the folder in which new files go */
    int64_t last_ticket, done_ticket;
    bool closing, failed;
    Error failure;
};

static char *data_folder(int64_t number)
{
    return g_strdup_printf(DATA_PREFIX "%020" PRId64 "/", number);
}

Parcel *parcel_new_idle(Publisher *publisher)
{
    Parcel *parcel = g_new0(Parcel, 1);
    parcel->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    parcel->publisher = publisher;
    parcel->floor = INT64_MAX;
    LOCKED(&publisher->lock);
    g_ptr_array_add(publisher->unpublished, parcel);
    return parcel;
}

void parcel_hold(Parcel *parcel, const Parcel *other)
{
    LOCKED(&parcel->publisher->lock);
    parcel->floor = MIN(parcel->floor, parcel->publisher->open_number);
    if (other != NULL)
        parcel->floor = MIN(parcel->floor, other->floor);
}

Parcel *parcel_new(Publisher *publisher)
{
    Parcel *parcel = parcel_new_idle(publisher);
    parcel_hold(parcel, NULL);
    return parcel;
}

void parcel_free(Parcel *parcel)
{
    if (parcel == NULL)
        return;
    if (parcel->publisher != NULL) {
        LOCKED(&parcel->publisher->lock);
        g_ptr_array_remove_fast(parcel->publisher->unpublished, parcel);
    }
    g_ptr_array_unref(parcel->steps);
    cJSON_Delete(parcel->state);
    g_free(parcel->position);
    g_free(parcel);
}

static void set_section(cJSON *state, const char *section, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(state, section);
    cJSON_AddItemToObject(state, section, value);
}

/* Returns whether the parcel needs a batch. */
static bool unpack(Publisher *publisher, Parcel *parcel, Batch *batch)
{
    bool needs_batch = parcel->steps->len > 0 || parcel->state != NULL;
    g_ptr_array_remove_fast(publisher->unpublished, parcel);
    parcel->publisher = NULL;
    while (parcel->steps->len > 0)
        g_ptr_array_add(batch->steps, g_ptr_array_steal_index(parcel->steps, 0));
    if (parcel->state != NULL)
        set_section(publisher->state, parcel->section, g_steal_pointer(&parcel->state));
    if (parcel->position != NULL) {
        g_free(publisher->position);
        publisher->position = g_steal_pointer(&parcel->position);
    }
    publisher->source_time = MAX(publisher->source_time, parcel->source_time);
    parcel_free(parcel);
    return needs_batch;
}

static void close_batch(Publisher *publisher, Batch *batch)
{
    while (publisher->notes->child != NULL) {
        cJSON *note = cJSON_DetachItemViaPointer(publisher->notes, publisher->notes->child);
        g_autofree char *section = g_strdup(note->string);
        set_section(publisher->state, section, note);
    }
    g_autofree char *folder = data_folder(++publisher->open_number);
    staging_move(publisher->area, folder);
    batch->data_floor = publisher->open_number;
    for (guint i = 0; i < publisher->unpublished->len; i++)
        batch->data_floor =
            MIN(batch->data_floor, ((Parcel *)publisher->unpublished->pdata[i])->floor);
    batch->position = g_strdup(publisher->position);
    batch->source_time = publisher->source_time;
}

/* Waits for parcels that are due, and returns the last one's ticket, or 0 at the end. */
static int64_t collect(Publisher *publisher, Batch *batch, bool *needs_batch)
{
    LOCKED(&publisher->lock);
    for (int64_t now; !publisher->closing && (now = g_get_monotonic_time()) < publisher->due;)
        cond_wait_for(&publisher->changed, &publisher->lock, MIN(publisher->due - now, HOURS));
    if (publisher->closing)
        return 0;
    while (publisher->waiting.length > 0 && batch->steps->len < ENOUGH_STEPS)
        *needs_batch |= unpack(publisher, g_queue_pop_head(&publisher->waiting), batch);
    if (publisher->waiting.length == 0) {
        publisher->due = INT64_MAX;
        publisher->waiting_bytes = 0;
    }
    if (*needs_batch)
        close_batch(publisher, batch);
    return publisher->last_ticket - publisher->waiting.length;
}

static void *publish_loop(void *argument)
{
    Publisher *publisher = argument;
    for (bool published = true; published;) {
        g_autoptr(Batch) batch = batch_new();
        bool needs_batch = false;
        int64_t ticket = collect(publisher, batch, &needs_batch);
        if (ticket == 0)
            break;
        Error err;
        batch->state = publisher->state;
        published = needs_batch ? handoff_publish(publisher->handoff, publisher->area, batch, &err)
                                : handoff_checkpoint(publisher->handoff, publisher->position, &err);
        batch->state = NULL;

        LOCKED(&publisher->lock);
        if (published) {
            publisher->done_ticket = ticket;
        } else {
            publisher->failed = true;
            publisher->failure = err;
            stop_interrupt();
        }
        pthread_cond_broadcast(&publisher->changed);
    }
    return NULL;
}

Publisher *publisher_new(const Config *config, Store *store, const Origin *origin, Error *err)
{
    Handoff *handoff = handoff_new(config, store, origin, err);
    if (handoff == NULL)
        return NULL;
    g_autofree char *folder = data_folder(origin->number + 1);
    Publisher *publisher = g_new(Publisher, 1);
    *publisher = (Publisher){.config = config,
                             .handoff = handoff,
                             .area = staging_new(store, folder),
                             .state = cJSON_Duplicate(origin->state, true),
                             .position = g_strdup(origin->position),
                             .unpublished = g_ptr_array_new(),
                             .notes = cJSON_CreateObject(),
                             .due = INT64_MAX,
                             .open_number = origin->number + 1};
    pthread_mutex_init(&publisher->lock, NULL);
    pthread_cond_init(&publisher->changed, NULL);
    publisher->thread = thread_start("publish", publish_loop, publisher);
    return publisher;
}

void publisher_free(Publisher *publisher)
{
    if (publisher == NULL)
        return;
    {
        LOCKED(&publisher->lock);
        publisher->closing = true;
        pthread_cond_broadcast(&publisher->changed);
    }
    pthread_join(publisher->thread, NULL);
    g_queue_clear_full(&publisher->waiting, (GDestroyNotify)parcel_free);
    g_ptr_array_unref(publisher->unpublished);
    staging_free(publisher->area);
    handoff_free(publisher->handoff);
    cJSON_Delete(publisher->state);
    cJSON_Delete(publisher->notes);
    g_free(publisher->position);
    g_free(publisher);
}

bool publisher_healthy(Publisher *publisher, Error *err)
{
    LOCKED(&publisher->lock);
    if (publisher->failed)
        *err = publisher->failure;
    return !publisher->failed;
}

StagingArea *publisher_staging(Publisher *publisher)
{
    return publisher->area;
}

int64_t publisher_submit(Publisher *publisher, Parcel *parcel)
{
    LOCKED(&publisher->lock);
    for (guint i = 0; i < parcel->steps->len; i++)
        publisher->waiting_bytes += step_raw_bytes(parcel->steps->pdata[i]);
    bool may_wait = parcel->patient && publisher->waiting_bytes < WORTH_A_BATCH;
    int64_t due = may_wait ? g_get_monotonic_time() + publisher->config->batch.interval : 0;
    publisher->due = MIN(publisher->due, due);
    g_queue_push_tail(&publisher->waiting, parcel);
    pthread_cond_broadcast(&publisher->changed);
    return ++publisher->last_ticket;
}

void publisher_note(Publisher *publisher, const char *section, cJSON *state)
{
    LOCKED(&publisher->lock);
    set_section(publisher->notes, section, state);
}

int64_t publisher_done(Publisher *publisher)
{
    LOCKED(&publisher->lock);
    return publisher->done_ticket;
}

bool publisher_wait(Publisher *publisher, int64_t ticket, Error *err)
{
    LOCKED(&publisher->lock);
    while (!publisher->failed && publisher->done_ticket < ticket) {
        if (ticket > publisher->last_ticket - publisher->waiting.length) {
            publisher->due = 0;
            pthread_cond_broadcast(&publisher->changed);
        }
        pthread_cond_wait(&publisher->changed, &publisher->lock);
    }
    if (publisher->done_ticket < ticket)
        *err = publisher->failure;
    return publisher->done_ticket >= ticket;
}
