#include "importer/apply/rows.h"

#include "common/base/stop.h"
#include "importer/apply/unfit.h"
#include "importer/targets/redshift_copy.h"

/* One reading of some of a step's files. */
typedef struct {
    Target *target;
    RowLoad *load;
    const Shape *shape;
    bool *checked; /* for each column */
    Cell *key;     /* room for one */
    Bulk *bulk;    /* NULL while only looking */
    Bulk *keeper;  /* of values that are set aside */
    bool keeps;    /* this is the reading that writes them */
    bool dirty;    /* looking found a row that Redshift's COPY must not be given */
} Pass;

static void pass_clear(Pass *pass)
{
    g_free(pass->checked);
    g_free(pass->key);
    bulk_free(pass->bulk);
    bulk_free(pass->keeper);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

static bool set_aside(Pass *pass, Cell *row, size_t column, Fit fit, bool removal, Error *err)
{
    pass->dirty = true;
    if (!unfit_is_allowed(pass->target, pass->load, row, column, fit, err))
        return false;
    if (pass->keeps && !removal) {
        if (!unfit_keep(pass->target, pass->load, row, column, fit, &pass->keeper, err))
            return false;
        pass->load->set_aside++;
    }
    row[column] = NULL_CELL;
    return true;
}

static bool check_cells(Pass *pass, Cell *row, bool removal, Error *err)
{
    Engine engine = pass->target->engine;
    for (size_t i = 0; i < pass->shape->column_count; i++) {
        if (!pass->checked[i])
            continue;
        /* UNLOAD may pad. */
        if (pass->shape->columns[i].type.kind == TYPE_CHAR)
            while (row[i].size > 0 && row[i].data[row[i].size - 1] == ' ')
                row[i].size--;
        Fit fit = exact_fit(engine, pass->load->fields[i], row[i]);
        pass->dirty |= fit != FIT;
        if (fit != FIT && fit != AWKWARD_EMPTY_BINARY &&
            !set_aside(pass, row, i, fit, removal, err))
            return false;
    }
    for (int column;
         engine == ENGINE_REDSHIFT && (column = fit_cell_to_shed(pass->shape, row)) >= 0;)
        if (!set_aside(pass, row, (size_t)column, UNFIT_ROW, removal, err))
            return false;
    return true;
}

static bool cell_is(Cell cell, char letter)
{
    return cell.size == 1 && *cell.data == letter;
}

static bool take_key(void *context, Cell *row, Error *err)
{
    const Pass *pass = context;
    for (size_t i = 0; i < pass->shape->key_count; i++)
        pass->key[i] = row[pass->shape->key[i]];
    return bulk_row(pass->bulk, pass->key, err);
}

static bool take_row(void *context, Cell *row, Error *err)
{
    Pass *pass = context;
    const Step *step = pass->load->step;
    Cell *further = row + pass->shape->column_count;
    int64_t count = step->layout == LAYOUT_COUNTED ? cell_to_int(*further) : 1;
    pass->load->facts.removes |= count < 0;
    pass->load->facts.partial_rows += step->partial && further[1 + step->timed].state == CELL_VALUE;
    if (!check_cells(pass, row, count < 0, err))
        return false;
    bool deletion = step->layout == LAYOUT_KEYED && !cell_is(*further, ROW_UPSERT);
    int64_t repeats = pass->load->part == PART_UPSERTS && deletion ? 0 : 1;
    if (count > 1 && pass->target->engine == ENGINE_REDSHIFT) {
        repeats = count;
        *further = cell_of("1", 1);
        pass->dirty = true;
    }
    for (int64_t i = 0; pass->bulk != NULL && i < repeats; i++)
        if (!bulk_row(pass->bulk, row, err))
            return false;
    return true;
}

static bool take_text(void *bulk, const char *data, size_t size, Error *err)
{
    return bulk_text(bulk, data, size, err);
}

static void body_free(void *body)
{
    g_string_free(body, true);
}

GHashTable *rows_new_bodies(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, body_free);
}

static bool read_file(Pass *pass, const StagedFile *file, bool by_row, Error *err)
{
    const Step *step = pass->load->step;
    Store *store = pass->target->store;
    GHashTable *kept = pass->load->bodies;
    g_autoptr(GString) fetched = NULL;
    if (stop_requested())
        return error_stopped(err);
    if (!prefetch_take(pass->load->prefetch, file, &fetched, err))
        return false;
    if (kept != NULL && fetched != NULL)
        g_hash_table_insert(kept, (void *)file, g_steal_pointer(&fetched));
    const GString *body = kept != NULL ? g_hash_table_lookup(kept, file) : fetched;
    if (by_row)
        return reader_rows(store, file, body, step->null_marker, step_field_count(step),
                           pass->load->part == PART_KEYS ? take_key : take_row, pass, err);
    bulk_expect(pass->bulk, file->rows);
    return reader_text(store, file, body, take_text, pass->bulk, err);
}

static bool open_bulk(Pass *pass, Error *err)
{
    const RowLoad *load = pass->load;
    size_t count = load->part == PART_KEYS      ? pass->shape->key_count
                   : load->part == PART_UPSERTS ? pass->shape->column_count
                                                : step_field_count(load->step);
    pass->bulk =
        bulk_open(pass->target, load->table, load->fields, count, load->step->null_marker, err);
    return pass->bulk != NULL;
}

