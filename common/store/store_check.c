#include "common/store/store_check.h"

#include "common/base/digest.h"
#include "common/store/driver.h"

#include <string.h>

#define SCRATCH_TEXT "redferry tests the store with this object, and removes it at once.\n"

static char *scratch_key(void)
{
    g_autofree char *name = random_hex(8);
    return g_strconcat("scratch/", name, NULL);
}

static bool write_scratch(Store *store, const char *key, bool conditional, const char *version,
                          bool *written, Error *err)
{
    StoreWrite write = {key, SCRATCH_TEXT, strlen(SCRATCH_TEXT), NULL, conditional, version};
    return store->ops->write(store, &write, written, err);
}

static bool refuses(Store *store, const char *key, const char *version, Error *err)
{
    bool written = false;
    if (!write_scratch(store, key, true, version, &written, err))
        return false;
    if (!written)
        return true;
    error_set(err, ERROR_USAGE, "cannot use the store %s: it ignores %s on writes", store->root,
              version == NULL ? "If-None-Match" : "If-Match");
    error_detail(err, "Without conditional writes, two exporters could overwrite each other.");
    return error_hint(err, "Use Amazon S3, or upgrade the server to a version that has them.");
}

static bool enforces_conditions(Store *store, const char *key, Error *err)
{
    return refuses(store, key, NULL, err) &&
           refuses(store, key, "00000000000000000000000000000000", err);
}

bool store_prove_conditions(Store *store, Error *err)
{
    g_autofree char *key = scratch_key();
    bool written = false;
    if (!write_scratch(store, key, false, NULL, &written, err))
        return false;
    bool enforced = enforces_conditions(store, key, err);
    Error later;
    return store_remove(store, (const char *[]){key}, 1, enforced ? err : &later) && enforced;
}

static bool reads_back(Store *store, const char *key, Error *err)
{
    g_auto(StoreObject) object = {0};
    if (!store_get(store, key, sizeof SCRATCH_TEXT, &object, err))
        return false;
    return (object.body != NULL && strcmp(object.body->str, SCRATCH_TEXT) == 0) ||
           error_set(err, ERROR_USAGE, "cannot use the store %s: it does not return what it took",
                     store->root);
}

void store_check(Store *store, StoreReport *report, void *context)
{
    if (!store->ops->inspect(store, report, context))
        return;
    g_autofree char *key = scratch_key();
    Error problem;
    bool written = false;
    if (!write_scratch(store, key, false, NULL, &written, &problem) ||
        !reads_back(store, key, &problem) || !enforces_conditions(store, key, &problem))
        report(context, &problem);
    if (!store_remove(store, (const char *[]){key}, 1, &problem))
        report(context, &problem);
}
