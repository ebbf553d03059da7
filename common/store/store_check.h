/* Finds what a run would trip over in the store, for the `check` commands. */
#pragma once

#include "common/store/store.h"

typedef void StoreReport(void *context, const Error *problem);

/*
 * Reports each problem with access, conditional writes, lifecycle rules and the clock. All that it
 * writes is one object under scratch/, which it removes again.
 */
void store_check(Store *store, StoreReport *report, void *context);
