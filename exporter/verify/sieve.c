#include "exporter/verify/sieve.h"

#include "exporter/verify/summer.h"

struct Sieve {
    Shape *shape;
    Scope scope;
    Summer *summer;
    Cell *row;
    bool failed;
};

Sieve *sieve_new(const Shape *shape, const Scope *scope)
{
    if (scope == NULL)
        return NULL;
    Sieve *sieve = g_new(Sieve, 1);
    *sieve = (Sieve){shape_ref(shape), *scope, summer_new(shape, scope->bucket_count),
                     .row = g_new(Cell, shape->column_count)};
    return sieve;
}

void sieve_free(Sieve *sieve)
{
    if (sieve == NULL)
        return;
    shape_unref(sieve->shape);
    summer_free(sieve->summer);
    g_free(sieve->row);
    g_free(sieve);
}

bool sieve_passes(Sieve *sieve, const Cell *row)
{
    return sieve->scope.chosen[summer_bucket(sieve->summer, row, sieve->scope.engine)];
}

/* Returns whether no unchanged cell is left. */
static bool complete_row(Sieve *sieve, const Change *change)
{
    bool complete = true;
    for (size_t i = 0; i < sieve->shape->column_count; i++) {
        sieve->row[i] = change->row[i];
        if (sieve->row[i].state != CELL_UNCHANGED)
            continue;
        if (change->old != NULL && change->old[i].state == CELL_VALUE &&
            (change->old_is_whole || shape_is_key(sieve->shape, i)))
            sieve->row[i] = change->old[i];
        else
            complete = false;
    }
    return complete;
}

bool sieve_narrow(Sieve *sieve, Change *change)
{
    bool complete = change->row == NULL || complete_row(sieve, change);
    bool is_in = change->row != NULL && sieve_passes(sieve, sieve->row);
    if (change->old == NULL)
        return is_in;
    bool was_in = sieve_passes(sieve, change->old);
    change->row = is_in ? sieve->row : NULL;
    if (!is_in) {
        change->operation = OPERATION_DELETE;
    } else if (!was_in) {
        change->operation = OPERATION_INSERT;
        change->old = NULL;
        sieve->failed |= !complete;
        return complete;
    }
    return was_in;
}

bool sieve_has_failed(const Sieve *sieve)
{
    return sieve != NULL && sieve->failed;
}
