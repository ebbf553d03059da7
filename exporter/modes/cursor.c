#include "exporter/modes/cursor.h"

#include "common/base/clock.h"

#include <string.h>

/* An application reads its clock before its transaction begins, and clocks differ a little. */
#define DEFAULT_LOOKBACK MINUTES
/* No place's local time is further behind UTC. */
#define WESTMOST_OFFSET (12 * HOURS)
/* Up to here, comparing a whole table until its cursor first settles costs little. */
#define SMALL_TABLE_ROWS 1000000
#define DATE_LENGTH (sizeof "2024-01-31" - 1)
#define ZONE_LENGTH (sizeof "+00" - 1)

static const size_t *cursor_index(const TablePlan *plan)
{
    return &plan->columns[shape_find(plan->shape, plan->shape->cursor)];
}

static const SourceColumn *cursor_column(const TablePlan *plan)
{
    return &plan->table->columns[*cursor_index(plan)];
}

static bool holds_times(const SourceColumn *column)
{
    TypeKind kind = column->column.type.kind;
    return kind != TYPE_SMALLINT && kind != TYPE_INTEGER && kind != TYPE_BIGINT &&
           kind != TYPE_NUMERIC;
}

static bool parse_time(const char *value, int64_t *time)
{
    g_autofree char *whole =
        g_strconcat(value, strlen(value) == DATE_LENGTH ? " 00:00:00" : "", NULL);
    return clock_parse(whole, time);
}

/* Rounds down. Text may hold dates alone, which sort before any time of the same day. */
static const char *format_time(const SourceColumn *column, int64_t time, char text[TIME_TEXT_SIZE])
{
    TypeKind kind = column->column.type.kind;
    clock_format(time, text);
    if (kind == TYPE_TIMESTAMP)
        text[strlen(text) - ZONE_LENGTH] = '\0';
    else if (kind != TYPE_TIMESTAMPTZ)
        text[DATE_LENGTH] = '\0';
    return text;
}

static void append_test(Source *source, GString *sql, const SourceColumn *column,
                        const char *relation, const char *value)
{
    g_string_append(sql, sql->len > 0 ? " AND " : "");
    source->ops->append_name(source, sql, column);
    g_string_append_printf(sql, " %s ", relation);
    source->ops->append_value(source, sql, column, value);
}

typedef struct {
    Sink sink;
    char *value;
} Highest;

static bool take_highest(Sink *sink, const Cell *cells, Error *err G_GNUC_UNUSED)
{
    if (cells->state == CELL_VALUE)
        ((Highest *)sink)->value = g_strndup(cells->data, cells->size);
    return true;
}

/* A value in the future must not count, or every row until then would be passed over. */
static bool find_highest(Source *source, const TablePlan *plan, const char *settled, char **value,
                         Error *err)
{
    const SourceColumn *column = cursor_column(plan);
    g_autoptr(GString) condition = g_string_new(NULL);
    if (settled != NULL)
        append_test(source, condition, column, ">=", settled);
    if (holds_times(column)) {
        bool has_zone = column->column.type.kind == TYPE_TIMESTAMPTZ;
        char now[TIME_TEXT_SIZE];
        format_time(column, source->snapshot_time - (has_zone ? 0 : WESTMOST_OFFSET), now);
        append_test(source, condition, column, "<=", now);
    }
    Selection selection = {.table = plan->table,
                           .columns = cursor_index(plan),
                           .column_count = 1,
                           .condition = condition->len > 0 ? condition->str : NULL,
                           .highest = true};
    Highest highest = {.sink.row = take_highest};
    bool read = source->ops->read(source, &selection, &highest.sink, err);
    *value = highest.value;
    return read;
}

cJSON *cursor_sight(Source *source, const TablePlan *plan, const cJSON *position, Error *err)
{
    g_autofree char *value = NULL;
    if (source->ops->horizon != NULL &&
        !source->ops->horizon(source, cursor_column(plan), &value, err))
        return NULL;
    bool certain = value != NULL;
    const char *settled = json_string(position, "settled");
    int64_t mark = 0;
    if ((!certain && !find_highest(source, plan, settled, &value, err)) ||
        (settled == NULL && source->ops->mark != NULL &&
         !source->ops->mark(source, plan->table, &mark, err)))
        return NULL;
    cJSON *sighting = cJSON_CreateObject();
    if (mark > 0)
        json_add_int(sighting, "mark", mark);
    json_add_string(sighting, "value", value);
    json_add_int(sighting, "seen", source->snapshot_time);
    json_add_flag(sighting, "certain", certain);
    return sighting;
}

