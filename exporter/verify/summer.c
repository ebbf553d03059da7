#include "exporter/verify/summer.h"

#include "common/batch/fit.h"
#include "exporter/verify/cell_form.h"
#include "exporter/verify/json_spelling.h"

#include <string.h>

typedef struct {
    Form form;
    bool picks_bucket;
    bool becomes_jsonb; /* in a PostgreSQL table of redferry's making, without being so already */
    Type on_redshift;
    GString *spellings[SPELLING_COUNT]; /* only for JSON */
    Cell spelt[SPELLING_COUNT];
} SummedColumn;

typedef struct {
    Bucket *buckets;
    GString *text; /* of the latest row, */
    uint64_t hash; /* and its hash */
} Variant;

struct Summer {
    Shape *shape;
    size_t bucket_count;
    size_t spelling_count;
    SummedColumn *columns;
    Former *former;
    GString *key;
    Cell *stored;
    Variant variants[ENGINE_COUNT * SPELLING_COUNT];
};

static bool is_jsonb(const Type *type)
{
    g_autofree char *name = type_for_postgres(type);
    return strcmp(name, "jsonb") == 0;
}

Summer *summer_new(const Shape *shape, size_t bucket_count)
{
    Summer *summer = g_new(Summer, 1);
    *summer = (Summer){.shape = shape_ref(shape),
                       .bucket_count = bucket_count,
                       .spelling_count = 1,
                       .columns = g_new0(SummedColumn, shape->column_count),
                       .former = former_new(),
                       .key = g_string_new(NULL),
                       .stored = g_new0(Cell, shape->column_count)};
    for (size_t i = 0; i < shape->column_count; i++) {
        const Column *column = &shape->columns[i];
        SummedColumn *summed = &summer->columns[i];
        summed->form = form_of(column);
        summed->picks_bucket = form_picks_bucket(shape, i);
        summed->on_redshift = type_on_redshift(column_target_type(column));
        if (summed->form != FORM_JSON)
            continue;
        summer->spelling_count = SPELLING_COUNT;
        summed->becomes_jsonb =
            is_jsonb(column_target_type(column)) && column->type.name != type_named("jsonb").name;
        for (size_t spelling = 0; spelling < SPELLING_COUNT; spelling++)
            summed->spellings[spelling] = g_string_new(NULL);
    }
    for (size_t i = 0; i < ENGINE_COUNT * summer->spelling_count; i++)
        summer->variants[i] = (Variant){g_new0(Bucket, bucket_count), .text = g_string_new(NULL)};
    return summer;
}

void summer_free(Summer *summer)
{
    if (summer == NULL)
        return;
    for (size_t i = 0; i < ENGINE_COUNT * summer->spelling_count; i++) {
        g_free(summer->variants[i].buckets);
        g_string_free(summer->variants[i].text, true);
    }
    for (size_t i = 0; i < summer->shape->column_count; i++)
        for (size_t spelling = 0; summer->columns[i].form == FORM_JSON && spelling < SPELLING_COUNT;
             spelling++)
            g_string_free(summer->columns[i].spellings[spelling], true);
    shape_unref(summer->shape);
    former_free(summer->former);
    g_string_free(summer->key, true);
    g_free(summer->columns);
    g_free(summer->stored);
    g_free(summer);
}

/* A target that cannot hold a value has either stopped or set it aside, and then has NULL. */
static Cell as_stored(const Summer *summer, size_t index, Cell value, Engine engine)
{
    const Column *column = &summer->shape->columns[index];
    Fit fit = FIT;
    if (value.state != CELL_VALUE || (value.size > 0 && memchr(value.data, '\0', value.size)))
        return NULL_CELL;
    if (engine == ENGINE_REDSHIFT)
        fit = fit_value(&summer->columns[index].on_redshift, value);
    else if (column->has_override)
        fit = fit_on_postgres(&column->override, value);
    return fit == FIT || fit == AWKWARD_EMPTY_BINARY ? value : NULL_CELL;
}

size_t summer_bucket(Summer *summer, const Cell *cells, Engine engine)
{
    g_string_truncate(summer->key, 0);
    for (size_t i = 0; i < summer->shape->column_count; i++) {
        if (!summer->columns[i].picks_bucket)
            continue;
        Cell value = as_stored(summer, i, cells[i], engine);
        if (summer->columns[i].form == FORM_BINARY)
            value.size = MIN(value.size, 2 * CHUNK_BYTES);
        former_append(summer->former, summer->key, summer->columns[i].form, value, engine);
    }
    return former_hash(summer->former, summer->key, BUCKET_DIGITS) % summer->bucket_count;
}

