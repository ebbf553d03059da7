#include "importer/load/rows.h"

#include <inttypes.h>
#include <string.h>

#define LINE_BITS 40
#define LEAST_SURVEY 1000
#define SHOWN_LETTERS 60

typedef struct {
    Converter converter;
    bool lacked; /* by some CSV file */
    bool undecided;
    Habit usual;        /* what all its ambiguous values usually mean, if they agree */
    Error *ambiguity;   /* the first */
    int64_t first_null; /* its origin, or 0 */
} ColumnState;

typedef struct {
    Rows *rows;
    RowTaker *take;
    void *context;
    ColumnState *columns;
    Cell *cells;
    /* For the file being read. */
    Reading reading;
    int64_t file;
    int64_t done_line; /* rows up to here are handed over */
    bool surveying, survey_over;
} Pass;

int64_t origin_line(int64_t origin)
{
    return origin & ((INT64_C(1) << LINE_BITS) - 1);
}

char *rows_origin_text(const Rows *rows, int64_t origin)
{
    return g_strdup_printf("%s: line %" PRId64,
                           input_name(rows->inputs->pdata[origin >> LINE_BITS]),
                           origin_line(origin));
}

bool rows_blame(const Rows *rows, int64_t origin, Error *err)
{
    g_autofree char *place = rows_origin_text(rows, origin);
    return error_context(err, "%s", place);
}

static bool describe_fault(const Converter *converter, const Field *field, int64_t line, Error *err)
{
    char shown[4 * SHOWN_LETTERS + 1];
    g_utf8_strncpy(shown, field->text, SHOWN_LETTERS);
    error_set(err, ERROR_FAILED, "line %" PRId64 ", column \"%s\" (%s): \"%s%s\" %s", line,
              converter->column->name, converter->column->type_name, shown,
              strlen(shown) < field->size ? "..." : "", converter->fault);
    return converter->hint != NULL && error_hint(err, "%s", converter->hint);
}

static void note_ambiguity(Pass *pass, ColumnState *state, const Field *field, int64_t line)
{
    pass->surveying = true;
    if (!state->undecided) {
        state->undecided = true;
        state->usual = state->converter.usual;
        state->ambiguity = g_realloc(state->ambiguity, sizeof(Error));
        describe_fault(&state->converter, field, line, state->ambiguity);
    } else if (state->usual != state->converter.usual) {
        state->usual = HABIT_UNKNOWN;
    }
}

static bool is_null(const Pass *pass, const Field *field)
{
    char *const *nulls = pass->rows->options->nulls;
    if (field->kind == FIELD_ABSENT ||
        (field->kind == FIELD_NULL && (nulls == NULL || pass->reading.found_delimiter == '\0')))
        return true;
    return nulls != NULL && g_strv_contains((const char *const *)nulls, field->text);
}

/* A CSV file that lacks a column says nothing about it, which NULL would. */
static bool join_columns(const Pass *pass, Error *err)
{
    const Rows *rows = pass->rows;
    for (size_t i = 0; i < rows->table->column_count; i++) {
        const char *name = rows->table->columns[i]->name;
        rows->named[i] = rows->named[i] || pass->reading.named[i];
        bool *lacked = &pass->columns[i].lacked;
        *lacked = *lacked || (pass->reading.found_delimiter != '\0' && !pass->reading.named[i]);
        if (rows->is_key[i] && !pass->reading.named[i])
            return error_set(err, ERROR_FAILED, "the file lacks the key column \"%s\"", name);
        if (*lacked && rows->named[i]) {
            error_set(err, ERROR_FAILED, "only some of the files have column \"%s\"", name);
            return error_hint(err, "Load them one by one, or use --ignore \"%s\".", name);
        }
    }
    return true;
}

static bool hand_over(Pass *pass, int64_t line, Error *err)
{
    size_t count = pass->rows->table->column_count;
    int64_t origin = pass->file << LINE_BITS | line;
    for (size_t i = 0; i < count; i++)
        if (pass->cells[i].state == CELL_NULL && pass->columns[i].first_null == 0)
            pass->columns[i].first_null = origin;
    if (pass->rows->count++ == 0 && pass->reading.found_delimiter != '\0') {
        pass->rows->named_early = true;
        if (!join_columns(pass, err))
            return false;
    }
    pass->done_line = line;
    return pass->take(pass->context, pass->cells, origin, err);
}

static bool all_decided(const Pass *pass)
{
    for (size_t i = 0; i < pass->rows->table->column_count; i++)
        if (pass->columns[i].undecided && pass->columns[i].converter.habit == HABIT_UNKNOWN)
            return false;
    return true;
}

/* Each survey goes at least twice as far as the last, so all together cost one more reading. */
static bool survey_on(Pass *pass, int64_t line, Error *err)
{
    pass->survey_over = line > 2 * pass->done_line + LEAST_SURVEY && all_decided(pass);
    return !pass->survey_over || error_set(err, ERROR_FAILED, "the survey is over");
}