static bool has_settled(const TablePlan *plan, const cJSON *pending, int64_t now, char *const *open)
{
    if (json_string(pending, "value") == NULL)
        return false;
    if (json_flag(pending, "certain"))
        return true;
    /* For times, the window itself reaches back by the lookback. */
    int64_t lookback = plan->table->rule.lookback;
    int64_t grace = holds_times(cursor_column(plan)) ? 0 : lookback;
    int64_t age = now - json_int(pending, "seen", now);
    g_auto(GStrv) awaited = json_strings(pending, "open");
    if (open == NULL || awaited == NULL)
        return age >= (lookback > 0 ? grace : CURSOR_BLIND_GRACE);
    for (; *open != NULL; open++)
        if (strcmp(*open, RENAMED_TRANSACTION) == 0 ||
            g_strv_contains((const char *const *)awaited, *open))
            return false;
    return age >= grace;
}

/* NULL if the value is no usual time. */
static const char *go_back(const SourceColumn *column, const char *value, int64_t span,
                           char text[TIME_TEXT_SIZE])
{
    int64_t time = 0;
    return parse_time(value, &time) && time >= span ? format_time(column, time - span, text) : NULL;
}

cJSON *cursor_advance(const TablePlan *plan, const cJSON *position, const cJSON *sighting,
                      char *const *open)
{
    const char *settled = json_string(position, "settled");
    const cJSON *pending = json_get(position, "pending");
    g_autoptr(cJSON) newest = cJSON_Duplicate(sighting, true);
    if (newest != NULL) {
        int64_t now = json_int(newest, "seen", 0);
        json_add_strings(newest, "open", open);
        if (has_settled(plan, newest, now, open)) {
            settled = json_string(newest, "value");
            pending = NULL;
        } else if (has_settled(plan, pending, now, open)) {
            settled = json_string(pending, "value");
            pending = newest;
        } else if (json_string(pending, "value") == NULL) {
            pending = newest;
        }
    }
    const char *highest = json_string(pending, "value");
    char text[TIME_TEXT_SIZE];
    if (settled == NULL && highest != NULL && json_get(pending, "mark") == NULL &&
        plan->table->rows > SMALL_TABLE_ROWS && holds_times(cursor_column(plan)))
        settled = go_back(cursor_column(plan), highest, CURSOR_BLIND_GRACE, text);
    cJSON *next = cJSON_CreateObject();
    json_add_string(next, "settled", settled);
    if (highest != NULL)
        cJSON_AddItemToObject(next, "pending", cJSON_Duplicate(pending, true));
    return next;
}

char *cursor_window(Source *source, const TablePlan *plan, const cJSON *position)
{
    const SourceColumn *column = cursor_column(plan);
    const cJSON *pending = json_get(position, "pending");
    const char *lowest = json_string(position, "settled");
    int64_t mark = 0;
    if (lowest == NULL && source->ops->mark != NULL && (mark = json_int(pending, "mark", 0)) > 0)
        lowest = json_string(pending, "value");
    int64_t lookback = plan->table->rule.lookback;
    char text[TIME_TEXT_SIZE];
    if (lowest != NULL && holds_times(column))
        lowest = go_back(column, lowest, lookback > 0 ? lookback : DEFAULT_LOOKBACK, text);
    if (lowest == NULL)
        return NULL;
    GString *sql = g_string_new(NULL);
    append_test(source, sql, column, ">=", lowest);
    g_string_append(sql, " OR ");
    source->ops->append_name(source, sql, column);
    g_string_append(sql, " IS NULL");
    if (mark > 0)
        source->ops->append_written_since(g_string_append(sql, " OR "), plan->table, mark);
    return g_string_free(sql, false);
}