static bool is_wanted(const RowLoad *load, const StagedFile *file)
{
    return load->only == NULL || load->only == file;
}

/* Text with a NUL, the one value that PostgreSQL cannot hold, comes in an unfit file. */
static bool keep_unfit_on_postgres(Pass *pass, Error *err)
{
    RowLoad *load = pass->load;
    const GPtrArray *files = load->step->files;
    Prefetch *prefetch = g_steal_pointer(&load->prefetch);
    bool kept = pass->keeps = true;
    for (guint i = 0; kept && i < files->len; i++) {
        const StagedFile *file = files->pdata[i];
        kept = !file->unfit || !is_wanted(load, file) || read_file(pass, file, true, err);
    }
    load->prefetch = prefetch;
    load->facts = (StageFacts){0};
    pass->keeps = false;
    return kept && (pass->keeper == NULL || bulk_finish(pass->keeper, err));
}

static bool load_into_postgres(Pass *pass, bool by_row, Error *err)
{
    const RowLoad *load = pass->load;
    const GPtrArray *files = load->step->files;
    bool has_unfit = false;
    for (guint i = 0; i < files->len; i++) {
        const StagedFile *file = files->pdata[i];
        has_unfit |= file->unfit && is_wanted(load, file);
        /* UNLOAD leaves a lone \. unquoted, where PostgreSQL would stop reading. */
        by_row |= file->etag != NULL && step_field_count(load->step) == 1;
    }
    for (size_t i = 0; i < pass->shape->column_count; i++)
        pass->checked[i] |= has_unfit;
    bool sets_aside = pass->target->config->target.unfit == UNFIT_SET_ASIDE;
    if ((has_unfit && sets_aside && !keep_unfit_on_postgres(pass, err)) || !open_bulk(pass, err))
        return false;
    by_row |= has_unfit || !bulk_takes_text(pass->bulk);
    for (guint i = 0; i < files->len; i++)
        if (is_wanted(load, files->pdata[i]) && !read_file(pass, files->pdata[i], by_row, err))
            return false;
    return bulk_finish(pass->bulk, err);
}

/* Nobody has looked at the values in UNLOAD's files, and COPY does not take all of them back. */
static bool unloaded_may_be_dirty(const Pass *pass)
{
    bool sets_aside = pass->target->config->target.unfit == UNFIT_SET_ASIDE;
    for (size_t i = 0; i < pass->shape->column_count; i++) {
        TypeKind kind = pass->load->fields[i]->type.kind;
        if (kind == TYPE_BINARY || (sets_aside && (kind == TYPE_REAL || kind == TYPE_DOUBLE)))
            return true;
    }
    return false;
}

/* Rewrites the files that the manifest leaves out, or with `all` every file, and loads them. */
static bool restage(Pass *pass, bool all, Error *err)
{
    const GPtrArray *files = pass->load->step->files;
    pass->keeps = true;
    for (guint i = 0; i < files->len; i++) {
        const StagedFile *file = files->pdata[i];
        if (!all && !file->unfit)
            continue;
        if ((pass->bulk == NULL && !open_bulk(pass, err)) || !read_file(pass, file, true, err))
            return false;
    }
    return (pass->bulk == NULL || bulk_finish(pass->bulk, err)) &&
           (pass->keeper == NULL || bulk_finish(pass->keeper, err));
}

static bool load_into_redshift(Pass *pass, bool by_row, Error *err)
{
    RowLoad *load = pass->load;
    const Step *step = load->step;
    RedshiftCopy copy = {.table = load->table,
                         .columns = load->fields,
                         .count = step_field_count(step),
                         .null_marker = step->null_marker,
                         .key = step->manifest,
                         .is_manifest = true};
    for (size_t i = 0; i < pass->shape->column_count; i++)
        pass->checked[i] = true;
    bool distrust_unloaded = unloaded_may_be_dirty(pass);
    for (guint i = 0; i < step->files->len && !pass->dirty; i++) {
        const StagedFile *file = step->files->pdata[i];
        if (file->unfit)
            continue;
        copy.rows += file->rows;
        if ((by_row || (file->etag != NULL && distrust_unloaded)) &&
            !read_file(pass, file, true, err))
            return false;
    }
    bool all = pass->dirty;
    if (all)
        load->facts = (StageFacts){0};
    /* An unfit value stops the step before Redshift has spent anything on it. */
    return restage(pass, all, err) &&
           (all || copy.rows == 0 || redshift_copy(pass->target, &copy, err));
}

bool rows_load(Target *target, RowLoad *load, Error *err)
{
    const Step *step = load->step;
    if (step->files->len == 0)
        return true;
    g_auto(Pass) pass = {.target = target,
                         .load = load,
                         .shape = step->shape,
                         .checked = g_new0(bool, step->shape->column_count),
                         .key = g_new(Cell, step->shape->key_count)};
    bool by_row = step->partial || step->layout == LAYOUT_COUNTED || load->part != PART_WHOLE;
    for (size_t i = 0; load->part != PART_KEYS && i < step->shape->column_count; i++) {
        pass.checked[i] =
            exact_needs_scan(target->engine, &step->shape->columns[i], load->fields[i]);
        by_row |= pass.checked[i];
    }
    return target->engine == ENGINE_REDSHIFT ? load_into_redshift(&pass, by_row, err)
                                             : load_into_postgres(&pass, by_row, err);
}
