/* One row's change. Its cells are borrowed, and a plain row is an insert. */
#pragma once

#include "common/batch/csv.h"
#include "common/config/config.h"

typedef struct {
    Operation operation;  /* insert, update or delete */
    const Cell *old;      /* NULL for an insert, and for an update that kept its key */
    bool old_is_whole;    /* otherwise only its identity's cells mean anything */
    const Cell *row;      /* NULL for a delete; in an update, cells may be CELL_UNCHANGED */
    uint64_t transaction; /* differs between transactions */
    uint32_t xid;
    int64_t time; /* of the commit */
} Change;