static bool take_record(void *context, const Field *fields, int64_t line, Error *err)
{
    Pass *pass = context;
    if (line <= pass->done_line)
        return true;
    for (size_t i = 0; i < pass->rows->table->column_count; i++) {
        ColumnState *state = &pass->columns[i];
        pass->cells[i] = NULL_CELL;
        if (is_null(pass, &fields[i]))
            continue;
        Verdict verdict = value_convert(&state->converter, &fields[i], &pass->cells[i]);
        if (verdict == VALUE_BAD)
            return describe_fault(&state->converter, &fields[i], line, err);
        if (verdict == VALUE_AMBIGUOUS)
            note_ambiguity(pass, state, &fields[i], line);
    }
    return pass->surveying ? survey_on(pass, line, err) : hand_over(pass, line, err);
}

static bool holds_dates(const ColumnState *state)
{
    TypeKind kind = state->converter.column->type.kind;
    return kind >= TYPE_DATE && kind <= TYPE_TIMESTAMPTZ;
}

/* A column that shows no habit of its own has the file's, or else the usual one. */
static Habit settle(const Pass *pass, const ColumnState *state, const bool shown[HABIT_COUNT])
{
    Habit one = holds_dates(state) ? HABIT_DAY_FIRST : HABIT_DECIMAL_POINT;
    Habit other = holds_dates(state) ? HABIT_MONTH_FIRST : HABIT_DECIMAL_COMMA;
    if (shown[one] != shown[other])
        return shown[one] ? one : other;
    /* Semicolons are the mark of a locale with decimal commas. */
    bool in_doubt = shown[one] || (!holds_dates(state) && pass->reading.found_delimiter == ';');
    return in_doubt ? HABIT_UNKNOWN : state->usual;
}

static bool settle_habits(Pass *pass, Error *err)
{
    ColumnState *end = pass->columns + pass->rows->table->column_count;
    bool shown[HABIT_COUNT] = {0};
    for (const ColumnState *state = pass->columns; state < end; state++)
        shown[state->converter.habit] = true;
    for (ColumnState *state = pass->columns; state < end; state++) {
        Habit *habit = &state->converter.habit;
        if (state->undecided && *habit == HABIT_UNKNOWN &&
            (*habit = settle(pass, state, shown)) == HABIT_UNKNOWN) {
            *err = *state->ambiguity;
            return false;
        }
    }
    pass->surveying = pass->survey_over = false;
    pass->reading.quiet = true;
    return true;
}

static bool read_file(Pass *pass, Input *input, Error *err)
{
    const Rows *rows = pass->rows;
    for (size_t i = 0; i < rows->table->column_count; i++) {
        ColumnState *state = &pass->columns[i];
        state->undecided = false;
        state->converter.habit = holds_dates(state) ? HABIT_UNKNOWN : rows->options->decimal;
        pass->reading.named[i] = false;
    }
    pass->done_line = 0;
    pass->reading.found_delimiter = '\0';
    pass->reading.quiet = rows->read_before;
    for (;;) {
        if (!read_records(input, &pass->reading, err) && !pass->survey_over)
            return false;
        if (!pass->surveying)
            return true;
        if (!settle_habits(pass, err))
            return false;
    }
}

static bool check_nulls(const Pass *pass, Error *err)
{
    const Rows *rows = pass->rows;
    for (size_t i = 0; i < rows->table->column_count; i++) {
        const TableColumn *column = rows->table->columns[i];
        if (rows->named[i] && pass->columns[i].first_null != 0 &&
            (column->not_null || rows->is_key[i])) {
            g_autofree char *place = rows_origin_text(rows, pass->columns[i].first_null);
            return error_set(err, ERROR_FAILED, "%s, column \"%s\": a value is needed, as %s",
                             place, column->name,
                             rows->is_key[i] ? "this is a key" : "the column is NOT NULL");
        }
    }
    return true;
}

static bool read_files(Pass *pass, Error *err)
{
    const Rows *rows = pass->rows;
    for (; pass->file < rows->inputs->len; pass->file++) {
        Input *input = rows->inputs->pdata[pass->file];
        if (!read_file(pass, input, err) || !join_columns(pass, err))
            return error_context(err, "%s", input_name(input));
    }
    return check_nulls(pass, err);
}

bool rows_read(Rows *rows, RowTaker *take, void *context, Error *err)
{
    const LoadTable *table = rows->table;
    g_autofree ColumnState *columns = g_new0(ColumnState, table->column_count);
    g_autofree Cell *cells = g_new0(Cell, table->column_count);
    g_autofree bool *named = g_new0(bool, table->column_count);
    Pass pass = {
        .rows = rows, .take = take, .context = context, .columns = columns, .cells = cells};
    pass.reading = (Reading){.table = table,
                             .delimiter = rows->options->delimiter,
                             .ignored = rows->options->ignored,
                             .take = take_record,
                             .context = &pass,
                             .named = named};
    for (size_t i = 0; i < table->column_count; i++)
        columns[i].converter = (Converter){.column = table->columns[i],
                                           .table = table,
                                           .format = &rows->options->date_format,
                                           .rounds = rows->options->rounds,
                                           .text = g_string_new(NULL)};
    rows->count = 0;
    bool done = read_files(&pass, err);
    rows->read_before = true;
    for (size_t i = 0; i < table->column_count; i++) {
        g_string_free(columns[i].converter.text, true);
        g_free(columns[i].ambiguity);
    }
    return done;
}
