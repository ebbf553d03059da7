#include "exporter/modes/fingerprint.h"

#include "exporter/modes/md5.h"

#include <inttypes.h>
#include <string.h>

/* Sums, so that the order of the rows does not matter. */
typedef struct {
    uint64_t rows, sums[2];
} Total;

typedef struct {
    Sink sink;
    Sink *next; /* may be NULL */
    size_t column_count;
    GChecksum *md5;
    GString *line;
    Total *total;
} Adder;

typedef struct {
    Source source;
    Source *real;
    GHashTable *totals; /* SourceTable -> Total */
} Tap;

/* Keyed, or the fingerprint of a small table would let someone test guesses at a masked value. */
static char *seal(const TablePlan *plan, const char *text)
{
    const char *key = plan->any_masked ? plan->mask_key : "";
    g_autofree char *labelled = g_strconcat("fingerprint ", text, NULL);
    uint8_t mac[SHA256_SIZE];
    hmac_sha256(key, strlen(key), labelled, strlen(labelled), mac);
    char *hex = g_malloc(SHA256_HEX_SIZE);
    hex_encode(mac, sizeof mac / 2, hex);
    return hex;
}

static char *seal_total(const TablePlan *plan, const Total *total)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64 " %" PRIu64 " %" PRIu64, total->rows,
                                            total->sums[0], total->sums[1]);
    return seal(plan, text);
}

static bool add_row(Sink *sink, const Cell *cells, Error *err)
{
    Adder *adder = (Adder *)sink;
    GString *line = g_string_truncate(adder->line, 0);
    csv_append_row(line, cells, adder->column_count, NULL_TEXT);
    Digest digest = md5_of(adder->md5, line->str, line->len);
    adder->total->rows++;
    adder->total->sums[0] += digest.halves[0];
    adder->total->sums[1] += digest.halves[1];
    return adder->next == NULL || adder->next->row(adder->next, cells, err);
}

static bool read_and_add(Source *source, const Selection *selection, Sink *next, Total *total,
                         Error *err)
{
    g_autoptr(GChecksum) md5 = g_checksum_new(G_CHECKSUM_MD5);
    g_autoptr(GString) line = g_string_new(NULL);
    Adder adder = {{.row = add_row}, next, selection->column_count, md5, line, total};
    return source->ops->read(source, selection, &adder.sink, err);
}

bool fingerprint_take(Source *source, const TablePlan *plan, char **fingerprint, Error *err)
{
    Selection selection = plan_selection(plan);
    if (source->ops->fingerprint == NULL) {
        Total total = {0};
        if (!read_and_add(source, &selection, NULL, &total, err))
            return false;
        *fingerprint = seal_total(plan, &total);
        return true;
    }
    g_autofree char *text = NULL;
    if (!source->ops->fingerprint(source, &selection, &text, err))
        return false;
    *fingerprint = text == NULL ? NULL : seal(plan, text);
    return true;
}

static bool tap_read(Source *source, const Selection *selection, Sink *sink, Error *err)
{
    Tap *tap = (Tap *)source;
    Total *total = g_new0(Total, 1);
    g_hash_table_insert(tap->totals, (void *)selection->table, total);
    return read_and_add(tap->real, selection, sink, total, err);
}

static void tap_free(Source *source)
{
    g_hash_table_unref(((Tap *)source)->totals);
    g_free(source);
}

Source *fingerprint_tap(Source *source)
{
    static const SourceOps ops = {.read = tap_read, .free = tap_free};
    Tap *tap = g_new(Tap, 1);
    *tap = (Tap){*source, source, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    tap->source.ops = &ops;
    return &tap->source;
}

char *fingerprint_tapped(Source *tap, const TablePlan *plan)
{
    return seal_total(plan, g_hash_table_lookup(((Tap *)tap)->totals, plan->table));
}