static void respell(SummedColumn *column, Cell value)
{
    for (Spelling spelling = 0; spelling < SPELLING_COUNT; spelling++)
        column->spelt[spelling] = json_respell(value, spelling, column->spellings[spelling]);
    if (column->becomes_jsonb)
        column->spelt[SPELLING_GIVEN] = column->spelt[SPELLING_JSONB];
}

/* Writes the stored row in every spelling, forming each cell that is not JSON only once. */
static void write_variants(Summer *summer, Engine engine)
{
    Variant *variants = &summer->variants[engine * summer->spelling_count];
    for (size_t spelling = 0; spelling < summer->spelling_count; spelling++)
        g_string_truncate(variants[spelling].text, 0);
    for (size_t i = 0; i < summer->shape->column_count; i++) {
        const SummedColumn *column = &summer->columns[i];
        bool varies = column->form == FORM_JSON && summer->stored[i].state == CELL_VALUE;
        GString *first = variants[0].text;
        size_t start = first->len;
        for (size_t spelling = 0; spelling < summer->spelling_count; spelling++) {
            GString *text = variants[spelling].text;
            if (varies || spelling == 0)
                former_append(summer->former, text, column->form,
                              varies ? column->spelt[spelling] : summer->stored[i], engine);
            else
                g_string_append_len(text, first->str + start, (gssize)(first->len - start));
        }
    }
    for (size_t spelling = 0; spelling < summer->spelling_count; spelling++)
        variants[spelling].hash = former_hash(summer->former, variants[spelling].text, SUM_DIGITS);
}

/* Returns whether its forms can differ from those for the engine before. */
static bool store_row(Summer *summer, const Cell *cells, Engine engine)
{
    bool differs = false;
    for (size_t i = 0; i < summer->shape->column_count; i++) {
        Cell value = as_stored(summer, i, cells[i], engine);
        bool is_json = summer->columns[i].form == FORM_JSON;
        differs |= value.state != summer->stored[i].state || value.size > REDSHIFT_MAX_STRING / 2 ||
                   (is_json && value.state == CELL_VALUE &&
                    summer->columns[i].spelt[SPELLING_STRIPPED].size == strlen("null"));
        summer->stored[i] = value;
    }
    for (int shed; engine == ENGINE_REDSHIFT &&
                   (shed = fit_cell_to_shed(summer->shape, summer->stored)) >= 0;) {
        summer->stored[shed] = NULL_CELL;
        differs = true;
    }
    return differs;
}

void summer_add(Summer *summer, const Cell *cells)
{
    for (size_t i = 0; i < summer->shape->column_count; i++)
        if (summer->columns[i].form == FORM_JSON)
            respell(&summer->columns[i], cells[i]);
    const Variant *hashed = NULL;
    size_t bucket = 0;
    for (Engine engine = 0; engine < ENGINE_COUNT; engine++) {
        Variant *variants = &summer->variants[engine * summer->spelling_count];
        if (store_row(summer, cells, engine) || hashed == NULL) {
            write_variants(summer, engine);
            bucket = summer_bucket(summer, cells, engine);
            hashed = variants;
        }
        for (size_t spelling = 0; spelling < summer->spelling_count; spelling++) {
            variants[spelling].buckets[bucket].rows++;
            variants[spelling].buckets[bucket].sum += hashed[spelling].hash;
        }
    }
}

void summer_add_buckets(Summer *summer, const Bucket *buckets)
{
    for (size_t variant = 0; variant < ENGINE_COUNT * summer->spelling_count; variant++) {
        for (size_t i = 0; i < summer->bucket_count; i++) {
            summer->variants[variant].buckets[i].rows += buckets[i].rows;
            summer->variants[variant].buckets[i].sum += buckets[i].sum;
        }
    }
}

void summer_finish(const Summer *summer, Check *check)
{
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++) {
        char **distinct = check->sums[engine] = g_new0(char *, summer->spelling_count + 1);
        for (size_t spelling = 0; spelling < summer->spelling_count; spelling++) {
            const Variant *variant = &summer->variants[engine * summer->spelling_count + spelling];
            g_autofree char *sums = sums_print(variant->buckets, summer->bucket_count);
            if (!g_strv_contains((const char *const *)distinct, sums))
                distinct[g_strv_length(distinct)] = g_steal_pointer(&sums);
        }
    }
}
