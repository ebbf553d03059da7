#include "exporter/modes/matcher.h"

#include "exporter/modes/spool.h"

#include <string.h>

/* At the most rows, a lane of both lists takes 40 MB and the marks 63 MB. */
#define LANES 512
#define BLOCK_BYTES ((size_t)32 << 10)

typedef struct {
    Digest key, row;
    uint32_t number;
    uint16_t list;
    uint16_t operation; /* that made a later row; 0 if it is unchanged */
} Entry;

struct Matcher {
    Spool *spool;
    unsigned sent;
    uint32_t counts[2];
    uint8_t *marks[2];
};

Matcher *matcher_new(unsigned sent)
{
    Matcher *matcher = g_new0(Matcher, 1);
    matcher->sent = sent;
    matcher->spool = spool_new(LANES, BLOCK_BYTES, false);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    if (matcher == NULL)
        return;
    spool_free(matcher->spool);
    g_free(matcher->marks[LIST_EARLIER]);
    g_free(matcher->marks[LIST_LATER]);
    g_free(matcher);
}

bool matcher_add(Matcher *matcher, List list, Digest key, Digest row, Error *err)
{
    if (matcher->counts[list] == MATCHER_MAX_ROWS) {
        error_set(err, ERROR_USAGE, "it has more than %d rows to compare", MATCHER_MAX_ROWS);
        return error_hint(err, "Use mode \"cdc\" or \"full\", or a cursor with a lookback.");
    }
    Entry entry = {key, row, matcher->counts[list]++, (uint16_t)list, OPERATION_INSERT};
    return spool_write(matcher->spool, key.halves[0] % LANES, &entry, sizeof entry, err);
}

static bool digest_equal(const Digest *a, const Digest *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static guint hash_key(const void *entry)
{
    return (guint)((const Entry *)entry)->key.halves[1];
}

static gboolean same_key(const void *a, const void *b)
{
    return digest_equal(&((const Entry *)a)->key, &((const Entry *)b)->key);
}

static bool append_entries(void *entries, const char *data, size_t size, Error *err G_GNUC_UNUSED)
{
    g_array_append_vals(entries, data, (guint)(size / sizeof(Entry)));
    return true;
}

static void mark(Matcher *matcher, const Entry *entry)
{
    matcher->marks[entry->list][entry->number / 8] |= (uint8_t)(1U << entry->number % 8);
}

static void match_lane(Matcher *matcher, Entry *entries, size_t count, Matches *matches)
{
    g_autoptr(GHashTable) later = g_hash_table_new(hash_key, same_key);
    for (Entry *entry = entries; entry < entries + count; entry++)
        if (entry->list == LIST_LATER)
            matches->key_repeats |= !g_hash_table_add(later, entry);
    for (Entry *entry = entries; entry < entries + count; entry++) {
        if (entry->list == LIST_LATER)
            continue;
        Entry *successor = g_hash_table_lookup(later, entry);
        if (successor == NULL) {
            mark(matcher, entry);
            matches->vanished++;
        } else {
            successor->operation =
                digest_equal(&successor->row, &entry->row) ? 0 : OPERATION_UPDATE;
            matches->surviving++;
        }
    }
    for (const Entry *entry = entries; entry < entries + count; entry++) {
        if (entry->list == LIST_EARLIER || entry->operation == 0)
            continue;
        matches->changed++;
        if ((entry->operation & matcher->sent) != 0) {
            mark(matcher, entry);
            matches->marked++;
        }
    }
}

bool matcher_finish(Matcher *matcher, Matches *matches, Error *err)
{
    *matches = (Matches){0};
    for (List list = LIST_EARLIER; list <= LIST_LATER; list++)
        matcher->marks[list] = g_malloc0(matcher->counts[list] / 8 + 1);
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    for (size_t lane = 0; lane < LANES; lane++) {
        g_array_set_size(entries, 0);
        if (!spool_read(matcher->spool, lane, append_entries, entries, err))
            return false;
        if (entries->len > 0)
            match_lane(matcher, (Entry *)(void *)entries->data, entries->len, matches);
    }
    return true;
}

bool matcher_marked(const Matcher *matcher, List list, uint32_t number)
{
    return (matcher->marks[list][number / 8] >> number % 8 & 1) != 0;
}
