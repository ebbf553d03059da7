/* One UNLOAD, and the proof that its files are all there. */
#include "exporter/sources/redshift/redshift.h"

#include "common/db/quote.h"
#include "common/db/redshift_auth.h"

#include <inttypes.h>
#include <string.h>

#define MANIFEST_MAX_BYTES ((size_t)64 << 20)

static bool run_unload(Source *source, const char *select, Store *store, const char *folder,
                       const char *marker, Error *err)
{
    const Config *config = source->config;
    g_autofree char *url = store_url(store, folder);
    g_autoptr(GString) sql = g_string_new("UNLOAD (");
    sql_append_literal(sql, ENGINE_REDSHIFT, select);
    g_string_append(sql, ") TO ");
    sql_append_literal(sql, ENGINE_REDSHIFT, url);
    if (!redshift_append_auth(sql, &config->source.database, "source", store, err))
        return false;
    g_string_append_printf(sql,
                           " FORMAT AS CSV NULL AS '%s' ZSTD MANIFEST VERBOSE PARALLEL ON"
                           " MAXFILESIZE 32 MB",
                           marker);
    if (config->store.kms_key != NULL) {
        g_string_append(sql, " KMS_KEY_ID ");
        sql_append_literal(sql, ENGINE_REDSHIFT, config->store.kms_key);
        g_string_append(sql, " ENCRYPTED");
    }
    return db_execute(redshift_db(source), sql->str, err) ||
           error_context(err, "UNLOAD to %s", url);
}

/* The manifest's entries by URL. */
static GHashTable *index_entries(const cJSON *manifest)
{
    GHashTable *entries = g_hash_table_new(g_str_hash, g_str_equal);
    const cJSON *list = json_get(manifest, "entries"), *entry = NULL;
    cJSON_ArrayForEach (entry, list)
        if (json_string(entry, "url") != NULL)
            g_hash_table_insert(entries, (char *)json_string(entry, "url"),
                                json_get(entry, "meta"));
    return entries;
}

/* Adds the files that are both in the manifest and, with the same length, in the store. */
static bool add_files(Store *store, const char *folder, Step *step, int64_t *rows, Error *err)
{
    g_autofree char *key = g_strconcat(folder, "manifest", NULL);
    g_auto(StoreObject) object = {0};
    if (!store_get(store, key, MANIFEST_MAX_BYTES, &object, err))
        return false;
    if (object.body == NULL)
        return true;
    g_autoptr(cJSON) manifest = json_parse(object.body->str, object.body->len, err);
    if (manifest == NULL)
        return error_context(err, "%s", key);
    g_autoptr(GHashTable) entries = index_entries(manifest);
    g_autoptr(GPtrArray) listed = store_list(store, folder, NULL, 0, err);
    for (guint i = 0; listed != NULL && i < listed->len; i++) {
        const StoreEntry *stored = listed->pdata[i];
        g_autofree char *url = store_url(store, stored->key);
        const cJSON *meta = g_hash_table_lookup(entries, url);
        if (json_int(meta, "record_count", 0) <= 0 ||
            json_int(meta, "content_length", -1) != stored->size)
            continue;
        StagedFile *file = step_add_file(step, stored->key);
        file->bytes = stored->size;
        file->rows = json_int(meta, "record_count", 0);
        file->etag = g_strdup(stored->version);
        *rows += file->rows;
    }
    return listed != NULL;
}

bool redshift_unload_query(Source *source, const char *select, Store *store, const char *folder,
                           Step *step, Error *err)
{
    if (!run_unload(source, select, store, folder, step->null_marker, err))
        return false;
    g_autoptr(PGresult) count = db_query(redshift_db(source), "SELECT pg_last_unload_count()", err);
    int64_t found = 0;
    if (count == NULL || !add_files(store, folder, step, &found, err))
        return false;
    if (found == db_int(count, 0, 0))
        return true;
    g_autofree char *url = store_url(store, folder);
    error_set(err, ERROR_TRANSIENT,
              "UNLOAD wrote %" PRId64 " rows, but the files in %s hold %" PRId64,
              db_int(count, 0, 0), url, found);
    return error_hint(err, "Make sure that nothing else removes or changes objects there, and that "
                           "store.endpoint is the S3 that Redshift writes to.");
}
