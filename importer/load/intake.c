#include "importer/load/intake.h"

#include "common/db/quote.h"
#include "importer/load/upload.h"
#include "importer/plan/create.h"
#include "importer/targets/bulk.h"

#include <string.h>

typedef struct {
    Target *target;
    Rows *rows;
    bool direct;
    Table *stage;
    /* What is sent: some of the table's columns and, unless `direct`, the origin. */
    size_t *picked;
    size_t picked_count;
    Cell *cells;
    Error refusal;  /* of rows sent earlier than the one being read */
    Bulk *bulk;     /* on PostgreSQL */
    Upload *upload; /* on Redshift */
} Intake;

static bool store_plainly(const Intake *intake, Error *err)
{
    g_autoptr(Plan) plan = plan_new(intake->target->engine, false);
    plan_plain_storage(plan, intake->stage);
    return plan->statements->len == 0 ||
           target_execute(intake->target, g_array_index(plan->statements, Statement, 0).sql, NULL,
                          err);
}

/* Made from the table itself, so that each column has its domain and collation too. */
static bool create_stage(Intake *intake, Error *err)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < intake->picked_count; i++) {
        sql_append_name(list, intake->rows->table->columns[intake->picked[i]]->name);
        g_string_append(list, ", ");
    }
    table_add_column(intake->stage, intake->target->engine, ORIGIN, "bigint");
    return target_run(intake->target, err,
                      "CREATE TEMP TABLE " STAGE " AS SELECT %sCAST(0 AS bigint) AS " ORIGIN
                      " FROM %s WHERE 1 = 0",
                      list->str, intake->rows->table->table->sql) &&
           store_plainly(intake, err);
}

static bool begin(Intake *intake, Error *err)
{
    Target *target = intake->target;
    const Rows *rows = intake->rows;
    for (size_t i = 0; i < rows->table->column_count; i++) {
        const TableColumn *column = rows->table->columns[i];
        if (rows->named_early ? rows->named[i] : !column->computed) {
            intake->picked[intake->picked_count++] = i;
            table_add_column(intake->stage, target->engine, column->name, column->type_name);
        }
    }
    intake->direct = intake->direct && rows->named_early && intake->picked_count > 0;
    if (!(intake->direct ? target_run(target, err, "BEGIN") : create_stage(intake, err)))
        return false;
    if (target->engine == ENGINE_REDSHIFT) {
        intake->upload = upload_new(target, intake->stage);
        return true;
    }
    const GPtrArray *columns = intake->stage->columns;
    intake->bulk = bulk_open(target, intake->direct ? rows->table->table : intake->stage,
                             (TableColumn *const *)columns->pdata, columns->len, "", err);
    return intake->bulk != NULL;
}

static bool has_begun(const Intake *intake)
{
    return intake->bulk != NULL || intake->upload != NULL;
}

static bool take_row(void *context, const Cell *cells, int64_t origin, Error *err)
{
    Intake *intake = context;
    if (!has_begun(intake) && !begin(intake, err))
        return false;
    for (size_t i = 0; i < intake->picked_count; i++)
        intake->cells[i] = cells[intake->picked[i]];
    char digits[24];
    char *first = digits + sizeof digits;
    for (int64_t rest = intake->direct ? 0 : origin; rest > 0; rest /= 10)
        *--first = (char)('0' + rest % 10);
    intake->cells[intake->picked_count] = cell_of(first, (size_t)(digits + sizeof digits - first));
    if (intake->bulk != NULL)
        return bulk_row(intake->bulk, intake->cells, &intake->refusal) ||
               error_set(err, ERROR_FAILED, "the target takes no more rows");
    return upload_row(intake->upload, intake->cells, err) ||
           error_at_line(err, origin_line(origin));
}

typedef struct {
    const Rows *rows;
    int64_t lines_left;
    int64_t plain_rows;
    int64_t origin;
} Search;

/* COPY counts the line breaks in values too, once the first row has shown it what they are. */
static bool count_lines(void *context, const Cell *cells, int64_t origin, Error *err)
{
    Search *search = context;
    char feed = search->rows->count == search->plain_rows + 1 ? '\r' : '\n';
    bool went_as_csv = search->rows->count > search->plain_rows;
    for (size_t i = 0; went_as_csv && i < search->rows->table->column_count; i++)
        for (uint32_t at = 0; at < cells[i].size; at++)
            search->lines_left -= cells[i].data[at] == feed;
    search->origin = origin;
    return --search->lines_left > 0 || error_set(err, ERROR_FAILED, "the row is found");
}

/* PostgreSQL names a line of what it was sent; reading the files again tells whose that was. */
static bool locate_refusal(const Intake *intake, Error *err)
{
    Search search = {.rows = intake->rows};
    search.lines_left = bulk_refused_line(intake->bulk, &search.plain_rows);
    if (search.lines_left == 0 || err->kind != ERROR_FAILED)
        return false;
    Error ignored;
    rows_read(intake->rows, count_lines, &search, &ignored);
    return search.lines_left <= 0 && rows_blame(intake->rows, search.origin, err);
}

static bool finish(Intake *intake, Error *err)
{
    if (!has_begun(intake) && !begin(intake, err))
        return false;
    if (intake->bulk != NULL ? bulk_finish(intake->bulk, err) : upload_finish(intake->upload, err))
        return true;
    /* The pipeline's way out of a failed COPY is of no use here. */
    if (err->kind == ERROR_DECISION) {
        err->kind = ERROR_FAILED;
        *err->hint = '\0';
    }
    return intake->bulk != NULL && locate_refusal(intake, err);
}

bool intake_run(Target *target, Rows *rows, bool appends, bool *appended, Error *err)
{
    g_autoptr(Table) stage = table_new(NULL, STAGE);
    g_autofree size_t *picked = g_new(size_t, rows->table->column_count);
    g_autofree Cell *cells = g_new(Cell, rows->table->column_count + 1);
    Intake intake = {.target = target,
                     .rows = rows,
                     .direct = appends && target->engine == ENGINE_POSTGRES,
                     .stage = stage,
                     .picked = picked,
                     .cells = cells};
    bool done = rows_read(rows, take_row, &intake, err) && finish(&intake, err);
    if (*intake.refusal.message != '\0') {
        *err = intake.refusal;
        locate_refusal(&intake, err);
    }
    bulk_free(intake.bulk);
    upload_free(intake.upload);
    *appended = intake.direct;
    return done;
}
