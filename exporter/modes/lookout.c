#include "exporter/modes/lookout.h"

#include "common/base/clock.h"
#include "common/base/thread.h"

#define WATCH_PERIOD (500 * MILLISECONDS)

struct Lookout {
    Source *source;
    Source *joined;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the flag */
    pthread_cond_t changed;
    bool closing;
};

static bool await_turn(Lookout *lookout)
{
    LOCKED(&lookout->lock);
    if (!lookout->closing)
        cond_wait_for(&lookout->changed, &lookout->lock, WATCH_PERIOD);
    return !lookout->closing;
}

/* If the source's connection is lost, the next read finds that out. */
static void *watch(void *argument)
{
    Lookout *lookout = argument;
    Error ignored;
    while (await_turn(lookout) && lookout->source->ops->give_way(lookout->source, &ignored))
        continue;
    return NULL;
}

Lookout *lookout_new(Source *source)
{
    Lookout *lookout = g_new0(Lookout, 1);
    lookout->source = source;
    pthread_mutex_init(&lookout->lock, NULL);
    pthread_cond_init(&lookout->changed, NULL);
    if (source->ops->join != NULL)
        lookout->thread = thread_start("lookout", watch, lookout);
    return lookout;
}

void lookout_free(Lookout *lookout)
{
    if (lookout == NULL)
        return;
    {
        LOCKED(&lookout->lock);
        lookout->closing = true;
        pthread_cond_broadcast(&lookout->changed);
    }
    if (lookout->source->ops->join != NULL)
        pthread_join(lookout->thread, NULL);
    source_free(lookout->joined);
    g_free(lookout);
}

Source *lookout_reader(Lookout *lookout, Error *err)
{
    Source *source = lookout->source;
    if (source->ops->join == NULL)
        return source;
    if (lookout->joined == NULL)
        lookout->joined = source->ops->join(source, err);
    return lookout->joined;
}

bool lookout_recover(Lookout *lookout)
{
    g_clear_pointer(&lookout->joined, source_free);
    return lookout->source->ops->join != NULL;
}
