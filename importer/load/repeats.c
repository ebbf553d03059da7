#include "importer/load/repeats.h"

#include "importer/load/intake.h"
#include "importer/plan/phrases.h"

#include <inttypes.h>

/* Runs a query for origins, and leaves the first at 0 if it finds none. */
static bool find_origins(const Merge *merge, const char *sql, int64_t origins[2], Error *err)
{
    g_autoptr(PGresult) found = db_query(merge->target->db, sql, err);
    origins[0] = 0;
    for (int i = 0; found != NULL && PQntuples(found) > 0 && i < PQnfields(found); i++)
        origins[i] = db_int(found, 0, i);
    return found != NULL;
}

/* Removes each key's older rows, and then the exact copies of its first remaining one. */
static bool keep_newest(Merge *merge, const char *groups, Error *err)
{
    Plan *plan = merge->plan;
    const char *older = plan_text(
        plan,
        "DELETE FROM " STAGE " WHERE " ORIGIN " IN (SELECT " ORIGIN " FROM (SELECT " ORIGIN
        ", RANK() OVER (PARTITION BY %s ORDER BY %s DESC NULLS LAST) AS place FROM " STAGE
        ") AS ranked WHERE place > 1)",
        groups, phrase_cell(plan, STAGE, merge->newer));
    const char *copies = plan_text(
        plan,
        "DELETE FROM " STAGE " USING (SELECT * FROM " STAGE " WHERE " ORIGIN
        " IN (SELECT MIN(" ORIGIN ") FROM " STAGE " GROUP BY %s HAVING COUNT(*) > 1)) AS earliest"
        " WHERE %s AND " STAGE "." ORIGIN " > earliest." ORIGIN " AND %s",
        groups, phrase_same_key(plan, &merge->binding, STAGE, "earliest"),
        phrase_same_row(plan, &merge->binding, STAGE, "earliest"));
    int64_t copy_count = 0;
    bool done = target_execute(merge->target, older, &merge->superseded, err) &&
                target_execute(merge->target, copies, &copy_count, err);
    merge->superseded += copy_count;
    return done;
}

/* Such as "id = 7". */
static const char *describe_key(const Merge *merge, const Binding *binding, int64_t origin)
{
    const char *sql = plan_text(merge->plan, "SELECT %s FROM " STAGE " WHERE " ORIGIN " = %" PRId64,
                                phrase_key(merge->plan, binding, NULL), origin);
    Error ignored;
    g_autoptr(PGresult) found = db_query(merge->target->db, sql, &ignored);
    if (found == NULL || PQntuples(found) == 0)
        return "of this row";
    List list = {.separator = ", "};
    for (int i = 0; i < PQnfields(found); i++)
        list_add(&list, "%s = %.80s", PQfname(found, i), PQgetvalue(found, 0, i));
    return list_end(merge->plan, &list);
}

bool repeats_settle(Merge *merge, Error *err)
{
    const char *groups = phrase_key_groups(merge->plan, &merge->binding, STAGE);
    const char *search = plan_text(merge->plan,
                                   "SELECT MIN(" ORIGIN "), MAX(" ORIGIN ") FROM " STAGE
                                   " GROUP BY %s HAVING COUNT(*) > 1 ORDER BY 1 LIMIT 1",
                                   groups);
    int64_t origins[2] = {0};
    if (!find_origins(merge, search, origins, err))
        return false;
    if (origins[0] != 0 && merge->newer != NULL &&
        !(keep_newest(merge, groups, err) && find_origins(merge, search, origins, err)))
        return false;
    if (origins[0] == 0)
        return true;
    g_autofree char *first = rows_origin_text(merge->rows, origins[0]);
    error_set(err, ERROR_FAILED, "the key %s is repeated from %s%s",
              describe_key(merge, &merge->binding, origins[0]), first,
              merge->newer != NULL ? ", with other values, and neither row is newer" : "");
    error_hint(err, "Remove the duplicate, add a column to --key, or name the column that tells "
                    "which row is the latest with --newer.");
    return rows_blame(merge->rows, origins[1], err);
}

bool repeats_refuse_in_table(const Merge *merge, const Binding *binding, const char *fault,
                             const char *hint, Error *err)
{
    Plan *plan = merge->plan;
    const char *table = binding->table->sql;
    /* One staged row a key, or the join would grow with the square of its repeats. */
    const char *keys =
        binding == &merge->binding
            ? STAGE
            : plan_text(plan,
                        "(SELECT MAX(" ORIGIN ") AS " ORIGIN ", %s FROM " STAGE
                        " GROUP BY %s) AS " STAGE,
                        phrase_key(plan, binding, STAGE), phrase_key_groups(plan, binding, STAGE));
    const char *sql = plan_text(plan,
                                "SELECT " ORIGIN " FROM %s JOIN %s ON %s GROUP BY " ORIGIN
                                " HAVING COUNT(*) > 1 ORDER BY 1 LIMIT 1",
                                keys, table, phrase_same_key(plan, binding, STAGE, table));
    int64_t origins[2] = {0};
    if (!find_origins(merge, sql, origins, err))
        return false;
    if (origins[0] == 0)
        return true;
    error_set(err, ERROR_FAILED, "the key %s %s table %s", describe_key(merge, binding, origins[0]),
              fault, merge->rows->table->label);
    error_hint(err, "%s", hint);
    return rows_blame(merge->rows, origins[0], err);
}
