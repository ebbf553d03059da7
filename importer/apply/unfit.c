#include "importer/apply/unfit.h"

#include "importer/apply/books.h"

#include <inttypes.h>

#define CHUNK_BYTES 60000
#define SHOWN_KEY_BYTES 200

/* Cuts at a character's border. */
static size_t whole_characters(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    for (int back = 0; back < 3 && (text[limit] & 0xC0) == 0x80; back++)
        limit--;
    return limit;
}

/* As a row of CSV; empty for a table with no key. */
static char *row_key(const Shape *shape, const Cell *row, size_t limit)
{
    g_autofree Cell *key = g_new(Cell, shape->key_count + 1);
    for (size_t i = 0; i < shape->key_count; i++)
        key[i] = row[shape->key[i]];
    g_autoptr(GString) text = g_string_new(NULL);
    csv_append_row(text, key, shape->key_count, cell_of("", 0));
    return g_strndup(text->str, whole_characters(text->str, MAX(text->len, 1) - 1, limit));
}

bool unfit_is_allowed(const Target *target, const RowLoad *load, const Cell *row, size_t column,
                      Fit fit, Error *err)
{
    const Shape *shape = load->step->shape;
    bool possible =
        (target->engine == ENGINE_REDSHIFT || fit == UNFIT_NUL) && !shape_is_key(shape, column);
    if (possible && target->config->target.unfit == UNFIT_SET_ASIDE)
        return true;
    g_autofree char *key = row_key(shape, row, SHOWN_KEY_BYTES);
    error_set(err, ERROR_DECISION, "%scolumn \"%s\" (%s) has an unfit value in %s%s: it %s",
              shape_is_key(shape, column) ? "key " : "", shape->columns[column].name,
              load->fields[column]->type_name, shape->key_count > 0 ? "the row with key " : "a row",
              key, fit_reason(fit));
    return error_hint(err,
                      "%s the column on the target. Or mend the row on the source, or leave the "
                      "column out, and run `redferry-import recover --yes`.",
                      possible ? "Set target.unfit = \"set_aside\" to load NULL and keep the value "
                                 "in " OWN_SCHEMA "." UNFIT_TABLE_NAME ", or widen"
                               : "Widen");
}

static Bulk *open_keeper(Target *target, const RowLoad *load, size_t field_count, Error *err)
{
    Table *table = target_table(target, OWN_SCHEMA, UNFIT_TABLE_NAME, err);
    if (table == NULL)
        return NULL;
    if (table->columns->len < field_count) {
        error_set(err, ERROR_FAILED, "the table %s is missing or has been altered", table->sql);
        return NULL;
    }
    return bulk_open(target, table, (TableColumn *const *)table->columns->pdata, field_count,
                     load->step->null_marker, err);
}

static Cell text_cell(const char *text)
{
    return cell_of(text, strlen(text));
}

/* Neither engine can store one. */
static GString *spell_nul(Cell value)
{
    GString *text = g_string_sized_new(value.size);
    for (size_t at = 0; at < value.size; at++) {
        size_t run = strnlen(value.data + at, value.size - at);
        g_string_append_len(text, value.data + at, (gssize)run);
        at += run;
        g_string_append(text, at < value.size ? "\\u0000" : "");
    }
    return text;
}

bool unfit_keep(Target *target, const RowLoad *load, const Cell *row, size_t column, Fit fit,
                Bulk **keeper, Error *err)
{
    if (target->mode != TARGET_WRITE)
        return true;
    const Shape *shape = load->step->shape;
    g_autofree char *label = shape_label(shape);
    g_autofree char *key = row_key(shape, row, REDSHIFT_MAX_STRING);
    g_autofree char *batch = g_strdup_printf("%" PRId64, load->batch);
    g_autofree char *id = random_hex(12);
    g_autoptr(GString) spelt = spell_nul(row[column]);
    Cell value = cell_of(spelt->str, spelt->len);
    for (size_t at = 0, chunk = 1; at < value.size; chunk++) {
        size_t size = whole_characters(value.data + at, value.size - at, CHUNK_BYTES);
        g_autofree char *place = g_strdup_printf("%zu", chunk);
        Cell cells[] = {text_cell(target->config->pipeline),
                        text_cell(label),
                        text_cell(shape->columns[column].name),
                        shape->key_count > 0 ? text_cell(key) : NULL_CELL,
                        text_cell(batch),
                        text_cell(id),
                        text_cell(fit_reason(fit)),
                        text_cell(place),
                        cell_of(value.data + at, size)};
        if (*keeper == NULL &&
            (*keeper = open_keeper(target, load, G_N_ELEMENTS(cells), err)) == NULL)
            return false;
        if (!bulk_row(*keeper, cells, err))
            return false;
        at += size;
    }
    return true;
}
